//! Rows that the tasks of one stage cut into partitions, for later tasks to read one partition each.

use std::sync::Arc;

use super::Spill;
use crate::io::rows::{Emit, Task};
use crate::types::{Batch, Error, ErrorKind, Result};

/// Runs stay in memory while the [`Spill`] allows, and go to one unnamed file after that. Where they
/// lie changes neither the rows nor how they are cut into batches.
pub(crate) struct Exchange {}

/// The size of a partition, which does not depend on where it lies.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl Exchange {
    pub(crate) fn new(_spill: &Arc<Spill>, _partitions: usize) -> Self {
        Self {}
    }

    /// Adds a run, whose rows `starts[p]..starts[p + 1]` belong to partition `p`. A task may add many.
    pub(crate) fn put(&self, _task: Task, _run: Batch, _starts: &[usize]) -> Result<()> {
        Err(Error::new(ErrorKind::Value, "NOT BUILT"))
    }

    pub(crate) fn extent(&self, _partition: usize) -> Extent {
        Extent::default()
    }

    /// Gives a partition's share of each run, in the order of the tasks and then of their puts. It can be read many times.
    pub(crate) fn read(&self, _partition: usize, _emit: Emit) -> Result<()> {
        Err(Error::new(ErrorKind::Value, "NOT BUILT"))
    }
}
