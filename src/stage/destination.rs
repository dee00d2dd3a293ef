//! Handing a finished box of an array to the store or to a file.

use std::sync::{Arc, OnceLock};

use crate::io::{Sink, Target};
use crate::journal::{self, Channel, Record, Replica, Role, replicated};
use crate::kernel::strided::Strided;
use crate::memory::Buffer;
use crate::schedule::Context;
use crate::store::Intermediate;
use crate::types::{Error, ErrorKind, Region, Result};

/// An output file, which a plan names before it is begun.
pub(crate) struct Outlet {
    pub(crate) target: Arc<dyn Target>,
    /// In a worker, only if the output can be joined.
    sink: OnceLock<Box<dyn Sink>>,
    channel: Channel,
}

impl Outlet {
    pub(crate) fn new(target: Arc<dyn Target>) -> Arc<Self> {
        replicated(|channel| Self { target, sink: OnceLock::new(), channel })
    }

    pub(crate) fn begin(&self) -> Result<Option<&dyn Sink>> {
        let ticket = journal::fact(|| {
            let sink = self.target.begin()?;
            self.sink.get_or_init(|| sink).ticket()
        })?;
        if journal::role() == Some(Role::Worker)
            && let Some(sink) = self.target.join(&ticket)?
        {
            self.sink.get_or_init(|| sink);
        }
        Ok(self.sink.get().map(|sink| &**sink))
    }

    /// Puts the output in place. The stages that wrote it must be gone.
    pub(crate) fn publish(self: Arc<Self>) -> Result<()> {
        self.target.path().into_iter().for_each(journal::changes);
        journal::fact(|| {
            Arc::into_inner(self)
                .and_then(|own| own.sink.into_inner())
                .ok_or_else(not_open)?
                .publish()
        })
    }

    /// As [`Sink::write`].
    pub(super) fn write(&self, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        match self.sink.get() {
            Some(sink) => sink.write(region, data, scratch),
            None => self.channel.record(region, data),
        }
    }
}

impl Replica for Outlet {
    fn absorb(&self, record: Record) -> Result<()> {
        let Some(sink) = self.sink.get() else { return Ok(()) };
        let (mut data, mut scratch) =
            (Buffer::new(record.body.len())?, Buffer::new(self.target.info().scratch_bytes)?);
        record.body.read(0, data.bytes_mut())?;
        sink.write(&record.head()?, data.bytes_mut(), scratch.bytes_mut())
    }
}

fn not_open() -> Error {
    Error::new(ErrorKind::Io, "the output is not open")
}

/// Stores `data`, which holds `region` in row-major order. No other task may store any of `region`.
pub(super) fn store(
    to: &Intermediate,
    region: &Region,
    data: &mut [u8],
    context: &Context,
) -> Result<()> {
    match to {
        Intermediate::Whole(whole) => {
            let size = data.len() / region.volume();
            let to = whole.view(size)?;
            // SAFETY: the plan gives each box of an array to one task.
            unsafe { Strided::row_major(data.as_mut_ptr(), region, size).copy_to(&to, region) };
            whole.share(region, size)?;
        }
        Intermediate::Pieces(pieces) => context.count_spill(pieces.put(region, data)?),
    }
    Ok(())
}
