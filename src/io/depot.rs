//! A job's depot in a folder or an object store that all its processes share.

#[cfg(feature = "remote")]
pub(super) mod objects;

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::NamedTempFile;

use super::os;
use super::remote::{is_url, shown};
use crate::journal::{Depot, Draft};
use crate::types::{Error, Result, lock};

/// A task of an exchange reads from every file, and more than this would risk the limit on descriptors.
const MOST_OPEN_FILES: usize = 128;

/// Makes the place for a depot, or for several, which only this user can enter.
pub(crate) fn create(location: &Path) -> Result<()> {
    // An object store has no folders.
    if is_url(location) {
        return at(location, false).map(drop);
    }
    let mut folder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.create(location).map_err(|error| failure(location.parent().unwrap_or(location), error))
}

/// It never makes `location`, so that a late task leaves nothing once that is removed.
pub(crate) fn at(location: &Path, flushes: bool) -> Result<Arc<dyn Depot>> {
    if is_url(location) {
        #[cfg(feature = "remote")]
        return Ok(Arc::new(objects::ObjectDepot::open(location)?));
        #[cfg(not(feature = "remote"))]
        return Err(super::remote::compiled_out(location));
    }
    Ok(Arc::new(FolderDepot { folder: location.into(), flushes, open: Mutex::default() }))
}

pub(crate) fn remove(location: &Path) -> Result<()> {
    #[cfg(feature = "remote")]
    if is_url(location) {
        return objects::ObjectDepot::open(location)?.remove();
    }
    fs::remove_dir_all(location).map_err(|error| failure(location, error))
}

fn failure(folder: &Path, error: std::io::Error) -> Error {
    Error::io(format_args!("the spill folder {}", shown(folder)), error)
}

struct FolderDepot {
    folder: PathBuf,
    /// Whether a file is flushed before it counts, since this machine may fail and others go on.
    flushes: bool,
    /// The most recently opened last.
    open: Mutex<Vec<(String, Arc<fs::File>)>>,
}

impl FolderDepot {
    fn draft(&self, prefix: &str) -> Result<FolderDraft> {
        let file = tempfile::Builder::new().prefix(prefix).rand_bytes(12).tempfile_in(&self.folder);
        Ok(FolderDraft { file: file.map_err(|error| self.failure(error))?, flushes: self.flushes })
    }

    fn opened(&self, name: &str) -> std::io::Result<Arc<fs::File>> {
        if let Some((_, file)) = lock(&self.open).iter().rfind(|(own, _)| own == name) {
            return Ok(Arc::clone(file));
        }
        let file = Arc::new(fs::File::open(self.folder.join(name))?);
        let mut open = lock(&self.open);
        // Readers go round the files, so dropping the oldest would miss every time.
        open.truncate(MOST_OPEN_FILES - 1);
        open.push((name.into(), Arc::clone(&file)));
        Ok(file)
    }

    fn failure(&self, error: std::io::Error) -> Error {
        failure(&self.folder, error)
    }
}

impl Depot for FolderDepot {
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let FolderDraft { mut file, flushes } = self.draft(name)?;
        (file.write_all(bytes))
            .and_then(|()| if flushes { file.as_file().sync_data() } else { Ok(()) })
            .and_then(|()| Ok(file.persist(self.folder.join(name))?))
            .and_then(os::close)
            .map_err(|error| self.failure(error))
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match fs::read(self.folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound && self.folder.is_dir() => Ok(None),
            read => read.map(Some).map_err(|error| self.failure(error)),
        }
    }

    fn create(&self, prefix: &str) -> Result<Box<dyn Draft>> {
        Ok(Box::new(self.draft(prefix)?))
    }

    fn read(&self, name: &str, offset: usize, out: &mut [u8]) -> Result<()> {
        let read = self.opened(name).and_then(|file| os::read_at(&file, out, offset as u64));
        read.map_err(|error| self.failure(error))
    }
}

struct FolderDraft {
    file: NamedTempFile,
    flushes: bool,
}

impl Draft for FolderDraft {
    fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        os::write_at(self.file.as_file(), data, offset as u64)
            .map_err(|error| Error::io(self.file.path().display(), error))
    }

    fn keep(self: Box<Self>) -> Result<String> {
        let Self { file, flushes } = *self;
        let path = file.path().to_owned();
        (if flushes { file.as_file().sync_data() } else { Ok(()) })
            .and_then(|()| os::close(file.keep()?.0))
            .map_err(|error| Error::io(path.display(), error))?;
        Ok(path.file_name().unwrap_or_default().to_string_lossy().into())
    }
}
