//! The calls of one computation, numbered so that inputs come first, and the tasks that run them.
//!
//! Goals are started one at a time: the results once, and blocks as often as the plan reads them. The
//! ledger keeps a call's task, and so its value, only while a user of it has yet to be started.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Work;
use crate::compute::Requests;
use crate::schedule::calls::{Effort, Group, Job, Label, Ready, Seat, Task, TaskRef, once};
use crate::types::{Error, ErrorKind, Origin, Result};

pub(super) type Id = u32;

#[derive(Default)]
pub(super) struct Ledger {
    entries: Vec<Entry>,
    /// The inputs of all entries, end to end.
    edges: Vec<Id>,
    /// Those that may be reached twice. The entries keep the addresses in use.
    by_address: HashMap<usize, Id>,
    /// Stand-ins for arguments that are computed already.
    supplied: HashMap<Id, Arc<dyn Job>>,
    /// What each of the latest goals shares with others. A block that is read again finds it here.
    lingering: VecDeque<Vec<Id>>,
    /// How many entries read arrays or tables.
    pub(super) readers: usize,
    pub(super) has_waits: bool,
}

struct Entry {
    /// Absent for a goal, whose value is the list of its inputs', and for a stand-in of an excerpt.
    work: Option<Work>,
    inputs: Range<u32>,
    /// The longest chain that ends here.
    depth: u32,
    /// The reasons to keep `task`.
    holds: u32,
    phase: Phase,
    /// Whether more than one goal needs it.
    is_shared: bool,
    task: Option<TaskRef>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// It has a hold on each of its inputs.
    Unstarted,
    Starting,
    Started,
}

/// The tasks of a goal.
pub(super) struct Started {
    pub(super) ready: Ready,
    pub(super) last: TaskRef,
    /// Those that it waits for, and that run elsewhere.
    pub(super) futures: Vec<TaskRef>,
}

enum Step {
    Visit { work: Work, is_listed: bool },
    Finish { work: Work, is_listed: bool, inputs: u32 },
}

impl Work {
    fn address(&self) -> usize {
        match self {
            Self::Call(call) => Arc::as_ptr(call).addr(),
            Self::Future(task) => Arc::as_ptr(task).addr(),
            Self::Array(root) => Arc::as_ptr(root).addr(),
            #[cfg(feature = "tables")]
            Self::Table(root) => Arc::as_ptr(root).addr(),
            #[cfg(feature = "bags")]
            Self::Bag(root) => Arc::as_ptr(root).addr(),
        }
    }

    /// A call with one handle besides this one is reached once, so most need no address.
    fn may_recur(&self) -> bool {
        !matches!(self, Self::Call(call) if Arc::strong_count(call) <= 2)
    }
}

impl Ledger {
    /// Adds a goal. `may_recur` says whether the same handles may come in another.
    pub(super) fn add(&mut self, roots: Vec<Work>, may_recur: bool) -> Result<Id> {
        let (earlier, mut requests) = (self.entries.len(), Requests::default());
        let (mut steps, mut finished) = (Vec::new(), Vec::with_capacity(roots.len()));
        self.entries.reserve(roots.len() + 1);
        for work in roots {
            steps.push(Step::Visit { work, is_listed: may_recur });
            while let Some(step) = steps.pop() {
                match step {
                    Step::Visit { work, is_listed } => {
                        let is_listed = is_listed || work.may_recur();
                        if is_listed && let Some(&id) = self.by_address.get(&work.address()) {
                            self.entries[id as usize].is_shared |= (id as usize) < earlier;
                            finished.push(id);
                            continue;
                        }
                        if let Work::Call(call) = &work {
                            call.request_arguments(&mut requests)?;
                        }
                        let inputs = id_of(requests.calls.len() + requests.parts().count())?;
                        steps.push(Step::Finish { work, is_listed, inputs });
                        let visit = |work| steps.push(Step::Visit { work, is_listed: false });
                        requests.drain_backwards(visit);
                    }
                    Step::Finish { work, is_listed, inputs } => {
                        let (address, effort) = (work.address(), work.label().effort);
                        self.readers += usize::from(effort == Effort::Reads);
                        self.has_waits |= effort == Effort::Waits;
                        let first = finished.len() - inputs as usize;
                        let id = self.push(Some(work), &finished[first..])?;
                        finished.truncate(first);
                        finished.push(id);
                        self.by_address.extend(is_listed.then_some((address, id)));
                    }
                }
            }
        }
        self.push(None, &finished)
    }

    fn push(&mut self, work: Option<Work>, inputs: &[Id]) -> Result<Id> {
        let (id, first, mut depth) = (id_of(self.entries.len())?, id_of(self.edges.len())?, 0);
        for &input in inputs {
            let input = &mut self.entries[input as usize];
            input.holds += 1;
            depth = depth.max(input.depth);
        }
        self.edges.extend_from_slice(inputs);
        self.entries.push(Entry {
            depth: depth + u32::from(matches!(work, Some(Work::Call(_)))),
            work,
            inputs: first..id_of(self.edges.len())?,
            holds: 0,
            phase: Phase::Unstarted,
            is_shared: false,
            task: None,
        });
        Ok(id)
    }

    pub(super) fn works(&self) -> impl Iterator<Item = (Id, &Work)> {
        (0..).zip(&self.entries).filter_map(|(id, entry)| Some((id, entry.work.as_ref()?)))
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn work(&self, id: Id) -> &Work {
        self.entries[id as usize].work.as_ref().expect("a goal is no input")
    }

    /// `roots` and all that they use, in order, but for the inputs of those that are known.
    pub(super) fn needed(&self, roots: &[Id], is_known: impl Fn(Id) -> bool) -> Vec<Id> {
        let (mut seen, mut next) = (HashSet::default(), roots.to_vec());
        while let Some(id) = next.pop() {
            if seen.insert(id) && !is_known(id) {
                next.extend(self.inputs(id));
            }
        }
        let mut ids = Vec::from_iter(seen);
        ids.sort_unstable();
        ids
    }

    /// A ledger of the entries that are [`needed`](Self::needed) for `roots`, and their goal in it.
    pub(super) fn excerpt(
        &self,
        needed: &[Id],
        roots: &[Id],
        stand_in: impl Fn(Id) -> Option<Arc<dyn Job>>,
    ) -> Result<(Self, Id)> {
        let renumbered = |ids: &[Id]| {
            Vec::from_iter(ids.iter().map(|id| needed.partition_point(|it| it < id) as Id))
        };
        let mut excerpt = Self::default();
        for &id in needed {
            if let Some(job) = stand_in(id) {
                let id = excerpt.push(None, &[])?;
                excerpt.supply(id, job);
            } else {
                excerpt.push(Some(self.work(id).clone()), &renumbered(self.inputs(id)))?;
            }
        }
        let goal = excerpt.push(None, &renumbered(roots))?;
        Ok((excerpt, goal))
    }

    pub(super) fn longest_chain(&self) -> u32 {
        self.entries.iter().map(|entry| entry.depth).max().unwrap_or(0)
    }

    /// Has `job` run in place of an entry, once.
    pub(super) fn supply(&mut self, id: Id, job: Arc<dyn Job>) {
        self.supplied.insert(id, job);
    }

    fn edges_of(&self, id: Id) -> Range<usize> {
        let inputs = &self.entries[id as usize].inputs;
        inputs.start as usize..inputs.end as usize
    }

    pub(super) fn inputs(&self, id: Id) -> &[Id] {
        &self.edges[self.edges_of(id)]
    }

    /// Makes a task for all that `goal` needs and that has none. What the latest `lingering` goals
    /// share with others is kept.
    pub(super) fn start(
        &mut self,
        goal: Id,
        group: &Arc<Group>,
        lingering: usize,
        seat: impl Fn(Id) -> Seat,
    ) -> Started {
        let (order, shared) = self.order(goal);
        shared.iter().for_each(|&id| self.entries[id as usize].holds += 1);
        self.lingering.push_back(shared);
        let (mut ready, mut futures) = (Ready::new(), Vec::new());
        for (rank, id) in (0..).zip(order) {
            let task = self.task(id, Seat { rank, ..seat(id) }, group, &mut ready, &mut futures);
            self.entries[id as usize].task = Some(task);
        }
        let last = self.task(goal, Seat::default(), group, &mut ready, &mut futures);
        while self.lingering.len() > lingering {
            self.lingering.pop_front().into_iter().flatten().for_each(|id| self.release(id));
        }
        Started { ready, last, futures }
    }

    /// The entries to start before `goal`, and the shared ones that they use. The deepest input of
    /// each goes first, so that a fold holds one value whichever side its total is on.
    fn order(&mut self, goal: Id) -> (Vec<Id>, Vec<Id>) {
        let (mut order, mut shared, mut steps) = (Vec::new(), Vec::new(), vec![(goal, false)]);
        while let Some((id, is_finished)) = steps.pop() {
            if is_finished {
                order.extend((id != goal).then_some(id));
                continue;
            }
            let (edges, entry) = (self.edges_of(id), &mut self.entries[id as usize]);
            shared.extend(entry.is_shared.then_some(id));
            if entry.task.is_some() || entry.phase == Phase::Starting {
                continue;
            }
            let inputs = self.edges[edges].iter().rev().copied();
            if std::mem::replace(&mut entry.phase, Phase::Starting) == Phase::Started {
                inputs.clone().for_each(|input| self.entries[input as usize].holds += 1);
            }
            let deepest = inputs.clone().max_by_key(|&input| self.entries[input as usize].depth);
            steps.push((id, true));
            let others = inputs.filter(|&input| Some(input) != deepest);
            steps.extend(others.chain(deepest).map(|input| (input, false)));
        }
        (order, shared)
    }

    fn task(
        &mut self,
        id: Id,
        seat: Seat,
        group: &Arc<Group>,
        ready: &mut Ready,
        futures: &mut Vec<TaskRef>,
    ) -> TaskRef {
        self.entries[id as usize].phase = Phase::Started;
        let job = match &self.entries[id as usize].work {
            Some(Work::Future(task)) => {
                futures.push(Arc::clone(task));
                return Arc::clone(task);
            }
            Some(work) => self.supplied.remove(&id).unwrap_or_else(|| work.job()),
            None => self.supplied.remove(&id).unwrap_or_else(|| {
                let label = Label { origin: Origin::here("compute"), effort: Effort::Computes };
                once(label, |values| Ok(Arc::new(values)))
            }),
        };
        let inputs = self.inputs(id).iter().map(|&input| {
            self.entries[input as usize].task.as_ref().expect("inputs are started first, and held")
        });
        let task = Task::new(group, job, seat, inputs, ready);
        self.edges_of(id).for_each(|edge| self.release(self.edges[edge]));
        task
    }

    fn release(&mut self, id: Id) {
        let entry = &mut self.entries[id as usize];
        entry.holds -= 1;
        if entry.holds == 0 {
            entry.task = None;
        }
    }
}

fn id_of(count: usize) -> Result<Id> {
    let cause = "a computation takes fewer than 2^32 calls and arguments";
    Id::try_from(count).map_err(|_| Error::new(ErrorKind::Value, cause))
}
