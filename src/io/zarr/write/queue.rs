//! Writes large chunks [behind](crate::io::behind) the computing. Even making a file waits for a
//! flush, so that too is left to the queue.

use std::io;
use std::path::{Path, PathBuf};

use super::{create_key, put};
use crate::io::behind::{Behind, Job, SEGMENT_BYTES};
use crate::memory::Reservation;

/// A shorter write would spend its time on the disk's latency.
pub(super) const LARGE_CHUNK_BYTES: usize = 256 << 10;

/// Dropping it discards what is not yet written.
pub(super) struct Queue {
    root: PathBuf,
    behind: Behind,
    _memory: Reservation,
}

impl Queue {
    /// `None` if the system has no memory or thread for it.
    pub(super) fn new(root: &Path, memory: Reservation) -> Option<Self> {
        Some(Self { root: root.into(), behind: Behind::new(memory.bytes())?, _memory: memory })
    }

    /// Writes a new key, now or later.
    pub(super) fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let segments = (bytes.len() >= LARGE_CHUNK_BYTES).then(|| self.behind.take(bytes.len()));
        let Some(mut segments) = segments.flatten() else { return put(&self.root, key, bytes) };
        for (segment, part) in segments.iter_mut().zip(bytes.chunks(SEGMENT_BYTES)) {
            segment.bytes_mut()[..part.len()].copy_from_slice(part);
        }
        let (subject, root, key) = (format!("chunk {key}: "), self.root.clone(), key.to_owned());
        let open = Box::new(move || create_key(&root, &key));
        self.behind.send(Job { subject, open, offset: 0, segments, len: bytes.len() })
    }

    /// Fails, naming the key, if an earlier write has.
    pub(super) fn check(&self) -> io::Result<()> {
        self.behind.check()
    }

    /// Waits until every file is written and closed.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.behind.finish()
    }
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
