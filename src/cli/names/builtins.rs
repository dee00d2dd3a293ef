//! Python's own functions, an array's attributes, and what goes beyond NumPy.

use super::{Callee, Function, array, value, view};
use crate::array::Index;
use crate::cli::call::{Argument, Call};
use crate::cli::failure::{Result, fail};
use crate::cli::syntax::{Binary, Unary};
use crate::cli::value::{Brackets, Value};
use crate::cli::{number, operators};
use crate::types::{DType, Number, Tuple, volume};

pub(super) const ROWS: &[Function] = &[
    value("len", "a", |c| Ok(operators::length(&c.get("a")?)?.into())),
    value("int", "a", |c| plain(c, Some(DType::I64))),
    value("float", "a", |c| plain(c, Some(DType::F64))),
    value("bool", "a", |c| plain(c, Some(DType::Bool))),
    value(".item()", "a", |c| plain(c, None)),
    value("shape .shape", "a", |c| lengths(c.array()?.shape()?)),
    value(".chunks", "a", |c| lengths(&c.array()?.chunks()?)),
    value("ndim .ndim", "a", |c| Ok(c.array()?.ndim()?.into())),
    value("size .size", "a", |c| Ok(volume(c.array()?.shape()?).into())),
    value(".itemsize", "a", |c| Ok(c.array()?.dtype()?.size().into())),
    value(
        ".nbytes",
        "a",
        |c| Ok((volume(c.array()?.shape()?) * c.array()?.dtype()?.size()).into()),
    ),
    value(".dtype", "a", |c| Ok(Value::DType(c.array()?.dtype()?))),
    value("dtype", "dtype", |c| Ok(Value::DType(c.get("dtype")?))),
    view(".compute()", "a", |c| c.array()),
    array("persist .persist()", "a", |c| c.session.persist(c.array()?)),
    array("rechunk .rechunk()", "a chunks", |c| {
        let (x, chunks) = (c.array()?, c.get::<Vec<isize>>("chunks")?);
        let repeats = if matches!(c.get("chunks")?, Value::Sequence(_)) { 1 } else { x.ndim()? };
        let chunks = chunks.repeat(repeats);
        if chunks.len() != x.ndim()? || chunks.iter().any(|&length| length == 0 || length < -1) {
            let (chunks, shape) = (Tuple(&chunks), Tuple(x.shape()?));
            return fail(format_args!(
                "chunks {chunks} need a positive length, or -1, for each axis of {shape}"
            ));
        }
        // -1 becomes a length past the end of any axis, which means all of it.
        Ok(x.rechunk(chunks.into_iter().map(isize::cast_unsigned).collect::<Vec<_>>()))
    }),
];

fn lengths(lengths: &[usize]) -> Result<Value> {
    Value::sequence(Brackets::Tuple, lengths.iter().map(|&length| length.into()))
}

/// A plain number of the kind of `dtype`. That of an array is computed at once.
fn plain(call: &Call, dtype: Option<DType>) -> Result<Value> {
    let value = match call.get("a")? {
        Value::Array(x) if volume(x.lazy.shape()?) != 1 => {
            let shape = Tuple(x.lazy.shape()?);
            return fail(format_args!("an array of shape {shape} is not one number; see `astype`"));
        }
        Value::Array(x) => x.lazy.index(vec![Index::At(0); x.lazy.ndim()?]).into(),
        Value::Text(text) if dtype == Some(DType::F64) => match text.trim().parse() {
            Ok(float) => Value::Number(Number::Float(float)),
            Err(_) => return fail(format_args!("{text:?} is not a float")),
        },
        other => other,
    };
    if call.session.explains && value.has_arrays() {
        return Ok(value.to_array(dtype)?.into());
    }
    let number = call.session.any_number(&value)?;
    Ok(Value::Number(match dtype {
        Some(DType::I64) => number::truncate(number)?,
        Some(DType::F64) => Number::Float(number::real(number)?.to()),
        Some(_) => Number::Bool(number.to()),
        None => number,
    }))
}

/// Where Python and NumPy share a name, a bare call on plain numbers is Python's: `max(2, 3)` is 3.
pub(in crate::cli) fn on_plain_numbers(
    callee: &Callee,
    arguments: &[Argument],
) -> Option<Result<Number>> {
    if !callee.is_bare || arguments.iter().any(|argument| argument.keyword.is_some()) {
        return None;
    }
    let number =
        |value: &Value| if let Value::Number(number) = value { Some(*number) } else { None };
    let (numbers, listed): (Option<Vec<_>>, _) = match arguments {
        [Argument { value: Value::Sequence(list), .. }] => {
            (list.items.iter().map(number).collect(), true)
        }
        _ => (arguments.iter().map(|argument| number(&argument.value)).collect(), false),
    };
    let extreme = |beats, first, rest: &[Number]| {
        rest.iter().try_fold(first, |best, &next| {
            Ok(if number::binary(beats, next, best)?.to() { next } else { best })
        })
    };
    Some(match (callee.name, listed, &numbers?[..]) {
        ("abs", false, &[Number::Float(x)]) => Ok(Number::Float(x.abs())),
        ("abs", false, &[Number::Complex(z)]) => Ok(Number::Float(z.norm())),
        ("abs", false, &[x]) if x.to_i128() < 0 => number::unary(Unary::Minus, x),
        ("abs", false, &[x]) => number::unary(Unary::Plus, x),
        ("pow", false, &[x, y]) => number::binary(Binary::Power, x, y),
        ("round", false, &[x]) => number::round(x, None),
        ("round", false, &[x, Number::Int(digits)]) => {
            number::round(x, Some(digits.try_into().ok()?))
        }
        ("min", _, [first, rest @ ..]) => extreme(Binary::Less, *first, rest),
        ("max", _, [first, rest @ ..]) => extreme(Binary::Greater, *first, rest),
        ("sum", true, terms) => {
            terms.iter().try_fold(Number::Int(0), |sum, &x| number::binary(Binary::Add, sum, x))
        }
        _ => return None,
    })
}
