//! Removes stages: a writer's own, and those of writers that died.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::{Lock, file_type, journal, parent_of, resolve, shut, stage_prefix};

/// How long a failed or cancelled write waits for its stage to go.
const PATIENCE: Duration = Duration::from_millis(400);

/// Completes or undoes what a killed writer was publishing to `path`, or to a directory above it.
/// A reader that may not write there sees what the writer left.
pub(in crate::io) fn recover(path: &Path) {
    // Where locks do not reach other machines, a worker would take its driver for dead.
    if crate::journal::is_worker_process() {
        return;
    }
    let Ok(resolved) = resolve(path) else { return };
    for target in resolved.ancestors().filter(|target| Lock::path(target).exists()) {
        let _ = Lock::try_take(target).map(|mut lock| sweep(&mut lock, target));
    }
}

/// Whether a writer that is alive has its turn to publish to `path`.
#[cfg(feature = "hdf5")]
pub(in crate::io) fn is_publishing(path: &Path) -> bool {
    let lock = resolve(path).and_then(|target| File::open(Lock::path(&target)));
    lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

/// Removes the stages of dead writers. It fails only if a journal cannot be completed.
pub(super) fn sweep(held: &mut Lock, target: &Path) -> io::Result<()> {
    let prefix = stage_prefix(target);
    for entry in fs::read_dir(parent_of(target)).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let stage = entry.path()
            && let Ok(lock) = File::options().write(true).open(stage.join("lock"))
            && lock.try_lock().is_ok()
        {
            if journal::path(&stage).exists() {
                journal::replay(&stage, target).map_err(|error| {
                    held.leave_unfinished();
                    io::Error::other(format!("cannot complete an interrupted write: {error}"))
                })?;
            }
            // What cannot be removed, such as another user's stage, is no obstacle.
            let _ = discard(&stage, target);
        }
    }
    Ok(())
}

/// Removes a stage, first undoing a replacement that stopped half way. It may be interrupted and
/// run again: `old` is whole for as long as `new` exists, and `lock` goes last.
pub(super) fn discard(stage: &Path, target: &Path) -> io::Result<()> {
    let (new, old) = (stage.join("new"), stage.join("old"));
    if file_type(&new)?.is_some() && file_type(&old)?.is_some() && file_type(target)?.is_none() {
        fs::rename(&old, target)?;
    }
    // Most stages were never open.
    let _ = shut(stage);
    for entry in fs::read_dir(stage)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else if entry.file_name() != "lock" {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_dir_all(stage)
}

/// [`discard`] for a stage that holds nothing of the destination's, without a long wait.
pub(super) fn abandon(stage: &Path, target: &Path) {
    let (finished, outcome) = mpsc::channel();
    let paths = (stage.to_owned(), target.to_owned());
    if thread::Builder::new().spawn(move || finished.send(discard(&paths.0, &paths.1))).is_err() {
        let _ = discard(stage, target);
    } else if outcome.recv_timeout(PATIENCE).is_err() {
        // The thread would end with this process, and gigabytes would stay until the next write.
        #[cfg(unix)]
        {
            use std::process::{Command, Stdio};
            let mut rm = Command::new("/bin/rm");
            rm.arg("-rf").arg(stage).stdin(Stdio::null());
            if let Ok(mut child) = rm.stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
                let _ = thread::Builder::new().spawn(move || child.wait());
            }
        }
    }
}
