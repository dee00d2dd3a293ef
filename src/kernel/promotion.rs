//! NumPy 2's promotion: which kernel runs, and in which dtype. Arrays and columns share it.

use std::ops::RangeInclusive;

use super::map_op::{Binary, Compare, MAX_POWI, MapOp, Unary};
use crate::types::{DType, ErrorKind, Number, Origin, Result, Value};

/// What promotion knows of an operand.
#[derive(Clone, Copy)]
pub(crate) struct Typed {
    pub(crate) dtype: DType,
    /// A plain number, which has no width of its own.
    pub(crate) weak: Option<Number>,
}

/// How a function of one operand is computed.
pub(crate) enum UnaryForm {
    In(DType),
    Unchanged,
    Always(bool),
    LessThanZero,
}

/// How two operands are compared. Integers compare exactly, even where no dtype holds both.
pub(crate) enum CompareForm {
    In(DType),
    Always(bool),
    /// A signed integer against a `u64`: a negative one is less, and the rest fit in `u64`.
    BySign {
        is_left_signed: bool,
        if_negative: bool,
    },
}

/// The values of an integer dtype.
pub(crate) fn integer_range(dtype: DType) -> RangeInclusive<i128> {
    let count = 1i128 << (8 * dtype.size());
    let low = if dtype.is_signed() { -count / 2 } else { 0 };
    low..=low + count - 1
}

pub(crate) fn overflows(number: Number, dtype: DType) -> bool {
    matches!(number, Number::Int(n) if dtype.is_integer() && !integer_range(dtype).contains(&n))
}

/// Converts a plain number, and refuses an integer that would wrap.
pub(crate) fn fit(number: Number, dtype: DType, at: Origin) -> Result<Value> {
    if overflows(number, dtype) {
        return Err(at.error(ErrorKind::Value, format!("{number} is out of range for {dtype}")));
    }
    if matches!(number, Number::Complex(_)) && !dtype.is_complex() && dtype != DType::Bool {
        return Err(at.error(ErrorKind::DType, format!("{dtype} cannot hold {number}")));
    }
    Ok(Value::new(number, dtype))
}

/// The dtype in which two operands meet. A plain number counts only if it is of a higher kind.
pub(crate) fn common(a: Typed, b: Typed) -> DType {
    let strong = |operand: Typed| operand.weak.map_or(operand.dtype, |_| DType::Bool);
    let raise = |dtype: DType, weak| match weak {
        Some(Number::Int(_)) if dtype == DType::Bool => DType::I64,
        Some(Number::Float(_)) if !dtype.part().is_float() => DType::F64,
        Some(Number::Complex(_)) if dtype.part() == DType::F32 => DType::C64,
        Some(Number::Complex(_)) => DType::C128,
        _ => dtype,
    };
    raise(raise(strong(a).promote(strong(b)), a.weak), b.weak)
}

/// The dtype of a float function's result. It is `f32` where NumPy's is `float16`.
pub(crate) fn float_for(dtype: DType) -> DType {
    dtype.promote(DType::F32)
}

pub(crate) fn common_float(a: Typed, b: Typed) -> DType {
    match (a.weak, b.weak) {
        (None, None) => float_for(a.dtype).promote(float_for(b.dtype)),
        _ => float_for(common(a, b)),
    }
}

/// The dtype of NumPy's `/`, which is always a float.
pub(crate) fn quotient(a: Typed, b: Typed) -> DType {
    Some(common(a, b)).filter(|dtype| dtype.part().is_float()).unwrap_or(DType::F64)
}

pub(crate) fn unary(op: Unary, dtype: DType) -> UnaryForm {
    use Unary::*;
    match op {
        _ if dtype.part().is_float() => UnaryForm::In(dtype),
        Abs if dtype.is_signed() => UnaryForm::In(dtype),
        Negative | Sign | Not => UnaryForm::In(dtype),
        Abs | Floor | Ceil | Trunc => UnaryForm::Unchanged,
        IsNan | IsInf | IsFinite => UnaryForm::Always(op == IsFinite),
        SignBit => UnaryForm::LessThanZero,
        _ => UnaryForm::In(float_for(dtype)),
    }
}

/// The operation that stands for `op`, and the dtype of its operands.
pub(crate) fn binary(op: Binary, a: Typed, b: Typed, at: Origin) -> Result<(Binary, DType)> {
    use Binary::*;
    let (op, dtype) = match (op, common(a, b)) {
        (Atan2 | Hypot | CopySign, _) => (op, common_float(a, b)),
        (Add, DType::Bool) => (Or, DType::Bool),
        (Mul, DType::Bool) => (And, DType::Bool),
        (Div | Rem | FloorDiv | FloorMod | Pow | Shl | Shr, DType::Bool) => (op, DType::I8),
        (_, dtype) => (op, dtype),
    };
    if op == Pow && dtype.is_integer() && matches!(b.weak, Some(Number::Int(..0))) {
        let cause = "integers have no negative powers; cast to a float first";
        return Err(at.error(ErrorKind::Value, cause));
    }
    Ok((op, dtype))
}

pub(crate) fn compare(op: Compare, a: Typed, b: Typed) -> CompareForm {
    let dtype = common(a, b);
    if [a.weak, b.weak].into_iter().flatten().any(|number| overflows(number, dtype)) {
        // Every element lies on the same side of the number as zero does.
        let [x, y] = [a, b].map(|operand| operand.weak.map_or(0, Number::to_i128));
        return CompareForm::Always(op.holds(x, y));
    }
    let is_strong = a.weak.is_none() && b.weak.is_none();
    if is_strong && a.dtype.is_integer() && b.dtype.is_integer() && dtype.is_float() {
        let is_left_signed = a.dtype.is_signed();
        let if_negative = if is_left_signed { op.holds(-1, 0) } else { op.holds(0, -1) };
        return CompareForm::BySign { is_left_signed, if_negative };
    }
    CompareForm::In(dtype)
}

/// What stands for a small constant power, as NumPy's `**` has some, and how many times it takes
/// the base.
pub(crate) fn constant_power(exponent: f64, dtype: DType) -> Option<(MapOp, usize)> {
    let is_small_whole = exponent.fract() == 0.0 && exponent.abs() <= MAX_POWI.into();
    match exponent {
        2.0 => Some((MapOp::Binary(Binary::Mul), 2)),
        _ if !dtype.is_float() => None,
        0.5 => Some((MapOp::Unary(Unary::Sqrt), 1)),
        _ => is_small_whole.then_some((MapOp::Powi(exponent as i32), 1)),
    }
}

/// By repeated multiplication, which is how NumPy's `round` gets it.
pub(crate) fn power_of_ten(exponent: u32) -> f64 {
    let first_infinite = f64::MAX_10_EXP.unsigned_abs() + 1;
    (0..exponent.min(first_infinite)).fold(1.0, |power, _| power * 10.0)
}
