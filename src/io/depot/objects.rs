//! A job's depot in an object store. A file is built on the local disk, and sent when it is kept.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::failure;
use crate::io::os;
use crate::io::remote::{Client, Span};
use crate::io::temporary::default_folder;
use crate::journal::{Depot, Draft};
use crate::types::{Error, Result, lock};

/// Files above this are sent one at a time, since their parts lie outside the memory limit.
const LARGE_FILE_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub(in crate::io) struct ObjectDepot {
    url: Arc<Path>,
    client: Client,
    sending: Arc<Mutex<()>>,
}

struct ObjectDraft {
    depot: ObjectDepot,
    name: String,
    file: File,
}

impl ObjectDepot {
    /// It sends no request.
    pub(super) fn open(url: &Path) -> Result<Self> {
        Self::new(url, Client::open(url).map_err(|error| failure(url, error))?)
    }

    pub(in crate::io) fn new(url: &Path, client: Client) -> Result<Self> {
        if !client.can_list() {
            return Err(failure(url, io::Error::other("a web server cannot be written")));
        }
        Ok(Self { url: url.into(), client, sending: Arc::default() })
    }

    pub(in crate::io) fn remove(&self) -> Result<()> {
        self.client.clear().map_err(|error| failure(&self.url, error))
    }
}

impl Depot for ObjectDepot {
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.client.replace(name, bytes).map_err(|error| failure(&self.url, error))
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.client.get_vec(name, usize::MAX).map_err(|error| failure(&self.url, error))
    }

    fn create(&self, prefix: &str) -> Result<Box<dyn Draft>> {
        let file = tempfile::tempfile_in(default_folder()).map_err(local_failure)?;
        // Each state has keys of its own, which come from the system.
        let [high, low] = [0u8, 1].map(|half| RandomState::new().hash_one(half));
        let name = format!("{prefix}{high:016x}{low:016x}");
        Ok(Box::new(ObjectDraft { depot: self.clone(), name, file }))
    }

    fn read(&self, name: &str, offset: usize, out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let span = Span::Range(offset as u64..(offset + out.len()) as u64);
        match self.client.get(name, span, out).map_err(|error| failure(&self.url, error))? {
            Some(fetched) if fetched.len == out.len() => Ok(()),
            _ => Err(failure(&self.url, io::Error::other(format!("{name} is missing or short")))),
        }
    }
}

impl Draft for ObjectDraft {
    fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        os::write_at(&self.file, data, offset as u64).map_err(local_failure)
    }

    fn keep(self: Box<Self>) -> Result<String> {
        let Self { depot, name, file } = *self;
        let is_large = file.metadata().map_err(local_failure)?.len() > LARGE_FILE_BYTES;
        let _turn = is_large.then(|| lock(&depot.sending));
        match depot.client.put_file(&name, file, &|| Ok(())) {
            // Only a repeat of this very request can find the name taken.
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                Err(failure(&depot.url, error))
            }
            _ => Ok(name),
        }
    }
}

fn local_failure(error: io::Error) -> Error {
    Error::io(format_args!("spilling to {}", default_folder().display()), error)
}
