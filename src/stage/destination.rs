//! Handing a finished box of an array to the store or to a file.

use std::sync::{Arc, OnceLock};

use super::strided::Strided;
use crate::io::{Sink, Target};
use crate::schedule::Context;
use crate::store::Intermediate;
use crate::types::{Error, ErrorKind, Region, Result};

/// An output file, which a plan names before it is begun.
pub(crate) struct Outlet {
    pub(crate) target: Arc<dyn Target>,
    sink: OnceLock<Box<dyn Sink>>,
}

impl Outlet {
    pub(crate) fn new(target: Arc<dyn Target>) -> Self {
        Self { target, sink: OnceLock::new() }
    }

    pub(crate) fn begin(&self) -> Result<&dyn Sink> {
        let sink = self.target.begin()?;
        Ok(&**self.sink.get_or_init(|| sink))
    }

    /// Puts the output in place. The stages that wrote it must be gone.
    pub(crate) fn publish(self: Arc<Self>) -> Result<()> {
        Arc::into_inner(self).and_then(|own| own.sink.into_inner()).ok_or_else(not_open)?.publish()
    }

    pub(super) fn sink(&self) -> Result<&dyn Sink> {
        self.sink.get().map(|sink| &**sink).ok_or_else(not_open)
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
            let to = Strided::whole(whole.first()?, &whole.strides, size);
            // SAFETY: the plan gives each box of an array to one task.
            unsafe { Strided::row_major(data.as_mut_ptr(), region, size).copy_to(&to, region) };
        }
        Intermediate::Pieces(pieces) => context.count_spill(pieces.put(region, data)?),
    }
    Ok(())
}
