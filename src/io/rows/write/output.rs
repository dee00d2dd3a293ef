//! Where a table is built, and how it is then put in place.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Target;
use super::cursor::{Cursor, LongFile};
use crate::io::behind::{LEAST_QUEUE_BYTES, QUEUE_BYTES};
pub(super) use crate::io::document::refuse_directory;
use crate::io::os;
use crate::io::remote::is_url;
use crate::io::rows::{Sizes, Task, Turns};
use crate::io::staging::{Destination, Siblings, Stage};
use crate::types::{Error, Result, lock};

/// A staged file or directory. Dropping it unpublished removes it.
pub(super) struct Output {
    pub(super) name: String,
    /// Where to create it. Scratch files may be put beside it.
    pub(super) path: PathBuf,
    staged: Mutex<Option<Staged>>,
}

enum Staged {
    Whole(Stage),
    Numbered(Siblings),
    #[cfg(feature = "remote")]
    Remote(crate::io::remote::Upload),
}

impl Output {
    /// With a `*` in the name it is a directory, whose files are published one beside another.
    pub(super) fn new(
        target: &Target,
        check_directory: fn(&Path) -> io::Result<()>,
    ) -> Result<Self> {
        let (name, overwrite) = (target.name.clone(), target.options.overwrite);
        let destination = Destination { path: target.path.clone(), overwrite, check_directory };
        let (path, staged) = match (is_url(&target.path), target.numbered()) {
            (false, None) => destination.stage().map(|it| (it.path(), Staged::Whole(it)))?,
            (false, Some((prefix, suffix))) => {
                let siblings = Siblings::stage(destination, prefix, suffix)?;
                (siblings.path(), Staged::Numbered(siblings))
            }
            #[cfg(feature = "remote")]
            (true, None) if target.options.partition_by.is_empty() => {
                let upload = crate::io::remote::Upload::begin(&target.path);
                let upload = upload.map_err(|error| Error::io(&name, error))?;
                (upload.path(), Staged::Remote(upload))
            }
            #[cfg(feature = "remote")]
            (true, _) => {
                return Err(target.refuse("an object store cannot take several files in one step"));
            }
            #[cfg(not(feature = "remote"))]
            (true, _) => return Err(crate::io::remote::compiled_out(&target.path)),
        };
        Ok(Self { name, path, staged: Some(staged).into() })
    }

    /// What may wait to be written, if it is one file that will be flushed.
    pub(super) fn queue_bytes(&self, sizes: Sizes) -> usize {
        let bytes = (sizes.task_bytes / 2).min(QUEUE_BYTES);
        let is_whole = matches!(*lock(&self.staged), Some(Staged::Whole(_)));
        if cfg!(target_os = "linux") && is_whole && bytes >= LEAST_QUEUE_BYTES { bytes } else { 0 }
    }

    pub(super) fn error(&self, error: io::Error) -> Error {
        Error::io(&self.name, error)
    }

    /// Its files must be closed.
    pub(super) fn publish(&self) -> Result<()> {
        match lock(&self.staged).take() {
            Some(Staged::Whole(stage)) => stage.publish(),
            Some(Staged::Numbered(siblings)) => siblings.publish(),
            #[cfg(feature = "remote")]
            Some(Staged::Remote(upload)) => upload.publish().map_err(|error| self.error(error)),
            None => Ok(()),
        }
    }
}

/// A file that tasks fill at once. They take turns only to claim their place in it.
pub(super) struct SharedFile<T = ()> {
    pub(super) long: LongFile,
    /// The length claimed so far, and what the format notes of it.
    pub(super) turns: Turns<(u64, T)>,
}

impl<T: Default> SharedFile<T> {
    pub(super) fn create(path: PathBuf, head: &[u8], queue_bytes: usize) -> io::Result<Self> {
        let file = File::create_new(&path)?;
        os::write_at(&file, head, 0)?;
        os::close(file)?;
        Ok(Self {
            long: LongFile::new(path, queue_bytes),
            turns: Turns::new((head.len() as u64, T::default())),
        })
    }

    /// Waits for the turn of `task`, which keeps it, and gives the offset of its next `len` bytes.
    pub(super) fn claim(
        &self,
        task: Task,
        len: usize,
        note: impl FnOnce(u64, &mut T),
    ) -> Result<u64> {
        let (end, notes) = &mut *self.turns.wait(task)?;
        note(*end, notes);
        Ok(std::mem::replace(end, *end + len as u64))
    }

    pub(super) fn write(
        &self,
        offset: u64,
        write: impl FnOnce(&mut Cursor) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut cursor = self.long.cursor(offset)?;
        write(&mut cursor).and_then(|()| cursor.close().map(drop))
    }
}
