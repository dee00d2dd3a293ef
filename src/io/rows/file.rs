//! The bytes of one file, on disk or in a remote store, which many threads read at once.
//!
//! It never gives bytes of another file than the one that was opened: a change is an error. However
//! many there are, only a few hold a descriptor.

mod window;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

pub(super) use window::{REQUEST_WORTH_BYTES, Reads, Window, joined};

use crate::io::handles::{Handle, Version};
use crate::io::input::{malformed, read_error};
#[cfg(feature = "remote")]
use crate::io::remote::{Client, Span};
use crate::io::{os, remote};
use crate::types::{Error, Result};

/// Enough for the longest signature, which is SQLite's.
const HEAD_BYTES: usize = 16;

#[derive(Clone)]
pub(crate) struct InputFile {
    place: Place,
    name: Arc<str>,
    len: u64,
    head: [u8; HEAD_BYTES],
}

#[derive(Clone)]
enum Place {
    Local(Arc<Handle>),
    /// With the tag that the object had when it was opened.
    #[cfg(feature = "remote")]
    Remote(Client, Option<Arc<str>>),
}

impl InputFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let name = remote::shown(path);
        if remote::is_url(path) {
            #[cfg(feature = "remote")]
            return Self::of_object(Client::open(path).map_err(|it| read_error(&name, it))?, &name);
            #[cfg(not(feature = "remote"))]
            return Err(remote::compiled_out(path));
        }
        crate::io::staging::recover(path);
        // Opening a pipe would wait for a writer.
        if !path.metadata().map_err(|error| Error::io(&name, error))?.is_file() {
            return Err(malformed(name, "not a regular file"));
        }
        let handle = Handle::new(path, Version::open)?;
        let (len, mut head) = (handle.version.bytes(), [0; HEAD_BYTES]);
        let file = Self { place: Place::Local(handle), name: name.into(), len, head };
        file.read_at(0, &mut head[..file.head().len()])?;
        Ok(Self { head, ..file })
    }

    /// The object that `client` points at. It takes one request.
    #[cfg(feature = "remote")]
    pub(super) fn of_object(client: Client, name: &str) -> Result<Self> {
        let absent = || {
            Error::new(
                crate::types::ErrorKind::Io,
                format_args!("{name}: the server has no such file"),
            )
        };
        Self::find_object(client, name)?.ok_or_else(absent)
    }

    /// The same, or `None` if there is no such object.
    #[cfg(feature = "remote")]
    pub(super) fn find_object(client: Client, name: &str) -> Result<Option<Self>> {
        let mut head = [0; HEAD_BYTES];
        let fetched = match client.get("", Span::Range(0..HEAD_BYTES as u64), &mut head) {
            // An empty object has no range.
            Err(error) if error.to_string().contains("416") => client.get("", Span::Whole, &mut []),
            fetched => fetched,
        };
        let Some(fetched) = fetched.map_err(|error| read_error(name, error))? else {
            return Ok(None);
        };
        let place = Place::Remote(client, fetched.tag.map(Into::into));
        Ok(Some(Self { place, name: name.into(), len: fetched.size, head }))
    }

    /// The path, as messages show it.
    pub(crate) fn name(&self) -> String {
        self.name.to_string()
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// The first 16 bytes, or all if there are fewer. It reads nothing.
    pub(crate) fn head(&self) -> &[u8] {
        &self.head[..self.len.min(HEAD_BYTES as u64) as usize]
    }

    /// Whether each read is a request, so that reads should be few and large.
    pub(crate) fn is_remote(&self) -> bool {
        !matches!(self.place, Place::Local(_))
    }

    /// What one read allocates.
    pub(crate) fn request_bytes(&self) -> usize {
        match self.place {
            Place::Local(_) => 0,
            #[cfg(feature = "remote")]
            Place::Remote(..) => Client::REQUEST_BYTES,
        }
    }

    pub(crate) fn read_range(&self, range: Range<u64>) -> Result<Vec<u8>> {
        if range.start > range.end || range.end > self.len {
            return Err(malformed(self, "truncated"));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_at(range.start, &mut bytes)?;
        Ok(bytes)
    }

    /// Fills `buffer` from `offset`. To reach past the end is an error.
    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let failed = |error| read_error(&self.name, error);
        if offset.saturating_add(buffer.len() as u64) > self.len {
            return Err(failed(io::ErrorKind::UnexpectedEof.into()));
        }
        match &self.place {
            _ if buffer.is_empty() => Ok(()),
            Place::Local(handle) => os::read_at(&*handle.get()?, buffer, offset).map_err(failed),
            #[cfg(feature = "remote")]
            Place::Remote(client, tag) => {
                let span = Span::Range(offset..offset + buffer.len() as u64);
                let fetched = client.get("", span, buffer).map_err(failed)?;
                let expected = (buffer.len(), self.len, tag.as_deref());
                if fetched.is_some_and(|it| (it.len, it.size, it.tag.as_deref()) == expected) {
                    return Ok(());
                }
                Err(malformed(&self.name, "replaced or changed since it was opened; open it again"))
            }
        }
    }
}

impl fmt::Display for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
