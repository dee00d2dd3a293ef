//! Aligned bytes, and the layout of their parts.
//!
//! Large buffers bypass the allocator, which would keep freed memory resident in one arena a thread.

use std::alloc;
use std::ptr::NonNull;

#[cfg(target_os = "linux")]
use super::{pages, spare};
use crate::types::{ByteSize, Error, ErrorKind, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// A debug build soils buffers up to this size, so that tests find what counts on zeros.
const SOILED_BYTES: usize = 1 << 20;

/// Aligned memory with any contents. Its bytes are reached through a raw pointer, because tasks fill
/// disjoint parts of one buffer at once.
pub(crate) struct Buffer {
    ptr: NonNull<u8>,
    len: usize,
}

// SAFETY: a buffer owns plain bytes, and its users order their own accesses.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub(crate) fn new(len: usize) -> Result<Self> {
        let ptr = match len {
            #[cfg(target_os = "linux")]
            pages::MAPPED_BYTES.. => spare::take(len).or_else(|| pages::map(len)),
            // SAFETY: the layout is not empty.
            _ => heap_layout(len).and_then(|l| NonNull::new(unsafe { alloc::alloc_zeroed(l) })),
        };
        let mut buffer = Self { ptr: ptr.ok_or_else(|| refused(len))?, len };
        if cfg!(debug_assertions) && len <= SOILED_BYTES {
            buffer.bytes_mut().fill(0xa5);
        }
        Ok(buffer)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn ptr(&self) -> *mut u8 {
        self.ptr.as_ptr()
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the memory is initialised, `len` long and borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.ptr(), self.len) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match heap_layout(self.len) {
            #[cfg(target_os = "linux")]
            // SAFETY: `new` mapped exactly this range.
            _ if self.len >= pages::MAPPED_BYTES => unsafe { spare::leave(self.ptr(), self.len) },
            // SAFETY: `new` allocated with this layout.
            Some(layout) => unsafe { alloc::dealloc(self.ptr(), layout) },
            None => {}
        }
    }
}

/// `vec![value; len]` for a table that is visited at random, on huge pages if it is large.
#[cfg(feature = "tables")]
pub(crate) fn table_of<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut table = Vec::<T>::with_capacity(len);
    #[cfg(target_os = "linux")]
    pages::advise_huge(table.as_mut_ptr().cast(), len * size_of::<T>());
    table.resize(len, value);
    table
}

fn heap_layout(len: usize) -> Option<alloc::Layout> {
    alloc::Layout::from_size_align(len.max(1), ALIGNMENT).ok()
}

pub(super) fn refused(bytes: usize) -> Error {
    let cause = format!("the system refused {}; lower the memory limit", ByteSize(bytes));
    Error::new(ErrorKind::Memory, cause)
}

/// Plans the parts of one buffer.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    pub(crate) bytes: usize,
}

/// One aligned part of a buffer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

impl Layout {
    pub(crate) fn push(&mut self, len: usize) -> Span {
        let span = Span { offset: self.bytes, len };
        self.bytes = self.bytes.saturating_add(Self::padded(len));
        span
    }

    pub(crate) fn padded(len: usize) -> usize {
        len.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX)
    }
}
