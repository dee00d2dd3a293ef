//! From a graph to stages. A plan is a pure function of the graph and the memory limit: it never
//! depends on the number of threads, and its cost never depends on the number of chunks.
//!
//! `survey` gathers facts forwards, `place` decides backwards where each node is computed and drafts
//! the passes, `tiling` cuts each pass to fit, and `lower` builds the stages.

mod assembly;
mod demand;
mod draft;
mod drawing;
mod explain;
mod lattice;
mod locals;
mod lower;
mod patch;
mod place;
mod pressure;
#[cfg(feature = "tables")]
pub(crate) mod rows;
mod survey;
mod sweeps;
mod tiling;
mod window;
mod wishes;

use std::sync::Arc;

use crate::graph::{NodeRef, Op};
use crate::optimize::{Dag, optimize, optimize_down_to};
use crate::schedule::{Scheduled, Stage};
use crate::stage::{Merge, Outlet, Pass};
use crate::store::{Spill, Whole};
use crate::types::{ByteSize, Dims, ErrorKind, Origin, Result};

/// Where a root's value goes.
#[derive(Clone)]
pub(crate) enum Goal {
    Memory(Arc<Whole>),
    File(Arc<Outlet>),
}

pub(crate) struct Plan {
    steps: Vec<Step>,
    /// Bytes held from start to end: intermediates that are kept whole, and indexes of the others.
    fixed_bytes: usize,
}

/// A stage, with what `explain` says of it.
struct Step {
    work: Work,
    after: Vec<usize>,
    origin: Origin,
    /// Decoded bytes that it is expected to take from stored inputs.
    read_bytes: usize,
    /// Bytes that it shelves, to be spilled if they do not fit.
    shelved_bytes: usize,
}

enum Work {
    Pass(Box<Pass>),
    Merge(Box<Merge>),
}

/// How freely a plan spends memory.
#[derive(Clone, Copy)]
struct Means {
    /// The limit less the results.
    room: usize,
    /// What intermediates that are kept whole may still take.
    keep: usize,
    thrift: Thrift,
}

/// What a plan gives up in order to fit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Thrift {
    None,
    /// Reductions within a task, whose lanes can make tiles large.
    Lanes,
    /// Also local arrays, kept ones and shared passes: the last resort before refusing.
    Sharing,
}

impl Means {
    /// An array this small is cheaper to keep than to describe in pieces.
    const ALWAYS_KEPT_BYTES: usize = 4 << 10;

    fn is_frugal(self) -> bool {
        self.thrift == Thrift::Sharing
    }

    fn can_keep(self, bytes: usize) -> bool {
        bytes <= self.keep.max(Self::ALWAYS_KEPT_BYTES)
    }

    /// Whether an intermediate of `bytes` is kept whole. If so, it is charged.
    fn keep(&mut self, bytes: usize) -> bool {
        let kept = self.can_keep(bytes);
        self.keep = self.keep.saturating_sub(if kept { bytes } else { 0 });
        kept
    }

    /// What one task should take at most, so that a few can run at once.
    fn task_bytes(self) -> usize {
        self.room / 4
    }
}

/// The smallest box of `node` that comes cheaply to a computation with `room` bytes to work in.
pub(crate) fn grain(node: &NodeRef, room: usize) -> Dims {
    let is_leaf = |op: &Op| matches!(op, Op::Gather(_) | Op::Defer(_));
    let dag = optimize_down_to(std::slice::from_ref(node), is_leaf);
    let mut facts = survey::survey(&dag, Means { room, keep: 0, thrift: Thrift::None });
    let grain = facts.swap_remove(dag.roots[0]).grain;
    grain.iter().zip(&node.shape).map(|(&grain, &len)| grain.min(len).max(1)).collect()
}

/// Whether `node` comes from slow chunks, such as delayed calls.
pub(crate) fn is_slow(node: &NodeRef, room: usize) -> bool {
    let dag = optimize(std::slice::from_ref(node));
    survey::survey(&dag, Means { room, keep: 0, thrift: Thrift::None })[dag.roots[0]].is_slow
}

impl Plan {
    /// Plans `dag`, whose roots go to `goals`, in `room` bytes.
    pub(crate) fn new(dag: &Dag, goals: &[Goal], room: usize, spill: &Arc<Spill>) -> Result<Self> {
        let attempt = |keep, thrift| {
            let mut means = Means { room, keep, thrift };
            let drafts = place::place(dag, goals, &mut means);
            (drafts.has_narrow, lower::lower(dag, drafts, means, spill))
        };
        let fits = |plan: &Self| plan.least_bytes() <= room;
        let (has_narrow, mut plan) = attempt(room / 8 * 3, Thrift::None);
        let is_spilling = plan.steps.iter().any(|step| step.shelved_bytes > room / 2);
        if has_narrow && (is_spilling || !fits(&plan)) {
            let (_, plain) = attempt(room / 8 * 3, Thrift::Lanes);
            if !fits(&plan) || fits(&plain) && plain.traffic() < plan.traffic() {
                plan = plain;
            }
        }
        if fits(&plan) {
            return Ok(plan);
        }
        let (_, plan) = attempt(0, Thrift::Sharing);
        match plan.steps.iter().max_by_key(|step| step.task_bytes()) {
            Some(largest) if plan.least_bytes() > room => {
                let cause = format!(
                    "needs {} at the least, and the memory limit leaves {}; raise the limit or use smaller chunks",
                    ByteSize(plan.least_bytes()),
                    ByteSize(room)
                );
                Err(largest.origin.error(ErrorKind::Memory, cause))
            }
            _ => Ok(plan),
        }
    }

    /// The bytes that it reads, and those that it shelves and takes back.
    fn traffic(&self) -> usize {
        let each = self
            .steps
            .iter()
            .flat_map(|step| [step.read_bytes, step.shelved_bytes, step.shelved_bytes]);
        each.fold(0, usize::saturating_add)
    }

    /// The memory in which it runs one task at a time, spilling all that it shelves.
    pub(crate) fn least_bytes(&self) -> usize {
        self.steps.iter().map(Step::task_bytes).max().unwrap_or(0).saturating_add(self.fixed_bytes)
    }

    /// What shelves may hold in memory: half of what is spare, so that more tasks can have the rest.
    pub(crate) fn shelf_bytes(&self, room: usize) -> usize {
        (room - self.least_bytes()) / 2
    }

    /// What outputs may hold in queues of writes. It comes out of the half that is left to tasks.
    pub(crate) fn queue_bytes(&self, room: usize) -> usize {
        (room - self.least_bytes()) / 8
    }

    /// The most that one stage must spill, before any narrowing, and its operation.
    pub(crate) fn largest_spill(&self, room: usize) -> Option<(usize, Origin)> {
        let step = self.steps.iter().max_by_key(|step| step.shelved_bytes)?;
        Some((step.shelved_bytes.checked_sub(self.shelf_bytes(room) + 1)?, step.origin))
    }

    /// Whether there is enough work to repay waking other threads.
    pub(crate) fn is_parallel(&self) -> bool {
        self.steps.iter().any(|step| {
            step.stage().tasks() > 1 || step.read_bytes > 0 || step.stage().needs().waits
        })
    }

    pub(crate) fn into_stages(self) -> Vec<Scheduled> {
        let schedule = |Step { work, after, .. }| match work {
            Work::Pass(stage) => Scheduled { stage, after },
            Work::Merge(stage) => Scheduled { stage, after },
        };
        self.steps.into_iter().map(schedule).collect()
    }
}

impl Step {
    fn stage(&self) -> &dyn Stage {
        match &self.work {
            Work::Pass(stage) => &**stage,
            Work::Merge(stage) => &**stage,
        }
    }

    fn task_bytes(&self) -> usize {
        self.stage().needs().total()
    }
}
