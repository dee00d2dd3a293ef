//! Cuts batches by what they would take without their dictionaries.

use arrow_array::cast::AsArray;
use arrow_array::{Array, UInt32Array};
use arrow_schema::DataType;

use crate::types::pile::{ARRAY_BYTES, Share};
use crate::types::{Batch, Result};

/// Some rows, and about what they take as plain columns.
pub(in crate::io::rows) struct Piece {
    pub(in crate::io::rows) batch: Batch,
    pub(super) bytes: usize,
}

/// Cuts `batch` into pieces of twice `limit` bytes at most, or one row.
pub(super) fn for_each(
    batch: Batch,
    limit: usize,
    visit: &mut dyn FnMut(Piece) -> Result<()>,
) -> Result<()> {
    Share { bytes: 2 * limit, row_bytes: 1 }.cut(batch, &mut |batch, bytes| {
        visit(Piece { bytes: bytes + ARRAY_BYTES * batch.columns.len(), batch })
    })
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
