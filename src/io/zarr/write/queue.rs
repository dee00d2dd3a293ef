//! Writes large chunks behind the computing, from a few reused buffers straight to the disk.
//!
//! The page cache would clear a fresh page for every byte, and leave the disk's own cache to be
//! flushed at the end. Even making a file waits for a flush, so that too is left to the queue.
//! A chunk that finds the queue full is written by its task through the page cache, so one writing
//! thread does not limit a filesystem that needs many.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::{create_key, put};
use crate::io::os;
use crate::memory::{Buffer, Reservation};
use crate::types::lock;

/// One huge page, which a device takes as one run.
const SEGMENT_BYTES: usize = 2 << 20;
/// Holds what two cores encode during one flush.
pub(super) const QUEUE_BYTES: usize = 64 << 20;
/// A smaller queue would be full for most of each flush.
pub(super) const LEAST_QUEUE_BYTES: usize = 8 << 20;
/// A shorter write would spend its time on the disk's latency.
pub(super) const LARGE_CHUNK_BYTES: usize = 256 << 10;
/// Written between two flushes, so that the last has little left to do.
const FLUSH_BYTES: usize = 32 << 20;

/// Dropping it discards what is not yet written.
pub(super) struct Queue {
    root: PathBuf,
    state: Arc<Mutex<State>>,
    writer: Option<(Sender<Job>, JoinHandle<()>)>,
    _memory: Reservation,
}

struct State {
    free: Vec<Buffer>,
    /// Why nothing more is written.
    failure: Option<Arc<io::Error>>,
}

struct Job {
    key: String,
    segments: Vec<Buffer>,
    len: usize,
}

impl Queue {
    /// `None` if the system has no memory or thread for it.
    pub(super) fn new(root: &Path, memory: Reservation) -> Option<Self> {
        let segments = (0..memory.bytes() / SEGMENT_BYTES).map(|_| Buffer::new(SEGMENT_BYTES).ok());
        let state = State { free: segments.collect::<Option<_>>()?, failure: None };
        let state = Arc::new(Mutex::new(state));
        let ((sender, jobs), shared, folder) = (channel(), Arc::clone(&state), root.to_owned());
        let thread = thread::Builder::new().name("ndtile-writing".into());
        let thread = thread.spawn(move || serve(&folder, &jobs, &shared)).ok()?;
        Some(Self { root: root.into(), state, writer: Some((sender, thread)), _memory: memory })
    }

    /// Writes a new key, now or later.
    pub(super) fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let segments = (bytes.len() >= LARGE_CHUNK_BYTES).then(|| self.take(bytes.len()));
        let (Some(mut segments), Some((sender, _))) = (segments.flatten(), &self.writer) else {
            return put(&self.root, key, bytes);
        };
        for (segment, part) in segments.iter_mut().zip(bytes.chunks(SEGMENT_BYTES)) {
            segment.bytes_mut()[..part.len()].copy_from_slice(part);
        }
        let job = Job { key: key.into(), segments, len: bytes.len() };
        sender.send(job).map_err(|_| stopped())
    }

    /// Fails, naming the key, if an earlier write has.
    pub(super) fn check(&self) -> io::Result<()> {
        let failure = lock(&self.state).failure.clone();
        failure.map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error)))
    }

    /// Waits until every file is written and closed.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        if let Some((sender, thread)) = self.writer.take() {
            drop(sender);
            thread.join().map_err(|_| stopped())?;
        }
        self.check()
    }

    fn take(&self, len: usize) -> Option<Vec<Buffer>> {
        let free = &mut lock(&self.state).free;
        let left = free.len().checked_sub(len.div_ceil(SEGMENT_BYTES))?;
        Some(free.split_off(left))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        lock(&self.state).failure.get_or_insert_with(|| stopped().into());
        let _ = self.finish();
    }
}

fn serve(root: &Path, jobs: &Receiver<Job>, state: &Mutex<State>) {
    let mut unflushed = 0;
    for Job { key, segments, len } in jobs {
        if lock(state).failure.is_some() {
            continue;
        }
        let write = || {
            let file = create_key(root, &key)?;
            for (mut segment, offset) in segments.into_iter().zip((0..).step_by(SEGMENT_BYTES)) {
                let part = &segment.bytes_mut()[..SEGMENT_BYTES.min(len - offset)];
                os::write_uncached(&file, part, offset as u64)?;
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
            let error = io::Error::new(error.kind(), format!("chunk {key}: {error}"));
            lock(state).failure = Some(error.into());
        }
    }
}

fn stopped() -> io::Error {
    io::Error::other("the writing thread has stopped")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Budget;

    fn queue(root: &Path, bytes: usize) -> Queue {
        Queue::new(root, Budget::new(bytes).try_reserve(bytes).unwrap()).unwrap()
    }

    #[test]
    fn chunks_of_any_length_arrive_whole() {
        let folder = tempfile::tempdir().unwrap();
        let mut queue = queue(folder.path(), 3 * SEGMENT_BYTES);
        let bytes: Vec<u8> = (0..4 * SEGMENT_BYTES).map(|at| (at % 251) as u8).collect();
        let lens = [
            2 * SEGMENT_BYTES + 1,
            LARGE_CHUNK_BYTES + 4097,
            0,
            7,
            SEGMENT_BYTES,
            3 * SEGMENT_BYTES + 1,
        ];
        for (number, len) in lens.into_iter().enumerate() {
            queue.put(&format!("c/{number}/0"), &bytes[number..][..len]).unwrap();
        }
        queue.finish().unwrap();
        for (number, len) in lens.into_iter().enumerate() {
            let stored = std::fs::read(folder.path().join(format!("c/{number}/0"))).unwrap();
            assert!(stored == bytes[number..][..len], "chunk {number}");
        }
    }

    #[test]
    fn a_failure_behind_the_task_names_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let mut queue = queue(&folder.path().join("gone"), SEGMENT_BYTES);
        queue.put("c/4", &vec![1; LARGE_CHUNK_BYTES]).unwrap();
        let error = queue.finish().unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
        assert!(error.to_string().starts_with("chunk c/4: "), "{error}");
    }
}
