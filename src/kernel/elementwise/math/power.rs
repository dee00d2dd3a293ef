//! Small whole powers, by multiplications that carry their rounding errors along.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::lanes::{above, below};

/// Within this factor of 1, the rounding error of a product is not itself subnormal.
const RANGE: f64 = 1e280;

/// `x` to a power other than 0, and the lanes that came too near to overflow or underflow.
#[inline(always)]
pub(super) fn powi<S: Simd>(x: f64x8<S>, exponent: i32) -> ([f64x8<S>; 1], mask64x8<S>) {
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
