//! What the calls of one computation share, be they results or under the blocks of its arrays.
//!
//! A closure that computes starts a session of its own, so no call waits for one that is queued
//! behind it.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard};

use super::ledger::{Id, Ledger, Started};
use super::summary::Places;
use super::{Work, drawing, futures, unshared};
use crate::compute::Runtime;
use crate::journal::apart;
use crate::schedule::calls::{Crew, Group, Lead, Seat, Values, lock};
use crate::types::Result;

pub(super) struct Session {
    runtime: Runtime,
    cancellations: u64,
    ledger: Mutex<Ledger>,
}

thread_local! {
    /// The session of the computation that this thread is planning.
    static CURRENT: RefCell<Option<Arc<Session>>> = const { RefCell::new(None) };
}

fn within<R>(session: Option<Arc<Session>>, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<Arc<Session>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            drop(CURRENT.replace(self.0.take()));
        }
    }
    let _outer = Restore(CURRENT.replace(session));
    body()
}

impl Session {
    pub(super) fn new(runtime: &Runtime) -> Arc<Self> {
        let (cancellations, ledger) = (runtime.cancellations(), Mutex::default());
        Arc::new(Self { runtime: runtime.clone(), cancellations, ledger })
    }

    /// That of the computation which is being planned, or else a new one.
    pub(super) fn current() -> Result<Arc<Self>> {
        CURRENT.with_borrow(Clone::clone).map_or_else(|| Ok(Self::new(&Runtime::current()?)), Ok)
    }

    pub(super) fn as_current<R>(self: &Arc<Self>, body: impl FnOnce() -> R) -> R {
        within(Some(Arc::clone(self)), body)
    }

    /// Runs `body` as one computation, whatever it plans.
    pub(super) fn around<R>(runtime: &Runtime, body: impl FnOnce() -> R) -> R {
        Self::new(runtime).as_current(body)
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub(super) fn add_results(&self, roots: Vec<Work>) -> Result<Id> {
        within(None, || self.ledger().add(roots, false))
    }

    pub(super) fn add_block(&self, root: &Work) -> Result<Id> {
        within(None, || self.ledger().add(vec![root.clone()], true))
    }

    /// The values of the results.
    pub(super) fn finish(&self, goal: Id) -> Result<Values> {
        let mut places = Places::default();
        let context = self.runtime.new_context();
        let watch = context.watch(|| {
            let ledger = self.ledger();
            places = Places::of(&ledger);
            let outlines = places.outlines(&ledger);
            if !Runtime::is_nested() {
                context.show_plan(|diagram| drawing::draw_places(&outlines, |_| None, diagram));
            }
            outlines
        });
        let watch = watch.is_on().then(|| Arc::new(watch));
        self.run(goal, 0, 0, |id| places.seat(id, watch.as_ref()))
    }

    /// The value of a block, for whose calls the caller has reserved `credit` bytes.
    pub(super) fn run_block(&self, goal: Id, credit: usize) -> Result<Values> {
        self.run(goal, self.runtime.threads() + 1, credit, |_| Seat::default())
    }

    fn run(
        &self,
        goal: Id,
        lingering: usize,
        credit: usize,
        seat: impl Fn(Id) -> Seat,
    ) -> Result<Values> {
        let holds_memory = Runtime::is_in_task();
        let lead = Lead { cancellations: self.cancellations, holds_memory, credit };
        let group = Group::new(Arc::new(self.runtime.clone()), Some(lead));
        let Started { ready, last, futures } = self.ledger().start(goal, &group, lingering, seat);
        let _urges = futures::urge(futures.iter().map(|task| &**task));
        unshared(apart(|| within(None, || self.runtime.as_current(|| group.lead(ready, last))))?)
    }
}
