//! Which indices of an array a tile needs, as a function of the tile.

use std::ops::Range;

use smallvec::SmallVec;

use crate::kernel::block::Need;
use crate::types::{Dims, IndexMap, Region};

/// Along one axis, index `i` of the pass's `axis` needs `low + step * i..=high + step * i`. With
/// `step` 0, every tile needs `low..=high`. Either is cut off at `first` and `last`, as a halo is at
/// the ends of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reach {
    pub(crate) axis: usize,
    pub(crate) step: isize,
    pub(crate) low: isize,
    pub(crate) high: isize,
    pub(crate) first: isize,
    pub(crate) last: isize,
}

/// One reach for each axis of the array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Footprint(pub(crate) SmallVec<[Reach; 3]>);

impl Reach {
    pub(crate) fn fixed(range: Range<usize>) -> Self {
        let (low, high) = (range.start as isize, range.end as isize - 1);
        Self { axis: 0, step: 0, low, high, first: low, last: high }
    }

    pub(crate) fn follows(self) -> Option<usize> {
        (self.step != 0).then_some(self.axis)
    }

    /// How many indices it needs beyond the tile's own.
    pub(crate) fn halo(self) -> usize {
        self.high.abs_diff(self.low)
    }

    /// How many indices the next tile needs too.
    pub(crate) fn overlap(self) -> usize {
        (self.halo() + 1).saturating_sub(self.step.unsigned_abs())
    }

    pub(crate) fn range(self, tile: &Region) -> Range<usize> {
        let along = self.follows().map_or(0..1, |axis| tile.range(axis));
        let (a, b) = (self.step * along.start as isize, self.step * (along.end as isize - 1));
        let (low, high) = (self.low + a.min(b), self.high + a.max(b));
        low.max(self.first) as usize..(high.min(self.last) + 1) as usize
    }

    /// The most that its range can be long for a tile of shape `tile`.
    pub(crate) fn extent(self, tile: &[usize]) -> usize {
        let len = self.follows().map_or(1, |axis| tile[axis]);
        ((len - 1) * self.step.unsigned_abs() + self.halo()).min(self.last.abs_diff(self.first)) + 1
    }
}

impl Footprint {
    /// The tile itself.
    pub(crate) fn identity(shape: &[usize]) -> Self {
        let own = |axis: usize| Reach { axis, step: 1, high: 0, ..Reach::fixed(0..shape[axis]) };
        Self((0..shape.len()).map(own).collect())
    }

    /// The footprint on the array under a view, given this one on the view.
    pub(crate) fn through(&self, map: &IndexMap) -> Self {
        let reaches = map.0.iter().map(|term| {
            let seen = term.follows().map_or(Reach::fixed(0..1), |axis| self.0[axis]);
            let under = |a: isize, b: isize| {
                let (a, b) = (term.step * a, term.step * b);
                (term.offset as isize + a.min(b), term.offset as isize + a.max(b))
            };
            let ((low, high), (first, last)) =
                (under(seen.low, seen.high), under(seen.first, seen.last));
            Reach { axis: seen.axis, step: term.step * seen.step, low, high, first, last }
        });
        Self(reaches.collect())
    }

    /// The footprint on an input of `shape`, given this one on the output of a kernel.
    pub(crate) fn needing(&self, needs: &[Need], shape: &[usize]) -> Self {
        let reaches = needs.iter().zip(shape).map(|(&need, &len)| {
            let Need::Near { axis, step, before, after } = need else {
                return Reach::fixed(0..len);
            };
            let (own, step) = (self.0[axis], step as isize);
            let (before, after) = (before.min(len - 1) as isize, after.min(len - 1) as isize);
            let first = (step * own.first - before).max(0);
            let last = (step * own.last + after).min(len as isize - 1);
            let (low, high) = (step * own.low - before, step * own.high + after);
            match own.follows() {
                Some(axis) => Reach { axis, step: step * own.step, low, high, first, last },
                None => Reach::fixed(first as usize..last as usize + 1),
            }
        });
        Self(reaches.collect())
    }

    pub(crate) fn region(&self, tile: &Region) -> Region {
        self.0.iter().map(|reach| reach.range(tile)).collect()
    }

    /// The shape of its region for a tile of shape `tile`.
    pub(crate) fn extents(&self, tile: &[usize]) -> Dims {
        self.0.iter().map(|reach| reach.extent(tile)).collect()
    }

    /// The elements in its region for a tile of shape `tile`.
    pub(crate) fn volume(&self, tile: &[usize]) -> usize {
        self.0.iter().fold(1, |n, reach| n.saturating_mul(reach.extent(tile)))
    }

    /// The array's axis that moves with the pass's `axis`, and its reach.
    pub(crate) fn follower(&self, axis: usize) -> Option<(usize, Reach)> {
        self.0.iter().copied().enumerate().find(|(_, reach)| reach.follows() == Some(axis))
    }
}
