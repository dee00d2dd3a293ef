//! What operators and subscripts do to each kind of value.

use super::failure::{Result, fail};
use super::names::{labels, pandas};
use super::number;
use super::session::Session;
use super::syntax::{Binary, Unary};
use super::table::{Kind, subscripts};
use super::value::{Brackets, Sequence, Value};
use crate::array::{DynArray, Index, python_bounds};
use crate::types::{DType, Number, Tuple};

/// The longest string that `+` may make, in bytes. Strings are paths and names.
const MAX_TEXT: usize = 1 << 16;

/// Python's `bool(value)`, for `and`, `or`, `not` and chained comparisons.
pub(super) fn truth(value: &Value) -> Result<bool> {
    match value {
        Value::Array(_) => fail(
            "`and`, `or`, `not` and chained comparisons do not apply to arrays; \
             use `&`, `|` and `~`, with each comparison in brackets: (a < x) & (x < b)",
        ),
        Value::Frame(_) => fail(
            "`and`, `or`, `not` and chained comparisons do not apply to tables; \
             use `&`, `|` and `~`, with each comparison in brackets: (df.a > 0) & (df.a < 1)",
        ),
        Value::None => Ok(false),
        Value::Number(number) => Ok(number.to()),
        Value::Text(text) => Ok(!text.is_empty()),
        Value::Sequence(sequence) | Value::Dict(sequence) => Ok(!sequence.items.is_empty()),
        _ => Ok(true),
    }
}

pub(super) fn unary(operator: Unary, value: &Value, session: &Session) -> Result<Value> {
    Ok(match (operator, value) {
        (_, Value::Number(number)) => Value::Number(number::unary(operator, *number)?),
        (Unary::Not, _) => Value::Number(Number::Bool(!truth(value)?)),
        (Unary::Plus, Value::Frame(frame)) => frame.borrow().clone().into(),
        (Unary::Minus, Value::Frame(frame)) => frame.borrow().map(session, |x| Ok(-x))?.into(),
        (Unary::Invert, Value::Frame(frame)) => frame.borrow().map(session, |x| Ok(!x))?.into(),
        (Unary::Plus, Value::Array(array)) => array.lazy.clone().into(),
        (Unary::Minus, Value::Array(array)) => (-&array.lazy).into(),
        (Unary::Invert, Value::Array(array)) => (!&array.lazy).into(),
        _ => return value.mismatch("an array or a number"),
    })
}

pub(super) fn binary(operator: Binary, a: &Value, b: &Value, session: &Session) -> Result<Value> {
    use Value::{Array, Frame, Sequence, Text};
    match (operator, a, b) {
        (_, Value::Handle(groups), _) => {
            groups.operands(b).and_then(|(x, spread)| Ok(of_arrays(operator, &x, &spread)?.into()))
        }
        (_, _, Value::Handle(groups)) => {
            groups.operands(a).and_then(|(x, spread)| Ok(of_arrays(operator, &spread, &x)?.into()))
        }
        (_, Frame(frame), Array(_)) | (_, Array(_), Frame(frame))
            if frame.borrow().kind == Kind::Scalar =>
        {
            Ok(of_arrays(operator, &a.to_operand()?, &b.to_operand()?)?.into())
        }
        (_, Frame(_), _) | (_, _, Frame(_)) => {
            Ok(pandas::numbers::operate(operator, a, b, session)?.into())
        }
        (_, Value::Number(a), Value::Number(b)) if operator != Binary::MatrixProduct => {
            number::binary(operator, *a, *b).map(Value::Number)
        }
        (_, Array(_), _) | (_, _, Array(_)) => {
            Ok(of_arrays(operator, &a.to_operand()?, &b.to_operand()?)?.into())
        }
        (Binary::Equal | Binary::NotEqual, ..) => {
            Ok(Value::Number(Number::Bool(equal(a, b)? == (operator == Binary::Equal))))
        }
        (Binary::Add, Text(a), Text(b)) if a.len() + b.len() > MAX_TEXT => {
            fail(format_args!("a string holds at most {MAX_TEXT} bytes"))
        }
        (Binary::Add, Text(a), Text(b)) => Ok(Text(format!("{a}{b}").into())),
        (Binary::Add, Sequence(a), Sequence(b)) if a.kind == b.kind => {
            Value::sequence(a.kind, a.items.iter().chain(b.items.iter()).cloned())
        }
        (Binary::Multiply, Sequence(repeated), &Value::Number(Number::Int(times)))
        | (Binary::Multiply, &Value::Number(Number::Int(times)), Sequence(repeated)) => {
            let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
            let count = repeated.items.len().saturating_mul(times);
            Value::sequence(repeated.kind, repeated.items.iter().cycle().take(count).cloned())
        }
        _ => {
            let (symbol, a, b) = (operator.symbol(), a.kind(), b.kind());
            fail(format_args!("`{symbol}` is not defined for {a} and {b}"))
        }
    }
}

fn of_arrays(operator: Binary, a: &DynArray, b: &DynArray) -> Result<DynArray> {
    Ok(match operator {
        Binary::Less => a.less(b),
        Binary::LessEqual => a.less_equal(b),
        Binary::Greater => a.greater(b),
        Binary::GreaterEqual => a.greater_equal(b),
        Binary::Equal => a.equal(b),
        Binary::NotEqual => a.not_equal(b),
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::And => a & b,
        Binary::ShiftLeft => a << b,
        Binary::ShiftRight => a >> b,
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::FloorDivide => a.floor_divide(b),
        Binary::Remainder => a % b,
        Binary::Power => a.pow(b),
        #[cfg(feature = "linalg")]
        Binary::MatrixProduct => a.matmul(b),
        #[cfg(not(feature = "linalg"))]
        Binary::MatrixProduct => return super::names::needs_linalg("@"),
    })
}

fn equal(a: &Value, b: &Value) -> Result<bool> {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => Ok(number::binary(Binary::Equal, *a, *b)?.to()),
        (Value::Text(a), Value::Text(b)) => Ok(a == b),
        (Value::DType(dtype), other) | (other, Value::DType(dtype)) => {
            Ok(other.to_dtype()? == *dtype)
        }
        (Value::Sequence(a), Value::Sequence(b)) => {
            let alike = a.kind == b.kind && a.items.len() == b.items.len();
            let mut pairs = a.items.iter().zip(b.items.iter());
            pairs.try_fold(alike, |so_far, (a, b)| Ok(so_far && equal(a, b)?))
        }
        _ => fail(format_args!("cannot compare {} with {}", a.kind(), b.kind())),
    }
}

/// An augmented assignment, which keeps the shape and dtype of an array. NumPy's scalars, like
/// Python's numbers, are replaced instead.
pub(super) fn in_place(
    operator: Binary,
    target: &Value,
    operand: &Value,
    session: &Session,
) -> Result<Value> {
    let array = match target {
        Value::Frame(shared) if shared.borrow().kind != Kind::Scalar => {
            subscripts::replace(
                shared,
                pandas::numbers::update(operator, target, operand, session)?,
            )?;
            return Ok(target.clone());
        }
        Value::Array(array) if array.lazy.ndim()? > 0 => array,
        Value::Sequence(Sequence { kind: Brackets::List, .. }) => {
            return fail("a list cannot be changed in place");
        }
        _ => return binary(operator, target, operand, session),
    };
    let result = of_arrays(operator, &array.lazy, &operand.to_operand()?)?;
    let kind = |dtype: DType| {
        [dtype.is_complex(), dtype.is_float(), dtype.is_signed(), dtype.is_unsigned()]
    };
    let (shape, dtype, symbol) = (array.lazy.shape()?, array.lazy.dtype()?, operator.symbol());
    if result.shape()? != shape || kind(result.dtype()?) > kind(dtype) {
        let (old, new) = (Tuple(shape), Tuple(result.shape()?));
        return fail(format_args!(
            "`{symbol}=` cannot store {} {new} in {dtype} {old}; write x = x {symbol} y",
            result.dtype()?
        ));
    }
    Ok(Value::Array(array.changed_to(result.astype(dtype))))
}

pub(super) fn slice(bounds: &[Value], session: &Session) -> Result<Value> {
    let bound = |position: usize| match &bounds[position] {
        Value::None => Ok(None),
        bound => (session.integer::<i128>(bound))
            .map(|bound| Some(bound.clamp(isize::MIN as i128, isize::MAX as i128) as isize)),
    };
    Ok(Value::Slice(Index::Slice {
        start: bound(0)?,
        stop: bound(1)?,
        step: bound(2)?.unwrap_or(1),
    }))
}

pub(super) fn subscript(value: &Value, key: &Value, session: &Session) -> Result<Value> {
    match (value, key) {
        (Value::Array(array), Value::Text(name)) => labels::coordinate(&array.lazy, name),
        (_, Value::Text(name)) if let Some(dataset) = value.as_dataset() => {
            Ok(dataset.get(name).into())
        }
        (Value::Dict(_), _) => {
            let entries = value.entries()?;
            match entries.iter().find(|(own, _)| equal(own, key).unwrap_or(false)) {
                Some(&(_, found)) => Ok(found.clone()),
                None => {
                    let keys = Vec::from_iter(entries.iter().filter_map(|it| it.0.to_text().ok()));
                    fail(format_args!("there is no such key among {}", Tuple(&keys)))
                }
            }
        }
        (_, Value::Range(bounds)) => subscript(value, &slice(&bounds[..], session)?, session),
        (Value::Frame(frame), _) => subscripts::of_frame(&frame.borrow(), key, session),
        (Value::Accessor(accessor), _) => subscripts::of_accessor(accessor, key, session),
        (Value::Array(array), _) => super::subscripts::load(array, key, session),
        (Value::Sequence(sequence), &Value::Slice(Index::Slice { start, stop, step })) => {
            let [low, high] = python_bounds(start, stop, step, sequence.items.len());
            let items =
                sequence.items.get(low as usize..high as usize).unwrap_or(&[]).iter().cloned();
            match step {
                0 => fail("the step of a slice is zero"),
                1.. => Value::sequence(sequence.kind, items.step_by(step.unsigned_abs())),
                _ => Value::sequence(sequence.kind, items.rev().step_by(step.unsigned_abs())),
            }
        }
        (Value::Sequence(Sequence { items, .. }), _) => {
            let (index, length) = (session.integer::<isize>(key)?, items.len());
            let position = if index < 0 { index + length as isize } else { index };
            match usize::try_from(position).ok().and_then(|position| items.get(position)) {
                Some(item) => Ok(item.clone()),
                None => fail(format_args!("index {index} is out of range for {length} items")),
            }
        }
        _ => value.mismatch("an array, a tuple or a list to index"),
    }
}

/// Whether an item of a subscript is an array of indices or a mask.
pub(super) fn is_advanced(item: &Value) -> Result<bool> {
    Ok(match item {
        Value::Array(array) if array.lazy.is_pending() => true,
        Value::Array(array) => array.lazy.ndim()? > 0 || array.lazy.dtype()? == DType::Bool,
        Value::Frame(frame) => frame.borrow().kind != Kind::Scalar,
        other => matches!(other, Value::Sequence(_) | Value::Number(Number::Bool(_))),
    })
}

pub(super) fn index(item: &Value, session: &Session) -> Result<Index> {
    match item {
        _ if is_advanced(item)? => {
            fail("indexing by an array, a list or a mask is not supported here")
        }
        Value::None => Ok(Index::NewAxis),
        Value::Ellipsis => Ok(Index::Ellipsis),
        Value::Slice(slice) => Ok(*slice),
        Value::Range(bounds) => index(&slice(&bounds[..], session)?, session),
        position => session.integer(position).map(Index::At),
    }
}

/// The items of a sequence, or the rows of an array, which must number `count`.
pub(super) fn unpack(value: &Value, count: usize, session: &Session) -> Result<Vec<Value>> {
    match length(value)? {
        found if found == count => {
            (0..count).map(|i| subscript(value, &i.into(), session)).collect()
        }
        found => fail(format_args!("cannot unpack {found} values into {count} names")),
    }
}

/// Python's `len`.
pub(super) fn length(value: &Value) -> Result<usize> {
    match value {
        Value::Sequence(sequence) => Ok(sequence.items.len()),
        Value::Array(array) => match array.lazy.shape()? {
            [] => fail("a scalar has no length"),
            [rows, ..] => Ok(*rows),
        },
        other => other.mismatch("an array, a tuple or a list"),
    }
}
