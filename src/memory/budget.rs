//! One count of the bytes that a runtime has promised, shared by all its computations.
//!
//! Tasks reserve for each tile that they keep, so only waiting takes a lock. A reservation enters
//! `reserved` first and leaves it last, so that is never less than its pinned and held parts.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::account::{Account, BudgetId};
use crate::types::{lock, unpoisoned};

/// How often a waiting computation looks for a cancellation.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Budget {
    pub(super) id: BudgetId,
    /// What is pinned outside any task.
    pub(super) common: Account,
    limit: usize,
    reserved: AtomicUsize,
    /// The part of `reserved` that outlives its computation, so waiting for it is pointless.
    pinned: AtomicUsize,
    /// The part that running computations hold while they ask for more, so waiting for it could deadlock.
    #[cfg(feature = "tables")]
    held: AtomicUsize,
    peak: AtomicUsize,
    waiters: AtomicUsize,
    /// Locked from a waiter's look at the counts until it sleeps, so that it misses no release.
    looking: Mutex<()>,
    released: Condvar,
}

/// Bytes that return to the budget when this is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    term: Term,
}

/// How long a reservation lasts.
enum Term {
    Stage,
    #[cfg(feature = "tables")]
    Held,
    Pinned(Account),
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        let mut budget = Self::default();
        budget.limit = limit;
        Arc::new(budget)
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn reserved(&self) -> usize {
        self.reserved.load(SeqCst)
    }

    /// What would be left once all stages had ended. It depends on timing, so no plan may follow it.
    pub(crate) fn obtainable(&self) -> usize {
        self.limit.saturating_sub(self.pinned.load(SeqCst))
    }

    /// What no computation holds from stage to stage.
    #[cfg(feature = "tables")]
    pub(crate) fn unheld(&self) -> usize {
        self.obtainable().saturating_sub(self.held.load(SeqCst))
    }

    /// The most that was reserved at once since the last call.
    pub(crate) fn take_peak(&self) -> usize {
        self.peak.swap(self.reserved(), SeqCst)
    }

    pub(crate) fn try_reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let add = |taken| (bytes <= self.limit.saturating_sub(taken)).then(|| taken + bytes);
        Some(self.grant(self.reserved.fetch_update(SeqCst, SeqCst, add).ok()?, bytes))
    }

    /// Waits for other computations to release `bytes`, until `give_up` says otherwise.
    pub(crate) fn reserve_unless(
        self: &Arc<Self>,
        bytes: usize,
        give_up: impl Fn() -> bool,
    ) -> Option<Reservation> {
        self.try_reserve(bytes).or_else(|| {
            self.waiters.fetch_add(1, SeqCst);
            let mut looking = lock(&self.looking);
            let reservation = loop {
                match self.try_reserve(bytes) {
                    None if !give_up() && bytes <= self.obtainable() => {
                        looking = unpoisoned(self.released.wait_timeout(looking, PATIENCE)).0;
                    }
                    outcome => break outcome,
                }
            };
            self.waiters.fetch_sub(1, SeqCst);
            reservation
        })
    }

    /// As [`reserve_unless`](Self::reserve_unless), for a computation that may hold memory itself.
    #[cfg(feature = "tables")]
    pub(crate) fn reserve_unless_held(
        self: &Arc<Self>,
        bytes: usize,
        give_up: impl Fn() -> bool,
    ) -> Option<Reservation> {
        self.reserve_unless(bytes, || give_up() || bytes > self.unheld())
    }

    /// Counts `bytes` even past the limit.
    pub(crate) fn overdraw(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.grant(self.reserved.fetch_add(bytes, SeqCst), bytes)
    }

    /// `bytes` have been added to the `earlier` count.
    fn grant(self: &Arc<Self>, earlier: usize, bytes: usize) -> Reservation {
        self.peak.fetch_max(earlier + bytes, SeqCst);
        #[cfg(target_os = "linux")]
        super::spare::follow(self.limit, &self.reserved);
        Reservation { budget: Arc::clone(self), bytes, term: Term::Stage }
    }
}

#[cfg(target_os = "linux")]
impl Drop for Budget {
    fn drop(&mut self) {
        super::spare::follow(0, &self.reserved);
    }
}

impl Reservation {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Keeps it for longer than a stage.
    #[cfg(feature = "tables")]
    pub(crate) fn hold(mut self) -> Self {
        self.term = Term::Held;
        self.budget.held.fetch_add(self.bytes, SeqCst);
        self
    }

    /// Keeps `bytes` of this beyond the end of the computation, and returns the rest.
    pub(crate) fn pin(self, bytes: usize) -> Self {
        let account = self.budget.account();
        self.pin_on(account, bytes)
    }

    /// The same, on behalf of the thread that has `account`.
    pub(crate) fn pin_on(mut self, account: Account, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.budget.pinned.fetch_add(bytes, SeqCst);
        account.0.fetch_add(bytes, SeqCst);
        Self { budget: Arc::clone(&self.budget), bytes, term: Term::Pinned(account) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let Self { budget, bytes, term } = self;
        match term {
            Term::Stage => {}
            #[cfg(feature = "tables")]
            Term::Held => _ = budget.held.fetch_sub(*bytes, SeqCst),
            Term::Pinned(account) => {
                account.0.fetch_sub(*bytes, SeqCst);
                budget.pinned.fetch_sub(*bytes, SeqCst);
            }
        }
        budget.reserved.fetch_sub(*bytes, SeqCst);
        if budget.waiters.load(SeqCst) > 0 {
            drop(lock(&budget.looking));
            budget.released.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_wait_for_each_other_stay_under_the_limit() {
        let budget = Budget::new(100);
        std::thread::scope(|scope| {
            for bytes in [30, 45, 60, 100] {
                let budget = &budget;
                scope.spawn(move || {
                    for _ in 0..500 {
                        let _kept = budget.reserve_unless(bytes, || false).unwrap();
                        assert!((bytes..=100).contains(&budget.reserved()));
                    }
                });
            }
        });
        assert_eq!((budget.reserved(), budget.take_peak()), (0, 100));
    }

    #[test]
    fn nobody_waits_for_what_is_pinned() {
        let budget = Budget::new(100);
        let pinned = budget.try_reserve(90).unwrap().pin(70);
        assert!(budget.reserve_unless(31, || false).is_none());
        assert!(budget.reserve_unless(30, || false).is_some());
        drop(pinned);
        assert_eq!((budget.reserved(), budget.unpinned()), (0, 100));
    }
}
