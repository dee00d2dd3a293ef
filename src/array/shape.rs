//! Operations that put an array's elements in other places, where a view cannot.

mod continuation;
mod reshape;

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
}
