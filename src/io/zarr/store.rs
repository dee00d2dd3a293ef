//! The directory of one array or group, as a map from keys to ranges of files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::io::input::invalid;
use crate::io::os::{self, Identity};

/// The largest metadata document. Consolidated metadata takes about 1 KiB an array.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;

pub(super) struct Store {
    /// Absolute, so that a change of working directory does not move the array.
    directory: PathBuf,
    identity: Identity,
}

/// The stored bytes of one chunk or shard.
pub(super) struct Extent {
    pub(super) file: File,
    pub(super) offset: u64,
    pub(super) len: u64,
}

impl Store {
    pub(super) fn new(directory: &Path) -> io::Result<Self> {
        Ok(Self { directory: std::path::absolute(directory)?, identity: Identity::of(directory)? })
    }

    /// Opens a key. `None` means that it was never written, and nothing else.
    pub(super) fn get(&self, key: &str) -> io::Result<Option<Extent>> {
        let path = self.directory.join(key);
        let opened = File::open(&path);
        // Otherwise another array's chunks, or their absence, would pass for this one's.
        if Identity::of(&self.directory)? != self.identity {
            return Err(io::Error::other("the array was replaced after it was opened"));
        }
        match opened {
            Ok(file) => Ok(Some(Extent { len: file.metadata()?.len(), offset: 0, file })),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            Err(_) if fs::symlink_metadata(path).is_ok() => Err(io::Error::other("a broken link")),
            Err(_) => Ok(None),
        }
    }

    /// Reads a metadata document whole.
    pub(super) fn document(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(Extent { file, len, .. }) = self.get(key)? else { return Ok(None) };
        if len > MAX_DOCUMENT_BYTES {
            return Err(invalid(format!("{key} has {len} bytes, past the limit of 64 MiB")));
        }
        let mut text = Vec::with_capacity(len as usize);
        file.take(len).read_to_end(&mut text)?;
        Ok(Some(text))
    }
}

impl Extent {
    /// Reads all of it into the front of `buffer`, which fits any valid encoding of a chunk.
    pub(super) fn read<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        if self.len > buffer.len() as u64 {
            return Err(invalid(format!("{} bytes are more than any encoding of it", self.len)));
        }
        let bytes = &mut buffer[..self.len as usize];
        os::read_at(&self.file, bytes, self.offset)?;
        Ok(bytes)
    }
}
