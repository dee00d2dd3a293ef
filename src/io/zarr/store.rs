//! Where the keys of one array or group are: in a local directory, or under a URL.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::io::input::invalid;
use crate::io::os::{self, Identity};
#[cfg(feature = "remote")]
use crate::io::remote::Client;

/// The largest metadata document. Consolidated metadata takes about 1 KiB an array.
pub(super) const MAX_DOCUMENT_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(super) enum Store {
    Local(Directory),
    #[cfg(feature = "remote")]
    Remote(Client),
}

/// A map from keys to files.
#[derive(Clone)]
pub(super) struct Directory {
    /// Absolute, so that a change of working directory does not move the array.
    pub(super) path: PathBuf,
    identity: Identity,
}

/// The stored bytes of one chunk or shard.
pub(super) struct Extent {
    pub(super) file: File,
    pub(super) offset: u64,
    pub(super) len: u64,
}

impl Store {
    /// A directory that exists, or a URL.
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        #[cfg(feature = "remote")]
        if crate::io::remote::is_url(path) {
            return Client::open(path).map(Self::Remote);
        }
        Ok(Self::Local(Directory {
            path: std::path::absolute(path)?,
            identity: Identity::of(path)?,
        }))
    }

    /// `None` for a remote store.
    pub(super) fn directory(&self) -> Option<&Directory> {
        match self {
            Self::Local(directory) => Some(directory),
            #[cfg(feature = "remote")]
            Self::Remote(_) => None,
        }
    }

    /// The keys under `path`, unless there can be none.
    pub(super) fn child(&self, path: &str) -> io::Result<Option<Self>> {
        match self {
            Self::Local(directory) => {
                let path = directory.path.join(path);
                path.is_dir().then(|| Self::new(&path)).transpose()
            }
            #[cfg(feature = "remote")]
            Self::Remote(client) => Ok(Some(Self::Remote(client.join(path)))),
        }
    }

    /// The names that may be of children, unless the store has no listings.
    pub(super) fn list(&self) -> io::Result<Option<Vec<String>>> {
        match self {
            Self::Local(directory) => fs::read_dir(&directory.path)?
                .map(|entry| Ok(Some(entry?.file_name().to_string_lossy().into_owned())))
                .collect(),
            #[cfg(feature = "remote")]
            Self::Remote(client) => client.can_list().then(|| client.folders()).transpose(),
        }
    }

    /// Reads a metadata document whole.
    pub(super) fn document(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        match self {
            Self::Local(directory) => directory.document(key),
            #[cfg(feature = "remote")]
            Self::Remote(client) => (client.get_vec(key, MAX_DOCUMENT_BYTES))
                .map_err(|error| io::Error::new(error.kind(), format!("{key}: {error}"))),
        }
    }
}

impl Directory {
    /// Opens a key. `None` means that it was never written, and nothing else.
    pub(super) fn get(&self, key: &str) -> io::Result<Option<Extent>> {
        let path = self.path.join(key);
        let opened = File::open(&path);
        // Otherwise another array's chunks, or their absence, would pass for this one's.
        if Identity::of(&self.path)? != self.identity {
            return Err(io::Error::other("the array was replaced after it was opened"));
        }
        match opened {
            Ok(file) => Ok(Some(Extent { len: file.metadata()?.len(), offset: 0, file })),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            Err(_) if fs::symlink_metadata(path).is_ok() => Err(io::Error::other("a broken link")),
            Err(_) => Ok(None),
        }
    }

    fn document(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(Extent { file, len, .. }) = self.get(key)? else { return Ok(None) };
        if len > MAX_DOCUMENT_BYTES as u64 {
            return Err(invalid(format!("{key} has {len} bytes, past the limit of 64 MiB")));
        }
        let mut text = Vec::with_capacity(len as usize);
        file.take(len).read_to_end(&mut text)?;
        Ok(Some(text))
    }
}

impl Extent {
    /// Reads all of it into the front of `buffer`, which fits any valid encoding of a chunk.
    pub(super) fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.len > buffer.len() as u64 {
            return Err(invalid(format!("{} bytes are more than any encoding of it", self.len)));
        }
        os::read_at(&self.file, &mut buffer[..self.len as usize], self.offset)?;
        Ok(self.len as usize)
    }
}
