//! Rows that fit in L1 together and fold into one state.
//!
//! The compiler may not reorder floating-point arithmetic, so float reducers keep [`LANES`]
//! partial results by hand. The number is the same for every instruction set, and so are the bits.

use std::marker::PhantomData;

use super::Steps;
use crate::kernel::panel::Panel;

/// Independent partial results: four AVX2 registers of `f64`, which hides an addition's latency.
pub(super) const LANES: usize = 16;

/// At least one row, of at least [`LANES`] adjacent elements.
#[derive(Clone, Copy)]
pub(super) struct Block<'a, T> {
    values: Panel,
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) positions: Steps,
    items: PhantomData<&'a [T]>,
}

impl<'a, T: Copy> Block<'a, T> {
    /// # Safety
    /// `values` must hold `rows` rows of `cols` adjacent, aligned elements, unchanged for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(values: Panel, rows: usize, cols: usize, positions: Steps) -> Self {
        debug_assert!(rows > 0 && cols >= LANES);
        Self { values, rows, cols, positions, items: PhantomData }
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.rows * self.cols
    }

    #[inline(always)]
    pub(super) fn each_row(self) -> impl Iterator<Item = &'a [T]> {
        (0..self.rows).map(move |row| {
            let first = self.values.at(size_of::<T>(), row, 0).ptr.cast();
            // SAFETY: promised to `new`.
            unsafe { std::slice::from_raw_parts(first, self.cols) }
        })
    }

    /// Calls `visit(lane, item, fresh)` on whole groups of lanes. The last group of a row overlaps
    /// the one before it, and `fresh` is false for an item that was visited there.
    #[inline(always)]
    pub(super) fn sweep(self, mut visit: impl FnMut(usize, T, bool)) {
        /// A window on this masks the lanes of a last group.
        const FRESH: [[i64; LANES]; 2] = [[0; LANES], [-1; LANES]];
        for row in self.each_row() {
            let (groups, rest) = row.as_chunks::<LANES>();
            for group in groups {
                for (lane, &item) in group.iter().enumerate() {
                    visit(lane, item, true);
                }
            }
            if let (1.., Some(group)) = (rest.len(), row.last_chunk::<LANES>()) {
                let fresh = &FRESH.as_flattened()[rest.len()..][..LANES];
                for (lane, &item) in group.iter().enumerate() {
                    visit(lane, item, fresh[lane] < 0);
                }
            }
        }
    }
}

/// Combines up to [`LANES`] items pairwise.
#[inline(always)]
pub(super) fn tree<T: Copy, const N: usize>(mut items: [T; N], combine: impl Fn(T, T) -> T) -> T {
    const { assert!(N <= LANES) };
    for half in [8, 4, 2, 1] {
        for low in 0..half.min(N.saturating_sub(half)) {
            items[low] = combine(items[low], items[low + half]);
        }
    }
    items[0]
}

/// Adds up to [`LANES`] terms pairwise.
#[inline(always)]
pub(super) fn total<const N: usize>(terms: [f64; N]) -> f64 {
    tree(terms, |left, right| left + right)
}
