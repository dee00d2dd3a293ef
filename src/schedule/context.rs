//! What the tasks of one computation share: the signal to stop, the counters and the observers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::event::Event;
use super::{Audience, Outline, Watch};
use crate::io::Traffic;
use crate::picture::Diagram;
use crate::types::{Error, ErrorKind, Result};

/// What a runtime has done. See [`Runtime::take_stats`](crate::Runtime::take_stats).
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let path = folder.join("x.npy");
/// LazyArray::<f64>::ones([1000]).save(&path).compute()?;
///
/// let runtime = Runtime::builder().build()?;
/// LazyArray::<f64>::open(&path)?.sum().compute_on(&runtime)?;
/// assert_eq!(runtime.take_stats().bytes_read, 8000);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Chunks of stored inputs that were read. One that is read twice counts twice.
    pub chunks_read: u64,
    /// Bytes read from stored inputs.
    pub bytes_read: u64,
    /// Bytes of intermediate results that were written to disk.
    pub bytes_spilled: u64,
    /// The most of the memory limit that was reserved at once.
    pub peak_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Counters {
    chunks_read: AtomicU64,
    bytes_read: AtomicU64,
    bytes_spilled: AtomicU64,
}

impl Counters {
    pub(crate) fn take(&self, peak_bytes: usize) -> Stats {
        Stats {
            chunks_read: self.chunks_read.swap(0, Relaxed),
            bytes_read: self.bytes_read.swap(0, Relaxed),
            bytes_spilled: self.bytes_spilled.swap(0, Relaxed),
            peak_bytes: peak_bytes as u64,
        }
    }
}

/// Counts cancellations, so that each stops the computations that began before it and no later one.
#[derive(Default)]
pub(crate) struct Cancellation(AtomicU64);

impl Cancellation {
    pub(crate) fn cancel(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub(crate) struct Context {
    counters: Arc<Counters>,
    cancellation: Arc<Cancellation>,
    audience: Option<Arc<Audience>>,
    began_at: u64,
    failed: AtomicBool,
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the computation was cancelled")
}

impl Context {
    pub(crate) fn new(
        counters: &Arc<Counters>,
        cancellation: &Arc<Cancellation>,
        audience: Option<Arc<Audience>>,
    ) -> Self {
        Self {
            audience,
            counters: Arc::clone(counters),
            cancellation: Arc::clone(cancellation),
            began_at: cancellation.0.load(Relaxed),
            failed: AtomicBool::new(false),
        }
    }

    /// An error once the computation is cancelled or another task has failed. Cheap enough to call
    /// once a block.
    pub(crate) fn check(&self) -> Result<()> {
        if self.failed.load(Relaxed) { Err(cancelled()) } else { self.check_cancellation() }
    }

    pub(super) fn check_cancellation(&self) -> Result<()> {
        if self.cancellation.count() == self.began_at { Ok(()) } else { Err(cancelled()) }
    }

    /// One that counts and fails by itself, and is cancelled with this.
    #[cfg(feature = "cluster")]
    pub(super) fn of_batch(&self) -> Arc<Self> {
        Arc::new(Self {
            began_at: self.began_at,
            ..Self::new(&Arc::default(), &self.cancellation, None)
        })
    }

    #[cfg(feature = "cluster")]
    pub(super) fn chunks_read(&self) -> u64 {
        self.counters.chunks_read.load(Relaxed)
    }

    /// Announces a computation. `stages` is called only if someone listens.
    pub(crate) fn watch(&self, stages: impl FnOnce() -> Vec<Outline>) -> Watch {
        Watch::new(self.audience.as_ref(), stages)
    }

    /// Announces a plan. `draw` is called only if someone listens.
    pub(crate) fn show_plan(&self, draw: impl FnOnce(&mut Diagram)) {
        if let Some(audience) = &self.audience {
            audience.tell(Event::Planned(&Diagram::of(draw)));
        }
    }

    pub(crate) fn show_failure(&self, error: &Error) {
        self.audience.iter().for_each(|audience| audience.tell(Event::Failed(error)));
    }

    /// Runs `work` on this thread, as a computation of one task.
    pub(crate) fn watch_one<R>(
        &self,
        stage: impl FnOnce() -> Outline,
        work: impl FnOnce() -> R,
    ) -> R {
        self.watch(|| vec![stage()]).tasks(0, 1, work)
    }

    /// Whether stages need their outlines: for a listener, or to name the steps of a job.
    pub(crate) fn is_watched(&self) -> bool {
        Watch::is_wanted(self.audience.as_ref()) || crate::journal::role().is_some()
    }

    pub(crate) fn count_read(&self, chunks: usize, bytes: usize) {
        Traffic::count_read(bytes);
        self.counters.chunks_read.fetch_add(chunks as u64, Relaxed);
        self.counters.bytes_read.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn count_spill(&self, bytes: usize) {
        Traffic::count_spilled(bytes);
        self.counters.bytes_spilled.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn fail(&self) {
        self.failed.store(true, Relaxed);
    }
}
