//! Rows that the tasks of one stage cut into partitions, for later tasks to read one partition each.

mod blob;
mod record;
mod scatterer;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::DataType;
use blob::{Blob, Blobs};
use record::{Head, spell_types};
pub(crate) use scatterer::Scatterer;
use serde::{Deserialize, Serialize};

use super::Spill;
use crate::io::rows::{Control, Emit, Task};
use crate::journal::{Channel, replicated};
use crate::kernel::rows::pack::{Block, Fetch, View, concat};
use crate::memory::Buffer;
use crate::types::pile::{Pile, Share};
use crate::types::{Batch, Result, lock};

/// Reading fewer bytes of a column than this costs more than copying them twice.
const SLIVER_BYTES: usize = 512;

/// A larger batch would be mapped afresh each time, where one of this size reuses the heap.
const JOINED_BYTES: usize = 192 << 10;

/// Runs stay in memory while the [`Spill`] allows, and go to one unnamed file after that. Where they
/// lie changes neither the rows nor how they are cut into batches.
///
/// All runs have the same types, and all are put before any is read. A run is a [`Block`], so it
/// keeps nothing else alive. It can be read many times, and in memory with no copy.
///
/// In a job, runs are recorded, and every process can read them once their step has ended.
pub(crate) struct Exchange {
    blobs: Arc<Blobs>,
    types: OnceLock<Vec<DataType>>,
    arriving: Mutex<Vec<Run>>,
    /// In order, from the first read on.
    runs: OnceLock<Vec<Run>>,
    extents: Mutex<Vec<Extent>>,
    channel: Channel,
}

struct Run {
    task: usize,
    extent: Extent,
    block: Blob,
    /// Where its partitions start, unless there is only one.
    index: OnceLock<Blob>,
}

/// The size of some rows with no dictionary, which does not depend on where they lie.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl std::ops::AddAssign for Extent {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.bytes += other.bytes;
    }
}

impl Exchange {
    pub(crate) fn new(spill: &Arc<Spill>, partitions: usize) -> Arc<Self> {
        Self::with_blobs(Arc::new(Blobs::new(spill)), partitions)
    }

    /// An empty exchange that spills to the same file, so that open files do not grow with the input.
    pub(crate) fn sibling(&self, partitions: usize) -> Arc<Self> {
        Self::with_blobs(Arc::clone(&self.blobs), partitions)
    }

    /// The number of partitions past which a second pass costs less than reading slivers of each run.
    pub(crate) fn most_partitions(run_bytes: usize, columns: usize) -> usize {
        (run_bytes / (SLIVER_BYTES * columns.max(8))).clamp(16, 1024)
    }

    fn with_blobs(blobs: Arc<Blobs>, partitions: usize) -> Arc<Self> {
        let (types, arriving, runs) = Default::default();
        let extents = vec![Extent::default(); partitions].into();
        replicated(|channel| Self { blobs, types, arriving, runs, extents, channel })
    }

    pub(crate) fn partitions(&self) -> usize {
        lock(&self.extents).len()
    }

    /// Adds a run, whose rows `starts[p]..starts[p + 1]` belong to partition `p`. A task may add many.
    /// A block with no rows is left out. Gives its size.
    pub(crate) fn put(&self, task: Task, block: Block, starts: &[usize]) -> Result<Extent> {
        let Block { buffer, len, rows, types } = block;
        if rows == 0 {
            return Ok(Extent::default());
        }
        let buffer = Arc::new(buffer);
        let shares = shares(&View::new(&buffer, &types)?, starts)?;
        let extent = total(&shares);
        if self.is_recording() {
            let head = Head::Put { task: task.number, len, allocated: buffer.len(), shares };
            let types = spell_types(&types);
            task.control.count_spill(len);
            self.channel.record_with(&head, len + types.len(), |write| {
                write(0, &buffer.fetch(0, len)?)?;
                write(len, &types)
            })?;
        } else {
            self.types.get_or_init(|| types);
            let block = self.blobs.put(task.control, buffer, len)?;
            self.add(task.number, block, &shares, task.control)?;
        }
        Ok(extent)
    }

    /// Whether what this thread puts shows only once the step has ended.
    pub(crate) fn is_recording(&self) -> bool {
        self.channel.is_recording()
    }

    fn add(
        &self,
        task: usize,
        block: Blob,
        shares: &[Extent],
        control: &dyn Control,
    ) -> Result<()> {
        let run = Run { task, extent: total(shares), block, index: OnceLock::new() };
        self.index(&run, shares, control)?;
        lock(&self.arriving).push(run);
        Ok(())
    }

    /// Turns one partition into `partitions`, all empty until each run has been [`cut`](Self::cut).
    pub(crate) fn divide(&self, partitions: usize) {
        *lock(&self.extents) = vec![Extent::default(); partitions];
    }

    /// Says where the partitions of a run start, once the exchange is [divided](Self::divide).
    pub(crate) fn cut(&self, task: Task, run: usize, starts: &[usize]) -> Result<()> {
        let stored = &self.ordered()[run];
        let shares = shares(&View::new(&stored.block, self.types())?, starts)?;
        match self.is_recording() {
            true => self.channel.record(&Head::Cut { run, shares }, &[]),
            false => self.index(stored, &shares, task.control),
        }
    }

    pub(crate) fn extent(&self, partition: usize) -> Extent {
        lock(&self.extents)[partition]
    }

    /// How many runs there are. They are numbered in the order of the tasks and then of their puts.
    pub(crate) fn runs(&self) -> usize {
        self.ordered().len()
    }

    /// The size of a run over all partitions.
    pub(crate) fn run_extent(&self, run: usize) -> Extent {
        self.ordered()[run].extent
    }

    /// The number of the task that put a run.
    pub(crate) fn run_task(&self, run: usize) -> usize {
        self.ordered()[run].task
    }

    /// Gives a partition's share of one run as one batch, unless it is empty.
    pub(crate) fn read_run(&self, run: usize, partition: usize, emit: Emit) -> Result<()> {
        let rows = self.rows_of(run, partition)?;
        if rows.is_empty() { Ok(()) } else { emit(self.read_rows(run, rows, None)?) }
    }

    /// Gives a partition's share of `runs` in batches of about `bytes` at most, with small shares
    /// joined. It holds three times that, and one share.
    pub(crate) fn read_batches(
        &self,
        runs: Range<usize>,
        partition: usize,
        bytes: usize,
        emit: Emit,
    ) -> Result<()> {
        let share = Share { bytes: bytes.min(JOINED_BYTES), row_bytes: size_of::<u64>() };
        self.read_shares(runs, partition, share, emit)
    }

    /// A whole partition, which is not empty, as one batch. It is copied once if it is within `share`.
    pub(crate) fn read_whole(&self, partition: usize, share: Share) -> Result<Batch> {
        let mut batches = Vec::new();
        self.read_shares(0..self.runs(), partition, share, &mut |batch| {
            batches.push(batch);
            Ok(())
        })?;
        concat(batches)
    }

    fn read_shares(
        &self,
        runs: Range<usize>,
        partition: usize,
        share: Share,
        emit: Emit,
    ) -> Result<()> {
        let mut pile = Pile::new(share);
        let mut full = |batches| emit(concat(batches)?);
        for run in runs {
            self.read_run(run, partition, &mut |batch| pile.push(batch, &mut full))?;
        }
        pile.flush(&mut full)
    }

    /// All the runs, in one or more ranges that each hold about `share` of a partition.
    pub(crate) fn spans(&self, partition: usize, share: Share) -> Result<Vec<Range<usize>>> {
        let Extent { rows, bytes } = self.extent(partition);
        let most = rows.div_ceil(share.weigh(rows, bytes).div_ceil(share.bytes).max(1));
        let (mut spans, mut start, mut held) = (Vec::new(), 0, 0);
        for run in (0..self.runs()).take_while(|_| most < rows) {
            let rows = self.rows_of(run, partition)?.len();
            if held > 0 && rows > 0 && held + rows > most {
                spans.push(start..run);
                (start, held) = (run, 0);
            }
            held += rows;
        }
        spans.push(start..self.runs());
        Ok(spans)
    }

    /// The columns at `positions` of a whole run.
    pub(crate) fn read_columns(&self, run: usize, positions: &[usize]) -> Result<Batch> {
        self.read_rows(run, 0..self.run_extent(run).rows, Some(positions))
    }

    /// Some rows of a run: the columns at `positions`, or all.
    pub(crate) fn read_rows(
        &self,
        run: usize,
        rows: Range<usize>,
        positions: Option<&[usize]>,
    ) -> Result<Batch> {
        let block = &self.ordered()[run].block;
        let loaded = block.load_if_small()?;
        let block = loaded.as_ref().map_or(block as &dyn Fetch, |it| it);
        View::new(block, self.types())?.rows(rows, positions)
    }

    /// Where a partition lies in a run.
    pub(crate) fn rows_of(&self, run: usize, partition: usize) -> Result<Range<usize>> {
        let run = &self.ordered()[run];
        let Some(index) = run.index.get() else { return Ok(0..run.extent.rows) };
        let bytes = index.fetch(partition * size_of::<usize>(), size_of::<[usize; 2]>())?;
        let [start, end]: [usize; 2] = bytemuck::pod_read_unaligned(&bytes);
        Ok(start..end)
    }

    /// Notes where the partitions of `run` start, and counts them.
    fn index(&self, run: &Run, shares: &[Extent], control: &dyn Control) -> Result<()> {
        if shares.len() > 1 {
            let len = (shares.len() + 1) * size_of::<usize>();
            let mut buffer = Buffer::new(len)?;
            let starts: &mut [usize] = bytemuck::cast_slice_mut(buffer.bytes_mut());
            starts[0] = 0;
            (0..shares.len()).for_each(|at| starts[at + 1] = starts[at] + shares[at].rows);
            let blob = self.blobs.put(control, Arc::new(buffer), len)?;
            run.index.get_or_init(|| blob);
        }
        lock(&self.extents).iter_mut().zip(shares).for_each(|(extent, &share)| *extent += share);
        Ok(())
    }

    fn types(&self) -> &[DataType] {
        self.types.get().map_or(&[], |types| types)
    }

    fn ordered(&self) -> &[Run] {
        self.runs.get_or_init(|| {
            let mut runs = std::mem::take(&mut *lock(&self.arriving));
            runs.sort_by_key(|run| run.task);
            runs
        })
    }
}

/// The size of each partition of a block.
fn shares(view: &View, starts: &[usize]) -> Result<Vec<Extent>> {
    let each = starts.windows(2).zip(view.sizes(starts)?);
    Ok(each.map(|(rows, bytes)| Extent { rows: rows[1] - rows[0], bytes }).collect())
}

fn total(shares: &[Extent]) -> Extent {
    let mut total = Extent::default();
    shares.iter().for_each(|&share| total += share);
    total
}
