//! What a lane runs between two visits to the queue.
//!
//! It goes on with a dependant of the task that it ended, which is what walks a graph depth first.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::board::Hand;
use super::{Group, Ready, TaskRef, lock};
use crate::schedule::Watch;

/// A task shorter than this would lose a few percent of its time to the queue, or to observers.
pub(super) const BRIEF: Duration = Duration::from_micros(10);

/// The most stages in a watch of calls: one for each bit of a word.
pub(crate) const MOST_STAGES: usize = u64::BITS as usize;

/// How long brief tasks may share one report.
const LONGEST_SPAN: Duration = Duration::from_millis(5);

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
        self.next.take().into_iter().for_each(|task| task.run(&mut self.ready));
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
            let (began, mut stage, mut elapsed) = (Instant::now(), first, Duration::ZERO);
            loop {
                self.step();
                counts[stage] += 1;
                let before = std::mem::replace(&mut elapsed, began.elapsed());
                let is_brief = elapsed - before < BRIEF;
                self.brief = self.brief & !(1 << stage) | u64::from(is_brief) << stage;
                let is_alike = |it: &&TaskRef| it.watch().is_some_and(|it| Arc::ptr_eq(&it, watch));
                match self.next.as_ref().filter(is_alike).and_then(|task| task.stage) {
                    Some(next)
                        if is_brief && self.brief >> next & 1 == 1 && elapsed < LONGEST_SPAN =>
                    {
                        stage = next.into();
                    }
                    _ => return std::mem::take(&mut counts[first]),
                }
            }
        };
        watch.counting(first, span, |&tasks| tasks);
        let others = counts.into_iter().enumerate().filter(|&(_, tasks)| tasks > 0);
        others.for_each(|(stage, tasks)| watch.tasks(stage, tasks, || ()));
    }
}
