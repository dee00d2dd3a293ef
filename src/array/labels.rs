//! What a handle knows beyond its values, and what views and reductions make of that.
//!
//! An array with nothing to say has no `Labels`, and then no operation pays for them.

use std::sync::Arc;

use super::DynArray;
use super::ancillary::Setting;
use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::packing::PACKING_ATTRIBUTES;
use crate::io::Attributes;
use crate::types::{AxisSet, IndexMap, Origin};

#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub(super) name: Option<String>,
    /// One an axis, empty for an axis that has no name. No other name comes twice.
    pub(super) dimensions: Vec<String>,
    /// They lie along named axes only, and no two share a name.
    pub(super) coordinates: Vec<Coordinate>,
    pub(super) attributes: Arc<Attributes>,
    pub(super) setting: Option<Arc<Setting>>,
}

impl Labels {
    pub(super) fn blank(rank: usize) -> Self {
        Self { dimensions: vec![String::new(); rank], ..Self::default() }
    }

    pub(super) fn has_dimensions(&self) -> bool {
        self.dimensions.iter().any(|name| !name.is_empty())
    }

    pub(super) fn coordinate(&self, name: &str) -> Option<&Coordinate> {
        self.coordinates.iter().find(|coordinate| coordinate.name == name)
    }

    pub(super) fn dimensions_of(&self, coordinate: &Coordinate) -> Vec<String> {
        coordinate.axes.iter().map(|&axis| self.dimensions[axis].clone()).collect()
    }

    /// The labels of a view. A coordinate along an axis that is indexed away loses that axis.
    pub(super) fn view(&self, map: &IndexMap, shape: &[usize], at: Origin) -> Self {
        let name = |axis| map.follower(axis).map(|(under, _)| self.dimensions[under].clone());
        Self {
            name: self.name.clone(),
            dimensions: (0..shape.len()).map(|axis| name(axis).unwrap_or_default()).collect(),
            coordinates: self.coordinates.iter().map(|it| it.view(map, shape, at)).collect(),
            attributes: self.attributes.clone(),
            setting: self.setting.clone(),
        }
    }

    /// Leaves out the coordinates that lie along any of `axes`.
    pub(crate) fn without_coordinates(mut self, axes: AxisSet) -> Self {
        self.coordinates.retain(|it| !it.axes.iter().any(|&axis| axes.contains(axis)));
        self
    }

    /// The labels of values that arithmetic made of these.
    pub(crate) fn after_arithmetic(mut self) -> Self {
        // The cosine of a latitude is not the coordinate of its axis.
        self.name.take_if(|name| self.dimensions.contains(name));
        self.without_attributes(|name| name == "units" || states_range(name)).without_packing()
    }

    /// The labels of values that are no longer the stored numbers.
    pub(super) fn without_packing(self) -> Self {
        self.without_attributes(|name| PACKING_ATTRIBUTES.contains(&name))
    }

    pub(super) fn without_attributes(mut self, goes: impl Fn(&str) -> bool) -> Self {
        if self.attributes.0.keys().any(|name| goes(name)) {
            Arc::make_mut(&mut self.attributes).0.retain(|name, _| !goes(name));
        }
        self
    }
}

/// Whether the attribute of this name bounds the values.
pub(super) fn states_range(name: &str) -> bool {
    name.starts_with("valid_") || name == "actual_range"
}

impl Built {
    pub(crate) fn labelled(mut self, labels: impl Into<Option<Labels>>) -> Self {
        let says_something = |labels: &Labels| {
            labels.name.is_some()
                || labels.has_dimensions()
                || !labels.coordinates.is_empty()
                || !labels.attributes.0.is_empty()
                || labels.setting.is_some()
        };
        self.labels = labels.into().filter(says_something).map(Arc::new);
        self
    }

    /// A copy of the labels, if there are any.
    pub(crate) fn own_labels(&self) -> Option<Labels> {
        self.labels.as_deref().cloned()
    }

    pub(super) fn labels_or_blank(&self) -> Labels {
        self.own_labels().unwrap_or_else(|| Labels::blank(self.rank()))
    }

    /// Empty, or one name an axis.
    pub(crate) fn dimensions(&self) -> &[String] {
        self.labels.as_ref().filter(|it| it.has_dimensions()).map_or(&[], |it| &it.dimensions)
    }

    pub(super) fn coordinates(&self) -> &[Coordinate] {
        self.labels.as_ref().map_or(&[], |labels| &labels.coordinates)
    }

    pub(super) fn attributes(&self) -> &Attributes {
        static NONE: Attributes = Attributes(std::collections::BTreeMap::new());
        self.labels.as_ref().map_or(&NONE, |labels| &labels.attributes)
    }

    /// The values alone.
    pub(super) fn bare(&self) -> DynArray {
        DynArray::new(Ok(Self { labels: None, ..self.clone() }))
    }
}
