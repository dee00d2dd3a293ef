//! Lets one writer at a time publish to a destination.
//!
//! The lock is a hidden file beside the destination, and its holder removes it. One that is there
//! and free therefore tells a reader, for the price of a `stat`, that a writer died publishing.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::{parent_of, stage_prefix};
use crate::io::os::Version;

pub(in crate::io) struct Lock {
    /// `None` once the file is to stay.
    path: Option<PathBuf>,
    _file: File,
}

impl Lock {
    pub(super) fn path(target: &Path) -> PathBuf {
        parent_of(target).join(stage_prefix(target) + "publishing")
    }

    /// Waits for the lock. A filesystem without locks lets everyone in.
    pub(super) fn take(target: &Path) -> io::Result<Self> {
        loop {
            let file = open(target)?;
            match file.lock() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => {
                    if let Some(lock) = Self::unless_removed(target, file)? {
                        return Ok(lock);
                    }
                }
            }
        }
    }

    /// Takes the lock only if it is provably free.
    pub(super) fn try_take(target: &Path) -> Option<Self> {
        let file = open(target).ok()?;
        match file.try_lock() {
            Ok(()) => Self::unless_removed(target, file).ok()?,
            Err(TryLockError::WouldBlock | TryLockError::Error(_)) => None,
        }
    }

    /// Leaves the file behind, so that the next open or write finishes what this one could not.
    pub(super) fn leave_unfinished(&mut self) {
        self.path = None;
    }

    /// The same, and says so in `error`.
    #[cfg(any(feature = "zarr", feature = "tables"))]
    pub(super) fn put_off(&mut self, error: io::Error) -> io::Error {
        self.leave_unfinished();
        io::Error::other(format!("{error}; the next open or write will complete this one"))
    }

    /// The previous holder may have removed the file after it was opened here.
    fn unless_removed(target: &Path, file: File) -> io::Result<Option<Self>> {
        let path = Self::path(target);
        let is_current = Version::of(&path)? == Some(Version::from(&file.metadata()?));
        Ok(is_current.then(|| Self { path: Some(path), _file: file }))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays costs the next open one listing of the directory.
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}

fn open(target: &Path) -> io::Result<File> {
    let path = Lock::path(target);
    // Another user's file can still be locked, if it can be read.
    (File::options().write(true).create(true).truncate(false).open(&path))
        .or_else(|error| File::open(&path).map_err(|_| error))
}
