//! A join whose build side stays in memory, while the probe side streams past it in order.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, UInt32Array};
use arrow_buffer::BooleanBufferBuilder;

use super::probe::{Marks, Prober};
use super::table::{self, Index, Shard, Table};
use super::{BUILD, PROBE, Plan};
use crate::io::rows::{Consumer, Spread, Task, Turns};
use crate::journal::{Channel, Piece, Record, Replica, decode, encode, replicated};
use crate::kernel::rows::keys::shard_rows;
use crate::kernel::rows::pack::Block;
use crate::stage::rows::partition::for_each;
use crate::stage::rows::room::Kept;
use crate::stage::rows::{Gathered, Operator, Rounds};
use crate::store::{Exchange, Extent, Scatterer};
use crate::types::{Batch, Result, lock};

/// Sharding slows every lookup, so a task indexes this much alone if its share allows: two million integers.
const SHARD_BYTES: usize = 256 << 20;
/// With more, a batch has too few rows for each.
const MOST_SHARDS: usize = 16;

pub(super) fn through(
    plan: &Arc<Plan>,
    rows: &Arc<Exchange>,
    kept: Kept,
    rounds: &dyn Rounds,
) -> Result<Gathered> {
    let (plan, table) = (Arc::clone(plan), Arc::new((build(plan, rows, rounds)?, kept)));
    Ok(Gathered::Through(Box::new(move || {
        let (marks, turns) = (Marks::new(&table.0, plan.wanted), Turns::default());
        let found = replicated(|channel| Found { channel, lists: Mutex::default() });
        Box::new(Join { plan: Arc::clone(&plan), table: Arc::clone(&table), marks, turns, found })
    })))
}

/// Builds each shard and joins each column in a task of its own. Every process of a job does so.
fn build(plan: &Arc<Plan>, rows: &Arc<Exchange>, rounds: &dyn Rounds) -> Result<Table> {
    let (count, sizes) = (rows.extent(0).rows, plan.room.sizes);
    if count == 0 {
        return Table::of(plan, BUILD, Vec::new());
    }
    let index_bytes = table::peak_bytes(&plan.types, Extent { rows: count, bytes: 0 }, 0);
    let shard_bytes = SHARD_BYTES.min(sizes.task_bytes / 2);
    let shards = 1 << (index_bytes / shard_bytes).clamp(1, MOST_SHARDS).ilog2();
    let sharded = (shards > 1).then(|| shard(plan, rows, shards, rounds)).transpose()?;

    let built = Arc::<Mutex<(Numbered<Index>, Numbered<ArrayRef>)>>::default();
    let (tasks, work) = (shards + plan.sides[BUILD].outputs.len(), {
        let (plan, rows, built) = (Arc::clone(plan), Arc::clone(rows), Arc::clone(&built));
        move |task: Task| {
            match task.number.checked_sub(shards) {
                None => {
                    let index = index(&plan, &rows, sharded.as_deref(), task)?;
                    lock(&built).0.push((task.number, index));
                }
                Some(output) => {
                    let position = [plan.sides[BUILD].outputs[output]];
                    let runs =
                        (0..rows.runs()).map(|run| rows.read_columns(run, &position)?.plain());
                    let column = Block::new(runs.collect::<Result<_>>()?, None, 1)?
                        .into_batch()?
                        .columns
                        .remove(0);
                    lock(&built).1.push((output, column));
                }
            }
            Ok(())
        }
    });
    for_each(rounds, Spread::Everywhere, tasks, 3 * sizes.part_bytes, work)?;
    let (indexes, columns) = std::mem::take(&mut *lock(&built));
    Ok(Table::new(BUILD, Batch::new(in_order(columns), count), in_order(indexes)))
}

type Numbered<T> = Vec<(usize, T)>;

fn in_order<T>(mut numbered: Numbered<T>) -> Vec<T> {
    numbered.sort_by_key(|&(number, _)| number);
    numbered.into_iter().map(|(_, item)| item).collect()
}

fn keys_of_run(plan: &Plan, rows: &Exchange, run: usize) -> Result<Batch> {
    let keys = &plan.sides[BUILD].keys;
    keys.convert(rows.read_columns(run, &keys.positions)?)
}

/// The keys of `rows` and then their numbers, with a partition a shard.
fn shard(
    plan: &Arc<Plan>,
    rows: &Arc<Exchange>,
    shards: usize,
    rounds: &dyn Rounds,
) -> Result<Arc<Exchange>> {
    let (sharded, run_bytes) = (rows.sibling(shards), plan.room.sizes.part_bytes);
    let counts = (0..rows.runs()).map(|run| rows.run_extent(run).rows as u32);
    let firsts =
        Vec::from_iter(counts.scan(0, |next, rows| Some(std::mem::replace(next, *next + rows))));
    let (plan, rows, out) = (Arc::clone(plan), Arc::clone(rows), Arc::clone(&sharded));
    let heap_bytes = Scatterer::heap_bytes(run_bytes) + 3 * run_bytes;
    for_each(rounds, Spread::Anywhere, rows.runs(), heap_bytes, move |task| {
        let (mut keys, first) = (keys_of_run(&plan, &rows, task.number)?, firsts[task.number]);
        let partitions = shard_rows(&keys.columns, keys.rows, shards)?;
        keys.columns.push(Arc::new(UInt32Array::from_iter_values(first..first + keys.rows as u32)));
        let mut runs = Scatterer::new(&out, task, run_bytes);
        runs.push(keys, &partitions)?;
        runs.finish()
    })?;
    Ok(sharded)
}

/// Of the shard that has the task's number.
fn index(plan: &Plan, rows: &Exchange, sharded: Option<&Exchange>, task: Task) -> Result<Index> {
    let source = sharded.unwrap_or(rows);
    let mut shard = Shard::new(&plan.types, source.partitions(), source.extent(task.number).rows)?;
    for run in 0..source.runs() {
        task.control.check()?;
        match sharded {
            None => shard.add(&keys_of_run(plan, rows, run)?)?,
            Some(sharded) => sharded.read_run(run, task.number, &mut |mut keys| {
                let numbers = keys.columns.remove(plan.types.len());
                shard.rows.extend_from_slice(numbers.as_primitive::<UInt32Type>().values());
                shard.add(&keys)
            })?,
        }
    }
    Ok(shard.finish())
}

struct Join {
    plan: Arc<Plan>,
    table: Arc<(Table, Kept)>,
    marks: Marks,
    /// The last task waits for the marks of the others.
    turns: Turns<()>,
    found: Arc<Found>,
}

/// The keys that each task of a job has found, as the steps between them. Only the last task reads them.
struct Found {
    channel: Channel,
    lists: Mutex<Vec<Piece>>,
}

impl Replica for Found {
    fn absorb(&self, record: Record) -> Result<()> {
        lock(&self.lists).push(record.body);
        Ok(())
    }
}

impl Found {
    fn record(&self, mut keys: BooleanBufferBuilder) -> Result<()> {
        let (keys, mut previous) = (keys.finish(), 0);
        let steps =
            keys.set_indices().map(|key| (key - std::mem::replace(&mut previous, key)) as u32);
        self.channel.record(&(), &encode(&Vec::from_iter(steps))?)
    }
}

impl Join {
    /// Whether the last task gives the rows of the table that no task has matched.
    fn has_lone_rows(&self) -> bool {
        self.plan.wanted.lone[BUILD].is_some()
    }

    /// Returns once the marks have the keys of all the tasks before the last.
    fn complete_marks(&self, last: Task) -> Result<()> {
        let lists = std::mem::take(&mut *lock(&self.found.lists));
        if lists.is_empty() {
            return self.turns.wait(last).map(drop);
        }
        lists.iter().try_for_each(|list| {
            let mut keys: Vec<u32> = decode(&list.to_vec()?)?;
            (1..keys.len()).for_each(|at| keys[at] += keys[at - 1]);
            self.marks.set(&keys);
            last.control.check()
        })
    }
}

impl Operator for Join {
    fn heap_bytes(&self) -> usize {
        let sizes = self.plan.room.sizes;
        // A bit a key, and the list that is made of them.
        let found = self.table.0.keys() / 8 + sizes.part_bytes;
        let is_recorded = self.has_lone_rows() && self.found.channel.is_open();
        Prober::heap_bytes(sizes) + if is_recorded { found } else { 0 }
    }

    fn spread(&self) -> Spread {
        if self.has_lone_rows() { Spread::AllButLast } else { Spread::Anywhere }
    }

    fn open<'a>(
        &'a self,
        task: Task<'a>,
        next: Box<dyn Consumer + 'a>,
    ) -> Result<Box<dyn Consumer + 'a>> {
        let table = &self.table.0;
        let mut prober = Prober::new(&self.plan, table, &self.marks, self.plan.wanted, task);
        if self.has_lone_rows() && self.found.channel.is_recording() {
            prober.found.insert(BooleanBufferBuilder::new(table.keys())).advance(table.keys());
        }
        Ok(Box::new(Joiner { join: self, prober, task, next }))
    }
}

struct Joiner<'a> {
    join: &'a Join,
    prober: Prober<'a>,
    task: Task<'a>,
    next: Box<dyn Consumer + 'a>,
}

impl Consumer for Joiner<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let batch = batch.project(&self.join.plan.sides[PROBE].columns);
        self.prober.push(batch, &mut |batch| self.next.push(batch))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let (join, task) = (self.join, self.task);
        if join.has_lone_rows() {
            if task.number + 1 == task.count {
                join.complete_marks(task)?;
                self.prober.finish(&mut |batch| self.next.push(batch))?;
            } else if let Some(keys) = self.prober.found.take() {
                join.found.record(keys)?;
            }
            join.turns.pass(task);
        }
        self.next.finish()
    }
}
