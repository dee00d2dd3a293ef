//! Numbers that ascend with the rows of a stage, by which a sort brings them back to their order.
//!
//! They leave gaps between tasks, so no task waits for another.

use std::sync::Arc;

use arrow_array::UInt64Array;

use super::sort::{self, SortKey};
use super::{Gather, Room};
use crate::io::rows::Task;
use crate::types::{Batch, Result};

/// Leaves room for more rows in a task, and more tasks, than a day could bring.
const ROW_BITS: u32 = 36;

pub(super) struct Numbers(u64);

impl Numbers {
    pub(super) fn of(task: Task) -> Self {
        Self((task.number as u64) << ROW_BITS)
    }

    /// `batch` with the next numbers as its last column.
    pub(super) fn append(&mut self, mut batch: Batch) -> Batch {
        let first = self.0;
        self.0 += batch.rows as u64;
        batch.columns.push(Arc::new(UInt64Array::from_iter_values(first..self.0)));
        batch
    }

    /// Sorts rows of `width` columns by the numbers in `column`, and gives the other columns.
    pub(super) fn sort(column: usize, width: usize, room: &Room) -> Result<Arc<dyn Gather>> {
        let key = SortKey { column, descending: false, nulls_first: false };
        sort::gather(&[key], &Vec::from_iter((0..width).filter(|&at| at != column)), None, room)
    }
}
