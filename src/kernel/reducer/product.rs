//! Products of floats, with the exponent kept apart from the significand.
//!
//! Factors are multiplied out of order. A plain partial product could then overflow where no
//! running product does, and turn `0 * 1 * 2 * ... * 999` into `0 * inf`.

use std::marker::PhantomData;

use super::block::{Block, LANES, stored, total, tree};
use super::float::{Float, kept};
use super::fold::Fold;
use super::{Reducer, Steps};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const EXPONENT_MASK: u64 = f64::INFINITY.to_bits();
const EXPONENT_BIAS: i64 = 1023;

/// The state is `[significand, exponent]`.
#[derive(Clone, Copy)]
pub(super) struct Product<T> {
    skip_nan: bool,
    item: PhantomData<T>,
}

impl<T: Float> Product<T> {
    #[inline(always)]
    fn factor(self, item: T, fresh: bool) -> [f64; 2] {
        let value: f64 = item.into();
        let value = if fresh & !(self.skip_nan & value.is_nan()) { value } else { 1.0 };
        let subnormal = T::IS_WIDEST & (value.abs() < f64::MIN_POSITIVE);
        let [significand, exponent] = split(value * if subnormal { power_of_two(64) } else { 1.0 });
        [significand, exponent - kept(64.0, subnormal)]
    }
}

impl<T: Float> Fold for Product<T> {
    type Item = T;
    type State = [f64; 2];
    type Output = T;

    const PLANES: usize = 2;
    const EMPTY: [f64; 2] = [1.0, 0.0];
    /// So many significands, each under 2, cannot overflow.
    const BLOCK: usize = 512;

    fn new(reducer: &Reducer) -> Self {
        Self { skip_nan: reducer.skip_nan, item: PhantomData }
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [T; N], _: Steps) -> [f64; 2] {
        let (mut significands, mut exponents) = ([1.0; N], [0.0; N]);
        for row in 0..N {
            [significands[row], exponents[row]] = self.factor(items[row], true);
        }
        [tree(significands, |left, right| left * right), total(exponents)]
    }

    #[inline(always)]
    fn block(self, state: [f64; 2], block: Block<'_, T>) -> [f64; 2] {
        let (mut significands, mut exponents) = ([1.0; LANES], [0.0; LANES]);
        block.sweep(
            #[inline(always)]
            |lane, item, fresh| {
                let [significand, exponent] = self.factor(item, fresh);
                significands[lane] *= significand;
                exponents[lane] += exponent;
            },
        );
        let significand = tree(stored(significands), |left, right| left * right);
        Self::merge(state, [significand, total(stored(exponents))])
    }

    #[inline(always)]
    fn merge(left: [f64; 2], right: [f64; 2]) -> [f64; 2] {
        let [significand, carry] = split(left[0] * right[0]);
        [significand, left[1] + right[1] + carry]
    }

    #[inline(always)]
    fn finish(self, [significand, exponent]: [f64; 2], _: usize) -> Result<T, &'static str> {
        Ok(T::round_from(scaled(significand, exponent)))
    }
}

/// The state is `[re, im, exponent]`, with the larger part near 1.
#[derive(Clone, Copy)]
pub(super) struct ComplexProduct;

impl ComplexProduct {
    #[inline(always)]
    fn normalised([re, im]: [f64; 2], exponent: f64) -> [f64; 3] {
        let shift = split(re.abs().max(im.abs()))[1];
        [scaled(re, -shift), scaled(im, -shift), exponent + shift]
    }
}

impl Fold for ComplexProduct {
    type Item = [f64; 2];
    type State = [f64; 3];
    type Output = [f64; 2];

    const PLANES: usize = 3;
    const EMPTY: [f64; 3] = [1.0, 0.0, 0.0];
    const BLOCK: usize = 512;

    fn new(_: &Reducer) -> Self {
        Self
    }

    #[inline(always)]
    fn column<const N: usize>(self, items: [[f64; 2]; N], _: Steps) -> [f64; 3] {
        tree(items.map(|item| Self::normalised(item, 0.0)), Self::merge)
    }

    #[inline(always)]
    fn block(self, state: [f64; 3], block: Block<'_, [f64; 2]>) -> [f64; 3] {
        let factors = block.each_row().flatten().map(|&item| Self::normalised(item, 0.0));
        factors.fold(state, Self::merge)
    }

    #[inline(always)]
    fn merge([a, b, left]: [f64; 3], [c, d, right]: [f64; 3]) -> [f64; 3] {
        Self::normalised([a * c - b * d, a * d + b * c], left + right)
    }

    #[inline(always)]
    fn finish(self, [re, im, exponent]: [f64; 3], _: usize) -> Result<[f64; 2], &'static str> {
        Ok([scaled(re, exponent), scaled(im, exponent)])
    }
}

#[inline(always)]
fn scaled(significand: f64, exponent: f64) -> f64 {
    // Each half is a normal number, and only the second multiplication can round.
    let exponent = (exponent as i64).clamp(-2000, 2000);
    let half = exponent / 2;
    significand * power_of_two(half) * power_of_two(exponent - half)
}

/// A significand of magnitude in `[1, 2)` and an exponent, for a `value` that is not subnormal.
/// Zeros, infinities and NaN are their own significands, whatever the exponent.
#[inline(always)]
fn split(value: f64) -> [f64; 2] {
    let bits = value.to_bits();
    let scaled = f64::from_bits(bits & !EXPONENT_MASK | 1f64.to_bits());
    // An integer in the fraction of 2^52 converts by a subtraction, which AVX2 has.
    let base = power_of_two(FRACTION_BITS.into());
    let biased = f64::from_bits(base.to_bits() | (bits & EXPONENT_MASK) >> FRACTION_BITS);
    let ordinary = (value != 0.0) & (value.abs() < f64::INFINITY);
    [if ordinary { scaled } else { value }, biased - (base + EXPONENT_BIAS as f64)]
}

#[inline(always)]
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + EXPONENT_BIAS) as u64) << FRACTION_BITS)
}
