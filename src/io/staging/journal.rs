//! Moves several entries of a stage into an existing directory, so that all arrive or none.
//!
//! `new/KEY` goes to `KEY` under the destination. The journal lists each key with the version of
//! what it replaces, and a move is made only over that version. So replaying a journal repeats no
//! move, and never overwrites what another program wrote after the writer died.
//!
//! Where the destination is a pattern, the keys are in its folder, and some may be removed instead.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{file_type, parent_of, swap};
use crate::io::os::{self, Version};

/// Separates the fields. It is the one character that no file name holds.
const SEPARATOR: &str = "\0";
/// Stands for the version of a destination that is a pattern.
const BESIDE: &str = "beside";
/// Begins a key that is to be removed.
const REMOVAL: char = '/';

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
    record(stage, &fields)
}

/// Commits to moving `keys` into the folder of `pattern`, and then removing `stale` from it.
#[cfg(feature = "tables")]
pub(super) fn write_beside(
    stage: &Path,
    pattern: &Path,
    keys: &[String],
    stale: &[String],
) -> io::Result<()> {
    let (mut fields, folder) = (vec![BESIDE.into()], parent_of(pattern));
    for key in keys {
        fields.extend([key.clone(), version(&folder.join(key))?]);
    }
    for key in stale {
        fields.extend([format!("{REMOVAL}{key}"), version(&folder.join(key))?]);
    }
    record(stage, &fields)
}

#[cfg(any(feature = "zarr", feature = "tables"))]
fn record(stage: &Path, fields: &[String]) -> io::Result<()> {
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
    let is_same_target = fields[0] == BESIDE || fields[0] == version(target)?;
    let target = if fields[0] == BESIDE { parent_of(target) } else { target };
    for (number, &[key, replaced]) in fields[1..].as_chunks().0.iter().enumerate() {
        if let Some(stale) = key.strip_prefix(REMOVAL).map(|key| target.join(key)) {
            if version(&stale)? == replaced {
                fs::remove_file(stale).and_then(|()| os::flush(target))?;
            }
            continue;
        }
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

#[cfg(all(test, feature = "zarr"))]
mod tests {
    use super::*;
    use crate::io::staging::{Destination, recover};

    const FILES: [&str; 3] = ["folder/a", "b", "c"];

    /// Kills a commit of a folder and two files after `interrupt`, and gives what recovery leaves.
    fn recovered(interrupt: impl Fn(&Path, &Path)) -> [String; 3] {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().canonicalize().unwrap().join("target");
        let fill = |root: &Path, text| {
            fs::create_dir_all(root.join("folder")).unwrap();
            FILES.iter().for_each(|file| fs::write(root.join(file), text).unwrap());
        };
        fill(&path, "old");
        let destination =
            Destination { path: path.clone(), overwrite: true, check_directory: |_| Ok(()) };
        let stage = destination.stage().unwrap();
        fill(&stage.path(), "new");
        let mut lock = stage.take_turn().unwrap();
        write(&stage.directory, &path, &["folder", "b", "c"].map(String::from)).unwrap();
        interrupt(&stage.directory, &path);
        lock.leave_unfinished();
        // Explicitly, since a process that another test is starting may share the descriptor.
        stage.lock.unlock().unwrap();
        drop((lock, stage));
        recover(&path.join("folder"));
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 1);
        FILES.map(|file| fs::read_to_string(path.join(file)).unwrap())
    }

    #[test]
    fn a_killed_commit_is_completed_from_any_point() {
        assert_eq!(recovered(|_, _| ()), ["new"; 3]);
        let set_aside =
            |stage: &Path, to: &Path| fs::rename(to.join("folder"), stage.join("old-0")).unwrap();
        assert_eq!(recovered(set_aside), ["new"; 3]);
        let swapped = |stage: &Path, to: &Path| {
            swap(&stage.join("new/folder"), &to.join("folder"), &stage.join("old-0")).unwrap();
            fs::rename(stage.join("new/b"), to.join("b")).unwrap();
        };
        assert_eq!(recovered(swapped), ["new"; 3]);
    }

    #[test]
    fn what_another_program_wrote_after_the_kill_stays() {
        let edited = recovered(|_, to| fs::write(to.join("c"), "later").unwrap());
        assert_eq!(edited, ["new", "new", "later"]);
    }
}
