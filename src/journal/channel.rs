//! How an object that tasks change is kept equal in every process.
//!
//! Channels are numbered in the order in which the job's thread opens them. So one that is opened in
//! a task, or outside a job, is closed: it never records, and its owner changes itself at once.

use std::sync::{Arc, Mutex, MutexGuard};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::recording::{Recording, Writer};
use super::{Record, Session, decode, encode};
use crate::types::{Result, lock};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Channel(Option<u64>);

pub(crate) trait Replica: Send + Sync {
    /// Makes the change that a task recorded. Records come on one thread, while no task runs, in
    /// the order of their tasks and then of their making.
    fn absorb(&self, record: Record) -> Result<()>;
}

/// Makes an object with a channel, whose records come back to it.
pub(crate) fn replicated<T: Replica + 'static>(make: impl FnOnce(Channel) -> T) -> Arc<T> {
    let Some(session) = Session::current() else { return Arc::new(make(Channel(None))) };
    let number = session.open_channel();
    let replica = Arc::new(make(Channel(Some(number))));
    session.listen(number, Arc::downgrade(&replica) as _);
    replica
}

impl Channel {
    /// Whether it belongs to a job.
    pub(crate) fn is_open(self) -> bool {
        self.0.is_some()
    }

    /// Whether this thread's task must record a change, rather than make it.
    pub(crate) fn is_recording(self) -> bool {
        self.is_open() && Recording::is_on()
    }

    /// Every process reads `head`, so it should be small. `body` is read only where it is asked for.
    pub(crate) fn record(self, head: &impl Serialize, body: &[u8]) -> Result<()> {
        self.record_with(head, body.len(), |write| write(0, body))
    }

    /// The same for a body of `len` bytes that `fill` writes, at offsets from its start.
    pub(crate) fn record_with(
        self,
        head: &impl Serialize,
        len: usize,
        fill: impl FnOnce(Writer) -> Result<()>,
    ) -> Result<()> {
        Recording::add(self.0, encode(head)?, len, fill)
    }
}

/// A value that tasks change by messages, and read only in later stages.
pub(crate) trait State: Send + 'static {
    type Change: Serialize + DeserializeOwned;

    /// Within one process, changes come in any order.
    fn apply(&mut self, change: Self::Change) -> Result<()>;
}

/// Takes the place of a mutex that tasks share.
pub(crate) struct Replicated<T> {
    state: Mutex<T>,
    channel: Channel,
}

impl<T: State> Replicated<T> {
    pub(crate) fn new(state: T) -> Arc<Self> {
        replicated(|channel| Self { state: state.into(), channel })
    }

    pub(crate) fn change(&self, change: T::Change) -> Result<()> {
        match self.channel.is_recording() {
            true => self.channel.record(&(), &encode(&change)?),
            false => self.lock().apply(change),
        }
    }

    /// It may lack the changes of the stage that is running.
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.state)
    }
}

impl<T: State> Replica for Replicated<T> {
    fn absorb(&self, record: Record) -> Result<()> {
        self.lock().apply(decode(&record.body.to_vec()?)?)
    }
}
