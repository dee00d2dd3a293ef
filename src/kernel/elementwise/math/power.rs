//! Powers: small whole ones by multiplications that carry their rounding errors along, and others
//! by way of the logarithm.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::exponential::exp;
use super::lanes::{above, below};
use super::precise::{EXP_LIMIT, Precise, coarse_ln};

/// Within this factor of 1, the rounding error of a product is not itself subnormal.
const RANGE: f64 = 1e280;

/// Up to this exponent, the error of the logarithm costs a power under a tenth of an ULP.
const LARGEST_EXPONENT: f64 = 256.0;

/// A power, and the lanes of which it is unsure.
type Power<S> = ([f64x8<S>; 1], mask64x8<S>);

#[inline(always)]
pub(super) fn pow<S: Simd>(x: f64x8<S>, y: f64x8<S>) -> Power<S> {
    let log = Precise::of(x).ln();
    let exponent = Precise::product(log.high, y).and(log.low * y);
    let (scale, excess) = exponent.exp_factors();
    let power = Precise::of(f64x8::splat(x.token(), 1.0)).plus_smaller(excess).rounded() * scale;
    completed(x, y, power, below(exponent.high, EXP_LIMIT) & below(y, LARGEST_EXPONENT))
}

/// Accurate enough to round to `f32`.
#[inline(always)]
pub(super) fn coarse_pow<S: Simd>(x: f64x8<S>, y: f64x8<S>) -> Power<S> {
    completed(x, y, exp(coarse_ln(x) * y), below(y, f64::INFINITY))
}

/// `power` is right where `x` is an ordinary positive number and `is_sure` holds. Zero and NaN are
/// too common to leave to scalar code.
#[inline(always)]
fn completed<S: Simd>(x: f64x8<S>, y: f64x8<S>, power: f64x8<S>, is_sure: mask64x8<S>) -> Power<S> {
    let stays = y.simd_gt(0.0) & (x.to_bits().simd_eq(0) | x.is_nan());
    let is_ordinary = x.simd_gt(1.0 / RANGE) & x.simd_lt(RANGE);
    ([stays.select(x, power)], !(stays | is_ordinary & is_sure))
}

/// `x` to a power other than 0, and the lanes that came too near to overflow or underflow.
#[inline(always)]
pub(super) fn powi<S: Simd>(x: f64x8<S>, exponent: i32) -> Power<S> {
    let magnitude = exponent.unsigned_abs();
    let (mut high, mut low) = (x, f64x8::splat(x.token(), 0.0));
    for bit in (0..magnitude.ilog2()).rev() {
        let square = high * high;
        (high, low) =
            (square, (high + high).mul_add_precise(low, high.mul_sub_precise(high, square)));
        if magnitude >> bit & 1 == 1 {
            let product = high * x;
            (high, low) = (product, low.mul_add_precise(x, high.mul_sub_precise(x, product)));
        }
    }
    let nonzero = above(x, 0.0);
    let unsure = above(high, RANGE) | below(high, 1.0 / RANGE) & nonzero;
    if exponent < 0 {
        let inverse = high.recip();
        let residue = (-high).mul_add_precise(inverse, 1.0) - low * inverse;
        (high, low) = (inverse, residue * inverse);
    }
    ([nonzero.select(high + low, high)], unsure)
}
