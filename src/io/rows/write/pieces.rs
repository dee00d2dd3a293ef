//! Measures and cuts batches by what they would take without their dictionaries.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::DataType;

use crate::types::{Batch, Result};

/// What an array takes besides its buffers.
const ARRAY_BYTES: usize = 256;

/// Some rows, and about what they take as plain columns.
pub(super) struct Piece {
    pub(super) batch: Batch,
    pub(super) bytes: usize,
}

/// Cuts `batch` so that the dictionaries of a piece expand to at most `limit` bytes, or one row.
pub(super) fn for_each(
    batch: Batch,
    limit: usize,
    visit: &mut dyn FnMut(Piece) -> Result<()>,
) -> Result<()> {
    let (mut expanded, mut plain) = (0, ARRAY_BYTES * batch.columns.len());
    for column in &batch.columns {
        match column.as_dictionary_opt::<Int32Type>() {
            Some(codes) => expanded += expanded_bytes(codes.keys().values(), codes.values()),
            None => plain += slice_bytes(column),
        }
    }
    if expanded <= limit || batch.rows == 1 {
        return visit(Piece { batch, bytes: expanded + plain });
    }
    let half = batch.rows / 2;
    for_each(batch.slice(0, half), limit, visit)?;
    for_each(batch.slice(half, batch.rows - half), limit, visit)
}

impl Piece {
    /// Copies it if it keeps more than twice its size alive.
    pub(super) fn compact(self) -> Result<Self> {
        if self.batch.held_bytes() <= 2 * self.bytes {
            return Ok(self);
        }
        let all = UInt32Array::from_iter_values(0..self.batch.rows as u32);
        Ok(Self { batch: take(&self.batch, &all)?.plain()?, ..self })
    }
}

pub(super) fn take(batch: &Batch, rows: &UInt32Array) -> Result<Batch> {
    Ok(Batch::new(arrow_select::take::take_arrays(&batch.columns, rows, None)?, rows.len()))
}

/// The offsets and bytes of a column of text or bytes.
pub(super) fn strings(column: &dyn Array) -> Option<(&[i32], &[u8])> {
    match column.data_type() {
        DataType::Utf8 => column.as_string_opt().map(|it| (it.value_offsets(), it.value_data())),
        _ => column.as_binary_opt().map(|it| (it.value_offsets(), it.value_data())),
    }
}

fn slice_bytes(column: &ArrayRef) -> usize {
    column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size())
}

fn expanded_bytes(keys: &[i32], values: &ArrayRef) -> usize {
    let Some((offsets, _)) = strings(values) else {
        let average = || slice_bytes(values).div_ceil(values.len().max(1));
        return keys.len() * values.data_type().primitive_width().unwrap_or_else(average);
    };
    // The key of a null may be anything.
    let len = |&key: &i32| match offsets.get(key as usize..) {
        Some([start, end, ..]) => (end - start) as usize,
        _ => 0,
    };
    keys.iter().map(len).sum::<usize>() + size_of_val(keys)
}
