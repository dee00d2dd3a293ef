//! Variances and standard deviations: two passes over a block, then Chan's merge of
//! `[count, mean, M2]`, where `M2` is the sum of squared deviations from the mean.
//!
//! A block's mean is taken relative to one of its elements, so equal elements give exactly 0.

use std::marker::PhantomData;

use super::block::{Block, total};
use super::float::{Float, kept};
use super::fold::Fold;
use super::{Reducer, Steps};
use crate::kernel::reduction::ReduceKind;

#[derive(Clone, Copy)]
pub(super) struct Variance<T, const SKIP_NAN: bool> {
    ddof: f64,
    is_std: bool,
    item: PhantomData<T>,
}

impl<T: Float, const SKIP_NAN: bool> Variance<T, SKIP_NAN> {
    #[inline(always)]
    fn counts(item: T) -> bool {
        !(SKIP_NAN & item.into().is_nan())
    }

    /// `item - origin`, or 0 if the item is left out.
    #[inline(always)]
    fn deviation(item: T, origin: f64, fresh: bool) -> f64 {
        kept(item.into() - origin, fresh & Self::counts(item))
    }
}

impl<T: Float, const SKIP_NAN: bool> Fold for Variance<T, SKIP_NAN> {
    type Item = T;
    type State = [f64; 3];
    type Output = T;

    const PLANES: usize = 3;
    const EMPTY: [f64; 3] = [0.0; 3];
    /// 8 KiB at most, so that the second pass reads L1.
    const BLOCK: usize = 1024;
    #[cfg(feature = "tables")]
    const COUNT_PLANE: Option<usize> = Some(0);

    fn new(reducer: &Reducer) -> Self {
        let ddof = match reducer.kind {
            ReduceKind::Var(ddof) | ReduceKind::Std(ddof) => ddof.get(),
            _ => 0.0,
        };
        Self { ddof, is_std: matches!(reducer.kind, ReduceKind::Std(_)), item: PhantomData }
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [T; N], _: Steps) -> [f64; 3] {
        let (mut pivot, mut terms) = (0.0, [0.0; N]);
        for row in 0..N {
            pivot = if Self::counts(items[row]) { items[row].into() } else { pivot };
            terms[row] = kept(1.0, Self::counts(items[row]));
        }
        let count = total(terms);
        for row in 0..N {
            terms[row] = Self::deviation(items[row], pivot, true);
        }
        let mean = pivot + total(terms) * (1.0 / at_least_one(count));
        for row in 0..N {
            let deviation = Self::deviation(items[row], mean, true);
            terms[row] = deviation * deviation;
        }
        [count, mean, total(terms)]
    }

    #[inline(always)]
    fn block(self, state: [f64; 3], block: Block<'_, T>) -> [f64; 3] {
        let first = block.each_row().find_map(|row| row.iter().find(|&&item| Self::counts(item)));
        let Some(&pivot) = first else { return state };
        let pivot = pivot.into();
        let count = if SKIP_NAN { block.numbers() } else { block.len() as f64 };
        let mean =
            pivot + block.sum(|item, fresh| Self::deviation(item, pivot, fresh)) * (1.0 / count);
        let squares = block.sum(|item, fresh| {
            let deviation = Self::deviation(item, mean, fresh);
            deviation * deviation
        });
        Self::merge(state, [count, mean, squares])
    }

    #[inline(always)]
    fn merge(left: [f64; 3], right: [f64; 3]) -> [f64; 3] {
        merge_moments(left, right)
    }

    #[inline(always)]
    fn finish(self, [count, _, squares]: [f64; 3], _: usize) -> Result<T, &'static str> {
        // With no degree of freedom NumPy's `var` divides by 0, and its `nanvar` gives NaN.
        let freedom = count - self.ddof;
        let no_freedom = if SKIP_NAN { f64::NAN } else { 0.0 };
        let variance = squares / if freedom <= 0.0 || count == 0.0 { no_freedom } else { freedom };
        Ok(T::round_from(if self.is_std { variance.sqrt() } else { variance }))
    }
}

/// Merges two of `[count, mean, M2]`.
#[inline(always)]
pub(crate) fn merge_moments(left: [f64; 3], right: [f64; 3]) -> [f64; 3] {
    let count = left[0] + right[0];
    let gap = right[1] - left[1];
    let shift = gap * (right[0] / at_least_one(count));
    // In this order an empty side adds 0 even if the square of the gap overflows.
    [count, left[1] + shift, left[2] + right[2] + shift * left[0] * gap]
}

/// A divisor for a count that may be 0.
#[inline(always)]
fn at_least_one(count: f64) -> f64 {
    if count > 1.0 { count } else { 1.0 }
}
