//! What a lane runs between two visits to the queue.
//!
//! It goes on with a dependant of the task that it ended, which is what walks a graph depth first.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::board::Hand;
use super::{Group, Ready, TaskRef};
use crate::schedule::Watch;
use crate::types::lock;

/// A task shorter than this would lose a few percent of its time to the queue, or to observers.
pub(super) const BRIEF: Duration = Duration::from_micros(10);

/// The most stages in a watch of calls: one for each bit of a word.
pub(crate) const MOST_STAGES: usize = u64::BITS as usize;

/// How long brief tasks may share one report.
const LONGEST_SPAN: Duration = Duration::from_millis(5);

/// The most brief tasks between two readings of the clock.
const MOST_UNTIMED: u32 = 16;

pub(super) struct Batch<'a> {
    group: &'a Arc<Group>,
    hand: &'a Hand,
    waits: bool,
    next: Option<TaskRef>,
    ready: Ready,
    count: usize,
    /// The stages whose latest task was brief.
    brief: u64,
}

impl<'a> Batch<'a> {
    pub(super) fn new(group: &'a Arc<Group>, hand: &'a Hand, waits: bool) -> Self {
        Self { group, hand, waits, next: None, ready: Ready::new(), count: 0, brief: 0 }
    }

    /// Runs `first`, the tasks in the hand, and a line of dependants after each. Gives their number.
    pub(super) fn run(&mut self, first: TaskRef) -> usize {
        (self.next, self.count) = (Some(first), 0);
        while let Some(task) = &self.next {
            match task.watch().zip(task.stage) {
                Some((watch, stage)) => self.report(&watch, stage.into()),
                None => self.step(),
            }
        }
        self.count
    }

    fn step(&mut self) {
        // A value that nobody wants may panic as it is dropped, which must not end the lane.
        let run = || self.next.take().into_iter().for_each(|task| task.run(&mut self.ready));
        _ = catch_unwind(AssertUnwindSafe(run));
        self.count += 1;
        let suits = |it: &TaskRef| it.waits == self.waits && Arc::ptr_eq(&it.group, self.group);
        let dependant = self.ready.iter().position(suits).map(|at| self.ready.remove(at));
        Group::queue(&mut self.ready);
        self.next = dependant.or_else(|| lock(self.hand).pop_front());
    }

    /// Runs the next task as one span, with those after it for as long as all are brief.
    fn report(&mut self, watch: &Arc<Watch>, first: usize) {
        let mut counts = [0; MOST_STAGES];
        let span = || {
            let (began, mut elapsed) = (Instant::now(), Duration::ZERO);
            let (mut next, mut most) = (Some(first), 1);
            while next.is_some() {
                let (mut stages, mut tasks) = (0u64, 0);
                while let Some(stage) = next.filter(|_| tasks < most) {
                    self.step();
                    counts[stage] += 1;
                    (stages, tasks) = (stages | 1 << stage, tasks + 1);
                    next = self.next_if_brief(watch);
                }
                let before = std::mem::replace(&mut elapsed, began.elapsed());
                let is_brief = elapsed - before < BRIEF * tasks;
                self.brief = if is_brief { self.brief | stages } else { self.brief & !stages };
                next = self.next_if_brief(watch).filter(|_| is_brief && elapsed < LONGEST_SPAN);
                most = MOST_UNTIMED.min(2 * most);
            }
            std::mem::take(&mut counts[first])
        };
        watch.counting(first, span, |&tasks| tasks);
        let others = counts.into_iter().enumerate().filter(|&(_, tasks)| tasks > 0);
        others.for_each(|(stage, tasks)| watch.tasks(stage, tasks, || ()));
    }

    /// The stage of the next task, if that is one of `watch` and was brief.
    fn next_if_brief(&self, watch: &Arc<Watch>) -> Option<usize> {
        // Only futures have watches of their own.
        let is_alike = |task: &&TaskRef| self.group.is_led() || task.has_watch(watch);
        let stage = self.next.as_ref().filter(is_alike)?.stage?;
        (self.brief >> stage & 1 == 1).then_some(stage.into())
    }
}
