//! What the engine needs in order to write a table.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::write::parcels::unpack;
use super::{Drain, Parcel, Parts, Sizes, Task};
use crate::types::Result;

/// An output that is described but not begun. Making one touches no file.
pub(crate) trait RowTarget: Send + Sync {
    /// The path, as messages show it.
    fn name(&self) -> String;

    /// Checks that the output may be written and can hold these types, and starts a staged copy.
    /// In a job every process calls it, and only the driver's sink is closed and published.
    fn begin(&self, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>>;
}

/// An output being written, in the order of the tasks. Dropping it unpublished removes all that it wrote.
pub(crate) trait RowSink: Drain {
    /// What it holds between tasks, such as an unfinished row group.
    fn held_bytes(&self) -> usize;

    /// In a job, what publishing it [changes](crate::journal::changes).
    fn path(&self) -> Option<&std::path::Path> {
        None
    }

    /// Takes the place of a consumer, for a task that a worker has run.
    fn receive(&self, task: Task, parcels: &[Parcel]) -> Result<()> {
        let mut consumer = self.open(task)?;
        unpack(task, parcels, &mut |piece| consumer.push(piece.batch))?;
        consumer.finish()
    }

    /// Tasks that write what workers have sent, and give no rows. They run before [`close`](Self::close).
    fn backlog(&self) -> Option<Arc<dyn Parts>> {
        None
    }

    /// Called after the last task. It writes what it held, and frees it.
    fn close(&self) -> Result<()>;

    /// Flushes the staged copy to disk and puts it in place in one step. Called once all inputs are read.
    fn publish(&self) -> Result<()>;
}
