//! Moves several entries of a stage into an existing directory, so that all arrive or none.
//!
//! `new/KEY` goes to `KEY` under the destination. The journal lists each key with the version of
//! what it replaces, and a move is made only over that version. So replaying a journal repeats no
//! move, and never overwrites what another program wrote after the writer died.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{file_type, parent_of, swap};
use crate::io::os::{self, Version};

/// Separates the fields. It is the one character that no file name holds.
const SEPARATOR: &str = "\0";

pub(super) fn path(stage: &Path) -> PathBuf {
    stage.join("journal")
}

/// Commits to moving `keys`, in order. Their entries must have been flushed.
#[cfg(feature = "zarr")]
pub(super) fn write(stage: &Path, target: &Path, keys: &[String]) -> io::Result<()> {
    let mut fields = vec![version(target)?];
    for key in keys {
        fields.extend([key.clone(), version(&target.join(key))?]);
    }
    let draft = stage.join("draft");
    fs::write(&draft, fields.join(SEPARATOR))?;
    os::flush(&draft)?;
    // The stage's own name and the lock's must outlast a power cut too.
    os::flush(parent_of(stage))?;
    fs::rename(draft, path(stage))?;
    os::flush(stage)
}

/// Makes the moves that are still due, and removes the journal.
pub(super) fn replay(stage: &Path, target: &Path) -> io::Result<()> {
    let text = fs::read_to_string(path(stage))?;
    let fields: Vec<&str> = text.split(SEPARATOR).collect();
    let is_same_target = fields[0] == version(target)?;
    for (number, &[key, replaced]) in fields[1..].as_chunks().0.iter().enumerate() {
        let (from, to) = (stage.join("new").join(key), target.join(key));
        let aside = stage.join(format!("old-{number}"));
        if file_type(&from)?.is_none() || !target.is_dir() {
            continue;
        }
        let is_half_done = file_type(&aside)?.is_some() && file_type(&to)?.is_none();
        if is_half_done || is_same_target && version(&to)? == replaced {
            fs::create_dir_all(parent_of(&to))?;
            match file_type(&to)? {
                Some(_) => swap(&from, &to, &aside)?,
                None => fs::rename(&from, &to)?,
            }
            let parents = parent_of(&to).ancestors();
            parents.take_while(|parent| parent.starts_with(target)).try_for_each(os::flush)?;
        }
    }
    fs::remove_file(path(stage))
}

fn version(path: &Path) -> io::Result<String> {
    Ok(Version::of(path)?.map(|version| version.to_string()).unwrap_or_default())
}
