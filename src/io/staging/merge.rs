//! Publishes a stage into a directory that exists, whose other content stays.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{FEW_FILES, Lock, Stage, journal, parent_of};
use crate::io::os;

impl Stage {
    /// Moves the flushed files under the folder `key` of the output to the same place under the
    /// destination, each in one step. Those that are named in `except` stay.
    pub(in crate::io) fn merge(&self, _: &Lock, key: &str, except: &[&str]) -> io::Result<()> {
        let mut changed = Vec::new();
        merge(&self.path().join(key), &self.resolved.join(key), except, &mut changed)?;
        if changed.len() <= FEW_FILES || !os::flush_filesystem(&self.lock)? {
            changed.iter().try_for_each(|directory| os::flush(directory))?;
        }
        Ok(())
    }

    /// Moves these flushed files and folders of the output to the same place under the destination.
    /// If it is killed, then either none has moved or the next open or write moves the rest.
    pub(in crate::io) fn commit(&self, lock: &mut Lock, keys: &[String]) -> io::Result<()> {
        if let [key] = keys
            && let (from, to) = (self.path().join(key), self.resolved.join(key))
            && from.is_file()
        {
            return fs::rename(from, &to).and_then(|()| os::flush(parent_of(&to)));
        }
        let Some(first) = keys.first().map(|key| self.resolved.join(key)) else { return Ok(()) };
        let before = os::Version::of(&first)?;
        let outcome = journal::write(&self.directory, &self.resolved, keys)
            .and_then(|()| journal::replay(&self.directory, &self.resolved));
        outcome.map_err(|error| {
            let journal = journal::path(&self.directory);
            let is_untouched = os::Version::of(&first).is_ok_and(|now| now == before);
            if is_untouched && (fs::remove_file(&journal).is_ok() || !journal.exists()) {
                return error;
            }
            lock.put_off(error)
        })
    }
}

/// Adds to `changed` the directories that gain an entry.
fn merge(from: &Path, to: &Path, except: &[&str], changed: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut has_changed = false;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (name, destination) = (entry.file_name(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() && destination.is_dir() {
            merge(&entry.path(), &destination, &[], changed)?;
        } else if !except.iter().any(|&kept| name == kept) {
            fs::rename(entry.path(), destination)?;
            has_changed = true;
        }
    }
    changed.extend(has_changed.then(|| to.into()));
    Ok(())
}
