//! How a task brings its rows to the shards.
//!
//! It aggregates them in a small table of its own while that shrinks them, and else leaves them as
//! they are. Either waits, cut by shard, until the task ends or holds too much. Then the task takes
//! its turn at one shard after another, with the next task a shard behind it. In a job it
//! leaves them in a backlog.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::backlog::Backlog;
use super::grouper::{Content, Delivery, Grouper};
use super::{SCRATCH_BYTES, slice_bytes, slices};
use crate::io::rows::{Consumer, Drain, Sizes, Spread, Task, Turns};
use crate::kernel::rows::aggregate::Groups;
use crate::kernel::rows::keys::{Memo, shard_rows};
use crate::kernel::rows::pack::Block;
use crate::kernel::rows::scatter::place_rows;
use crate::types::pile::{ARRAY_BYTES, Pile, Share, plain_type};
use crate::types::{Batch, Result, plain};

/// A full table that has fewer rows a group than this costs more than it saves.
const WORTHWHILE_ROWS: usize = 3;
/// If this many rows are nearly all distinct, there are too many groups for a task's table.
const TELLING_ROWS: usize = 8 << 10;

/// One stage's rows on their way to a grouper.
pub(super) struct Round {
    grouper: Arc<Grouper>,
    /// One a shard.
    turns: Vec<Turns<()>>,
    content: Content,
    backlog: Option<Arc<Backlog>>,
}

impl Round {
    pub(super) fn new(grouper: &Arc<Grouper>, content: Content) -> Self {
        let turns = grouper.shards.iter().map(|_| Turns::default()).collect();
        let backlog = grouper.open_backlog(&content);
        Self { grouper: Arc::clone(grouper), turns, content, backlog }
    }

    fn is_fed(&self) -> bool {
        matches!(self.content, Content::Fed(_))
    }

    pub(super) fn grouper(&self) -> &Arc<Grouper> {
        &self.grouper
    }

    fn sizes(&self) -> Sizes {
        self.grouper.sizes
    }

    /// The most that a task's own table grows from: a core's share of the last cache.
    fn table_bytes(&self) -> usize {
        (self.sizes().task_bytes / 16).min(4 << 20)
    }

    /// The most that waits for the shards. A task that has more holds up all later ones.
    fn waiting_bytes(&self) -> usize {
        (self.sizes().task_bytes / 3).min(6 * self.sizes().part_bytes)
    }

    /// The rows that are cut by shard at once. Each has its shard in a vector that doubles.
    fn run(&self) -> Share {
        Share { bytes: self.waiting_bytes() / 6, row_bytes: 2 * size_of::<u32>() }
    }

    /// A task's own table has every state, which is a waste where a few of many are fed.
    fn has_own_tables(&self) -> bool {
        const MANY_STATES_BYTES: usize = 2 << 10;
        !self.is_fed() || self.grouper.recipe.group_bytes() < MANY_STATES_BYTES
    }
}

impl Drain for Round {
    fn heap_bytes(&self) -> usize {
        let own = 2 * (self.table_bytes() + slice_bytes(self.sizes()));
        let is_one_group = self.grouper.recipe.keys.is_empty() && self.has_own_tables();
        let waiting = if is_one_group { 0 } else { self.waiting_bytes() };
        own + waiting + self.grouper.overflow_bytes()
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Intake {
            round: self,
            own: self.has_own_tables().then(|| Own::new(&self.grouper)).transpose()?,
            pile: Pile::new(self.run()),
            outbox: Outbox {
                round: self,
                task,
                has_states: true,
                shards: Vec::new(),
                delivery: Delivery::default(),
            },
        }))
    }
}

struct Intake<'a> {
    round: &'a Round,
    /// None once it has proved not to be worthwhile.
    own: Option<Own>,
    pile: Pile,
    outbox: Outbox<'a>,
}

/// A task's own table.
struct Own {
    groups: Groups,
    memo: Memo,
    rows: usize,
}

impl Own {
    fn new(grouper: &Grouper) -> Result<Self> {
        Ok(Self { groups: Groups::new(&grouper.recipe, 1)?, memo: Memo::default(), rows: 0 })
    }
}

/// What is on its way from a task to the shards.
struct Outbox<'a> {
    round: &'a Round,
    task: Task<'a>,
    /// Whether the rows that are not yet in a run are states, and the shard of each.
    has_states: bool,
    shards: Vec<u32>,
    delivery: Delivery,
}

impl Consumer for Intake<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let (round, recipe) = (self.round, &self.round.grouper.recipe);
        let batch = if round.is_fed() { batch } else { batch.project(&recipe.columns) };
        let growth = if recipe.keys.is_empty() { 0 } else { recipe.group_bytes() };
        // The own table is judged as soon as that is possible.
        let untried = self
            .own
            .as_ref()
            .filter(|_| growth > 0)
            .map_or(0, |own| TELLING_ROWS.saturating_sub(own.rows));
        let trial = untried.min(batch.rows);
        let halves = [batch.slice(0, trial), batch.slice(trial, batch.rows - trial)];
        for rows in halves
            .iter()
            .flat_map(|it| slices(it, slice_bytes(round.sizes()), SCRATCH_BYTES + growth))
        {
            let Some(own) = &mut self.own else {
                self.queue(rows, false)?;
                continue;
            };
            round.content.add(&mut own.groups, &rows, &mut own.memo)?;
            own.rows += rows.rows;
            let groups = own.groups.len();
            let is_hopeless = own.rows >= TELLING_ROWS && 16 * groups > 15 * own.rows;
            if is_hopeless && own.rows == rows.rows {
                // The rows cost the shards less than their states would.
                self.own = None;
                self.queue(rows, false)?;
            } else if is_hopeless || groups > 1 && own.groups.bytes() > round.table_bytes() {
                let is_worthwhile = own.rows >= WORTHWHILE_ROWS * groups;
                self.queue_own()?;
                self.own = is_worthwhile.then(|| Own::new(&round.grouper)).transpose()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.queue_own()?;
        self.pile.flush(&mut |run| self.outbox.put(run))?;
        self.outbox.deliver(true)
    }
}

impl Intake<'_> {
    fn queue_own(&mut self) -> Result<()> {
        let Some(own) = self.own.take().filter(|own| own.rows > 0) else { return Ok(()) };
        let mut ranges = own.groups.ranges(slice_bytes(self.round.sizes()));
        ranges.try_for_each(|range| self.queue(own.groups.states(range)?, true))
    }

    fn queue(&mut self, batch: Batch, has_states: bool) -> Result<()> {
        let Self { round, pile, outbox, .. } = self;
        if outbox.has_states != has_states {
            pile.flush(&mut |run| outbox.put(run))?;
            outbox.has_states = has_states;
        }
        // Only text keeps its dictionary in a run, and so is not decoded twice.
        let decode = |column: &ArrayRef| match plain_type(column).is_string() {
            true => Ok(column.clone()),
            false => plain(column),
        };
        let batch =
            Batch::new(batch.columns.iter().map(decode).collect::<Result<_>>()?, batch.rows);
        let keys = &batch.columns[..round.grouper.recipe.keys.len()];
        outbox.shards.extend(shard_rows(keys, batch.rows, round.grouper.shards.len())?);
        pile.push(batch, &mut |run| outbox.put(run))
    }
}

impl Outbox<'_> {
    fn put(&mut self, run: Vec<Batch>) -> Result<()> {
        let (round, count) = (self.round, self.round.grouper.shards.len());
        let rows = run.iter().map(|batch| batch.rows).sum();
        let starts = place_rows(&mut self.shards[..rows], count);
        let block = Block::new(run, Some(&self.shards[..rows]), count)?;
        self.shards.drain(..rows);
        if let Some(backlog) = &round.backlog {
            return backlog.store(self.task, self.has_states, block, &starts);
        }
        self.delivery.bytes += block.buffer.len() + ARRAY_BYTES * block.types.len();
        let content = if self.has_states { Content::States } else { round.content.clone() };
        self.delivery.runs.push((content, block.into_batch()?, starts));
        if self.delivery.bytes > round.waiting_bytes() - 2 * round.run().bytes {
            self.deliver(false)?;
        }
        Ok(())
    }

    /// Brings what waits to the shards. The turns are kept unless this `is_last`.
    fn deliver(&mut self, is_last: bool) -> Result<()> {
        let (grouper, mut delivery) = (&self.round.grouper, std::mem::take(&mut self.delivery));
        if self.round.backlog.is_some() {
            return Ok(());
        }
        delivery.allowed = grouper.room.spill.hold(delivery.bytes);
        let delivery = Arc::new(delivery);
        for (at, turns) in self.round.turns.iter().enumerate() {
            if !delivery.runs.is_empty() {
                let _turn = turns.wait(self.task)?;
                grouper.receive(at, &delivery, self.task)?;
            }
            if is_last {
                turns.pass(self.task);
            }
        }
        Ok(())
    }
}
