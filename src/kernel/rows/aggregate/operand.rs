//! Columns as aggregates see them: which rows count, and their values as plain numbers.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;

use crate::types::{DType, Result};

/// The dtype in which numbers, booleans and times are stored.
pub(super) fn stored_as(data_type: &DataType) -> Option<DType> {
    match data_type {
        DataType::Date32 | DataType::Time32(_) => Some(DType::I32),
        DataType::Time64(_) | DataType::Timestamp(..) | DataType::Duration(_) => Some(DType::I64),
        other => DType::of_column(other),
    }
}

/// How many units of a mean, a deviation or a quantile one unit of a column of times is.
pub(super) fn time_scale(data_type: &DataType) -> i64 {
    if *data_type == DataType::Date32 { 86_400_000 } else { 1 }
}

/// The rows that are neither null nor NaN, unless all are. A column of floats must be plain.
pub(super) fn present(column: &ArrayRef) -> Option<NullBuffer> {
    fn numbers<T: Copy>(values: &[T], is_nan: impl Fn(T) -> bool) -> Option<NullBuffer> {
        let any = values.iter().fold(false, |any, &value| any | is_nan(value));
        any.then(|| BooleanBuffer::collect_bool(values.len(), |row| !is_nan(values[row])).into())
    }
    let numbers = match column.data_type() {
        DataType::Float32 => numbers(column.as_primitive::<Float32Type>().values(), f32::is_nan),
        DataType::Float64 => numbers(column.as_primitive::<Float64Type>().values(), f64::is_nan),
        _ => None,
    };
    let present = NullBuffer::union(column.logical_nulls().as_ref(), numbers.as_ref());
    present.filter(|present| present.null_count() > 0)
}

/// The values of a plain column as elements of `dtype`. A null gives any.
pub(super) fn elements(column: &ArrayRef, dtype: DType) -> Result<Buffer> {
    let target = if dtype == DType::Bool { DataType::UInt8 } else { dtype.into() };
    let stored = stored_as(column.data_type()).map_or(target.clone(), DataType::from);
    let data = cast(&cast(column, &stored)?, &target)?.to_data();
    Ok(data.buffers()[0].slice_with_length(data.offset() * dtype.size(), data.len() * dtype.size()))
}
