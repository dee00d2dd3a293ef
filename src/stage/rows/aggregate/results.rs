//! The results of a group-by: the tables that stayed in memory, then the partitions of those that did not.
//!
//! A partition is merged in a table when it is read. If that overflows too, it is partitioned again.

use std::ops::Range;
use std::sync::Arc;

use super::{partitions, run_bytes, slice_bytes};
use crate::io::rows::{Emit, Parts, Sizes, Spread, Task};
use crate::kernel::rows::aggregate::{Groups, Recipe};
use crate::kernel::rows::keys::Memo;
use crate::kernel::rows::pack::concat;
use crate::stage::rows::room::Kept;
use crate::store::{Exchange, Scatterer};
use crate::types::pile::{Pile, Share};
use crate::types::{Batch, Result};

/// A smaller table would be mostly index, and overflow again at every depth.
const LEAST_TABLE_BYTES: usize = 96 << 10;
/// Keeps offsets into a table's text within 31 bits.
const MOST_TABLE_BYTES: usize = 256 << 20;

pub(super) struct Results {
    recipe: Arc<Recipe>,
    resident: Resident,
    _kept: Option<Kept>,
    sizes: Sizes,
    parts: Vec<Vec<Piece>>,
    /// About what the table of the largest partition takes, or 0 if all are empty.
    merged_bytes: usize,
}

/// The shards that never overflowed.
pub(super) enum Resident {
    Tables(Vec<Groups>),
    /// By a job. Each of a shard's [ranges](Self::ranges) is a run, put by the task of the shard's
    /// number. `tables` has the bytes and the groups that each shard had.
    Stored {
        results: Arc<Exchange>,
        tables: Vec<(usize, usize)>,
    },
}

enum Piece {
    /// A table and some of its groups, or a run and its rows.
    Resident(usize, Range<usize>),
    Partition(Arc<Exchange>, usize),
}

impl Resident {
    /// The groups of a table whose results are made at once.
    pub(super) fn ranges(
        groups: &Groups,
        sizes: Sizes,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        groups.ranges(2 * sizes.batch_bytes)
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Tables(tables) => tables.iter().map(Groups::bytes).sum(),
            Self::Stored { tables, .. } => tables.iter().filter(|it| it.1 > 0).map(|it| it.0).sum(),
        }
    }

    /// Each with its share of its table's bytes.
    fn pieces(&self, sizes: Sizes) -> Vec<(usize, Piece)> {
        let piece = |at, range: Range<usize>, (bytes, groups): (usize, usize)| {
            (range.len() * (bytes / groups), Piece::Resident(at, range))
        };
        match self {
            Self::Tables(tables) => {
                Vec::from_iter(tables.iter().enumerate().flat_map(|(at, it)| {
                    let size = (it.bytes(), it.len());
                    Self::ranges(it, sizes).map(move |range| piece(at, range, size))
                }))
            }
            Self::Stored { results, tables } => Vec::from_iter((0..results.runs()).map(|run| {
                piece(run, 0..results.run_extent(run).rows, tables[results.run_task(run)])
            })),
        }
    }

    fn read(&self, at: usize, range: Range<usize>) -> Result<Batch> {
        match self {
            Self::Tables(tables) => tables[at].results(range),
            Self::Stored { results, .. } => results.read_rows(at, range, None),
        }
    }
}

impl Results {
    pub(super) fn new(
        recipe: &Arc<Recipe>,
        resident: Resident,
        kept: Option<Kept>,
        exchanges: &[Arc<Exchange>],
        sizes: Sizes,
    ) -> Self {
        let spilled = exchanges.iter().flat_map(|it| (0..it.partitions()).map(move |at| (it, at)));
        let spilled = spilled.filter(|&(it, at)| it.extent(at).rows > 0);
        let weights = spilled.clone().map(|(it, at)| table_bytes(recipe, it, at));
        let spilled =
            spilled.map(|(it, at)| (it.extent(at).bytes, Piece::Partition(it.clone(), at)));
        let (mut parts, mut part, mut held) = (Vec::new(), Vec::new(), 0);
        for (bytes, piece) in resident.pieces(sizes).into_iter().chain(spilled) {
            if held + bytes > sizes.part_bytes && !part.is_empty() {
                parts.push(std::mem::take(&mut part));
                held = 0;
            }
            held += bytes;
            part.push(piece);
        }
        parts.push(part);
        let merged_bytes = weights.max().unwrap_or(0);
        Self { recipe: Arc::clone(recipe), resident, _kept: kept, sizes, parts, merged_bytes }
    }

    /// The most that a partition's table grows from.
    fn most_bytes(&self) -> usize {
        (self.sizes.task_bytes / 4)
            .clamp(LEAST_TABLE_BYTES, MOST_TABLE_BYTES)
            .min(self.merged_bytes)
    }

    fn merge(
        &self,
        task: Task,
        (exchange, partition): (&Exchange, usize),
        depth: u64,
        emit: Emit,
    ) -> Result<()> {
        let (recipe, slice_bytes) = (&self.recipe, slice_bytes(self.sizes));
        let fanout = table_bytes(recipe, exchange, partition) / self.most_bytes();
        let fanout = fanout.clamp(2, Exchange::most_partitions(run_bytes(self.sizes), 0));
        let finer = exchange.sibling(fanout);
        let mut outlet = Scatterer::new(&finer, task, run_bytes(self.sizes));
        let mut overflow = |groups: &mut Groups| {
            for range in groups.ranges(slice_bytes) {
                let states = groups.states(range)?;
                let partitions = partitions(&states, recipe.keys.len(), depth, fanout)?;
                outlet.push(states, &partitions)?;
            }
            Groups::new(recipe, 1).map(|empty| *groups = empty)
        };

        let (mut groups, mut has_overflowed) = (Groups::new(recipe, 1)?, false);
        // The index is about as large again as the states.
        exchange.read_batches(0..exchange.runs(), partition, slice_bytes / 2, &mut |states| {
            task.control.check()?;
            groups.merge(&states, &mut Memo::default())?;
            if groups.bytes() > self.most_bytes() && groups.len() > 1 {
                has_overflowed = true;
                overflow(&mut groups)?;
            }
            Ok(())
        })?;
        if !has_overflowed {
            let mut ranges = groups.ranges(2 * self.sizes.batch_bytes);
            return ranges.try_for_each(|range| emit(groups.results(range)?));
        }
        overflow(&mut groups)?;
        outlet.finish()?;
        (0..fanout).try_for_each(|at| self.merge(task, (&finer, at), depth + 1, emit))
    }
}

/// About the most that a partition takes as a table, which is when no group comes twice.
fn table_bytes(recipe: &Recipe, exchange: &Exchange, partition: usize) -> usize {
    /// What a table of a few groups may take for its index.
    const SPARSE_BYTES: usize = 32 << 10;
    let extent = exchange.extent(partition);
    2 * (extent.bytes + extent.rows * recipe.group_bytes()) + SPARSE_BYTES
}

impl Parts for Results {
    fn count(&self) -> usize {
        self.parts.len()
    }

    fn heap_bytes(&self) -> usize {
        let batches = 4 * self.sizes.batch_bytes;
        if self.merged_bytes == 0 {
            return batches;
        }
        let exchanging = Scatterer::heap_bytes(run_bytes(self.sizes)) + 3 * slice_bytes(self.sizes);
        batches + 2 * self.most_bytes() + exchanging
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        // Each shard may have but a few groups.
        let mut pile = Pile::new(Share { bytes: self.sizes.batch_bytes, row_bytes: 1 });
        let mut full = |batches| emit(concat(batches)?);
        let mut push = |batch| pile.push(batch, &mut full);
        for piece in &self.parts[task.number] {
            match piece {
                Piece::Resident(at, range) => push(self.resident.read(*at, range.clone())?)?,
                Piece::Partition(it, at) => self.merge(task, (it, *at), 1, &mut push)?,
            }
        }
        pile.flush(&mut full)
    }
}
