//! A grid of boxes in closed form: the chunks of a file, or the tiles or tasks of a pass.

use smallvec::SmallVec;

use super::{Dims, Region, Ruler};

/// A ruler for each axis of a shape, which cuts it into boxes that are numbered in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cuts {
    pub(crate) shape: Dims,
    pub(crate) rulers: SmallVec<[Ruler; 3]>,
}

impl Cuts {
    pub(crate) fn new(shape: &[usize], rulers: impl IntoIterator<Item = Ruler>) -> Self {
        Self { shape: shape.into(), rulers: rulers.into_iter().collect() }
    }

    pub(crate) fn regular(shape: &[usize], chunk: &[usize]) -> Self {
        Self::new(shape, chunk.iter().map(|&len| Ruler::every(len)))
    }

    pub(crate) fn uncut(shape: &[usize]) -> Self {
        Self::new(shape, shape.iter().map(|_| Ruler::uncut()))
    }

    pub(crate) fn count_along(&self, axis: usize) -> usize {
        self.rulers[axis].count(self.shape[axis])
    }

    pub(crate) fn count(&self) -> usize {
        (0..self.shape.len()).fold(1, |n, axis| n.saturating_mul(self.count_along(axis)))
    }

    /// The longest that a box is along `axis`.
    pub(crate) fn span(&self, axis: usize) -> usize {
        self.rulers[axis].span().min(self.shape[axis])
    }

    pub(crate) fn spans(&self) -> Dims {
        (0..self.shape.len()).map(|axis| self.span(axis)).collect()
    }

    /// The box with this number. Under a stride it may be empty.
    pub(crate) fn region(&self, mut number: usize) -> Region {
        let mut region = Region::whole(&self.shape);
        for axis in (0..self.shape.len()).rev() {
            let count = self.count_along(axis);
            region.set_range(axis, self.rulers[axis].interval(number % count, self.shape[axis]));
            number /= count;
        }
        region
    }

    /// The number of the box that holds `index`.
    pub(crate) fn number(&self, index: &[usize]) -> usize {
        let axes = 0..self.shape.len();
        axes.fold(0, |n, axis| n * self.count_along(axis) + self.rulers[axis].ordinal(index[axis]))
    }

    /// The box that holds `index`.
    pub(crate) fn around(&self, index: &[usize]) -> Region {
        (0..self.shape.len()).map(|a| self.rulers[a].around(index[a], self.shape[a])).collect()
    }

    /// Where the box that holds `index` ends along `axis`.
    pub(crate) fn end(&self, axis: usize, index: usize) -> usize {
        self.rulers[axis].end(index)
    }
}
