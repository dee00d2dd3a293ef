//! A join of two sides that are both cut into partitions by the hashes of their keys.
//!
//! A task makes a table of the smaller side of one partition. A partition of which neither side fits is
//! cut again with another hash. If that separates nothing, it has one key, and is joined in blocks.

use std::ops::Range;
use std::sync::Arc;

use super::probe::{Marks, Prober};
use super::table::{self, Table};
use super::{BUILD, Lone, PROBE, Plan, Wanted};
use crate::io::rows::{Consumer, Drain, Emit, Parts, Spread, Task};
use crate::kernel::rows::keys::hash_rows;
use crate::stage::rows::partition::Partition;
use crate::stage::rows::{Gather, Gathered, Rounds};
use crate::store::{Exchange, Extent, Scatterer};
use crate::types::pile::{Pile, Share};
use crate::types::{Batch, Error, Result};

/// The most that a task's table takes, in parts' worth of memory. Partitions aim at half of it.
const TABLE_PARTS: usize = 6;
/// The most that a task streams past its table, in the same unit.
const STREAMED_PARTS: usize = 4;
/// With fewer, a frequent key takes many passes to part from the others.
const FEWEST_PARTITIONS: usize = 16;
const ROW_BYTES: usize = size_of::<u64>();

/// Cuts the build side, and gathers the probe side in the same way.
pub(super) fn then(
    plan: &Arc<Plan>,
    rows: &Arc<Exchange>,
    rounds: &dyn Rounds,
) -> Result<Arc<dyn Gather>> {
    let count = plan.partitions(plan.table_bytes(rows.extent(0)));
    // A file of their own lets that of the uncut rows be freed.
    let [build, probe] = [(); 2].map(|()| Exchange::new(&plan.room.spill, count));
    cut(plan, BUILD, (rows, 0), &build, 0, rounds)?;
    let columns = plan.sides[PROBE].columns.clone();
    let cutter = Cutter { plan: Arc::clone(plan), side: PROBE, columns, out: probe, seed: 0 };
    Ok(Arc::new(Probe { cutter, build }))
}

impl Plan {
    fn table_bytes(&self, extent: Extent) -> usize {
        table::peak_bytes(&self.types, extent, extent.bytes)
    }

    fn largest_table(&self) -> usize {
        TABLE_PARTS * self.room.sizes.part_bytes
    }

    fn partitions(&self, table_bytes: usize) -> usize {
        let width = self.sides[BUILD].columns.len().max(self.sides[PROBE].columns.len());
        let most = Exchange::most_partitions(self.room.sizes.part_bytes, width);
        (2 * table_bytes).div_ceil(self.largest_table()).max(FEWEST_PARTITIONS).min(most)
    }

    /// Rows whose table is sure to fit: half of the room is for their bytes, and half for their number.
    fn block(&self) -> Share {
        let a_byte = self.table_bytes(Extent { rows: 0, bytes: 1 }) + 1;
        let a_row = self.table_bytes(Extent { rows: 1, bytes: 0 });
        Share { bytes: self.largest_table() / 2 / a_byte, row_bytes: a_row.div_ceil(a_byte) }
    }
}

/// Cuts one partition of stored rows into those of `out`.
fn cut(
    plan: &Arc<Plan>,
    side: usize,
    (rows, partition): (&Arc<Exchange>, usize),
    out: &Arc<Exchange>,
    seed: u64,
    rounds: &dyn Rounds,
) -> Result<()> {
    let sizes = plan.room.sizes;
    let share = Share { bytes: sizes.part_bytes, row_bytes: ROW_BYTES };
    let columns = (0..plan.sides[side].columns.len()).collect();
    let cutter = Cutter { plan: Arc::clone(plan), side, columns, out: Arc::clone(out), seed };
    rounds.run(Arc::new(Partition::new(rows, partition, share, sizes)?), Arc::new(cutter))
}

struct Cutter {
    plan: Arc<Plan>,
    side: usize,
    /// Where the stored columns are in the input.
    columns: Vec<usize>,
    out: Arc<Exchange>,
    seed: u64,
}

impl Drain for Cutter {
    fn heap_bytes(&self) -> usize {
        let sizes = self.plan.room.sizes;
        Scatterer::heap_bytes(sizes.part_bytes) + Prober::heap_bytes(sizes)
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let runs = Scatterer::new(&self.out, task, self.plan.room.sizes.part_bytes);
        Ok(Box::new(Cutting { cutter: self, runs, nulls: task.number }))
    }
}

struct Cutting<'a> {
    cutter: &'a Cutter,
    runs: Scatterer<'a>,
    /// Counts the rows with a null key. They match nothing, so they go to each partition in turn.
    nulls: usize,
}

impl Consumer for Cutting<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let Cutter { plan, side, columns, out, seed } = self.cutter;
        let share = Share { bytes: 2 * plan.room.sizes.batch_bytes, row_bytes: ROW_BYTES };
        let count = out.partitions();
        share.cut(batch.project(columns), &mut |batch, _| {
            let keys = plan.sides[*side].keys.of(&batch)?;
            let hashes = hash_rows(&keys.columns, keys.rows, *seed)?;
            let partition = |hash: &u64| (((hash >> 32) * count as u64) >> 32) as u32;
            let mut partitions = Vec::from_iter(hashes.iter().map(partition));
            if let Some(nulls) = plan.unmatchable(&keys) {
                for row in (!nulls.inner()).set_indices() {
                    self.nulls += 1;
                    partitions[row] = (self.nulls % count) as u32;
                }
            }
            self.runs.push(batch, &partitions)
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.runs.finish()
    }
}

struct Probe {
    cutter: Cutter,
    build: Arc<Exchange>,
}

impl Drain for Probe {
    fn heap_bytes(&self) -> usize {
        self.cutter.heap_bytes()
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        self.cutter.open(task)
    }
}

impl Gather for Probe {
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered> {
        let mut joined = Joined { plan: Arc::clone(&self.cutter.plan), jobs: Vec::new() };
        joined.add_all(&[Arc::clone(&self.build), Arc::clone(&self.cutter.out)], 0, rounds)?;
        Ok(Gathered::Rows(Arc::new(joined)))
    }
}

/// One part of the result.
#[derive(Clone)]
struct Job {
    sides: [Arc<Exchange>; 2],
    partition: usize,
    /// Those of each side that it reads.
    runs: [Range<usize>; 2],
    /// The side that becomes a table.
    held: usize,
    /// Whether that takes several tables, one after another. No lone rows of the other side are then wanted.
    is_in_blocks: bool,
    wanted: Wanted,
}

struct Joined {
    plan: Arc<Plan>,
    jobs: Vec<Job>,
}

impl Joined {
    /// Adds the jobs of every partition of sides that were cut with `seed`.
    fn add_all(
        &mut self,
        sides: &[Arc<Exchange>; 2],
        seed: u64,
        rounds: &dyn Rounds,
    ) -> Result<()> {
        let (plan, count) = (Arc::clone(&self.plan), sides[BUILD].partitions());
        let is_used = |&at: &usize| sides.iter().any(|side| side.extent(at).rows > 0);
        let used = Vec::from_iter((0..count).filter(is_used));
        for &partition in &used {
            let bytes = sides.each_ref().map(|side| plan.table_bytes(side.extent(partition)));
            let held = if bytes[BUILD] <= bytes[PROBE] { BUILD } else { PROBE };
            let runs = sides.each_ref().map(|side| 0..side.runs());
            let is_in_blocks = bytes[held] > plan.largest_table();
            let job = Job {
                sides: sides.clone(),
                partition,
                runs,
                held,
                is_in_blocks,
                wanted: plan.wanted,
            };
            if !is_in_blocks {
                self.add_whole(job)?;
            } else if used.len() == 1 {
                self.add_blocks(job)?;
            } else {
                let count = plan.partitions(bytes[held]);
                let finer = sides.each_ref().map(|side| side.sibling(count));
                for side in [BUILD, PROBE] {
                    cut(&plan, side, (&sides[side], partition), &finer[side], seed + 1, rounds)?;
                }
                self.add_all(&finer, seed + 1, rounds)?;
            }
        }
        Ok(())
    }

    /// Adds a job whose table fits, as several if the other side is long.
    fn add_whole(&mut self, mut job: Job) -> Result<()> {
        let (held, streamed) = (job.held, 1 - job.held);
        let is_empty = job.sides[held].extent(job.partition).rows == 0;
        if is_empty && job.wanted.lone[streamed] != Some(Lone::Unmatched) {
            return Ok(());
        }
        let bytes = STREAMED_PARTS * self.plan.room.sizes.part_bytes;
        let share = Share { bytes, row_bytes: ROW_BYTES };
        let spans = job.sides[streamed].spans(job.partition, share)?;
        if spans.len() > 1 && job.wanted.lone[held].is_some() {
            self.jobs.push(Job { wanted: job.wanted.only_lone(held), ..job.clone() });
            job.wanted.lone[held] = None;
        }
        self.add_spans(job, streamed, spans);
        Ok(())
    }

    /// Adds a job whose table does not fit. Which rows of a side are lone shows only while it is the one held.
    fn add_blocks(&mut self, job: Job) -> Result<()> {
        for held in [BUILD, PROBE] {
            let wanted = Wanted {
                pairs: job.wanted.pairs && held == job.held,
                ..job.wanted.only_lone(held)
            };
            let spans = job.sides[held].spans(job.partition, self.plan.block())?;
            self.add_spans(Job { held, wanted, ..job.clone() }, held, spans);
        }
        Ok(())
    }

    fn add_spans(&mut self, mut job: Job, side: usize, spans: Vec<Range<usize>>) {
        if job.wanted.pairs || job.wanted.lone != [None, None] {
            for span in spans {
                job.runs[side] = span;
                self.jobs.push(job.clone());
            }
        }
    }

    /// Joins some rows of the held side with the job's share of the other.
    fn join(&self, job: &Job, batches: Vec<Batch>, task: Task, emit: Emit) -> Result<()> {
        let table = Table::of(&self.plan, job.held, batches)?;
        let marks = Marks::new(&table, job.wanted);
        let mut prober = Prober::new(&self.plan, &table, &marks, job.wanted, task);
        let only_marks = !job.wanted.pairs && job.wanted.lone[1 - job.held].is_none();
        let mut clear = Some(0);
        let read = self.read_side(job, 1 - job.held, &mut |batch| {
            prober.push(batch, emit)?;
            clear = clear.and_then(|start| marks.next_clear(start));
            if only_marks && clear.is_none() { Err(Error::enough()) } else { Ok(()) }
        });
        // A task that only marks gives no rows meanwhile, so the stop is its own.
        match read {
            Err(error) if !(only_marks && error.is_enough() && clear.is_none()) => Err(error),
            _ => prober.finish(emit),
        }
    }

    fn read_side(&self, job: &Job, side: usize, emit: Emit) -> Result<()> {
        let bytes = self.plan.room.sizes.batch_bytes;
        job.sides[side].read_batches(job.runs[side].clone(), job.partition, bytes, emit)
    }
}

impl Wanted {
    fn only_lone(self, side: usize) -> Self {
        let mut lone = [None; 2];
        lone[side] = self.lone[side];
        Self { pairs: false, lone }
    }
}

impl Parts for Joined {
    fn count(&self) -> usize {
        self.jobs.len().max(1)
    }

    fn heap_bytes(&self) -> usize {
        let sizes = self.plan.room.sizes;
        let readers = 2 * (sizes.part_bytes + 3 * sizes.batch_bytes);
        self.plan.largest_table() + readers + Prober::heap_bytes(sizes)
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let Some(job) = self.jobs.get(task.number) else { return Ok(()) };
        let whole = Share { bytes: usize::MAX, row_bytes: 0 };
        let mut pile = Pile::new(if job.is_in_blocks { self.plan.block() } else { whole });
        self.read_side(job, job.held, &mut |batch| {
            pile.push(batch, &mut |block| self.join(job, block, task, emit))
        })?;
        self.join(job, pile.take(), task, emit)
    }
}
