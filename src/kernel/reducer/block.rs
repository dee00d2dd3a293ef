//! Rows that fit in L1 together and fold into one state.
//!
//! The compiler may not reorder floating-point arithmetic, so float reducers keep [`LANES`]
//! partial results by hand. The number is the same for every instruction set, and so are the bits.

use std::marker::PhantomData;

use super::Steps;
use super::float::Float;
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
    /// `values` must hold `rows` rows of `cols` adjacent, aligned elements, unchanged for `'a`, and
    /// `cols` must be at least [`LANES`].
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
        let (first, stride) = (self.values.ptr.cast::<T>(), self.values.row_stride);
        // SAFETY: promised to `new`.
        (0..self.rows).map(move |row| unsafe {
            std::hint::assert_unchecked(self.cols >= LANES);
            std::slice::from_raw_parts(first.offset(row as isize * stride), self.cols)
        })
    }

    /// Calls `visit(lane, item, fresh)` on whole groups of lanes, of each row in turn. The last group
    /// of a row overlaps the one before it, and `fresh` is false for an item that was visited there.
    #[inline(always)]
    pub(super) fn sweep(self, mut visit: impl FnMut(usize, T, bool)) {
        /// A window on this masks the lanes of a last group.
        const FRESH: [[i64; LANES]; 2] = [[0; LANES], [-1; LANES]];
        for start in (0..self.cols / LANES).map(|group| group * LANES) {
            for row in self.each_row() {
                // SAFETY: the row has this whole group.
                visit_group(unsafe { &*row.as_ptr().add(start).cast() }, &FRESH[1], &mut visit);
            }
        }
        if let rest @ 1.. = self.cols % LANES {
            for row in self.each_row() {
                if let Some(group) = row.last_chunk() {
                    visit_group(group, &FRESH.as_flattened()[rest..][..LANES], &mut visit);
                }
            }
        }
    }

    /// Adds up `term(item, fresh)`, which must be 0 unless `fresh`.
    #[inline(always)]
    pub(super) fn sum(self, term: impl Fn(T, bool) -> f64) -> f64 {
        let mut sums = [0.0; LANES];
        self.sweep(
            #[inline(always)]
            |lane, item, fresh| sums[lane] += term(item, fresh),
        );
        total(stored(sums))
    }
}

impl<T: Float> Block<'_, T> {
    /// How many items are not NaN. Counting within another sweep stops NEON from vectorising it.
    #[inline(always)]
    pub(super) fn numbers(self) -> f64 {
        let mut counts = [T::default(); LANES];
        let (zero, one) = (T::default(), T::round_from(1.0));
        self.sweep(
            #[inline(always)]
            |lane, item, fresh| {
                counts[lane] += if fresh & !item.into().is_nan() { one } else { zero }
            },
        );
        total(stored(counts).map(T::into))
    }
}

#[inline(always)]
fn visit_group<T: Copy>(group: &[T; LANES], fresh: &[i64], visit: &mut impl FnMut(usize, T, bool)) {
    // A loop over an iterator is not always unrolled, which leaves the lanes in memory.
    let mut lane = 0;
    while lane < LANES {
        visit(lane, group[lane], fresh[lane] < 0);
        lane += 1;
    }
}

/// Ends a sweep. The compiler sizes its vectors by the first use of the lanes: a store of them all
/// gets whole registers, where going straight to [`tree`] gets halves, or scalars.
#[inline(always)]
pub(super) fn stored<T>(lanes: [T; LANES]) -> [T; LANES] {
    std::hint::black_box(lanes)
}

/// Combines up to [`LANES`] items pairwise.
#[inline(always)]
pub(super) fn tree<T: Copy, const N: usize>(mut items: [T; N], combine: impl Fn(T, T) -> T) -> T {
    const { assert!(N <= LANES) };
    // Written out: a loop over the halves is unrolled too late for the callers to be vectorised.
    fold_half::<T, N, 8>(&mut items, &combine);
    fold_half::<T, N, 4>(&mut items, &combine);
    fold_half::<T, N, 2>(&mut items, &combine);
    fold_half::<T, N, 1>(&mut items, &combine);
    items[0]
}

#[inline(always)]
fn fold_half<T: Copy, const N: usize, const HALF: usize>(
    items: &mut [T; N],
    combine: &impl Fn(T, T) -> T,
) {
    for low in 0..HALF {
        if low + HALF < N {
            items[low] = combine(items[low], items[low + HALF]);
        }
    }
}

/// Adds up to [`LANES`] terms pairwise.
#[inline(always)]
pub(super) fn total<const N: usize>(terms: [f64; N]) -> f64 {
    tree(terms, |left, right| left + right)
}
