//! The exact quantiles of one column, whose values all go to an exchange.
//!
//! A partition that fits is sorted into its groups. One that does not is partitioned again, with its
//! commonest key set apart, since no hash would make that smaller. A group set apart, or the whole
//! column if there is no key, is searched by passes.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, UInt64Array};
use arrow_schema::{DataType, Schema};

use super::{partitions, run_bytes, slice_bytes, slices};
use crate::io::rows::{Consumer, Drain, Emit, Parts, Sizes, Spread, Task};
use crate::journal::{Replicated, State};
use crate::kernel::order::narrow::Tally;
use crate::kernel::rows::aggregate::rank::Quantiles;
use crate::kernel::rows::keys::{ABSENT, KeyTable, Memo};
use crate::kernel::rows::pack::take;
use crate::stage::rows::partition::for_each;
use crate::stage::rows::{Room, Rounds};
use crate::store::{Exchange, Extent, Scatterer};
use crate::types::pile::Share;
use crate::types::{Batch, Result};

/// Enough to keep every core busy, and few enough to keep the dictionaries of text keys.
const MOST_PARTITIONS: usize = 128;
/// Each task of a pass gives a tally, which every process of a job must read.
const MOST_PASS_TASKS: usize = 256;
/// What a row of a partition takes while it is sorted: its word, and the id of its group.
const ROW_BYTES: usize = 12;
/// The most that a row adds to a table of keys for each key column, without its text.
const KEY_BYTES: usize = 128;

pub(super) struct Ranker {
    quantiles: Quantiles,
    keys: Vec<usize>,
    key_types: Vec<DataType>,
    column: usize,
    exchange: Arc<Exchange>,
    /// Its share while rows come.
    intake: Sizes,
    sizes: Sizes,
}

impl Ranker {
    /// The last column of `input` is ranked, and the others are keys. It spills to the same file as
    /// `sibling`.
    pub(super) fn new(
        input: &Schema,
        quantiles: &[f64],
        room: &Room,
        intake: Sizes,
        sibling: Option<&Self>,
    ) -> Result<Self> {
        let column = input.fields().len() - 1;
        let keys = Vec::from_iter(0..column);
        let most = Exchange::most_partitions(run_bytes(intake), keys.len() + 1);
        let count = if keys.is_empty() { 1 } else { most.min(MOST_PARTITIONS) };
        let exchange = match sibling {
            Some(sibling) => sibling.exchange.sibling(count),
            None => Exchange::new(&room.spill, count),
        };
        Ok(Self {
            quantiles: Quantiles::new(quantiles, input.field(column).data_type())?,
            key_types: keys.iter().map(|&key| input.field(key).data_type().clone()).collect(),
            keys,
            column,
            exchange,
            intake,
            sizes: room.sizes,
        })
    }

    /// The keys of each group that has a value, followed by its quantiles.
    pub(super) fn finish(self: &Arc<Self>, rounds: &dyn Rounds) -> Result<Arc<dyn Parts>> {
        let filled =
            (0..self.exchange.partitions()).filter(|&at| self.exchange.extent(at).rows > 0);
        let mut ranked = Ranked { ranker: Arc::clone(self), filled: filled.collect(), whole: None };
        if self.keys.is_empty() && !ranked.filled.is_empty() {
            let Extent { rows, bytes } = self.exchange.extent(0);
            let share =
                Share { bytes: self.sizes.part_bytes.max(bytes / MOST_PASS_TASKS), row_bytes: 8 };
            let spans = self.exchange.spans(0, share)?;
            let mut pass = |empty| self.pass(spans.clone(), empty, rounds);
            let results = self.quantiles.by_passes(rows, self.tally_bytes(), &mut pass)?;
            ranked.whole = Some(self.quantiles.batch(Vec::new(), &results)?);
        }
        Ok(Arc::new(ranked))
    }

    /// One pass over a whole column, a span of runs a task.
    fn pass(&self, spans: Vec<Range<usize>>, empty: Tally, rounds: &dyn Rounds) -> Result<Tally> {
        let total = Replicated::new(Total(empty.clone()));
        let (exchange, out) = (Arc::clone(&self.exchange), Arc::clone(&total));
        let heap_bytes = 3 * self.tally_bytes() + run_bytes(self.sizes);
        for_each(rounds, Spread::Anywhere, spans.len(), heap_bytes, move |task| {
            out.change(tally(task, &exchange, spans[task.number].clone(), empty.clone())?)
        })?;
        Ok(total.lock().0.clone())
    }

    fn tally_bytes(&self) -> usize {
        (self.sizes.task_bytes / 8).min(32 << 20)
    }

    /// The most that the rows of a partition take while they are sorted. Its keys may take as much again.
    fn sorting_bytes(&self) -> usize {
        (self.sizes.task_bytes / 2).min(1 << 30)
    }

    /// Reads some columns of a partition, or all, in slices that add little to a table of keys.
    fn read(
        &self,
        task: Task,
        (exchange, at): (&Exchange, usize),
        columns: Option<&[usize]>,
        emit: Emit,
    ) -> Result<()> {
        for run in 0..exchange.runs() {
            task.control.check()?;
            let rows = exchange.rows_of(run, at)?;
            if !rows.is_empty() {
                let batch = exchange.read_rows(run, rows, columns)?;
                let row_bytes = KEY_BYTES * self.keys.len();
                slices(&batch, slice_bytes(self.sizes), row_bytes).try_for_each(&mut *emit)?;
            }
        }
        Ok(())
    }

    fn rank(
        &self,
        task: Task,
        partition: (&Exchange, usize),
        depth: u64,
        emit: Emit,
    ) -> Result<()> {
        let rows = partition.0.extent(partition.1).rows;
        if rows * ROW_BYTES > self.sorting_bytes() {
            return self.divide(task, partition, depth, emit);
        }
        let (mut table, mut ids) = (KeyTable::new(&self.key_types)?, Vec::with_capacity(rows));
        let is_full =
            |table: &KeyTable| table.bytes() > self.sorting_bytes() / 4 && table.len() > 1;
        self.read(task, partition, Some(&self.keys), &mut |batch| {
            if is_full(&table) {
                return Ok(());
            }
            let start = ids.len();
            ids.resize(start + batch.rows, 0);
            table.insert(&batch.columns, &mut Memo::default(), &mut ids[start..])
        })?;
        if ids.len() < rows {
            drop((table, ids));
            return self.divide(task, partition, depth, emit);
        }

        // Each group's start, which moves to its end as its words are placed.
        let mut places = vec![0; table.len()];
        ids.iter().for_each(|&id| places[id as usize] += 1);
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        let (mut sorted, mut ids) = (vec![0; rows], ids.into_iter());
        self.read(task, partition, Some(&[self.column]), &mut |batch| {
            for (&word, id) in words(&batch).iter().zip(&mut ids) {
                sorted[places[id as usize]] = word;
                places[id as usize] += 1;
            }
            Ok(())
        })?;
        let group_bytes = 16 * self.quantiles.len() + table.bytes() / table.len().max(1);
        let (step, mut start) = ((slice_bytes(self.sizes) / group_bytes).max(1), 0);
        for (first, ends) in (0..).step_by(step).zip(places.chunks(step)) {
            let mut results = Vec::new();
            for &end in ends {
                self.quantiles.of_slice(&mut sorted[start..end], &mut results);
                start = end;
            }
            emit(self.quantiles.batch(table.columns(first..first + ends.len())?, &results)?)?;
        }
        Ok(())
    }

    fn divide(
        &self,
        task: Task,
        partition: (&Exchange, usize),
        depth: u64,
        emit: Emit,
    ) -> Result<()> {
        let (keys, run_bytes) = (self.keys.len(), run_bytes(self.sizes));
        let extent = partition.0.extent(partition.1);
        let fanout = 4 * (extent.bytes + extent.rows * KEY_BYTES) / self.sorting_bytes().max(1);
        let fanout = fanout.clamp(2, Exchange::most_partitions(run_bytes, keys + 1));
        let (finer, apart) = (partition.0.sibling(fanout), partition.0.sibling(1));
        let mut to_finer = Scatterer::new(&finer, task, run_bytes);
        let mut to_apart = Scatterer::new(&apart, task, run_bytes);
        let mut commonest = KeyTable::new(&self.key_types)?;
        self.read(task, partition, None, &mut |batch| {
            let mut ids = vec![0; batch.rows];
            if commonest.len() == 0 {
                let key = self.commonest(&batch.columns[..keys], &mut ids)?;
                commonest.insert(&key, &mut Memo::default(), &mut [0])?;
            }
            commonest.find(&batch.columns[..keys], &mut Memo::default(), &mut ids)?;
            let its = words(&batch).iter().zip(&ids).filter(|(_, id)| **id != ABSENT);
            let its = UInt64Array::from(Vec::from_iter(its.map(|(&word, _)| word)));
            let others = (0..batch.rows as u32).filter(|&row| ids[row as usize] == ABSENT);
            let others = take(&batch, others.collect())?;
            if !its.is_empty() {
                to_apart.push(Batch::new(vec![Arc::new(its)], batch.rows - others.rows), &[])?;
            }
            let partitions = partitions(&others, keys, depth, fanout)?;
            if others.rows == 0 { Ok(()) } else { to_finer.push(others, &partitions) }
        })?;
        to_finer.finish()?;
        to_apart.finish()?;

        let count = apart.extent(0).rows;
        let results = self.quantiles.by_passes(count, self.tally_bytes(), &mut |empty| {
            tally(task, &apart, 0..apart.runs(), empty)
        })?;
        drop(apart);
        emit(self.quantiles.batch(commonest.columns(0..1)?, &results)?)?;
        (0..fanout).try_for_each(|at| self.rank(task, (&finer, at), depth + 1, emit))
    }

    /// The commonest row of `keys`. `ids` is scratch, with an entry a row.
    fn commonest(&self, keys: &[ArrayRef], ids: &mut [u32]) -> Result<Vec<ArrayRef>> {
        let mut table = KeyTable::new(&self.key_types)?;
        table.insert(keys, &mut Memo::default(), ids)?;
        let mut counts = vec![0; table.len()];
        ids.iter().for_each(|&id| counts[id as usize] += 1);
        let best = (0..counts.len()).max_by_key(|&id| counts[id]).unwrap_or(0);
        table.columns(best..best + 1)
    }
}

fn words(batch: &Batch) -> &[u64] {
    batch.columns[batch.columns.len() - 1].as_primitive::<UInt64Type>().values()
}

/// Adds some runs of an exchange that has one partition to `tally`.
fn tally(task: Task, exchange: &Exchange, runs: Range<usize>, mut tally: Tally) -> Result<Tally> {
    for run in runs {
        exchange.read_run(run, 0, &mut |batch| {
            tally.add(words(&batch), 0);
            task.control.check()
        })?;
    }
    Ok(tally)
}

impl Drain for Ranker {
    fn heap_bytes(&self) -> usize {
        Scatterer::heap_bytes(run_bytes(self.intake)) + slice_bytes(self.intake)
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let outlet = Scatterer::new(&self.exchange, task, run_bytes(self.intake));
        Ok(Box::new(Intake { ranker: self, outlet }))
    }
}

struct Intake<'a> {
    ranker: &'a Ranker,
    outlet: Scatterer<'a>,
}

impl Consumer for Intake<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Ranker { quantiles, keys, column, exchange, .. } = self.ranker;
        let rows = quantiles.ordered(batch.project(keys), &batch.columns[*column])?;
        let partitions = match keys.len() {
            0 => Vec::new(),
            keys => partitions(&rows, keys, 0, exchange.partitions())?,
        };
        if rows.rows == 0 { Ok(()) } else { self.outlet.push(rows, &partitions) }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.outlet.finish()
    }
}

struct Total(Tally);

impl State for Total {
    type Change = Tally;

    fn apply(&mut self, own: Tally) -> Result<()> {
        self.0.merge(own);
        Ok(())
    }
}

/// The quantiles, a partition a task.
struct Ranked {
    ranker: Arc<Ranker>,
    /// The partitions that have rows.
    filled: Vec<usize>,
    /// The one row of results, if there is no key.
    whole: Option<Batch>,
}

impl Parts for Ranked {
    fn count(&self) -> usize {
        self.filled.len().max(1)
    }

    fn heap_bytes(&self) -> usize {
        let Ranker { exchange, sizes, keys, .. } = &*self.ranker;
        let extents =
            self.filled.iter().filter(|_| !keys.is_empty()).map(|&at| exchange.extent(at));
        let most = extents.map(|it| 8 * (it.bytes + it.rows * KEY_BYTES * keys.len())).max();
        most.unwrap_or(0).min(sizes.task_bytes) + 4 * slice_bytes(*sizes)
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        match (&self.whole, self.filled.get(task.number)) {
            (Some(whole), _) => emit(whole.clone()),
            (None, Some(&at)) => self.ranker.rank(task, (&self.ranker.exchange, at), 1, emit),
            (None, None) => Ok(()),
        }
    }
}
