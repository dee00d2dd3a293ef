//! Shares the runtime's threads among lanes that mostly wait, so that no more compute at once.

use std::sync::{Arc, Condvar, Mutex};

use super::Context;
use crate::io::wait::{Host, hosted};
use crate::types::{lock, unpoisoned};

pub(super) struct Cores {
    free: Mutex<usize>,
    released: Condvar,
    context: Arc<Context>,
}

impl Cores {
    pub(super) fn new(count: usize, context: &Arc<Context>) -> Arc<Self> {
        Arc::new(Self {
            free: count.into(),
            released: Condvar::new(),
            context: Arc::clone(context),
        })
    }

    /// Runs `task`, which must not unwind, holding a core except while it waits.
    pub(super) fn lend<R>(self: &Arc<Self>, task: impl FnOnce() -> R) -> R {
        self.claim_core();
        let outcome = hosted(Arc::clone(self) as Arc<dyn Host>, task);
        self.release_core();
        outcome
    }
}

impl Host for Cores {
    fn release_core(&self) {
        *lock(&self.free) += 1;
        self.released.notify_one();
    }

    fn claim_core(&self) {
        let free = lock(&self.free);
        *unpoisoned(self.released.wait_while(free, |free| *free == 0)) -= 1;
    }

    fn is_cancelled(&self) -> bool {
        self.context.check().is_err()
    }
}
