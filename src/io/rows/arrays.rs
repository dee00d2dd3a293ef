//! Arrays as the columns of a table, and a table as an array. Both go through a temporary file,
//! or in a job through its records.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, make_array};
use arrow_buffer::{BooleanBuffer, MutableBuffer};
use arrow_data::ArrayData;
use arrow_schema::{Schema, SchemaRef};

use super::{
    Consumer, Drain, Emit, Parts, RowSink, RowSource, RowTarget, ScanRequest, Sizes, Task, Turns,
};
use crate::io::{Source, TemporaryArray, TemporaryFile};
use crate::journal::{self, Channel, Piece, Record, Replica, Spread, replicated};
use crate::types::{
    Batch, DType, Error, ErrorKind, Region, Result, TypeName, field, lock, plain, position, volume,
};

/// Row-major arrays of one or two axes and equal lengths.
#[derive(Clone)]
pub(crate) struct ArrayColumns {
    arrays: Vec<Arc<dyn Source>>,
    schema: SchemaRef,
    /// The array of each column, and its place in a row of that.
    places: Vec<(usize, usize)>,
}

impl ArrayColumns {
    pub(crate) fn new(arrays: Vec<(Arc<dyn Source>, Vec<String>)>) -> Self {
        let (mut fields, mut places) = (Vec::new(), Vec::new());
        for (number, (array, names)) in arrays.iter().enumerate() {
            fields.extend(names.iter().map(|name| field(name, array.info().dtype.into())));
            places.extend((0..names.len()).map(|place| (number, place)));
        }
        let arrays = arrays.into_iter().map(|(array, _)| array).collect();
        Self { arrays, schema: Arc::new(Schema::new(fields)), places }
    }

    fn rows(&self) -> usize {
        self.arrays.first().map_or(0, |array| array.info().shape[0])
    }

    fn row_bytes(&self) -> usize {
        self.arrays
            .iter()
            .map(|array| volume(&array.info().shape[1..]) * array.info().dtype.size())
            .sum()
    }
}

impl RowSource for ArrayColumns {
    fn name(&self) -> String {
        "arrays".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn size_hint(&self) -> usize {
        self.rows() * self.row_bytes()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let places =
            request.columns.iter().map(|it| Ok(self.places[position(&self.schema, it.name())?]));
        let rows_in = |bytes: usize| (bytes / self.row_bytes().max(1)).max(1);
        let (batch_rows, part_rows) =
            (rows_in(request.sizes.batch_bytes), rows_in(request.sizes.part_bytes));
        Ok(Arc::new(ArrayScan {
            table: self.clone(),
            places: places.collect::<Result<_>>()?,
            batch_rows,
            part_rows,
        }))
    }
}

struct ArrayScan {
    table: ArrayColumns,
    places: Vec<(usize, usize)>,
    batch_rows: usize,
    part_rows: usize,
}

impl ArrayScan {
    fn batch(&self, start: usize, rows: usize) -> Result<Batch> {
        let mut blocks: Vec<Option<MutableBuffer>> =
            self.table.arrays.iter().map(|_| None).collect();
        let columns = self.places.iter().map(|&(number, place)| {
            let (array, block) = (&self.table.arrays[number], &mut blocks[number]);
            let (dtype, mut region) = (array.info().dtype, Region::whole(&array.info().shape));
            (region.start[0], region.len[0]) = (start, rows);
            let block = match block {
                Some(block) => block,
                None => {
                    let block = block
                        .insert(MutableBuffer::from_len_zeroed(region.volume() * dtype.size()));
                    array.read(&region, block, &mut [])?;
                    block
                }
            };
            let mut values = MutableBuffer::from_len_zeroed(rows * dtype.size());
            copy_every(
                &block[place * dtype.size()..],
                region.volume() / rows,
                &mut values,
                1,
                dtype,
            );
            if dtype == DType::Bool {
                return Ok(Arc::new(BooleanArray::new(
                    BooleanBuffer::collect_bool(rows, |row| values[row] != 0),
                    None,
                )) as ArrayRef);
            }
            Ok(make_array(
                ArrayData::builder(dtype.into()).len(rows).add_buffer(values.into()).build()?,
            ))
        });
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows))
    }
}

impl Parts for ArrayScan {
    fn count(&self) -> usize {
        self.table.rows().div_ceil(self.part_rows).max(1)
    }

    fn heap_bytes(&self) -> usize {
        2 * self.batch_rows * self.table.row_bytes()
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let end = self.table.rows().min((task.number + 1) * self.part_rows);
        let mut starts = (task.number * self.part_rows..end).step_by(self.batch_rows);
        starts.try_for_each(|start| emit(self.batch(start, self.batch_rows.min(end - start))?))
    }
}

/// Copies every `from_step`th element to every `to_step`th place.
fn copy_every(from: &[u8], from_step: usize, to: &mut [u8], to_step: usize, dtype: DType) {
    fn sized<const N: usize>(from: &[u8], from_step: usize, to: &mut [u8], to_step: usize) {
        let places = to.as_chunks_mut::<N>().0.iter_mut().step_by(to_step);
        places
            .zip(from.as_chunks::<N>().0.iter().step_by(from_step))
            .for_each(|(to, from)| *to = *from);
    }
    let copy = [sized::<1>, sized::<2>, sized::<4>, sized::<8>][dtype.size().ilog2() as usize];
    copy(from, from_step, to, to_step);
}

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
