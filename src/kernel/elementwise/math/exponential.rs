//! The exponential, without the conversions to integers that AVX2 lacks.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use super::SHIFTER;
use super::lanes::{above, polynomial};

/// `ln(2) - LN_2`.
pub(super) const LN_2_REST: f64 = 2.3190468138462996e-17;

/// `e^r` on `|r| <= ln(2) / 2`, fitted for the least relative error. Evaluating its even and odd
/// terms apart is no faster, and passes 1 ULP.
const SERIES: [f64; 12] = [
    1.0,
    1.0,
    0.5000000000000011,
    0.1666666666666644,
    0.04166666666652712,
    0.008333333333477933,
    0.0013888888944282665,
    0.0001984126954073124,
    2.4801492521674857e-5,
    2.755755696404894e-6,
    2.763042895684887e-7,
    2.500909716674121e-8,
];

/// Up to this magnitude, the power of two in the result is a normal float.
const NORMAL: f64 = 708.0;

/// Beyond this magnitude, every result is zero or infinite.
const SATURATED: f64 = 750.0;

/// What an exponent field holds for 2^0.
pub(super) const BIAS: f64 = 1023.0;

/// Both branches give the same bits for a lane that either could take.
#[inline(always)]
pub(super) fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    if !above(x, NORMAL).any_true() {
        let (mantissa, exponent) = split(x, BIAS);
        return mantissa * f64x8::from_bits(exponent << 52);
    }
    let clamped = above(x, SATURATED).select(f64x8::splat(x.token(), SATURATED).copysign(x), x);
    // Two factors, since one cannot reach the subnormals or the last binade.
    let (mantissa, exponents) = split(clamped, 2.0 * BIAS);
    let half = exponents >> 1;
    mantissa * f64x8::from_bits(half << 52) * f64x8::from_bits((exponents - half) << 52)
}

/// `e^x` as `m * 2^k`: gives `m`, and `k + bias` in the low bits.
#[inline(always)]
fn split<S: Simd>(x: f64x8<S>, bias: f64) -> (f64x8<S>, u64x8<S>) {
    let shifted = x.mul_add_precise(LOG2_E, SHIFTER + bias);
    let doublings = shifted - (SHIFTER + bias);
    let r = doublings.mul_add_precise(-LN_2_REST, doublings.mul_add_precise(-LN_2, x));
    (polynomial(r, SERIES), shifted.to_bits())
}
