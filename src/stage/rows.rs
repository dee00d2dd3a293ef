//! The stages of tables. Batches stream from [`Parts`] through [`Operator`]s into a [`Drain`].
//!
//! An operation that needs all its input first is a [`Gather`]: the drain of one round, and the parts
//! of a later one. It may decide by the sizes that it has seen, but never by the number of threads or
//! by the memory that happens to be free.

pub(crate) mod aggregate;
pub(crate) mod apply;
pub(crate) mod flow;
pub(crate) mod join;
mod numbers;
mod partition;
pub(crate) mod pipe;
mod room;
pub(crate) mod sequence;
pub(crate) mod sort;
pub(crate) mod sweep;
pub(crate) mod transform;
pub(crate) mod window;

use std::sync::Arc;

pub(crate) use room::Room;

use crate::io::rows::{Consumer, Drain, Parts, Spread, Task};
use crate::schedule::Outline;
use crate::types::Result;

/// Turns batches into batches. It serves one stage.
pub(crate) trait Operator: Send + Sync {
    /// The most that one consumer holds at once.
    fn heap_bytes(&self) -> usize;

    /// Where its consumers may run, in a job.
    fn spread(&self) -> Spread {
        Spread::Everywhere
    }

    /// The consumer must finish `next` when it is finished itself.
    fn open<'a>(
        &'a self,
        task: Task<'a>,
        next: Box<dyn Consumer + 'a>,
    ) -> Result<Box<dyn Consumer + 'a>>;
}

pub(crate) trait Gather: Drain {
    /// Called once, after the last task.
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered>;
}

pub(crate) enum Gathered {
    /// The result. Any number of stages may read it, so its tasks take no turns.
    Rows(Arc<dyn Parts>),
    /// The result is the operation's other input, through one of these.
    Through(Box<dyn Fn() -> Box<dyn Operator> + Send + Sync>),
    /// The operation's other input must be gathered too.
    Then(Arc<dyn Gather>),
}

impl Gathered {
    /// The result of a gather that has no other input.
    fn into_rows(self) -> Arc<dyn Parts> {
        let Self::Rows(parts) = self else { unreachable!("only a join waits for another input") };
        parts
    }
}

/// Runs a further stage, in parallel.
pub(crate) trait Rounds {
    /// Names the stages that follow, if anyone is watching.
    fn announce(&self, stage: &dyn Fn() -> Outline);

    fn run(&self, parts: Arc<dyn Parts>, drain: Arc<dyn Drain>) -> Result<()>;
}
