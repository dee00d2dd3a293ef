//! The bytes of an exchange, in memory, in its file or in the depot of a job.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow_buffer::MutableBuffer;

use crate::io::TemporaryFile;
use crate::io::rows::Control;
use crate::journal::Piece;
use crate::kernel::rows::pack::{Fetch, share};
use crate::memory::Buffer;
use crate::store::Spill;
use crate::store::spill::Allowed;
use crate::types::Result;

/// Reading this much of a depot at once costs less than a read for each column.
const SMALL_BYTES: usize = 64 << 10;

pub(super) struct Blobs {
    pub(super) spill: Arc<Spill>,
    file: OnceLock<Result<Arc<TemporaryFile>>>,
    file_len: AtomicUsize,
}

pub(super) enum Blob {
    /// Boxed, so that the many runs of a large exchange take little memory.
    Resident(Box<(Arc<Buffer>, Allowed)>),
    Spilled(Arc<TemporaryFile>, usize),
    /// So many first bytes of a record.
    Recorded(Box<(Piece, usize)>),
}

impl Blobs {
    pub(super) fn new(spill: &Arc<Spill>) -> Self {
        Self { spill: Arc::clone(spill), file: OnceLock::new(), file_len: 0.into() }
    }

    /// Keeps the first `len` bytes of `buffer`.
    pub(super) fn put(
        &self,
        control: &dyn Control,
        buffer: Arc<Buffer>,
        len: usize,
    ) -> Result<Blob> {
        if let Some(allowed) = self.spill.hold(buffer.len()) {
            return Ok(Blob::Resident(Box::new((buffer, allowed))));
        }
        self.spill.pass_over(buffer.len());
        let file = self.file.get_or_init(|| self.spill.create_file().map(Arc::new)).clone()?;
        let offset = self.file_len.fetch_add(len, Relaxed);
        file.write(offset, &buffer.fetch(0, len)?)?;
        control.count_spill(len);
        Ok(Blob::Spilled(file, offset))
    }
}

impl Blob {
    pub(super) fn load_if_small(&self) -> Result<Option<Arc<Buffer>>> {
        match self {
            Self::Recorded(recorded) if recorded.1 <= SMALL_BYTES => {
                let mut buffer = Buffer::new(recorded.1)?;
                recorded.0.read(0, buffer.bytes_mut())?;
                Ok(Some(Arc::new(buffer)))
            }
            _ => Ok(None),
        }
    }
}

impl Fetch for Blob {
    fn fetch(&self, start: usize, len: usize) -> Result<arrow_buffer::Buffer> {
        match self {
            Self::Resident(resident) => resident.0.fetch(start, len),
            Self::Spilled(file, offset) => load(len, |out| file.read_bytes(offset + start, out)),
            Self::Recorded(recorded) => load(len, |out| recorded.0.read(start, out)),
        }
    }
}

fn load(len: usize, read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<arrow_buffer::Buffer> {
    let mut bytes = MutableBuffer::from_len_zeroed(len);
    read(&mut bytes)?;
    let bytes = arrow_buffer::Buffer::from(bytes);
    // SAFETY: the owner is the immutable buffer that holds these bytes.
    Ok(unsafe { share(bytes.as_ptr(), len, Arc::new(bytes)) })
}
