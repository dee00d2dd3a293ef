//! Mappings that buffers have left, for later buffers to use.
//!
//! The kernel clears each fresh page, which takes longer than most passes over it. Spare mappings lie
//! within the part of the limit that nothing has reserved, and go when a reservation needs that part.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

use super::pages::{self, GRAIN_BYTES, HUGE_PAGE_BYTES, MAPPED_BYTES};
use crate::types::lock;

/// They take at most the limit divided by this.
const SHARE: usize = 16;

/// Ranges of addresses, oldest first.
static MAPPINGS: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
/// Their size, which changes only under the lock.
static BYTES: AtomicUsize = AtomicUsize::new(0);
/// What they may take, by the budget that changed last.
static MOST_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Keeps them within what a budget leaves.
pub(super) fn follow(limit: usize, reserved: &AtomicUsize) {
    let most = || limit.saturating_sub(reserved.load(SeqCst)).min(limit / SHARE);
    // Another thread may reserve more between the look and the store.
    let mut stored = None;
    while stored != Some(most()) {
        MOST_BYTES.store(*stored.insert(most()), SeqCst);
    }
    if BYTES.load(SeqCst) > MOST_BYTES.load(SeqCst) {
        trim(lock(&MAPPINGS));
    }
}

/// A mapping like a fresh one of `len` bytes, but for its contents.
pub(super) fn take(len: usize) -> Option<NonNull<u8>> {
    let len = len.checked_next_multiple_of(GRAIN_BYTES)?;
    let (mut mappings, is_huge) = (lock(&MAPPINGS), len >= HUGE_PAGE_BYTES);
    let fits = |it: &Range<usize>| it.len() >= len && (it.len() >= HUGE_PAGE_BYTES) == is_huge;
    // Of the shortest that fit, the latest is likeliest to be in a cache.
    let fitting = (0..mappings.len()).rev().filter(|&at| fits(&mappings[at]));
    let chosen = fitting.min_by_key(|&at| mappings[at].len())?;
    let Range { start, end } = mappings.remove(chosen);
    let mut rest =
        if is_huge { start + len.next_multiple_of(HUGE_PAGE_BYTES) } else { start + len };
    if rest + MAPPED_BYTES <= end {
        mappings.push(rest..end);
    } else {
        rest = end;
    }
    BYTES.fetch_sub(rest - start, SeqCst);
    drop(mappings);
    unmap(start + len..rest);
    NonNull::new(std::ptr::with_exposed_provenance_mut(start))
}

/// # Safety
/// `ptr` and `len` must be those of a mapping from [`take`] or [`pages::map`] that is no longer in use.
pub(super) unsafe fn leave(ptr: *mut u8, len: usize) {
    let (start, len) = (ptr.expose_provenance(), len.next_multiple_of(GRAIN_BYTES));
    if len > MOST_BYTES.load(SeqCst) {
        return unmap(start..start + len);
    }
    // SAFETY: the caller's promise.
    unsafe { pages::offer_back(ptr, len) };
    let mut mappings = lock(&MAPPINGS);
    mappings.push(start..start + len);
    BYTES.fetch_add(len, SeqCst);
    trim(mappings);
}

fn trim(mut mappings: MutexGuard<Vec<Range<usize>>>) {
    let mut oldest = Vec::new();
    while BYTES.load(SeqCst) > MOST_BYTES.load(SeqCst) {
        BYTES.fetch_sub(oldest.push_mut(mappings.remove(0)).len(), SeqCst);
    }
    drop(mappings);
    oldest.into_iter().for_each(unmap);
}

fn unmap(range: Range<usize>) {
    if !range.is_empty() {
        // SAFETY: no buffer has this range, and it is no longer listed.
        unsafe { pages::unmap(std::ptr::with_exposed_provenance_mut(range.start), range.len()) };
    }
}
