//! How rows move: a task reads one part, and pushes its batches to a consumer.
//!
//! Tasks start in the order of their numbers, so one may [wait](super::Turns) for earlier ones. What a
//! task gives depends on its number and the [`Sizes`], never on the threads.

use std::sync::Arc;

use super::text::Parking;
use crate::journal::Spread;
use crate::types::{Batch, Result};

/// With less of a column in a batch, handling its array costs more than handling its values.
const COLUMN_BYTES: usize = 8 << 10;

/// How much is handled at once, from the memory limit. Sizes are of decoded columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// What a batch aims at: small enough to stay in the cache. One long row may exceed it.
    pub(crate) batch_bytes: usize,
    /// What a part aims at. Work that must keep row order is parallel only while parts are about this small.
    pub(crate) part_bytes: usize,
    /// The most that one reader, operator or drain should take in a task.
    pub(crate) task_bytes: usize,
}

impl Sizes {
    pub(crate) fn within(room: usize) -> Self {
        Self::for_columns(room, 0)
    }

    /// For tables of up to so many columns. A wide one's batches outgrow the cache rather than get short.
    pub(crate) fn for_columns(room: usize, columns: usize) -> Self {
        let wide_bytes = columns.saturating_mul(COLUMN_BYTES);
        Self {
            batch_bytes: (room / 256).clamp(4 << 10, wide_bytes.max(512 << 10)),
            part_bytes: (room / 64).clamp(16 << 10, wide_bytes.saturating_mul(4).max(8 << 20)),
            task_bytes: (room / 8).max(128 << 10),
        }
    }
}

/// The computation, as a task sees it.
pub(crate) trait Control {
    /// An error once the task's work is no longer wanted. Cheap enough to call once a batch.
    fn check(&self) -> Result<()>;
    fn count_read(&self, bytes: usize);
    fn count_spill(&self, bytes: usize);
}

#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    /// Which part it reads, from 0.
    pub(crate) number: usize,
    /// How many parts there are.
    pub(crate) count: usize,
    pub(crate) control: &'a dyn Control,
}

/// Takes the next batch. Its error must be passed on as it is.
pub(crate) type Emit<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

/// The rows of a table in order, cut into parts that can be read at the same time.
pub(crate) trait Parts: Send + Sync {
    /// At least 1. A part may be empty.
    fn count(&self) -> usize;

    /// The most that one `read` holds at once.
    fn heap_bytes(&self) -> usize;

    /// Where they may be read, in a job.
    fn spread(&self) -> Spread {
        Spread::Everywhere
    }

    /// Asks a stream to let its parts be read anywhere, at the price of unpacking some twice.
    fn forgo_turns(&self, _parking: &Arc<Parking>) {}

    /// Whether a read mostly waits for the network.
    fn is_remote(&self) -> bool {
        false
    }

    /// The bytes of the largest part, if the user declared the parts.
    fn declared_bytes(&self) -> Option<usize> {
        None
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()>;

    /// Called once no task runs, and before anything is made of their rows or errors. Parts before
    /// `last` were read whole, and `last` perhaps in part. A reader that had to guess where parts
    /// begin checks its guesses here, and gives [`Error::replan`](crate::Error) if one was wrong.
    fn verify(&self, _last: usize) -> Result<()> {
        Ok(())
    }
}

/// Takes the batches of one task, none of which is empty.
pub(crate) trait Consumer {
    fn push(&mut self, batch: Batch) -> Result<()>;

    /// Called unless the task fails, even if it had no rows.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// Where the rows of all the tasks of one stage end.
pub(crate) trait Drain: Send + Sync {
    /// The most that one consumer holds at once.
    fn heap_bytes(&self) -> usize;

    /// Where its consumers may run, in a job.
    fn spread(&self) -> Spread {
        Spread::Everywhere
    }

    /// Whether a consumer may give [`Error::enough`](crate::Error), which ends its task and all later ones.
    fn may_stop(&self) -> bool {
        false
    }

    /// The first task by which it had enough, once no task runs. In a job, no task may have known.
    fn enough_at(&self) -> Option<usize> {
        None
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>>;
}

/// A computation that is never cancelled, for reading outside a stage.
impl Control for () {
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn count_read(&self, _: usize) {}

    fn count_spill(&self, _: usize) {}
}
