//! Checked copies of a box between strided places in slices of bytes.

use std::convert::Infallible;

use crate::kernel::panel::{self, Panel};
use crate::kernel::simd::Isa;
use crate::types::{Dims, Region, Strides, row_major_strides};

/// Where a box lies in a slice, in elements. Strides may be 0 or negative.
pub(super) struct Placement {
    pub(super) first: usize,
    pub(super) strides: Strides,
}

impl Placement {
    /// That of the box which starts at `index` of a row-major array that holds `region`.
    pub(super) fn within(region: &Region, index: &[usize]) -> Self {
        let strides = row_major_strides(&region.len);
        let along = |axis: usize| (index[axis] - region.start[axis]) * strides[axis] as usize;
        Self { first: (0..region.rank()).map(along).sum(), strides }
    }

    fn assert_inside(&self, lens: &[usize], elements: usize) {
        let reaches = || lens.iter().zip(&self.strides).map(|(&len, by)| (len as isize - 1) * by);
        let lowest = self.first as isize + reaches().filter(|&reach| reach < 0).sum::<isize>();
        let highest = self.first as isize + reaches().filter(|&reach| reach > 0).sum::<isize>();
        assert!(lens.len() == self.strides.len() && lowest >= 0 && (highest as usize) < elements);
    }
}

/// A box that is not empty, of elements of `size` bytes, with where it is and where it goes.
pub(super) struct Move<'a> {
    pub(super) lens: &'a [usize],
    pub(super) size: usize,
    pub(super) from: Placement,
    pub(super) to: Placement,
}

impl Move<'_> {
    pub(super) fn between(&self, source: &[u8], target: &mut [u8]) {
        self.from.assert_inside(self.lens, source.len() / self.size);
        self.to.assert_inside(self.lens, target.len() / self.size);
        // SAFETY: both boxes are inside their slices, which are apart.
        unsafe { self.run(source.as_ptr().cast_mut(), target.as_mut_ptr()) }
    }

    /// # Safety
    /// The two boxes must have no element in common.
    pub(super) unsafe fn inside(&self, bytes: &mut [u8]) {
        self.from.assert_inside(self.lens, bytes.len() / self.size);
        self.to.assert_inside(self.lens, bytes.len() / self.size);
        let first = bytes.as_mut_ptr();
        // SAFETY: both boxes are inside the slice, and the caller keeps them apart.
        unsafe { self.run(first, first) }
    }

    /// # Safety
    /// As for [`panel::copy`], of both boxes.
    unsafe fn run(&self, source: *mut u8, target: *mut u8) {
        // The innermost axis that has a length gives the columns, and the longest other the rows.
        let mut axes: Dims = (0..self.lens.len()).filter(|&axis| self.lens[axis] > 1).collect();
        let col = axes.pop();
        let row = axes.iter().copied().max_by_key(|&axis| self.lens[axis]);
        let len = |axis: Option<usize>| axis.map_or(1, |axis| self.lens[axis]);
        let end_of = |axis, at| if [row, col].contains(&Some(axis)) { usize::MAX } else { at + 1 };
        let Ok(()) = Region::whole(self.lens).split(end_of, |plane| {
            let panel = |base: *mut u8, Placement { first, strides }: &Placement| {
                let steps = plane.start.iter().zip(strides).map(|(&at, by)| at as isize * by);
                let ptr = base.wrapping_add(first.wrapping_add_signed(steps.sum()) * self.size);
                let stride = |axis: Option<usize>| axis.map_or(1, |axis| strides[axis]);
                Panel { ptr, row_stride: stride(row), col_stride: stride(col) }
            };
            let (from, to) = (panel(source, &self.from), panel(target, &self.to));
            // SAFETY: the plane is part of each box.
            unsafe { panel::copy(Isa::best(), self.size, from, to, len(row), len(col)) };
            Ok::<(), Infallible>(())
        });
    }
}
