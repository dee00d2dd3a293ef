//! The elementary functions of complex numbers whose parts are `f64`.
//!
//! Branch cuts follow the sign of zero, and infinities and NaN give what C's do, as in NumPy. No
//! intermediate value overflows unless the result does.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, LOG10_E};

use super::arithmetic::Pair;
use super::term::{Beside, Term};
use crate::kernel::map_op::Unary;

/// Magnitudes between these have normal squares.
const HUGE: f64 = 1e150;
const TINY: f64 = 1e-150;
/// A power of four that brings any other magnitude well away from overflow and from subnormals.
const RESCALE: f64 = (1u128 << 108) as f64;
/// Past this, an exponential is taken as two factors, since a small sine may bring it into range.
const EXP_SPLIT: f64 = 700.0;
/// Past this, `tanh` rounds to one.
const TANH_FLAT: f64 = 22.0;

pub(super) fn function(op: Unary, z: Pair<'_>) -> Option<Pair<'_>> {
    Some(match op {
        Unary::Sqrt => sqrt(z),
        Unary::Exp => exp(z),
        Unary::Exp2 => exp(z.each(|part| part * LN_2)),
        Unary::Expm1 => exp_m1(z),
        Unary::Log => ln(z),
        Unary::Log2 => ln(z).each(|part| part * LOG2_E),
        Unary::Log10 => ln(z).each(|part| part * LOG10_E),
        Unary::Log1p => ln_1p(z),
        Unary::Sinh => sinh_cosh(z).0,
        Unary::Cosh => sinh_cosh(z).1,
        Unary::Tanh => tanh(z),
        Unary::Sin => sinh_cosh(z.swapped()).0.swapped(),
        Unary::Cos => sinh_cosh(Pair { re: -z.im, im: z.re }).1,
        Unary::Tan => tanh(z.swapped()).swapped(),
        Unary::Asin => asin_acos(z).0,
        Unary::Acos => asin_acos(z).1,
        Unary::Atan => atanh(z.swapped()).swapped(),
        Unary::Asinh => asin_acos(z.swapped()).0.swapped(),
        Unary::Acosh => {
            let acos = asin_acos(z).1;
            Pair { re: acos.im.abs(), im: acos.re.copysign(z.im) }
        }
        Unary::Atanh => atanh(z),
        _ => return None,
    })
}

fn larger_part(z: Pair<'_>) -> Term<'_> {
    z.re.abs().fmax(z.im.abs())
}

/// `of` the factor that brings `z` to where its length is a normal number.
fn scale(z: Pair<'_>, of: fn(f64) -> f64) -> Term<'_> {
    let size = larger_part(z);
    let shrunk = of(1.0).beside(size).unless(size.above(HUGE), of(1.0 / RESCALE));
    shrunk.unless(size.below(TINY), of(RESCALE))
}

fn rescaled(z: Pair<'_>) -> Pair<'_> {
    let factor = scale(z, |factor| factor);
    z.each(|part| part * factor)
}

pub(super) fn sqrt(z: Pair<'_>) -> Pair<'_> {
    let scaled = rescaled(z);
    let large = ((scaled.re.abs() + scaled.abs()) * 0.5).sqrt() * scale(z, |it| 1.0 / it.sqrt());
    let small = (z.im.abs() / (large * 2.0)).unless(large.equals(0.0), 0.0);
    let root = Pair { re: large, im: small };
    let root = Pair::select(z.re.below(0.0), root.swapped(), root);
    let root = root.each(|part| part.unless(z.im.is_infinite(), f64::INFINITY));
    Pair { im: root.im.copysign(z.im), ..root }
}

pub(super) fn ln(z: Pair<'_>) -> Pair<'_> {
    let length = rescaled(z).abs();
    let (large, is_steep) = (larger_part(z), z.re.abs().below(z.im.abs()));
    let small = z.im.unless(is_steep, z.re);
    let near_one = ((large - 1.0) * (large + 1.0) + small * small).ln_1p() * 0.5;
    let is_near_one = length.above(0.71) & length.below(1.73);
    let re = (length.ln() - scale(z, f64::ln)).unless(is_near_one, near_one);
    Pair { re, im: z.im.atan2(z.re) }
}

fn ln_1p(z: Pair<'_>) -> Pair<'_> {
    let plain = ln(Pair { re: z.re + 1.0, ..z });
    let near_zero = (z.re * (z.re + 2.0) + z.im * z.im).ln_1p() * 0.5;
    Pair { re: plain.re.unless(larger_part(z).below(0.5), near_zero), ..plain }
}

/// A lesser exponent, and the factor that makes up for it.
fn split_exponent(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    let (is_large, shift) = (x.above(EXP_SPLIT), EXP_SPLIT / 2.0);
    (x.unless(is_large, x - shift), 1.0.beside(x).unless(is_large, shift.exp()))
}

pub(super) fn exp(z: Pair<'_>) -> Pair<'_> {
    let (x, factor) = split_exponent(z.re);
    let length = x.exp();
    let Pair { re, im } = Pair { re: z.im.cos(), im: z.im.sin() }.each(|it| length * it * factor);
    let is_aimless = z.re.is_infinite() & !z.im.is_finite();
    let im = im.unless(is_aimless & z.re.below(0.0), 0.0).unless(z.im.equals(0.0), z.im);
    Pair { re: re.unless(is_aimless, length), im }
}

fn exp_m1(z: Pair<'_>) -> Pair<'_> {
    let (plain, half_sine) = (exp(z), (z.im * 0.5).sin());
    let near_zero = z.re.unary(Unary::Expm1) * z.im.cos() - half_sine * half_sine * 2.0;
    Pair { re: (plain.re - 1.0).unless(z.re.abs().below(1.0), near_zero), ..plain }
}

fn sinh_cosh<'t>(z: Pair<'t>) -> (Pair<'t>, Pair<'t>) {
    let (x, factor) = split_exponent(z.re.abs());
    let (sinh, cosh) = (x.sinh().copysign(z.re), x.unary(Unary::Cosh));
    let (sin, cos) = (z.im.sin(), z.im.cos());
    // A zero factor wins over an infinity or a NaN.
    let product = |a: Term<'t>, b: Term<'t>| {
        let [zero_a, zero_b] = [a, b].map(|it| 0.0.beside(it).copysign(it));
        (a * b * factor).unless(a.equals(0.0) | b.equals(0.0), zero_a * zero_b)
    };
    let is_aimless = z.re.is_infinite() & !z.im.is_finite();
    let turned = |a, b| Pair { re: product(a, cos).unless(is_aimless, cosh), im: product(b, sin) };
    (turned(sinh, cosh), turned(cosh, sinh))
}

/// Kahan's formula.
fn tanh(z: Pair<'_>) -> Pair<'_> {
    let (tan, sinh) = (z.im.unary(Unary::Tan), z.re.sinh());
    let (secant2, sinh2) = (tan * tan + 1.0, sinh * sinh);
    let divisor = secant2 * sinh2 + 1.0;
    let near = Pair { re: secant2 * (sinh2 + 1.0).sqrt() * sinh / divisor, im: tan / divisor };
    let faint = tan / secant2 * 4.0 * (z.re.abs() * -2.0).exp();
    let is_aimless = z.re.is_infinite() & !z.im.is_finite();
    let far = Pair { re: 1.0.beside(tan).copysign(z.re), im: faint.unless(is_aimless, 0.0) };
    let is_far = z.re.abs().above(TANH_FLAT) & z.im.is_finite() | is_aimless;
    let Pair { re, im } = Pair::select(is_far, far, near);
    Pair { re: re.unless(z.re.equals(0.0), z.re), im: im.unless(z.im.equals(0.0), z.im) }
}

/// Kahan's formulas, from the square roots of `1 - z` and `1 + z`.
fn asin_acos(z: Pair<'_>) -> (Pair<'_>, Pair<'_>) {
    let (a, b) = (sqrt(Pair { re: -z.re + 1.0, im: -z.im }), sqrt(Pair { re: z.re + 1.0, ..z }));
    let (is_huge, is_imaginary) = (larger_part(z).above(HUGE), z.re.equals(0.0));
    let im = (a.re * b.im - a.im * b.re).unary(Unary::Asinh);
    let im = im.unless(is_huge, (ln(z).re + LN_2).copysign(z.im));
    let asin = z.re.atan2((a.re * b.re - a.im * b.im).unless(is_huge, z.im.abs()));
    let acos = (a.re.atan2(b.re) * 2.0).unless(is_huge, z.im.abs().atan2(z.re));
    let asin = Pair { re: asin.unless(is_imaginary, z.re), im };
    (asin, Pair { re: acos.unless(is_imaginary, FRAC_PI_2), im: -im })
}

fn atanh(z: Pair<'_>) -> Pair<'_> {
    let (x, y) = (z.re.abs(), z.im);
    let (gap, length) = (-x + 1.0, z.abs());
    let re = (x * 4.0 / (gap * gap + y * y)).ln_1p() * 0.25;
    let re = re.unless(x.equals(1.0) & y.abs().below(TINY), (-y.abs().ln() + LN_2) * 0.5);
    let near = Pair { re, im: (y * 2.0).atan2(gap * (x + 1.0) - y * y) * 0.5 };
    let far = Pair {
        re: (x / length / length).unless(length.is_infinite(), 0.0),
        im: FRAC_PI_2.beside(y).copysign(y).unless(y.is_nan(), y),
    };
    let Pair { re, im } = Pair::select(length.above(HUGE), far, near);
    Pair { re: re.unless(x.equals(0.0), 0.0).copysign(z.re), im }
}
