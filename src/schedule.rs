//! Runs a DAG of stages on a pool of threads, within a memory budget.
//!
//! It knows neither graph nor kernels: a stage is a count of tasks and the bytes that each needs.

pub(crate) mod calls;
mod context;
mod cores;
mod event;
mod halt;
mod lanes;
pub(crate) mod team;

pub use context::Stats;

pub(crate) use context::{Cancellation, Context, Counters};
#[cfg(any(feature = "progress", feature = "pictures"))]
pub(crate) use event::Event;
pub(crate) use event::{Audience, Observer, Outline, Watch};
pub(crate) use halt::Halt;
pub(crate) use lanes::{Place, WAITING_LANES, Workers};

use std::sync::Arc;

use crate::journal::Session;
pub(crate) use crate::journal::Spread;
use crate::types::Result;

/// A set of independent tasks. A task's result depends only on its number and on earlier stages.
pub(crate) trait Stage: Send + Sync {
    fn tasks(&self) -> usize;

    fn needs(&self) -> Needs;

    /// `workspace` is aligned, has [`Needs::workspace`] bytes and holds leftovers of other tasks.
    fn run(&self, task: usize, workspace: &mut [u8], context: &Context) -> Result<()>;

    /// Where its tasks run, in a job.
    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    /// Where its tasks put their errors, if they do not return them.
    fn halt(&self) -> Option<&Halt> {
        None
    }
}

impl<S: Stage + ?Sized> Stage for Arc<S> {
    fn tasks(&self) -> usize {
        S::tasks(self)
    }

    fn needs(&self) -> Needs {
        S::needs(self)
    }

    fn run(&self, task: usize, workspace: &mut [u8], context: &Context) -> Result<()> {
        S::run(self, task, workspace, context)
    }

    fn spread(&self) -> Spread {
        S::spread(self)
    }

    fn halt(&self) -> Option<&Halt> {
        S::halt(self)
    }
}

/// Runs every stage: on the calling thread and on `workers` if given or, in a job, in all its
/// processes. No task is running, and no stage is alive, when it returns. `outlines` may be
/// empty unless the context [is watched](Context::is_watched).
pub(crate) fn run(
    stages: Vec<Scheduled>,
    outlines: Vec<Outline>,
    context: &Arc<Context>,
    workers: Option<Arc<dyn Workers>>,
) -> Result<()> {
    match Session::current() {
        Some(session) => team::run(&session, stages, outlines, context, workers),
        None => lanes::run(stages, context, workers, context.watch(|| outlines)),
    }
}

/// The most that an allocator was seen to keep for one thread, rounded up.
const MOST_RETAINED_BYTES: usize = 8 << 20;

/// What one task needs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub(crate) workspace: usize,
    /// What the task, or a library under it, allocates by itself.
    pub(crate) heap: usize,
    /// Whether it mostly waits for the network, so that more should run than there are cores.
    pub(crate) waits: bool,
}

impl Needs {
    /// Enough for either.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            workspace: self.workspace.max(other.workspace),
            heap: self.heap.max(other.heap),
            waits: self.waits || other.waits,
        }
    }

    pub(crate) fn total(self) -> usize {
        self.workspace.saturating_add(self.heap)
    }

    /// What one more thread costs. An allocator keeps some of what each thread has freed: glibc
    /// about as much again as a codec's buffers, and up to twice that.
    fn with_slack(self) -> usize {
        self.total().saturating_add(2 * self.heap.min(MOST_RETAINED_BYTES / 2))
    }
}

/// A stage in a DAG. It is dropped when its last task ends, which frees what only it still reads.
pub(crate) struct Scheduled {
    pub(crate) stage: Box<dyn Stage>,
    /// The positions of the earlier stages that must end first.
    pub(crate) after: Vec<usize>,
}
