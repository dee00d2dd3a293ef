//! The labels of a factor of a matrix.

use super::DynArray;
use super::labels::Labels;

impl DynArray {
    /// Takes the dimension names and coordinates of the matrices `x`, except along one of their last
    /// two axes: `kept` is 0 for a factor that has their rows, and 1 for one that has their columns.
    pub(crate) fn along_axes_of(&self, x: &Self, kept: usize) -> Self {
        self.then(|factor| {
            let x = x.built()?;
            let labels = x.own_labels().filter(|_| x.node.shape.len() == factor.rank());
            let is_same = |&axis: &usize| {
                axis != x.rank() - 1 - kept && x.node.shape[axis] == factor.node.shape[axis]
            };
            let lost = (0..x.rank()).filter(|axis| !is_same(axis));
            Ok(factor.clone().labelled(labels.map(|labels| {
                let Labels { mut dimensions, coordinates, .. } =
                    labels.without_coordinates(lost.clone().collect());
                lost.for_each(|axis| dimensions[axis].clear());
                Labels { dimensions, coordinates, ..Labels::default() }
            })))
        })
    }
}
