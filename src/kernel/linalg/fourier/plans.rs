//! rustfft's plans: bounds on their memory, and a cache of the latest ones.
//!
//! A kernel holds a plan only while it runs, so a graph of many transforms takes no more than the
//! cache. The bounds hold for every instruction set, so that no decision depends on the processor.

use std::any::Any;
use std::sync::{Arc, Mutex};

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftNum, FftPlanner};

use crate::types::{Shortcuts, lock};

/// A longer lane is out of cache and its plan slow to make, so it is better split among threads.
const MOST_PLAN_BYTES: usize = 12 << 20;
/// Room for a transform and its inverse, within what a process may take beyond its limit.
const CACHE_BYTES: usize = 2 * MOST_PLAN_BYTES;
/// A lookup goes through every entry.
const CACHE_ENTRIES: usize = 64;
/// What a plan takes besides its tables.
const FIXED_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Forward,
    Inverse,
    FromReal,
    ToReal,
}

pub(super) enum Plan<T> {
    Complex(Arc<dyn Fft<T>>),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Recipe {
    pub(super) method: Method,
    pub(super) len: usize,
    /// The bytes of a complex number.
    pub(super) size: usize,
}

impl Recipe {
    /// Whether the plan may be made. The sizes of such a one do not overflow.
    pub(super) fn is_small(self) -> bool {
        self.len <= MOST_PLAN_BYTES / self.size && self.plan_bytes() <= MOST_PLAN_BYTES
    }

    /// The part of the length that rustfft may take by Rader's or Bluestein's method, on a padded
    /// lane of up to four times that.
    fn rough_part(self) -> usize {
        let mut rough = self.len;
        for prime in [2, 3, 5, 7, 11] {
            while rough.is_multiple_of(prime) {
                rough /= prime;
            }
        }
        rough
    }

    pub(super) fn plan_bytes(self) -> usize {
        (self.len * 3 / 2 + 8 * self.rough_part()) * self.size + FIXED_BYTES
    }

    pub(super) fn scratch_bytes(self) -> usize {
        (3 * self.len + 8 * self.rough_part()) * self.size
    }

    pub(super) fn plan<T: FftNum>(self) -> Arc<Plan<T>> {
        thread_local! {
            static SHORTCUTS: Shortcuts<Recipe> = const { Shortcuts::new() };
        }
        SHORTCUTS.with(|shortcuts| {
            shortcuts.get(&self).unwrap_or_else(|| {
                let plan = self.cached_plan();
                shortcuts.note(self, &plan);
                plan
            })
        })
    }

    fn cached_plan<T: FftNum>(self) -> Arc<Plan<T>> {
        /// The latest first.
        static CACHE: Mutex<Vec<(Recipe, Arc<dyn Any + Send + Sync>)>> = Mutex::new(Vec::new());
        // It stays locked while a plan is made, since other threads are about to want the same.
        let mut cache = lock(&CACHE);
        let known = cache.iter().position(|(recipe, _)| *recipe == self);
        let plan = match known.and_then(|at| cache.remove(at).1.downcast().ok()) {
            Some(plan) => plan,
            None => {
                let mut bytes = self.plan_bytes();
                cache.truncate(CACHE_ENTRIES - 1);
                cache.retain(|(recipe, _)| {
                    bytes += recipe.plan_bytes();
                    bytes <= CACHE_BYTES
                });
                Arc::new(self.new_plan())
            }
        };
        cache.insert(0, (self, plan.clone()));
        plan
    }

    fn new_plan<T: FftNum>(self) -> Plan<T> {
        match self.method {
            Method::Forward => Plan::Complex(FftPlanner::new().plan_fft_forward(self.len)),
            Method::Inverse => Plan::Complex(FftPlanner::new().plan_fft_inverse(self.len)),
            Method::FromReal => Plan::FromReal(RealFftPlanner::new().plan_fft_forward(self.len)),
            Method::ToReal => Plan::ToReal(RealFftPlanner::new().plan_fft_inverse(self.len)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rustfft_needs_no_more_scratch_than_is_declared() {
        for len in (1..400).chain([1021, 1031, 2 * 1439, 4099, 67 * 71]) {
            for method in [Method::Forward, Method::FromReal, Method::ToReal] {
                let recipe = Recipe { method, len, size: 16 };
                let needed = match recipe.new_plan::<f64>() {
                    Plan::Complex(fft) => fft.get_inplace_scratch_len(),
                    Plan::FromReal(fft) => fft.get_scratch_len(),
                    Plan::ToReal(fft) => fft.get_scratch_len(),
                };
                assert!(needed * recipe.size <= recipe.scratch_bytes(), "length {len}");
            }
        }
    }
}
