//! Writes behind the computing, from a few reused buffers straight to the disk.
//!
//! The page cache would clear a fresh page for every byte, and leave the disk's own cache to be
//! flushed at the end. A task that finds no buffer free writes through the page cache itself, so one
//! writing thread does not limit a filesystem that needs many.

use std::fs::File;
use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::os::{self, SECTOR_BYTES};
use crate::memory::Buffer;
use crate::types::lock;

/// One huge page, which a device takes as one run.
pub(super) const SEGMENT_BYTES: usize = 2 << 20;
/// Holds what two cores encode during one flush.
pub(super) const QUEUE_BYTES: usize = 64 << 20;
/// A smaller queue would be full for most of each flush.
pub(super) const LEAST_QUEUE_BYTES: usize = 8 << 20;
/// Written between two flushes, so that the last has little left to do.
const FLUSH_BYTES: usize = 32 << 20;

/// Dropping it discards what is not yet written.
pub(super) struct Behind {
    state: Arc<Mutex<State>>,
    writer: Mutex<Option<(Sender<Job>, JoinHandle<()>)>>,
}

struct State {
    free: Vec<Buffer>,
    /// Why nothing more is written.
    failure: Option<Arc<io::Error>>,
}

/// `len` bytes for `offset` of a file. They begin at the [`lead`] of the first segment.
pub(super) struct Job {
    /// What an error begins with.
    pub(super) subject: String,
    pub(super) open: Box<dyn FnOnce() -> io::Result<File> + Send>,
    pub(super) offset: u64,
    pub(super) segments: Vec<Buffer>,
    pub(super) len: usize,
}

/// Where the byte for `offset` must lie in a segment, so that both have the same alignment.
pub(super) fn lead(offset: u64) -> usize {
    (offset % SECTOR_BYTES as u64) as usize
}

impl Behind {
    /// `None` if the system has no memory or thread for it.
    pub(super) fn new(bytes: usize) -> Option<Self> {
        let segments = (0..bytes / SEGMENT_BYTES).map(|_| Buffer::new(SEGMENT_BYTES).ok());
        let state = State { free: segments.collect::<Option<_>>()?, failure: None };
        let state = Arc::new(Mutex::new(state));
        let ((sender, jobs), shared) = (channel(), Arc::clone(&state));
        let thread = thread::Builder::new().name("ndtile-writing".into());
        let thread = thread.spawn(move || serve(&jobs, &shared)).ok()?;
        Some(Self { state, writer: Some((sender, thread)).into() })
    }

    /// Segments for `len` bytes, if so many are free.
    pub(super) fn take(&self, len: usize) -> Option<Vec<Buffer>> {
        let free = &mut lock(&self.state).free;
        let left = free.len().checked_sub(len.div_ceil(SEGMENT_BYTES))?;
        Some(free.split_off(left))
    }

    pub(super) fn send(&self, job: Job) -> io::Result<()> {
        let sent = lock(&self.writer).as_ref().and_then(|(sender, _)| sender.send(job).ok());
        sent.ok_or_else(stopped)
    }

    /// Fails if an earlier write has.
    pub(super) fn check(&self) -> io::Result<()> {
        let failure = lock(&self.state).failure.clone();
        failure.map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error)))
    }

    /// Waits until everything is written and closed. No segment is free after that.
    pub(super) fn finish(&self) -> io::Result<()> {
        if let Some((sender, thread)) = lock(&self.writer).take() {
            drop(sender);
            thread.join().map_err(|_| stopped())?;
        }
        lock(&self.state).free.clear();
        self.check()
    }
}

impl Drop for Behind {
    fn drop(&mut self) {
        lock(&self.state).failure.get_or_insert_with(|| stopped().into());
        let _ = self.finish();
    }
}

fn serve(jobs: &Receiver<Job>, state: &Mutex<State>) {
    let mut unflushed = 0;
    for Job { subject, open, mut offset, segments, len } in jobs {
        if lock(state).failure.is_some() {
            continue;
        }
        let write = || {
            let (file, end) = (open()?, offset + len as u64);
            for mut segment in segments {
                let bytes = &segment.bytes_mut()[lead(offset)..];
                let bytes = &bytes[..bytes.len().min((end - offset) as usize)];
                let (head, rest) = bytes.split_at(bytes.len().min(lead(offset.wrapping_neg())));
                os::write_at(&file, head, offset)?;
                os::write_uncached(&file, rest, offset + head.len() as u64)?;
                offset += bytes.len() as u64;
                lock(state).free.push(segment);
            }
            unflushed += len;
            if unflushed >= FLUSH_BYTES {
                // The device empties its whole cache, of the earlier files too.
                file.sync_data()?;
                unflushed = 0;
            }
            os::close(file)
        };
        if let Err(error) = write() {
            let error = io::Error::new(error.kind(), format!("{subject}{error}"));
            lock(state).failure = Some(error.into());
        }
    }
}

fn stopped() -> io::Error {
    io::Error::other("the writing thread has stopped")
}
