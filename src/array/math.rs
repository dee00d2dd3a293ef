//! Powers, logarithms and trigonometry.

use std::{f32, f64};

use super::table::methods;
use super::{FloatElement, NumericElement};
use crate::kernel::map_op::{Binary, Unary};
use crate::types::DType;

methods! { |x, at| for LazyArray -> LazyArray, Scalar -> Scalar: {
    /// Each element to the power `other`.
    #[doc(alias = "power")]
    fn pow<NumericElement>[other]() -> T { x.binary(Binary::Pow, &other, at) }
    /// Each element to a whole power.
    fn powi<FloatElement>(exponent: i32) -> T { x.binary(Binary::Pow, &exponent.into(), at) }
    /// Each element times itself.
    #[doc(alias = "square")]
    fn pow2<NumericElement>() -> T {
        let x = if x.is(|dtype| dtype == DType::Bool) { &x.astype(DType::I8) } else { x };
        x.binary(Binary::Mul, x, at)
    }
    /// One over each element, in its own dtype: integers round toward zero.
    #[doc(alias = "reciprocal")]
    fn recip<NumericElement>() -> T {
        // `true` is the one number that raises no dtype.
        Self::from(true).binary(Binary::Div, x, at)
    }
    /// The square root.
    fn sqrt<FloatElement>() -> T { x.unary(Unary::Sqrt, at) }
    /// The cube root.
    fn cbrt<FloatElement>() -> T { x.unary(Unary::Cbrt, at) }
    /// `sqrt(self² + other²)`, without overflow on the way.
    fn hypot<FloatElement>[other]() -> T { x.binary(Binary::Hypot, &other, at) }

    /// `e` to the power of each element.
    fn exp<FloatElement>() -> T { x.unary(Unary::Exp, at) }
    /// 2 to the power of each element.
    fn exp2<FloatElement>() -> T { x.unary(Unary::Exp2, at) }
    /// `exp(x) - 1`, accurate near zero.
    #[doc(alias = "expm1")]
    fn exp_m1<FloatElement>() -> T { x.unary(Unary::Expm1, at) }
    /// The natural logarithm.
    #[doc(alias = "log")]
    fn ln<FloatElement>() -> T { x.unary(Unary::Log, at) }
    /// The logarithm to base 2.
    fn log2<FloatElement>() -> T { x.unary(Unary::Log2, at) }
    /// The logarithm to base 10.
    fn log10<FloatElement>() -> T { x.unary(Unary::Log10, at) }
    /// `ln(1 + x)`, accurate near zero.
    #[doc(alias = "log1p")]
    fn ln_1p<FloatElement>() -> T { x.unary(Unary::Log1p, at) }
    /// `ln(exp(self) + exp(other))`, without overflow on the way.
    fn logaddexp<FloatElement>[other]() -> T {
        let (a, b) = x.floating_with(&other, at);
        let excess = (-a.binary(Binary::Sub, &b, at).abs()).exp().ln_1p();
        // Equal infinities have no difference.
        a.binary(Binary::Maximum, &b, at) + a.equal(&b).if_else(f64::consts::LN_2, excess)
    }

    /// The sine of radians.
    fn sin<FloatElement>() -> T { x.unary(Unary::Sin, at) }
    /// The cosine of radians.
    fn cos<FloatElement>() -> T { x.unary(Unary::Cos, at) }
    /// The tangent of radians.
    fn tan<FloatElement>() -> T { x.unary(Unary::Tan, at) }
    /// The inverse sine, in radians.
    #[doc(alias = "arcsin")]
    fn asin<FloatElement>() -> T { x.unary(Unary::Asin, at) }
    /// The inverse cosine, in radians.
    #[doc(alias = "arccos")]
    fn acos<FloatElement>() -> T { x.unary(Unary::Acos, at) }
    /// The inverse tangent, in radians.
    #[doc(alias = "arctan")]
    fn atan<FloatElement>() -> T { x.unary(Unary::Atan, at) }
    /// The angle of the point `(other, self)`, in radians from -π to π.
    #[doc(alias = "arctan2")]
    fn atan2<FloatElement>[other]() -> T { x.binary(Binary::Atan2, &other, at) }
    /// The hyperbolic sine.
    fn sinh<FloatElement>() -> T { x.unary(Unary::Sinh, at) }
    /// The hyperbolic cosine.
    fn cosh<FloatElement>() -> T { x.unary(Unary::Cosh, at) }
    /// The hyperbolic tangent.
    fn tanh<FloatElement>() -> T { x.unary(Unary::Tanh, at) }
    /// The inverse hyperbolic sine.
    #[doc(alias = "arcsinh")]
    fn asinh<FloatElement>() -> T { x.unary(Unary::Asinh, at) }
    /// The inverse hyperbolic cosine.
    #[doc(alias = "arccosh")]
    fn acosh<FloatElement>() -> T { x.unary(Unary::Acosh, at) }
    /// The inverse hyperbolic tangent.
    #[doc(alias = "arctanh")]
    fn atanh<FloatElement>() -> T { x.unary(Unary::Atanh, at) }
    /// Converts radians to degrees.
    #[doc(alias = "degrees")]
    fn to_degrees<FloatElement>() -> T {
        // NumPy divides in the array's own precision.
        let x = x.real_only(at).floating(at);
        let single = x.is(|dtype| dtype == DType::F32);
        if single { x * (180.0 / f32::consts::PI) } else { x * (180.0 / f64::consts::PI) }
    }
    /// Converts degrees to radians.
    #[doc(alias = "radians")]
    fn to_radians<FloatElement>() -> T {
        x.real_only(at).floating(at) * (f64::consts::PI / 180.0)
    }
}}
