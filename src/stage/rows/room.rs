//! How the table stages of one computation share its memory.
//!
//! Exchanges may keep a quarter of it, and tables that outlive a task another quarter. The rest is for
//! tasks and results.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::io::rows::Sizes;
use crate::memory::{Budget, Reservation};
use crate::store::Spill;
use crate::types::{ByteSize, Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct Room {
    pub(crate) sizes: Sizes,
    pub(crate) spill: Arc<Spill>,
    budget: Arc<Budget>,
    /// What tables may still take.
    keep: Arc<AtomicUsize>,
    /// False inside a closure, where it would wait for the computation around it.
    may_wait: bool,
}

/// Memory that a table holds from round to round.
pub(crate) struct Kept {
    reservation: Reservation,
    keep: Arc<AtomicUsize>,
}

impl Room {
    pub(crate) fn new(
        budget: &Arc<Budget>,
        spill: Arc<Spill>,
        bytes: usize,
        columns: usize,
        may_wait: bool,
    ) -> Self {
        spill.allow(bytes / 4);
        let keep = Arc::new(AtomicUsize::new(bytes / 4));
        Self {
            sizes: Sizes::for_columns(bytes, columns),
            spill,
            budget: Arc::clone(budget),
            keep,
            may_wait,
        }
    }

    /// Sets `bytes` aside if the share for tables has them. Asked between stages, the answer depends
    /// on the program, the input and the limit alone.
    pub(crate) fn keep(&self, bytes: usize) -> Result<Option<Kept>> {
        if self.keep.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_err() {
            return Ok(None);
        }
        Ok(Some(Kept { reservation: self.hold(bytes, "a table")?, keep: Arc::clone(&self.keep) }))
    }

    /// Sets aside `bytes`, or half as much for as long as the share lacks them.
    pub(crate) fn keep_up_to(&self, mut bytes: usize) -> Result<Kept> {
        loop {
            match self.keep(bytes)? {
                Some(kept) => return Ok(kept),
                None => bytes /= 2,
            }
        }
    }

    /// Reserves `bytes` that `what` cannot do without. It may wait, so no task may call it.
    pub(crate) fn hold(&self, bytes: usize, what: &str) -> Result<Reservation> {
        let reservation = self.budget.reserve_unless_held(bytes, || !self.may_wait);
        reservation.map(Reservation::hold).ok_or_else(|| {
            let limit = ByteSize(self.budget.limit());
            let cause = format!("{what} does not fit in the memory limit of {limit}");
            Error::new(ErrorKind::Memory, cause)
        })
    }
}

impl Kept {
    pub(crate) fn bytes(&self) -> usize {
        self.reservation.bytes()
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.keep.fetch_add(self.bytes(), Relaxed);
    }
}
