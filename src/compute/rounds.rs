//! Computes tables: plan from what is known, run, and start again if a source has learnt more.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use foldhash::HashMap;

use super::explain::{Round, is_dry_run, stop_dry_run};
use super::{Runtime, evaluate};
use crate::graph::Node;
use crate::graph::drawing::Drawn;
use crate::graph::rows::{Columns, Cut, RowOp, RowsRef};
use crate::io::TemporaryArray;
use crate::io::rows::arrays::ArrayColumns;
use crate::io::rows::{Drain, Parts, RowSink, RowSource, Sizes, Task};
use crate::journal;
use crate::memory::Reservation;
use crate::optimize::rows::{Query, Step};
use crate::picture::Diagram;
use crate::plan::rows as plan;
use crate::schedule::{self, Context, Outline, Scheduled, Stage, Workers};
use crate::stage::rows::flow::Flow;
use crate::stage::rows::pipe::{Fork, Pipe};
use crate::stage::rows::sequence::{Persisted, Sequence};
use crate::stage::rows::{Room, Rounds};
use crate::store::Spill;
use crate::types::{ByteSize, Error, ErrorKind, Origin, Result};

/// Fresh starts before every source is scanned to its end. Most tables have a late value or two at most.
const HOPEFUL_STARTS: usize = 3;

/// Settled sources ask for no more, unless their files are changing.
const MAX_STARTS: usize = 8;

/// What a task may need beyond the limit, such as a page of each of a few columns: a quarter of the promised margin.
const MARGIN_BYTES: usize = 16 << 20;

/// A query over sources no larger than this runs in a dry run too.
const SMALL_ROUND_BYTES: usize = 8 << 20;

/// A table in memory.
#[derive(Clone)]
pub(crate) struct Collected {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Vec<RecordBatch>,
}

/// Results that count against the limit, and outputs that are written but not yet in place.
pub(super) struct Unpublished {
    tables: Vec<Collected>,
    outputs: Outputs,
    _memory: Reservation,
}

pub(super) struct Outputs {
    sinks: Vec<(Arc<dyn RowSink>, Origin)>,
    context: Arc<Context>,
}

impl Unpublished {
    pub(super) fn publish(self) -> Result<Vec<Collected>> {
        self.outputs.publish().map(|()| self.tables)
    }
}

impl Outputs {
    pub(super) fn publish(self) -> Result<()> {
        for (sink, origin) in self.sinks {
            self.context.check()?;
            sink.path().into_iter().for_each(journal::changes);
            self.context
                .watch_one(|| Outline::new(origin, "flush"), || journal::fact(|| sink.publish()))
                .map_err(|error| error.at(origin))?;
        }
        Ok(())
    }
}

pub(super) fn compute(roots: &[RowsRef], runtime: &Runtime) -> Result<Unpublished> {
    let mut job = Job::new(runtime);
    let bytes = runtime.budget().unpinned();
    job.until_settled(roots, |job, query| {
        let (room, mut outputs, mut results, mut held) =
            (job.room(bytes, query.width()), Vec::new(), Vec::new(), Vec::new());
        let steps = Vec::from_iter(query.roots.iter().map(|&root| &query.steps[root]));
        // A sink holds up to a task's share throughout, so more than two must make do with less.
        let sinks = steps.iter().filter(|step| matches!(step.op, RowOp::Write(_))).count();
        let sink_sizes = Sizes::for_columns(bytes / sinks.div_ceil(2).max(1), query.width());
        let drains = steps.iter().map(|step| match &step.op {
            RowOp::Write(target) => {
                let sink = target
                    .begin(&step.schema, sink_sizes)
                    .map_err(|error| error.at(step.origin))?;
                held.push(
                    job.reserve_what_is_left(sink.held_bytes())
                        .map_err(|error| error.at(step.origin))?
                        .hold(),
                );
                outputs.push((sink.clone(), step.origin));
                Ok(sink as Arc<dyn Drain>)
            }
            _ => {
                // The rest is for the copy of a result that its exchange keeps.
                let sequence =
                    Arc::new(Sequence::new(None, bytes / 4 * 3, &room.spill, room.sizes));
                results.push((sequence.clone(), step));
                Ok(sequence as Arc<dyn Drain>)
            }
        });
        plan::run(query, drains.collect::<Result<_>>()?, &room, job)?;
        for (sequence, step) in &results {
            sequence.check_size().map_err(|error| error.at(step.origin))?;
        }
        outputs.iter().try_for_each(|(sink, origin)| job.close(&**sink, *origin))?;
        drop(held);
        let total = results.iter().map(|(sequence, _)| sequence.bytes()).sum();
        let memory = job.reserve(total).map_err(|error| error.at(steps[0].origin))?.pin(total);
        let tables =
            results.into_iter().map(|(sequence, step)| load(&sequence.stored(), &step.schema));
        let tables = tables.collect::<Result<_>>()?;
        Ok(Unpublished { tables, outputs: job.outputs(outputs), _memory: memory })
    })
}

fn load(parts: &dyn Parts, schema: &SchemaRef) -> Result<Collected> {
    let mut batches = Vec::new();
    for number in 0..parts.count() {
        parts.read(Task { number, count: parts.count(), control: &() }, &mut |batch| {
            batches.extend((batch.rows > 0).then(|| batch.to_record_batch(schema)).transpose()?);
            Ok(())
        })?;
    }
    Ok(Collected { schema: schema.clone(), batches })
}

/// Evaluates `root` now, and gives its rows: in memory up to a quarter of the limit, and the rest
/// in a temporary file. Its parts are those of `cut`, if there is one.
pub(crate) fn persist_rows(
    root: &RowsRef,
    cut: Option<Cut>,
    runtime: &Runtime,
) -> Result<Arc<dyn RowSource>> {
    let bytes = runtime.budget().unpinned();
    Job::new(runtime).until_settled(std::slice::from_ref(root), |job, query| {
        let (room, schema) = (job.room(bytes, query.width()), &query.steps[query.roots[0]].schema);
        let lasting = Spill::lasting(runtime.budget().clone(), runtime.spill_dir(), bytes / 4);
        let sequence = Arc::new(Sequence::new(cut, usize::MAX, &lasting, room.sizes));
        plan::run(query, vec![sequence.clone()], &room, job)?;
        let table = Persisted::new(sequence.stored(), schema.clone(), sequence.bytes(), &lasting);
        Ok(Arc::new(table) as Arc<dyn RowSource>)
    })
}

/// The schema by what the sources know now.
pub(crate) fn schema_of(root: &RowsRef) -> Result<SchemaRef> {
    let runtime = Runtime::current()?;
    let query = Job::new(&runtime).bind(std::slice::from_ref(root))?;
    Ok(query.steps[query.roots[0]].schema.clone())
}

/// Scans the chosen sources to their ends, after which their columns and types are final.
#[cfg(feature = "cli")]
pub(crate) fn settle(root: &RowsRef, is_chosen: fn(&dyn RowSource) -> bool) -> Result<()> {
    let runtime = Runtime::current()?;
    let job = Job::new(&runtime);
    let mut query = job.bind(std::slice::from_ref(root))?;
    query.steps.retain(|step| matches!(&step.op, RowOp::Read(it) if is_chosen(&**it)));
    job.settle(&query).map(drop)
}

pub(super) fn explain(roots: &[RowsRef], runtime: &Runtime) -> Result<String> {
    let mut query = Job::new(runtime).bind(roots)?;
    query.optimize();
    Ok(plan::explain(&query, runtime.budget().unpinned()))
}

pub(super) fn draw(roots: &[RowsRef], runtime: &Runtime, planned: &mut Diagram) -> Result<()> {
    let mut query = Job::new(runtime).bind(roots)?;
    query.optimize();
    plan::draw(&query, planned);
    Ok(())
}

pub(super) struct Job<'a> {
    runtime: &'a Runtime,
    context: Arc<Context>,
    /// Arrays that were computed for an earlier start. The first keeps the key's address in use.
    converted: HashMap<*const (), (Arc<Columns>, Arc<dyn RowSource>)>,
    /// What observers are told of the next stage.
    announced: RefCell<Option<Outline>>,
}

impl<'a> Job<'a> {
    pub(super) fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            context: Arc::new(runtime.new_context()),
            converted: HashMap::default(),
            announced: None.into(),
        }
    }

    pub(super) fn outputs(&self, sinks: Vec<(Arc<dyn RowSink>, Origin)>) -> Outputs {
        Outputs { sinks, context: self.context.clone() }
    }

    /// Completes an output whose tasks have all run.
    pub(super) fn close(&self, sink: &dyn RowSink, origin: Origin) -> Result<()> {
        let closed = journal::fact(|| {
            if let Some(backlog) = sink.backlog() {
                self.announce(&|| Outline::new(origin, "write"));
                self.run_dry(backlog)?;
            }
            self.context.watch_one(|| Outline::new(origin, "flush"), || sink.close())
        });
        closed.map_err(|error| error.at(origin))
    }

    pub(super) fn room(&self, bytes: usize, columns: usize) -> Room {
        let budget = self.runtime.budget();
        crate::memory::keep_freed_pages(bytes, self.runtime.threads());
        Room::new(
            budget,
            Spill::new(budget.clone(), self.runtime.spill_dir()),
            bytes,
            columns,
            !Runtime::is_nested(),
        )
    }

    fn until_settled<R>(
        &mut self,
        roots: &[RowsRef],
        attempt: impl Fn(&Self, &Query) -> Result<R>,
    ) -> Result<R> {
        let mut starts = 0;
        loop {
            let mut query = self.bind(roots)?;
            let is_large =
                |it: &Step| matches!(it.op, RowOp::Read(_)) && it.size_hint > SMALL_ROUND_BYTES;
            if is_dry_run() && query.steps.iter().any(is_large) {
                query.optimize();
                stop_dry_run(|| Round {
                    text: plan::explain(&query, self.runtime.budget().unpinned()),
                    written: Diagram::of(|it| Drawn::on(it).tables(roots)),
                    planned: Diagram::of(|it| plan::draw(&query, it)),
                })?;
            }
            if (starts >= HOPEFUL_STARTS || query.has_closure()) && self.settle(&query)? {
                continue;
            }
            query.optimize();
            self.convert_arrays(&mut query)?;
            if !Runtime::is_nested() {
                self.context.show_plan(|diagram| plan::draw(&query, diagram));
            }
            starts += 1;
            match attempt(self, &query) {
                Err(error) if error.is_replan() && starts < MAX_STARTS => {}
                outcome => return outcome,
            }
        }
    }

    /// A program that does not fit a provisional schema may yet fit the settled one.
    fn bind(&self, roots: &[RowsRef]) -> Result<Query> {
        loop {
            let mut query = Query::default();
            let Err(error) = query.bind(roots) else { return Ok(query) };
            let may_mend =
                error.kind() == ErrorKind::DType || query.sources().any(|it| it.may_gain_columns());
            if !(may_mend && self.settle(&query)?) {
                return Err(self.explained(error, &query));
            }
        }
    }

    /// An error of types, with the file and line of values that made their columns text.
    fn explained(&self, error: Error, query: &Query) -> Error {
        if error.kind() != ErrorKind::DType {
            return error;
        }
        let sizes = Sizes::within(self.runtime.budget().unpinned());
        let scans = query.sources().flat_map(|source| source.objections(sizes));
        let faults = scans.filter_map(|scan| self.run_dry(scan).err());
        let faults = faults.filter(|it| it.kind() == ErrorKind::Format && !it.is_replan());
        faults.fold(error, |error, it| {
            error.noting(format_args!(
                "{}, so it is str unless that is given as a null value (na_values)",
                it.cause()
            ))
        })
    }

    /// Runs a scan for what it finds, and not for its rows.
    fn run_dry(&self, scan: Arc<dyn Parts>) -> Result<()> {
        self.run(scan, Arc::new(Fork { pipe: Pipe::default(), drains: Vec::new() }))
    }

    /// Whether any source had something to learn.
    fn settle(&self, query: &Query) -> Result<bool> {
        let (sizes, mut has_learnt) = (Sizes::within(self.runtime.budget().unpinned()), false);
        for step in &query.steps {
            let RowOp::Read(source) = &step.op else { continue };
            while let Some(scan) = source.settling(sizes).map_err(|error| error.at(step.origin))? {
                has_learnt = true;
                self.announce(&|| Outline {
                    subject: source.name().to_string(),
                    ..Outline::new(step.origin, "scan for types")
                });
                match self.run_dry(scan) {
                    Err(error) if !error.is_replan() => return Err(error.at(step.origin)),
                    _ => {}
                }
            }
        }
        Ok(has_learnt)
    }

    fn convert_arrays(&mut self, query: &mut Query) -> Result<()> {
        for step in &mut query.steps {
            let RowOp::Convert(columns) = &step.op else { continue };
            let key = Arc::as_ptr(columns).cast();
            if !self.converted.contains_key(&key) {
                let (mut writes, mut stored) = (Vec::new(), Vec::new());
                for (array, names) in columns()? {
                    let file = TemporaryArray::create(
                        self.runtime.spill_dir().as_deref(),
                        array.dtype,
                        &array.shape,
                    );
                    let file = Arc::new(file.map_err(|error| error.at(step.origin))?);
                    writes.push(Node::write(&array, file.clone(), step.origin));
                    stored.push((file as _, names));
                }
                evaluate::compute(&writes, self.runtime)?;
                self.converted.insert(key, (columns.clone(), Arc::new(ArrayColumns::new(stored))));
            }
            step.op = RowOp::Read(self.converted[&key].1.clone());
        }
        Ok(())
    }

    /// Waits for other computations' tasks to leave `bytes`, but not for what they hold between stages.
    fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let (budget, is_nested) = (self.runtime.budget(), Runtime::is_nested());
        if is_nested {
            return evaluate::reserve(self.runtime, bytes, &self.context);
        }
        let give_up = || Runtime::is_nested() || self.context.check().is_err();
        let reservation = budget.reserve_unless_held(bytes, give_up);
        self.context.check()?;
        reservation.ok_or_else(|| self.refusal(bytes))
    }

    fn reserve_what_is_left(&self, bytes: usize) -> Result<Reservation> {
        let left = self.runtime.budget().unheld();
        if bytes > left.saturating_add(MARGIN_BYTES) {
            return Err(self.refusal(bytes));
        }
        self.reserve(bytes.min(left))
    }

    fn refusal(&self, bytes: usize) -> Error {
        let (needed, left) = (ByteSize(bytes), ByteSize(self.runtime.budget().unheld()));
        Error::new(
            ErrorKind::Memory,
            format!(
                "needs {needed} at the least, and the memory limit leaves {left}; raise the limit"
            ),
        )
    }
}

impl Rounds for Job<'_> {
    fn announce(&self, stage: &dyn Fn() -> Outline) {
        self.announced.replace(self.context.is_watched().then(stage));
    }

    fn run(&self, parts: Arc<dyn Parts>, drain: Arc<dyn Drain>) -> Result<()> {
        self.run_flow(Flow::new(parts, drain))
    }
}

impl Job<'_> {
    fn run_flow(&self, flow: Arc<Flow>) -> Result<()> {
        let memory = self.reserve_what_is_left(flow.needs().total())?;
        let workers =
            (flow.tasks() > 1).then(|| Arc::new(self.runtime.clone()) as Arc<dyn Workers>);
        let stages = vec![Scheduled { stage: Box::new(flow.clone()), after: Vec::new() }];
        let outlines = self.context.is_watched().then(|| {
            let stage = self.announced.borrow().clone();
            let stage = stage.unwrap_or_else(|| Outline::new(Origin::here("scan"), ""));
            vec![Outline { tasks: flow.tasks(), ..stage }]
        });
        self.runtime.enclose(|| {
            schedule::run(stages, outlines.unwrap_or_default(), &self.context, workers)
        })?;
        drop(memory);
        flow.sequel().map_or_else(|| flow.outcome(), |rest| self.run_flow(rest))
    }
}
