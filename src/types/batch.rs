//! Some rows of a table, as Arrow columns without names.
//!
//! A column has its field's type, or is a dictionary of that type with `Int32` keys. Which of the two
//! can change from batch to batch: readers and joins keep dictionaries so that later work is done once
//! a distinct value. Either the keys or the values of a dictionary may be null, its values may repeat
//! or go unused, and many batches may share them.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, SchemaRef};

use super::{Error, ErrorKind, Result, TypeName, canonical};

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

    /// A user's batch, in canonical types.
    pub(crate) fn of(batch: &RecordBatch) -> Result<Self> {
        let columns = batch.columns().iter().map(|it| converted(it, &canonical(it.data_type())));
        Ok(Self::new(columns.collect::<Result<_>>()?, batch.num_rows()))
    }

    /// What a closure gave, which must have the names and canonical types of `schema`.
    pub(crate) fn declared(result: &RecordBatch, schema: &SchemaRef) -> Result<Self> {
        let batch = Self::of(result)?;
        let names = result.schema_ref().fields().iter().map(|field| field.name());
        let given =
            Vec::from_iter(names.zip(batch.columns.iter().map(|it| canonical(it.data_type()))));
        let declared =
            Vec::from_iter(schema.fields().iter().map(|it| (it.name(), it.data_type().clone())));
        if given != declared {
            let [given, declared] = [given, declared].map(|fields| {
                let each = fields
                    .iter()
                    .map(|(name, data_type)| format!("{name}: {}", TypeName(data_type)));
                Vec::from_iter(each).join(", ")
            });
            let cause =
                format!("the closure gave the columns ({given}), but declared ({declared})");
            return Err(Error::new(ErrorKind::DType, cause));
        }
        Ok(batch)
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

    /// The bytes of its own rows, and of its dictionaries.
    pub(crate) fn used_bytes(&self) -> usize {
        let used = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0);
        self.columns.iter().map(used).sum()
    }

    /// Equal slices of about `bytes` each.
    pub(crate) fn cut(&self, bytes: usize) -> impl Iterator<Item = Self> {
        let rows = self.rows.div_ceil(self.used_bytes().div_ceil(bytes).max(1)).max(1);
        (0..self.rows)
            .step_by(rows)
            .map(move |start| self.slice(start, rows.min(self.rows - start)))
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

/// `column` in `data_type`, which is its own canonical type or a wider one.
pub(crate) fn converted(column: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let values = column.as_dictionary_opt::<Int32Type>().map_or(column, |codes| codes.values());
    if values.data_type() == data_type {
        return Ok(column.clone());
    }
    let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
    Ok(arrow_cast::cast_with_options(column, data_type, &strict)?)
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::new(ErrorKind::Value, error)
    }
}
