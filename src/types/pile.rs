//! Measuring batches, cutting large ones and collecting small ones.
//!
//! Sizes are those of the rows with no dictionary. They depend on the values alone, not on the buffers
//! that happen to hold them, so what is decided by them is repeatable.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_schema::DataType;

use super::{Batch, Result, plain};

/// What an array takes beside its values, in bytes.
pub(crate) const ARRAY_BYTES: usize = 256;
/// A dictionary of this many bytes is worth keeping for any number of rows.
const SMALL_DICTIONARY_BYTES: usize = 2 << 10;

/// A column of text or bytes, as bytes.
pub(crate) fn as_bytes(column: &dyn Array) -> Option<BinaryArray> {
    let text = column.as_string_opt::<i32>().map(|text| BinaryArray::from(text.clone()));
    text.or_else(|| column.as_binary_opt().cloned())
}

/// The type of a column, or of its values if it is a dictionary.
pub(crate) fn plain_type(column: &dyn Array) -> &DataType {
    match column.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

/// The size of a column with no dictionary.
pub(crate) fn column_bytes(column: &dyn Array) -> usize {
    let rows = column.len();
    if let Some(width) = plain_type(column).primitive_width() {
        return rows * width;
    }
    if let Some(coded) = column.as_dictionary_opt::<Int32Type>() {
        let values = coded.values();
        return match as_bytes(values) {
            Some(text) => 4 * rows + coded_bytes(coded.keys().values(), text.value_offsets()),
            None => column_bytes(values).div_ceil(values.len().max(1)).max(1) * rows,
        };
    }
    match (as_bytes(column), column.data_type()) {
        (Some(text), _) => 4 * rows + (text.offsets()[rows] - text.offsets()[0]) as usize,
        (_, DataType::Boolean | DataType::Null) => rows,
        _ => (column.to_data().get_slice_memory_size())
            .unwrap_or_else(|_| column.get_buffer_memory_size()),
    }
}

/// The total length of the values at `codes`. A code under a null may be anything.
pub(crate) fn coded_bytes(codes: &[i32], offsets: &[i32]) -> usize {
    let ends = &offsets[1..];
    let length = |code: usize| ends.get(code).map_or(0, |end| (end - offsets[code]) as usize);
    codes.iter().map(|&code| length(code as usize)).sum()
}

/// The size of a batch with no dictionary.
pub(crate) fn batch_bytes(batch: &Batch) -> usize {
    batch.columns.iter().map(|column| column_bytes(column)).sum()
}

/// No row of `batch` is larger than this with no dictionary. Not every batch has an answer.
pub(crate) fn longest_row(batch: &Batch) -> Option<usize> {
    let longest = |column: &ArrayRef| {
        let values = column.as_dictionary_opt::<Int32Type>().map_or(column, |it| it.values());
        match (as_bytes(values), values.data_type()) {
            // Looking through a large dictionary would cost more than measuring the rows.
            (Some(_), _) if values.len() > column.len() => None,
            (Some(text), _) => Some(4 + text.offsets().lengths().max().unwrap_or(0)),
            (_, DataType::Boolean | DataType::Null) => Some(1),
            (_, other) => other.primitive_width(),
        }
    };
    batch.columns.iter().map(longest).sum()
}

/// A bound on some rows, each of which counts as at least `row_bytes` for the work that is done on it.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub(crate) bytes: usize,
    pub(crate) row_bytes: usize,
}

impl Share {
    pub(crate) fn weigh(self, rows: usize, bytes: usize) -> usize {
        bytes.max(rows.saturating_mul(self.row_bytes))
    }

    /// Gives `batch` in slices that fit or are one row, each with its size.
    pub(crate) fn cut(
        self,
        batch: Batch,
        emit: &mut dyn FnMut(Batch, usize) -> Result<()>,
    ) -> Result<()> {
        let bytes = batch_bytes(&batch);
        let slices = self.weigh(batch.rows, bytes).div_ceil(self.bytes.max(1)).min(batch.rows);
        if slices <= 1 {
            return emit(batch, bytes);
        }
        let step = batch.rows.div_ceil(slices);
        (0..batch.rows)
            .step_by(step)
            .try_for_each(|start| self.cut(batch.slice(start, step.min(batch.rows - start)), emit))
    }
}

/// Batches that wait until they fill a share.
pub(crate) struct Pile {
    share: Share,
    batches: Vec<Batch>,
    rows: usize,
    weight: usize,
}

impl Pile {
    pub(crate) fn new(share: Share) -> Self {
        Self { share, batches: Vec::new(), rows: 0, weight: 0 }
    }

    /// Adds `batch`, and hands the pile to `full` whenever more would not fit.
    pub(crate) fn push(
        &mut self,
        batch: Batch,
        full: &mut dyn FnMut(Vec<Batch>) -> Result<()>,
    ) -> Result<()> {
        self.share.cut(batch, &mut |batch, bytes| {
            let weight = self.share.weigh(batch.rows, bytes).max(ARRAY_BYTES * batch.columns.len());
            if self.weight + weight > self.share.bytes {
                self.flush(full)?;
            }
            self.rows += batch.rows;
            self.weight += weight;
            self.batches.push(lean(batch)?);
            Ok(())
        })
    }

    /// Hands what there is to `full`.
    pub(crate) fn flush(&mut self, full: &mut dyn FnMut(Vec<Batch>) -> Result<()>) -> Result<()> {
        if self.batches.is_empty() { Ok(()) } else { full(self.take()) }
    }

    pub(crate) fn take(&mut self) -> Vec<Batch> {
        (self.rows, self.weight) = (0, 0);
        std::mem::take(&mut self.batches)
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }
}

/// `batch` without the dictionaries that are larger than their rows.
pub(crate) fn lean(batch: Batch) -> Result<Batch> {
    let lean = |column: ArrayRef| {
        let values = column.as_dictionary_opt::<Int32Type>().map(|it| column_bytes(it.values()));
        match values {
            // Codes take four bytes a row, and comparing with that spares a look at every row.
            Some(bytes)
                if bytes > SMALL_DICTIONARY_BYTES.max(4 * column.len())
                    && bytes > column_bytes(&column) =>
            {
                plain(&column)
            }
            _ => Ok(column),
        }
    };
    Ok(Batch::new(batch.columns.into_iter().map(lean).collect::<Result<_>>()?, batch.rows))
}
