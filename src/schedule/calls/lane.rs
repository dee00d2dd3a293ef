//! The threads of a group at work.
//!
//! A lane takes more tasks at a time for as long as they are brief, and leaves when there is none.

use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use super::batch::{BRIEF, Batch};
use super::board::{Board, Hand, Role};
use super::group::CURRENT;
use super::{Group, Ready, TaskRef, Value};
use crate::io::wait::waiting;
use crate::types::{Result, lock, unpoisoned, with_local};

/// Enough brief tasks that the queue's lock costs nothing.
const LARGEST_BATCH: usize = 256;

/// How long a thread stays without work, and how often a leader looks for a cancellation.
const PATIENCE: Duration = Duration::from_millis(50);

type Locked<'a> = MutexGuard<'a, Board>;

impl Group {
    /// Works on the calling thread until `last`, which depends on all the other tasks, is settled.
    /// No task of the group is running when it returns.
    pub(crate) fn lead(self: &Arc<Self>, ready: Ready, last: TaskRef) -> Result<Value> {
        let mut board = lock(&self.board);
        ready.into_iter().for_each(|task| board.ready[usize::from(task.waits)].push_back(task));
        loop {
            board = self.work(board, None);
            if board.is_at_rest()
                && let Some(outcome) = self.failure().cloned().map(Err).or_else(|| last.outcome())
            {
                board.is_closed = true;
                let idle = self.recall.iter().zip(board.lanes).filter(|(_, lanes)| lanes.idle > 0);
                idle.for_each(|(recall, _)| recall.notify_all());
                return outcome;
            }
            self.recruit(&mut board);
            board.is_leader_idle = true;
            let failed = self.failure().is_some();
            drop(board);
            waiting(|_| {
                let is_idle =
                    |it: &mut Board| it.is_leader_idle && failed == self.failure().is_some();
                drop(self.rouse_leader.wait_timeout_while(lock(&self.board), PATIENCE, is_idle));
            });
            last.check().unwrap_or_else(|error| self.fail(&error));
            board = lock(&self.board);
            board.is_leader_idle = false;
        }
    }

    pub(super) fn help(self: &Arc<Self>, role: Role) {
        let (mut board, at) = (lock(&self.board), role as usize);
        loop {
            board.lanes[at].on_their_way -= 1;
            board = self.work(board, Some(role));
            board.lanes[at].active -= 1;
            self.recruit(&mut board);
            if role == Role::Pool {
                return;
            }
            board.lanes[at].idle += 1;
            let is_idle = |board: &mut Board| board.lanes[at].recalled == 0 && !board.is_closed;
            board = unpoisoned(self.recall[at].wait_timeout_while(board, PATIENCE, is_idle)).0;
            board.lanes[at].idle -= 1;
            if board.lanes[at].recalled == 0 {
                return;
            }
            board.lanes[at].recalled -= 1;
        }
    }

    /// Runs tasks until there is none for `role`, which the leader lacks.
    fn work<'a>(self: &'a Arc<Self>, mut board: Locked<'a>, role: Option<Role>) -> Locked<'a> {
        with_local(&CURRENT, Some(Arc::clone(self)), move || {
            let (waits, hand) = (role == Some(Role::Waiting), Arc::<Hand>::default());
            let (mut most, mut batch) = (1, Batch::new(self, &hand, waits));
            board.hands.extend((!waits).then(|| Arc::clone(&hand)));
            while role.is_none_or(|it| board.lanes[it as usize].active <= self.quota(it, &board))
                && let Some(first) = board.deal(waits, self.is_crowded(), most, &hand)
            {
                board.busy += 1;
                self.recruit(&mut board);
                drop(board);
                let began = Instant::now();
                let count = batch.run(first);
                let is_brief = !waits && began.elapsed() < BRIEF * count.min(most) as u32;
                most = if is_brief { (2 * most).min(LARGEST_BATCH) } else { 1 };
                board = lock(&self.board);
                board.busy -= 1;
            }
            board.hands.retain(|other| !Arc::ptr_eq(other, &hand));
            board
        })
    }
}
