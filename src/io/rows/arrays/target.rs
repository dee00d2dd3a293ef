//! A table, written as one row-major array.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{Schema, SchemaRef};

use super::copy_every;
use crate::io::rows::{Consumer, Drain, RowSink, RowTarget, Sizes, Task, Turns};
use crate::io::{TemporaryArray, TemporaryFile};
use crate::journal::{self, Channel, Piece, Record, Replica, Spread, replicated};
use crate::types::{Batch, DType, Error, ErrorKind, Region, Result, TypeName, lock, plain};

/// Takes columns of one dtype as those of a row-major array.
pub(crate) struct ArrayTarget {
    folder: Option<Arc<Path>>,
    /// Learnt as the rows are written, like a source's late types.
    has_nulls: Arc<AtomicBool>,
    written: Mutex<Option<Arc<ArraySink>>>,
}

impl ArrayTarget {
    pub(crate) fn new(folder: Option<Arc<Path>>) -> Self {
        Self { folder, has_nulls: Arc::default(), written: None.into() }
    }

    /// The dtype that holds every column, by what is known so far.
    pub(crate) fn dtype_for(&self, schema: &Schema) -> Result<DType> {
        // Whether a task after the one that failed has met a null depends on timing.
        let has_nulls = journal::fact(|| Ok(self.has_nulls.load(Relaxed)))?;
        let mut common = if has_nulls { DType::F64 } else { DType::Bool };
        for field in schema.fields() {
            let own = field.data_type();
            let dtype =
                DType::of_column(own).or((own.is_null() || own.is_numeric()).then_some(DType::F64));
            common = common.promote(dtype.ok_or_else(|| {
                let cause = format!(
                    "column {:?} is {}, and an array holds numbers",
                    field.name(),
                    TypeName(own)
                );
                Error::new(ErrorKind::DType, cause)
            })?);
        }
        Ok(common)
    }

    /// The array of one or two axes, once it is written.
    pub(crate) fn array(&self, rank: usize) -> Result<TemporaryArray> {
        let sink = lock(&self.written)
            .take()
            .ok_or_else(|| Error::new(ErrorKind::Value, "no rows were written"))?;
        let shape = [*sink.rows.after(), sink.columns];
        let (shape, runs) = (&shape[..rank], std::mem::take(&mut *lock(&sink.recorded)));
        if runs.is_empty() {
            return Ok(TemporaryArray::over(sink.file.clone(), sink.dtype, shape));
        }
        let tiles = runs.into_iter().map(|(rows, piece)| {
            let mut tile = Region::whole(shape);
            (tile.start[0], tile.len[0]) = (rows.start, rows.len());
            (tile, piece)
        });
        Ok(TemporaryArray::of_tiles(tiles.collect(), sink.dtype, shape))
    }
}

impl RowTarget for ArrayTarget {
    fn name(&self) -> String {
        "an array".into()
    }

    fn begin(&self, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>> {
        let (file, dtype) =
            (Arc::new(TemporaryFile::create(self.folder.as_deref())?), self.dtype_for(schema)?);
        let (columns, has_nulls) = (schema.fields().len(), self.has_nulls.clone());
        let (rows, recorded) = Default::default();
        let sink = replicated(|channel| ArraySink {
            file,
            dtype,
            columns,
            has_nulls,
            rows,
            sizes,
            channel,
            recorded,
        });
        *lock(&self.written) = Some(sink.clone());
        Ok(sink)
    }
}

struct ArraySink {
    file: Arc<TemporaryFile>,
    dtype: DType,
    columns: usize,
    has_nulls: Arc<AtomicBool>,
    rows: Turns<usize>,
    sizes: Sizes,
    channel: Channel,
    /// The runs of rows that went there instead of to the file.
    recorded: Mutex<Vec<(Range<usize>, Piece)>>,
}

impl Replica for ArraySink {
    /// The head is a count of rows, or nothing for a null.
    fn absorb(&self, record: Record) -> Result<()> {
        match record.head::<Option<usize>>()? {
            Some(count) => {
                let mut rows = self.rows.after();
                lock(&self.recorded).push((*rows..*rows + count, record.body));
                *rows += count;
            }
            None => self.has_nulls.store(true, Relaxed),
        }
        Ok(())
    }
}

impl Drain for ArraySink {
    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn heap_bytes(&self) -> usize {
        4 * self.sizes.part_bytes
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Interleaving { sink: self, task, bytes: Vec::new(), rows: 0 }))
    }
}

impl RowSink for ArraySink {
    fn held_bytes(&self) -> usize {
        0
    }

    fn close(&self) -> Result<()> {
        Ok(())
    }

    fn publish(&self) -> Result<()> {
        Ok(())
    }
}

struct Interleaving<'a> {
    sink: &'a ArraySink,
    task: Task<'a>,
    bytes: Vec<u8>,
    rows: usize,
}

impl Interleaving<'_> {
    fn row_bytes(&self) -> usize {
        self.sink.columns * self.sink.dtype.size()
    }

    /// Stores the rows so far. `leave` is called once they have their place in the file.
    fn store(&mut self, leave: impl FnOnce()) -> Result<()> {
        let (ArraySink { file, rows, channel, .. }, count) =
            (self.sink, std::mem::take(&mut self.rows));
        if !channel.is_recording() {
            let mut rows = rows.wait(self.task)?;
            let offset = *rows * self.row_bytes();
            *rows += count;
            drop(rows);
            leave();
            file.write(offset, &self.bytes)?;
        } else if count > 0 {
            channel.record(&Some(count), &self.bytes)?;
        }
        self.bytes.clear();
        Ok(())
    }
}

impl Consumer for Interleaving<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let (dtype, start) = (self.sink.dtype, self.bytes.len());
        self.bytes.resize(start + batch.rows * self.row_bytes(), 0);
        self.rows += batch.rows;
        for (place, column) in batch.columns.iter().enumerate() {
            let (column, out) = (plain(column)?, &mut self.bytes[start + place * dtype.size()..]);
            if column.null_count() > 0 {
                match self.sink.channel.is_recording() {
                    true => self.sink.channel.record(&None::<usize>, &[])?,
                    false => self.sink.has_nulls.store(true, Relaxed),
                }
                return Err(Error::replan("a table"));
            }
            let (data, truths) = (column.to_data(), column.as_boolean_opt());
            let truths = truths.map(|truths| Vec::from_iter(truths.values().iter().map(u8::from)));
            let values = truths
                .as_deref()
                .unwrap_or_else(|| &data.buffers()[0][data.offset() * dtype.size()..]);
            copy_every(values, 1, out, batch.columns.len(), dtype);
        }
        if self.bytes.len() > 2 * self.sink.sizes.part_bytes {
            self.store(|| ())?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let Self { sink, task, .. } = *self;
        self.store(|| sink.rows.pass(task))
    }
}
