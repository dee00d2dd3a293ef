//! Keeps few files open, however many arrays are.
//!
//! The process holds the most recently used, and a [`Handle`] reopens its file on demand. It never
//! gives another file than the first: one that was replaced or changed meanwhile is an error.
//! The exception is a file that this process saved into, which still holds what was opened.

use std::any::Any;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::input::malformed;
use crate::types::{Error, Result, Shortcuts, lock};

/// A quarter of the smallest common limit on descriptors, which is that of macOS.
const MAX_OPEN_FILES: usize = 64;

/// How many saves are remembered. An array that was opened before more must be opened again.
#[cfg(feature = "hdf5")]
const MAX_SAVES: usize = 1 << 14;

/// The number of a handle, its file, and the inode of that.
type Entry = (u64, Arc<dyn Any + Send + Sync>, u64);

/// Open files by the number of their handle, the most recently used last.
static OPEN: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

/// Counts changes of [`OPEN`]. After each, a thread goes there again for every file that it reads,
/// which keeps the list in order and lets a file that has left it close.
static CHANGES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// By the number of the handle and the count of changes.
    static SHORTCUTS: Shortcuts<[u64; 2]> = const { Shortcuts::new() };
}

/// This process's saves into files, oldest first: the states before and after, and the arrays that
/// were replaced.
static SAVES: Mutex<VecDeque<(Stamp, Stamp, Vec<String>)>> = Mutex::new(VecDeque::new());

/// One state of one file.
#[derive(Clone)]
pub(super) struct Version {
    /// The path as it was given, for messages.
    pub(super) name: String,
    /// Absolute, since the working directory may change.
    pub(super) path: PathBuf,
    stamp: Stamp,
}

/// The inode, the length and the time of the last change.
type Stamp = (u64, u64, Option<SystemTime>);

impl Version {
    /// The file that is at `path` now.
    pub(super) fn of(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let path = std::path::absolute(path).map_err(|error| Error::io(&name, error))?;
        Ok(Self { stamp: stamp(&name, &path)?, name, path })
    }

    pub(super) fn bytes(&self) -> u64 {
        self.stamp.1
    }

    /// Fails unless this is still what the path holds.
    pub(super) fn check(&self) -> Result<()> {
        if stamp(&self.name, &self.path)? == self.stamp { Ok(()) } else { Err(self.outdated()) }
    }

    pub(super) fn outdated(&self) -> Error {
        malformed(&self.name, "replaced or changed since it was opened; open it again")
    }

    /// The state in which this process's saves left the file, and the arrays that they replaced.
    pub(super) fn latest(&self) -> (Self, Vec<String>) {
        let (mut latest, mut replaced) = (self.clone(), Vec::new());
        for (before, after, names) in &*lock(&SAVES) {
            if *before == latest.stamp {
                latest.stamp = *after;
                replaced.extend_from_slice(names);
            }
        }
        (latest, replaced)
    }

    /// Notes that a save made this into what the path holds now, and kept all but `replaced`.
    #[cfg(feature = "hdf5")]
    pub(super) fn pass_on(&self, replaced: &[String]) {
        let Ok(now) = stamp(&self.name, &self.path) else { return };
        let mut saves = lock(&SAVES);
        if saves.len() == MAX_SAVES {
            saves.pop_front();
        }
        saves.push_back((self.stamp, now, replaced.into()));
    }

    /// Closes the file wherever this process is not reading it now.
    #[cfg(feature = "hdf5")]
    pub(super) fn close_handles(&self) {
        let _closed = Vec::from_iter(lock(&OPEN).extract_if(.., |entry| entry.2 == self.stamp.0));
        CHANGES.fetch_add(1, Relaxed);
    }

    pub(super) fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|error| Error::io(&self.name, error))
    }
}

fn stamp(name: &str, path: &Path) -> Result<Stamp> {
    let metadata = fs::metadata(path).map_err(|error| Error::io(name, error))?;
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let inode = 0;
    Ok((inode, metadata.len(), metadata.modified().ok()))
}

/// A file that is opened as a `T` whenever it is needed.
pub(super) struct Handle<T = File> {
    pub(super) version: Version,
    number: u64,
    open: fn(&Version) -> Result<T>,
    /// Keeps threads from opening one file side by side.
    opening: Mutex<()>,
}

impl<T: Send + Sync + 'static> Handle<T> {
    pub(super) fn new(path: &Path, open: fn(&Version) -> Result<T>) -> Result<Arc<Self>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (version, number) = (Version::of(path)?, COUNT.fetch_add(1, Relaxed));
        let handle = Self { version, number, open, opening: Mutex::default() };
        handle.get()?;
        Ok(Arc::new(handle))
    }

    /// The open file, to be held for one read and no longer.
    pub(super) fn get(&self) -> Result<Arc<T>> {
        let key = [self.number, CHANGES.load(Relaxed)];
        if let Some(opened) = SHORTCUTS.with(|it| it.get(&key)) {
            return Ok(opened);
        }
        self.find_or_open().inspect(|opened| SHORTCUTS.with(|it| it.note(key, opened)))
    }

    fn find_or_open(&self) -> Result<Arc<T>> {
        let _opening = lock(&self.opening);
        if let Some(opened) = self.touch() {
            return Ok(opened);
        }
        let opened = (self.open)(&self.version);
        let (latest, _) = self.version.latest();
        latest.check()?;
        let opened = Arc::new(opened?);
        // Closed after the list is unlocked.
        let _oldest = {
            let mut open = lock(&OPEN);
            open.push((self.number, opened.clone(), latest.stamp.0));
            CHANGES.fetch_add(1, Relaxed);
            (open.len() > MAX_OPEN_FILES).then(|| open.remove(0))
        };
        Ok(opened)
    }

    fn touch(&self) -> Option<Arc<T>> {
        let mut open = lock(&OPEN);
        let at = open.iter().rposition(|entry| entry.0 == self.number)?;
        open[at..].rotate_left(1);
        open.last()?.1.clone().downcast().ok()
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        let _closed = lock(&OPEN).extract_if(.., |entry| entry.0 == self.number).next();
    }
}
