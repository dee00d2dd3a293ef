//! Runs users' closures as their inputs arrive: the calls of a computation, and futures.
//!
//! A [`Task`] counts its missing inputs, and hands its value to its dependants as it ends, so a value
//! lives only as long as someone will use it. A [`Group`] has the queue of those that are ready and
//! the threads that take from it. Every task is settled in the end, with a value or an error, and
//! nothing here recurses on the depth of the graph.

mod batch;
mod board;
mod group;
mod lane;
mod task;

pub(crate) use batch::MOST_STAGES;
pub(crate) use group::{Group, Lead, Urge};
pub(crate) use task::{Ready, Seat, Task, TaskRef};

use std::any::Any;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::Place;
use crate::memory::Budget;
use crate::types::{Error, ErrorKind, Origin, Result, lock};

/// What a call gives.
pub(crate) type Value = Arc<dyn Any + Send + Sync>;

/// The inputs of a call, in order. None is absent once it runs.
pub(crate) type Values = SmallVec<[Option<Value>; 2]>;

/// What is known of a call besides its closure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Label {
    pub(crate) origin: Origin,
    pub(crate) effort: Effort,
}

/// What a call spends its time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    Computes,
    /// It computes a block of an array, whose files must not be replaced before then.
    Reads,
    /// It gets a thread of its own.
    Waits,
}

pub(crate) trait Job: Send + Sync {
    fn label(&self) -> Label;

    fn run(&self, inputs: Values) -> Result<Value>;
}

/// The runtime, as calls see it.
pub(crate) trait Crew: Send + Sync {
    fn threads(&self) -> usize;

    fn memory(&self) -> &Budget;

    /// How often it has been cancelled.
    fn cancellations(&self) -> u64;

    /// Whether there was a thread for `lane`.
    fn start(&self, lane: Box<dyn FnOnce() + Send>, place: Place) -> bool;
}

/// A job for one task.
pub(crate) fn once(
    label: Label,
    run: impl FnOnce(Values) -> Result<Value> + Send + 'static,
) -> Arc<dyn Job> {
    struct Once<F>(Label, Mutex<Option<F>>);

    impl<F: FnOnce(Values) -> Result<Value> + Send> Job for Once<F> {
        fn label(&self) -> Label {
            self.0
        }

        fn run(&self, inputs: Values) -> Result<Value> {
            let run = lock(&self.1).take();
            run.ok_or_else(|| Error::new(ErrorKind::Value, "the call has run already"))?(inputs)
        }
    }

    Arc::new(Once(label, Mutex::new(Some(run))))
}
