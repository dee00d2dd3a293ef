//! An array that the plan keeps in memory in one piece.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::memory::Buffer;
use crate::types::{Result, Strides, row_major_strides, volume};

pub(crate) struct Whole {
    pub(crate) strides: Strides,
    memory: Memory,
}

enum Memory {
    /// Allocated at first use, so that a plan costs nothing until it runs.
    Own { bytes: usize, buffer: OnceLock<Result<Buffer>> },
    /// A result, which belongs to the caller.
    Lent(AtomicPtr<u8>),
}

impl Whole {
    pub(crate) fn own(shape: &[usize], element_size: usize) -> Self {
        let memory = Memory::Own { bytes: volume(shape) * element_size, buffer: OnceLock::new() };
        Self { strides: row_major_strides(shape), memory }
    }

    /// Needs [`lend`](Self::lend) before it is used.
    pub(crate) fn lent(strides: Strides) -> Self {
        Self { strides, memory: Memory::Lent(AtomicPtr::default()) }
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
}
