//! The named arrays of one group.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use super::reader::{Entry, Reader};
use super::{Attribute, DynArray, OpenOptions};
use crate::io::{ArrayInfo, Attributes, TextSpec, split_group};
use crate::types::{ErrorKind, Origin, Result};

/// Named arrays that are opened and saved together, with the attributes of their group.
///
/// Coordinates belong to the arrays that they label, and are saved once.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let one = LazyArray::<f64>::ones([2, 2]);
/// let wind = Dataset::new().with("u", &one * 3.0).with("v", &one * 4.0);
/// let speed = wind.get("u").hypot(wind.get("v"));
/// # #[cfg(feature = "zarr")] {
/// wind.with("speed", speed).save(folder.join("wind.zarr")).compute()?;
///
/// let stored = Dataset::open(folder.join("wind.zarr"))?;
/// assert_eq!(stored.get("speed").cast::<f64>().mean().compute()?, 5.0);
/// # }
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Dataset {
    pub(super) arrays: BTreeMap<String, DynArray>,
    /// Lists of text that label none of the arrays.
    pub(super) texts: Vec<TextSpec>,
    pub(super) attributes: Attributes,
    /// Whether it was opened, so that it has the attributes of its group already.
    pub(super) is_from_file: bool,
}

impl Dataset {
    /// A dataset with no arrays.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the root group of a file, or `PATH::GROUP`. An array that cannot be read holds its
    /// error, so that saving cannot lose it silently. See [`OpenOptions::open_dataset`].
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open_dataset(path)
    }

    /// The names of the arrays in order, without those of their coordinates.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.arrays.keys().map(String::as_str)
    }

    /// The array or the coordinate of this name. If there is none, the result holds an error.
    #[track_caller]
    pub fn get(&self, name: &str) -> DynArray {
        let at = Origin::here("get");
        let has_it = |array: &&DynArray| array.coordinate_names().contains(&name);
        let coordinate = || Some(self.arrays.values().find(has_it)?.coordinate(name));
        let array = self.arrays.get(name).map(|it| it.then(|it| Ok(it.with_inherited_units(name))));
        array.or_else(coordinate).unwrap_or_else(|| {
            let names = Vec::from_iter(self.names()).join(", ");
            let cause = format!("no array is named {name:?}; the dataset holds {names}");
            DynArray::new(Err(at.error(ErrorKind::Value, cause)))
        })
    }

    /// This dataset with an array added or replaced.
    pub fn with(&self, name: &str, array: impl Into<DynArray>) -> Self {
        let mut dataset = self.clone();
        dataset.arrays.insert(name.into(), array.into().with_name(name));
        dataset
    }

    /// This dataset without the array of this name.
    pub fn without(&self, name: &str) -> Self {
        let mut dataset = self.map(|array| {
            array.relabelled(|_, labels| {
                labels.drop_ancillary(name);
                Ok(())
            })
        });
        dataset.arrays.remove(name);
        dataset.texts.retain(|text| text.name != name);
        dataset
    }

    /// This dataset with `change` applied to each array.
    pub fn map(&self, mut change: impl FnMut(&DynArray) -> DynArray) -> Self {
        let mut dataset = self.clone();
        dataset.arrays.values_mut().for_each(|array| *array = change(array));
        dataset
    }

    /// The attributes of the group.
    pub fn attributes(&self) -> BTreeMap<String, Attribute> {
        Attribute::all(&self.attributes)
    }

    /// This dataset with an attribute of the group added or replaced.
    pub fn with_attribute(&self, name: &str, value: impl Into<Attribute>) -> Self {
        let mut dataset = self.clone();
        dataset.attributes.0.insert(name.into(), value.into().stored());
        dataset
    }

    /// The arrays of `group` as they are stored. With `may_be_empty`, there need be none.
    pub(super) fn read(
        reader: &mut Reader,
        group: &str,
        may_be_empty: bool,
        at: Origin,
    ) -> Result<Self> {
        let entries = reader.catalog.list().map_err(|error| error.at(at))?;
        let mut dataset = Self { is_from_file: true, ..Self::new() };
        for ArrayInfo { name: path, shape, .. } in &entries {
            let (parent, name) = split_group(path);
            if parent != group || name.is_empty() {
                continue;
            }
            let array = match reader.entry(path) {
                Some(Entry::Numbers(array)) => Ok(reader.with_coordinates(array, group)),
                Some(Entry::Texts { dimension, values }) => {
                    let dimension = if dimension.is_empty() { name.into() } else { dimension };
                    dataset.texts.push(TextSpec {
                        name: name.into(),
                        dimension,
                        values: values.to_vec(),
                    });
                    continue;
                }
                Some(Entry::Unreadable(error)) if shape.is_empty() => {
                    reader.grid_mapping(path).ok_or(error)
                }
                Some(Entry::Unreadable(error)) => Err(error),
                None => reader.array(path),
            };
            dataset.arrays.insert(name.into(), DynArray::new(array));
        }
        if dataset.arrays.is_empty() && dataset.texts.is_empty() && !may_be_empty {
            let groups = BTreeSet::from_iter(entries.iter().map(|it| split_group(&it.name).0));
            let cause = format!("the group {group:?} has no named arrays; the file has {groups:?}");
            return Err(at.error(ErrorKind::Value, cause));
        }
        dataset.attributes = reader.catalog.group_attributes(group).map_err(|it| it.at(at))?;
        dataset.leave_out_coordinates();
        Ok(dataset)
    }

    /// Those that only label each other stay.
    fn leave_out_coordinates(&mut self) {
        let labelling = |counts: &dyn Fn(&str) -> bool| -> BTreeSet<String> {
            let owners = self.arrays.iter().filter(|(name, _)| counts(name));
            owners.flat_map(|(_, array)| array.coordinate_names()).map(String::from).collect()
        };
        let any = labelling(&|_| true);
        let coordinates = labelling(&|name| !any.contains(name));
        self.arrays.retain(|name, _| !coordinates.contains(name));
        self.texts.retain(|text| !coordinates.contains(&text.name));
    }

    /// Whether both have arrays and lists of text of the same names.
    pub(super) fn has_members_of(&self, other: &Self) -> bool {
        let key = |text: &TextSpec| (text.name.clone(), text.dimension.clone());
        self.names().eq(other.names()) && self.texts.iter().map(key).eq(other.texts.iter().map(key))
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Dataset ")?;
        f.debug_map().entries(&self.arrays).finish()
    }
}
