//! Counts the bytes that each thread moves, so that they can be put down to its task.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

/// Bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub(crate) read: u64,
    pub(crate) written: u64,
    pub(crate) spilled: u64,
}

thread_local! {
    static MOVED: Cell<Traffic> = const { Cell::new(Traffic { read: 0, written: 0, spilled: 0 }) };
}

impl std::ops::AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.written += other.written;
        self.spilled += other.spilled;
    }
}

impl Traffic {
    /// What `work` moves on this thread, apart from what inner calls of this measure.
    pub(crate) fn of<R>(work: impl FnOnce() -> R) -> (R, Self) {
        let outer = MOVED.take();
        let outcome = work();
        (outcome, MOVED.replace(outer))
    }

    pub(crate) fn count_read(bytes: usize) {
        MOVED.with(|it| it.update(|it| Self { read: it.read + bytes as u64, ..it }));
    }

    pub(crate) fn count_written(bytes: usize) {
        MOVED.with(|it| it.update(|it| Self { written: it.written + bytes as u64, ..it }));
    }

    pub(crate) fn count_spilled(bytes: usize) {
        MOVED.with(|it| it.update(|it| Self { spilled: it.spilled + bytes as u64, ..it }));
    }
}
