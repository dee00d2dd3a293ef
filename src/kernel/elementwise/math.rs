//! Transcendental kernels, within 1 ULP over the whole range.
//!
//! Each pairs a vector function with a scalar one on `f64`. The scalar one takes the rare lanes
//! that the vector one is not sure of, and everything where the processor has no FMA. It is the
//! platform's where that is accurate enough, and pxfm's elsewhere.

mod exponential;
mod hyperbolic;
mod lanes;
mod power;
mod precise;
mod remainder;
mod trigonometry;

use elem_simd_math::{f32x, f64x};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Kernel;
use crate::kernel::map_op::{Binary, Unary};
use crate::types::DType;
use lanes::{above, below, math_kernel, nowhere, odd};
use precise::{EXP_LIMIT, Precise};
use remainder::{Division, divmod};

/// Added to a float under 2^51, this rounds it and leaves the integer in the low bits of the sum.
pub(super) const SHIFTER: f64 = (3u64 << 51) as f64;

/// A kernel of one operand and one result, that is unsure only of magnitudes over `$limit`.
macro_rules! function {
    (
        $T:ty, $V:ty, $scalar:path, $(up to $limit:expr,)?
        |$simd:pat_param, $x:ident| $vector:expr
    ) => {
        math_kernel!($T, $V, |[x]| [$scalar(x)], |$simd, [$x]| {
            ([$vector], nowhere($x) $(| above($x, $limit))?)
        })
    };
}

pub(super) fn unary(op: Unary, dtype: DType) -> Kernel {
    if dtype == DType::F32 { unary_f32(op) } else { unary_f64(op) }
}

/// The limits are where the vector functions overflow early or lose accuracy.
fn unary_f64(op: Unary) -> Kernel {
    use Unary::*;
    use f64x::u10;
    use trigonometry::{LIMIT, sin_cos};
    match op {
        Cbrt => function!(f64, S::f64s, pxfm::f_cbrt, |s, x| u10::cbrt(s, x)),
        Exp => function!(f64, f64x8<S>, f64::exp, |_, x| exponential::exp(x)),
        Exp2 => function!(f64, S::f64s, f64::exp2, |s, x| u10::exp2(s, x)),
        Expm1 => function!(f64, f64x8<S>, f64::exp_m1, up to EXP_LIMIT, |_, x| {
            below(x, 1e-17).select(x, Precise::of(x).exp_m1().high)
        }),
        Log => function!(f64, S::f64s, f64::ln, |s, x| u10::log(s, x)),
        Log2 => function!(f64, S::f64s, f64::log2, |s, x| u10::log2(s, x)),
        Log10 => function!(f64, S::f64s, pxfm::f_log10, |s, x| u10::log10(s, x)),
        Log1p => function!(f64, S::f64s, f64::ln_1p, up to 1e300, |s, x| {
            below(x, 1e-17).select(x, u10::log1p(s, x))
        }),
        Sin => function!(f64, f64x8<S>, f64::sin, up to LIMIT, |_, x| sin_cos(x)[0]),
        Cos => function!(f64, f64x8<S>, f64::cos, up to LIMIT, |_, x| sin_cos(x)[1]),
        Tan => function!(f64, f64x8<S>, f64::tan, up to LIMIT, |_, x| trigonometry::tan(x)),
        Asin => function!(f64, S::f64s, f64::asin, |s, x| u10::asin(s, x)),
        Acos => function!(f64, S::f64s, f64::acos, |s, x| u10::acos(s, x)),
        Atan => function!(f64, S::f64s, f64::atan, up to 1e300, |s, x| u10::atan(s, x)),
        Sinh => function!(f64, f64x8<S>, pxfm::f_sinh, up to EXP_LIMIT, |_, x| hyperbolic::sinh(x)),
        Cosh => function!(f64, f64x8<S>, pxfm::f_cosh, up to EXP_LIMIT, |_, x| hyperbolic::cosh(x)),
        Tanh => function!(f64, f64x8<S>, pxfm::f_tanh, |_, x| hyperbolic::tanh(x)),
        Asinh => function!(f64, f64x8<S>, pxfm::f_asinh, up to 1e150, |_, x| hyperbolic::asinh(x)),
        Acosh => math_kernel!(f64, f64x8<S>, |[x]| [pxfm::f_acosh(x)], |_, [x]| {
            ([hyperbolic::acosh(x)], x.simd_le(1.0) | above(x, 1e150))
        }),
        Atanh => function!(f64, S::f64s, pxfm::f_atanh, |s, x| odd(x, u10::atanh(s, x))),
        _ => unreachable!("{op:?} is not transcendental"),
    }
}

/// Where lanes of `f32` would miss the bound, textbook formulas run on lanes of `f64`.
fn unary_f32(op: Unary) -> Kernel {
    use Unary::*;
    use f32x::u10;
    use f64x::u35::log;
    use trigonometry::{LIMIT, coarse_sin_cos};
    match op {
        Cbrt => function!(f32, S::f32s, f64::cbrt, |s, x| u10::cbrt(s, x)),
        Exp => function!(f32, S::f32s, f64::exp, |s, x| u10::exp(s, x)),
        Exp2 => function!(f32, S::f32s, f64::exp2, |s, x| u10::exp2(s, x)),
        Expm1 => function!(f32, S::f32s, f64::exp_m1, |s, x| u10::expm1(s, x)),
        Log => function!(f32, S::f32s, f64::ln, |s, x| u10::log(s, x)),
        Log2 => function!(f32, S::f32s, f64::log2, |s, x| u10::log2(s, x)),
        Log10 => function!(f32, S::f32s, f64::log10, |s, x| u10::log10(s, x)),
        Log1p => function!(f32, S::f32s, f64::ln_1p, up to 1e37, |s, x| {
            below(x, 1e-8).select(x, u10::log1p(s, x))
        }),
        Sin => function!(f32, f64x8<S>, f64::sin, up to LIMIT, |_, x| coarse_sin_cos(x)[0]),
        Cos => function!(f32, f64x8<S>, f64::cos, up to LIMIT, |_, x| coarse_sin_cos(x)[1]),
        Tan => function!(f32, f64x8<S>, f64::tan, up to LIMIT, |_, x| {
            let [sin, cos] = coarse_sin_cos(x);
            sin / cos
        }),
        Asin => function!(f32, S::f32s, f64::asin, |s, x| u10::asin(s, x)),
        Acos => function!(f32, S::f32s, f64::acos, |s, x| u10::acos(s, x)),
        Atan => function!(f32, S::f32s, f64::atan, up to 1e37, |s, x| u10::atan(s, x)),
        Sinh => function!(f32, f64x8<S>, f64::sinh, |_, x| {
            let power = exponential::exp(x);
            odd(x, (power - power.recip()) * 0.5)
        }),
        Cosh => function!(f32, f64x8<S>, f64::cosh, |_, x| {
            let power = exponential::exp(x);
            (power + power.recip()) * 0.5
        }),
        Tanh => function!(f32, f64x8<S>, f64::tanh, |s, x| {
            // From 20 on the result is 1, and subnormal powers would only be slow.
            let power = exponential::exp(above(x, 20.0).select(f64x8::splat(s, 20.0), x) * 2.0);
            odd(x, (power - 1.0) / (power + 1.0))
        }),
        Asinh => function!(f32, S::f64s, pxfm::f_asinh, |s, x| {
            odd(x, log(s, x.abs() + (x * x + 1.0).sqrt()))
        }),
        Acosh => function!(f32, S::f64s, pxfm::f_acosh, |s, x| {
            log(s, x + (x - 1.0).sqrt() * (x + 1.0).sqrt())
        }),
        Atanh => function!(f32, S::f64s, pxfm::f_atanh, |s, x| {
            odd(x, log(s, (x + 1.0) / (-x + 1.0)) * 0.5)
        }),
        _ => unreachable!("{op:?} is not transcendental"),
    }
}

/// The kernel whose two results have the bits of [`Unary::Sin`] and [`Unary::Cos`].
pub(crate) fn sin_cos(dtype: DType) -> Kernel {
    use trigonometry::{LIMIT, coarse_sin_cos, sin_cos};
    if dtype == DType::F32 {
        math_kernel!(f32, f64x8<S>, |[x]| [x.sin(), x.cos()], |_, [x]| {
            (coarse_sin_cos(x), above(x, LIMIT))
        })
    } else {
        math_kernel!(f64, f64x8<S>, |[x]| [x.sin(), x.cos()], |_, [x]| (
            sin_cos(x),
            above(x, LIMIT)
        ))
    }
}

pub(super) fn atan2(dtype: DType) -> Kernel {
    if dtype == DType::F32 {
        math_kernel!(f32, S::f32s, |[y, x]| [y.atan2(x)], |s, [y, x]| {
            ([f32x::u10::atan2(s, y, x)], lanes::extreme(y, 1e15) | lanes::extreme(x, 1e15))
        })
    } else {
        math_kernel!(f64, S::f64s, |[y, x]| [y.atan2(x)], |s, [y, x]| {
            ([f64x::u10::atan2(s, y, x)], lanes::extreme(y, 1e140) | lanes::extreme(x, 1e140))
        })
    }
}

pub(super) fn hypot(dtype: DType) -> Kernel {
    if dtype == DType::F32 {
        math_kernel!(f32, f64x8<S>, |[x, y]| [x.hypot(y)], |_, [x, y]| {
            ([(x * x + y * y).sqrt()], x.is_infinite() | y.is_infinite())
        })
    } else {
        math_kernel!(f64, f64x8<S>, |[x, y]| [x.hypot(y)], |_, [x, y]| {
            let (xx, yy) = (Precise::product(x, x), Precise::product(y, y));
            let squares = Precise::sum(xx.high, yy.high).and(xx.low + yy.low).rounded();
            let larger = x.abs().simd_gt(y.abs()).select(x, y);
            ([squares.sqrt()], lanes::extreme(larger, 1e140) | x.is_infinite())
        })
    }
}

/// [`Binary::Rem`], [`Binary::FloorDiv`] or [`Binary::FloorMod`], which are exact.
pub(super) fn division(op: Binary, dtype: DType) -> Kernel {
    #[rustfmt::skip]
    macro_rules! floored {
        ($T:ty, $part:tt) => {
            math_kernel!($T, f64x8<S>, |[a, b]| [divmod(a as $T, b as $T).$part as f64], |_, [a, b]| {
                let division = Division::new(a, b, <$T>::MANTISSA_DIGITS);
                ([division.floored()[$part]], division.unsure)
            })
        };
    }
    macro_rules! kernels {
        ($T:ty) => {
            match op {
                Binary::FloorDiv => floored!($T, 0),
                Binary::FloorMod => floored!($T, 1),
                _ => math_kernel!($T, f64x8<S>, |[a, b]| [a % b], |_, [a, b]| {
                    let division = Division::new(a, b, f64::MANTISSA_DIGITS);
                    ([division.remainder.copysign(a)], division.unsure)
                }),
            }
        };
    }
    if dtype == DType::F32 { kernels!(f32) } else { kernels!(f64) }
}

pub(super) fn pow(dtype: DType) -> Kernel {
    if dtype == DType::F32 {
        math_kernel!(f32, f64x8<S>, |[x, y]| [x.powf(y)], |_, [x, y]| power::coarse_pow(x, y))
    } else {
        math_kernel!(f64, f64x8<S>, |[x, y]| [x.powf(y)], |_, [x, y]| power::pow(x, y))
    }
}

/// Raises its first operand to its second, which is a splat of a small whole number.
pub(super) fn powi(dtype: DType) -> Kernel {
    if dtype == DType::F32 {
        math_kernel!(f32, f64x8<S>, |[x, n]| [x.powf(n)], |_, [x, n]| power::powi(x, n[0] as i32))
    } else {
        math_kernel!(f64, f64x8<S>, |[x, n]| [x.powf(n)], |_, [x, n]| power::powi(x, n[0] as i32))
    }
}
