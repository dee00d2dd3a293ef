//! Operations that put an array's elements in other places, where a view cannot.

mod continuation;
mod diagonal;
mod difference;
mod repeat;
mod reshape;

pub(super) use diagonal::offsets;

use super::DynArray;
use super::dynamic::Built;
use crate::types::{AxisSet, Result};

impl Built {
    /// `values`, which have this rank, with the chunks and labels of this array, but for the
    /// coordinates along the `moved` axes.
    fn around(&self, values: &DynArray, moved: AxisSet) -> Result<Self> {
        let node = values.built()?.node.clone();
        let resized = (0..self.rank()).filter(|&axis| node.shape[axis] != self.node.shape[axis]);
        let grid =
            resized.fold(self.grid.clone(), |grid, axis| grid.resized(axis, node.shape[axis]));
        Ok(Self::new(node, grid)
            .labelled(self.own_labels().map(|it| it.without_coordinates(moved))))
    }

    /// Does to the coordinates along `axis`, and to their bounds, what `rearrange` does to the values.
    fn with_coordinates_along(
        &self,
        axis: usize,
        rearrange: impl Fn(&Self, usize) -> Result<Self>,
    ) -> Result<Self> {
        let mut labels = self.labels_or_blank();
        for coordinate in &mut labels.coordinates {
            let Some(own) = coordinate.axes.iter().position(|&it| it == axis) else { continue };
            let bounds = coordinate.bounds.iter_mut().map(|bounds| &mut bounds.stored);
            for stored in bounds.chain([&mut coordinate.stored]) {
                *stored = stored.then(|it| rearrange(it, own));
            }
        }
        Ok(rearrange(self, axis)?.labelled(labels))
    }
}
