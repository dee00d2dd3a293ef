//! The earliest task that did not succeed, for a stage whose outcome is that of running its tasks
//! one by one. Such a task ends the later ones, and lets the earlier ones finish.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use crate::types::{Error, lock};

pub(crate) struct Halt {
    last: AtomicUsize,
    error: Mutex<Option<Error>>,
}

impl Default for Halt {
    fn default() -> Self {
        Self { last: usize::MAX.into(), error: None.into() }
    }
}

impl Halt {
    /// The last task that is wanted.
    #[cfg(any(feature = "cluster", feature = "tables"))]
    pub(crate) fn last(&self) -> usize {
        self.last.load(Relaxed)
    }

    #[cfg(feature = "tables")]
    pub(crate) fn at(&self, task: usize, error: Error) {
        let mut earliest = self.error();
        if task <= self.last.fetch_min(task, Relaxed) {
            *earliest = Some(error);
        }
    }

    #[cfg(any(feature = "cluster", feature = "tables"))]
    pub(crate) fn get(&self) -> Option<(usize, Error)> {
        self.error().as_ref().map(|error| (self.last(), error.clone()))
    }

    /// Forgets what happened in this process.
    pub(super) fn replace(&self, halt: Option<(usize, Error)>) {
        let (last, error) = halt.unzip();
        *self.error() = error;
        self.last.store(last.unwrap_or(usize::MAX), Relaxed);
    }

    fn error(&self) -> MutexGuard<'_, Option<Error>> {
        lock(&self.error)
    }
}
