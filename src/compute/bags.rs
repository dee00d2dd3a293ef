//! The nodes of bags, and the computation that runs their passes.
//!
//! A node only describes an operation: the closures are in the handle's chain, which a pass runs on
//! each partition. Each result has a pass of its own, and results share the gathers that they follow.

mod passes;

pub(super) use passes::{draw, explain};

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::Runtime;
use super::rounds::{Job, Outputs};
use crate::io::rows::{RowSink, Sizes};
use crate::schedule::Workers;
use crate::schedule::calls::Value;
use crate::stage::rows::{Room, Rounds};
use crate::types::{ErrorKind, Origin, Result};

/// Running and dropping a chain recurse once an operation. This many fit on any stack.
const MOST_OPERATIONS: usize = 256;

/// With more, a partition's share of a run would be too small to be worth a read.
const MOST_GATHERED_PARTITIONS: usize = 256;

/// More than this are likely to be as large as the limit allows, so a gather cuts them finer at once.
const FEW_PARTITIONS: usize = 32;

pub(crate) type BagRef = Arc<BagNode>;

pub(crate) struct BagNode {
    origin: Origin,
    op: BagOp,
    input: Option<BagRef>,
    depth: usize,
}

/// Runs a pass over the partitions of a node's input.
pub(crate) type Runner<R> = Box<dyn Fn(&BagJob, Partitions) -> Result<R> + Send + Sync>;

pub(crate) enum BagOp {
    /// With its name.
    Read(String, Box<dyn Fn(Sizes) -> Partitions + Send + Sync>),
    Step,
    /// A step that holds a whole partition.
    Hold,
    Gather(Runner<Partitions>),
    Finish(Runner<Value>),
    /// With its path. It has no result, and gives a sink that is not yet closed.
    Write(String, Runner<Arc<dyn RowSink>>),
}

/// What the tasks of a pass read, one each.
#[derive(Clone)]
pub(crate) struct Partitions {
    /// At least 1.
    pub(crate) count: usize,
    /// The most that reading one holds.
    pub(crate) heap_bytes: usize,
    pub(crate) is_remote: bool,
    /// Of the type that the start of the chain expects.
    pub(crate) data: Arc<dyn Any + Send + Sync>,
}

impl Partitions {
    /// How many a gather makes of these.
    pub(crate) fn gathered_count(&self) -> usize {
        if self.count <= FEW_PARTITIONS { self.count } else { MOST_GATHERED_PARTITIONS }
    }
}

impl BagNode {
    pub(crate) fn new(origin: Origin, op: BagOp, input: Option<&BagRef>) -> Result<BagRef> {
        let depth = input.map_or(1, |input| input.depth + 1);
        if depth > MOST_OPERATIONS {
            let cause = format!("a bag takes at most {MOST_OPERATIONS} operations in a row");
            return Err(origin.error(ErrorKind::Value, cause));
        }
        Ok(Arc::new(Self { origin, op, input: input.cloned(), depth }))
    }

    pub(crate) fn origin(&self) -> Origin {
        self.origin
    }

    pub(super) fn is_write(&self) -> bool {
        matches!(self.op, BagOp::Write(..))
    }

    fn input(&self) -> &Self {
        self.input.as_ref().expect("only a read has no input")
    }
}

pub(crate) struct BagJob<'a> {
    job: Job<'a>,
    pub(crate) room: Room,
    /// The memory limit, less what is persisted.
    pub(crate) bytes: usize,
    gathered: RefCell<HashMap<*const BagNode, Partitions>>,
}

impl<'a> BagJob<'a> {
    pub(crate) fn new(runtime: &'a Runtime, bytes: usize) -> Self {
        let job = Job::new(runtime);
        Self { room: job.room(bytes, 1), job, bytes, gathered: RefCell::default() }
    }

    pub(crate) fn rounds(&self) -> &dyn Rounds {
        &self.job
    }

    /// What the chain of `node` reads. It runs the gathers before that.
    pub(crate) fn open(&self, node: &BagNode) -> Result<Partitions> {
        match &node.op {
            BagOp::Read(_, open) => Ok(open(self.room.sizes)),
            BagOp::Gather(gather) => {
                if let Some(known) = self.gathered.borrow().get(&std::ptr::from_ref(node)) {
                    return Ok(known.clone());
                }
                let partitions = self.run(node, gather)?;
                self.gathered.borrow_mut().insert(node, partitions.clone());
                Ok(partitions)
            }
            op => self.open(node.input()).map(|mut partitions| {
                // Its items are of unknown size, so it gets a task's whole share.
                if matches!(op, BagOp::Hold) {
                    partitions.heap_bytes = partitions.heap_bytes.max(self.room.sizes.task_bytes);
                }
                partitions
            }),
        }
    }

    fn run<R>(&self, node: &BagNode, runner: &Runner<R>) -> Result<R> {
        runner(self, self.open(node.input())?).map_err(|error| error.at(node.origin))
    }
}

/// The results of the roots that do not write, and the outputs of the others.
pub(super) fn compute(roots: &[BagRef], runtime: &Runtime) -> Result<(Vec<Value>, Outputs)> {
    let job = BagJob::new(runtime, runtime.budget().unpinned());
    let (mut values, mut sinks) = (Vec::new(), Vec::new());
    for root in roots {
        match &root.op {
            BagOp::Finish(finish) => values.push(job.run(root, finish)?),
            BagOp::Write(_, write) => {
                let sink = job.run(root, write)?;
                job.job.close(&*sink, root.origin)?;
                sinks.push((sink, root.origin));
            }
            _ => unreachable!("a root finishes or writes"),
        }
    }
    Ok((values, job.job.outputs(sinks)))
}
