//! Which pinned bytes a plan takes into account.
//!
//! Plans decide the order of arithmetic, so they must not follow what other threads happen to hold.
//! A task runs **apart**: it sees the room that there was when it was asked for, less its own pins.
//! All else shares the budget's common account, which no task adds to.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use smallvec::{SmallVec, smallvec};

use super::Budget;
use crate::types::with_local;

/// What a task keeps in memory is at most one part in this many of its room, since no other task's
/// plan leaves space for it.
const KEPT_PARTS: usize = 1024;

/// A count of pinned bytes. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Account(pub(super) Arc<AtomicUsize>);

/// Tells one budget from all others, even those that were at its address before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct BudgetId(u64);

/// What the task of this thread sees of one budget.
struct View {
    budget: BudgetId,
    room: usize,
    /// Absent until it pins.
    account: Option<Account>,
}

type Views = SmallVec<[View; 1]>;

thread_local! {
    /// Present while this thread runs apart.
    static VIEWS: RefCell<Option<Views>> = const { RefCell::new(None) };
}

/// Runs work that falls to whichever task needs it first, so that it neither sees that task's pins
/// nor adds to them.
pub(crate) fn on_no_tasks_account<R>(body: impl FnOnce() -> R) -> R {
    let blank = |views: &Views| views.iter().map(|it| View { account: None, ..*it }).collect();
    with_local(&VIEWS, VIEWS.with_borrow(|views| views.as_ref().map(blank)), body)
}

impl Default for BudgetId {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl Account {
    fn left_of(&self, room: usize) -> usize {
        room.saturating_sub(self.0.load(Relaxed))
    }
}

impl Budget {
    /// Runs a task whose plans start from `room`.
    pub(crate) fn apart<R>(&self, room: usize, task: impl FnOnce() -> R) -> R {
        with_local(&VIEWS, Some(smallvec![View { budget: self.id, room, account: None }]), task)
    }

    /// The bytes that this thread's plans count on.
    pub(crate) fn unpinned(&self) -> usize {
        self.with_view(|view| view.account.as_ref().map_or(view.room, |it| it.left_of(view.room)))
            .unwrap_or_else(|| self.common.left_of(self.limit()))
    }

    /// The account that this thread's pins go to.
    pub(crate) fn account(&self) -> Account {
        self.with_view(|view| view.account.get_or_insert_default().clone())
            .unwrap_or_else(|| self.common.clone())
    }

    /// How many of `wanted` bytes this thread may keep in memory, if a file would do too.
    pub(crate) fn keepable(&self, wanted: usize) -> usize {
        self.with_view(|view| wanted.min(view.room / KEPT_PARTS)).unwrap_or(wanted)
    }

    fn with_view<R>(&self, look: impl FnOnce(&mut View) -> R) -> Option<R> {
        VIEWS.with_borrow_mut(|views| {
            let views = views.as_mut()?;
            let at = views.iter().position(|it| it.budget == self.id).unwrap_or_else(|| {
                let room = self.common.left_of(self.limit());
                views.push(View { budget: self.id, room, account: None });
                views.len() - 1
            });
            Some(look(&mut views[at]))
        })
    }
}
