//! Sums and means of floats.
//!
//! `f32` accumulates in `f64`. `f64` adds a block plainly and keeps the rounding error of adding it
//! to the state, so that the error does not grow with the length.

use std::marker::PhantomData;

use super::block::{Block, LANES, total};
use super::float::{Float, kept};
use super::fold::Fold;
use super::{Reducer, Steps};
use crate::kernel::reduction::ReduceKind;

/// The state is the sum, then its error for `f64`, then the number of terms if `COUNTED`.
#[derive(Clone, Copy)]
pub(super) struct Sum<T, const SKIP_NAN: bool, const COUNTED: bool> {
    is_mean: bool,
    item: PhantomData<T>,
}

impl<T: Float, const SKIP_NAN: bool, const COUNTED: bool> Sum<T, SKIP_NAN, COUNTED> {
    /// Where the state has its count.
    const COUNT: usize = 1 + T::IS_WIDEST as usize;

    #[inline(always)]
    pub(super) fn state(sum: f64, error: f64, count: f64) -> [f64; 3] {
        let mut state = [sum, error, 0.0];
        state[Self::COUNT] = kept(count, COUNTED);
        state
    }

    /// What an item adds to the sum and to the count.
    #[inline(always)]
    fn term(item: T, fresh: bool) -> (f64, f64) {
        let value: f64 = item.into();
        let keep = fresh & !(SKIP_NAN & value.is_nan());
        (kept(value, keep), kept(1.0, keep))
    }
}

impl<T: Float, const SKIP_NAN: bool, const COUNTED: bool> Fold for Sum<T, SKIP_NAN, COUNTED> {
    type Item = T;
    type State = [f64; 3];
    type Output = T;

    const PLANES: usize = Self::COUNT + COUNTED as usize;
    const EMPTY: [f64; 3] = [0.0; 3];
    /// For `f64`, 32 plain additions a lane.
    const BLOCK: usize = if T::IS_WIDEST { 32 * LANES } else { 4096 };
    #[cfg(feature = "tables")]
    const COUNT_PLANE: Option<usize> = if COUNTED { Some(Self::COUNT) } else { None };

    fn new(reducer: &Reducer) -> Self {
        Self { is_mean: reducer.kind == ReduceKind::Mean, item: PhantomData }
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [T; N], _: Steps) -> [f64; 3] {
        let (mut terms, mut counts) = ([0.0; N], [0.0; N]);
        for row in 0..N {
            (terms[row], counts[row]) = Self::term(items[row], true);
        }
        Self::state(total(terms), -0.0, total(counts))
    }

    #[inline(always)]
    fn block(self, state: [f64; 3], block: Block<'_, T>) -> [f64; 3] {
        let sum = block.sum(|item, fresh| Self::term(item, fresh).0);
        Self::merge(state, Self::state(sum, -0.0, if COUNTED { block.numbers() } else { 0.0 }))
    }

    #[inline(always)]
    fn merge(left: [f64; 3], right: [f64; 3]) -> [f64; 3] {
        // Knuth's two-sum.
        let sum = left[0] + right[0];
        let from_right = sum - left[0];
        let error = (left[0] - (sum - from_right)) + (right[0] - from_right);
        Self::state(sum, left[1] + right[1] + error, left[Self::COUNT] + right[Self::COUNT])
    }

    #[inline(always)]
    fn finish(self, state: [f64; 3], count: usize) -> Result<T, &'static str> {
        // An infinite sum has NaN for its error.
        let sum = state[0] + kept(state[1], T::IS_WIDEST && state[1].is_finite());
        let count = if COUNTED { state[Self::COUNT] } else { count as f64 };
        Ok(T::round_from(if self.is_mean { sum / count } else { sum }))
    }
}
