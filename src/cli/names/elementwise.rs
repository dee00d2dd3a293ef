//! NumPy's functions of each element.

use super::{Body, Function, array, indexing, value};
use crate::array::DynArray;
use crate::cli::call::{Call, Operand};
use crate::cli::failure::Result;
use crate::types::DType;

const CLOSE: &str = "a b rtol atol equal_nan";

const fn unary(spellings: &'static str, build: fn(&DynArray) -> DynArray) -> Function {
    Function { spellings, signature: "x", body: Body::Unary(build) }
}

const fn binary(spellings: &'static str, build: fn(&DynArray, &DynArray) -> DynArray) -> Function {
    Function { spellings, signature: "x1 x2", body: Body::Binary(build) }
}

pub(super) const ROWS: &[Function] = &[
    binary("add", |a, b| a + b),
    binary("subtract", |a, b| a - b),
    binary("multiply", |a, b| a * b),
    binary("divide true_divide", |a, b| a / b),
    binary("floor_divide", |a, b| a.floor_divide(b)),
    binary("remainder mod", |a, b| a.remainder(b)),
    binary("fmod", |a, b| a.fmod(b)),
    binary("power pow", |a, b| a.pow(b)),
    binary("float_power", |a, b| widened(a).pow(widened(b))),
    unary("negative", |x| -x),
    unary("positive", DynArray::clone),
    unary("abs absolute", DynArray::abs),
    unary("fabs", |x| x.copysign(1)),
    unary("sign", DynArray::sign),
    binary("copysign", |a, b| a.copysign(b)),
    unary("square", DynArray::pow2),
    unary("reciprocal", DynArray::recip),
    unary("sqrt", DynArray::sqrt),
    unary("cbrt", DynArray::cbrt),
    binary("hypot", |a, b| a.hypot(b)),
    unary("exp", DynArray::exp),
    unary("exp2", DynArray::exp2),
    unary("expm1", DynArray::exp_m1),
    unary("log", DynArray::ln),
    unary("log2", DynArray::log2),
    unary("log10", DynArray::log10),
    unary("log1p", DynArray::ln_1p),
    binary("logaddexp", |a, b| a.logaddexp(b)),
    unary("sin", DynArray::sin),
    unary("cos", DynArray::cos),
    unary("tan", DynArray::tan),
    unary("arcsin asin", DynArray::asin),
    unary("arccos acos", DynArray::acos),
    unary("arctan atan", DynArray::atan),
    binary("arctan2 atan2", |a, b| a.atan2(b)),
    unary("sinh", DynArray::sinh),
    unary("cosh", DynArray::cosh),
    unary("tanh", DynArray::tanh),
    unary("arcsinh asinh", DynArray::asinh),
    unary("arccosh acosh", DynArray::acosh),
    unary("arctanh atanh", DynArray::atanh),
    unary("degrees rad2deg", DynArray::to_degrees),
    unary("radians deg2rad", DynArray::to_radians),
    unary("floor", DynArray::floor),
    unary("ceil", DynArray::ceil),
    unary("trunc fix", DynArray::trunc),
    unary("rint", DynArray::rint),
    array("round around .round()", "a decimals", |c| Ok(c.array()?.round(c.or("decimals", 0)?))),
    binary("equal", |a, b| a.equal(b)),
    binary("not_equal", |a, b| a.not_equal(b)),
    binary("less", |a, b| a.less(b)),
    binary("less_equal", |a, b| a.less_equal(b)),
    binary("greater", |a, b| a.greater(b)),
    binary("greater_equal", |a, b| a.greater_equal(b)),
    array("isclose", CLOSE, isclose),
    array("allclose", CLOSE, |c| Ok(isclose(c)?.all())),
    unary("isnan", DynArray::is_nan),
    unary("isinf", DynArray::is_infinite),
    unary("isposinf", |x| x.greater_equal(f64::INFINITY)),
    unary("isneginf", |x| x.less_equal(f64::NEG_INFINITY)),
    unary("isfinite", DynArray::is_finite),
    unary("signbit", DynArray::signbit),
    binary("logical_and", |a, b| a.logical_and(b)),
    binary("logical_or", |a, b| a.logical_or(b)),
    binary("logical_xor", |a, b| a.logical_xor(b)),
    unary("logical_not", DynArray::logical_not),
    binary("bitwise_and", |a, b| a & b),
    binary("bitwise_or", |a, b| a | b),
    binary("bitwise_xor", |a, b| a ^ b),
    unary("invert bitwise_not bitwise_invert", |x| !x),
    binary("left_shift bitwise_left_shift", |a, b| a << b),
    binary("right_shift bitwise_right_shift", |a, b| a >> b),
    binary("minimum", |a, b| a.minimum(b)),
    binary("maximum", |a, b| a.maximum(b)),
    binary("fmin", |a, b| a.fmin(b)),
    binary("fmax", |a, b| a.fmax(b)),
    array("clip .clip()", "a min|a_min max|a_max", |c| {
        let x = c.array()?;
        Ok(match (c.optional("min")?, c.optional("max")?) {
            (Some(Operand(low)), Some(Operand(high))) => x.clip(low, high),
            // `clip` takes an integer beyond the dtype as no bound, where `maximum` refuses it.
            (Some(Operand(low)), None) if x.maximum(&low).dtype().is_err() => x.clip(low, &x),
            (Some(Operand(low)), None) => x.maximum(low),
            (None, Some(Operand(high))) => x.clip(&x, high),
            (None, None) => x,
        })
    }),
    value("where", "condition x y", |c| {
        if !c.is_given("x") && !c.is_given("y") {
            return indexing::nonzero(&c.get("condition")?);
        }
        let (Operand(yes), Operand(no)) = (c.get("x")?, c.get("y")?);
        Ok(c.get::<DynArray>("condition")?.if_else(yes, no).into())
    }),
    array("nan_to_num", "a|x * nan posinf neginf", |c| {
        Ok(c.array()?.nan_to_num(c.or("nan", 0.0)?, c.optional("posinf")?, c.optional("neginf")?))
    }),
];

fn widened(x: &DynArray) -> DynArray {
    x.astype(x.dtype().map_or(DType::F64, |dtype| dtype.promote(DType::F64)))
}

fn isclose(call: &Call) -> Result<DynArray> {
    let (Operand(a), Operand(b)) = (call.get("a")?, call.get("b")?);
    let close = a.isclose(&b, call.or("rtol", 1e-5)?, call.or("atol", 1e-8)?);
    Ok(if call.or("equal_nan", false)? { close | a.is_nan() & b.is_nan() } else { close })
}
