//! The observer behind the report and the dashboard.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use super::history::History;
use super::page;
use crate::compute::RuntimeBuilder;
use crate::io::Document;
use crate::schedule::{Event, Observer};
use crate::types::{Result, lock};

/// Keeps what a runtime does, for an HTML report or a live dashboard. It takes a few megabytes at
/// most, however long it listens. Clones share one history.
///
/// ```
/// use ndtile::Recorder;
/// use ndtile::prelude::*;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("report.html");
///
/// let recorder = Recorder::new();
/// let runtime = Runtime::builder().record(&recorder).build()?;
/// let mean = LazyArray::<f64>::random([1000, 1000], 1).mean().compute_on(&runtime);
/// recorder.save_report(&path)?;
/// assert!((mean? - 0.5).abs() < 0.01);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<History>>);

impl RuntimeBuilder {
    /// Tells `recorder` of every computation on this runtime.
    pub fn record(mut self, recorder: &Recorder) -> Self {
        self.observers.push(Arc::new(recorder.clone()));
        self
    }
}

impl Recorder {
    /// One that has heard nothing yet. See [`RuntimeBuilder::record`].
    pub fn new() -> Self {
        Self::default()
    }

    /// A page of HTML about everything so far, failures included. It needs no other file.
    pub fn report(&self) -> String {
        page::html(&self.state(), false)
    }

    /// Writes the [`report`](Self::report), and replaces any file that is there.
    pub fn save_report(&self, path: impl AsRef<Path>) -> Result<()> {
        Document::begin(path.as_ref(), true)?.publish(self.report().as_bytes())
    }

    /// Shows why the work stopped, or that it did not.
    pub(crate) fn set_failure(&self, message: Option<&str>) {
        self.history().set_failure(message);
    }

    /// What the page draws, as JSON. Tasks wait only while the history is copied.
    pub(super) fn state(&self) -> String {
        let snapshot = self.history().snapshot();
        page::state(&snapshot)
    }

    fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.0)
    }
}

impl Observer for Recorder {
    fn observe(&self, event: Event) {
        match event {
            Event::Planned(diagram) => {
                let folded = diagram.folded();
                self.history().plan(folded);
            }
            Event::Began { run, stages, budget, threads } => {
                self.history().begin(run, stages, budget, threads)
            }
            Event::TaskBegan { run, stage } => self.history().begin_task(run, stage),
            Event::TaskEnded { tasks, traffic } => self.history().end_task(tasks, traffic),
            Event::Ended { run } => self.history().end(run),
            Event::Failed(error) => self.set_failure(Some(&error.to_string())),
        }
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Recorder")
    }
}
