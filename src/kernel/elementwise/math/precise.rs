//! Numbers kept as the sum of two floats, and an exponential and a logarithm that give them.
//!
//! Both are good to about 57 bits or more, so what is built on them rounds only once more.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use super::SHIFTER;
use super::exponential::{BIAS, LN_2_REST};
use super::lanes::polynomial;

/// Up to this magnitude, the parts of an exponential and of its reciprocal do not overflow.
pub(super) const EXP_LIMIT: f64 = 700.0;

/// `ln(2)` as a sum, whose first term times any exponent is exact.
const LN_2_TERMS: [f64; 2] = [0.6931471803691238, 1.9082149292705877e-10];
const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700743415417188e-17];

/// Taylor's `(e^r - 1 - r - r²/2) / r³`, as its even and its odd terms.
const EXP_SERIES: [[f64; 6]; 2] = {
    let (mut series, mut factorial, mut degree) = ([[0.0; 6]; 2], 2.0, 0);
    while degree < 12 {
        factorial *= (degree + 3) as f64;
        series[degree % 2][degree / 2] = 1.0 / factorial;
        degree += 1;
    }
    series
};

/// Taylor's `(2 atanh s - 2s - 2s³/3) / s⁵` in `s²`, likewise.
const LOG_SERIES: [[f64; 6]; 2] = {
    let (mut series, mut degree) = ([[0.0; 6]; 2], 0);
    while degree < 12 {
        series[degree % 2][degree / 2] = 2.0 / (2 * degree + 5) as f64;
        degree += 1;
    }
    series
};

/// Taylor's `2 atanh(s) / s` in `s²`.
const COARSE_LOG_SERIES: [f64; 7] =
    [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0];

/// `high + low`, where `low` is much the smaller.
#[derive(Clone, Copy)]
pub(super) struct Precise<S: Simd> {
    pub(super) high: f64x8<S>,
    pub(super) low: f64x8<S>,
}

impl<S: Simd> Precise<S> {
    #[inline(always)]
    pub(super) fn of(high: f64x8<S>) -> Self {
        Self { high, low: f64x8::splat(high.token(), -0.0) }
    }

    #[inline(always)]
    pub(super) fn sum(a: f64x8<S>, b: f64x8<S>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// `larger` is that in magnitude, or zero.
    #[inline(always)]
    pub(super) fn ordered_sum(larger: f64x8<S>, smaller: f64x8<S>) -> Self {
        let high = larger + smaller;
        Self { high, low: (larger - high) + smaller }
    }

    #[inline(always)]
    pub(super) fn product(a: f64x8<S>, b: f64x8<S>) -> Self {
        let high = a * b;
        Self { high, low: a.mul_sub_precise(b, high) }
    }

    /// With a `small` term more, which goes to the low part.
    #[inline(always)]
    pub(super) fn and(self, small: f64x8<S>) -> Self {
        Self { low: self.low + small, ..self }
    }

    #[inline(always)]
    pub(super) fn plus(self, term: f64) -> Self {
        Self::sum(self.high, f64x8::splat(self.high.token(), term)).and(self.low)
    }

    /// `self` is no smaller in magnitude, or zero.
    #[inline(always)]
    pub(super) fn plus_smaller(self, other: Self) -> Self {
        Self::ordered_sum(self.high, other.high).and(self.low + other.low)
    }

    /// The same number, with `low` within half an ULP of `high`.
    #[inline(always)]
    pub(super) fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    #[inline(always)]
    pub(super) fn rounded(self) -> f64x8<S> {
        self.high + self.low
    }

    #[inline(always)]
    pub(super) fn over(self, divisor: Self) -> Self {
        let inverse = divisor.high.recip();
        let high = self.high * inverse;
        let residue = (-high).mul_add_precise(divisor.high, self.high);
        Self { high, low: (residue + (-high).mul_add_precise(divisor.low, self.low)) * inverse }
    }

    /// Of a positive number.
    #[inline(always)]
    pub(super) fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        Self { high, low: ((-high).mul_add_precise(high, self.high) + self.low) / (high + high) }
    }

    /// `e^self` as `p * (1 + e)`, where `p` is a power of two. Up to [`EXP_LIMIT`].
    #[inline(always)]
    pub(super) fn exp_factors(self) -> (f64x8<S>, Self) {
        let shifted = self.high.mul_add_precise(LOG2_E, SHIFTER + BIAS);
        let doublings = shifted - (SHIFTER + BIAS);
        let Self { high: r, low } = Self::ordered_sum(
            doublings.mul_add_precise(-LN_2, self.high),
            doublings.mul_add_precise(-LN_2_REST, self.low),
        );
        let (half, square) = (r * 0.5, r * r);
        let high = half.mul_add_precise(r, r);
        let error = half.mul_add_precise(r, r - high) + low.mul_add_precise(high, low);
        let low = interleaved(r, square, EXP_SERIES).mul_add_precise(square * r, error);
        (f64x8::from_bits(shifted.to_bits() << 52), Self { high, low })
    }

    /// `e^self - 1`, up to [`EXP_LIMIT`].
    #[inline(always)]
    pub(super) fn exp_m1(self) -> Self {
        let (power, Self { high, low }) = self.exp_factors();
        let scaled = Self { high: high * power, low: low * power };
        Self::of(power).plus(-1.0).plus_smaller(scaled).normalised()
    }

    /// Of a number from 1e-300 to 1e300. Its error is under 2^-64.
    #[inline(always)]
    pub(super) fn ln(self) -> Self {
        let (mantissa, doublings, field) = split(self.high);
        // The complement of an exponent field stands for twice the reciprocal.
        let rest = self.low * 0.5 * f64x8::from_bits((field ^ 0x7ff) << 52);
        let (top, bottom) = (mantissa - 1.0, mantissa + 1.0);
        let bottom = Self { high: bottom, low: (mantissa - (bottom - 1.0)) + rest };
        let Self { high: s, low } = Self { high: top, low: rest }.over(bottom);

        let square = Self::product(s, s);
        let (z, cube) = (square.high, Self::product(square.high, s).and(square.low * s));
        let cubic = Self::product(cube.high, f64x8::splat(s.token(), TWO_THIRDS[0]))
            .and(cube.low.mul_add_precise(TWO_THIRDS[0], cube.high * TWO_THIRDS[1]));
        let slope = z.mul_add_precise(z, z) + 1.0;
        let linear = Self { high: s + s, low: (low + low) * slope };
        let whole = Self { high: doublings * LN_2_TERMS[0], low: doublings * LN_2_TERMS[1] };
        let tail = interleaved(z, z * z, LOG_SERIES) * (cube.high * z);
        whole.plus_smaller(linear).plus_smaller(cubic).and(tail).normalised()
    }
}

/// The logarithm of a positive normal number, to 37 bits.
#[inline(always)]
pub(super) fn coarse_ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (mantissa, doublings, _) = split(x);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(s * s, COARSE_LOG_SERIES);
    series.mul_add_precise(s, doublings * LN_2)
}

/// `x` as `m * 2^k`, with `m` from 1/√2 to √2: gives `m`, `k`, and the exponent field of `2^k`.
#[inline(always)]
fn split<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>, u64x8<S>) {
    const LEAST: u64 = FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits() + (1f64.to_bits() - LEAST);
    let field = bits >> 52;
    let doublings = f64x8::from_bits(field | SHIFTER.to_bits()) - (SHIFTER + BIAS);
    (f64x8::from_bits((bits & ((1 << 52) - 1)) + LEAST), doublings, field)
}

/// A polynomial in `x` from its even and its odd terms, which do not wait for each other.
#[inline(always)]
fn interleaved<S: Simd>(x: f64x8<S>, square: f64x8<S>, [even, odd]: [[f64; 6]; 2]) -> f64x8<S> {
    polynomial(square, odd).mul_add_precise(x, polynomial(square, even))
}
