//! Raw views of memory, by which loads and drains reach any buffer.

use super::panel::{self, Panel};
use super::simd::Isa;
use crate::types::{IndexMap, Region, Strides, row_major_strides};

/// An array in memory. `origin` is where index zero would be, which may lie outside the memory.
#[derive(Clone)]
pub(crate) struct Strided {
    pub(crate) origin: *mut u8,
    pub(crate) strides: Strides,
    pub(crate) size: usize,
}

impl Strided {
    /// The array whose element at `region.start` is at `first`.
    pub(crate) fn new(first: *mut u8, region: &Region, strides: Strides, size: usize) -> Self {
        let skipped = offset(&region.start, &strides).wrapping_mul(size as isize);
        Self { origin: first.wrapping_offset(skipped.wrapping_neg()), strides, size }
    }

    pub(crate) fn row_major(first: *mut u8, region: &Region, size: usize) -> Self {
        Self::new(first, region, row_major_strides(&region.len), size)
    }

    pub(crate) fn whole(origin: *mut u8, strides: &[isize], size: usize) -> Self {
        Self { origin, strides: Strides::from_slice(strides), size }
    }

    /// Numbers that start at 0, kept as the addresses of single bytes so that they move as arrays do.
    pub(crate) fn counter(strides: &[isize]) -> Self {
        Self::whole(std::ptr::null_mut(), strides, 1)
    }

    /// The view of `rank` axes that `map` makes of this array.
    pub(crate) fn through(&self, map: &IndexMap, rank: usize) -> Self {
        let (mut strides, mut skipped) = (Strides::from_elem(0, rank), 0isize);
        for (term, stride) in map.0.iter().zip(&self.strides) {
            skipped = skipped.wrapping_add(stride.wrapping_mul(term.offset as isize));
            term.follows()
                .into_iter()
                .for_each(|axis| strides[axis] = stride.wrapping_mul(term.step));
        }
        let origin = self.origin.wrapping_offset(skipped.wrapping_mul(self.size as isize));
        Self { origin, strides, size: self.size }
    }

    /// Whether the elements of `region` follow one another in row-major order.
    pub(crate) fn is_dense(&self, region: &Region) -> bool {
        let dense = row_major_strides(&region.len);
        (0..region.rank()).all(|axis| region.len[axis] == 1 || self.strides[axis] == dense[axis])
    }

    pub(crate) fn at(&self, index: &[usize]) -> *mut u8 {
        self.origin.wrapping_offset(offset(index, &self.strides).wrapping_mul(self.size as isize))
    }

    /// # Safety
    /// Both arrays must hold `region`, in memory that does not overlap and that nobody else writes.
    pub(crate) unsafe fn copy_to(&self, to: &Strided, region: &Region) {
        let (col, row) = (region.rank().checked_sub(1), region.rank().checked_sub(2));
        let len = |axis: Option<usize>| axis.map_or(1, |axis| region.len[axis]);
        let end_of = |axis, index| if Some(axis) < row { index + 1 } else { usize::MAX };
        let Ok(()) = region.split(end_of, |plane| {
            let panel = |array: &Strided| {
                let stride = |axis: Option<usize>| axis.map_or(1, |axis| array.strides[axis]);
                Panel {
                    ptr: array.at(&plane.start),
                    row_stride: stride(row),
                    col_stride: stride(col),
                }
            };
            // SAFETY: the plane is part of `region`.
            unsafe {
                panel::copy(Isa::best(), self.size, panel(self), panel(to), len(row), len(col))
            };
            Ok::<(), std::convert::Infallible>(())
        });
    }
}

fn offset(index: &[usize], strides: &[isize]) -> isize {
    let steps = index.iter().zip(strides).map(|(&i, stride)| stride.wrapping_mul(i as isize));
    steps.fold(0, isize::wrapping_add)
}
