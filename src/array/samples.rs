//! What estimators need of a matrix of samples beyond the public methods.

use super::DynArray;
use super::dynamic::Built;
use super::labels::Labels;
use super::take::Order;
use crate::types::{AxisSet, Origin};

impl DynArray {
    /// The rows at `positions`, a line of `int64` that are in range and rise.
    pub(crate) fn rows_at(&self, positions: &Self, at: Origin) -> Self {
        self.then(|x| x.taken(positions, None, 0, Order::Rising, at))
    }

    /// These values, a row for each of the matrix `x`, with the name, coordinates and chunks of its rows.
    pub(crate) fn for_rows_of(&self, x: &Self, at: Origin) -> Self {
        self.then(|values| {
            let (x, features) = (x.built()?, AxisSet::from_iter([1]));
            let (map, shape) = (x.dropping(features).0, &values.node.shape);
            let labels = x.own_labels().map(|labels| {
                let Labels { dimensions, coordinates, .. } = labels.without_coordinates(features);
                Labels { dimensions, coordinates, ..Labels::default() }.view(&map, shape, at)
            });
            Ok(Built::new(values.node.clone(), x.grid.view(&map, shape)).labelled(labels))
        })
    }
}
