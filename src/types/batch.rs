//! Some rows of a table, as Arrow columns without names.
//!
//! A column has its field's type, or is a dictionary of that type with `Int32` keys. Which of the two
//! can change from batch to batch: readers and joins keep dictionaries so that later work is done once
//! a distinct value. Either the keys or the values of a dictionary may be null, its values may repeat
//! or go unused, and many batches may share them.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, SchemaRef};

use super::{Error, ErrorKind, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub(crate) columns: Vec<ArrayRef>,
    /// The length of every column. A batch may have rows and no column.
    pub(crate) rows: usize,
}

impl Batch {
    pub(crate) fn new(columns: Vec<ArrayRef>, rows: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Self { columns, rows }
    }

    pub(crate) fn slice(&self, start: usize, rows: usize) -> Self {
        Self::new(self.columns.iter().map(|column| column.slice(start, rows)).collect(), rows)
    }

    pub(crate) fn project(&self, positions: &[usize]) -> Self {
        Self::new(positions.iter().map(|&at| self.columns[at].clone()).collect(), self.rows)
    }

    /// The same rows with no dictionary.
    pub(crate) fn plain(&self) -> Result<Self> {
        Ok(Self::new(self.columns.iter().map(plain).collect::<Result<_>>()?, self.rows))
    }

    /// The memory that it keeps alive, which for a slice is that of the whole.
    pub(crate) fn held_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.get_array_memory_size()).sum()
    }

    pub(crate) fn to_record_batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), self.plain()?.columns, &options)?)
    }
}

/// `column` in its field's type.
pub(crate) fn plain(column: &ArrayRef) -> Result<ArrayRef> {
    match column.as_dictionary_opt::<Int32Type>() {
        Some(codes) => Ok(arrow_select::take::take(codes.values(), codes.keys(), None)?),
        None => Ok(column.clone()),
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::new(ErrorKind::Value, error)
    }
}
