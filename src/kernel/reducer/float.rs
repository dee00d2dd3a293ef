//! `f32` and `f64` as reducers see them: both accumulate in `f64`.

use std::ops::AddAssign;

pub(super) trait Float: Copy + Default + Into<f64> + AddAssign {
    /// Whether this is `f64`, which has no wider type to accumulate in.
    const IS_WIDEST: bool = size_of::<Self>() == 8;

    fn round_from(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value
    }
}

/// `value` if `keep`, and otherwise zero.
#[inline(always)]
pub(super) fn kept(value: f64, keep: bool) -> f64 {
    if keep { value } else { 0.0 }
}
