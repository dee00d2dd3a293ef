//! Reads some columns of one record batch: whole, or some of their rows.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_data::{ArrayData, BufferSpec, layout};
use arrow_ipc::reader::read_record_batch;
use arrow_schema::DataType;

use super::index::{Block, Index, malformed_message, message};
use super::views::{VIEW_BYTES, gather};
use crate::io::rows::file::{REQUEST_WORTH_BYTES, Reads, joined};
use crate::types::pile::column_bytes;
use crate::types::{Result, canonical};

/// The values of each dictionary, by its number.
pub(super) type Dictionaries = HashMap<i64, ArrayRef>;

pub(super) struct Body<'a> {
    index: &'a Index,
    reads: &'a Reads,
    header: Vec<u8>,
    /// Where the header lists the buffers.
    list_at: usize,
    /// The wanted columns, in the order of the request.
    columns: Vec<Column>,
    pub(super) rows: usize,
    is_compressed: bool,
}

struct Column {
    root: usize,
    has_nulls: bool,
    /// The number of its first buffer among those of the batch.
    first: usize,
    buffers: Vec<Range<u64>>,
    /// The buffers that its views point into, once they are read.
    viewed: OnceCell<Vec<Vec<u8>>>,
}

impl<'a> Body<'a> {
    /// Reads the header of `block`.
    pub(super) fn new(
        index: &'a Index,
        reads: &'a Reads,
        block: &Block,
        roots: &[usize],
    ) -> Result<Self> {
        let mut header = vec![0; (block.body.start - block.start) as usize];
        reads.read_at(block.start, &mut header)?;
        Self::parse(index, reads, block, roots, header).ok_or_else(malformed_message)
    }

    fn parse(
        index: &'a Index,
        reads: &'a Reads,
        block: &Block,
        roots: &[usize],
        header: Vec<u8>,
    ) -> Option<Self> {
        let batch = message(&header).ok()?.header_as_record_batch()?;
        let (nodes, buffers) = (batch.nodes()?, batch.buffers()?);
        let mut counts = batch.variadicBufferCounts().into_iter().flatten();
        let (mut starts, mut node, mut buffer) = (vec![(0, 0)], 0, 0usize);
        for shape in &index.fields {
            for _ in 0..shape.views {
                buffer = buffer.checked_add(counts.next()?.try_into().ok()?)?;
            }
            (node, buffer) = (node + shape.nodes, buffer.checked_add(shape.buffers)?);
            starts.push((node, buffer));
        }
        if (node, buffer) != (nodes.len(), buffers.len()) {
            return None;
        }
        let place = |buffer: &arrow_ipc::Buffer| {
            within(&block.body, buffer.offset() as u64, buffer.length() as u64).ok()
        };
        let column = |&root: &usize| {
            let ((node, first), (_, end)) = (starts[root], starts[root + 1]);
            let buffers = (first..end).map(|at| place(buffers.get(at))).collect::<Option<_>>()?;
            let column = Column {
                root,
                has_nulls: nodes.get(node).null_count() > 0,
                first,
                buffers,
                viewed: OnceCell::new(),
            };
            (nodes.get(node).length() == batch.length()).then_some(column)
        };
        Some(Self {
            index,
            reads,
            list_at: buffers.bytes().as_ptr().addr() - header.as_ptr().addr(),
            columns: roots.iter().map(column).collect::<Option<_>>()?,
            rows: batch.length().try_into().ok()?,
            is_compressed: batch.compression().is_some(),
            header,
        })
    }

    /// What is read of the file for [`whole`](Self::whole).
    fn extents(&self) -> Vec<Range<u64>> {
        let gap = if self.reads.file.is_remote() { REQUEST_WORTH_BYTES } else { 1 << 10 };
        joined(self.buffers().collect(), gap)
    }

    fn buffers(&self) -> impl Iterator<Item = Range<u64>> {
        self.columns.iter().flat_map(|column| &column.buffers).filter(|it| !it.is_empty()).cloned()
    }

    pub(super) fn stored_bytes(&self) -> usize {
        self.extents().iter().map(|extent| (extent.end - extent.start) as usize).sum()
    }

    pub(super) fn decoded_bytes(&self) -> Result<usize> {
        decoded_bytes(self.reads, self.buffers(), self.is_compressed)
    }

    /// Whether [`slice`](Self::slice) works.
    pub(super) fn can_slice(&self) -> bool {
        !self.is_compressed && self.columns.iter().all(|it| self.index.fields[it.root].nodes == 1)
    }

    /// What any slice needs whole: the buffers that views point into.
    pub(super) fn viewed_bytes(&self) -> usize {
        let columns = self.columns.iter().filter(|it| self.index.fields[it.root].views > 0);
        let buffers = columns.flat_map(|column| column.buffers.iter().skip(2));
        buffers.map(|it| (it.end - it.start) as usize).fold(0, usize::saturating_add)
    }

    pub(super) fn whole(mut self, dictionaries: &Dictionaries) -> Result<Vec<ArrayRef>> {
        let extents = self.extents();
        // Each extent begins where any type is aligned.
        let padded =
            |extent: &Range<u64>| ((extent.end - extent.start) as usize).next_multiple_of(16);
        let mut bytes = MutableBuffer::from_len_zeroed(extents.iter().map(padded).sum());
        let (mut starts, mut at) = (Vec::new(), 0);
        for extent in &extents {
            self.reads
                .read_at(extent.start, &mut bytes[at..][..(extent.end - extent.start) as usize])?;
            starts.push(at as u64);
            at += padded(extent);
        }
        // The decoder finds the buffers through the header, where each is an offset and a length.
        for column in &self.columns {
            for (number, buffer) in (column.first..).zip(&column.buffers) {
                let after = extents.partition_point(|extent| extent.start <= buffer.start);
                let offset = match buffer.is_empty() {
                    true => 0,
                    false => starts[after - 1] + buffer.start - extents[after - 1].start,
                };
                self.header[self.list_at + 16 * number..][..8]
                    .copy_from_slice(&offset.to_le_bytes());
            }
        }
        let message = message(&self.header)?;
        let batch = message.header_as_record_batch().ok_or_else(malformed_message)?;
        let roots = Vec::from_iter(self.columns.iter().map(|column| column.root));
        let (bytes, schema) = (bytes.into(), self.index.stored.clone());
        let batch = read_record_batch(
            &bytes,
            batch,
            schema,
            dictionaries,
            Some(&roots),
            &message.version(),
        )?;
        Ok(batch.columns().to_vec())
    }

    /// Reads only `rows`, or gives `None` if they are several and their text exceeds `text_bytes`.
    pub(super) fn slice(
        &self,
        rows: &Range<usize>,
        mut text_bytes: usize,
        dictionaries: &Dictionaries,
    ) -> Result<Option<Vec<ArrayRef>>> {
        let read = |buffer: &Range<u64>, start: usize, len: usize| {
            let place = within(buffer, start as u64, len as u64)?;
            let mut bytes = MutableBuffer::from_len_zeroed(len);
            self.reads.read_at(place.start, &mut bytes).map(|()| bytes)
        };
        let bits = |buffer: &Range<u64>| {
            let bytes = read(buffer, rows.start / 8, rows.end.div_ceil(8) - rows.start / 8);
            bytes.map(|bytes| Buffer::from(bytes).bit_slice(rows.start % 8, rows.len()))
        };
        let mut columns = Vec::new();
        for column in &self.columns {
            let (data_type, buffers) =
                (self.index.columns.stored[column.root].data_type(), &column.buffers);
            let valid = buffers.first().filter(|_| column.has_nulls).map(bits).transpose()?;
            if self.index.fields[column.root].views > 0 {
                let views = read(&buffers[1], rows.start * VIEW_BYTES, rows.len() * VIEW_BYTES)?;
                let nulls = valid.map(|it| NullBuffer::new(BooleanBuffer::new(it, 0, rows.len())));
                let viewed = self.viewed(column)?;
                let Some(texts) = gather(&views, viewed, nulls, text_bytes, &canonical(data_type))?
                else {
                    return Ok(None);
                };
                text_bytes = text_bytes.saturating_sub(column_bytes(&texts));
                columns.push(texts);
                continue;
            }
            let mut data =
                ArrayData::builder(data_type.clone()).len(rows.len()).null_bit_buffer(valid);
            data = match layout(data_type).buffers[..] {
                [BufferSpec::BitMap] => data.add_buffer(bits(&buffers[1])?),
                [BufferSpec::FixedWidth { byte_width: width, .. }] => data
                    .add_buffer(read(&buffers[1], rows.start * width, rows.len() * width)?.into()),
                [BufferSpec::FixedWidth { byte_width: width, .. }, BufferSpec::VariableWidth] => {
                    let mut offsets =
                        read(&buffers[1], rows.start * width, (rows.len() + 1) * width)?;
                    let (start, len) = match width {
                        4 => rebase(offsets.typed_data_mut::<u32>()),
                        _ => rebase(offsets.typed_data_mut::<u64>()),
                    };
                    if len > text_bytes && rows.len() > 1 {
                        return Ok(None);
                    }
                    text_bytes = text_bytes.saturating_sub(len);
                    data.add_buffer(offsets.into())
                        .add_buffer(read(&buffers[2], start, len)?.into())
                }
                _ => data,
            };
            if let DataType::Dictionary(_, values) = data_type {
                let found =
                    self.index.fields[column.root].dictionary.and_then(|id| dictionaries.get(&id));
                data = data.add_child_data(
                    found.map_or_else(|| ArrayData::new_empty(values), |it| it.to_data()),
                );
            }
            columns.push(make_array(data.build()?));
        }
        Ok(Some(columns))
    }

    fn viewed<'c>(&self, column: &'c Column) -> Result<&'c [Vec<u8>]> {
        if let Some(buffers) = column.viewed.get() {
            return Ok(buffers);
        }
        let buffers = column.buffers[2..].iter().map(|buffer| {
            let mut bytes = vec![0; (buffer.end - buffer.start) as usize];
            self.reads.read_at(buffer.start, &mut bytes).map(|()| bytes)
        });
        let buffers = buffers.collect::<Result<_>>()?;
        Ok(column.viewed.get_or_init(|| buffers))
    }
}

/// What `buffers` take once they are decompressed. A compressed one begins with that length, or -1.
pub(super) fn decoded_bytes(
    reads: &Reads,
    buffers: impl Iterator<Item = Range<u64>>,
    is_compressed: bool,
) -> Result<usize> {
    let mut total = 0usize;
    for buffer in buffers.filter(|buffer| !buffer.is_empty()) {
        let mut stated = [0xff; 8];
        if is_compressed {
            reads.read_at(buffer.start, &mut stated)?;
        }
        let len = (buffer.end - buffer.start) as usize;
        let decoded = usize::try_from(i64::from_le_bytes(stated)).unwrap_or(len);
        // At best, four bytes of zstd stand for a block of 128 KiB.
        if decoded >> 15 > len {
            return Err(malformed_message());
        }
        total = total.saturating_add(decoded);
    }
    Ok(total)
}

/// The `len` bytes from `start` of `outer`, if they lie within it.
pub(super) fn within(outer: &Range<u64>, start: u64, len: u64) -> Result<Range<u64>> {
    let start = outer.start.saturating_add(start);
    Some(start..start.saturating_add(len))
        .filter(|it| it.end <= outer.end)
        .ok_or_else(malformed_message)
}

/// Makes offsets count from 0, and gives the first and the bytes that they span.
fn rebase<T: num_traits::WrappingSub + Copy + Into<u64>>(offsets: &mut [T]) -> (usize, usize) {
    let first = offsets[0];
    offsets.iter_mut().for_each(|offset| *offset = offset.wrapping_sub(&first));
    (first.into() as usize, offsets[offsets.len() - 1].into() as usize)
}
