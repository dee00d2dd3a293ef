//! Functions of numbers.

use std::f64::consts::PI;

use super::Expr;
use crate::kernel::map_op::{Binary, Unary};
use crate::kernel::rows::function::Function;
use crate::types::Origin;

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident $op:ident;)*) => {
        impl Expr {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self) -> Self {
                Self::call(Function::Unary(Unary::$op), &[self], Origin::here(stringify!($name)))
            }
        )*}
    };
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident $op:ident;)*) => {
        impl Expr {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self, other: impl Into<Self>) -> Self {
                self.binary(Binary::$op, &other.into(), Origin::here(stringify!($name)))
            }
        )*}
    };
}

unary! {
    /// The absolute value.
    abs Abs;
    /// -1, 0 or 1 by the sign, and NaN for NaN.
    sign Sign;
    /// Rounds down.
    floor Floor;
    /// Rounds up.
    ceil Ceil;
    /// Rounds toward zero.
    trunc Trunc;
    /// Whether the number is NaN. It is null for null.
    is_nan IsNan;
    /// Whether the number is infinite.
    is_infinite IsInf;
    /// Whether the number is neither NaN nor infinite.
    is_finite IsFinite;
    /// The square root.
    sqrt Sqrt;
    /// The cube root.
    cbrt Cbrt;
    /// `e` to this power.
    exp Exp;
    /// 2 to this power.
    exp2 Exp2;
    /// `exp(x) - 1`, accurate near zero.
    expm1 Expm1;
    /// The natural logarithm.
    log Log;
    /// The logarithm to base 2.
    log2 Log2;
    /// The logarithm to base 10.
    log10 Log10;
    /// `log(1 + x)`, accurate near zero.
    log1p Log1p;
    /// The sine of radians.
    sin Sin;
    /// The cosine of radians.
    cos Cos;
    /// The tangent of radians.
    tan Tan;
    /// The inverse sine, in radians.
    arcsin Asin;
    /// The inverse cosine, in radians.
    arccos Acos;
    /// The inverse tangent, in radians.
    arctan Atan;
    /// The hyperbolic sine.
    sinh Sinh;
    /// The hyperbolic cosine.
    cosh Cosh;
    /// The hyperbolic tangent.
    tanh Tanh;
    /// The inverse hyperbolic sine.
    arcsinh Asinh;
    /// The inverse hyperbolic cosine.
    arccosh Acosh;
    /// The inverse hyperbolic tangent.
    arctanh Atanh;
}

binary! {
    /// This to the power `other`.
    pow Pow;
    /// Python's `//`: the quotient, rounded down.
    floor_div FloorDiv;
    /// The remainder with the sign of `self`, where `%` has that of `other`.
    fmod Rem;
    /// The lesser of two values: null or NaN if either is.
    minimum Minimum;
    /// The greater of two values: null or NaN if either is.
    maximum Maximum;
    /// The angle of the point `(other, self)`, in radians from -π to π.
    arctan2 Atan2;
    /// `sqrt(self² + other²)`, without overflow on the way.
    hypot Hypot;
    /// This with the sign of `other`.
    copysign CopySign;
}

impl Expr {
    /// Converts radians to degrees.
    #[track_caller]
    pub fn degrees(&self) -> Self {
        self * (180.0 / PI)
    }

    /// Converts degrees to radians.
    #[track_caller]
    pub fn radians(&self) -> Self {
        self * (PI / 180.0)
    }

    /// Rounds to `decimals` places, ties to even. Negative `decimals` round to tens, hundreds and
    /// so on.
    #[track_caller]
    pub fn round(&self, decimals: i32) -> Self {
        Self::call(Function::Round(decimals), &[self], Origin::here("round"))
    }

    /// Limits each value to `low..=high`. A bound that is null or NaN limits nothing.
    #[track_caller]
    pub fn clip(&self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        let (low, high, at) = (low.into(), high.into(), Origin::here("clip"));
        let raised = self.lt(&low).choose(&low, self, at);
        raised.gt(&high).choose(&high, &raised, at).named_after(&[self])
    }
}
