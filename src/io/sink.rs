//! What the engine needs in order to write an array.

use std::sync::Arc;

use crate::memory::Budget;
use crate::types::{Dims, Region, Result};

/// An output that is described but not begun. Making one touches no file.
pub(crate) trait Target: Send + Sync {
    fn info(&self) -> &TargetInfo;

    /// The memory that its sink holds until it is published, which counts as a result's does.
    fn held_bytes(&self) -> usize {
        0
    }

    /// In a job, what publishing it [changes](crate::journal::changes).
    fn path(&self) -> Option<&std::path::Path> {
        None
    }

    /// Checks that the output may be written, and starts a staged copy beside it.
    fn begin(&self) -> Result<Box<dyn Sink>>;

    /// Writes to the staged copy that another process has begun, and whose [`Sink::ticket`] this is.
    /// Such a sink is never published, removes nothing, and may be given a chunk that was written
    /// before, in whole or part.
    fn join(&self, _ticket: &[u8]) -> Result<Option<Box<dyn Sink>>> {
        Ok(None)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TargetInfo {
    /// The path, as messages show it.
    pub(crate) name: String,
    /// The shape of the regular chunks, with no zero. `None` takes any box, at the price of a
    /// system call for each row-major run.
    pub(crate) chunk: Option<Dims>,
    /// Where in the stored array the first element goes, which shifts the chunks. Empty for zeros.
    pub(crate) offset: Dims,
    /// Whether a write mostly [waits](super::wait), so that many should be under way at once.
    pub(crate) is_remote: bool,
    /// Pooled memory that one `write` is lent.
    pub(crate) scratch_bytes: usize,
    /// The most that one `write` allocates by itself, inside a codec or a library.
    pub(crate) heap_bytes: usize,
}

/// An output being written. Dropping it unpublished removes all that it wrote.
pub(crate) trait Sink: Send + Sync {
    /// Offers up to `bytes` of `budget` for a queue of writes, and gives how many were taken.
    fn offer_memory(&self, _budget: &Arc<Budget>, _bytes: usize) -> usize {
        0
    }

    /// What lets other processes [join](Target::join). Where they cannot, their writes are recorded
    /// and this sink gets them when the stage has ended.
    fn ticket(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Writes `data`, which holds `region` densely in row-major order and native byte order.
    ///
    /// Where the target has chunks, `region` is all that is written of one of them. It counts from
    /// [`TargetInfo::offset`]. Many threads write at once, and each element is written once.
    fn write(&self, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()>;

    /// Flushes the staged copy to disk and puts it in place in one step.
    fn publish(self: Box<Self>) -> Result<()>;
}
