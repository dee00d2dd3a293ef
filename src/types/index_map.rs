//! Affine maps from one index space to another: every view is one of these.

use std::cmp::Ordering;

use smallvec::SmallVec;

/// One coordinate of the target: `offset + step * index[axis]`. A fixed one has `step` and `axis` 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub(crate) offset: usize,
    pub(crate) step: isize,
    pub(crate) axis: usize,
}

impl Term {
    pub(crate) fn new(offset: usize, step: isize, axis: usize) -> Self {
        let axis = if step == 0 { 0 } else { axis };
        Self { offset, step, axis }
    }

    pub(crate) fn fixed(offset: usize) -> Self {
        Self::new(offset, 0, 0)
    }

    /// The axis that this coordinate moves with.
    pub(crate) fn follows(self) -> Option<usize> {
        (self.step != 0).then_some(self.axis)
    }

    /// The coordinate where the followed axis is at `position`.
    pub(crate) fn at(self, position: usize) -> usize {
        (self.offset).wrapping_add_signed(self.step * position as isize)
    }

    pub(crate) fn apply(self, index: &[usize]) -> usize {
        self.at(self.follows().map_or(0, |axis| index[axis]))
    }
}

/// Maps an index of a view to an index of the array under it, with one term an axis of that array.
/// No two terms follow the same axis; an axis that none follows is broadcast.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct IndexMap(pub(crate) SmallVec<[Term; 3]>);

impl IndexMap {
    pub(crate) fn identity(shape: &[usize]) -> Self {
        let terms = (0..shape.len()).map(|axis| Term::new(0, 1, axis));
        terms.collect::<Self>().normalized(shape)
    }

    /// Onto an array of `rank` axes, from one that has `count` other axes in place of its `axis`.
    pub(crate) fn around(rank: usize, axis: usize, count: usize) -> Self {
        let term = |own: usize| match own.cmp(&axis) {
            Ordering::Less => Term::new(0, 1, own),
            Ordering::Equal => Term::fixed(0),
            Ordering::Greater => Term::new(0, 1, own + count - 1),
        };
        (0..rank).map(term).collect()
    }

    /// Fixes the terms that follow an axis of length 1, so that equal views have equal maps.
    pub(crate) fn normalized(mut self, view_shape: &[usize]) -> Self {
        for term in &mut self.0 {
            if term.follows().is_some_and(|axis| view_shape[axis] <= 1) {
                *term = Term::fixed(term.offset);
            }
        }
        self
    }

    /// The map that applies `first`, then this one.
    pub(crate) fn after(&self, first: &IndexMap) -> Self {
        let compose = |term: &Term| match term.follows() {
            None => *term,
            Some(axis) => {
                let inner = first.0[axis];
                Term::new(term.at(inner.offset), term.step * inner.step, inner.axis)
            }
        };
        self.0.iter().map(compose).collect()
    }

    /// The target axis that moves with `axis`, and its term.
    pub(crate) fn follower(&self, axis: usize) -> Option<(usize, Term)> {
        (self.0.iter().copied().enumerate()).find(|(_, term)| term.follows() == Some(axis))
    }
}

impl FromIterator<Term> for IndexMap {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        Self(terms.into_iter().collect())
    }
}
