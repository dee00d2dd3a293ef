//! Batches joined, and perhaps reordered, into one block of bytes from which any rows can be read.
//!
//! A block starts with one [`Header`] a column. It shares nothing with the batches that it came from,
//! and is one allocation, so a large one lies on huge pages. Nested types are kept in Arrow's row format.

mod dictionary;
mod view;
mod write;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::BooleanBuffer;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use bytemuck::cast_slice;
pub(crate) use view::{Fetch, View, share};

use self::write::{put, write_bits, write_fixed, write_text};
use crate::memory::{Buffer, Layout};
use crate::types::pile::{as_bytes, column_bytes, plain_type};
use crate::types::{Batch, Error, ErrorKind, Result, plain};

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Faulting in this much by small pages costs more than clearing a huge one.
const SMALL_PAGES_BYTES: usize = 512 << 10;

/// Where the parts of a column start in its block, or 0 for those that it lacks.
#[derive(Clone, Copy, Default)]
struct Header {
    nulls: usize,
    /// Bits, values of one width, or the codes of a dictionary.
    fixed: usize,
    /// Of the rows, or of a dictionary's `entries`.
    offsets: usize,
    text: usize,
    entries: usize,
}

impl Header {
    const BYTES: usize = size_of::<[usize; 5]>();

    fn words(self) -> [usize; 5] {
        [self.nulls, self.fixed, self.offsets, self.text, self.entries]
    }

    fn of_words([nulls, fixed, offsets, text, entries]: [usize; 5]) -> Self {
        Self { nulls, fixed, offsets, text, entries }
    }
}

pub(crate) struct Block {
    pub(crate) buffer: Buffer,
    /// How much of the buffer is used.
    pub(crate) len: usize,
    pub(crate) rows: usize,
    pub(crate) types: Vec<DataType>,
}

/// One column on its way into a block.
struct Column {
    /// Booleans, values of one width or bytes.
    pieces: Vec<ArrayRef>,
    /// What the pieces are codes of.
    dictionary: Option<BinaryArray>,
    header: Header,
}

/// The rows of one or more batches as one, which may take a huge page more than it needs.
pub(crate) fn concat(mut batches: Vec<Batch>) -> Result<Batch> {
    if batches.len() == 1 {
        return Ok(batches.remove(0));
    }
    Block::within(batches, None, 1, short_lived)?.into_batch()
}

/// At least `len` bytes, in whole huge pages where that is faster.
pub(crate) fn short_lived(len: usize) -> Result<Buffer> {
    Buffer::new(if len < SMALL_PAGES_BYTES { len } else { len.next_multiple_of(HUGE_PAGE_BYTES) })
}

/// The same where little is wasted.
fn long_lived(len: usize) -> Result<Buffer> {
    let is_tight = len.next_multiple_of(HUGE_PAGE_BYTES) - len <= len / 4;
    if is_tight { short_lived(len) } else { Buffer::new(len) }
}

/// The rows of `batch` at `rows`.
pub(crate) fn take(batch: &Batch, rows: Vec<u32>) -> Result<Batch> {
    let rows = arrow_array::UInt32Array::from(rows);
    let columns = batch.columns.iter().map(|it| arrow_select::take::take(it, &rows, None));
    Ok(Batch::new(columns.collect::<Result<_, _>>()?, rows.len()))
}

pub(crate) fn row_format(data_type: &DataType) -> Result<RowConverter> {
    Ok(RowConverter::new(vec![SortField::new(data_type.clone())])?)
}

impl Block {
    /// `places` says where each row goes, and is a permutation. A dictionary is kept if that saves bytes
    /// although each of `readers` fetches the whole of it.
    pub(crate) fn new(batches: Vec<Batch>, places: Option<&[u32]>, readers: usize) -> Result<Self> {
        Self::within(batches, places, readers, long_lived)
    }

    pub(crate) fn into_batch(self) -> Result<Batch> {
        View::new(&Arc::new(self.buffer), &self.types)?.rows(0..self.rows, None)
    }

    fn within(
        batches: Vec<Batch>,
        places: Option<&[u32]>,
        readers: usize,
        allocate: fn(usize) -> Result<Buffer>,
    ) -> Result<Self> {
        let rows = batches.iter().map(|batch| batch.rows).sum();
        let first = batches.first().map_or(&[][..], |batch| &batch.columns);
        let types = Vec::from_iter(first.iter().map(|column| plain_type(column).clone()));
        let mut pieces = vec![Vec::with_capacity(batches.len()); types.len()];
        for batch in batches {
            pieces.iter_mut().zip(batch.columns).for_each(|(all, piece)| all.push(piece));
        }
        let mut layout = Layout::default();
        layout.push(types.len() * Header::BYTES);
        let columns = pieces.into_iter().map(|it| Column::new(it, rows, readers, &mut layout));
        let columns = columns.collect::<Result<Vec<_>>>()?;

        let (len, mut buffer) = (layout.bytes, allocate(layout.bytes)?);
        let out = buffer.bytes_mut();
        for (at, column) in columns.into_iter().enumerate() {
            put(out, at * Header::BYTES, cast_slice(&column.header.words()));
            column.write(rows, places, out);
        }
        Ok(Self { buffer, len, rows, types })
    }
}

impl Column {
    fn new(
        pieces: Vec<ArrayRef>,
        rows: usize,
        readers: usize,
        layout: &mut Layout,
    ) -> Result<Self> {
        let (pieces, dictionary) = match dictionary::unite(&pieces, readers) {
            Some((codes, values)) => (codes, Some(values)),
            None => (pieces.into_iter().map(flat).collect::<Result<_>>()?, None),
        };
        let mut header = Header::default();
        if pieces.iter().any(|piece| piece.null_count() > 0) {
            header.nulls = layout.push(rows.div_ceil(8)).offset;
        }
        let mut place_text = |layout: &mut Layout, entries: usize, bytes: usize| {
            if bytes > i32::MAX as usize {
                return Err(Error::new(ErrorKind::Value, "a batch has over 2 GiB of text"));
            }
            header.offsets = layout.push(4 * (entries + 1)).offset;
            header.text = layout.push(bytes - 4 * entries).offset;
            header.entries = entries;
            Ok(())
        };
        if let Some(values) = &dictionary {
            place_text(layout, values.len(), column_bytes(values))?;
        }
        match pieces[0].data_type() {
            DataType::Null => {}
            DataType::Boolean => header.fixed = layout.push(rows.div_ceil(8)).offset,
            other => match other.primitive_width() {
                Some(width) => header.fixed = layout.push(rows * width).offset,
                None => place_text(layout, rows, pieces.iter().map(|it| column_bytes(it)).sum())?,
            },
        }
        Ok(Self { pieces, dictionary, header })
    }

    fn write(self, rows: usize, places: Option<&[u32]>, out: &mut [u8]) {
        let Self { pieces, dictionary, header } = self;
        if header.nulls != 0 {
            let valid = pieces.iter().map(|piece| match piece.nulls() {
                Some(nulls) => nulls.inner().clone(),
                None => BooleanBuffer::new_set(piece.len()),
            });
            write_bits(valid.collect(), places, &mut out[header.nulls..]);
        }
        if let Some(values) = dictionary {
            write_text(&[values], None, header, out);
        }
        match (pieces[0].data_type(), pieces[0].data_type().primitive_width()) {
            (DataType::Null, _) => {}
            (DataType::Boolean, _) => {
                let bits = pieces.iter().map(|piece| piece.as_boolean().values().clone());
                write_bits(bits.collect(), places, &mut out[header.fixed..]);
            }
            (_, Some(width)) => {
                write_fixed(&pieces, width, places, &mut out[header.fixed..][..rows * width]);
            }
            (_, None) => {
                let pieces = Vec::from_iter(pieces.iter().filter_map(|piece| as_bytes(piece)));
                write_text(&pieces, places, header, out);
            }
        }
    }
}

/// `column` with no dictionary and no nesting.
fn flat(column: ArrayRef) -> Result<ArrayRef> {
    let column = plain(&column)?;
    if !is_nested(column.data_type()) {
        return Ok(column);
    }
    Ok(Arc::new(row_format(column.data_type())?.convert_columns(&[column])?.try_into_binary()?))
}

fn is_nested(data_type: &DataType) -> bool {
    use DataType::*;
    !matches!(data_type, Null | Boolean | Utf8 | Binary) && data_type.primitive_width().is_none()
}
