//! What the engine needs in order to write a table.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::{Drain, Sizes};
use crate::types::Result;

/// An output that is described but not begun. Making one touches no file.
pub(crate) trait RowTarget: Send + Sync {
    /// The path, as messages show it.
    fn name(&self) -> String;

    /// Checks that the output may be written and can hold these types, and starts a staged copy.
    fn begin(&self, schema: &SchemaRef, sizes: Sizes) -> Result<Arc<dyn RowSink>>;
}

/// An output being written, in the order of the tasks. Dropping it unpublished removes all that it wrote.
pub(crate) trait RowSink: Drain {
    /// What it holds between tasks, such as an unfinished row group.
    fn held_bytes(&self) -> usize;

    /// Called after the last task. It writes what it held, and frees it.
    fn close(&self) -> Result<()>;

    /// Flushes the staged copy to disk and puts it in place in one step. Called once all inputs are read.
    fn publish(&self) -> Result<()>;
}
