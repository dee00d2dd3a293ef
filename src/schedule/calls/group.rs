//! Tasks that share a queue: those of one computation, or the futures of one runtime.
//!
//! A group with work always has a lane that needs no pool: the caller of a computation, which leads
//! it, or a thread of its own. A task that blocks on a future earns that future's group one more such
//! lane for as long, so waiting never starves what it waits for.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock};

use super::board::{Board, Role};
use super::{Crew, Ready, Task};
use crate::schedule::{Place, WAITING_LANES};
use crate::types::{Error, lock};

/// Parked tasks besides two a thread. A tree over a million leaves needs this many on one thread.
const MOST_PARKED: usize = 20;

pub(crate) struct Group {
    pub(super) crew: Arc<dyn Crew>,
    /// Absent for futures.
    lead: Option<Lead>,
    /// The group of the call in which this computation was started.
    outer: Option<Arc<Group>>,
    failure: OnceLock<Error>,
    /// Tasks that keep a value while they wait for another.
    parked: AtomicUsize,
    /// Threads that wait for it while they hold part of the memory limit.
    holders: AtomicUsize,
    pub(super) board: Mutex<Board>,
    /// Calls back the idle threads of each [`Role`].
    pub(super) recall: [Condvar; 3],
    pub(super) rouse_leader: Condvar,
}

/// What the group of a computation knows of its caller.
pub(crate) struct Lead {
    /// How often the runtime had been cancelled when the computation began.
    pub(crate) cancellations: u64,
    pub(crate) holds_memory: bool,
    /// Bytes that it has reserved for what the calls compute.
    pub(crate) credit: usize,
}

/// A thread that is blocked inside a task, for as long as it is.
pub(crate) struct Urge {
    group: Arc<Group>,
    is_replaced: bool,
    holds_memory: bool,
}

thread_local! {
    /// The group whose call this thread is running.
    pub(super) static CURRENT: RefCell<Option<Arc<Group>>> = const { RefCell::new(None) };
}

impl Group {
    pub(crate) fn new(crew: Arc<dyn Crew>, lead: Option<Lead>) -> Arc<Self> {
        Arc::new(Self {
            crew,
            outer: lead.as_ref().and_then(|_| CURRENT.with_borrow(Clone::clone)),
            failure: OnceLock::new(),
            parked: 0.into(),
            holders: usize::from(lead.as_ref().is_some_and(|it| it.holds_memory)).into(),
            lead,
            board: Mutex::default(),
            recall: Default::default(),
            rouse_leader: Condvar::new(),
        })
    }

    pub(super) fn is_led(&self) -> bool {
        self.lead.is_some()
    }

    pub(crate) fn is_in_call() -> bool {
        CURRENT.with_borrow(Option::is_some)
    }

    /// Whether a holder of memory waits for this thread's call, which must then not wait for memory.
    pub(crate) fn is_awaited_by_holder() -> bool {
        Self::most_around(|group| group.holders.load(Relaxed)) > 0
    }

    /// The bytes that are already reserved for what this thread's call computes.
    pub(crate) fn credit() -> usize {
        Self::most_around(|group| group.lead.as_ref().map_or(0, |lead| lead.credit))
    }

    fn most_around(measure: impl Fn(&Self) -> usize) -> usize {
        CURRENT.with_borrow(|current| {
            let around = std::iter::successors(current.as_deref(), |it| it.outer.as_deref());
            around.map(measure).max().unwrap_or(0)
        })
    }

    pub(super) fn cancellations_at_start(&self) -> u64 {
        self.lead.as_ref().map_or_else(|| self.crew.cancellations(), |lead| lead.cancellations)
    }

    /// The first error of a computation. Futures fail one by one.
    pub(super) fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    pub(super) fn fail(&self, error: &Error) {
        if self.is_led() && self.failure.set(error.clone()).is_ok() {
            let _board = lock(&self.board);
            self.rouse_leader.notify_one();
        }
    }

    /// Queues new futures. Those of a task go first, so that a recursion is walked depth first.
    pub(crate) fn submit(self: &Arc<Self>, mut ready: Ready) {
        if Self::is_in_call() {
            return Self::queue(&mut ready);
        }
        let mut board = lock(&self.board);
        ready.into_iter().for_each(|task| board.ready[usize::from(task.waits)].push_back(task));
        self.recruit(&mut board);
    }

    /// Puts each task at the front of its group's queue, with the first foremost.
    pub(super) fn queue(ready: &mut Ready) {
        while let Some(group) = ready.last().map(|task| Arc::clone(&task.group)) {
            let mut board = lock(&group.board);
            let mut next = || ready.pop_if(|task| Arc::ptr_eq(&task.group, &group));
            // Only a computation that has failed leaves tasks behind, which waited for futures.
            if let Some(error) = group.failure().filter(|_| board.is_closed) {
                drop(board);
                next().into_iter().for_each(|task| task.fail(error));
                continue;
            }
            while let Some(task) = next() {
                board.ready[usize::from(task.waits)].push_front(task);
            }
            group.recruit(&mut board);
        }
    }

    fn most_parked(&self) -> usize {
        MOST_PARKED + 2 * self.crew.threads()
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.parked.load(Relaxed) > self.most_parked()
    }

    pub(super) fn park(&self) {
        self.parked.fetch_add(1, Relaxed);
    }

    pub(super) fn unpark(self: &Arc<Self>) {
        if self.parked.fetch_sub(1, Relaxed) == self.most_parked() - 1 {
            self.recruit(&mut lock(&self.board));
        }
    }

    /// The most lanes in `role`.
    pub(super) fn quota(&self, role: Role, board: &Board) -> usize {
        match role {
            Role::Own => usize::from(self.lead.is_none()) + board.blocked,
            Role::Pool => self.crew.threads() - 1,
            Role::Waiting => WAITING_LANES + board.blocked,
        }
    }

    /// Starts as many lanes as there are threads and tasks for.
    pub(super) fn recruit(self: &Arc<Self>, board: &mut Board) {
        let is_crowded = self.is_crowded();
        // Lanes that will come to compute whatever the pool is doing.
        let mut coming = 0;
        if board.is_leader_idle && (board.busy == 0 || board.available(false, is_crowded) > 0) {
            board.is_leader_idle = false;
            self.rouse_leader.notify_one();
            coming += 1;
        }
        for role in [Role::Own, Role::Pool, Role::Waiting] {
            let (waits, quota) = (role == Role::Waiting, self.quota(role, board));
            let others = if waits { 0 } else { coming };
            while let lanes = board.lanes[role as usize]
                && lanes.active < quota
                && others + lanes.on_their_way < board.available(waits, is_crowded)
                && self.call_up(role, board)
            {}
            coming += board.lanes[role as usize].on_their_way;
        }
    }

    fn call_up(self: &Arc<Self>, role: Role, board: &mut Board) -> bool {
        let (lanes, group) = (&mut board.lanes[role as usize], Arc::clone(self));
        let place = if role == Role::Pool { Place::Pool } else { Place::OwnThread };
        if lanes.idle > lanes.recalled {
            lanes.recalled += 1;
            self.recall[role as usize].notify_one();
        } else if !self.crew.start(Box::new(move || group.help(role)), place) {
            return false;
        }
        lanes.active += 1;
        lanes.on_their_way += 1;
        true
    }
}

impl Urge {
    /// Before a thread blocks, inside a task, until some of `futures` end.
    pub(crate) fn all<'a>(
        futures: impl IntoIterator<Item = &'a Task>,
        holds_memory: bool,
    ) -> Vec<Self> {
        let mut urges: Vec<Self> = Vec::new();
        for task in futures {
            if urges.iter().any(|it| it.is_replaced && Arc::ptr_eq(&it.group, &task.group)) {
                continue;
            }
            let (group, has_started) = (Arc::clone(&task.group), task.has_started());
            group.holders.fetch_add(usize::from(holds_memory), Relaxed);
            let mut board = lock(&task.group.board);
            // A crowd that waits for one running task needs no thread each.
            let is_replaced = board.blocked < WAITING_LANES || !has_started;
            board.blocked += usize::from(is_replaced);
            group.recruit(&mut board);
            urges.push(Self { group, is_replaced, holds_memory });
        }
        urges
    }
}

impl Drop for Urge {
    fn drop(&mut self) {
        self.group.holders.fetch_sub(usize::from(self.holds_memory), Relaxed);
        lock(&self.group.board).blocked -= usize::from(self.is_replaced);
    }
}
