//! Sorting.
//!
//! Each task stores its rows as sorted runs. [`split`] then cuts all runs at the same keys, and a part
//! of the result sorts the slices between two cuts. With a limit, a task keeps only the rows that come
//! before the last of the best that it has seen.

mod split;

use std::sync::Arc;

use super::partition::place;
use super::{Gather, Gathered, Room, Rounds};
use crate::io::rows::{Consumer, Drain, Emit, Parts, Spread, Task};
use crate::kernel::rows::order::Ranking;
pub(crate) use crate::kernel::rows::order::SortKey;
use crate::kernel::rows::pack::{Block, concat, take};
use crate::kernel::rows::scatter::invert;
use crate::store::Exchange;
use crate::types::pile::{Pile, Share, batch_bytes};
use crate::types::{Batch, Result};

/// A guess at how many parts read a run, by which it keeps a dictionary or not.
const RUN_READERS: usize = 64;
/// With a limit, fewer candidates than this are not worth a sort.
const CANDIDATE_ROWS: usize = 1024;
/// Rows, a copy of them and their ranking take this many times their share.
const COPIES: usize = 5;

/// Gives the columns at `outputs` of the first `limit` rows. Ties keep their order.
pub(crate) fn gather(
    keys: &[SortKey],
    outputs: &[usize],
    limit: Option<usize>,
    room: &Room,
) -> Result<Arc<dyn Gather>> {
    let mut columns = Vec::new();
    let mut store = |column| place(&mut columns, column);
    let keys = Vec::from_iter(keys.iter().map(|&key| SortKey { column: store(key.column), ..key }));
    let key_columns = (0..keys.iter().map(|key| key.column + 1).max().unwrap_or(0)).collect();
    let outputs = outputs.iter().map(|&column| store(column)).collect();
    let share =
        Share { bytes: room.sizes.part_bytes, row_bytes: Ranking::row_bytes(keys.len()) / 2 };
    let width = columns.len();
    let plan = Arc::new(Plan { keys, key_columns, outputs, width, share, room: room.clone() });
    let runs = Exchange::new(&room.spill, 1);
    Ok(Arc::new(Sort { plan, columns, limit: limit.unwrap_or(usize::MAX), runs }))
}

/// Positions are those in a run, whose first columns are the keys.
struct Plan {
    keys: Vec<SortKey>,
    key_columns: Vec<usize>,
    outputs: Vec<usize>,
    /// How many columns a run has.
    width: usize,
    /// The most that a run has, and what a part aims at.
    share: Share,
    room: Room,
}

impl Plan {
    fn order(&self, batch: &Batch) -> Result<Vec<u32>> {
        Ranking::new(batch, &self.keys)?.order()
    }

    /// The most that a part of the result weighs, unless it is one row.
    fn largest_part(&self) -> usize {
        2 * self.share.bytes
    }
}

struct Sort {
    plan: Arc<Plan>,
    /// The columns of the input that runs have.
    columns: Vec<usize>,
    limit: usize,
    runs: Arc<Exchange>,
}

impl Drain for Sort {
    fn heap_bytes(&self) -> usize {
        COPIES * self.plan.share.bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let writer = RunWriter { sort: self, task, bound: None };
        Ok(Box::new(Collector { writer, pile: Pile::new(self.plan.share) }))
    }
}

impl Gather for Sort {
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered> {
        let mut parts = Vec::new();
        split::split(self, rounds, &mut parts)?;
        Ok(Gathered::Rows(Arc::new(Sorted { plan: Arc::clone(&self.plan), parts })))
    }
}

struct Collector<'a> {
    writer: RunWriter<'a>,
    pile: Pile,
}

struct RunWriter<'a> {
    sort: &'a Sort,
    task: Task<'a>,
    /// A row that the task has seen enough others before, so no later row is wanted unless it is better.
    bound: Option<Ranking>,
}

impl Consumer for Collector<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Self { writer, pile } = self;
        let Sort { plan, columns, limit, .. } = writer.sort;
        let mut batch = batch.project(columns);
        if let Some(bound) = &writer.bound {
            batch = take(&batch, Ranking::new(&batch, &plan.keys)?.before(bound))?;
        }
        if batch.rows == 0 || *limit == 0 {
            return Ok(());
        }
        pile.push(batch, &mut |batches| writer.put(batches))?;
        if pile.rows() >= limit.saturating_mul(2).max(CANDIDATE_ROWS) {
            let best = writer.best(pile.take())?;
            pile.push(best, &mut |batches| writer.put(batches))?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.pile.flush(&mut |batches| self.writer.put(batches))
    }
}

impl RunWriter<'_> {
    /// The first rows of more than the limit, in order.
    fn best(&mut self, batches: Vec<Batch>) -> Result<Batch> {
        let Sort { plan, limit, .. } = self.sort;
        let all = concat(batches)?;
        let mut order = plan.order(&all)?;
        order.truncate(*limit);
        let last = take(&all.project(&plan.key_columns), vec![order[limit - 1]])?;
        self.bound = Some(Ranking::new(&last.plain()?, &plan.keys)?);
        take(&all, order)
    }

    fn put(&mut self, batches: Vec<Batch>) -> Result<()> {
        let Sort { plan, limit, runs, .. } = self.sort;
        let block = if batches.iter().map(|batch| batch.rows).sum::<usize>() > *limit {
            Block::new(vec![self.best(batches)?], None, 1)?
        } else {
            let keys = batches.iter().map(|batch| batch.project(&plan.key_columns));
            let places = invert(&plan.order(&concat(keys.collect())?)?);
            Block::new(batches, Some(&places), RUN_READERS)?
        };
        let starts = [0, block.rows];
        runs.put(self.task, block, &starts).map(drop)
    }
}

/// The slices of some runs between two cuts.
struct Part {
    runs: Arc<Exchange>,
    partition: usize,
    /// How many of its first rows are wanted.
    rows: usize,
}

struct Sorted {
    plan: Arc<Plan>,
    parts: Vec<Part>,
}

impl Parts for Sorted {
    fn count(&self) -> usize {
        self.parts.len().max(1)
    }

    fn heap_bytes(&self) -> usize {
        let weights = self.parts.iter().map(|part| {
            let extent = part.runs.extent(part.partition);
            self.plan.share.weigh(extent.rows, extent.bytes)
        });
        let largest = weights.max().unwrap_or(0);
        (COPIES - 1) * largest + self.plan.share.bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let Some(Part { runs, partition, rows }) = self.parts.get(task.number) else {
            return Ok(());
        };
        let all = runs
            .read_whole(*partition, Share { bytes: self.plan.largest_part(), ..self.plan.share })?;
        let order = self.plan.order(&all)?;
        let all = all.project(&self.plan.outputs);
        let batch_rows =
            all.rows * self.plan.room.sizes.batch_bytes / batch_bytes(&all).max(all.rows);
        order[..*rows].chunks(batch_rows.max(1)).try_for_each(|rows| emit(take(&all, rows.into())?))
    }
}
