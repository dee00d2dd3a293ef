//! Lets the allocator keep what one task frees for the next.
//!
//! Arrow's columns come from the allocator, and glibc gives their pages back to the kernel so eagerly
//! that a task can spend more time on page faults than on its rows. Its thresholds rise to the largest
//! mapped block that has been freed (see `mallopt(3)`), so freeing one is enough. That leaves alone a
//! program's own settings and any other allocator.

/// A thread's arena keeps up to twice its block. No budget counts that, so the blocks of all threads
/// come to a quarter of the promised margin at most, and to the limit divided by `SHARE`.
const MOST_BYTES: usize = 16 << 20;
const SHARE: usize = 32;

pub(crate) fn keep_freed_pages(limit: usize, threads: usize) {
    let mut block = Vec::<u8>::new();
    if block.try_reserve_exact((limit / SHARE).min(MOST_BYTES) / threads).is_ok() {
        std::hint::black_box(&mut block);
    }
}
