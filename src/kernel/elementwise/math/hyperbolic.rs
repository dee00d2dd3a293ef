//! Hyperbolic functions, by their textbook formulas on [`Precise`] numbers.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::lanes::{above, odd};
use super::precise::Precise;

/// From here on the hyperbolic tangent rounds to 1.
const SATURATED: f64 = 20.0;

#[inline(always)]
pub(super) fn sinh<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let excess = Precise::of(x.abs()).exp_m1();
    odd(x, excess.plus_smaller(excess.over(excess.plus(1.0))).rounded() * 0.5)
}

#[inline(always)]
pub(super) fn cosh<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (power, excess) = Precise::of(x.abs()).exp_factors();
    let one = Precise::of(f64x8::splat(x.token(), 1.0));
    let Precise { high, low } = one.plus_smaller(excess).normalised();
    let power = Precise { high: high * power, low: low * power };
    power.plus_smaller(one.over(power)).rounded() * 0.5
}

#[inline(always)]
pub(super) fn tanh<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let clamped = above(x, SATURATED).select(f64x8::splat(x.token(), SATURATED), x.abs());
    let excess = Precise::of(clamped + clamped).exp_m1();
    odd(x, excess.over(excess.plus(2.0)).rounded())
}

#[inline(always)]
pub(super) fn asinh<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let root = Precise::product(x, x).plus(1.0).sqrt();
    odd(x, root.plus_smaller(Precise::of(x.abs())).ln().high)
}

/// Of more than 1.
#[inline(always)]
pub(super) fn acosh<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let root = Precise::product(x, x).plus(-1.0).normalised().sqrt();
    Precise::of(x).plus_smaller(root).ln().high
}
