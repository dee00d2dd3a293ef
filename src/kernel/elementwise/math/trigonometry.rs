//! Sine, cosine and tangent, with one branchless reduction for all arguments up to [`LIMIT`].
//!
//! The polynomials are minimax or Chebyshev fits in `z = r²`, on `|r| <= π/4`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use super::SHIFTER;
use super::lanes::polynomial;

/// Up to here the count of quarter turns has 26 bits, so its product with a term of 27 is exact.
pub(super) const LIMIT: f64 = 1e8;

/// π/2 as a sum, whose second term has 27 bits.
const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123234014771656e-17, -1.9034889620193266e-25];

/// `(sin r - r) / r³`.
const SIN: [f64; 6] = [
    -0.1666666666666663,
    0.008333333333321901,
    -0.0001984126982943834,
    2.755731357422671e-6,
    -2.5050740970284454e-8,
    1.589586207048662e-10,
];
const COARSE_SIN: [f64; 4] =
    [-0.1666666666384892, 0.008333331872234338, -0.00019840085398251223, 2.7249752472178538e-6];

/// `(cos r - 1 + r²/2) / r⁴`.
const COS: [f64; 6] = [
    0.041666666666666664,
    -0.0013888888888887393,
    2.4801587298759292e-5,
    -2.755731726841358e-7,
    2.0876145577441954e-9,
    -1.1382582658234034e-11,
];
/// `(cos r - 1) / r²`.
const COARSE_COS: [f64; 4] =
    [-0.5, 0.04166666465609435, -0.0013888302373647496, 2.4547799035428277e-5];

const SIGN: u64 = 1 << 63;

/// The magnitude of an argument, less the nearest whole number of quarter turns.
#[derive(Clone, Copy)]
struct Reduced<S: Simd> {
    /// The sign bit of the argument.
    sign: u64x8<S>,
    turns: f64x8<S>,
    /// The turns as an integer, in the low bits.
    quadrant: u64x8<S>,
    /// What the first term of π/2 leaves, exactly.
    rest: f64x8<S>,
}

impl<S: Simd> Reduced<S> {
    #[inline(always)]
    fn new(x: f64x8<S>) -> Self {
        let shifted = x.abs().mul_add_precise(FRAC_2_PI, SHIFTER);
        let turns = shifted - SHIFTER;
        let rest = turns.mul_add_precise(-QUARTER_TURN[0], x.abs());
        Self { sign: x.to_bits() & SIGN, turns, quadrant: shifted.to_bits(), rest }
    }

    /// The remainder and its rounding error.
    #[inline(always)]
    fn remainder(self) -> [f64x8<S>; 2] {
        let r = self.turns.mul_add_precise(-QUARTER_TURN[1], self.rest);
        let low = self.turns.mul_add_precise(-QUARTER_TURN[1], self.rest - r);
        [r, self.turns.mul_add_precise(-QUARTER_TURN[2], low)]
    }

    /// Exchanges the two in the odd quadrants.
    #[inline(always)]
    fn swap(self, a: f64x8<S>, b: f64x8<S>) -> [f64x8<S>; 2] {
        let even = (self.quadrant & 1).simd_eq(0);
        [even.select(a, b), even.select(b, a)]
    }

    /// The sine and cosine of the argument, from those of the remainder.
    #[inline(always)]
    fn restore(self, sin: f64x8<S>, cos: f64x8<S>) -> [f64x8<S>; 2] {
        let [sin, cos] = self.swap(sin, cos);
        [flip(sin, (self.quadrant << 62) ^ self.sign), flip(cos, (self.quadrant + 1) << 62)]
    }
}

/// Negates the lanes in which `bits` has its top bit.
#[inline(always)]
fn flip<S: Simd>(x: f64x8<S>, bits: u64x8<S>) -> f64x8<S> {
    f64x8::from_bits(x.to_bits() ^ (bits & SIGN))
}

/// `cos(r + low)`, as a sum.
#[inline(always)]
fn cos_terms<S: Simd>(r: f64x8<S>, low: f64x8<S>) -> [f64x8<S>; 2] {
    let (z, half) = (r * r, r * -0.5);
    let parabola = half.mul_add_precise(r, 1.0);
    let error = half.mul_add_precise(r, -parabola + 1.0);
    [parabola, polynomial(z, COS).mul_add_precise(z * z, low.mul_add_precise(-r, error))]
}

#[inline(always)]
pub(super) fn sin_cos<S: Simd>(x: f64x8<S>) -> [f64x8<S>; 2] {
    let reduced = Reduced::new(x);
    let [r, low] = reduced.remainder();
    let (z, [parabola, cos_rest]) = (r * r, cos_terms(r, low));
    let sin = r + polynomial(z, SIN).mul_add_precise(z * r, low);
    reduced.restore(sin, parabola + cos_rest)
}

/// Accurate enough to round to `f32`.
#[inline(always)]
pub(super) fn coarse_sin_cos<S: Simd>(x: f64x8<S>) -> [f64x8<S>; 2] {
    let reduced = Reduced::new(x);
    let r = reduced.turns.mul_add_precise(-(QUARTER_TURN[1] + QUARTER_TURN[2]), reduced.rest);
    let z = r * r;
    let sin = polynomial(z, COARSE_SIN).mul_add_precise(z * r, r);
    reduced.restore(sin, polynomial(z, COARSE_COS).mul_add_precise(z, 1.0))
}

/// The quotient of a sine and a cosine that are each kept as a sum.
#[inline(always)]
pub(super) fn tan<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let reduced = Reduced::new(x);
    let [r, low] = reduced.remainder();
    let (z, [parabola, cos_rest]) = (r * r, cos_terms(r, low));
    let (cube, series) = (z * r, polynomial(z, SIN));
    let cube_error = r.mul_sub_precise(r, z).mul_add_precise(r, z.mul_sub_precise(r, cube));
    let (sin, cos) = (series.mul_add_precise(cube, r), parabola + cos_rest);
    let sin_low =
        series.mul_add_precise(cube, r - sin) + series.mul_add_precise(cube_error, low * cos);
    let [top, bottom] = reduced.swap(sin, cos);
    let [top_low, bottom_low] = reduced.swap(sin_low, (parabola - cos) + cos_rest);
    let inverse = (bottom + bottom_low).recip();
    let quotient = (top + top_low) * inverse;
    let residue = (-quotient).mul_add_precise(bottom, top) + (top_low - quotient * bottom_low);
    flip(residue.mul_add_precise(inverse, quotient), (reduced.quadrant << 63) ^ reduced.sign)
}
