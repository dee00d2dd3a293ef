//! An output of numbered files among the others of a folder, such as `out-*.csv`.
//!
//! The pattern stands for the destination, so the stage is in the folder itself. The files replace
//! all that the pattern numbered before, through the journal.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{Destination, Stage, already_exists, journal, keep_permissions, parent_of};
use crate::types::{Error, Result};

pub(in crate::io) struct Siblings {
    stage: Stage,
    prefix: String,
    suffix: String,
    /// Dropped after the stage, which is in it.
    _folder: NewFolder,
}

/// A folder that was made for the output, and goes again if it stays empty.
struct NewFolder(Option<PathBuf>);

impl Siblings {
    /// The files will be named by `prefix`, a number and `suffix`.
    pub(in crate::io) fn stage(pattern: Destination, prefix: &str, suffix: &str) -> Result<Self> {
        let folder = parent_of(&pattern.path);
        if suffix.contains('*') {
            let cause = io::Error::other("a name can have only one `*`");
            return Err(Error::io(pattern.path.display(), cause));
        }
        // If it cannot be made, staging says why.
        let _folder = NewFolder(fs::create_dir(folder).is_ok().then(|| folder.into()));
        let (stage, prefix, suffix) = (pattern.stage()?, prefix.into(), suffix.into());
        let siblings = Self { stage, prefix, suffix, _folder };
        let made = siblings.replaced().and_then(|_| fs::create_dir(siblings.path()));
        made.map_err(|error| siblings.stage.error(error))?;
        Ok(siblings)
    }

    /// The directory in which to create the files.
    pub(in crate::io) fn path(&self) -> PathBuf {
        self.stage.path()
    }

    pub(in crate::io) fn publish(self) -> Result<()> {
        self.commit().map_err(|error| self.stage.error(error))
    }

    fn commit(&self) -> io::Result<()> {
        let Stage { directory, resolved, .. } = &self.stage;
        self.stage.flush()?;
        let mut lock = self.stage.take_turn()?;
        let (new, mut stale) = (self.numbered(&self.path())?, self.replaced()?);
        if let Some(old) = stale.first().map(|name| parent_of(resolved).join(name)) {
            new.iter().try_for_each(|name| keep_permissions(&old, &self.path().join(name)))?;
        }
        stale.retain(|name| new.binary_search(name).is_err());
        journal::write_beside(directory, resolved, &new, &stale)?;
        journal::replay(directory, resolved).map_err(|error| lock.put_off(error))
    }

    /// The files that the output would replace, or an error if that is not allowed.
    fn replaced(&self) -> io::Result<Vec<String>> {
        let folder = parent_of(&self.stage.resolved);
        let names = self.numbered(folder)?;
        if let Some(name) = names.iter().find(|name| !folder.join(name).is_file()) {
            return Err(io::Error::other(format!("refusing to replace {name}, which is no file")));
        }
        let is_allowed = names.is_empty() || self.stage.destination.overwrite;
        if is_allowed { Ok(names) } else { Err(already_exists()) }
    }

    /// The names in `folder` that are the pattern with a number, sorted.
    fn numbered(&self, folder: &Path) -> io::Result<Vec<String>> {
        let is_numbered = |name: &String| {
            let number =
                name.strip_prefix(&self.prefix).and_then(|it| it.strip_suffix(&self.suffix));
            number.is_some_and(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            names.extend(entry?.file_name().into_string().ok().filter(is_numbered));
        }
        names.sort_unstable();
        Ok(names)
    }
}

impl Drop for NewFolder {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(fs::remove_dir);
    }
}
