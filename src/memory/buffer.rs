//! Aligned bytes that go back to the operating system when dropped.
//!
//! Large buffers bypass the allocator, which would keep freed memory resident in one arena a thread.

use std::alloc;
use std::ptr::NonNull;

use crate::types::{ByteSize, Error, ErrorKind, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// Zeroed, aligned memory. Its bytes are reached through a raw pointer, because tasks fill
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
            pages::MAPPED_BYTES.. => pages::map(len),
            // SAFETY: the layout is not empty.
            _ => heap_layout(len).and_then(|l| NonNull::new(unsafe { alloc::alloc_zeroed(l) })),
        };
        Ok(Self { ptr: ptr.ok_or_else(|| refused(len))?, len })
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
            _ if self.len >= pages::MAPPED_BYTES => unsafe { pages::unmap(self.ptr(), self.len) },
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

#[cfg(target_os = "linux")]
pub(super) mod pages {
    use std::ptr::NonNull;

    /// Below this, the system calls and page faults of a fresh mapping cost more than they save.
    pub(super) const MAPPED_BYTES: usize = 256 << 10;
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    /// A multiple of every page size in use.
    const GRAIN_BYTES: usize = 64 << 10;

    /// Maps `len` bytes that start on a huge page.
    pub(super) fn map(len: usize) -> Option<NonNull<u8>> {
        let len = len.checked_next_multiple_of(GRAIN_BYTES)?;
        let slack = if len >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { 0 };
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new anonymous mapping, of which only the unused ends are unmapped again.
        unsafe {
            let base =
                libc::mmap(std::ptr::null_mut(), len.checked_add(slack)?, access, kind, -1, 0);
            if base == libc::MAP_FAILED {
                return None;
            }
            let head = if slack > 0 { base.addr().wrapping_neg() % slack } else { 0 };
            if slack > 0 {
                libc::munmap(base, head);
                libc::munmap(base.add(head + len), slack - head);
            }
            advise_huge(base.add(head).cast(), len);
            NonNull::new(base.add(head).cast())
        }
    }

    /// # Safety
    /// `ptr` and `len` must be those of one call to `map`, and the memory no longer in use.
    pub(super) unsafe fn unmap(ptr: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(ptr.cast(), len.next_multiple_of(GRAIN_BYTES)) };
    }

    /// Asks for huge pages under the aligned part of a range. They halve the time of a plain pass.
    pub(in crate::memory) fn advise_huge(ptr: *mut u8, len: usize) {
        let head = ptr.addr().wrapping_neg() % HUGE_PAGE_BYTES;
        let whole = len.saturating_sub(head) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        if whole > 0 {
            // SAFETY: this advice changes no contents, and a refusal is harmless.
            unsafe { libc::madvise(ptr.add(head).cast(), whole, libc::MADV_HUGEPAGE) };
        }
    }
}
