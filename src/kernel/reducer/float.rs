//! `f32` and `f64` as the kernels that compute in `f64` see them.

use std::ops::{AddAssign, Div, Sub};

use bytemuck::Pod;

pub(in crate::kernel) trait Float:
    Pod + Default + Into<f64> + AddAssign + Sub<Output = Self> + Div<Output = Self>
{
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
