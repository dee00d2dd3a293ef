//! The records of one batch of tasks: all that is long in one file, and an index of them.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Depot, Draft, decode};
use crate::types::{Error, ErrorKind, Result, lock};
#[cfg(feature = "cluster")]
use crate::types::{unpoisoned, with_local};

/// A head or a body this short stays in the index, which costs less than a read of its own.
const INLINE_BYTES: usize = 256;

/// Writes bytes at an offset in a body.
pub(crate) type Writer<'a> = &'a mut dyn FnMut(usize, &[u8]) -> Result<()>;

pub(crate) struct Recording {
    #[cfg(feature = "tables")]
    kept: Mutex<Vec<Box<dyn Send>>>,
    depot: Arc<dyn Depot>,
    name: String,
    file: OnceLock<Result<Box<dyn Draft>>>,
    file_len: AtomicUsize,
    entries: Mutex<Vec<Entry>>,
}

/// The index of a finished recording, in the order of the tasks.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Entries {
    file: String,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    channel: u64,
    task: usize,
    head: Bytes,
    body: Bytes,
}

#[derive(Serialize, Deserialize)]
enum Bytes {
    Inline(Vec<u8>),
    Filed { offset: usize, len: usize },
}

/// One change that a task made.
pub(crate) struct Record {
    pub(crate) task: usize,
    head: Piece,
    pub(crate) body: Piece,
}

/// Bytes that can be read until the job ends.
#[derive(Clone)]
pub(crate) struct Piece {
    place: Arc<Place>,
    offset: usize,
    len: usize,
}

enum Place {
    Memory(Vec<u8>),
    File(Arc<dyn Depot>, String),
}

thread_local! {
    /// With the number of the task that this thread is running.
    static CURRENT: RefCell<Option<(Arc<Recording>, usize)>> = const { RefCell::new(None) };
}

impl Recording {
    #[cfg(feature = "cluster")]
    pub(crate) fn new(depot: &Arc<dyn Depot>, name: String) -> Arc<Self> {
        let (file, file_len, entries) = Default::default();
        Arc::new(Self {
            #[cfg(feature = "tables")]
            kept: Mutex::default(),
            depot: Arc::clone(depot),
            name,
            file,
            file_len,
            entries,
        })
    }

    /// Whether this thread is running a task whose changes are recorded.
    pub(crate) fn is_on() -> bool {
        CURRENT.with_borrow(Option::is_some)
    }

    /// Keeps what `make` gives until the batch of this thread's task ends, if there is one.
    #[cfg(feature = "tables")]
    pub(crate) fn keep<T: Send + 'static>(make: impl FnOnce() -> T) {
        if let Some((own, _)) = CURRENT.with_borrow(Clone::clone) {
            lock(&own.kept).push(Box::new(make()));
        }
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn of_task<R>(self: &Arc<Self>, task: usize, run: impl FnOnce() -> R) -> R {
        with_local(&CURRENT, Some((Arc::clone(self), task)), run)
    }

    pub(super) fn add(
        channel: Option<u64>,
        head: Vec<u8>,
        len: usize,
        fill: impl FnOnce(Writer) -> Result<()>,
    ) -> Result<()> {
        let (Some(channel), Some((own, task))) = (channel, CURRENT.with_borrow(Clone::clone))
        else {
            return Err(Error::new(
                ErrorKind::Cluster,
                "a change was recorded outside a task of a job",
            ));
        };
        let (head, body) = (own.place(head.len(), |write| write(0, &head))?, own.place(len, fill)?);
        let entry = Entry { channel, task, head, body };
        lock(&own.entries).push(entry);
        Ok(())
    }

    fn place(&self, len: usize, fill: impl FnOnce(Writer) -> Result<()>) -> Result<Bytes> {
        if len <= INLINE_BYTES {
            let mut bytes = vec![0; len];
            fill(&mut |at, data| {
                bytes[at..][..data.len()].copy_from_slice(data);
                Ok(())
            })?;
            return Ok(Bytes::Inline(bytes));
        }
        let file = self.file.get_or_init(|| self.depot.create(&self.name));
        let (file, offset) =
            (file.as_ref().map_err(Clone::clone)?, self.file_len.fetch_add(len, Relaxed));
        fill(&mut |at, data| file.write(offset + at, data))?;
        Ok(Bytes::Filed { offset, len })
    }

    /// Once no task runs.
    #[cfg(feature = "cluster")]
    pub(crate) fn finish(self: Arc<Self>) -> Result<Entries> {
        let Self { file, entries, .. } = Arc::into_inner(self).expect("no task is running");
        let mut entries = unpoisoned(entries.into_inner());
        entries.sort_by_key(|entry| entry.task);
        let file = file.into_inner().map(|file| file?.keep()).transpose()?.unwrap_or_default();
        Ok(Entries { file, entries })
    }
}

impl Entries {
    /// Each with its channel.
    pub(super) fn into_records(
        self,
        depot: &Arc<dyn Depot>,
    ) -> impl Iterator<Item = (u64, Record)> {
        let file = Arc::new(Place::File(Arc::clone(depot), self.file));
        self.entries.into_iter().map(move |Entry { channel, task, head, body }| {
            let [head, body] = [head, body].map(|bytes| match bytes {
                Bytes::Inline(bytes) => {
                    Piece { len: bytes.len(), place: Arc::new(Place::Memory(bytes)), offset: 0 }
                }
                Bytes::Filed { offset, len } => Piece { place: Arc::clone(&file), offset, len },
            });
            (channel, Record { task, head, body })
        })
    }
}

impl Record {
    pub(crate) fn head<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&self.head.to_vec()?)
    }
}

impl Piece {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn read(&self, offset: usize, out: &mut [u8]) -> Result<()> {
        assert!(offset + out.len() <= self.len, "a read lies in its piece");
        match &*self.place {
            Place::Memory(bytes) => out.copy_from_slice(&bytes[offset..][..out.len()]),
            Place::File(depot, name) => depot.read(name, self.offset + offset, out)?,
        }
        Ok(())
    }

    pub(crate) fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len];
        self.read(0, &mut bytes).map(|()| bytes)
    }
}
