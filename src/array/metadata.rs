//! Reading and setting an array's name, dimension names, coordinates and attributes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::labels::Labels;
use super::table::methods;
use super::{DynArray, LazyArray};
use crate::io;
use crate::types::{DType, Dims, Element, ErrorKind, Number, Origin, Result, Tuple, Value};

/// The value of an attribute. Strings, numbers and vectors of them convert into it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// A string.
    Text(String),
    /// A list of strings.
    Texts(Vec<String>),
    /// One number or a list of them, with the dtype that they are stored in.
    Numbers(Vec<Number>, DType),
    /// Any other value that Zarr can hold, as JSON.
    Json(String),
}

impl Attribute {
    pub(super) fn all(attributes: &io::Attributes) -> BTreeMap<String, Self> {
        let public = |stored: &io::Attribute| match stored.clone() {
            io::Attribute::Text(text) => Self::Text(text),
            io::Attribute::Texts(texts) => Self::Texts(texts),
            io::Attribute::Json(json) => Self::Json(json),
            io::Attribute::Numbers(values) => {
                let dtype = values.iter().map(|value| value.dtype()).reduce(DType::promote);
                Self::Numbers(
                    values.into_iter().map(Value::number).collect(),
                    dtype.unwrap_or(DType::F64),
                )
            }
        };
        attributes.0.iter().map(|(name, value)| (name.clone(), public(value))).collect()
    }

    pub(super) fn stored(self) -> io::Attribute {
        match self {
            Self::Text(text) => io::Attribute::Text(text),
            Self::Texts(texts) => io::Attribute::Texts(texts),
            Self::Json(json) => io::Attribute::Json(json),
            Self::Numbers(numbers, dtype) => io::Attribute::Numbers(
                numbers.into_iter().map(|it| Value::new(it, dtype)).collect(),
            ),
        }
    }
}

macro_rules! attributes {
    ($([$($generics:tt)*] $type:ty: |$from:ident| $attribute:expr;)*) => {$(
        impl<$($generics)*> From<$type> for Attribute {
            fn from($from: $type) -> Self {
                $attribute
            }
        }
    )*};
}

attributes! {
    [] &str: |text| Self::Text(text.into());
    [] String: |text| Self::Text(text);
    [] Vec<String>: |texts| Self::Texts(texts);
    [T: Element] T: |number| vec![number].into();
    [T: Element] Vec<T>: |list| Self::Numbers(list.into_iter().map(Number::of).collect(), T::DTYPE);
}

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The values alone, so that they combine with others by position.
    fn drop_labels<Element>() -> T { x.then(|x| x.bare().into_built()) }
    /// Sets the name under which the array is saved in a group.
    fn with_name<Element>(name: &str) -> T {
        x.relabelled(|_, labels| {
            labels.name = Some(name.into());
            Ok(())
        })
    }
    /// Names or renames every axis. A coordinate that is named after its axis is renamed with it,
    /// and an empty name leaves an axis with no name and no coordinates.
    fn with_dimensions<Element>(names: impl IntoIterator<Item: AsRef<str>>) -> T {
        let names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
        x.relabelled(|_, labels| labels.rename(names, at))
    }
    /// Adds or replaces a coordinate, which keeps the attributes of `values`. It lies along the
    /// dimensions that `values` names, or else along the dimension `name`. A scalar lies along none.
    fn with_coordinate<Element>(name: &str, values: impl Into<DynArray>) -> T {
        let values = values.into();
        x.relabelled(|x, labels| {
            let axes = x.axes_for(name, values.built()?, at)?;
            labels.set(Coordinate::of_numbers(name, axes, &values));
            Ok(())
        })
    }
    /// Adds or replaces the coordinate of the dimension `name`, as one string a position.
    fn with_text_coordinate<Element>(name: &str, values: impl IntoIterator<Item: AsRef<str>>) -> T {
        let texts: Arc<[_]> = values.into_iter().map(|text| text.as_ref().to_owned()).collect();
        x.relabelled(|x, labels| {
            let axes = x.axes_for(name, DynArray::zeros([texts.len()], DType::U8).built()?, at)?;
            labels.set(Coordinate::of_texts(name, axes[0], texts));
            Ok(())
        })
    }
    /// Removes a coordinate, if there is one of this name.
    fn drop_coordinate<Element>(name: &str) -> T {
        x.relabelled(|_, labels| {
            labels.coordinates.retain(|coordinate| coordinate.name != name);
            Ok(())
        })
    }
    /// Adds or replaces an attribute.
    fn with_attribute<Element>(name: &str, value: impl Into<Attribute>) -> T {
        x.relabelled(|_, labels| {
            Arc::make_mut(&mut labels.attributes).0.insert(name.into(), value.into().stored());
            Ok(())
        })
    }
    /// Removes an attribute, if there is one of this name.
    fn drop_attribute<Element>(name: &str) -> T {
        x.relabelled(|_, labels| {
            Arc::make_mut(&mut labels.attributes).0.remove(name);
            Ok(())
        })
    }
}}

/// Each row gives a method of `DynArray` and of `LazyArray`.
macro_rules! getters {
    (|$x:ident| $($(#[$meta:meta])* fn $name:ident($($arg:ident)?) -> $type:ty $logic:block)*) => {
        impl DynArray {$(
            $(#[$meta])*
            #[track_caller]
            pub fn $name(&self $(, $arg: &str)?) -> $type {
                let $x = self;
                $logic
            }
        )*}

        impl<T: Element> LazyArray<T> {$(
            $(#[$meta])*
            #[track_caller]
            pub fn $name(&self $(, $arg: &str)?) -> $type {
                self.0.$name($($arg)?)
            }
        )*}
    };
}

getters! { |x|
    /// The name that the array has in its file, or was given.
    fn name() -> Option<&str> { x.built().ok()?.labels.as_ref()?.name.as_deref() }
    /// One name an axis, itself empty for an axis that has none. The list is empty if none has.
    fn dimensions() -> &[String] { x.built().map_or(&[], Built::dimensions) }
    /// The names of the coordinates.
    fn coordinate_names() -> Vec<&str> {
        x.built().into_iter().flat_map(Built::coordinates).map(|it| it.name.as_str()).collect()
    }
    /// A coordinate of numbers, with its dimensions and attributes. Times are counts of its `units`.
    fn coordinate(name) -> DynArray {
        let at = Origin::here("coordinate");
        x.then(|x| {
            let coordinate = x.coordinate(name, at)?;
            if coordinate.table.is_some() {
                return Err(at.error(ErrorKind::DType, format!("the coordinate {name:?} is text")));
            }
            let dimensions = x.labels_or_blank().dimensions_of(coordinate);
            let values = coordinate.unpacked(at).with_dimensions(dimensions).with_name(name);
            // It labels its own axis, so that it cannot meet an array with other labels unnoticed.
            values.relabelled(|own, labels| {
                labels.set(Coordinate { axes: (0..own.rank()).collect(), ..coordinate.clone() });
                Ok(())
            }).into_built()
        })
    }
    /// The values of a coordinate of text.
    fn text_coordinate(name) -> Result<Vec<String>> {
        let at = Origin::here("text_coordinate");
        let texts = x.built()?.coordinate(name, at)?.texts()?;
        texts.ok_or_else(|| at.error(ErrorKind::DType, format!("the coordinate {name:?} is not text")))
    }
    /// The attributes by name.
    fn attributes() -> BTreeMap<String, Attribute> {
        x.built().map(|x| Attribute::all(x.attributes())).unwrap_or_default()
    }
}

impl DynArray {
    pub(super) fn relabelled(
        &self,
        change: impl FnOnce(&Built, &mut Labels) -> Result<()>,
    ) -> Self {
        self.then(|x| {
            let mut labels = x.labels_or_blank();
            change(x, &mut labels)?;
            Ok(x.clone().labelled(labels))
        })
    }
}

impl Built {
    pub(super) fn coordinate(&self, name: &str, at: Origin) -> Result<&Coordinate> {
        self.coordinates().iter().find(|coordinate| coordinate.name == name).ok_or_else(|| {
            let names = Vec::from_iter(self.coordinates().iter().map(|it| &it.name));
            let cause = format!("no coordinate is named {name:?}; the array has {}", Tuple(&names));
            at.error(ErrorKind::Value, cause)
        })
    }

    /// The axes along which `values` would lie as the coordinate `name`.
    fn axes_for(&self, name: &str, values: &Built, at: Origin) -> Result<Dims> {
        let axes: Dims = match values.dimensions() {
            [] if values.rank() == 0 && !self.dimensions().iter().any(|it| it == name) => {
                Dims::new()
            }
            [] => Dims::from_elem(self.axis(&name.into(), at)?, 1),
            names => {
                names.iter().map(|it| self.axis(&it.as_str().into(), at)).collect::<Result<_>>()?
            }
        };
        let shape: Dims = axes.iter().map(|&axis| self.node.shape[axis]).collect();
        if shape != values.node.shape {
            let (wanted, given) = (Tuple(&shape), Tuple(&values.node.shape));
            let cause = format!("the coordinate {name:?} needs shape {wanted}, not {given}");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        Ok(axes)
    }
}

impl Labels {
    fn set(&mut self, coordinate: Coordinate) {
        self.coordinates.retain(|old| old.name != coordinate.name);
        self.coordinates.push(coordinate);
    }

    fn rename(&mut self, names: Vec<String>, at: Origin) -> Result<()> {
        let repeats = |axis: usize| !names[axis].is_empty() && names[..axis].contains(&names[axis]);
        if names.len() != self.dimensions.len() || (0..names.len()).any(repeats) {
            let (names, rank) = (Tuple(&names), self.dimensions.len());
            let cause = format!("{names} are not {rank} different names, one an axis");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        for mut coordinate in std::mem::take(&mut self.coordinates) {
            if let [axis] = coordinate.axes[..]
                && coordinate.name == self.dimensions[axis]
            {
                coordinate.name.clone_from(&names[axis]);
            } else if names.contains(&coordinate.name) && coordinate.axes.is_empty() {
                continue;
            }
            if coordinate.axes.iter().all(|&axis| !names[axis].is_empty()) {
                self.set(coordinate);
            }
        }
        self.dimensions = names;
        Ok(())
    }
}
