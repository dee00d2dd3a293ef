//! Rows stored in their order: results, and the inputs of `head`, `tail` and `repartition`.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;

use super::{Gather, Gathered, Rounds};
use crate::graph::rows::Cut;
use crate::io::rows::{
    Consumer, Drain, Emit, Parts, RowSource, ScanRequest, Sizes, Spread, Task, Turns,
};
use crate::memory::Reservation;
use crate::store::{Exchange, Extent, Scatterer, Spill};
use crate::types::{Batch, ByteSize, Error, ErrorKind, Result, lock, positions};

/// Two huge pages. Rows that wait for a longer run would only leave the cache.
const RUN_BYTES: usize = 4 << 20;

pub(crate) struct Sequence {
    cut: Option<Cut>,
    sizes: Sizes,
    store: Arc<Exchange>,
    /// Past this many bytes it fails.
    most_bytes: usize,
    /// The rows of earlier tasks, for a head.
    earlier: Turns<usize>,
    recorded: Mutex<Recorded>,
}

/// What the tasks of a job have stored from this process. The others may have stored more.
#[derive(Default)]
struct Recorded {
    by_task: BTreeMap<usize, Extent>,
    total: Extent,
}

impl Recorded {
    /// A task counts once, however often it runs.
    fn note(&mut self, task: usize, stored: Extent) {
        if stored.rows > self.by_task.get(&task).map_or(0, |it| it.rows) {
            let known = self.by_task.insert(task, stored).unwrap_or_default();
            self.total +=
                Extent { rows: stored.rows - known.rows, bytes: stored.bytes - known.bytes };
        }
    }

    fn has_rows(&self, wanted: usize, last_task: usize) -> bool {
        self.total.rows >= wanted
            && self.by_task.range(..=last_task).map(|(_, it)| it.rows).sum::<usize>() >= wanted
    }
}

impl Sequence {
    pub(crate) fn new(
        cut: Option<Cut>,
        most_bytes: usize,
        spill: &Arc<Spill>,
        sizes: Sizes,
    ) -> Self {
        Self {
            cut,
            sizes,
            store: Exchange::new(spill, 1),
            most_bytes,
            earlier: Turns::new(0),
            recorded: Mutex::default(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.store.extent(0).bytes
    }

    /// The rows that its cut keeps, once no task runs.
    pub(crate) fn stored(&self) -> Stored {
        let runs = Vec::from_iter((0..self.store.runs()).map(|run| self.store.run_extent(run)));
        let (mut starts, mut offsets) = (vec![0], vec![0]);
        for (number, run) in runs.iter().enumerate() {
            starts.push(starts[number] + run.rows);
            offsets.push(offsets[number] + run.bytes);
        }
        let total = starts[runs.len()];
        let bounds = match self.cut {
            Some(Cut::Partitions(count)) => (0..=count)
                .map(|part| (part as u128 * total as u128 / count as u128) as usize)
                .collect(),
            cut => {
                let kept = match cut {
                    Some(Cut::Head(rows)) => 0..rows.min(total),
                    Some(Cut::Tail(rows)) => total.saturating_sub(rows)..total,
                    _ => 0..total,
                };
                let part_of = |run: usize| offsets[run] / self.sizes.part_bytes;
                let cuts = (1..runs.len())
                    .filter(|&run| part_of(run) > part_of(run - 1))
                    .map(|run| starts[run]);
                let inner = cuts.filter(|&row| kept.start < row && row < kept.end);
                [kept.start].into_iter().chain(inner).chain([kept.end]).collect()
            }
        };
        let mut stored = Stored {
            store: self.store.clone(),
            starts,
            bounds,
            batch_bytes: self.sizes.batch_bytes,
            positions: None,
            declared_bytes: None,
        };
        if let Some(Cut::Partitions(count)) = self.cut {
            let spans = (0..count).map(|part| stored.runs_of(part));
            stored.declared_bytes = spans.map(|runs| offsets[runs.end] - offsets[runs.start]).max();
        }
        stored
    }

    /// Large enough for huge pages, where the limit allows.
    fn run_bytes(&self) -> usize {
        (self.sizes.part_bytes / 2).min(RUN_BYTES.max(self.sizes.batch_bytes / 2 * 3))
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        let bytes = || self.bytes().max(lock(&self.recorded).total.bytes);
        if self.most_bytes < usize::MAX && bytes() > self.most_bytes {
            let most = ByteSize(self.most_bytes);
            let cause = format!(
                "the result needs more than the {most} that the memory limit leaves; save it to a file, or raise the limit"
            );
            return Err(Error::new(ErrorKind::Memory, cause));
        }
        Ok(())
    }
}

impl Drain for Sequence {
    fn heap_bytes(&self) -> usize {
        Scatterer::heap_bytes(self.run_bytes()) + Storing::LATEST_BATCHES * self.sizes.batch_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn may_stop(&self) -> bool {
        matches!(self.cut, Some(Cut::Head(_)))
    }

    fn enough_at(&self) -> Option<usize> {
        let Some(Cut::Head(wanted)) = self.cut else { return None };
        let mut rows = 0;
        let run = (0..self.store.runs()).find(|&run| {
            rows += self.store.run_extent(run).rows;
            rows >= wanted
        });
        run.map(|run| self.store.run_task(run))
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        if let Some(Cut::Head(0)) = self.cut {
            return Err(Error::enough());
        }
        let runs = Scatterer::new(&self.store, task, self.run_bytes());
        Ok(Box::new(Storing { sequence: self, task, runs, rows: 0, latest: VecDeque::new() }))
    }
}

impl Gather for Sequence {
    fn finish(&self, _: &dyn Rounds) -> Result<Gathered> {
        Ok(Gathered::Rows(Arc::new(self.stored())))
    }
}

struct Storing<'a> {
    sequence: &'a Sequence,
    task: Task<'a>,
    runs: Scatterer<'a>,
    /// The rows that it has stored or, for a tail, that are in `latest`.
    rows: usize,
    latest: VecDeque<Batch>,
}

impl Storing<'_> {
    /// The most batches that a tail keeps back, in the hope that later ones replace them.
    const LATEST_BATCHES: usize = 2;

    fn store(&mut self, batch: Batch) -> Result<()> {
        let before = self.runs.stored().rows;
        self.runs.push(batch, &[])?;
        // The size is behind a lock, and grows only by whole runs.
        if self.runs.stored().rows > before { self.check_size() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.runs.flush()?;
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        if self.sequence.store.is_recording() {
            lock(&self.sequence.recorded).note(self.task.number, self.runs.stored());
        }
        self.sequence.check_size()
    }

    /// Whether this task and the earlier ones are known to have stored `wanted` rows.
    fn has_enough(&self, wanted: usize) -> Result<bool> {
        let Sequence { store, recorded, earlier, .. } = self.sequence;
        if store.is_recording() {
            return Ok(lock(recorded).has_rows(wanted, self.task.number));
        }
        let mut rows = earlier.wait(self.task)?;
        *rows += self.rows;
        if *rows < wanted {
            earlier.pass(self.task);
        }
        Ok(*rows >= wanted)
    }
}

impl Consumer for Storing<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        match self.sequence.cut {
            Some(Cut::Head(wanted)) => {
                let rows = batch.rows.min(wanted - self.rows);
                self.store(batch.slice(0, rows))?;
                self.rows += rows;
                if self.rows == wanted { self.flush().and(Err(Error::enough())) } else { Ok(()) }
            }
            Some(Cut::Tail(wanted)) => {
                let rows = batch.rows.min(wanted);
                self.rows += rows;
                self.latest.push_back(batch.slice(batch.rows - rows, rows));
                while let Some(oldest) = self.latest.front().cloned() {
                    let is_wanted = self.rows - oldest.rows < wanted;
                    if is_wanted && self.latest.len() <= Self::LATEST_BATCHES {
                        break;
                    }
                    self.rows -= oldest.rows;
                    self.latest.pop_front();
                    if is_wanted {
                        self.store(oldest)?;
                    }
                }
                Ok(())
            }
            _ => self.store(batch),
        }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        std::mem::take(&mut self.latest).into_iter().try_for_each(|batch| self.store(batch))?;
        self.flush()?;
        match self.sequence.cut {
            Some(Cut::Head(wanted)) if self.has_enough(wanted)? => Err(Error::enough()),
            _ => Ok(()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Stored {
    store: Arc<Exchange>,
    /// The first row of each run and of each part, and then the end.
    starts: Vec<usize>,
    bounds: Vec<usize>,
    batch_bytes: usize,
    /// The columns to read, if not all.
    positions: Option<Vec<usize>>,
    declared_bytes: Option<usize>,
}

impl Stored {
    fn runs_of(&self, part: usize) -> Range<usize> {
        let first = self.starts.partition_point(|&start| start <= self.bounds[part]) - 1;
        first..self.starts.partition_point(|&start| start < self.bounds[part + 1]).max(first)
    }
}

impl Parts for Stored {
    fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    fn heap_bytes(&self) -> usize {
        2 * self.batch_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn declared_bytes(&self) -> Option<usize> {
        self.declared_bytes
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let (start, end) = (self.bounds[task.number], self.bounds[task.number + 1]);
        self.runs_of(task.number).try_for_each(|run| {
            let [from, to] = [start, end]
                .map(|row| row.clamp(self.starts[run], self.starts[run + 1]) - self.starts[run]);
            let extent = self.store.run_extent(run);
            let step = extent.rows.div_ceil(extent.bytes.div_ceil(self.batch_bytes).max(1));
            (from..to).step_by(step).try_for_each(|start| {
                emit(self.store.read_rows(
                    run,
                    start..to.min(start + step),
                    self.positions.as_deref(),
                )?)
            })
        })
    }
}

/// Stored rows that outlive their computation.
pub(crate) struct Persisted {
    rows: Stored,
    schema: SchemaRef,
    bytes: usize,
    _pinned: Reservation,
}

impl Persisted {
    pub(crate) fn new(rows: Stored, schema: SchemaRef, bytes: usize, spill: &Spill) -> Self {
        Self { rows, schema, bytes, _pinned: spill.pin_unused() }
    }
}

impl RowSource for Persisted {
    fn name(&self) -> String {
        "a persisted table".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn size_hint(&self) -> usize {
        self.bytes
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        let positions = Some(positions(&self.schema, request.columns.iter().map(|it| it.name()))?);
        let batch_bytes = request.sizes.batch_bytes;
        Ok(Arc::new(Stored { positions, batch_bytes, ..self.rows.clone() }))
    }
}
