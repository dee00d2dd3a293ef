//! Products, quotients and powers of complex numbers, by NumPy's formulas.

use super::elementary;
use super::term::{Beside, Term};
use crate::types::DType;

/// Whole exponents of less magnitude go by multiplication, as in NumPy.
const WHOLE_POWERS: u32 = 100;

/// A complex number as two real terms.
#[derive(Clone, Copy)]
pub(super) struct Pair<'t> {
    pub(super) re: Term<'t>,
    pub(super) im: Term<'t>,
}

impl<'t> Pair<'t> {
    pub(super) fn joined(self) -> Term<'t> {
        self.re.with_imag(self.im)
    }

    /// A constant of the same dtype.
    pub(super) fn like(self, re: f64, im: f64) -> Self {
        Self { re: re.beside(self.re), im: im.beside(self.re) }
    }

    pub(super) fn each(self, change: impl Fn(Term<'t>) -> Term<'t>) -> Self {
        Self { re: change(self.re), im: change(self.im) }
    }

    /// `i` times the conjugate, which turns a circular function into a hyperbolic one and back.
    pub(super) fn swapped(self) -> Self {
        Self { re: self.im, im: self.re }
    }

    pub(super) fn cast(self, part: DType) -> Self {
        self.each(|it| it.cast(part))
    }

    pub(super) fn select(holds: Term<'t>, yes: Self, no: Self) -> Self {
        Self { re: no.re.unless(holds, yes.re), im: no.im.unless(holds, yes.im) }
    }

    pub(super) fn is_zero(self) -> Term<'t> {
        self.re.equals(0.0) & self.im.equals(0.0)
    }

    pub(super) fn is_nan(self) -> Term<'t> {
        self.re.is_nan() | self.im.is_nan()
    }

    pub(super) fn abs(self) -> Term<'t> {
        self.re.hypot(self.im)
    }

    pub(super) fn sign(self) -> Self {
        // Halving keeps the length of two finite parts finite.
        let is_large = self.re.abs().above(1.0) & self.im.abs().above(1.0);
        let z = self.each(|part| part.unless(is_large, part * 0.5));
        let (length, [re, im]) = (z.abs(), [z.re, z.im].map(Term::is_infinite));
        let unit = |part: Term<'t>, own: Term<'t>, other: Term<'t>| {
            let finite = (part / length).unless(length.equals(0.0) | other, 0.0);
            finite.unless(own, 1.0.beside(part).copysign(part)).unless(own & other, f64::NAN)
        };
        Self { re: unit(z.re, re, im), im: unit(z.im, im, re) }
    }

    pub(super) fn times(self, other: Self) -> Self {
        let Self { re, im } = self;
        Self { re: re * other.re - im * other.im, im: re * other.im + im * other.re }
    }

    /// Smith's method, which scales by the ratio of the divisor's parts and so squares neither.
    pub(super) fn over(self, divisor: Self) -> Self {
        let is_steep = divisor.re.abs().below(divisor.im.abs());
        let turned = |z: Self| Self::select(is_steep, Self { re: z.im, im: -z.re }, z);
        let (Self { re, im }, by) = (turned(self), turned(divisor));
        let ratio = by.im / by.re;
        let scale = 1.0.beside(re) / (by.re + by.im * ratio);
        let quotient = Self { re: (re + im * ratio) * scale, im: (im - re * ratio) * scale };
        Self::select(by.is_zero(), self.each(|part| part * f64::INFINITY), quotient)
    }

    pub(super) fn pow(self, exponent: Self) -> Self {
        let (base, wide) = (self.cast(DType::F64), exponent.cast(DType::F64));
        let general = match (exponent.re.constant(), exponent.im.constant()) {
            (Some(0.5), Some(0.0)) => return elementary::sqrt(base).cast(self.re.dtype()),
            _ => elementary::exp(elementary::ln(base).times(wide)).cast(self.re.dtype()),
        };
        let count = exponent.re.abs();
        let is_whole = exponent.im.equals(0.0)
            & count.floor().equals(count)
            & count.below(f64::from(WHOLE_POWERS));
        let (one, whole) = (self.like(1.0, 0.0), self.whole_power(count));
        let whole = Self::select(exponent.re.below(0.0), one.over(whole), whole);
        let power = Self::select(is_whole, whole, general);
        let undefined = self.like(f64::NAN, f64::NAN);
        let of_zero = Self::select(exponent.re.above(0.0), self.like(0.0, 0.0), undefined);
        Self::select(exponent.is_zero(), one, Self::select(self.is_zero(), of_zero, power))
    }

    /// By squaring, for a `count` from 1 to [`WHOLE_POWERS`].
    fn whole_power(self, count: Term<'t>) -> Self {
        let (mut power, mut square, mut rest) = (self, self, count);
        for bit in 0..=WHOLE_POWERS.ilog2() {
            // The first factor is not multiplied by one, which would make NaN of an infinity.
            let is_first = (rest * f64::from(1 << bit)).equals(count);
            let half = (rest * 0.5).floor();
            let product = Self::select(is_first, square, power.times(square));
            power = Self::select(rest.above(half * 2.0), product, power);
            (square, rest) = (square.times(square), half);
        }
        power
    }
}
