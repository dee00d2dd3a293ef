//! Batches of one side, looked up in a table of the other.
//!
//! The table's columns come out as dictionaries over its values, so nothing of them is copied.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use arrow_schema::DataType;

use super::table::Table;
use super::{BUILD, Lone, Plan, Wanted};
use crate::io::rows::{Emit, Sizes, Task};
use crate::kernel::rows::keys::{ABSENT, Memo, mark_nulls};
use crate::kernel::rows::pack::take;
use crate::types::pile::{Share, longest_row};
use crate::types::{Batch, Result};

/// A row counts as at least this, for its key and the numbers of its matches.
const ROW_BYTES: usize = 16;

/// Which keys of a table have been found.
pub(super) struct Marks(Vec<AtomicBool>);

impl Marks {
    /// None are kept unless the table's own rows are wanted.
    pub(super) fn new(table: &Table, wanted: Wanted) -> Self {
        let keys = if wanted.lone[table.side].is_some() { table.keys() } else { 0 };
        Self((0..keys).map(|_| AtomicBool::new(false)).collect())
    }

    /// The first key from `start` on that has not been found.
    pub(super) fn next_clear(&self, start: usize) -> Option<usize> {
        (start..self.0.len()).find(|&key| !self.0[key].load(Relaxed))
    }

    pub(super) fn set(&self, keys: &[u32]) {
        for mark in keys.iter().filter_map(|&key| self.0.get(key as usize)) {
            // Reading first leaves the line shared between cores.
            if !mark.load(Relaxed) {
                mark.store(true, Relaxed);
            }
        }
    }
}

pub(super) struct Prober<'a> {
    plan: &'a Plan,
    table: &'a Table,
    marks: &'a Marks,
    wanted: Wanted,
    task: Task<'a>,
    memos: Vec<Memo>,
    /// A batch of this many of the rows now being made cannot exceed the share, so it is not measured.
    safe_rows: usize,
    /// The keys that this task has found, if other processes must learn of them.
    pub(super) found: Option<BooleanBufferBuilder>,
}

impl<'a> Prober<'a> {
    pub(super) fn heap_bytes(sizes: Sizes) -> usize {
        8 * sizes.batch_bytes
    }

    pub(super) fn new(
        plan: &'a Plan,
        table: &'a Table,
        marks: &'a Marks,
        wanted: Wanted,
        task: Task<'a>,
    ) -> Self {
        Self { plan, table, marks, wanted, task, memos: Vec::new(), safe_rows: 0, found: None }
    }

    /// Gives the pairs and the lone rows of a batch of stored columns, in its order.
    pub(super) fn push(&mut self, batch: Batch, emit: Emit) -> Result<()> {
        let side = 1 - self.table.side;
        self.share().cut(batch, &mut |batch, bytes| {
            self.task.control.check()?;
            let sought = self.plan.sides[side].keys.of(&batch)?;
            let mut keys = self.table.find(&sought, &mut self.memos)?;
            mark_nulls(self.plan.unmatchable(&sought).as_ref(), ABSENT, &mut keys);
            self.marks.set(&keys);
            if let Some(found) = &mut self.found {
                let present = keys.iter().filter(|&&key| key != ABSENT);
                present.for_each(|&key| found.set_bit(key as usize, true));
            }
            let batch = batch.project(&self.plan.sides[side].outputs);
            let longest = longest_row(&batch)
                .zip(self.table.longest_row)
                .map(|(a, b)| (a + b).max(ROW_BYTES));
            self.safe_rows = longest.map_or(0, |bytes| self.share().bytes / bytes);
            let step = self.batch_rows(bytes / batch.rows);
            let step =
                if self.safe_rows >= step.div_ceil(4) { step.min(self.safe_rows) } else { step };
            match (self.wanted.pairs, self.wanted.lone[side]) {
                (false, None) => Ok(()),
                (false, Some(lone)) => {
                    let is_wanted = |key| (key == ABSENT) == (lone == Lone::Unmatched);
                    let (batch, mut rows) = select(batch, keys, is_wanted)?;
                    rows.fill(ABSENT);
                    self.emit_once_each(batch, &rows, step, emit)
                }
                (true, lone) if self.table.is_unique() => {
                    let (batch, mut rows) =
                        select(batch, keys, |key| key != ABSENT || lone.is_some())?;
                    rows.iter_mut().for_each(|key| *key = self.table.row(*key));
                    self.emit_once_each(batch, &rows, step, emit)
                }
                (true, lone) => self.fan_out(&batch, &keys, lone.is_some(), step, emit),
            }
        })
    }

    /// Gives the lone rows of the table, once every batch has been pushed.
    pub(super) fn finish(&self, emit: Emit) -> Result<()> {
        let Some(lone) = self.wanted.lone[self.table.side] else { return Ok(()) };
        let types = &self.plan.sides[1 - self.table.side].output_types;
        let step = self.batch_rows(types.len() * size_of::<u64>());
        let keys =
            (0..).zip(&self.marks.0).filter(|it| it.1.load(Relaxed) == (lone == Lone::Matched));
        let mut rows =
            keys.flat_map(|(key, _)| self.table.places(key)).map(|at| self.table.row(at));
        loop {
            let rows = Vec::from_iter(rows.by_ref().take(step));
            if rows.is_empty() {
                return Ok(());
            }
            self.emit(
                types.iter().map(|it| new_null_array(it, rows.len())).collect(),
                &rows,
                emit,
            )?;
        }
    }

    /// The most that a batch has, whether it comes in or goes out.
    fn share(&self) -> Share {
        Share { bytes: 2 * self.plan.room.sizes.batch_bytes, row_bytes: ROW_BYTES }
    }

    /// How many rows make a batch, if each has `row_bytes` beside those of the table.
    fn batch_rows(&self, row_bytes: usize) -> usize {
        let row_bytes = (row_bytes + self.table.row_bytes).max(ROW_BYTES);
        (self.plan.room.sizes.batch_bytes / row_bytes).max(1)
    }

    fn emit_once_each(&self, batch: Batch, rows: &[u32], step: usize, emit: Emit) -> Result<()> {
        // A batch that is only a little long stays whole.
        let step = rows.len().div_ceil(((rows.len() + step / 2) / step).max(1)).max(1);
        (rows.chunks(step).enumerate()).try_for_each(|(at, rows)| {
            self.emit(batch.slice(at * step, rows.len()).columns, rows, emit)
        })
    }

    fn fan_out(
        &self,
        batch: &Batch,
        keys: &[u32],
        keeps_unmatched: bool,
        step: usize,
        emit: Emit,
    ) -> Result<()> {
        let (mut own, mut rows) = (Vec::with_capacity(step), Vec::with_capacity(step));
        let mut flush = |own: &mut Vec<u32>, rows: &mut Vec<u32>| {
            let codes = codes(own);
            let columns = batch.columns.iter().map(|column| repeat(column, &codes));
            self.emit(columns.collect::<Result<_>>()?, rows, emit)?;
            own.clear();
            rows.clear();
            Ok(())
        };
        for (row, &key) in (0..).zip(keys) {
            let places = match key {
                ABSENT => 0..u32::from(keeps_unmatched),
                _ => self.table.places(key),
            };
            for place in places {
                own.push(row);
                rows.push(if key == ABSENT { ABSENT } else { self.table.row(place) });
                if rows.len() == step {
                    flush(&mut own, &mut rows)?;
                }
            }
        }
        if rows.is_empty() { Ok(()) } else { flush(&mut own, &mut rows) }
    }

    /// Gives `streamed` beside the table's `rows`, with nulls for those that are [`ABSENT`].
    fn emit(&self, streamed: Vec<ArrayRef>, rows: &[u32], emit: Emit) -> Result<()> {
        self.task.control.check()?;
        let (types, codes) = (&self.plan.sides[self.table.side].output_types, codes(rows));
        let held = types.iter().enumerate().map(|(at, data_type)| {
            match self.table.values.columns.get(at).filter(|_| !data_type.is_null()) {
                Some(values) => refer(values, &codes),
                None => new_null_array(data_type, rows.len()),
            }
        });
        let columns = match self.table.side {
            BUILD => streamed.into_iter().chain(held).collect(),
            _ => held.chain(streamed).collect(),
        };
        let batch = Batch::new(columns, rows.len());
        if batch.rows <= self.safe_rows {
            return emit(batch);
        }
        // The number of rows came from their mean size, and one that is repeated may be far longer.
        self.share().cut(batch, &mut |batch, _| emit(batch))
    }
}

/// The rows whose keys are wanted, and those keys.
fn select(
    batch: Batch,
    mut keys: Vec<u32>,
    is_wanted: impl Fn(u32) -> bool,
) -> Result<(Batch, Vec<u32>)> {
    if keys.iter().all(|&key| is_wanted(key)) {
        return Ok((batch, keys));
    }
    // Every row is written, so that no branch depends on the data.
    let (mut rows, mut count) = (vec![0; keys.len()], 0);
    for row in 0..keys.len() {
        let key = keys[row];
        (rows[count], keys[count]) = (row as u32, key);
        count += usize::from(is_wanted(key));
    }
    rows.truncate(count);
    keys.truncate(count);
    Ok((take(&batch, rows)?, keys))
}

/// Null where a row is [`ABSENT`].
fn codes(rows: &[u32]) -> Int32Array {
    let is_present = |at: usize| rows[at] != ABSENT;
    let nulls = rows.contains(&ABSENT).then(|| BooleanBuffer::collect_bool(rows.len(), is_present));
    let codes = rows.iter().map(|&row| (row as i32).max(0));
    Int32Array::new(codes.collect(), nulls.map(NullBuffer::new))
}

/// `values` is no dictionary, and has every one of `codes` that is not null.
fn refer(values: &ArrayRef, codes: &Int32Array) -> ArrayRef {
    // SAFETY: the codes are numbers of rows of `values`.
    Arc::new(unsafe { DictionaryArray::<Int32Type>::new_unchecked(codes.clone(), values.clone()) })
}

/// The rows of `column` at `codes`, with no value copied.
fn repeat(column: &ArrayRef, codes: &Int32Array) -> Result<ArrayRef> {
    match column.data_type() {
        DataType::Null | DataType::Dictionary(..) => {
            Ok(arrow_select::take::take(column, codes, None)?)
        }
        _ => Ok(refer(column, codes)),
    }
}
