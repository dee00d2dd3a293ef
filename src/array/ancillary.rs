//! What describes an array in its file besides its coordinates: their bounds, its grid mappings and
//! the attributes of the groups around it. No operation reads these; they only follow it to a save.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::DynArray;
use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::labels::Labels;
use crate::io::Attributes;
use crate::types::{Dims, IndexMap, Origin, Term};

/// What marks a group of OME-Zarr, whose levels share the names of their axes but not the lengths.
pub(super) const PYRAMID_ATTRIBUTES: [&str; 2] = ["multiscales", "ome"];

/// What holds for an array whatever is cut from it.
#[derive(Clone, Default)]
pub(super) struct Setting {
    /// Those of its group, over those of the groups around that.
    pub(super) attributes: Attributes,
    /// Scalars, by name.
    pub(super) grid_mappings: BTreeMap<String, Built>,
}

/// The edges of a coordinate's cells.
#[derive(Clone)]
pub(super) struct Bounds {
    pub(super) name: String,
    /// The name of the last axis, which runs over the edges of one cell.
    pub(super) vertices: String,
    /// Unlabelled and packed, with the axes of the coordinate and then that one.
    pub(super) stored: DynArray,
    pub(super) attributes: Arc<Attributes>,
}

impl Bounds {
    /// `array` as the bounds of a coordinate that has these dimensions and lengths, if it fits.
    pub(super) fn of(
        name: &str,
        array: &Built,
        dimensions: &[String],
        shape: &[usize],
    ) -> Option<Self> {
        let names = array.labels_or_blank().dimensions;
        let place = |(dimension, &len): (&String, &usize)| {
            names.iter().position(|own| own == dimension).filter(|&it| array.node.shape[it] == len)
        };
        let mut order: Dims = dimensions.iter().zip(shape).map(place).collect::<Option<_>>()?;
        let last = (0..array.rank()).find(|axis| !order.contains(axis))?;
        order.push(last);
        (order.len() == array.rank()).then(|| Self {
            name: name.into(),
            vertices: names[last].clone(),
            stored: array.bare().permuted_axes(&order[..]),
            attributes: array.attributes().clone().into(),
        })
    }

    /// The bounds of a view of their coordinate.
    pub(super) fn view(&self, map: &IndexMap, shape: &[usize], at: Origin) -> Self {
        let stored = self.stored.then(|stored| {
            let terms = map.0.iter().copied().chain([Term::new(0, 1, shape.len())]);
            let shape = Dims::from_iter(shape.iter().chain(stored.node.shape.last()).copied());
            stored.view(terms.collect(), &shape, at)
        });
        Self { stored, ..self.clone() }
    }

    /// As an array with its name and attributes, among them any units of time that it inherits.
    pub(super) fn in_units_of(&self, coordinate: &Coordinate) -> DynArray {
        self.stored.then(|stored| {
            let (name, attributes) = (Some(self.name.clone()), self.attributes.clone());
            let array =
                stored.clone().labelled(Labels { name, attributes, ..stored.labels_or_blank() });
            Ok(array.inheriting_units(&coordinate.attributes, &self.name))
        })
    }
}

impl Labels {
    /// Forgets the bounds or the grid mapping of this name.
    pub(super) fn drop_ancillary(&mut self, name: &str) {
        for coordinate in &mut self.coordinates {
            coordinate.bounds.take_if(|bounds| bounds.name == name);
        }
        if let Some(setting) = &mut self.setting {
            Arc::make_mut(setting).grid_mappings.remove(name);
        }
    }
}

impl Built {
    pub(super) fn setting(&self) -> Option<&Arc<Setting>> {
        self.labels.as_ref()?.setting.as_ref()
    }
}
