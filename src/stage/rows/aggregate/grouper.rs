//! The table that all tasks share, cut by hash into shards so that several can update it at once.
//!
//! A shard that outgrows its allowance sends its states to the exchange and starts again empty. Tasks
//! reach a shard in order, so when that happens does not depend on the threads, and the exchange
//! has each group's states in the order of their rows.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::results::Results;
use super::{Nowhere, partitions, run_bytes, slice_bytes};
use crate::io::lock;
use crate::io::rows::{Emit, Parts, Sizes, Task};
use crate::kernel::rows::aggregate::{Groups, Recipe};
use crate::stage::rows::room::Kept;
use crate::stage::rows::{Room, Rounds};
use crate::store::{Exchange, Scatterer};
use crate::types::Result;

/// More would make each batch's share of a shard too short to be worth a call.
const MOST_SHARDS: usize = 32;
/// Wide rows come in short batches, so they get fewer shards: enough for this many rows each.
const LEAST_SHARD_ROWS: usize = 64;
const WIDE_SHARDS: usize = 4;
/// An allowance is not cut into shards smaller than this.
const LEAST_SHARD_BYTES: usize = 128 << 10;
/// Keeps ids, and offsets into a shard's text, within 31 bits.
const MOST_SHARD_BYTES: usize = 512 << 20;

pub(super) struct Grouper {
    pub(super) recipe: Arc<Recipe>,
    room: Room,
    /// Its share while rows come. The results have all that the room gives a task.
    pub(super) sizes: Sizes,
    pub(super) shards: Vec<Mutex<Shard>>,
    /// What a shard may hold between turns.
    shard_bytes: usize,
    kept: Mutex<Option<Kept>>,
    /// Each shard has as many of its partitions.
    exchange: Arc<Exchange>,
    /// How many tasks all rounds so far have had.
    pub(super) tasks: AtomicUsize,
}

pub(super) struct Shard {
    pub(super) groups: Groups,
    has_overflowed: bool,
}

impl Grouper {
    pub(super) fn new(recipe: Recipe, room: &Room, sizes: Sizes) -> Result<Arc<Self>> {
        let recipe = Arc::new(recipe);
        let most = MOST_SHARD_BYTES.saturating_mul(MOST_SHARDS);
        let mut allowance = if recipe.keys.is_empty() { 0 } else { sizes.task_bytes.min(most) };
        let mut kept = room.keep(allowance)?;
        while kept.is_none() {
            allowance /= 2;
            kept = room.keep(allowance)?;
        }
        let batch_rows = sizes.batch_bytes / (size_of::<u64>() * recipe.columns.len().max(1));
        let worthwhile = (batch_rows / LEAST_SHARD_ROWS).clamp(WIDE_SHARDS, MOST_SHARDS);
        let count = 1 << (allowance / LEAST_SHARD_BYTES).clamp(1, worthwhile).ilog2();
        let shard =
            |_| Ok(Shard { groups: Groups::new(&recipe, count)?, has_overflowed: false }.into());
        let columns = recipe.keys.len() + recipe.group_bytes() / 16;
        let fanout = (Exchange::most_partitions(run_bytes(sizes), columns) / count).max(1);
        Ok(Arc::new(Self {
            shards: (0..count).map(shard).collect::<Result<_>>()?,
            recipe,
            room: room.clone(),
            sizes,
            shard_bytes: (allowance / count).min(MOST_SHARD_BYTES),
            kept: kept.into(),
            exchange: Exchange::new(&room.spill, count * fanout),
            tasks: AtomicUsize::new(0),
        }))
    }

    /// What a task needs in order to let a shard grow and overflow.
    pub(super) fn overflow_bytes(&self) -> usize {
        if self.recipe.keys.is_empty() {
            return 0;
        }
        let sizes = self.sizes;
        2 * (self.shard_bytes + slice_bytes(sizes)) + Scatterer::heap_bytes(run_bytes(sizes))
    }

    /// Where the states go that overflow in `task`, of a round that `earlier` tasks came before.
    pub(super) fn outlet<'a>(&'a self, task: Task<'a>, earlier: usize) -> Scatterer<'a> {
        self.tasks.fetch_max(earlier + task.count, Relaxed);
        let task = Task { number: earlier + task.number, count: earlier + task.count, ..task };
        Scatterer::new(&self.exchange, task, run_bytes(self.sizes))
    }

    /// Empties shard number `at` if it is over its allowance.
    pub(super) fn relieve(
        &self,
        at: usize,
        shard: &mut Shard,
        outlet: &mut Scatterer,
    ) -> Result<bool> {
        let is_over = shard.groups.bytes() > self.shard_bytes && !self.recipe.keys.is_empty();
        if is_over {
            self.overflow(at, shard, outlet)?;
        }
        Ok(is_over)
    }

    fn overflow(&self, at: usize, shard: &mut Shard, outlet: &mut Scatterer) -> Result<()> {
        for range in shard.groups.ranges(slice_bytes(self.sizes)) {
            let states = shard.groups.states(range)?;
            let mut partitions = partitions(&states, self.recipe.keys.len(), 0, self.fanout())?;
            let first = (at * self.fanout()) as u32;
            partitions.iter_mut().for_each(|partition| *partition += first);
            outlet.push(states, &partitions)?;
        }
        *shard =
            Shard { groups: Groups::new(&self.recipe, self.shards.len())?, has_overflowed: true };
        Ok(())
    }

    fn fanout(&self) -> usize {
        self.exchange.partitions() / self.shards.len()
    }

    /// The results, once every round has ended.
    pub(super) fn finish(self: &Arc<Self>, rounds: &dyn Rounds) -> Result<Arc<dyn Parts>> {
        if self.shards.iter().any(|shard| lock(shard).has_overflowed) {
            let earlier = self.tasks.load(Relaxed);
            rounds.run(
                Arc::new(Leftovers { grouper: Arc::clone(self), earlier }),
                Arc::new(Nowhere),
            )?;
        }
        let tables = self.shards.iter().map(|shard| {
            Ok(std::mem::replace(&mut lock(shard).groups, Groups::new(&self.recipe, 1)?))
        });
        let mut tables = tables.collect::<Result<Vec<_>>>()?;
        tables.retain(|table| table.len() > 0);
        *lock(&self.kept) = None;
        let kept = self.room.keep(tables.iter().map(Groups::bytes).sum())?;
        Ok(Arc::new(Results::new(&self.recipe, tables, kept, &self.exchange, self.room.sizes)))
    }
}

/// Sends what the shards that have overflowed still hold after the rest, a shard a task.
struct Leftovers {
    grouper: Arc<Grouper>,
    earlier: usize,
}

impl Parts for Leftovers {
    fn count(&self) -> usize {
        self.grouper.shards.len()
    }

    fn heap_bytes(&self) -> usize {
        self.grouper.overflow_bytes()
    }

    fn read(&self, task: Task, _: Emit) -> Result<()> {
        let shard = &mut *lock(&self.grouper.shards[task.number]);
        let mut outlet = self.grouper.outlet(task, self.earlier);
        if shard.has_overflowed {
            self.grouper.overflow(task.number, shard, &mut outlet)?;
        }
        outlet.finish()
    }
}
