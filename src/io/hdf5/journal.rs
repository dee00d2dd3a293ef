//! Changes an HDF5 file in place, so that it is always the old file, the new one, or marked.
//!
//! New bytes go past the end that the superblock states, where no reader looks. After them goes a
//! journal of the old bytes that change: records of an offset, a length and the bytes, then its own
//! offset, the new length and [`FOOTER`]. Once that is on disk, the file's signature is replaced by
//! a mark, the records are applied, and the signature returns. No program opens a marked file but
//! this one, which applies the records again. The file holds all that this needs.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use crate::io::input::{HDF5_MARK, HDF5_SIGNATURE, hdf5_signature};
use crate::io::{os, staging};
use crate::types::{Error, Result};

const FOOTER: u64 = u64::from_le_bytes(*b"ndtile-1");
const WORD_BYTES: u64 = size_of::<u64>() as u64;
/// The most that one record holds, so that a replay needs one small buffer.
const RECORD_BYTES: usize = 64 << 10;
/// How often a reader looks whether a commit has ended. One takes a few flushes.
const POLL: Duration = Duration::from_millis(2);

/// Opens a file once no save is changing it, and completes one that was interrupted. The result
/// keeps other saves from changing it in place.
pub(super) fn settle(path: &Path) -> Result<File> {
    let attempt = || {
        let file = File::open(path)?;
        while is_being_written(&file) && staging::is_publishing(path) {
            std::thread::sleep(POLL);
        }
        if let Some((_, HDF5_MARK)) = hdf5_signature(&file)? {
            // The driver opened it first, so this is its own write, whose lock may not reach here.
            if crate::journal::is_worker_process() {
                return Err(io::Error::other("it is being changed"));
            }
            // Without locks this fails, and there is nothing to give up.
            let _ = file.unlock();
            recover(path).map_err(|error| {
                io::Error::other(format!("cannot complete an interrupted write: {error}"))
            })?;
        }
        let _ = file.try_lock_shared();
        Ok(file)
    };
    attempt().map_err(|error| Error::io(path.display(), error))
}

/// Whether a writer has locked the file, as libhdf5 does too. If not, it takes a reader's lock.
pub(super) fn is_being_written(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

fn recover(path: &Path) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    while let Some((base, HDF5_MARK)) = hdf5_signature(&file)? {
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            std::thread::sleep(POLL);
        } else if hdf5_signature(&file)? == Some((base, HDF5_MARK)) {
            Journal::read(&file, base)?.replay(&mut vec![0; RECORD_BYTES])?;
        }
    }
    Ok(())
}

/// Makes `file`, which is locked and has its content in `content`, equal to `new`. Of that content,
/// only `ranges` may differ.
pub(super) fn commit(
    file: &File,
    content: Range<u64>,
    new: &File,
    ranges: &[Range<u64>],
) -> io::Result<()> {
    let modified = file.metadata()?.modified()?;
    let journal = Journal::write(file, &content, new, ranges).inspect_err(|_| {
        // The tail is harmless, but a full disk wants its room back. With the old time too, open
        // arrays see that nothing has changed.
        let _ = file.set_len(content.end).and_then(|()| file.set_modified(modified));
    })?;
    let mut buffer = vec![0; RECORD_BYTES];
    if run_apart(|| journal.replay(&mut buffer).is_ok()) || file.metadata()?.len() == journal.len {
        return Ok(());
    }
    journal.replay(&mut buffer).map_err(|error| match hdf5_signature(file) {
        Ok(Some((_, HDF5_MARK))) => {
            io::Error::other(format!("{error}; the next open or write will complete this one"))
        }
        _ => error,
    })
}

/// Copies `range` to the same place in `to`.
pub(super) fn copy(mut from: &File, mut to: &File, range: Range<u64>) -> io::Result<()> {
    from.seek(SeekFrom::Start(range.start))?;
    to.seek(SeekFrom::Start(range.start))?;
    let len = range.end.saturating_sub(range.start);
    match io::copy(&mut from.take(len), &mut to)? == len {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

struct Journal<'a> {
    file: &'a File,
    /// Where the signature is.
    base: u64,
    records: Range<u64>,
    /// Of the new file.
    len: u64,
}

impl<'a> Journal<'a> {
    fn write(
        file: &'a File,
        content: &Range<u64>,
        new: &File,
        ranges: &[Range<u64>],
    ) -> io::Result<Self> {
        let len = new.metadata()?.len();
        // What a killed write left past the end goes first.
        file.set_len(content.end)?;
        copy(new, file, content.end..len)?;
        let start = len.max(content.end);
        let (mut end, mut blocks) = (start, [vec![0; RECORD_BYTES], vec![0; RECORD_BYTES]]);
        let mut push = |words: &[u64], bytes: &[u8]| {
            let mut record = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
            record.extend(bytes);
            os::write_at(file, &record, end)?;
            end += record.len() as u64;
            io::Result::Ok(end)
        };
        for range in ranges {
            let (first, last) = (range.start.max(content.start + WORD_BYTES), range.end.min(len));
            for at in (first..last).step_by(RECORD_BYTES) {
                let count = (last - at).min(RECORD_BYTES as u64) as usize;
                let [before, after] = blocks.each_mut().map(|block| &mut block[..count]);
                os::read_at(file, before, at)?;
                os::read_at(new, after, at)?;
                if before != after {
                    // What was never written is a hole, and the disk must not fill under the mark.
                    os::allocate(file, at, count)?;
                    push(&[at, count as u64], after)?;
                }
            }
        }
        let records = start..push(&[start, len, FOOTER], &[])? - 3 * WORD_BYTES;
        file.sync_all().map(|()| Self { file, base: content.start, records, len })
    }

    fn read(file: &'a File, base: u64) -> io::Result<Self> {
        let end = file.metadata()?.len().saturating_sub(3 * WORD_BYTES);
        match words(file, end)? {
            [start, len, FOOTER] if base < len && len <= start && start <= end => {
                Ok(Self { file, base, records: start..end, len })
            }
            _ => Err(io::Error::other("the journal at its end is lost")),
        }
    }

    /// It may be interrupted and run again. It allocates nothing and takes no lock.
    fn replay(&self, buffer: &mut [u8]) -> io::Result<()> {
        let Self { file, base, .. } = *self;
        os::write_at(file, &HDF5_MARK, base).and_then(|()| file.sync_data())?;
        let mut next = self.records.start;
        while next < self.records.end {
            let [at, count] = words(file, next)?;
            let fits = at.checked_add(count).is_some_and(|end| end <= self.len);
            let bytes = buffer.get_mut(..count as usize).filter(|_| fits);
            let bytes = bytes.ok_or(io::ErrorKind::InvalidData)?;
            os::read_at(file, bytes, next + 2 * WORD_BYTES)?;
            os::write_at(file, bytes, at)?;
            next += 2 * WORD_BYTES + count;
        }
        file.sync_data()?;
        os::write_at(file, &HDF5_SIGNATURE, base).and_then(|()| file.sync_data())?;
        file.set_len(self.len)
    }
}

fn words<const N: usize>(file: &File, at: u64) -> io::Result<[u64; N]> {
    let mut words = [[0; size_of::<u64>()]; N];
    os::read_at(file, words.as_flattened_mut(), at).map(|()| words.map(u64::from_le_bytes))
}

/// Runs `work` in a process that only a `SIGKILL` of its own can stop, and gives whether it is known
/// to have succeeded. That process shares this one's file locks, and runs none of its signal handlers.
#[cfg(unix)]
fn run_apart(work: impl FnOnce() -> bool) -> bool {
    use std::os::unix::process::ExitStatusExt;
    let mut status = 0;
    // SAFETY: the child of a process with threads may not allocate or lock. The one caller's `work`
    // makes only reads, writes and flushes, and the child then exits without unwinding. A set of
    // signals is plain integers.
    unsafe {
        let [mut all, mut usual] = std::mem::zeroed::<[libc::sigset_t; 2]>();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut usual);
        let child = libc::fork();
        if child == 0 {
            libc::setsid();
            libc::_exit((!work()).into());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &usual, std::ptr::null_mut());
        while child > 0 && libc::waitpid(child, &mut status, 0) < 0 {
            if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return false;
            }
        }
        child > 0 && std::process::ExitStatus::from_raw(status).success()
    }
}

#[cfg(not(unix))]
fn run_apart(_: impl FnOnce() -> bool) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[cfg(unix)]
    #[test]
    fn the_child_outlasts_a_request_to_terminate() {
        // SAFETY: neither call allocates or locks.
        assert!(run_apart(|| unsafe { libc::kill(libc::getpid(), libc::SIGTERM) } == 0));
        assert!(!run_apart(|| false));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn holes_have_their_room_before_the_mark() {
        const LEN: u64 = 1 << 20;
        let [file, new, model] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        let blocks =
            |file: &File| std::os::unix::fs::MetadataExt::blocks(&file.metadata().unwrap());
        let ones = vec![1; LEN as usize];
        os::write_at(&new, &ones, 0).unwrap();
        // What this filesystem takes for the room and the records.
        os::write_at(&model, &ones, LEN).and(os::allocate(&model, 0, ones.len())).unwrap();
        Journal::write(&file, &(0..LEN), &new, &[0..100, 100..LEN]).unwrap();
        assert!(blocks(&file) >= blocks(&model) * 3 / 4);
    }

    #[test]
    fn a_failed_commit_leaves_the_length_and_the_time() {
        let file = tempfile::tempfile().unwrap();
        let time = std::time::UNIX_EPOCH + Duration::from_secs(1 << 30);
        file.set_len(100).and(file.set_modified(time)).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let unreadable = File::create(folder.path().join("new")).unwrap();
        unreadable.set_len(200).unwrap();
        assert!(commit(&file, 0..100, &unreadable, &[]).is_err());
        let found = file.metadata().unwrap();
        assert_eq!((found.len(), found.modified().unwrap()), (100, time));
    }

    #[test]
    fn a_marked_file_is_completed_wherever_it_has_moved() {
        let folder = tempfile::tempdir().unwrap();
        let [path, staged, moved] = ["a", "b", "c"].map(|name| folder.path().join(name));
        let content = |byte, len| [&[9; 512][..], &HDF5_SIGNATURE, &vec![byte; len]].concat();
        for (len, patched) in [(300_000, 0), (300_000, 70_000), (1000, 500)] {
            let (old, new) = (content(1, 200_000), content(2, len));
            fs::write(&path, &old).unwrap();
            fs::write(&staged, &new).unwrap();
            let file = File::options().read(true).write(true).open(&path).unwrap();
            let (end, staged) = (old.len() as u64, File::open(&staged).unwrap());
            Journal::write(&file, &(512..end), &staged, &[0..100, 100..end]).unwrap();
            drop(settle(&path).unwrap());
            assert!(fs::read(&path).unwrap().starts_with(&old));

            os::write_at(&file, &[&HDF5_MARK[..], &vec![2; patched]].concat(), 512).unwrap();
            let marked = fs::read(&path).unwrap();
            fs::write(&moved, &marked[..marked.len() - 1]).unwrap();
            assert!(settle(&moved).unwrap_err().to_string().contains("journal at its end is lost"));
            fs::write(&moved, marked).unwrap();
            drop(settle(&moved).unwrap());
            assert!(fs::read(&moved).unwrap() == new);
        }
    }
}
