//! The exponential, without the conversions to integers that AVX2 lacks.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::SHIFTER;
use super::lanes::polynomial;

/// `ln(2) - LN_2`.
const LN_2_REST: f64 = 2.3190468138462996e-17;

/// The even and odd coefficients of the Chebyshev interpolant of `(e^r - 1 - r) / r²` on
/// `|r| <= ln(2) / 2`.
const EVEN: [f64; 5] = [
    0.5000000000000001,
    0.041666666666624136,
    0.001388888891720967,
    2.4801521302241082e-5,
    2.7620085455018414e-7,
];
const ODD: [f64; 5] = [
    0.16666666666666669,
    0.008333333333330063,
    0.00019841269863050506,
    2.7557268464831627e-6,
    2.510038319586702e-8,
];

#[inline(always)]
pub(super) fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // With twice the exponent's bias, so that each half of the sum is an exponent field.
    const BIASED: f64 = SHIFTER + 2046.0;
    // Beyond this every result is zero or infinite.
    let limit = f64x8::splat(x.token(), 750.0);
    let x = x.simd_gt(limit).select(limit, x);
    let x = x.simd_lt(-limit).select(-limit, x);

    let shifted = x.mul_add_precise(LOG2_E, BIASED);
    let doublings = shifted - BIASED;
    let (high, low) = (doublings.mul_add_precise(-LN_2, x), doublings * -LN_2_REST);
    let r = high + low;
    let square = r * r;
    let curve = polynomial(square, ODD).mul_add_precise(r, polynomial(square, EVEN));
    let line = high + 1.0;
    let power = line + curve.mul_add_precise(square, (high - (line - 1.0)) + low);

    // Two factors, since one cannot reach the subnormals or the last binade.
    let exponents = shifted.to_bits();
    let half = exponents >> 1;
    power * f64x8::from_bits(half << 52) * f64x8::from_bits((exponents - half) << 52)
}
