//! Evenly spaced subsets of an array's indices: what is demanded of a node, and what is stored of it.

use smallvec::SmallVec;

use crate::stage::{Footprint, Reach};
use crate::types::{Dims, IndexMap, Region, Term, greatest_common_divisor, volume};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Lattice(pub(super) SmallVec<[Points; 3]>);

/// `first`, `first + step`, ... up to `last`. A single point has `step` 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Points {
    first: usize,
    last: usize,
    step: usize,
}

impl Points {
    pub(super) fn new(first: usize, last: usize, step: usize) -> Self {
        Self { first, last, step: if first == last { 0 } else { step } }
    }

    pub(super) fn all(len: usize) -> Self {
        Self::new(0, len - 1, 1)
    }

    fn len(self) -> usize {
        (self.last - self.first).checked_div(self.step).unwrap_or(0) + 1
    }
}

impl Lattice {
    pub(super) fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&len| Points::all(len)).collect())
    }

    pub(super) fn of(region: &Region) -> Self {
        Self(
            (0..region.rank())
                .map(|a| Points::new(region.start[a], region.range(a).end - 1, 1))
                .collect(),
        )
    }

    /// The smallest box that holds it.
    pub(super) fn region(&self) -> Region {
        self.0.iter().map(|points| points.first..points.last + 1).collect()
    }

    /// The indices to which `map` sends `region`.
    pub(super) fn image(map: &IndexMap, region: &Region) -> Self {
        let points = map.0.iter().map(|term| {
            let along = term.follows().map_or(0..1, |axis| region.range(axis));
            let (a, b) = (term.at(along.start), term.at(along.end - 1));
            Points::new(a.min(b), a.max(b), term.step.unsigned_abs())
        });
        Self(points.collect())
    }

    /// The smallest lattice that holds both.
    pub(super) fn hull(&self, other: &Self) -> Self {
        let points = self.0.iter().zip(&other.0).map(|(a, b)| {
            let step = [b.step, a.first.abs_diff(b.first)]
                .into_iter()
                .fold(a.step, greatest_common_divisor);
            Points::new(a.first.min(b.first), a.last.max(b.last), step)
        });
        Self(points.collect())
    }

    /// The shape of an array that holds just these elements.
    pub(super) fn shape(&self) -> Dims {
        self.0.iter().map(|points| points.len()).collect()
    }

    pub(super) fn volume(&self) -> usize {
        volume(&self.shape())
    }

    /// From the indices of such an array to these.
    pub(super) fn spread(&self) -> IndexMap {
        let terms = self.0.iter().enumerate();
        terms.map(|(axis, points)| Term::new(points.first, points.step as isize, axis)).collect()
    }

    /// `map`, whose image lies in this lattice, redirected to such an array.
    pub(super) fn gather(&self, map: &IndexMap) -> IndexMap {
        let terms = map.0.iter().zip(&self.0).map(|(term, points)| {
            // A sweep that starts past index 0 may make the offset negative, which wraps and unwraps.
            let (offset, step) =
                (term.offset.wrapping_sub(points.first) as isize, points.step.max(1) as isize);
            Term::new((offset / step) as usize, term.step / step, term.axis)
        });
        terms.collect()
    }

    /// The same for a footprint.
    pub(super) fn gather_footprint(&self, footprint: &Footprint) -> Footprint {
        let reaches = footprint.0.iter().zip(&self.0).map(|(reach, points)| {
            let (first, step) = (points.first as isize, points.step.max(1) as isize);
            let [low, high, first, last] = [reach.low, reach.high, reach.first, reach.last]
                .map(|index| (index - first) / step);
            Reach { axis: reach.axis, step: reach.step / step, low, high, first, last }
        });
        Footprint(reaches.collect())
    }
}
