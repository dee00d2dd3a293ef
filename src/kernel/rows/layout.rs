//! Columns as plain buffers and back, so that loops depend on an element's width and not its type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, DictionaryArray, Int32Array, StringArray, make_array,
};
use arrow_buffer::{
    ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, NullBufferBuilder, OffsetBuffer,
    ScalarBuffer,
};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use crate::types::{DType, Error, ErrorKind, Result};

/// The dtype of the numbers that a column of numbers, booleans or times holds.
pub(crate) fn storage(data_type: &DataType) -> Option<DType> {
    use DataType::*;
    match data_type {
        Date32 | Time32(_) => Some(DType::I32),
        Timestamp(..) | Duration(_) | Time64(_) => Some(DType::I64),
        other => DType::of_column(other),
    }
}

/// The elements of a column of one width, those under nulls too. A boolean takes a byte.
pub(crate) fn element_bytes(column: &dyn Array) -> Buffer {
    if let Some(truths) = column.as_boolean_opt() {
        return Buffer::from_vec(Vec::from_iter(truths.values().iter().map(u8::from)));
    }
    let (data, width) = (column.to_data(), column.data_type().primitive_width().unwrap_or(0));
    data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width)
}

/// The elements of a column whose width is that of `T`.
pub(crate) fn elements<T: ArrowNativeType>(column: &dyn Array) -> ScalarBuffer<T> {
    element_bytes(column).into()
}

/// The inverse of [`element_bytes`]. `bytes` is aligned.
pub(crate) fn column_of(
    data_type: &DataType,
    bytes: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let Some(width) = data_type.primitive_width() else {
        return Ok(booleans(pack(&bytes), nulls));
    };
    let data = ArrayData::builder(data_type.clone()).len(bytes.len() / width);
    Ok(make_array(data.add_buffer(bytes).nulls(nulls).build()?))
}

pub(crate) fn from_bytes(dtype: DType, bytes: &[u8], nulls: NullBuffer) -> Result<ArrayRef> {
    column_of(&dtype.into(), Buffer::from_slice_ref(bytes), Some(nulls))
}

pub(crate) fn booleans(values: BooleanBuffer, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(BooleanArray::new(values, nulls))
}

/// One bit for each byte, which is 0 or 1.
pub(crate) fn pack(bytes: &[u8]) -> BooleanBuffer {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut words = Vec::with_capacity(blocks.len() + 1);
    words.extend(blocks.iter().map(pack_word));
    words.push(pack_word(&last));
    BooleanBuffer::new(Buffer::from_vec(words), 0, bytes.len())
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn pack_word(block: &[u8; 64]) -> u64 {
    use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_slli_epi16};
    let vectors: [__m128i; 4] = bytemuck::cast(*block);
    // SAFETY: every x86-64 processor has SSE2.
    bytemuck::cast(vectors.map(|it| unsafe { _mm_movemask_epi8(_mm_slli_epi16::<7>(it)) } as u16))
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn pack_word(block: &[u8; 64]) -> u64 {
    // The product has the low bit of each of eight bytes in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let words: [u64; 8] = bytemuck::cast(*block);
    bytemuck::cast(words.map(|word| (u64::from_le(word).wrapping_mul(GATHER) >> 56) as u8))
}

/// `column` over `rows` rows. One that is shorter or longer is a constant, of one element.
pub(crate) fn repeated(column: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if column.len() == rows {
        return Ok(column.clone());
    }
    Ok(arrow_select::take::take(column, &Int32Array::from_value(0, rows), None)?)
}

/// The elements of `values` at `keys`. Text stays a dictionary, so that repeats cost no memory.
pub(crate) fn look_up(values: &ArrayRef, keys: &Int32Array) -> Result<ArrayRef> {
    if matches!(values.data_type(), DataType::Utf8 | DataType::Binary) {
        return Ok(Arc::new(DictionaryArray::try_new(keys.clone(), values.clone())?));
    }
    Ok(arrow_select::take::take(values, keys, None)?)
}

/// Which rows are not null, in a column of any layout.
pub(crate) fn validity(column: &dyn Array) -> BooleanBuffer {
    column
        .logical_nulls()
        .map_or_else(|| BooleanBuffer::new_set(column.len()), NullBuffer::into_inner)
}

/// Which rows are neither null nor NaN, in a column that is no dictionary.
pub(crate) fn presence(column: &dyn Array) -> BooleanBuffer {
    fn numbers<T: ArrowNativeType>(column: &dyn Array) -> BooleanBuffer {
        let values = elements::<T>(column);
        let is_number = |row: usize| values[row].partial_cmp(&values[row]).is_some();
        &BooleanBuffer::collect_bool(values.len(), is_number) & &validity(column)
    }
    match column.data_type() {
        DataType::Float32 => numbers::<f32>(column),
        DataType::Float64 => numbers::<f64>(column),
        _ => validity(column),
    }
}

/// A column of `rows` elements, null where `element` gives none. It is not called where `nulls` has one.
pub(crate) fn collect<T: ArrowNativeType>(
    data_type: &DataType,
    rows: usize,
    nulls: Option<&NullBuffer>,
    mut element: impl FnMut(usize) -> Option<T>,
) -> Result<ArrayRef> {
    let (mut values, mut lost) = (vec![T::default(); rows], None);
    let mut lose = |row| {
        let valid = lost.get_or_insert_with(|| NullBufferBuilder::new_with_len(rows));
        valid.set_bit(row, false);
        T::default()
    };
    let (mut whole, mut runs) = (std::iter::once((0, rows)), nulls.map(NullBuffer::valid_slices));
    while let Some((start, end)) = runs.as_mut().map_or_else(|| whole.next(), Iterator::next) {
        for (row, value) in (start..).zip(&mut values[start..end]) {
            *value = element(row).unwrap_or_else(|| lose(row));
        }
    }
    let nulls = NullBuffer::union(nulls, lost.and_then(NullBufferBuilder::build).as_ref());
    column_of(data_type, Buffer::from_vec(values), nulls)
}

/// What [`push_piece`] writes for a short piece, before it cuts off the rest.
pub(crate) const MOVED_BYTES: usize = 32;

/// Appends `piece`. If it is short and lies inside `around`, that takes one move of a fixed size.
#[inline(always)]
pub(crate) fn push_piece(out: &mut String, piece: &str, around: &[u8]) {
    let start = piece.as_ptr().addr().wrapping_sub(around.as_ptr().addr());
    match around.get(start..).and_then(<[u8]>::first_chunk::<MOVED_BYTES>) {
        Some(bytes) if piece.len() <= MOVED_BYTES => {
            let len = out.len() + piece.len();
            // SAFETY: `bytes` starts where `piece` does, so what stays of it is `piece`.
            let out = unsafe { out.as_mut_vec() };
            out.extend_from_slice(bytes);
            out.truncate(len);
        }
        _ => out.push_str(piece),
    }
}

/// Builds text in place, and refuses more than Arrow's offsets can address.
pub(crate) struct TextBuilder {
    text: String,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl TextBuilder {
    pub(crate) fn new(rows: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self {
            text: String::with_capacity(bytes + MOVED_BYTES),
            offsets,
            nulls: NullBufferBuilder::new(rows),
        }
    }

    /// Adds what `write` appends, or null if it gives `None`.
    #[inline]
    pub(crate) fn row(&mut self, write: impl FnOnce(&mut String) -> Option<()>) -> Result<()> {
        self.nulls.append(write(&mut self.text).is_some());
        let too_long = |_| Error::new(ErrorKind::Memory, "the text of one batch exceeds 2 GiB");
        self.offsets.push(self.text.len().try_into().map_err(too_long)?);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> ArrayRef {
        let (offsets, text) = (OffsetBuffer::new(self.offsets.into()), self.text.into_bytes());
        // SAFETY: the offsets are the lengths that a growing `String` has had, one for each row.
        Arc::new(unsafe { StringArray::new_unchecked(offsets, text.into(), self.nulls.finish()) })
    }
}
