//! The values of a plain column as 64-bit words or as bytes, which are equal if the values are one key.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, StringArray};
use arrow_array::{make_array, new_null_array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use arrow_data::ArrayData;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use std::sync::Arc;

use crate::types::{Error, ErrorKind, Result};

/// How many bits a value has, for the types that fit in a word.
pub(crate) fn word_bits(data_type: &DataType) -> Option<u32> {
    use DataType::*;
    match data_type {
        Null | Boolean => Some(1),
        Float32 | Float64 | Date32 | Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => {
            data_type.primitive_width().map(|bytes| 8 * bytes as u32)
        }
        _ if data_type.is_integer() => data_type.primitive_width().map(|bytes| 8 * bytes as u32),
        _ => None,
    }
}

/// A word a row of a column that has [`word_bits`]. Signed types extend their sign. A null gives any word.
pub(crate) fn to_words(column: &ArrayRef) -> ScalarBuffer<u64> {
    fn each<T: ArrowNativeType>(data: &ArrayData, word: impl Fn(T) -> u64) -> ScalarBuffer<u64> {
        Vec::from_iter(data.buffer::<T>(0)[..data.len()].iter().map(|&value| word(value))).into()
    }
    use DataType::*;
    let data = &column.to_data();
    match data.data_type() {
        Null => vec![0; data.len()].into(),
        Boolean => column.as_boolean().values().iter().map(u64::from).collect(),
        Int8 => each(data, |value: i8| value as u64),
        Int16 => each(data, |value: i16| value as u64),
        Int32 | Date32 | Time32(_) => each(data, |value: i32| value as u64),
        UInt8 => each::<u8>(data, u64::from),
        UInt16 => each::<u16>(data, u64::from),
        UInt32 => each::<u32>(data, u64::from),
        // Adding 0.0 turns -0.0 into 0.0.
        Float32 => {
            each(data, |x: f32| if x.is_nan() { f32::NAN } else { x + 0.0 }.to_bits().into())
        }
        Float64 => each(data, |x: f64| if x.is_nan() { f64::NAN } else { x + 0.0 }.to_bits()),
        _ => ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()),
    }
}

/// The column whose values are the low bits of `words`.
pub(crate) fn from_words(
    data_type: &DataType,
    words: Vec<u64>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let rows = words.len();
    let values = match data_type.primitive_width() {
        Some(1) => Buffer::from_vec(words.iter().map(|&word| word as u8).collect()),
        Some(2) => Buffer::from_vec(words.iter().map(|&word| word as u16).collect()),
        Some(4) => Buffer::from_vec(words.iter().map(|&word| word as u32).collect()),
        Some(_) => Buffer::from_vec(words),
        None if data_type.is_null() => return Ok(new_null_array(data_type, rows)),
        None => {
            let bits = BooleanBuffer::collect_bool(rows, |row| words[row] & 1 == 1);
            return Ok(Arc::new(BooleanArray::new(bits, nulls)));
        }
    };
    let data = ArrayData::builder(data_type.clone()).len(rows).add_buffer(values).nulls(nulls);
    Ok(make_array(data.build()?))
}

/// Writes the values of one type as bytes, which sort as the values do.
pub(crate) enum Spelling {
    Text,
    Binary,
    Other(DataType, RowConverter),
}

impl Spelling {
    pub(crate) fn new(data_type: &DataType) -> Result<Self> {
        Ok(match data_type {
            DataType::Utf8 => Self::Text,
            DataType::Binary => Self::Binary,
            _ => {
                let converter = RowConverter::new(vec![SortField::new(data_type.clone())])?;
                Self::Other(data_type.clone(), converter)
            }
        })
    }

    /// Nulls stay null.
    pub(crate) fn spell(&self, column: &ArrayRef) -> Result<BinaryArray> {
        Ok(match self {
            Self::Text => column.as_string::<i32>().clone().into(),
            Self::Binary => column.as_binary::<i32>().clone(),
            Self::Other(_, converter) => {
                let rows = converter.convert_columns(std::slice::from_ref(column))?;
                let (offsets, bytes, _) = rows.try_into_binary()?.into_parts();
                BinaryArray::try_new(offsets, bytes, column.logical_nulls())?
            }
        })
    }

    /// The column of values that were spelt so.
    pub(crate) fn read(&self, values: &mut dyn Iterator<Item = Option<&[u8]>>) -> Result<ArrayRef> {
        if let Self::Other(data_type, converter) = self {
            let null = converter.convert_columns(&[new_null_array(data_type, 1)])?;
            let parser = converter.parser();
            let rows = values.map(|value| value.map_or(null.row(0), |bytes| parser.parse(bytes)));
            return Ok(converter.convert_rows(rows)?.swap_remove(0));
        }
        let (mut offsets, mut bytes) = (vec![0], Vec::new());
        let mut nulls = NullBufferBuilder::new(0);
        for value in values {
            bytes.extend_from_slice(value.unwrap_or_default());
            nulls.append(value.is_some());
            offsets.push(i32::try_from(bytes.len()).map_err(|_| {
                Error::new(ErrorKind::Memory, "a batch has more than 2 GiB of text in one column")
            })?);
        }
        bytes.shrink_to_fit();
        let (offsets, bytes) = (OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes));
        Ok(match self {
            Self::Text => Arc::new(StringArray::try_new(offsets, bytes, nulls.finish())?),
            _ => Arc::new(BinaryArray::try_new(offsets, bytes, nulls.finish())?),
        })
    }
}
