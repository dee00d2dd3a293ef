//! The bytes of an exchange, in memory or in its file.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow_buffer::MutableBuffer;

use crate::io::TemporaryFile;
use crate::io::rows::Task;
use crate::kernel::rows::pack::{Fetch, share};
use crate::memory::Buffer;
use crate::store::Spill;
use crate::store::shelf::Allowed;
use crate::types::Result;

pub(super) struct Blobs {
    spill: Arc<Spill>,
    file: OnceLock<Result<Arc<TemporaryFile>>>,
    file_len: AtomicUsize,
}

pub(super) enum Blob {
    /// Boxed, so that the many runs of a large exchange take little memory.
    Resident(Box<(Arc<Buffer>, Allowed)>),
    Spilled(Arc<TemporaryFile>, usize),
}

impl Blobs {
    pub(super) fn new(spill: &Arc<Spill>) -> Self {
        Self { spill: Arc::clone(spill), file: OnceLock::new(), file_len: 0.into() }
    }

    /// Keeps the first `len` bytes of `buffer`.
    pub(super) fn put(&self, task: Task, buffer: Arc<Buffer>, len: usize) -> Result<Blob> {
        if let Some(allowed) = self.spill.hold(buffer.len()) {
            return Ok(Blob::Resident(Box::new((buffer, allowed))));
        }
        let file = self.file.get_or_init(|| self.spill.create_file().map(Arc::new)).clone()?;
        let offset = self.file_len.fetch_add(len, Relaxed);
        file.write(offset, &buffer.fetch(0, len)?)?;
        task.control.count_spill(len);
        Ok(Blob::Spilled(file, offset))
    }
}

impl Fetch for Blob {
    fn fetch(&self, start: usize, len: usize) -> Result<arrow_buffer::Buffer> {
        match self {
            Self::Resident(resident) => resident.0.fetch(start, len),
            Self::Spilled(file, offset) => {
                let mut bytes = MutableBuffer::from_len_zeroed(len);
                file.read_bytes(offset + start, &mut bytes)?;
                let bytes = arrow_buffer::Buffer::from(bytes);
                // SAFETY: the owner is the immutable buffer that holds these bytes.
                Ok(unsafe { share(bytes.as_ptr(), len, Arc::new(bytes)) })
            }
        }
    }
}
