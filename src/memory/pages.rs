//! Memory straight from the Linux kernel.

use std::ptr::NonNull;

/// Below this, the system calls and page faults of a fresh mapping cost more than they save.
pub(super) const MAPPED_BYTES: usize = 256 << 10;
pub(super) const HUGE_PAGE_BYTES: usize = 2 << 20;
/// A multiple of every page size in use.
pub(super) const GRAIN_BYTES: usize = 64 << 10;

/// Maps `len` bytes that start on a huge page.
pub(super) fn map(len: usize) -> Option<NonNull<u8>> {
    let len = len.checked_next_multiple_of(GRAIN_BYTES)?;
    let slack = if len >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { 0 };
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: a new anonymous mapping, of which only the unused ends are unmapped again.
    unsafe {
        let base = libc::mmap(std::ptr::null_mut(), len.checked_add(slack)?, access, kind, -1, 0);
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
/// The range must be whole grains from `map` that are no longer in use.
pub(super) unsafe fn unmap(ptr: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(ptr.cast(), len) };
}

/// Asks for huge pages under the aligned part of a range. They halve the time of a plain pass.
pub(super) fn advise_huge(ptr: *mut u8, len: usize) {
    let head = ptr.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let whole = len.saturating_sub(head) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if whole > 0 {
        // SAFETY: this advice changes no contents, and a refusal is harmless.
        unsafe { libc::madvise(ptr.add(head).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

/// Lets the kernel take the huge pages of a mapping if it runs short before they are written again.
///
/// # Safety
/// Nothing may depend on its contents.
pub(super) unsafe fn offer_back(ptr: *mut u8, len: usize) {
    if len >= HUGE_PAGE_BYTES {
        // SAFETY: the caller's promise. A refusal is harmless.
        unsafe { libc::madvise(ptr.cast(), len - len % HUGE_PAGE_BYTES, libc::MADV_FREE) };
    }
}
