//! Lets the allocator keep what one task frees for the next.
//!
//! Arrow's columns come from the allocator, and glibc gives their pages back to the kernel so eagerly
//! that a task can spend more time on page faults than on its rows. Its thresholds rise to the largest
//! mapped block that has been freed (see `mallopt(3)`), so freeing one is enough. That leaves alone a
//! program's own settings and any other allocator.

/// glibc learns from no block over 32 MiB, its header included.
const MOST_BYTES: usize = 31 << 20;
/// A thread's arena keeps up to twice the block, so all of them keep a sixteenth of the limit.
const SHARE: usize = 32;

pub(crate) fn keep_freed_pages(limit: usize, threads: usize) {
    let mut block = Vec::<u8>::new();
    if block.try_reserve_exact((limit / SHARE / threads).min(MOST_BYTES)).is_ok() {
        std::hint::black_box(&mut block);
    }
}
