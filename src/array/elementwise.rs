//! Elementwise comparison, logic, selection, rounding and the arithmetic that has no operator.

use super::table::methods;
use super::typed::sealed::Face;
use super::{DynArray, FloatElement, LazyArray, NumericElement, Operand};
use crate::kernel::map_op::{Binary, Compare, Unary};
use crate::kernel::promotion::{integer_range, power_of_ten};
use crate::types::{DType, Element, Number, Origin};

methods! { |x, at| for LazyArray -> LazyArray, Scalar -> Scalar: {
    /// Whether `self == other`, for each element.
    fn equal<Element>[other]() -> bool { x.compare(Compare::Eq, &other, at) }
    /// Whether `self != other`, for each element.
    fn not_equal<Element>[other]() -> bool { x.compare(Compare::Ne, &other, at) }
    /// Whether `self < other`, for each element.
    fn less<Element>[other]() -> bool { x.compare(Compare::Lt, &other, at) }
    /// Whether `self <= other`, for each element.
    fn less_equal<Element>[other]() -> bool { x.compare(Compare::Le, &other, at) }
    /// Whether `self > other`, for each element.
    fn greater<Element>[other]() -> bool { other.compare(Compare::Lt, x, at) }
    /// Whether `self >= other`, for each element.
    fn greater_equal<Element>[other]() -> bool { other.compare(Compare::Le, x, at) }
    /// Whether `|self - other| <= atol + rtol * |other|`. NaN is close to nothing. NumPy's defaults
    /// are `1e-5` and `1e-8`.
    fn isclose<Element>[other](rtol: f64, atol: f64) -> bool {
        let is_near = |y: &DynArray, tolerance: DynArray| {
            x.binary(Binary::Sub, y, at).abs().less_equal(tolerance)
        };
        let (y, tolerance) = match other.weak() {
            Some(Number::Complex(y)) => (y.into(), (atol + rtol * y.norm()).into()),
            Some(y) => {
                let (y, tolerance) = (y.to_f64(), atol + rtol * y.to_f64().abs());
                // What equals a number that is finite in any dtype is also near it.
                if y.abs() <= f32::MAX.into() && tolerance >= 0.0 {
                    return is_near(&y.into(), tolerance.into());
                }
                (y.into(), tolerance.into())
            }
            None => {
                let is_inexact = other.is(|dtype| dtype.part().is_float());
                let y = if is_inexact { other } else { other.astype(DType::F64) };
                let tolerance = atol + rtol * y.abs();
                (y, tolerance)
            }
        };
        is_near(&y, tolerance) & y.is_finite() | x.equal(y)
    }

    /// Whether both elements are non-zero.
    fn logical_and<Element>[other]() -> bool { x.logical(Binary::And, &other, at) }
    /// Whether either element is non-zero.
    fn logical_or<Element>[other]() -> bool { x.logical(Binary::Or, &other, at) }
    /// Whether exactly one of the elements is non-zero.
    fn logical_xor<Element>[other]() -> bool { x.logical(Binary::Xor, &other, at) }
    /// Whether each element is zero.
    fn logical_not<Element>() -> bool { x.converted(DType::Bool, at).unary(Unary::Not, at) }

    /// Whether each element is NaN.
    #[doc(alias = "isnan")]
    fn is_nan<Element>() -> bool { x.unary(Unary::IsNan, at) }
    /// Whether each element is infinite.
    #[doc(alias = "isinf")]
    fn is_infinite<Element>() -> bool { x.unary(Unary::IsInf, at) }
    /// Whether each element is neither NaN nor infinite.
    #[doc(alias = "isfinite")]
    fn is_finite<Element>() -> bool { x.unary(Unary::IsFinite, at) }
    /// Whether each element's sign bit is set, as that of `-0.0` is.
    fn signbit<Element>() -> bool { x.unary(Unary::SignBit, at) }
    /// Replaces NaN and the infinities. `None` stands for the finite value nearest to the infinity.
    fn nan_to_num<Element>(nan: f64, posinf: Option<f64>, neginf: Option<f64>) -> T {
        if x.is(DType::is_complex) {
            return x.by_parts(at, |part| part.nan_to_num(nan, posinf, neginf));
        }
        if !x.is(DType::is_float) {
            return x.clone();
        }
        let largest = if x.is(|dtype| dtype == DType::F32) { f32::MAX.into() } else { f64::MAX };
        let y = x.equal(f64::INFINITY).if_else(posinf.unwrap_or(largest), x);
        let y = x.equal(f64::NEG_INFINITY).if_else(neginf.unwrap_or(-largest), y);
        x.is_nan().if_else(nan, y)
    }

    /// The lesser of two elements, or NaN if either is.
    fn minimum<Element>[other]() -> T { x.binary(Binary::Minimum, &other, at) }
    /// The greater of two elements, or NaN if either is.
    fn maximum<Element>[other]() -> T { x.binary(Binary::Maximum, &other, at) }
    /// The lesser of two elements, skipping NaN.
    fn fmin<Element>[other]() -> T { x.binary(Binary::Fmin, &other, at) }
    /// The greater of two elements, skipping NaN.
    fn fmax<Element>[other]() -> T { x.binary(Binary::Fmax, &other, at) }
    /// Limits each element to `low..=high`. NaN stays NaN, and `high` wins where it is below `low`.
    #[doc(alias = "clamp")]
    fn clip<Element>[low, high]() -> T {
        // An integer bound beyond the dtype's range limits nothing, and is no error.
        let range = x.dtype().ok().filter(|dtype| dtype.is_integer()).map(integer_range);
        let (low, high) = match range {
            Some(range) => (
                low.map_integer(|low| low.max(*range.start())),
                high.map_integer(|high| high.min(*range.end())),
            ),
            None => (low, high),
        };
        x.binary(Binary::Maximum, &low, at).binary(Binary::Minimum, &high, at)
    }

    /// The absolute value. That of the least signed integer wraps to itself.
    #[doc(alias = "absolute")]
    fn abs<NumericElement>() -> T::Real { x.unary(Unary::Abs, at) }
    /// -1, 0 or 1 by the sign of each element, and NaN for NaN. Of a complex number, `z / |z|`.
    fn sign<NumericElement>() -> T { x.unary(Unary::Sign, at) }
    /// Each element with the sign of `other`.
    fn copysign<FloatElement>[other]() -> T { x.binary(Binary::CopySign, &other, at) }
    /// Python's `//`: the quotient, rounded down.
    fn floor_divide<NumericElement>[other]() -> T { x.binary(Binary::FloorDiv, &other, at) }
    /// Python's `%`: the remainder, with the sign of `other`.
    #[doc(alias = "mod")]
    fn remainder<NumericElement>[other]() -> T { x.binary(Binary::FloorMod, &other, at) }
    /// Rust's `%`: the remainder, with the sign of `self`.
    fn fmod<NumericElement>[other]() -> T { x.binary(Binary::Rem, &other, at) }

    /// Rounds down.
    fn floor<NumericElement>() -> T { x.unary(Unary::Floor, at) }
    /// Rounds up.
    fn ceil<NumericElement>() -> T { x.unary(Unary::Ceil, at) }
    /// Rounds toward zero.
    fn trunc<NumericElement>() -> T { x.unary(Unary::Trunc, at) }
    /// Rounds to the nearest whole number, ties to even.
    fn rint<FloatElement>() -> T { x.unary(Unary::Rint, at) }
    /// Rounds to `decimals` places, ties to even. Negative `decimals` round to tens, hundreds and
    /// so on.
    #[doc(alias = "around")]
    fn round<NumericElement>(decimals: i32) -> T {
        let scale = power_of_ten(decimals.unsigned_abs());
        match (x.dtype(), decimals) {
            (Ok(dtype), 0..) if dtype.is_integer() => x.astype(dtype),
            (Ok(dtype), _) if dtype.is_integer() => ((x / scale).rint() * scale).astype(dtype),
            (Ok(dtype), _) if dtype.is_complex() => x.by_parts(at, |part| part.round(decimals)),
            (_, 0) => x.rint(),
            (_, 1..) => (x * scale).rint() / scale,
            (_, _) => (x / scale).rint() * scale,
        }
    }
}}

impl DynArray {
    /// Converts each element to `dtype`. Integers wrap, floats round toward zero on becoming
    /// integers, and all that is not zero is `true`. A complex number loses its imaginary part on
    /// becoming a real one, as in NumPy.
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Self {
        self.converted(dtype, Origin::here("astype"))
    }

    /// NumPy's `where`: `yes` where this array is non-zero, and `no` elsewhere.
    #[doc(alias = "where")]
    #[track_caller]
    pub fn if_else(&self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        self.choose(&yes.into(), &no.into(), Origin::here("if_else"))
    }

    /// Changes a plain integer, and leaves anything else as it is.
    fn map_integer(self, change: impl FnOnce(i128) -> i128) -> Self {
        match self.weak() {
            Some(Number::Int(value)) => change(value).into(),
            _ => self,
        }
    }
}

impl LazyArray<bool> {
    /// NumPy's `where`: `yes` where this array is true, and `no` elsewhere.
    #[doc(alias = "where")]
    #[track_caller]
    pub fn if_else<T: Element>(&self, yes: impl Operand<T>, no: impl Operand<T>) -> LazyArray<T> {
        // Two plain numbers would otherwise meet in a default dtype.
        let yes = yes.into().astype(T::DTYPE);
        LazyArray::wrap(self.0.if_else(yes, no))
    }
}
