//! A table's output in a job, which only the driver writes.
//!
//! Workers do what needs no file, and record the outcome as **parcels**. When the stage has ended,
//! the driver's sink receives them task by task, so its bytes are those of one machine. A stage that
//! the driver runs itself goes straight to the sink.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::io::rows::{Consumer, Drain, Emit, Parcel, Parts, RowSink, Sizes, Task};
use crate::journal::{self, Channel, Record, Replica, Spread, replicated};
use crate::types::{Batch, Result, lock};

/// The share of a format's work that a worker does. It holds no more than the sink's consumer would.
pub(super) trait Sender: Send + Sync {
    fn open<'a>(&'a self, post: Post) -> Box<dyn Consumer + 'a>;
}

/// Takes the parcels of one task.
#[derive(Clone, Copy)]
pub(super) struct Post {
    channel: Channel,
    task: usize,
    count: usize,
}

impl Post {
    pub(super) fn send(self, parcel: &[u8]) -> Result<()> {
        self.channel.record(&(self.task, self.count), parcel)
    }
}

struct Relay {
    path: PathBuf,
    /// Only in the driver.
    sink: Option<Arc<dyn RowSink>>,
    sender: Box<dyn Sender>,
    channel: Channel,
    heap_bytes: usize,
    held_bytes: usize,
    sizes: Sizes,
    /// For each task, if workers ran them.
    parcels: Mutex<Vec<Vec<Parcel>>>,
}

/// Begins an output, which outside a job is just the sink.
pub(super) fn begin(
    path: &Path,
    sink: impl FnOnce() -> Result<Arc<dyn RowSink>>,
    sender: impl FnOnce() -> Result<Box<dyn Sender>>,
    sizes: Sizes,
) -> Result<Arc<dyn RowSink>> {
    if journal::role().is_none() {
        return sink();
    }
    let mut begun = None;
    let (heap_bytes, held_bytes) = journal::fact(|| {
        let sink = begun.insert(sink()?);
        Ok((sink.heap_bytes(), sink.held_bytes()))
    })?;
    let (sink, sender, parcels) = (begun, sender()?, Mutex::default());
    let relay = |channel| Relay {
        path: path.into(),
        sink,
        sender,
        channel,
        heap_bytes,
        held_bytes,
        sizes,
        parcels,
    };
    Ok(replicated(relay))
}

impl Drain for Relay {
    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        // If workers ran the earlier tasks, the sink has yet to meet those.
        if let Some(sink) = self.sink.as_ref().filter(|_| lock(&self.parcels).is_empty()) {
            return sink.open(task);
        }
        if !self.channel.is_recording() {
            return Ok(Box::new(Unwanted));
        }
        let post = Post { channel: self.channel, task: task.number, count: task.count };
        // The sink must meet every task, even if none has rows.
        if task.number == 0 {
            post.send(&[])?;
        }
        Ok(self.sender.open(post))
    }
}

impl Replica for Relay {
    fn absorb(&self, record: Record) -> Result<()> {
        if self.sink.is_some() {
            let ((task, count), parcels): ((usize, _), _) =
                (record.head()?, &mut *lock(&self.parcels));
            parcels.resize_with(count, Vec::new);
            parcels[task].push(record.body);
        }
        Ok(())
    }
}

impl RowSink for Relay {
    fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn backlog(&self) -> Option<Arc<dyn Parts>> {
        let (sink, parcels) = (self.sink.clone()?, std::mem::take(&mut *lock(&self.parcels)));
        // A parcel, and a piece that is decoded from it.
        let longest = parcels.iter().flatten().map(Parcel::len).max()?;
        let heap_bytes = self.heap_bytes + longest + longest.min(4 * self.sizes.batch_bytes);
        Some(Arc::new(Backlog { sink, parcels, heap_bytes }))
    }

    fn close(&self) -> Result<()> {
        self.sink.as_ref().map_or(Ok(()), |sink| sink.close())
    }

    fn publish(&self) -> Result<()> {
        self.sink.as_ref().map_or(Ok(()), |sink| sink.publish())
    }
}

/// For a worker that repeats the driver's tasks.
struct Unwanted;

impl Consumer for Unwanted {
    fn push(&mut self, _: Batch) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

struct Backlog {
    sink: Arc<dyn RowSink>,
    parcels: Vec<Vec<Parcel>>,
    heap_bytes: usize,
}

impl Parts for Backlog {
    fn count(&self) -> usize {
        self.parcels.len()
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Driver
    }

    fn read(&self, task: Task, _: Emit) -> Result<()> {
        self.sink.receive(task, &self.parcels[task.number])
    }
}
