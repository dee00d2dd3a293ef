//! Reading some rows of a block, wherever it lies.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, NullArray, make_array};
use arrow_buffer::alloc::Allocation;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::DataType;

use super::{Header, is_nested, row_format};
use crate::memory;
use crate::types::pile::coded_bytes;
use crate::types::{Batch, Result};

/// Bytes that no longer change.
pub(crate) trait Fetch {
    /// They are aligned as their start is.
    fn fetch(&self, start: usize, len: usize) -> Result<Buffer>;
}

impl Fetch for Arc<memory::Buffer> {
    fn fetch(&self, start: usize, len: usize) -> Result<Buffer> {
        assert!(start + len <= self.len());
        // SAFETY: the range is within the buffer, which nothing writes once it is shared.
        Ok(unsafe { share(self.ptr().add(start), len, self.clone()) })
    }
}

/// A buffer that reports exactly `len` as its size.
///
/// # Safety
/// `owner` must keep the `len` bytes at `ptr` alive and unchanged.
pub(crate) unsafe fn share(ptr: *const u8, len: usize, owner: Arc<dyn Allocation>) -> Buffer {
    // SAFETY: the caller's promise, by which the pointer is not null.
    unsafe { Buffer::from_custom_allocation(NonNull::new_unchecked(ptr.cast_mut()), len, owner) }
}

pub(crate) struct View<'a> {
    block: &'a dyn Fetch,
    types: &'a [DataType],
    headers: Buffer,
}

impl<'a> View<'a> {
    /// `types` are those that the block was made with.
    pub(crate) fn new(block: &'a dyn Fetch, types: &'a [DataType]) -> Result<Self> {
        Ok(Self { block, types, headers: block.fetch(0, types.len() * Header::BYTES)? })
    }

    /// Some rows of the columns at `positions`, or of all.
    pub(crate) fn rows(&self, rows: Range<usize>, positions: Option<&[usize]>) -> Result<Batch> {
        let column = |at| self.column(at, &rows);
        let columns: Result<_> = match positions {
            Some(positions) => positions.iter().copied().map(column).collect(),
            None => (0..self.types.len()).map(column).collect(),
        };
        Ok(Batch::new(columns?, rows.len()))
    }

    /// The size with no dictionary of the rows from each of `starts` to the next. The last is the end of the block.
    pub(crate) fn sizes(&self, starts: &[usize]) -> Result<Vec<usize>> {
        let mut sizes = vec![0; starts.len() - 1];
        for (at, data_type) in self.types.iter().enumerate() {
            let header = self.header(at);
            let mut add = |size: &dyn Fn(Range<usize>) -> usize| {
                sizes
                    .iter_mut()
                    .zip(starts.windows(2))
                    .for_each(|(n, it)| *n += size(it[0]..it[1]));
            };
            if header.offsets == 0 {
                add(&|rows| rows.len() * data_type.primitive_width().unwrap_or(1));
                continue;
            }
            let offsets = self.fixed(header.offsets, 4, &(0..header.entries + 1))?;
            let offsets = offsets.typed_data::<i32>();
            if header.fixed == 0 {
                add(&|rows| 4 * rows.len() + (offsets[rows.end] - offsets[rows.start]) as usize);
            } else {
                let codes = self.fixed(header.fixed, 4, &(0..starts[starts.len() - 1]))?;
                add(&|rows| 4 * rows.len() + coded_bytes(&codes.typed_data()[rows], offsets));
            }
        }
        Ok(sizes)
    }

    fn header(&self, at: usize) -> Header {
        let bytes = &self.headers[at * Header::BYTES..][..Header::BYTES];
        Header::of_words(bytemuck::pod_read_unaligned(bytes))
    }

    fn column(&self, at: usize, rows: &Range<usize>) -> Result<ArrayRef> {
        let (header, data_type) = (self.header(at), &self.types[at]);
        let nulls = (header.nulls != 0).then(|| self.bits(header.nulls, rows)).transpose()?;
        let nulls = nulls.map(NullBuffer::new).filter(|nulls| nulls.null_count() > 0);
        let fixed = |data_type: DataType, width| -> Result<_> {
            let values = self.fixed(header.fixed, width, rows)?;
            Ok(ArrayData::builder(data_type).len(rows.len()).add_buffer(values))
        };
        let data = match (data_type, data_type.primitive_width()) {
            (DataType::Null, _) => return Ok(Arc::new(NullArray::new(rows.len()))),
            (DataType::Boolean, _) => {
                return Ok(Arc::new(BooleanArray::new(self.bits(header.fixed, rows)?, nulls)));
            }
            (_, Some(width)) => fixed(data_type.clone(), width)?,
            _ if is_nested(data_type) => return self.nested(header, data_type, rows),
            _ if header.fixed == 0 => self.text(header, data_type, rows)?,
            _ => {
                let values = build(self.text(header, data_type, &(0..header.entries))?);
                let coded = DataType::Dictionary(DataType::Int32.into(), data_type.clone().into());
                fixed(coded, 4)?.add_child_data(values)
            }
        };
        Ok(make_array(build(data.nulls(nulls))))
    }

    fn fixed(&self, start: usize, width: usize, rows: &Range<usize>) -> Result<Buffer> {
        self.block.fetch(start + rows.start * width, rows.len() * width)
    }

    fn bits(&self, start: usize, rows: &Range<usize>) -> Result<BooleanBuffer> {
        let bytes = self.fixed(start, 1, &(rows.start / 8..rows.end.div_ceil(8)))?;
        Ok(BooleanBuffer::new(bytes, rows.start % 8, rows.len()))
    }

    fn text(
        &self,
        header: Header,
        data_type: &DataType,
        rows: &Range<usize>,
    ) -> Result<ArrayDataBuilder> {
        let mut offsets = self.fixed(header.offsets, 4, &(rows.start..rows.end + 1))?;
        let stored = offsets.typed_data::<i32>();
        let (first, last) = (stored[0], stored[rows.len()]);
        if first != 0 {
            offsets = Buffer::from_vec(stored.iter().map(|offset| offset - first).collect());
        }
        let text = self.fixed(header.text, 1, &(first as usize..last as usize))?;
        Ok(ArrayData::builder(data_type.clone()).len(rows.len()).buffers(vec![offsets, text]))
    }

    fn nested(
        &self,
        header: Header,
        data_type: &DataType,
        rows: &Range<usize>,
    ) -> Result<ArrayRef> {
        let encoded = make_array(build(self.text(header, &DataType::Binary, rows)?));
        let format = row_format(data_type)?;
        let column = format.convert_rows(&format.from_binary(encoded.as_binary().clone()))?;
        // The row format expands dictionaries within the type.
        Ok(arrow_cast::cast(&column[0], data_type)?)
    }
}

fn build(data: ArrayDataBuilder) -> ArrayData {
    // SAFETY: the buffers are whole values of valid arrays of this type, as `Block::new` wrote them.
    unsafe { data.build_unchecked() }
}
