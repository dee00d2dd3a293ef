//! Numbered, write-once blobs that stay in memory while there is room and go to disk after that.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::narrow::Narrowing;
use crate::io::{TemporaryFile, read_box};
use crate::journal::{Channel, Piece, Record, Replica, Writer, replicated};
use crate::memory::{Budget, Buffer, Reservation};
use crate::types::{Region, Result};

/// Elements narrowed for one write, which then finds them in L2.
const NARROWED_BYTES: usize = 1 << 20;

/// Where the shelves of one computation put their blobs.
pub(crate) struct Spill {
    budget: Arc<Budget>,
    folder: Option<Arc<Path>>,
    /// Bytes that blobs may still take in memory. The rest of the budget is left to tasks.
    allowance: AtomicUsize,
    /// Whether its blobs outlive the computation.
    #[cfg(feature = "tables")]
    is_lasting: bool,
    /// Bytes of blobs that are not in memory.
    #[cfg(feature = "tables")]
    passed_over: AtomicUsize,
}

impl Spill {
    pub(crate) fn new(budget: Arc<Budget>, folder: Option<Arc<Path>>) -> Arc<Self> {
        Arc::new(Self {
            budget,
            folder,
            allowance: 0.into(),
            #[cfg(feature = "tables")]
            is_lasting: false,
            #[cfg(feature = "tables")]
            passed_over: 0.into(),
        })
    }

    #[cfg(feature = "tables")]
    pub(crate) fn lasting(
        budget: Arc<Budget>,
        folder: Option<Arc<Path>>,
        bytes: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            budget,
            folder,
            allowance: bytes.into(),
            is_lasting: true,
            passed_over: 0.into(),
        })
    }

    /// Lets blobs take `bytes` more of memory.
    pub(crate) fn allow(&self, bytes: usize) {
        self.allowance.fetch_add(bytes, Relaxed);
    }

    fn admit(&self, bytes: usize) -> Option<Reservation> {
        let reservation = self.budget.try_reserve(bytes)?;
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).ok()?;
        Some(reservation)
    }

    /// Admits `bytes` that stay from round to round.
    #[cfg(feature = "tables")]
    pub(super) fn hold(self: &Arc<Self>, bytes: usize) -> Option<Allowed> {
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).ok()?;
        let keep = |it: Reservation| if self.is_lasting { it.pin(bytes) } else { it.hold() };
        let held = self.budget.try_reserve(bytes).map(keep);
        let allowed = Allowed { spill: Arc::clone(self), bytes, held };
        allowed.held.is_some().then_some(allowed)
    }

    /// Notes a blob that is not [held](Self::hold).
    #[cfg(feature = "tables")]
    pub(super) fn pass_over(&self, bytes: usize) {
        self.passed_over.fetch_add(bytes, Relaxed);
    }

    /// Pins what is left of the allowance, as far as blobs could have used it. Later plans follow
    /// what is pinned, so that must not depend on where the blobs came to lie.
    #[cfg(feature = "tables")]
    pub(crate) fn pin_unused(&self) -> Reservation {
        let bytes = self.passed_over.load(Relaxed).min(self.allowance.load(Relaxed));
        self.budget.overdraw(bytes).pin(bytes)
    }

    pub(super) fn create_file(&self) -> Result<TemporaryFile> {
        TemporaryFile::create(self.folder.as_deref())
    }
}

/// Bytes that return to the allowance and the budget when this is dropped.
#[cfg(feature = "tables")]
pub(super) struct Allowed {
    spill: Arc<Spill>,
    bytes: usize,
    held: Option<Reservation>,
}

#[cfg(feature = "tables")]
impl Drop for Allowed {
    fn drop(&mut self) {
        self.spill.allow(self.bytes);
    }
}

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
