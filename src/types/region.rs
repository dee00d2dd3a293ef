//! A box of indices.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use super::{Dims, volume};

/// The indices `start[a]..start[a] + len[a]` along each axis `a`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Range<usize>>", into = "Vec<Range<usize>>")]
pub(crate) struct Region {
    pub(crate) start: Dims,
    pub(crate) len: Dims,
}

impl Region {
    pub(crate) fn whole(shape: &[usize]) -> Self {
        Self { start: smallvec![0; shape.len()], len: Dims::from_slice(shape) }
    }

    pub(crate) fn rank(&self) -> usize {
        self.len.len()
    }

    pub(crate) fn volume(&self) -> usize {
        volume(&self.len)
    }

    pub(crate) fn range(&self, axis: usize) -> Range<usize> {
        self.start[axis]..self.start[axis] + self.len[axis]
    }

    pub(crate) fn set_range(&mut self, axis: usize, range: Range<usize>) {
        self.start[axis] = range.start;
        self.len[axis] = range.len();
    }

    pub(crate) fn intersection(&self, other: &Region) -> Region {
        let overlap = |(a, b): (Range<usize>, Range<usize>)| a.start.max(b.start)..a.end.min(b.end);
        (0..self.rank()).map(|axis| overlap((self.range(axis), other.range(axis)))).collect()
    }

    /// Where `part` starts if the parts of a [`split`](Self::split) lie one after another.
    pub(crate) fn offset_of(&self, part: &Region) -> usize {
        let before = |axis: usize| {
            let along = part.start[axis] - self.start[axis];
            volume(&part.len[..axis]) * along * volume(&self.len[axis + 1..])
        };
        (0..self.rank()).map(before).sum()
    }

    /// This box as seen from the index `origin`.
    pub(crate) fn within(&self, origin: &[usize]) -> Region {
        let start = self.start.iter().zip(origin).map(|(own, origin)| own - origin).collect();
        Region { start, len: self.len.clone() }
    }

    /// Visits the parts of this box in row-major order. `end_of(axis, i)` is where the part that
    /// starts at `i` ends; it may lie past the box.
    pub(crate) fn split<E>(
        &self,
        end_of: impl Fn(usize, usize) -> usize,
        mut visit: impl FnMut(&Region) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.volume() == 0 {
            return Ok(());
        }
        let from = |axis: usize, start: usize| start..end_of(axis, start).min(self.range(axis).end);
        let first: Region = (0..self.rank()).map(|a| from(a, self.start[a])).collect();
        let mut part = first.clone();
        loop {
            visit(&part)?;
            let unfinished = |&axis: &usize| part.range(axis).end < self.range(axis).end;
            let Some(axis) = (0..self.rank()).rev().find(unfinished) else {
                return Ok(());
            };
            part.set_range(axis, from(axis, part.range(axis).end));
            for inner in axis + 1..self.rank() {
                part.set_range(inner, first.range(inner));
            }
        }
    }
}

impl From<Vec<Range<usize>>> for Region {
    fn from(ranges: Vec<Range<usize>>) -> Self {
        ranges.into_iter().collect()
    }
}

impl From<Region> for Vec<Range<usize>> {
    fn from(region: Region) -> Self {
        (0..region.rank()).map(|axis| region.range(axis)).collect()
    }
}

impl FromIterator<Range<usize>> for Region {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let (start, len) = ranges.into_iter().map(|r| (r.start, r.len())).unzip();
        Self { start, len }
    }
}
