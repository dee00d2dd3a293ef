//! The one stream of events that running computations send: to observers, and to `tracing` as spans.
//!
//! Whatever runs tasks gets a [`Watch`] from its context, and runs each task through it. While nobody
//! listens, that reads no clock, takes no lock and allocates nothing.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing::{Level, Span};

use crate::io::Traffic;
use crate::memory::Budget;
use crate::picture::Diagram;
use crate::types::{Error, Origin};

/// A stage, as observers see it.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    /// The operation that it works for.
    pub(crate) origin: Origin,
    /// Which of that operation's stages it is, such as "merge". Empty for the main one.
    pub(crate) phase: &'static str,
    /// The user's name for it, or the file that it works on. It may be empty.
    pub(crate) subject: String,
    pub(crate) tasks: usize,
    /// The positions of the stages that it waits for.
    pub(crate) after: Vec<usize>,
}

impl Outline {
    /// One task that waits for nothing.
    pub(crate) fn new(origin: Origin, phase: &'static str) -> Self {
        Self { origin, phase, subject: String::new(), tasks: 1, after: Vec::new() }
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.origin.operation)?;
        if self.phase.is_empty() { Ok(()) } else { write!(f, " ({})", self.phase) }
    }
}

/// `run` numbers a computation, and `stage` is a position among its stages.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "pictures"), expect(dead_code, reason = "only the recorder reads all"))]
pub(crate) enum Event<'a> {
    /// The plan of the computations that follow.
    Planned(&'a Diagram),
    Began {
        run: u64,
        stages: &'a [Outline],
        budget: &'a Arc<Budget>,
        threads: usize,
    },
    /// From the thread that runs it. A task that computes has that computation's tasks inside it.
    TaskBegan {
        run: u64,
        stage: usize,
    },
    /// From the same thread, whatever the outcome. `traffic` leaves out the tasks inside it.
    TaskEnded {
        tasks: usize,
        traffic: Traffic,
    },
    /// Sent for every `Began`, whatever the outcome.
    Ended {
        run: u64,
    },
    /// What the caller of `compute` is given.
    Failed(&'a Error),
}

/// Called from any thread.
pub(crate) trait Observer: Send + Sync {
    fn observe(&self, event: Event);
}

/// The observers of a runtime, and what they are told of it.
pub(crate) struct Audience {
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) threads: usize,
}

impl Audience {
    pub(super) fn tell(&self, event: Event) {
        self.observers.iter().for_each(|observer| observer.observe(event));
    }
}

/// Reports the tasks of one computation, and its end when dropped.
pub(crate) struct Watch(Option<Box<Watched>>);

struct Watched {
    run: u64,
    audience: Option<Arc<Audience>>,
    /// One a stage, inside the computation's, if `tracing` wants them.
    spans: Vec<Span>,
}

impl Watch {
    pub(super) const OFF: Self = Self(None);

    /// Whether a computation that began now would be listened to.
    pub(super) fn is_wanted(audience: Option<&Arc<Audience>>) -> bool {
        audience.is_some() || tracing::span_enabled!(target: "ndtile", Level::DEBUG)
    }

    pub(super) fn new(
        audience: Option<&Arc<Audience>>,
        stages: impl FnOnce() -> Vec<Outline>,
    ) -> Self {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        if !Self::is_wanted(audience) {
            return Self(None);
        }
        let (run, stages) = (RUNS.fetch_add(1, Relaxed), stages());
        let whole = tracing::debug_span!(target: "ndtile", "compute", run, stages = stages.len());
        let spans = stages.iter().filter(|_| !whole.is_disabled()).map(|stage| {
            let (place, subject, tasks) = (stage.origin.place, &*stage.subject, stage.tasks);
            tracing::debug_span!(target: "ndtile", parent: &whole, "stage", name = %stage, %place, subject, tasks, after = ?stage.after)
        });
        let watched = Watched { run, audience: audience.cloned(), spans: spans.collect() };
        if let Some(Audience { budget, threads, .. }) = audience.map(|it| &**it) {
            watched.tell(Event::Began { run, stages: &stages, budget, threads: *threads });
        }
        Self(Some(Box::new(watched)))
    }

    /// Whether someone listens.
    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Runs `work`, which must not unwind, as `tasks` tasks of a stage. Tasks of a microsecond or
    /// two should come many at a time.
    #[inline]
    pub(crate) fn tasks<R>(&self, stage: usize, tasks: usize, work: impl FnOnce() -> R) -> R {
        self.counting(stage, work, |_| tasks)
    }

    /// The same for work whose outcome tells how many tasks it was.
    #[inline]
    pub(super) fn counting<R>(
        &self,
        stage: usize,
        work: impl FnOnce() -> R,
        count: impl FnOnce(&R) -> usize,
    ) -> R {
        let Some(watched) = &self.0 else { return work() };
        let span = watched.spans.get(stage).map(|parent| {
            use tracing::field::Empty;
            tracing::trace_span!(target: "ndtile", parent: parent, "task", read = Empty, written = Empty, spilled = Empty)
        });
        let _inside = (watched.spans.get(stage).map(Span::enter), span.as_ref().map(Span::enter));
        watched.tell(Event::TaskBegan { run: watched.run, stage });
        let (outcome, traffic) = Traffic::of(work);
        watched.tell(Event::TaskEnded { tasks: count(&outcome), traffic });
        if let Some(span) = &span {
            span.record("read", traffic.read);
            span.record("written", traffic.written);
            span.record("spilled", traffic.spilled);
        }
        outcome
    }
}

impl Watched {
    fn tell(&self, event: Event) {
        self.audience.iter().for_each(|audience| audience.tell(event));
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.tell(Event::Ended { run: self.run });
    }
}
