//! An array that the plan keeps in memory in one piece.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::journal::{Channel, Record, Replica, replicated};
use crate::kernel::strided::Strided;
use crate::memory::Buffer;
use crate::types::{Region, Result, Strides, row_major_strides, volume};

/// The most of it that is copied for one record.
const RECORD_BYTES: usize = 1 << 20;

pub(crate) struct Whole {
    pub(crate) strides: Strides,
    memory: Memory,
    channel: Channel,
}

enum Memory {
    /// Allocated at first use, so that a plan costs nothing until it runs.
    Own { bytes: usize, buffer: OnceLock<Result<Buffer>> },
    /// A result, which belongs to the caller.
    Lent(AtomicPtr<u8>),
}

impl Whole {
    pub(crate) fn own(shape: &[usize], element_size: usize) -> Arc<Self> {
        let memory = Memory::Own { bytes: volume(shape) * element_size, buffer: OnceLock::new() };
        replicated(|channel| Self { strides: row_major_strides(shape), memory, channel })
    }

    /// Needs [`lend`](Self::lend) before it is used.
    pub(crate) fn lent(strides: Strides) -> Arc<Self> {
        replicated(|channel| Self { strides, memory: Memory::Lent(AtomicPtr::default()), channel })
    }

    pub(crate) fn lend(&self, first: *mut u8) {
        if let Memory::Lent(ptr) = &self.memory {
            ptr.store(first, Relaxed);
        }
    }

    /// The element at index zero.
    pub(crate) fn first(&self) -> Result<*mut u8> {
        match &self.memory {
            Memory::Lent(ptr) => Ok(ptr.load(Relaxed)),
            Memory::Own { bytes, buffer } => buffer
                .get_or_init(|| Buffer::new(*bytes))
                .as_ref()
                .map(Buffer::ptr)
                .map_err(Clone::clone),
        }
    }

    pub(crate) fn view(&self, size: usize) -> Result<Strided> {
        Ok(Strided::whole(self.first()?, &self.strides, size))
    }

    /// Shares with the other processes of a job the box that this task has just written.
    pub(crate) fn share(&self, region: &Region, size: usize) -> Result<()> {
        if !self.channel.is_recording() {
            return Ok(());
        }
        let rows = |axis: usize| (RECORD_BYTES / size / volume(&region.len[axis + 1..])).max(1);
        region.split(
            |axis, index| index + rows(axis),
            |part| {
                let mut copy = Buffer::new(part.volume() * size)?;
                // SAFETY: both hold the part, which no other task writes.
                unsafe {
                    self.view(size)?.copy_to(&Strided::row_major(copy.ptr(), part, size), part)
                };
                self.channel.record(part, copy.bytes_mut())
            },
        )
    }
}

impl Replica for Whole {
    fn absorb(&self, record: Record) -> Result<()> {
        let (part, mut copy): (Region, _) = (record.head()?, Buffer::new(record.body.len())?);
        record.body.read(0, copy.bytes_mut())?;
        let size = copy.len() / part.volume();
        // SAFETY: a process with the same plan found the part in this array, and no task is running.
        unsafe { Strided::row_major(copy.ptr(), &part, size).copy_to(&self.view(size)?, &part) };
        Ok(())
    }
}
