//! Collecting a task's batches into runs, so that each partition's share of a run is worth a read.

use super::{Exchange, Extent};
use crate::io::rows::Task;
use crate::kernel::rows::pack::Block;
use crate::kernel::rows::scatter::place_rows;
use crate::types::pile::{Pile, Share};
use crate::types::{Batch, Result};

/// A row's partition, in a vector that doubles.
const ROW_BYTES: usize = 2 * size_of::<u32>();

pub(crate) struct Scatterer<'a> {
    exchange: &'a Exchange,
    task: Task<'a>,
    pile: Pile,
    /// Of the rows that are not yet in a run.
    partitions: Vec<u32>,
    stored: Extent,
}

impl<'a> Scatterer<'a> {
    /// The most that one holds whose runs have `run_bytes`.
    pub(crate) fn heap_bytes(run_bytes: usize) -> usize {
        4 * run_bytes
    }

    pub(crate) fn new(exchange: &'a Exchange, task: Task<'a>, run_bytes: usize) -> Self {
        let pile = Pile::new(Share { bytes: run_bytes, row_bytes: ROW_BYTES });
        Self { exchange, task, pile, partitions: Vec::new(), stored: Extent::default() }
    }

    /// `partitions` has a number a row, or is empty if the exchange has one partition.
    pub(crate) fn push(&mut self, batch: Batch, partitions: &[u32]) -> Result<()> {
        self.partitions.extend_from_slice(partitions);
        let Self { exchange, task, pile, partitions, stored } = self;
        pile.push(batch, &mut |all| put(exchange, *task, all, partitions).map(|it| *stored += it))
    }

    /// The size of the runs that it has put.
    pub(crate) fn stored(&self) -> Extent {
        self.stored
    }

    /// Puts what it holds.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let Self { exchange, task, pile, partitions, stored } = self;
        pile.flush(&mut |all| put(exchange, *task, all, partitions).map(|it| *stored += it))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.flush()
    }
}

fn put(
    exchange: &Exchange,
    task: Task,
    run: Vec<Batch>,
    partitions: &mut Vec<u32>,
) -> Result<Extent> {
    let (rows, count) = (run.iter().map(|batch| batch.rows).sum(), exchange.partitions());
    if count == 1 {
        partitions.clear();
        return exchange.put(task, Block::new(run, None, 1)?, &[0, rows]);
    }
    let starts = place_rows(&mut partitions[..rows], count);
    let block = Block::new(run, Some(&partitions[..rows]), count)?;
    partitions.drain(..rows);
    exchange.put(task, block, &starts)
}
