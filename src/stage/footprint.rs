//! Which indices of an array a tile needs, as a function of the tile.

use std::ops::Range;

use smallvec::SmallVec;

use crate::types::{Dims, IndexMap, Region};

/// Along one axis, index `i` of the pass's `axis` needs `low + step * i..=high + step * i`. With
/// `step` 0, every tile needs `low..=high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reach {
    pub(crate) axis: usize,
    pub(crate) step: isize,
    pub(crate) low: isize,
    pub(crate) high: isize,
}

/// One reach for each axis of the array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Footprint(pub(crate) SmallVec<[Reach; 3]>);

impl Reach {
    pub(crate) fn fixed(range: Range<usize>) -> Self {
        Self { axis: 0, step: 0, low: range.start as isize, high: range.end as isize - 1 }
    }

    pub(crate) fn follows(self) -> Option<usize> {
        (self.step != 0).then_some(self.axis)
    }

    /// How many indices it needs beyond the tile's own.
    pub(crate) fn halo(self) -> usize {
        self.high.abs_diff(self.low)
    }

    pub(crate) fn range(self, tile: &Region) -> Range<usize> {
        let along = self.follows().map_or(0..1, |axis| tile.range(axis));
        let (a, b) = (self.step * along.start as isize, self.step * (along.end as isize - 1));
        (self.low + a.min(b)) as usize..(self.high + a.max(b) + 1) as usize
    }

    /// The length of its range for a tile of shape `tile`.
    pub(crate) fn extent(self, tile: &[usize]) -> usize {
        let len = self.follows().map_or(1, |axis| tile[axis]);
        (len - 1) * self.step.unsigned_abs() + self.halo() + 1
    }
}

impl Footprint {
    /// The tile itself.
    pub(crate) fn identity(rank: usize) -> Self {
        Self((0..rank).map(|axis| Reach { axis, step: 1, low: 0, high: 0 }).collect())
    }

    /// The footprint on the array under a view, given this one on the view.
    pub(crate) fn through(&self, map: &IndexMap) -> Self {
        let reaches = map.0.iter().map(|term| {
            let seen = term.follows().map_or(Reach::fixed(0..1), |axis| self.0[axis]);
            let (a, b) = (term.step * seen.low, term.step * seen.high);
            let offset = term.offset as isize;
            Reach {
                axis: seen.axis,
                step: term.step * seen.step,
                low: offset + a.min(b),
                high: offset + a.max(b),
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
