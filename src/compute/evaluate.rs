//! From roots to results: plan, reserve, run, publish.

use std::borrow::Cow;
use std::hash::Hash;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Runtime;
use super::explain::{Round, stop_dry_run};
use crate::graph::drawing::Drawn;
use crate::graph::{Node, NodeRef, Op, Reader, Resident};
use crate::io::{TemporaryArray, TemporaryFile};
use crate::journal;
use crate::memory::{Buffer, Dense, Reservation};
use crate::optimize::{Dag, optimize};
use crate::picture::Diagram;
use crate::plan::{Goal, Plan};
use crate::schedule::calls::Group;
use crate::schedule::{self, Outline, Workers};
use crate::stage::Outlet;
use crate::store::{Spill, Whole};
use crate::types::{ByteSize, Error, ErrorKind, Result, row_major_strides, volume};

/// A nested computation this small runs even on a full budget. It is less than a thread's stack.
const NEGLIGIBLE_BYTES: usize = 256 << 10;

/// A round over no more elements than this, such as the reading of a coordinate, runs in a dry run too.
const SMALL_ROUND: usize = 1 << 20;

pub(super) fn compute(roots: &[NodeRef], runtime: &Runtime) -> Result<Vec<Dense>> {
    let mut results = Vec::with_capacity(roots.len());
    let roots = expanded(roots, result_bytes(roots, runtime)?, runtime)?;
    Job::of(&roots, runtime)?.run(|root| {
        results.push(Dense::zeroed(root.dtype, &root.shape)?);
        Ok(results[results.len() - 1].ptr())
    })?;
    Ok(results)
}

pub(super) fn explain(roots: &[NodeRef], runtime: &Runtime) -> Result<String> {
    let roots = expanded(roots, result_bytes(roots, runtime)?, runtime)?;
    let job = Job::of(&roots, runtime)?;
    Ok(job.plan.explain(job.room, job.result_bytes))
}

pub(super) fn draw(roots: &[NodeRef], runtime: &Runtime, planned: &mut Diagram) -> Result<()> {
    let roots = expanded(roots, result_bytes(roots, runtime)?, runtime)?;
    Job::of(&roots, runtime).map(|job| job.plan.draw(planned))
}

/// # Safety
/// `first` and `strides` must describe writable, exclusive elements of the root's shape and dtype.
pub(crate) unsafe fn compute_into(
    root: &NodeRef,
    first: *mut u8,
    strides: &[isize],
    runtime: &Runtime,
) -> Result<()> {
    let goals = [Goal::Memory(Whole::lent(strides.into()))].into_iter().collect();
    let roots = expanded(std::slice::from_ref(root), 0, runtime)?;
    Job::new(&roots, goals, 0, runtime)?.run(|_| Ok(first)).map(drop)
}

/// Evaluates `root` now, and gives a leaf that holds its values: in memory if they take at most
/// `most_bytes` and the plan then fits, and otherwise in a temporary file.
pub(crate) fn persist(root: &NodeRef, most_bytes: usize, runtime: &Runtime) -> Result<NodeRef> {
    let fits = bytes(root) <= most_bytes;
    let roots = expanded(std::slice::from_ref(root), if fits { bytes(root) } else { 0 }, runtime)?;
    let root = &roots[0];
    let Some(job) = fits.then(|| Job::of(&roots, runtime).ok()).flatten() else {
        let folder = runtime.spill_dir();
        let array = Arc::new(TemporaryArray::create(folder.as_deref(), root.dtype, &root.shape)?);
        compute(&[Node::write(root, array.clone(), root.origin)], runtime)?;
        runtime.new_context().count_spill(bytes(root));
        return Node::source(array, root.origin);
    };
    let buffer = Buffer::new(bytes(root))?;
    let (first, reservation) = (buffer.ptr(), job.run(|_| Ok(buffer.ptr()))?.pin(bytes(root)));
    let strides = row_major_strides(&root.shape);
    // SAFETY: the buffer now holds the root's elements, and nothing writes to it again.
    let array = unsafe {
        Resident::new(first, root.dtype, &root.shape, &strides, Arc::new((buffer, reservation)))
    };
    Node::resident(array, root.origin)
}

pub(super) fn bytes(node: &Node) -> usize {
    volume(&node.shape) * node.dtype.size()
}

/// What the roots take in memory: their values, or what their outputs hold.
fn result_bytes(roots: &[NodeRef], runtime: &Runtime) -> Result<usize> {
    let (available, mut total) = (runtime.budget().unpinned(), 0usize);
    for root in roots {
        let (own, remedy) = match &root.op {
            Op::Write(target) => (target.0.held_bytes(), ""),
            _ => (bytes(root), "save it to a file, or "),
        };
        total = total.saturating_add(own);
        if total > available {
            let (needed, available) = (ByteSize(total), ByteSize(available));
            let cause = format!(
                "the result needs {needed} in memory, and the limit leaves {available}; {remedy}raise the limit"
            );
            return Err(root.origin.error(ErrorKind::Memory, cause));
        }
    }
    Ok(total)
}

/// Settles the methods of the deferred operations, which may take rounds of their own.
fn expanded<'a>(
    roots: &'a [NodeRef],
    result_bytes: usize,
    runtime: &Runtime,
) -> Result<Cow<'a, [NodeRef]>> {
    if !roots.iter().any(|root| root.is_deferred) {
        return Ok(roots.into());
    }
    let room = || runtime.budget().unpinned().saturating_sub(result_bytes);
    runtime.as_current(|| Node::expanded(roots, &room)).map(Cow::Owned)
}

/// A computation that is planned and known to fit.
struct Job<'a> {
    roots: &'a [NodeRef],
    runtime: &'a Runtime,
    dag: Dag<'a>,
    goals: SmallVec<[Goal; 2]>,
    plan: Plan,
    result_bytes: usize,
    /// The limit less the results.
    room: usize,
}

impl<'a> Job<'a> {
    /// Plans roots whose values, unless they are written, go to new arrays in memory.
    fn of(roots: &'a [NodeRef], runtime: &'a Runtime) -> Result<Self> {
        let goals = roots.iter().map(|root| match &root.op {
            Op::Write(target) => Goal::File(Outlet::new(Arc::clone(&target.0))),
            _ => Goal::Memory(Whole::lent(row_major_strides(&root.shape))),
        });
        Self::new(roots, goals.collect(), result_bytes(roots, runtime)?, runtime)
    }

    fn new(
        roots: &'a [NodeRef],
        goals: SmallVec<[Goal; 2]>,
        result_bytes: usize,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let room = runtime.budget().unpinned().saturating_sub(result_bytes);
        let (dag, spill) =
            (optimize(roots), Spill::new(Arc::clone(runtime.budget()), runtime.spill_dir()));
        let plan = Plan::new(&dag, &goals, room, &spill)?;
        spill.allow(plan.shelf_bytes(room));
        Ok(Self { roots, runtime, dag, goals, plan, result_bytes, room })
    }

    /// Runs, with each result at the address that `memory` gives for its root. The reservation that
    /// it returns still covers them.
    fn run(self, mut memory: impl FnMut(&Node) -> Result<*mut u8>) -> Result<Reservation> {
        let Self { roots, runtime, dag, goals, plan, result_bytes, room } = self;
        if dag.nodes.iter().any(|node| volume(node.shape) > SMALL_ROUND) {
            stop_dry_run(|| Round {
                text: plan.explain(room, result_bytes),
                written: Diagram::of(|it| Drawn::on(it).arrays(roots)),
                planned: Diagram::of(|it| plan.draw(it)),
            })?;
        }
        let context = Arc::new(runtime.new_context());
        let _readers = borrow_lent(&dag)?;
        journal::witness(|hasher| {
            for node in &dag.nodes {
                node.op.witness(hasher);
                (&node.inputs, node.dtype, node.shape).hash(hasher);
            }
        });
        // A job's intermediates go to its depot.
        if let Some((bytes, origin)) =
            plan.largest_spill(room).filter(|_| journal::role().is_none())
        {
            TemporaryFile::check_room(runtime.spill_dir().as_deref(), bytes)
                .map_err(|error| error.at(origin))?;
        }
        let reservation = reserve(runtime, plan.least_bytes() + result_bytes, &context)?;
        let mut queue_bytes = plan.queue_bytes(room);
        for (root, goal) in roots.iter().zip(&goals) {
            match goal {
                Goal::Memory(result) => result.lend(memory(root)?),
                Goal::File(outlet) => {
                    if let Some(sink) = outlet.begin().map_err(|error| error.at(root.origin))? {
                        queue_bytes -= sink.offer_memory(runtime.budget(), queue_bytes);
                    }
                }
            }
        }
        let workers = plan.is_parallel().then(|| Arc::new(runtime.clone()) as Arc<dyn Workers>);
        if !Runtime::is_nested() {
            context.show_plan(|diagram| plan.draw(diagram));
        }
        let outlines = if context.is_watched() { plan.outlines() } else { Vec::new() };
        runtime.enclose(|| schedule::run(plan.into_stages(), outlines, &context, workers))?;
        // Only now, since an output may replace an input.
        for (root, goal) in roots.iter().zip(goals) {
            if let Goal::File(outlet) = goal {
                context.check()?;
                let target = Arc::clone(&outlet.target);
                let stage = || Outline {
                    subject: target.info().name.clone(),
                    ..Outline::new(root.origin, "flush")
                };
                context
                    .watch_one(stage, || outlet.publish())
                    .map_err(|error| error.at(root.origin))?;
            }
        }
        Ok(reservation)
    }
}

/// Keeps every lent array alive until the readers are dropped.
fn borrow_lent<'a>(dag: &'a Dag) -> Result<Vec<Reader<'a>>> {
    let leases = dag.nodes.iter().filter_map(|node| match &*node.op {
        Op::Resident(array) => Some((array.lease()?, node.origin)),
        _ => None,
    });
    let ended = "the view was lent inside a scope that has ended";
    leases
        .map(|(lease, origin)| lease.read().ok_or_else(|| origin.error(ErrorKind::Value, ended)))
        .collect()
}

/// Waits for other computations to leave `bytes`. A nested one would wait for its own ancestors.
pub(super) fn reserve(
    runtime: &Runtime,
    bytes: usize,
    context: &schedule::Context,
) -> Result<Reservation> {
    let (budget, bytes) = (runtime.budget(), bytes.saturating_sub(Group::credit()));
    if (Runtime::is_in_task() || Group::is_in_call()) && bytes <= NEGLIGIBLE_BYTES {
        return Ok(budget.overdraw(bytes));
    }
    let is_nested = Runtime::is_nested;
    let reservation = budget.reserve_unless(bytes, || is_nested() || context.check().is_err());
    context.check()?;
    reservation.ok_or_else(|| {
        let holder = match is_nested() {
            true => "the computation around it or beside it",
            false => "persisted arrays, or by what other computations keep",
        };
        let cause = format!(
            "a computation needs {}, but the memory limit is taken by {holder}",
            ByteSize(bytes)
        );
        Error::new(ErrorKind::Memory, cause)
    })
}
