//! What the calls of one computation share, be they results or under the blocks of its arrays.
//!
//! A closure that computes starts a session of its own, so no call waits for one that is queued
//! behind it.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard};

use super::ledger::{Id, Ledger, Started};
use super::shares::{Agenda, Known, Owner, Shares};
use super::summary::Places;
use super::{Work, drawing, early, futures, left_in_driver, level, unshared};
use crate::compute::Runtime;
use crate::compute::explain::is_dry_run;
use crate::journal::{self, apart};
use crate::schedule::calls::{Crew, Group, Lead, Seat, Value, Values, once};
use crate::types::{Origin, Result, lock, with_local};

pub(super) struct Session {
    runtime: Runtime,
    cancellations: u64,
    ledger: Mutex<Ledger>,
    /// Present in a job, where only excerpts of the ledger run. It is locked before the ledger.
    shares: Option<Mutex<Shares>>,
}

thread_local! {
    /// The session of the computation that this thread is planning.
    static CURRENT: RefCell<Option<Arc<Session>>> = const { RefCell::new(None) };
}

fn within<R>(session: Option<Arc<Session>>, body: impl FnOnce() -> R) -> R {
    with_local(&CURRENT, session, body)
}

impl Session {
    pub(super) fn new(runtime: &Runtime) -> Arc<Self> {
        let (cancellations, ledger) = (runtime.cancellations(), Mutex::default());
        let shares = journal::role().map(|_| Mutex::default());
        Arc::new(Self { runtime: runtime.clone(), cancellations, ledger, shares })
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

    fn shares(&self) -> MutexGuard<'_, Shares> {
        lock(self.shares.as_ref().expect("it is in a job"))
    }

    /// Those of a goal.
    fn roots(&self, goal: Id) -> Vec<Id> {
        self.ledger().inputs(goal).to_vec()
    }

    pub(super) fn add_results(&self, roots: Vec<Work>) -> Result<Id> {
        let goal = within(None, || self.ledger().add(roots, false))?;
        if let Some(shares) = &self.shares {
            let (mut shares, ledger) = (lock(shares), self.ledger());
            let claim = |&root| shares.claim(&ledger, root, Owner::Results);
            ledger.inputs(goal).iter().try_for_each(claim)?;
        }
        Ok(goal)
    }

    /// Gives a goal for each. In a job, what they share runs now.
    pub(super) fn add_blocks(self: &Arc<Self>, blocks: &[Work]) -> Result<Vec<Id>> {
        let add = |root: &Work| within(None, || self.ledger().add(vec![root.clone()], true));
        let goals = blocks.iter().map(add).collect::<Result<Vec<_>>>()?;
        if self.shares.is_some() && !is_dry_run() {
            let roots = Vec::from_iter(goals.iter().flat_map(|&goal| self.roots(goal)));
            let claim = |&root| self.shares().claim(&self.ledger(), root, Owner::Task(root));
            roots.iter().try_for_each(claim)?;
            // The computation that is being planned may hold memory already.
            Runtime::nested_if(true, || self.prepare(&roots))?;
        }
        Ok(goals)
    }

    /// Takes the value of an argument that every process has computed.
    pub(super) fn supply(&self, id: Id, work: &Work, value: Value) {
        match self.shares {
            Some(_) => self.learn(id, work.label().origin, Known::Here(value)),
            None => self.ledger().supply(id, once(work.label(), |_| Ok(value))),
        }
    }

    pub(super) fn learn(&self, id: Id, origin: Origin, value: Known) {
        self.shares().learn(id, origin, value);
    }

    /// Runs the steps of a job after which each of `roots` can run in any process.
    fn prepare(self: &Arc<Self>, roots: &[Id]) -> Result<()> {
        let Agenda { joint, common, levels } = self.shares().agenda(&self.ledger(), roots);
        let common = early(common.iter().map(|(id, work)| (*id, work)), &self.runtime);
        for (id, work) in joint.into_iter().chain(common) {
            // As on one machine, where it is a task.
            let memory = self.runtime.memory();
            let value =
                within(None, || memory.apart(memory.unpinned(), || work.job().run(Values::new())));
            self.supply(id, &work, value.map_err(|error| error.at(work.label().origin))?);
        }
        levels.into_iter().try_for_each(|calls| level::run(self, calls, &self.runtime))
    }

    /// A session of this process for what `roots` still need in a job, and their goal.
    fn share(&self, roots: &[Id]) -> Result<(Self, Id)> {
        let (ledger, goal) = self.shares().share(&self.ledger(), roots)?;
        let (runtime, cancellations) = (self.runtime.clone(), self.cancellations);
        Ok((Self { runtime, cancellations, ledger: ledger.into(), shares: None }, goal))
    }

    /// The values of `roots`, for a task of a job that has reserved `credit` bytes.
    pub(super) fn run_share(&self, roots: &[Id], credit: usize) -> Result<Values> {
        let (share, goal) = self.share(roots)?;
        share.run(goal, 0, credit, |_| Seat::default())
    }

    /// The values of the results.
    pub(super) fn finish(self: &Arc<Self>, goal: Id) -> Result<Values> {
        if self.shares.is_none() {
            return self.finish_here(goal);
        }
        let roots = self.roots(goal);
        self.prepare(&roots)?;
        let finish = || self.share(&roots).and_then(|(share, goal)| share.finish_here(goal));
        let Some(origin) = self.shares().staying(&self.ledger(), &roots) else { return finish() };
        let mut values = None;
        journal::fact(|| finish().map(|found| values = Some(found)))?;
        Ok(values.unwrap_or_else(|| Values::from_elem(Some(left_in_driver(origin)), roots.len())))
    }

    fn finish_here(&self, goal: Id) -> Result<Values> {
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
        match self.shares {
            Some(_) => self.run_share(&self.roots(goal), credit),
            None => self.run(goal, self.runtime.threads() + 1, credit, |_| Seat::default()),
        }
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
