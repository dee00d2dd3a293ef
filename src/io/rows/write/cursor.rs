//! Writes a file from an offset on. Past its first megabytes, a long one is written behind the tasks.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::io::behind::{Behind, Job, SEGMENT_BYTES, lead};
use crate::io::{Traffic, os};
use crate::memory::Buffer;

/// A shorter file is not worth a thread, and stays in the page cache.
const LONG_BYTES: u64 = 8 << 20;

/// A file that exists, and that several cursors may write.
pub(super) struct LongFile {
    path: PathBuf,
    /// What may wait to be written. With 0, nothing does.
    pub(super) queue_bytes: usize,
    behind: OnceLock<Option<Behind>>,
}

pub(super) struct Cursor<'a> {
    file: File,
    pub(super) offset: u64,
    long: Option<&'a LongFile>,
    /// A segment that is being filled, and the offset of its first byte.
    open: Option<(&'a Behind, Buffer, u64)>,
}

impl LongFile {
    pub(super) fn new(path: PathBuf, queue_bytes: usize) -> Self {
        Self { path, queue_bytes, behind: OnceLock::new() }
    }

    pub(super) fn cursor(&self, offset: u64) -> io::Result<Cursor<'_>> {
        Ok(Cursor { file: reopen(&self.path)?, offset, long: Some(self), open: None })
    }

    /// Waits until all that closed cursors were given is in the file.
    pub(super) fn finish(&self) -> io::Result<()> {
        self.behind.get().and_then(Option::as_ref).map_or(Ok(()), Behind::finish)
    }
}

impl Cursor<'_> {
    /// At the end of a file, which is created if it is missing.
    pub(super) fn at_end(path: &Path) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        Ok(Self { offset: file.metadata()?.len(), file, long: None, open: None })
    }

    /// Gives the offset that it has come to.
    pub(super) fn close(mut self) -> io::Result<u64> {
        self.send()?;
        os::close(self.file).map(|()| self.offset)
    }

    fn send(&mut self) -> io::Result<()> {
        let Some(((behind, segment, offset), long)) = self.open.take().zip(self.long) else {
            return Ok(());
        };
        let (path, len) = (long.path.clone(), (self.offset - offset) as usize);
        let open = Box::new(move || reopen(&path));
        behind.send(Job { subject: String::new(), open, offset, segments: vec![segment], len })
    }
}

impl io::Write for Cursor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(long) = self.long.filter(|it| it.queue_bytes > 0 && self.offset >= LONG_BYTES)
            && self.open.is_none()
            && let Some(behind) = long.behind.get_or_init(|| Behind::new(long.queue_bytes))
        {
            behind.check()?;
            let segment = behind.take(SEGMENT_BYTES).and_then(|mut it| it.pop());
            self.open = segment.map(|segment| (behind, segment, self.offset));
        }
        let (mut len, mut is_full) = (bytes.len().min(SEGMENT_BYTES), false);
        if let Some((_, segment, start)) = &mut self.open {
            let room = &mut segment.bytes_mut()[lead(*start) + (self.offset - *start) as usize..];
            (len, is_full) = (len.min(room.len()), len >= room.len());
            room[..len].copy_from_slice(&bytes[..len]);
        } else {
            os::write_through(&self.file, &bytes[..len], self.offset)?;
        }
        Traffic::count_written(len);
        self.offset += len as u64;
        if is_full { self.send().map(|()| len) } else { Ok(len) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn reopen(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn runs_of_any_length_and_order_arrive_whole() {
        let folder = tempfile::tempdir().unwrap();
        let bytes = Vec::from_iter((0..24 << 20).map(|at: usize| (at % 251) as u8));
        let cuts = [0, 7 << 20, (9 << 20) + 5, (9 << 20) + 77, 12 << 20, 20_000_001, bytes.len()];
        for segments in [1, 16] {
            let path = folder.path().join(segments.to_string());
            File::create_new(&path).unwrap();
            let file = LongFile::new(path.clone(), segments * SEGMENT_BYTES);
            for run in [4, 0, 2, 5, 3, 1] {
                let mut cursor = file.cursor(cuts[run] as u64).unwrap();
                for piece in bytes[cuts[run]..cuts[run + 1]].chunks(700_001 * (1 + run)) {
                    cursor.write_all(piece).unwrap();
                }
                assert_eq!(cursor.close().unwrap(), cuts[run + 1] as u64);
            }
            file.finish().unwrap();
            assert!(std::fs::read(path).unwrap() == bytes);
        }
    }
}
