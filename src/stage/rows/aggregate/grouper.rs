//! The table that all tasks share, cut by hash into shards so that several can update it at once.
//!
//! A shard that outgrows its allowance sends its states to its exchange and starts again empty. Tasks
//! reach a shard in order, so when that happens does not depend on the threads, and the exchange
//! has each group's states in the order of their rows. In a job they leave a [`Backlog`] instead.

use std::sync::{Arc, Mutex};

use super::backlog::{self, Backlog};
use super::results::{Resident, Results};
use super::{partitions, run_bytes, slice_bytes};
use crate::io::rows::{Parts, Sizes, Spread, Task};
use crate::journal;
use crate::kernel::rows::aggregate::{Groups, Recipe};
use crate::kernel::rows::keys::Memo;
use crate::stage::rows::partition::for_each;
use crate::stage::rows::room::Kept;
use crate::stage::rows::{Room, Rounds};
use crate::store::{Exchange, Scatterer};
use crate::types::{Batch, Result, lock};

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
    /// One a shard, for its overflow.
    exchanges: Vec<Arc<Exchange>>,
    /// One a round, in a job.
    backlogs: Mutex<Vec<Arc<Backlog>>>,
}

pub(super) struct Shard {
    pub(super) groups: Groups,
    has_overflowed: bool,
}

impl Shard {
    pub(super) fn new(recipe: &Arc<Recipe>, shards: usize) -> Result<Self> {
        Ok(Self { groups: Groups::new(recipe, shards)?, has_overflowed: false })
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
        let mut allowance = if recipe.keys.is_empty() { 0 } else { sizes.task_bytes.min(most) };
        let mut kept = room.keep(allowance)?;
        while kept.is_none() {
            allowance /= 2;
            kept = room.keep(allowance)?;
        }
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
            kept: kept.into(),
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
        2 * (self.shard_bytes + slice_bytes(sizes)) + Scatterer::heap_bytes(run_bytes(sizes))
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

    /// Adds rows to shard number `at`, and empties it if it is then over its allowance.
    pub(super) fn add(
        &self,
        at: usize,
        shard: &mut Shard,
        (content, rows): (&Content, &Batch),
        memo: &mut Memo,
        task: Task,
    ) -> Result<()> {
        content.add(&mut shard.groups, rows, memo)?;
        if shard.groups.bytes() > self.shard_bytes && !self.recipe.keys.is_empty() {
            *memo = Memo::default();
            self.overflow(at, shard, task)?;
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
        if self.shards.iter().any(|shard| lock(shard).has_overflowed) {
            let (grouper, count) = (Arc::clone(self), self.shards.len());
            for_each(rounds, Spread::Everywhere, count, self.overflow_bytes(), move |task| {
                grouper.send_leftovers(task.number, &mut lock(&grouper.shards[task.number]), task)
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
