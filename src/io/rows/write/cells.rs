//! Spells the values of a column as text, in a form that reads back as the same value.

mod digits;
mod json;
mod quoting;
mod time;

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, TimeUnit};

pub(super) use json::write_string;
pub(super) use quoting::Quoting;

use self::digits::{write_decimal, write_integer};
use crate::types::Result;

/// The deepest nesting of lists and structs that is spelt.
const MAX_DEPTH: usize = 64;

/// Below this, the shortest spelling of a whole `f32` is that of the integer.
const PLAIN_WHOLE: u32 = 1 << 24;

/// Appends the value in one row.
pub(super) type Cells<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

#[derive(Clone, Copy)]
pub(super) enum Dialect<'a> {
    Csv(&'a Quoting),
    Json,
    /// Nothing is quoted or escaped, and a null is empty.
    Bare,
}

/// Whether [`cells`] takes columns of this type.
pub(super) fn can_spell(data_type: &DataType) -> bool {
    fn within(data_type: &DataType, depth: usize) -> bool {
        use DataType::*;
        let inner = |data_type| depth < MAX_DEPTH && within(data_type, depth + 1);
        match data_type {
            List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
                inner(item.data_type())
            }
            Struct(fields) => fields.iter().all(|field| inner(field.data_type())),
            Dictionary(_, values) => inner(values),
            other => !other.is_nested(),
        }
    }
    within(data_type, 0)
}

pub(super) fn cells<'a>(column: &'a dyn Array, dialect: Dialect<'a>) -> Result<Cells<'a>> {
    let values = values(column, dialect)?;
    let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Ok(values);
    };
    Ok(Box::new(move |row, out| match nulls.is_valid(row) {
        true => values(row, out),
        false => dialect.write_null(out),
    }))
}

/// [`cells`] for the rows that are not marked as null.
fn values<'a>(column: &'a dyn Array, dialect: Dialect<'a>) -> Result<Cells<'a>> {
    Ok(match column.data_type() {
        DataType::Null => Box::new(move |_, out| dialect.write_null(out)),
        DataType::Boolean => {
            let bits = column.as_boolean().values();
            let words = match dialect {
                Dialect::Csv(_) => ["False", "True"],
                _ => ["false", "true"],
            };
            infallible(move |row, out| out.extend(words[usize::from(bits.value(row))].as_bytes()))
        }
        DataType::Int8 => integers::<Int8Type>(column),
        DataType::Int16 => integers::<Int16Type>(column),
        DataType::Int32 => integers::<Int32Type>(column),
        DataType::Int64 => integers::<Int64Type>(column),
        DataType::UInt8 => integers::<UInt8Type>(column),
        DataType::UInt16 => integers::<UInt16Type>(column),
        DataType::UInt32 => integers::<UInt32Type>(column),
        DataType::UInt64 => integers::<UInt64Type>(column),
        DataType::Float32 => floats::<Float32Type>(column, dialect),
        DataType::Float64 => floats::<Float64Type>(column, dialect),
        DataType::Utf8 => {
            let texts = column.as_string::<i32>();
            infallible(move |row, out| dialect.write_text(texts.value(row).as_bytes(), out))
        }
        DataType::Date32 => {
            let days = column.as_primitive::<Date32Type>().values();
            dialect.enclosed(move |row, out| time::write_date(days[row].into(), out))
        }
        DataType::Timestamp(unit, zone) => {
            let ticks = match unit {
                TimeUnit::Second => column.as_primitive::<TimestampSecondType>().values(),
                TimeUnit::Millisecond => column.as_primitive::<TimestampMillisecondType>().values(),
                TimeUnit::Microsecond => column.as_primitive::<TimestampMicrosecondType>().values(),
                TimeUnit::Nanosecond => column.as_primitive::<TimestampNanosecondType>().values(),
            };
            dialect.enclosed(move |row, out| {
                time::write_timestamp(ticks[row], *unit, out);
                out.extend(zone.as_ref().map(|_| b'Z'));
            })
        }
        DataType::Dictionary(..) => {
            if let Some(codes) = column.as_dictionary_opt::<Int32Type>() {
                let (keys, values) = (codes.keys().values(), cells(codes.values(), dialect)?);
                return Ok(Box::new(move |row, out| values(keys[row] as usize, out)));
            }
            let codes = column.as_any_dictionary();
            if codes.values().is_empty() {
                return Ok(Box::new(move |_, out| dialect.write_null(out)));
            }
            let (keys, values) = (codes.normalized_keys(), cells(codes.values(), dialect)?);
            Box::new(move |row, out| values(keys[row], out))
        }
        nested if nested.is_nested() => match dialect {
            Dialect::Csv(_) => dialect.as_text(json::nested(column)?),
            _ => json::nested(column)?,
        },
        other => {
            let options = FormatOptions::new().with_display_error(false);
            let formatter = ArrayFormatter::try_new(column, &options)?;
            let bare: Cells = Box::new(move |row, out| {
                out.extend(formatter.value(row).try_to_string()?.as_bytes());
                Ok(())
            });
            let is_number = other.is_numeric();
            let is_clock = matches!(other, DataType::Time32(_) | DataType::Time64(_));
            match dialect {
                _ if is_number => bare,
                Dialect::Csv(_) if is_clock => bare,
                _ => dialect.as_text(bare),
            }
        }
    })
}

impl<'a> Dialect<'a> {
    pub(super) fn write_text(self, text: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Csv(quoting) => quoting.write(text, out),
            Self::Json => write_string(text, out),
            Self::Bare => out.extend_from_slice(text),
        }
    }

    fn write_null(self, out: &mut Vec<u8>) -> Result<()> {
        if let Self::Json = self {
            out.extend(b"null");
        }
        Ok(())
    }

    /// Treats what `bare` spells as a text value.
    fn as_text(self, bare: Cells<'a>) -> Cells<'a> {
        Box::new(move |row, out| {
            let start = out.len();
            bare(row, out)?;
            self.write_text(&out.split_off(start), out);
            Ok(())
        })
    }

    /// Makes a JSON string of what needs no escaping.
    fn enclosed(self, write: impl Fn(usize, &mut Vec<u8>) + 'a) -> Cells<'a> {
        let quote = matches!(self, Self::Json).then_some(b'"');
        infallible(move |row, out| {
            out.extend(quote);
            write(row, out);
            out.extend(quote);
        })
    }
}

fn infallible<'a>(write: impl Fn(usize, &mut Vec<u8>) + 'a) -> Cells<'a> {
    Box::new(move |row, out| {
        write(row, out);
        Ok(())
    })
}

fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(column: &dyn Array) -> Cells<'_> {
    let values = column.as_primitive::<T>().values();
    infallible(move |row, out| {
        let value: i128 = values[row].into();
        write_integer(value < 0, value.unsigned_abs() as u64, out)
    })
}

fn floats<'a, T: ArrowPrimitiveType<Native: zmij::Float + Into<f64>>>(
    column: &'a dyn Array,
    dialect: Dialect<'a>,
) -> Cells<'a> {
    let values = column.as_primitive::<T>().values();
    infallible(move |row, out| {
        let (value, mut buffer): (f64, _) = (values[row].into(), zmij::Buffer::new());
        let size = value.abs();
        let (is_small, whole) = (size < 1e-4 && size > 0.0, size as u32);
        let is_exact = size_of::<T::Native>() == size_of::<f64>()
            || f64::from(whole) == size && whole < PLAIN_WHOLE;
        if !is_small && is_exact && write_decimal(value, out) {
            return;
        }
        let text = buffer.format(values[row]);
        if is_small {
            write_small(text, out);
        } else if size.is_infinite() && matches!(dialect, Dialect::Json) {
            out.extend(text.replace("inf", "Infinity").as_bytes());
        } else {
            out.extend(text.as_bytes());
        }
    })
}

/// Respells a number below 0.0001 as Python does: with an exponent, of at least two digits.
fn write_small(text: &str, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = if let Some((digits, exponent)) = text.split_once("e-") {
        write!(out, "{digits}e-{exponent:0>2}")
    } else {
        let (sign, fraction) = text.split_once("0.").unwrap_or_default();
        let digits = fraction.trim_start_matches('0');
        let (exponent, point) =
            (fraction.len() - digits.len() + 1, if digits.len() > 1 { "." } else { "" });
        write!(out, "{sign}{}{point}{}e-{exponent:02}", &digits[..1], &digits[1..])
    };
}
