//! Runs a closure on each partition, and blames its panics on the operation that was running.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::compute::{BagJob, Partitions};
use crate::io::rows::{Consumer, Drain, Emit, Parts, Task};
use crate::schedule::{Outline, Spread};
use crate::types::{Batch, Error, Origin, Result};

/// One partition, as the start of a chain reads it.
pub struct Part<'a> {
    pub(super) task: Task<'a>,
    pub(super) data: &'a (dyn Any + Send + Sync),
}

impl Part<'_> {
    pub(super) fn data<D: Any>(&self) -> &D {
        self.data.downcast_ref().expect("a chain starts with the reader of its own source")
    }
}

thread_local! {
    /// The operation out of whose closure this thread is unwinding.
    static CULPRIT: Cell<Option<Origin>> = const { Cell::new(None) };
}

/// Calls a user's closure. That costs nothing unless it panics.
#[inline(always)]
pub(super) fn call<R>(origin: &Origin, closure: impl FnOnce() -> R) -> R {
    struct Blame<'a>(&'a Origin);
    impl Drop for Blame<'_> {
        #[inline(always)]
        fn drop(&mut self) {
            blame(self.0);
        }
    }
    let unwinding = Blame(origin);
    let value = closure();
    std::mem::forget(unwinding);
    value
}

#[cold]
fn blame(origin: &Origin) {
    CULPRIT.set(Some(*origin));
}

/// The outcome of `work`, with a panic as an error.
pub(super) fn caught(work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let error = Error::panicked("the closure", &*payload);
        Err(CULPRIT.take().into_iter().fold(error, Error::at))
    })
}

type Work = Box<dyn Fn(&Part) -> Result<()> + Send + Sync>;

/// A stage whose tasks do all their work as they read, and give the drain no rows.
pub(super) struct Pass {
    pub(super) origin: Origin,
    pub(super) partitions: Partitions,
    /// What `work` holds besides the partition.
    pub(super) heap_bytes: usize,
    /// Whether `work` may give [`Error::enough`].
    pub(super) may_stop: bool,
    /// Where `work` may run, in a job. A partition can be read anywhere.
    pub(super) spread: Spread,
    pub(super) work: Work,
}

impl Pass {
    pub(super) fn new(origin: Origin, partitions: Partitions, work: Work) -> Self {
        Self { origin, partitions, heap_bytes: 0, may_stop: false, spread: Spread::Anywhere, work }
    }

    pub(super) fn run(self, job: &BagJob) -> Result<()> {
        job.rounds().announce(&|| Outline::new(self.origin, ""));
        let pass = Arc::new(self);
        job.rounds().run(pass.clone(), pass)
    }
}

impl Parts for Pass {
    fn count(&self) -> usize {
        self.partitions.count
    }

    fn heap_bytes(&self) -> usize {
        self.partitions.heap_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn is_remote(&self) -> bool {
        self.partitions.is_remote
    }

    fn read(&self, task: Task, _: Emit) -> Result<()> {
        caught(&mut || (self.work)(&Part { task, data: &*self.partitions.data }))
    }
}

impl Drain for Pass {
    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        self.spread
    }

    fn may_stop(&self) -> bool {
        self.may_stop
    }

    fn open<'a>(&'a self, _: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(NoRows))
    }
}

struct NoRows;

impl Consumer for NoRows {
    fn push(&mut self, _: Batch) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
