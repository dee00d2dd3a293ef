//! Remainders and whole quotients of floats, which one fused multiplication gives exactly.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};
use num_traits::Float;

use super::lanes::above;

/// The division of two magnitudes.
pub(super) struct Division<S: Simd> {
    divisor: f64x8<S>,
    ratio: f64x8<S>,
    quotient: f64x8<S>,
    pub(super) remainder: f64x8<S>,
    pub(super) unsure: mask64x8<S>,
}

impl<S: Simd> Division<S> {
    /// Of floats with so many `digits`. It is sure of the quotients that [`divmod`] gets exactly.
    #[inline(always)]
    pub(super) fn new(a: f64x8<S>, divisor: f64x8<S>, digits: u32) -> Self {
        let ratio = a / divisor;
        let whole = ratio.abs().floor();
        let rest = (-whole).mul_add_precise(divisor.abs(), a.abs());
        // The ratio may have rounded up to a whole number.
        let is_over = rest.simd_lt(0.0);
        Self {
            divisor,
            ratio,
            quotient: is_over.select(whole - 1.0, whole),
            remainder: is_over.select(rest + divisor.abs(), rest),
            unsure: above(ratio, (1u64 << (digits - 4)) as f64) | divisor.is_infinite(),
        }
    }

    /// As [`divmod`] gives them.
    #[inline(always)]
    pub(super) fn floored(&self) -> [f64x8<S>; 2] {
        let Self { divisor, ratio, quotient, remainder, .. } = *self;
        let steps_down = remainder.copysign(ratio).simd_lt(0.0);
        [
            steps_down.select(quotient + 1.0, quotient).copysign(ratio),
            steps_down.select(divisor.abs() - remainder, remainder).copysign(divisor),
        ]
    }
}

/// Python's `divmod`, with NumPy's results for a zero divisor.
pub(super) fn divmod<T: Float>(a: T, b: T) -> (T, T) {
    let (zero, one) = (T::zero(), T::one());
    let mut remainder = a % b;
    if b == zero {
        return (a / b, remainder);
    }
    let mut quotient = (a - remainder) / b;
    if remainder == zero {
        remainder = zero.copysign(b);
    } else if (remainder < zero) != (b < zero) {
        (quotient, remainder) = (quotient - one, remainder + b);
    }
    if quotient == zero {
        return (zero.copysign(a / b), remainder);
    }
    // The quotient is whole but for rounding, so it goes to the nearest whole number.
    let floor = quotient.floor();
    (if quotient - floor > (one + one).recip() { floor + one } else { floor }, remainder)
}
