//! The ready tasks of a group, and the count of its lanes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::TaskRef;
use crate::types::lock;

/// Brief tasks that a lane took in one go. Other lanes steal them, should one turn out to be long.
pub(super) type Hand = Mutex<VecDeque<TaskRef>>;

/// Where a lane runs, and what it takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Computes on a thread of its own, so a busy pool cannot hold it up.
    Own,
    Pool,
    /// Runs closures that wait, on a thread of its own.
    Waiting,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Lanes {
    /// Those that are at work or on their way.
    pub(super) active: usize,
    pub(super) on_their_way: usize,
    /// Threads that linger in the hope of more work, and how many of them have been called back.
    pub(super) idle: usize,
    pub(super) recalled: usize,
}

#[derive(Default)]
pub(super) struct Board {
    /// Tasks that compute, and tasks that wait. The front goes first.
    pub(super) ready: [VecDeque<TaskRef>; 2],
    pub(super) hands: Vec<Arc<Hand>>,
    /// By [`Role`], without the leader.
    pub(super) lanes: [Lanes; 3],
    /// Lanes that hold tasks, the leader included.
    pub(super) busy: usize,
    /// Threads that are blocked inside a task until a task of this group ends.
    pub(super) blocked: usize,
    /// The highest rank that was handed out.
    furthest: u32,
    pub(super) is_leader_idle: bool,
    /// Whether the leader has left.
    pub(super) is_closed: bool,
}

impl Board {
    /// Whether the queue has a task to give. While values pile up, no lane may run further ahead.
    fn is_open(&self, waits: bool, is_crowded: bool) -> bool {
        let next = self.ready[usize::from(waits)].front();
        next.is_some_and(|next| !is_crowded || self.busy == 0 || next.rank <= self.furthest)
    }

    /// About how many lanes could find work.
    pub(super) fn available(&self, waits: bool, is_crowded: bool) -> usize {
        match self.is_open(waits, is_crowded) {
            true => self.ready[usize::from(waits)].len(),
            false if waits => 0,
            false => self.hands.iter().map(|hand| lock(hand).len()).sum(),
        }
    }

    /// Gives a task, and moves fewer than `most` others to `hand`, which is empty.
    pub(super) fn deal(
        &mut self,
        waits: bool,
        is_crowded: bool,
        most: usize,
        hand: &Hand,
    ) -> Option<TaskRef> {
        if !self.is_open(waits, is_crowded) {
            let mut stolen = self.hands.iter().filter(|_| !waits).find_map(|other| {
                let mut held = lock(other);
                let half = held.len() / 2;
                (!held.is_empty()).then(|| held.split_off(half))
            })?;
            let first = stolen.pop_front();
            *lock(hand) = stolen;
            return first;
        }
        let (ready, mut hand) = (&mut self.ready[usize::from(waits)], lock(hand));
        hand.extend(ready.drain(..most.min(ready.len().div_ceil(2))));
        self.furthest = hand.iter().map(|task| task.rank).fold(self.furthest, u32::max);
        hand.pop_front()
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.busy == 0 && self.ready.iter().all(VecDeque::is_empty)
    }
}
