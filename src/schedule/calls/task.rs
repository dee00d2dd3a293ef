//! One run of a call: its inputs so far, who waits for it, and its outcome.
//!
//! Inputs point to their dependants and never the other way. The first outcome stands, and an error
//! settles all that depend on the task at once. No user's value is dropped under a lock.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use smallvec::{SmallVec, smallvec};

use super::{Effort, Group, Job, Value, Values};
use crate::schedule::Watch;
use crate::types::{Error, ErrorKind, Result, lock};

pub(crate) type TaskRef = Arc<Task>;

/// Tasks that have all their inputs, and that their holder must run or [queue](Group::queue).
pub(crate) type Ready = Vec<TaskRef>;

/// Where a task stands among the others.
#[derive(Clone, Default)]
pub(crate) struct Seat {
    pub(crate) rank: u32,
    /// Present if someone listens. It ends with the last of its tasks.
    pub(crate) watch: Option<Arc<Watch>>,
    /// Its stage in that watch.
    pub(crate) stage: u8,
}

pub(crate) struct Task {
    pub(super) group: Arc<Group>,
    /// Its place in the order that one thread would follow. Futures are all 0.
    pub(super) rank: u32,
    pub(super) waits: bool,
    /// Present if someone listens.
    pub(super) stage: Option<u8>,
    /// How often the runtime had been cancelled when this was asked for.
    cancellations: u64,
    /// What a plan could count on then.
    room: usize,
    state: Mutex<State>,
}

struct State {
    /// Absent once it runs.
    job: Option<Arc<dyn Job>>,
    watch: Option<Arc<Watch>>,
    inputs: Values,
    missing: usize,
    /// Whether it keeps a value that was made for it alone, while it waits for another.
    is_parked: bool,
    outcome: Option<Result<Value>>,
    dependants: Dependants,
}

type Dependants = SmallVec<[Dependant; 1]>;

enum Dependant {
    /// With the position of this input among its own.
    Task(TaskRef, usize),
    Waker(Waker),
}

impl Task {
    pub(crate) fn new<'a>(
        group: &Arc<Group>,
        job: Arc<dyn Job>,
        seat: Seat,
        inputs: impl ExactSizeIterator<Item = &'a TaskRef>,
        ready: &mut Ready,
    ) -> TaskRef {
        let missing = inputs.len();
        let task = Arc::new(Self {
            group: Arc::clone(group),
            rank: seat.rank,
            stage: seat.watch.is_some().then_some(seat.stage),
            waits: job.label().effort == Effort::Waits,
            cancellations: group.cancellations_at_start(),
            room: group.crew.memory().unpinned(),
            state: Mutex::new(State {
                job: Some(job),
                watch: seat.watch,
                inputs: smallvec![None; missing],
                missing,
                is_parked: false,
                outcome: None,
                dependants: Dependants::new(),
            }),
        });
        if missing == 0 {
            ready.push(Arc::clone(&task));
        }
        for (slot, input) in inputs.enumerate() {
            let mut state = lock(&input.state);
            let Some(outcome) = state.outcome.clone() else {
                state.dependants.push(Dependant::Task(Arc::clone(&task), slot));
                continue;
            };
            drop(state);
            match outcome {
                Ok(value) => Arc::clone(&task).receive(slot, value, false, ready),
                Err(error) => task.fail(&error),
            }
        }
        task
    }

    /// The outcome if there is one, and otherwise `waker` is woken when there is.
    pub(crate) fn poll(&self, waker: &Waker) -> Option<Result<Value>> {
        let mut state = lock(&self.state);
        let is_known = |it: &Dependant| matches!(it, Dependant::Waker(it) if it.will_wake(waker));
        if state.outcome.is_none() && !state.dependants.iter().rev().any(is_known) {
            state.dependants.push(Dependant::Waker(waker.clone()));
        }
        state.outcome.clone()
    }

    pub(crate) fn outcome(&self) -> Option<Result<Value>> {
        lock(&self.state).outcome.clone()
    }

    pub(super) fn watch(&self) -> Option<Arc<Watch>> {
        self.stage.and_then(|_| lock(&self.state).watch.clone())
    }

    pub(super) fn has_watch(&self, watch: &Arc<Watch>) -> bool {
        lock(&self.state).watch.as_ref().is_some_and(|own| Arc::ptr_eq(own, watch))
    }

    pub(super) fn has_started(&self) -> bool {
        lock(&self.state).job.is_none()
    }

    /// An error once the runtime was cancelled, or another call of the computation has failed.
    pub(super) fn check(&self) -> Result<()> {
        if self.group.crew.cancellations() != self.cancellations {
            return Err(Error::new(ErrorKind::Cancelled, "the computation was cancelled"));
        }
        self.group.failure().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Adds the dependants that lacked only this to `ready`.
    pub(super) fn run(self: TaskRef, ready: &mut Ready) {
        let mut state = lock(&self.state);
        let (Some(job), inputs) = (state.job.take(), take(&mut state.inputs)) else { return };
        drop(state);
        let origin = job.label().origin;
        let attempt = || {
            let job = job;
            self.check()?;
            let outcome = self.group.crew.memory().apart(self.room, || job.run(inputs));
            self.check().and(outcome.map_err(|error| error.at(origin)))
        };
        let outcome = catch_unwind(AssertUnwindSafe(attempt))
            .unwrap_or_else(|payload| Err(Error::panicked("the closure", &*payload).at(origin)));
        let value = match outcome {
            Ok(value) => value,
            Err(error) => return self.fail(&error),
        };
        let dependants = self.settle(Ok(Arc::clone(&value)));
        // The last user then finds the value unshared, and takes it without a copy.
        drop(self);
        let count = dependants.len();
        for (dependant, value) in dependants.into_iter().zip(std::iter::repeat_n(value, count)) {
            match dependant {
                Dependant::Task(task, slot) => task.receive(slot, value, count == 1, ready),
                Dependant::Waker(waker) => waker.wake(),
            }
        }
    }

    /// Settles this, unless it is settled, and all that depend on it. A running closure runs on.
    pub(crate) fn fail(&self, error: &Error) {
        self.group.fail(error);
        let mut doomed = self.settle(Err(error.clone())).into_vec();
        while let Some(dependant) = doomed.pop() {
            match dependant {
                Dependant::Task(task, _) => {
                    task.group.fail(error);
                    doomed.extend(task.settle(Err(error.clone())));
                }
                Dependant::Waker(waker) => waker.wake(),
            }
        }
    }

    /// Gives those who have yet to be told.
    fn settle(&self, outcome: Result<Value>) -> Dependants {
        let mut state = lock(&self.state);
        if state.outcome.is_some() {
            return Dependants::new();
        }
        state.outcome = Some(outcome);
        let _unused = (state.job.take(), state.watch.take(), take(&mut state.inputs));
        let dependants = take(&mut state.dependants);
        drop(state);
        dependants
    }

    fn receive(self: TaskRef, slot: usize, value: Value, is_sole: bool, ready: &mut Ready) {
        let mut state = lock(&self.state);
        let Some(input) = state.inputs.get_mut(slot) else { return };
        *input = Some(value);
        state.missing -= 1;
        let (is_ready, was_parked) = (state.missing == 0, state.is_parked);
        if !is_ready && is_sole && !was_parked {
            state.is_parked = true;
            self.group.park();
        }
        drop(state);
        if is_ready {
            if was_parked {
                self.group.unpark();
            }
            ready.push(self);
        }
    }
}
