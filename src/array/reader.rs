//! Turns the arrays of an open file into labelled handles, as they are stored.
//!
//! It reads metadata and text, and no numbers. Arrays that share a coordinate share its node.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::DynArray;
use super::ancillary::{Bounds, PYRAMID_ATTRIBUTES, Setting};
use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::labels::Labels;
use super::time::{BOUNDS_LINKS, is_time_bounded_by};
use crate::graph::Node;
use crate::io::{Access, Attribute, Attributes, Catalog, Variable, in_group, split_group};
use crate::types::{DType, Dims, Error, ErrorKind, Grid, Origin, Result};

pub(super) struct Reader {
    pub(super) catalog: Catalog,
    /// Whether an array leaves out the fill that its format adds after what is stored.
    pub(super) is_unpadded: bool,
    seen: HashMap<String, Option<Entry>>,
    group_attributes: HashMap<String, Attributes>,
    at: Origin,
}

/// An array that may serve as a coordinate.
#[derive(Clone)]
pub(super) enum Entry {
    Numbers(Built),
    Texts { dimension: String, values: Arc<[String]> },
    Unreadable(Error),
}

impl Reader {
    pub(super) fn open(path: &Path, strict: bool, at: Origin) -> Result<Self> {
        let catalog = Catalog::open(path, strict).map_err(|error| error.at(at))?;
        Ok(Self {
            catalog,
            is_unpadded: false,
            seen: HashMap::new(),
            group_attributes: HashMap::new(),
            at,
        })
    }

    /// The array at `path`, with its coordinates.
    pub(super) fn array(&mut self, path: &str) -> Result<Built> {
        let variable = self.catalog.variable(path).map_err(|error| error.at(self.at))?;
        let array = self.handle(path, variable)?;
        Ok(self.with_coordinates(array, split_group(path).0))
    }

    /// The array at `path`, without coordinates.
    pub(super) fn entry(&mut self, path: &str) -> Option<Entry> {
        if let Some(entry) = self.seen.get(path) {
            return entry.clone();
        }
        let found = self.catalog.find(path);
        let entry = match found.and_then(|it| it.map(|it| self.handle(path, it)).transpose()) {
            Ok(array) => array.map(Entry::Numbers),
            Err(error) => Some(match self.catalog.texts(path) {
                Ok(Some((dimensions, values))) => Entry::Texts {
                    dimension: dimensions.into_iter().next().unwrap_or_default(),
                    values: values.into(),
                },
                Ok(None) => Entry::Unreadable(error.at(self.at)),
                Err(error) => Entry::Unreadable(error.at(self.at)),
            }),
        };
        self.seen.insert(path.into(), entry.clone());
        entry
    }

    /// A stand-in for an unreadable scalar that is a CF grid mapping, whose value means nothing.
    pub(super) fn grid_mapping(&self, path: &str) -> Option<Built> {
        let attributes = self.catalog.attributes(path).ok()?;
        attributes.text("grid_mapping_name")?;
        let name = Some(split_group(path).1.into());
        let labels = Labels { name, attributes: attributes.into(), ..Labels::blank(0) };
        Some(DynArray::zeros((), DType::I32).into_built().ok()?.labelled(labels.without_packing()))
    }

    fn handle(&self, path: &str, variable: Variable) -> Result<Built> {
        let Variable { source, attributes, dimensions } = variable;
        let source = source.unpadded().filter(|_| self.is_unpadded).unwrap_or(source);
        let info = source.info();
        if let Err(cause) = attributes.packing(info.dtype) {
            return Err(self.at.error(ErrorKind::Format, format_args!("{}: {cause}", info.name)));
        }
        let one_chunk = info.chunk.iter().zip(&info.shape).all(|(chunk, len)| chunk >= len);
        let grid = match info.access {
            Access::Ranges { .. } if one_chunk => Grid::open(info.shape.len()),
            _ => Grid::regular(&info.shape, &info.chunk),
        };
        let mut labels = Labels::blank(info.shape.len());
        for (axis, name) in dimensions.into_iter().enumerate().take(info.shape.len()) {
            // Of two axes with one name, as in a covariance matrix, the name picks the first.
            if !labels.dimensions.contains(&name) {
                labels.dimensions[axis] = name;
            }
        }
        labels.name = Some(split_group(path).1.to_owned()).filter(|name| !name.is_empty());
        labels.attributes = attributes.into();
        Ok(Built::new(Node::source(source, self.at)?, grid).labelled(labels))
    }

    /// Adds the arrays that are named after its dimensions or listed in its `coordinates`.
    pub(super) fn with_coordinates(&mut self, array: Built, group: &str) -> Built {
        let Some(mut labels) = array.own_labels().filter(|it| it.name.is_some()) else {
            return array;
        };
        let listed = array.attributes().text("coordinates").unwrap_or("").split_whitespace();
        let time = self.scalar_time_bounded_by(&array, group);
        for name in
            array.dimensions().iter().map(String::as_str).chain(listed).chain(time.as_deref())
        {
            if labels.name.as_deref() != Some(name) && labels.coordinate(name).is_none() {
                let entry = self.nearest(group, name);
                labels.coordinates.extend(entry.and_then(|entry| entry.along(name, &array)));
            }
        }
        if matches!(labels.attributes.0.get("coordinates"), Some(Attribute::Text(_))) {
            labels = labels.without_attributes(|name| name == "coordinates");
        }
        for position in 0..labels.coordinates.len() {
            let coordinate = &labels.coordinates[position];
            labels.coordinates[position].bounds =
                self.bounds(coordinate, &labels.dimensions_of(coordinate), group);
        }
        labels.setting = self.setting(&array, group);
        array.labelled(labels)
    }

    fn bounds(&mut self, of: &Coordinate, dimensions: &[String], group: &str) -> Option<Bounds> {
        let name = BOUNDS_LINKS.iter().find_map(|link| of.attributes.text(link))?;
        let Entry::Numbers(array) = self.nearest(group, name)? else { return None };
        Bounds::of(name, &array, dimensions, of.stored.shape().ok()?)
    }

    fn setting(&mut self, array: &Built, group: &str) -> Option<Arc<Setting>> {
        let mut setting = Setting::default();
        for group in enclosing(group) {
            // Attributes that cannot be read are no reason to refuse the array.
            let read = || self.catalog.group_attributes(group).unwrap_or_default();
            for (name, value) in &self.group_attributes.entry(group.into()).or_insert_with(read).0 {
                setting.attributes.0.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        setting.attributes.0.retain(|name, _| !PYRAMID_ATTRIBUTES.contains(&name.as_str()));
        for name in array.attributes().linked("grid_mapping") {
            let mapping = match self.nearest(group, name) {
                Some(Entry::Numbers(mapping)) => Some(mapping).filter(|it| it.rank() == 0),
                Some(_) => enclosing(group).find_map(|it| self.grid_mapping(&in_group(it, name))),
                None => None,
            };
            setting.grid_mappings.extend(mapping.map(|mapping| (name.into(), mapping)));
        }
        (!setting.attributes.0.is_empty() || !setting.grid_mappings.is_empty())
            .then(|| setting.into())
    }

    /// The name of the scalar time whose two ends `array` holds. No dimension leads to it.
    fn scalar_time_bounded_by(&mut self, array: &Built, group: &str) -> Option<String> {
        let name = array.labels.as_ref()?.name.as_deref()?;
        (array.node.shape[..] == [2] && array.attributes().text("units").is_none()).then_some(())?;
        self.catalog.list().ok()?.iter().find_map(|info| {
            let (parent, own) = split_group(&info.name);
            (parent == group && info.shape.is_empty()).then_some(())?;
            let Entry::Numbers(time) = self.entry(&info.name)? else { return None };
            is_time_bounded_by(time.attributes(), name).then(|| own.to_owned())
        })
    }

    /// The array `name` of `group`, or else of the closest group around it.
    fn nearest(&mut self, group: &str, name: &str) -> Option<Entry> {
        (!name.contains('/') && !matches!(name, "" | "." | "..")).then_some(())?;
        enclosing(group).find_map(|group| self.entry(&in_group(group, name)))
    }
}

/// A group and those around it, from the inside out.
fn enclosing(group: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(group), |group| (!group.is_empty()).then(|| split_group(group).0))
}

impl Entry {
    /// This array as a coordinate of its own axes.
    pub(super) fn alone(self, name: &str) -> Coordinate {
        match self {
            Self::Numbers(array) => Coordinate::whole(name, &array),
            Self::Texts { values, .. } => Coordinate::of_texts(name, 0, values),
            Self::Unreadable(error) => {
                Coordinate::of_numbers(name, Dims::new(), &DynArray::new(Err(error)))
            }
        }
    }

    /// This array as a coordinate of `owner`, if it fits. An unreadable one counts only as that of
    /// a dimension, and keeps its error for whatever needs its values.
    fn along(self, name: &str, owner: &Built) -> Option<Coordinate> {
        let axis = |dimension: &str, len: Option<usize>| {
            let dimension = if dimension.is_empty() { name } else { dimension };
            let axis = owner.dimensions().iter().position(|own| own == dimension)?;
            len.is_none_or(|len| len == owner.node.shape[axis]).then_some(axis)
        };
        Some(match self {
            Self::Numbers(array) => {
                let names = array.labels_or_blank().dimensions;
                let axes =
                    names.iter().zip(&array.node.shape).map(|(it, &len)| axis(it, Some(len)));
                let axes: Dims = axes.collect::<Option<_>>()?;
                (1..axes.len()).all(|own| !axes[..own].contains(&axes[own])).then_some(())?;
                Coordinate::of_numbers(name, axes, &DynArray::new(Ok(array)))
            }
            Self::Texts { dimension, values } => {
                Coordinate::of_texts(name, axis(&dimension, Some(values.len()))?, values)
            }
            Self::Unreadable(error) => {
                let axes = Dims::from_elem(axis(name, None)?, 1);
                Coordinate::of_numbers(name, axes, &DynArray::new(Err(error)))
            }
        })
    }
}
