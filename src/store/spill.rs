//! How much of a computation's intermediates may stay in memory, and where the rest goes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::io::TemporaryFile;
#[cfg(feature = "tables")]
use crate::memory::Account;
use crate::memory::{Budget, Reservation};
use crate::types::Result;

/// Where the shelves of one computation put their blobs.
pub(crate) struct Spill {
    budget: Arc<Budget>,
    folder: Option<Arc<Path>>,
    /// Bytes that blobs may still take in memory. The rest of the budget is left to tasks.
    allowance: AtomicUsize,
    /// Present if its blobs outlive the computation.
    #[cfg(feature = "tables")]
    account: Option<Account>,
    /// Bytes of blobs that are not in memory.
    #[cfg(feature = "tables")]
    passed_over: AtomicUsize,
}

impl Spill {
    pub(crate) fn new(budget: Arc<Budget>, folder: Option<Arc<Path>>) -> Arc<Self> {
        Arc::new(Self {
            budget,
            folder,
            allowance: 0.into(),
            #[cfg(feature = "tables")]
            account: None,
            #[cfg(feature = "tables")]
            passed_over: 0.into(),
        })
    }

    #[cfg(feature = "tables")]
    pub(crate) fn lasting(
        budget: Arc<Budget>,
        folder: Option<Arc<Path>>,
        bytes: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            allowance: budget.keepable(bytes).into(),
            account: Some(budget.account()),
            budget,
            folder,
            passed_over: 0.into(),
        })
    }

    /// Lets blobs take `bytes` more of memory.
    pub(crate) fn allow(&self, bytes: usize) {
        self.allowance.fetch_add(bytes, Relaxed);
    }

    pub(super) fn admit(&self, bytes: usize) -> Option<Reservation> {
        let reservation = self.budget.try_reserve(bytes)?;
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).ok()?;
        Some(reservation)
    }

    /// Admits `bytes` that stay from round to round.
    #[cfg(feature = "tables")]
    pub(crate) fn hold(self: &Arc<Self>, bytes: usize) -> Option<Allowed> {
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).ok()?;
        let keep = |it: Reservation| match &self.account {
            Some(account) => it.pin_on(account.clone(), bytes),
            None => it.hold(),
        };
        let held = self.budget.try_reserve(bytes).map(keep);
        let allowed = Allowed { spill: Arc::clone(self), bytes, held };
        allowed.held.is_some().then_some(allowed)
    }

    /// Notes a blob that is not [held](Self::hold).
    #[cfg(feature = "tables")]
    pub(super) fn pass_over(&self, bytes: usize) {
        self.passed_over.fetch_add(bytes, Relaxed);
    }

    /// Pins what is left of the allowance, as far as blobs could have used it. Later plans follow
    /// what is pinned, so that must not depend on where the blobs came to lie.
    #[cfg(feature = "tables")]
    pub(crate) fn pin_unused(&self) -> Reservation {
        let bytes = self.passed_over.load(Relaxed).min(self.allowance.load(Relaxed));
        self.budget.overdraw(bytes).pin(bytes)
    }

    pub(super) fn create_file(&self) -> Result<TemporaryFile> {
        TemporaryFile::create(self.folder.as_deref())
    }
}

/// Bytes that return to the allowance and the budget when this is dropped.
#[cfg(feature = "tables")]
pub(crate) struct Allowed {
    spill: Arc<Spill>,
    bytes: usize,
    held: Option<Reservation>,
}

#[cfg(feature = "tables")]
impl Drop for Allowed {
    fn drop(&mut self) {
        self.spill.allow(self.bytes);
    }
}
