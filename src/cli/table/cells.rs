//! Single values and types, between a program and a table.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, TimeUnit};

use super::{Frame, Kind, UNNAMED};
use crate::cli::failure::{Result, fail};
use crate::cli::session::Session;
use crate::cli::value::Value;
use crate::cli::{number, printable};
use crate::frame::{Expr, LazyFrame, Table, col, lit, null};
use crate::types::{DType, Error, Number};

/// What pandas gives to times that it parses.
pub(in crate::cli) const DATETIME: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

pub(in crate::cli) const UNITS: [(&str, TimeUnit); 4] = [
    ("s", TimeUnit::Second),
    ("ms", TimeUnit::Millisecond),
    ("us", TimeUnit::Microsecond),
    ("ns", TimeUnit::Nanosecond),
];

/// A value that is the same in every row. One that is lazy is computed at once.
pub(in crate::cli) fn constant(value: &Value, session: &Session) -> Result<Expr> {
    match value {
        Value::None => Ok(null()),
        Value::Text(text) => Ok(lit(&**text)),
        Value::Frame(frame) if frame.borrow().kind == Kind::Scalar => {
            Ok(scalar(null())?.adopt(&frame.borrow(), session)?.remove(0))
        }
        Value::Number(_) | Value::Array(_) => Ok(lit(session.number(value)?)),
        other => other.mismatch("a number, a string or None"),
    }
}

pub(in crate::cli) fn is_missing(value: &Value) -> bool {
    matches!(value, Value::None) || matches!(value, Value::Number(Number::Float(x)) if x.is_nan())
}

/// pandas spells a missing value of any type as NaN.
pub(in crate::cli) fn nan_as_none(value: &Value) -> &Value {
    if is_missing(value) { &Value::None } else { value }
}

/// A constant that Python has no literal for, such as a time.
pub(in crate::cli) fn scalar(constant: Expr) -> Result<Frame> {
    let one_row = table([(UNNAMED.into(), Arc::new(BooleanArray::from(vec![true])) as ArrayRef)])?;
    Ok(one_row.with(Kind::Scalar, vec![constant.alias(UNNAMED)]))
}

pub(in crate::cli) fn table(
    columns: impl IntoIterator<Item = (String, ArrayRef)>,
) -> Result<Frame> {
    Ok(LazyFrame::from_batches([RecordBatch::try_from_iter(columns).map_err(Error::from)?]).into())
}

pub(in crate::cli) fn series(items: &[Value], session: &Session) -> Result<Frame> {
    Ok(table([(UNNAMED.into(), column(items, session)?)])?.series(col(UNNAMED)))
}

/// A list of strings or of numbers, in which `None` and NaN are null.
pub(in crate::cli) fn column(items: &[Value], session: &Session) -> Result<ArrayRef> {
    let present = || items.iter().map(|item| (!is_missing(item)).then_some(item));
    if items.iter().any(|item| matches!(item, Value::Text(_))) {
        let texts = present().map(|item| item.map(Value::to_text).transpose());
        return Ok(Arc::new(texts.collect::<Result<StringArray>>()?));
    }
    let numbers = present().map(|item| item.map(|it| session.number(it)).transpose());
    let numbers = numbers.collect::<Result<Vec<_>>>()?;
    let all = |test: fn(&Number) -> bool| {
        numbers.iter().flatten().next().is_some() && numbers.iter().flatten().all(test)
    };
    Ok(if all(|it| matches!(it, Number::Bool(_))) {
        Arc::new(BooleanArray::from_iter(numbers.iter().map(|it| it.map(Number::to::<bool>))))
    } else if all(|it| !matches!(it, Number::Float(_))) {
        let whole = present().map(|item| item.map(|it| session.integer::<i64>(it)).transpose());
        Arc::new(whole.collect::<Result<Int64Array>>()?)
    } else {
        Arc::new(Float64Array::from_iter(numbers.iter().map(|it| it.map(Number::to::<f64>))))
    })
}

/// The values of a column of numbers or booleans.
fn numbers(table: &Table, name: &str) -> Result<Option<Vec<Option<Number>>>> {
    fn all<T: Into<Number>>(values: Vec<Option<T>>) -> Option<Vec<Option<Number>>> {
        Some(values.into_iter().map(|value| value.map(Into::into)).collect())
    }
    Ok(match DType::of_column(table.column(name)?.data_type()) {
        None => None,
        Some(DType::Bool) => all(table.values::<bool>(name)?),
        Some(DType::U64) => all(table.values::<u64>(name)?),
        Some(dtype) if dtype.is_float() => all(table.values::<f64>(name)?),
        Some(_) => all(table.values::<i64>(name)?),
    })
}

/// The first value of a column, with its type.
pub(super) fn literal(table: &Table, name: &str) -> Result<Expr> {
    let column = table.column(name)?;
    let value = match numbers(table, name)? {
        Some(numbers) => lit(numbers.first().copied().flatten()),
        None if column.data_type().is_temporal() => {
            let ticks = arrow_cast::cast(&column, &DataType::Int64).map_err(Error::from)?;
            lit(Int64Array::from(ticks.to_data()).iter().next().flatten())
        }
        None => lit(table.texts(name)?.into_iter().next().flatten()),
    };
    Ok(value.cast(column.data_type().clone()).alias(name))
}

/// Each value of a Series or scalar, computed at once: a number, in which null is NaN, or else text.
pub(in crate::cli) fn values(frame: &Frame, session: &Session) -> Result<Vec<Value>> {
    let (name, table) =
        (frame.only()?.name(), session.table(&frame.clone().without_keys().lazy())?);
    Ok(match numbers(&table, &name)? {
        Some(numbers) => numbers.into_iter().map(number_or_nan).map(Value::Number).collect(),
        None => {
            let text = |text: Option<String>| text.map_or(Value::None, |it| Value::Text(it.into()));
            table.texts(&name)?.into_iter().map(text).collect()
        }
    })
}

fn number_or_nan(number: Option<Number>) -> Number {
    number.unwrap_or(Number::Float(f64::NAN))
}

/// The value of a Series that must have one row, computed at once.
pub(in crate::cli) fn single(series: &Frame, session: &Session) -> Result<Value> {
    let name = series.only()?.name();
    let table = session.table(&series.clone().without_keys().lazy().head(2))?;
    match (table.height(), &table.texts(&name)?[..]) {
        (0, _) => fail("there is no such row"),
        (1, [Some(text)]) if *table.schema().field(0).data_type() == DataType::Utf8 => {
            Ok(Value::Text(text.as_str().into()))
        }
        (1, _) => Ok(scalar(literal(&table, &name)?)?.into()),
        _ => fail("there is more than one such row"),
    }
}

/// A computed scalar, in full.
pub(in crate::cli) fn text(table: &Table) -> Result<String> {
    let field = table.schema().field(0);
    Ok(match numbers(table, field.name())?.and_then(|numbers| numbers.first().copied()) {
        Some(Some(Number::Float(float))) if *field.data_type() == DataType::Float32 => {
            number::float_text(float as f32)
        }
        Some(number) => number::text(number_or_nan(number)),
        None => {
            table.texts(field.name())?.pop().flatten().map_or("None".into(), |it| printable(&it))
        }
    })
}

/// The type that pandas spells so. `None` is for those that hold the values of any other.
pub(in crate::cli) fn data_type(value: &Value) -> Result<Option<DataType>> {
    let spelling = match value {
        Value::Text(text) => text,
        Value::Function(callee) => callee.name,
        other => return Ok(Some(other.to_dtype()?.into())),
    };
    let unit = |prefix| {
        let inner = spelling.strip_prefix(prefix)?.strip_suffix(']')?;
        UNITS.iter().find(|unit| unit.0 == inner).map(|unit| unit.1)
    };
    Ok(Some(match (spelling, unit("datetime64["), unit("timedelta64[")) {
        ("category" | "object" | "O", ..) => return Ok(None),
        ("str" | "string" | "string[pyarrow]", ..) => DataType::Utf8,
        ("boolean", ..) => DataType::Boolean,
        (_, Some(unit), _) => DataType::Timestamp(unit, None),
        (_, _, Some(unit)) => DataType::Duration(unit),
        // The nullable types, such as `Int64`, differ in case alone.
        _ => {
            DType::from_name(&spelling.to_lowercase()).map_or_else(|| value.to_dtype(), Ok)?.into()
        }
    }))
}
