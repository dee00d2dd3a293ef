//! Builds an output beside its destination, and puts it in place in one step.
//!
//! A stage is a hidden directory that holds `new`, the output, and `lock`, which its owner has
//! locked from before it had that name. So a `lock` that can be taken proves the owner dead.
//! Where directories cannot be exchanged, the previous output waits in `old` between two renames;
//! a stage with both `new` and `old` was interrupted there.
//!
//! An output that other processes help to write is built in `open/new`. Once `open` is renamed to
//! `shut`, no path of theirs leads anywhere, and what they left beside the output goes with the stage.
//!
//! Writers stage side by side, and take turns only to publish, under a [`Lock`].

mod journal;
mod lock;
#[cfg(feature = "zarr")]
mod merge;
mod removal;
#[cfg(feature = "tables")]
mod siblings;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) use lock::Lock;
#[cfg(feature = "hdf5")]
pub(super) use removal::is_publishing;
pub(super) use removal::recover;
#[cfg(feature = "tables")]
pub(super) use siblings::Siblings;

use super::os::{self, Rename};
use crate::types::{Error, Result};

/// Up to this many files are flushed one by one, which does not wait for other programs' writes.
const FEW_FILES: usize = 32;
/// The most symbolic links to follow: Linux's limit.
const MAX_LINKS: usize = 40;

/// Where an output goes, and what it may replace.
#[derive(Clone)]
pub(super) struct Destination {
    pub(super) path: PathBuf,
    pub(super) overwrite: bool,
    /// Fails, saying why, if this existing directory must not be replaced.
    pub(super) check_directory: fn(&Path) -> io::Result<()>,
}

/// An output under construction. Dropping it removes the stage.
pub(super) struct Stage {
    destination: Destination,
    /// The destination as an absolute path that is no symbolic link.
    resolved: PathBuf,
    directory: PathBuf,
    lock: File,
    /// Whether publishing has begun, after which the stage may hold what it replaced.
    is_publishing: AtomicBool,
}

impl Destination {
    /// Clears away what killed writers left, checks the destination, and makes an empty stage.
    pub(super) fn stage(&self) -> Result<Stage> {
        self.try_stage().map_err(|error| Error::io(self.path.display(), error))
    }

    fn try_stage(&self) -> io::Result<Stage> {
        let resolved = resolve(&self.path)?;
        let (parent, prefix) = (parent_of(&resolved), stage_prefix(&resolved));
        if let Some(mut lock) = Lock::try_take(&resolved) {
            removal::sweep(&mut lock, &resolved)?;
        }
        self.check(&resolved)?;
        // Asked first, since `tempfile` would put the stage's own name into the message.
        fs::metadata(parent)?;
        let directory = tempfile::Builder::new().prefix(&prefix).tempdir_in(parent)?;
        let unlocked = directory.path().join("unlocked");
        let lock = File::create_new(&unlocked)?;
        // On a filesystem without locks the name stays, and no other process removes the stage.
        if lock.try_lock().is_ok() {
            fs::rename(&unlocked, directory.path().join("lock"))?;
        }
        Ok(Stage {
            destination: self.clone(),
            resolved,
            directory: directory.keep(),
            lock,
            is_publishing: false.into(),
        })
    }

    /// Gives whether the output would replace something, or fails if that is not allowed.
    fn check(&self, resolved: &Path) -> io::Result<bool> {
        let Some(kind) = file_type(resolved)? else { return Ok(false) };
        if kind.is_dir() {
            (self.check_directory)(resolved)?;
        } else if !kind.is_file() {
            return Err(io::Error::other("refusing to replace what is not a regular file"));
        }
        if self.overwrite { Ok(true) } else { Err(already_exists()) }
    }
}

impl Stage {
    /// Where to create the output, as a file or a directory.
    pub(super) fn path(&self) -> PathBuf {
        self.directory.join("new")
    }

    /// Makes the output as a directory that other processes may write, at the path that it gives.
    #[cfg(feature = "zarr")]
    pub(super) fn open(&self) -> io::Result<PathBuf> {
        let open = self.directory.join("open");
        let new = open.join("new");
        fs::create_dir(open).and_then(|()| fs::create_dir(&new)).map(|()| new)
    }

    /// Shuts those processes out, and moves the output to its usual [place](Self::path).
    #[cfg(feature = "zarr")]
    pub(super) fn shut(&self) -> io::Result<()> {
        shut(&self.directory)?;
        fs::rename(self.directory.join("shut").join("new"), self.path())
    }

    /// A failed system call, reported under the name of the destination.
    pub(super) fn error(&self, error: io::Error) -> Error {
        Error::io(self.destination.path.display(), error)
    }

    /// Flushes the output, whose files must be closed, and moves it to the destination.
    pub(super) fn publish(self) -> Result<()> {
        (self.flush().and_then(|()| self.take_turn()))
            .and_then(|lock| self.replace(&lock))
            .map_err(|error| self.error(error))
    }

    /// Waits until no other writer is publishing to the destination, or died doing so.
    pub(super) fn take_turn(&self) -> io::Result<Lock> {
        self.is_publishing.store(true, Relaxed);
        let mut lock = Lock::take(&self.resolved)?;
        removal::sweep(&mut lock, &self.resolved).map(|()| lock)
    }

    /// Moves the flushed output to the destination.
    pub(super) fn replace(&self, _: &Lock) -> io::Result<()> {
        self.move_into_place().and_then(|()| os::flush(parent_of(&self.resolved)))
    }

    /// Flushes the output, whose files must be closed.
    pub(super) fn flush(&self) -> io::Result<()> {
        let mut count = 0;
        let few = walk(&self.path(), &mut |_| {
            count += 1;
            Ok(count <= FEW_FILES)
        })?;
        if few || !os::flush_filesystem(&self.lock)? {
            walk(&self.path(), &mut |path| os::flush(path).map(|()| true))?;
        }
        Ok(())
    }

    fn move_into_place(&self) -> io::Result<()> {
        let (new, target) = (self.path(), &self.resolved);
        // The destination may have changed while the output was computed.
        if !self.destination.check(target)? {
            return match rename_unless_taken(&new, target) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(already_exists()),
                renamed => renamed,
            };
        }
        keep_permissions(target, &new)?;
        swap(&new, target, &self.directory.join("old"))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !self.is_publishing.load(Relaxed) {
            removal::abandon(&self.directory, &self.resolved);
        } else if !journal::path(&self.directory).exists() {
            // If this fails, the next write to the destination tries again.
            let _ = removal::discard(&self.directory, &self.resolved);
        }
    }
}

fn shut(stage: &Path) -> io::Result<()> {
    fs::rename(stage.join("open"), stage.join("shut"))
}

/// Gives `new` the permissions of `old`, if there is one of its kind, so that private data stays so.
fn keep_permissions(old: &Path, new: &Path) -> io::Result<()> {
    let own = fs::metadata(new)?;
    match fs::metadata(old) {
        Ok(old) if old.is_dir() == own.is_dir() && old.permissions() != own.permissions() => {
            fs::set_permissions(new, old.permissions())
        }
        _ => Ok(()),
    }
}

/// Puts `new` in the place of `target`, which waits in `aside` if that takes two renames.
fn swap(new: &Path, target: &Path, aside: &Path) -> io::Result<()> {
    if target.is_file() && new.is_file() {
        return fs::rename(new, target);
    }
    if !os::rename(new, target, Rename::Exchange)? {
        fs::rename(target, aside)?;
        fs::rename(new, target).or_else(|error| fs::rename(aside, target).and(Err(error)))?;
    }
    Ok(())
}

pub(super) fn already_exists() -> io::Error {
    io::Error::other("already exists; use the overwrite option to replace it")
}

fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    if os::rename(from, to, Rename::NoReplace)? {
        return Ok(());
    }
    // A link never replaces anything, and a renamed directory replaces only an empty one.
    match fs::hard_link(from, to) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => fs::rename(from, to),
        linked => linked,
    }
}

/// Visits `path` and everything under it, for as long as `visit` gives `true`.
fn walk(path: &Path, visit: &mut dyn FnMut(&Path) -> io::Result<bool>) -> io::Result<bool> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            if !walk(&entry?.path(), visit)? {
                return Ok(false);
            }
        }
    }
    visit(path)
}

fn file_type(path: &Path) -> io::Result<Option<fs::FileType>> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(|metadata| Some(metadata.file_type())),
    }
}

/// Follows links in the last component, even to a file that does not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        // A trailing slash would hide that the path is a link.
        path = path.components().collect();
        if !file_type(&path)?.is_some_and(|kind| kind.is_symlink()) {
            return Ok(path);
        }
        path = parent_of(&path).join(fs::read_link(&path)?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Stands for the target's name by its FNV-1a hash, since the name may be as long as names can be.
fn stage_prefix(target: &Path) -> String {
    let name = target.file_name().unwrap_or_default().as_encoded_bytes();
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!(".ndtile-{:016x}-", name.iter().fold(0xcbf2_9ce4_8422_2325, mix))
}
