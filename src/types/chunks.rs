//! The chunks of an array that is computed a chunk at a time. They need not be regular.

use std::ops::Range;
use std::sync::Arc;

use super::{Cuts, Region, Ruler};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chunks {
    /// Exact along the regular axes. Along the others they are what tiles aim for.
    pub(crate) cuts: Cuts,
    /// For an irregular axis: where its cuts begin anew, and then its length.
    starts: Vec<Option<Arc<[usize]>>>,
}

impl Chunks {
    pub(crate) fn regular(shape: &[usize], chunk: &[usize]) -> Self {
        Self { cuts: Cuts::regular(shape, chunk), starts: vec![None; shape.len()] }
    }

    /// The same, but beginning anew at each of `starts`, which rise from 0 to the length of `axis`.
    pub(crate) fn restarting(mut self, axis: usize, starts: &[usize]) -> Self {
        let span = self.cuts.span(axis).max(1);
        let is_regular = starts.iter().rev().skip(1).all(|start| start % span == 0);
        self.starts[axis] = (!is_regular).then(|| starts.into());
        self
    }

    /// The same, but cut at `starts` and nowhere else along `axis`.
    pub(crate) fn cut_at(mut self, axis: usize, starts: &[usize]) -> Self {
        let longest = starts.windows(2).map(|pair| pair[1] - pair[0]).max();
        self.cuts.rulers[axis] = Ruler::every(longest.unwrap_or(1));
        self.restarting(axis, starts)
    }

    /// The same, but with the cuts of `other` along `axis`.
    pub(crate) fn cut_like(mut self, other: &Self, axis: usize) -> Self {
        self.cuts.rulers[axis] = other.cuts.rulers[axis];
        self.starts[axis].clone_from(&other.starts[axis]);
        self
    }

    /// The number along `axis` of the chunk that holds `index`. This and the next two are for axes
    /// that are regular or were [cut at](Self::cut_at) a list.
    pub(crate) fn ordinal(&self, axis: usize, index: usize) -> usize {
        match &self.starts[axis] {
            Some(starts) => starts.partition_point(|&start| start <= index) - 1,
            None => self.cuts.rulers[axis].ordinal(index),
        }
    }

    pub(crate) fn interval(&self, axis: usize, ordinal: usize) -> Range<usize> {
        match &self.starts[axis] {
            Some(starts) => starts[ordinal]..starts[ordinal + 1],
            None => self.cuts.rulers[axis].interval(ordinal, self.cuts.shape[axis]),
        }
    }

    pub(crate) fn count_along(&self, axis: usize) -> usize {
        self.cuts.shape[axis].checked_sub(1).map_or(0, |last| self.ordinal(axis, last) + 1)
    }

    pub(crate) fn is_regular(&self) -> bool {
        self.starts.iter().all(Option::is_none)
    }

    pub(crate) fn is_regular_along(&self, axis: usize) -> bool {
        self.starts[axis].is_none()
    }

    /// The indices along `axis` of the chunk that holds `index`.
    pub(crate) fn around(&self, axis: usize, index: usize) -> Range<usize> {
        let (start, end) = match &self.starts[axis] {
            Some(starts) => {
                let next = starts.partition_point(|&start| start <= index);
                (starts[next - 1], starts[next])
            }
            None => (0, self.cuts.shape[axis]),
        };
        let within = self.cuts.rulers[axis].around(index - start, end - start);
        start + within.start..start + within.end
    }

    /// The whole chunks that hold `region`, which is not empty.
    pub(crate) fn covering(&self, region: &Region) -> Region {
        let along = |axis| {
            let range = region.range(axis);
            self.around(axis, range.start).start..self.around(axis, range.end - 1).end
        };
        (0..region.rank()).map(along).collect()
    }
}
