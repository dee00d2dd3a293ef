//! Numbered, write-once blobs that stay in memory while there is room and go to disk after that.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Spill;
use super::narrow::Narrowing;
use crate::io::{TemporaryFile, read_box};
use crate::journal::{Channel, Piece, Record, Replica, Writer, replicated};
use crate::memory::{Buffer, Reservation};
use crate::types::{Region, Result};

/// Elements narrowed for one write, which then finds them in L2.
const NARROWED_BYTES: usize = 1 << 20;

pub(crate) struct Shelf {
    spill: Arc<Spill>,
    len: usize,
    blobs: OnceLock<Box<[OnceLock<Blob>]>>,
    /// One file for all blobs, so that open files do not grow with the number of tasks.
    file: OnceLock<Result<TemporaryFile>>,
    file_len: AtomicUsize,
    channel: Channel,
}

enum Blob {
    Resident(Buffer, Reservation),
    Spilled {
        offset: usize,
        narrowing: Option<Narrowing>,
    },
    /// By a task of a job.
    Recorded(Piece, Option<Narrowing>),
}

impl Shelf {
    pub(crate) fn new(spill: &Arc<Spill>, len: usize) -> Arc<Self> {
        let (blobs, file) = Default::default();
        replicated(|channel| Self {
            spill: Arc::clone(spill),
            len,
            blobs,
            file,
            file_len: 0.into(),
            channel,
        })
    }

    /// The memory that its index takes.
    pub(crate) fn index_bytes(&self) -> usize {
        self.len.saturating_mul(size_of::<OnceLock<Blob>>())
    }

    /// Gives the number of bytes that went to disk.
    pub(crate) fn put(&self, number: usize, data: &[u8]) -> Result<usize> {
        if self.keep(number, data)? { Ok(0) } else { self.spill_whole(number, data) }
    }

    /// [`put`](Self::put) for aligned elements of `size` bytes, which it may overwrite.
    pub(super) fn put_elements(
        &self,
        number: usize,
        data: &mut [u8],
        size: usize,
    ) -> Result<usize> {
        if self.keep(number, data)? {
            return Ok(0);
        }
        let Some(narrowing) = Narrowing::of(data, size) else {
            return self.spill_whole(number, data);
        };
        let (len, stored) = (data.len(), narrowing.stored_bytes(data.len()));
        self.spill(number, Some(narrowing), stored, |write| {
            (0..len).step_by(NARROWED_BYTES).try_for_each(|start| {
                let packed = narrowing.pack(data, start..len.min(start + NARROWED_BYTES));
                write(narrowing.stored_bytes(start), packed)
            })
        })
    }

    /// Gives whether there was room in memory.
    fn keep(&self, number: usize, data: &[u8]) -> Result<bool> {
        let admitted = (!self.channel.is_recording()).then(|| self.spill.admit(data.len()));
        let Some(reservation) = admitted.flatten() else { return Ok(false) };
        let mut buffer = Buffer::new(data.len())?;
        buffer.bytes_mut().copy_from_slice(data);
        self.set(number, Blob::Resident(buffer, reservation));
        Ok(true)
    }

    fn spill_whole(&self, number: usize, data: &[u8]) -> Result<usize> {
        self.spill(number, None, data.len(), |write| write(0, data))
    }

    /// Gives `len`, which is how much `fill` writes.
    fn spill(
        &self,
        number: usize,
        narrowing: Option<Narrowing>,
        len: usize,
        fill: impl FnOnce(Writer) -> Result<()>,
    ) -> Result<usize> {
        if self.channel.is_recording() {
            return self.channel.record_with(&(number, narrowing), len, fill).map(|()| len);
        }
        let offset = self.file_len.fetch_add(len, Relaxed);
        fill(&mut |at, data| self.file()?.write(offset + at, data))?;
        self.set(number, Blob::Spilled { offset, narrowing });
        Ok(len)
    }

    fn set(&self, number: usize, blob: Blob) {
        let blobs = self.blobs.get_or_init(|| (0..self.len).map(|_| OnceLock::new()).collect());
        blobs[number].get_or_init(|| blob);
    }

    pub(crate) fn has(&self, number: usize) -> bool {
        self.blob(number).is_some()
    }

    /// The blob's bytes, unless it was spilled.
    pub(crate) fn resident(&self, number: usize) -> Option<*mut u8> {
        match self.blob(number)? {
            Blob::Resident(buffer, _) => Some(buffer.ptr()),
            Blob::Spilled { .. } | Blob::Recorded(..) => None,
        }
    }

    /// Reads `region` of the row-major array of `shape` that starts `skip` bytes into a spilled blob.
    /// Does nothing for a resident one, which is used in place.
    pub(crate) fn read_if_spilled(
        &self,
        number: usize,
        skip: usize,
        shape: &[usize],
        region: &Region,
        out: &mut [u8],
    ) -> Result<()> {
        let Some(blob @ &(Blob::Spilled { narrowing, .. } | Blob::Recorded(_, narrowing))) =
            self.blob(number)
        else {
            return Ok(());
        };
        let stored = |bytes| narrowing.map_or(bytes, |it| it.stored_bytes(bytes));
        let len = stored(out.len());
        match blob {
            Blob::Spilled { offset, .. } => {
                self.file()?.read(offset + stored(skip), shape, region, &mut out[..len])?
            }
            Blob::Recorded(piece, _) => {
                read_box(piece, stored(skip), shape, region, &mut out[..len])?
            }
            Blob::Resident(..) => {}
        }
        if let Some(narrowing) = narrowing {
            narrowing.unpack(out);
        }
        Ok(())
    }

    fn blob(&self, number: usize) -> Option<&Blob> {
        self.blobs.get()?[number].get()
    }

    fn file(&self) -> Result<&TemporaryFile> {
        self.file.get_or_init(|| self.spill.create_file()).as_ref().map_err(Clone::clone)
    }
}

impl Replica for Shelf {
    fn absorb(&self, record: Record) -> Result<()> {
        let (number, narrowing) = record.head()?;
        self.set(number, Blob::Recorded(record.body, narrowing));
        Ok(())
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        for blob in self.blobs.take().into_iter().flatten() {
            if let Some(Blob::Resident(_, reservation)) = blob.get() {
                self.spill.allow(reservation.bytes());
            }
        }
    }
}
