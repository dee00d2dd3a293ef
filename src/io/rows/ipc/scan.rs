//! Shares the record batches among tasks, and gives their rows in small batches.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_ipc::reader::read_dictionary;
use arrow_schema::FieldRef;

use super::body::{Body, Dictionaries, decoded_bytes, within};
use super::index::{Block, Index, malformed_message, message};
use crate::io::rows::conform::{conform, guarded};
use crate::io::rows::file::{REQUEST_WORTH_BYTES, Reads};
use crate::io::rows::portions::{MIN_ROW_BYTES, Portions, row_limit};
use crate::io::rows::sharing::{Lazy, Leases, for_each_file};
use crate::io::rows::{Emit, Parts, ScanRequest, Sizes, Task};
use crate::journal::Spread;
use crate::types::{Batch, Result, positions};

pub(super) struct Scan {
    index: Arc<Index>,
    fields: Vec<FieldRef>,
    roots: Vec<usize>,
    sizes: Sizes,
    /// Only this many of the first rows of a record batch are read.
    most_rows: usize,
    portions: Portions,
    heap_bytes: usize,
    needs_dictionaries: bool,
    dictionaries: Leases<Lazy<Dictionaries>>,
}

/// What it takes to read one record batch.
struct Measure {
    rows: usize,
    bytes: usize,
    parts: usize,
    heap_bytes: usize,
}

impl Scan {
    pub(super) fn new(index: &Arc<Index>, request: &ScanRequest) -> Result<Self> {
        let roots = positions(&index.columns.schema, request.columns.iter().map(|it| it.name()))?;
        let (file, sizes, most_rows) = (&index.file, request.sizes, row_limit(request));
        let needs_dictionaries = roots.iter().any(|&root| index.fields[root].has_dictionary);
        let measure = |number: usize| {
            let block = &index.batches[number];
            let reads = reads_for(index, block)?;
            let body = Body::new(index, &reads, block, &roots)?;
            let (rows, decoded) = (body.rows, body.decoded_bytes()?);
            let bytes = decoded.max(rows.saturating_mul(MIN_ROW_BYTES));
            let (parts, heap_bytes) = match sliced_bytes(&body, sizes, file.is_remote())? {
                Some(_) => {
                    // Each part reads all that views point into.
                    let viewed_bytes = body.viewed_bytes();
                    let parts = bytes / sizes.part_bytes.max(viewed_bytes.saturating_mul(4));
                    let parts = if most_rows < rows { 1 } else { parts.clamp(1, block.bytes()) };
                    (parts, viewed_bytes.saturating_add(3 * sizes.part_bytes))
                }
                None => (1, body.stored_bytes().saturating_add(decoded)),
            };
            Ok(Measure { rows, bytes, parts, heap_bytes })
        };
        let (mut measures, mut left) = (Vec::new(), most_rows);
        if most_rows == usize::MAX {
            measures = for_each_file(index.batches.len(), file.is_remote(), &measure)?;
        }
        while left > 0 && measures.len() < index.batches.len() {
            measures.push(measure(measures.len())?);
            left = left.saturating_sub(measures[measures.len() - 1].rows);
        }
        let is_one_part = needs_dictionaries && index.is_sequential;
        let units =
            measures.iter().map(|it| if is_one_part { (1, 0) } else { (it.parts, it.bytes) });
        let heap_bytes = measures.iter().map(|measure| measure.heap_bytes).max().unwrap_or(0);
        let dictionary_bytes = if needs_dictionaries { dictionary_bytes(index)? } else { 0 };
        let other_bytes = 2 * (sizes.batch_bytes + file.request_bytes());
        Ok(Self {
            index: index.clone(),
            fields: request.columns.clone(),
            sizes,
            most_rows,
            portions: Portions::new(units, sizes.part_bytes),
            heap_bytes: heap_bytes.saturating_add(dictionary_bytes).saturating_add(other_bytes),
            needs_dictionaries,
            dictionaries: Leases::default(),
            roots,
        })
    }

    /// Adds the dictionary messages in `blocks` to `dictionaries`.
    fn apply(&self, blocks: &[Block], dictionaries: &mut Dictionaries, task: Task) -> Result<()> {
        for block in blocks.iter().filter(|_| self.needs_dictionaries) {
            let bytes = Buffer::from_vec(self.index.file.read_range(block.start..block.body.end)?);
            task.control.count_read(bytes.len());
            let header_bytes = (block.body.start - block.start) as usize;
            let (message, body) = (message(&bytes[..header_bytes])?, bytes.slice(header_bytes));
            let batch = message.header_as_dictionary_batch().ok_or_else(malformed_message)?;
            read_dictionary(&body, batch, &self.index.stored, dictionaries, &message.version())?;
        }
        Ok(())
    }

    /// Reads `rows` of a batch that can be sliced, at most `most` at a time.
    fn read_slices(
        &self,
        body: &Body,
        mut rows: Range<usize>,
        most: usize,
        dictionaries: &Dictionaries,
        task: Task,
        emit: Emit,
    ) -> Result<()> {
        let mut step = most;
        while !rows.is_empty() {
            let next = rows.start..rows.end.min(rows.start + step);
            let slice = || body.slice(&next, self.sizes.part_bytes, dictionaries);
            step = match guarded(&self.index.file, None, slice)? {
                None => next.len() / 2,
                Some(columns) => {
                    self.emit_small(columns, next.len(), task, emit)?;
                    rows.start = next.end;
                    most.min(step * 2)
                }
            };
        }
        Ok(())
    }

    /// Gives the first `rows` rows of `columns`.
    fn emit_small(
        &self,
        mut columns: Vec<ArrayRef>,
        rows: usize,
        task: Task,
        emit: Emit,
    ) -> Result<()> {
        let convert = |column: ArrayRef, field: &FieldRef| {
            guarded(&self.index.file, Some(field.name()), || conform(column, field.data_type()))
        };
        let mut row_bytes = 0;
        for (column, field) in columns.iter_mut().zip(&self.fields) {
            // So that the batches share its values.
            if column.as_any_dictionary_opt().is_some() {
                *column = convert(column.clone(), field)?;
            }
            row_bytes += mean_bytes(column);
        }
        let step = (self.sizes.batch_bytes / row_bytes.max(MIN_ROW_BYTES)).max(1);
        for start in (0..rows).step_by(step) {
            task.control.check()?;
            let len = step.min(rows - start);
            let sliced = columns
                .iter()
                .zip(&self.fields)
                .map(|(it, field)| convert(it.slice(start, len), field));
            emit(Batch::new(sliced.collect::<Result<_>>()?, len))?;
        }
        Ok(())
    }
}

impl Parts for Scan {
    fn count(&self) -> usize {
        self.portions.count()
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn is_remote(&self) -> bool {
        self.index.file.is_remote()
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let (index, portion) = (&*self.index, self.portions.of(task.number));
        let mut pending = &index.dictionaries[..];
        let mut dictionaries = Dictionaries::new();
        if !index.is_sequential {
            dictionaries = self.dictionaries.take(0, self.count(), Lazy::default).get(
                self.is_remote(),
                || {
                    let mut all = Dictionaries::new();
                    guarded(&index.file, None, || self.apply(pending, &mut all, task)).map(|()| all)
                },
            )?;
            pending = &[];
        }
        for block in &index.batches[portion.units.clone()] {
            let earlier;
            (earlier, pending) =
                pending.split_at(pending.partition_point(|it| it.start < block.start));
            let reads = reads_for(index, block)?;
            let (sliced, body) = guarded(&index.file, None, || {
                self.apply(earlier, &mut dictionaries, task)?;
                let body = Body::new(index, &reads, block, &self.roots)?;
                Ok((sliced_bytes(&body, self.sizes, self.is_remote())?, body))
            })?;
            let rows = body.rows.min(self.most_rows);
            if let Some(bytes) = sliced {
                let step =
                    (slice_bytes(self.sizes, self.is_remote()) / bytes.div_ceil(body.rows)).max(1);
                self.read_slices(&body, portion.share(rows), step, &dictionaries, task, emit)?;
            } else if rows > 0 {
                let columns = guarded(&index.file, None, || body.whole(&dictionaries))?;
                self.emit_small(columns, rows, task, emit)?;
            }
            reads.report(task.control);
        }
        Ok(())
    }
}

fn slice_bytes(sizes: Sizes, is_remote: bool) -> usize {
    if is_remote { sizes.part_bytes } else { sizes.batch_bytes }
}

/// The size of a record batch that is read in slices. It has rows.
fn sliced_bytes(body: &Body, sizes: Sizes, is_remote: bool) -> Result<Option<usize>> {
    if !body.can_slice() || body.rows == 0 {
        return Ok(None);
    }
    let bytes = body.decoded_bytes()?.max(body.rows.saturating_mul(MIN_ROW_BYTES));
    Ok(Some(bytes).filter(|&bytes| bytes > slice_bytes(sizes, is_remote)))
}

/// A small remote message is fetched whole, in one request.
fn reads_for(index: &Index, block: &Block) -> Result<Arc<Reads>> {
    let is_fetched = index.file.is_remote() && block.bytes() <= REQUEST_WORTH_BYTES;
    Reads::fetching(&index.file, is_fetched.then_some(block.start..block.body.end).as_slice())
}

/// The most that the dictionaries take at one time, with a copy for joining or converting one.
fn dictionary_bytes(index: &Index) -> Result<usize> {
    let (mut sizes, mut most) = (HashMap::<i64, usize>::new(), 0usize);
    for block in &index.dictionaries {
        let header = index.file.read_range(block.start..block.body.start)?;
        let dictionary =
            message(&header)?.header_as_dictionary_batch().ok_or_else(malformed_message)?;
        let batch = dictionary.data().ok_or_else(malformed_message)?;
        let buffers = batch.buffers().into_iter().flatten();
        let buffers = buffers.map(|it| within(&block.body, it.offset() as u64, it.length() as u64));
        let buffers = buffers.collect::<Result<Vec<_>>>()?.into_iter();
        let bytes =
            decoded_bytes(&Reads::new(&index.file), buffers, batch.compression().is_some())?;
        let size = sizes.entry(dictionary.id()).or_default();
        *size = bytes.saturating_add(if dictionary.isDelta() { *size } else { 0 });
        most = most.max(sizes.values().copied().fold(0, usize::saturating_add));
    }
    Ok(most.saturating_mul(2))
}

/// What a row of `column` takes on average, once it is no dictionary.
fn mean_bytes(column: &ArrayRef) -> usize {
    match column.as_any_dictionary_opt() {
        Some(coded) => mean_bytes(coded.values()),
        None => column.to_data().get_slice_memory_size().unwrap_or(0).div_ceil(column.len().max(1)),
    }
}
