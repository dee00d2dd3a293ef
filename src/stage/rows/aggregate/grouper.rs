//! The table that all tasks share, cut by hash into shards so that several can update it at once.
//!
//! A shard that outgrows its allowance sends its states to its exchange and starts again empty. Tasks
//! reach a shard in order, so when that happens does not depend on the threads, and the exchange
//! has each group's states in the order of their rows. In a job they leave a [`Backlog`] instead.
//!
//! A large shard lets the rows of several tasks wait while memory allows, so that it is brought into
//! the cache once for them all. That changes neither the pieces that it gets nor their order.

use std::sync::{Arc, Mutex};

use super::backlog::{self, Backlog};
use super::results::{Resident, Results};
use super::{SCRATCH_BYTES, partitions, run_bytes, slice_bytes, slices};
use crate::io::rows::{Parts, Sizes, Spread, Task};
use crate::journal;
use crate::kernel::rows::aggregate::{Groups, Recipe};
use crate::kernel::rows::keys::Memo;
use crate::stage::rows::partition::for_each;
use crate::stage::rows::room::Kept;
use crate::stage::rows::{Room, Rounds};
use crate::store::{Allowed, Exchange, Scatterer};
use crate::types::{Batch, Result, lock};

/// More would make each run's share of a shard too short to be worth a call.
const MOST_SHARDS: usize = 64;
/// Wide rows come in short batches, so they get fewer shards: enough for this many rows each.
const LEAST_SHARD_ROWS: usize = 64;
const WIDE_SHARDS: usize = 4;
/// An allowance is not cut into shards smaller than this.
const LEAST_SHARD_BYTES: usize = 128 << 10;
/// Keeps ids, and offsets into a shard's text, within 31 bits.
const MOST_SHARD_BYTES: usize = 512 << 20;
/// Shards that together are smaller stay in the cache from task to task.
const NEAR_BYTES: usize = 4 << 20;
/// How many deliveries wait at most, and how many times the size of the table.
const MOST_WAITING: usize = 16;
const WAITING_TABLES: usize = 2;

pub(super) struct Grouper {
    pub(super) recipe: Arc<Recipe>,
    pub(super) room: Room,
    /// Its share while rows come. The results have all that the room gives a task.
    pub(super) sizes: Sizes,
    pub(super) shards: Vec<Mutex<Shard>>,
    /// What a shard may hold between turns.
    shard_bytes: usize,
    kept: Mutex<Option<Kept>>,
    /// One a shard, for its overflow.
    exchanges: Vec<Arc<Exchange>>,
    /// One a round, in a job.
    backlogs: Mutex<Vec<Arc<Backlog>>>,
}

pub(super) struct Shard {
    pub(super) groups: Groups,
    has_overflowed: bool,
    waiting: Vec<Arc<Delivery>>,
}

/// What a task brings to the shards at once.
#[derive(Default)]
pub(super) struct Delivery {
    /// Rows or states in the order of their shards, and where those of each start.
    pub(super) runs: Vec<(Content, Batch, Vec<usize>)>,
    pub(super) bytes: usize,
    /// With this it may outlive its task.
    pub(super) allowed: Option<Allowed>,
}

impl Shard {
    pub(super) fn new(recipe: &Arc<Recipe>, shards: usize) -> Result<Self> {
        Ok(Self {
            groups: Groups::new(recipe, shards)?,
            has_overflowed: false,
            waiting: Vec::new(),
        })
    }
}

/// What the rows are that go to a table.
#[derive(Clone)]
pub(super) enum Content {
    Input,
    /// Keys, and a value for each of these states.
    Fed(Vec<usize>),
    /// Those of another table.
    States,
}

impl Content {
    pub(super) fn add(&self, groups: &mut Groups, rows: &Batch, memo: &mut Memo) -> Result<()> {
        match self {
            Self::Input => groups.add(rows, memo),
            Self::Fed(states) => groups.feed(states, rows, memo),
            Self::States => groups.merge(rows, memo),
        }
    }
}

impl Grouper {
    pub(super) fn new(recipe: Recipe, room: &Room, sizes: Sizes) -> Result<Arc<Self>> {
        let recipe = Arc::new(recipe);
        let most = MOST_SHARD_BYTES.saturating_mul(MOST_SHARDS);
        let wanted = if recipe.keys.is_empty() { 0 } else { sizes.task_bytes.min(most) };
        let kept = room.keep_up_to(wanted)?;
        let allowance = kept.bytes();
        let batch_rows = sizes.batch_bytes / (size_of::<u64>() * recipe.columns.len().max(1));
        let worthwhile = (batch_rows / LEAST_SHARD_ROWS).clamp(WIDE_SHARDS, MOST_SHARDS);
        let count = 1 << (allowance / LEAST_SHARD_BYTES).clamp(1, worthwhile).ilog2();
        let shard = |_| Shard::new(&recipe, count).map(Mutex::new);
        let columns = recipe.keys.len() + recipe.group_bytes() / 16;
        let fanout = (Exchange::most_partitions(run_bytes(sizes), columns) / count).max(1);
        let file = Exchange::new(&room.spill, 1);
        Ok(Arc::new(Self {
            shards: (0..count).map(shard).collect::<Result<_>>()?,
            recipe,
            room: room.clone(),
            sizes,
            shard_bytes: (allowance / count).min(MOST_SHARD_BYTES),
            kept: Some(kept).into(),
            exchanges: (0..count).map(|_| file.sibling(fanout)).collect(),
            backlogs: Mutex::default(),
        }))
    }

    /// What a task needs in order to let a shard grow and overflow.
    pub(super) fn overflow_bytes(&self) -> usize {
        if self.recipe.keys.is_empty() {
            return 0;
        }
        let sizes = self.sizes;
        2 * (self.shard_bytes + 2 * slice_bytes(sizes)) + Scatterer::heap_bytes(run_bytes(sizes))
    }

    /// An empty exchange that spills to the file of the shards.
    pub(super) fn sibling(&self, partitions: usize) -> Arc<Exchange> {
        self.exchanges[0].sibling(partitions)
    }

    /// Where the tasks of the next round leave their rows, if they are those of a job.
    pub(super) fn open_backlog(&self, content: &Content) -> Option<Arc<Backlog>> {
        journal::role()?;
        let backlog =
            Arc::new(Backlog::new(content.clone(), &self.exchanges[0], self.shards.len()));
        lock(&self.backlogs).push(Arc::clone(&backlog));
        Some(backlog)
    }

    /// Gives a delivery to shard number `at`, in the task's turn.
    pub(super) fn receive(&self, at: usize, delivery: &Arc<Delivery>, task: Task) -> Result<()> {
        let shard = &mut *lock(&self.shards[at]);
        shard.waiting.push(Arc::clone(delivery));
        let bytes = shard.groups.bytes() * self.shards.len();
        let most = (WAITING_TABLES * bytes).min(self.sizes.task_bytes) / delivery.bytes.max(1);
        let may_wait = bytes > NEAR_BYTES && delivery.allowed.is_some();
        let period = if may_wait { 1 << most.clamp(1, MOST_WAITING).ilog2() } else { 1 };
        // Each task does the work of other shards than the one before it.
        if shard.waiting.len() >= period || (task.number + at).is_multiple_of(period) {
            self.add_waiting(at, shard, task)?;
        }
        Ok(())
    }

    fn add_waiting(&self, at: usize, shard: &mut Shard, task: Task) -> Result<()> {
        for delivery in std::mem::take(&mut shard.waiting) {
            for (content, batch, starts) in
                delivery.runs.iter().filter(|it| it.2[at] < it.2[at + 1])
            {
                let share = batch.slice(starts[at], starts[at + 1] - starts[at]);
                self.add(at, shard, (content, &share), task)?;
            }
        }
        Ok(())
    }

    /// Adds its share of a run to shard number `at`, and empties it whenever it is over its allowance.
    pub(super) fn add(
        &self,
        at: usize,
        shard: &mut Shard,
        (content, rows): (&Content, &Batch),
        task: Task,
    ) -> Result<()> {
        let (mut memo, row_bytes) = (Memo::default(), SCRATCH_BYTES + self.recipe.group_bytes());
        for rows in slices(rows, slice_bytes(self.sizes), row_bytes) {
            task.control.check()?;
            content.add(&mut shard.groups, &rows, &mut memo)?;
            if shard.groups.bytes() > self.shard_bytes && !self.recipe.keys.is_empty() {
                memo = Memo::default();
                self.overflow(at, shard, task)?;
            }
        }
        Ok(())
    }

    /// Empties a shard that has overflowed before, once it has all its rows.
    pub(super) fn send_leftovers(&self, at: usize, shard: &mut Shard, task: Task) -> Result<()> {
        if shard.has_overflowed { self.overflow(at, shard, task) } else { Ok(()) }
    }

    fn overflow(&self, at: usize, shard: &mut Shard, task: Task) -> Result<()> {
        // The runs of one shard come in order, whichever tasks put them.
        let (exchange, task) = (&self.exchanges[at], Task { number: 0, ..task });
        let mut outlet = Scatterer::new(exchange, task, run_bytes(self.sizes));
        for range in shard.groups.ranges(slice_bytes(self.sizes)) {
            let states = shard.groups.states(range)?;
            let partitions = partitions(&states, self.recipe.keys.len(), 0, exchange.partitions())?;
            outlet.push(states, &partitions)?;
        }
        *shard = Shard { has_overflowed: true, ..Shard::new(&self.recipe, self.shards.len())? };
        outlet.finish()
    }

    /// The results, once every round has ended.
    pub(super) fn finish(self: &Arc<Self>, rounds: &dyn Rounds) -> Result<Arc<dyn Parts>> {
        let backlogs = std::mem::take(&mut *lock(&self.backlogs));
        let resident = match backlogs.is_empty() {
            true => self.take_tables(rounds)?,
            false => backlog::merge(self, backlogs, rounds)?,
        };
        *lock(&self.kept) = None;
        // Stored results count as their tables would, so that later plans are those of one machine.
        let kept = self.room.keep(resident.bytes())?;
        Ok(Arc::new(Results::new(&self.recipe, resident, kept, &self.exchanges, self.room.sizes)))
    }

    fn take_tables(self: &Arc<Self>, rounds: &dyn Rounds) -> Result<Resident> {
        if self.shards.iter().map(lock).any(|it| it.has_overflowed || !it.waiting.is_empty()) {
            let (grouper, count) = (Arc::clone(self), self.shards.len());
            for_each(rounds, Spread::Everywhere, count, self.overflow_bytes(), move |task| {
                let shard = &mut *lock(&grouper.shards[task.number]);
                grouper.add_waiting(task.number, shard, task)?;
                grouper.send_leftovers(task.number, shard, task)
            })?;
        }
        let tables = self.shards.iter().map(|shard| {
            Ok(std::mem::replace(&mut lock(shard).groups, Groups::new(&self.recipe, 1)?))
        });
        let mut tables = tables.collect::<Result<Vec<_>>>()?;
        tables.retain(|table| table.len() > 0);
        Ok(Resident::Tables(tables))
    }
}
