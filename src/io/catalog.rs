//! An open file whose arrays are looked up by name, with the names and attributes around them.

use std::path::Path;
use std::sync::Arc;

use super::container::{Container, ancillary_names, contain_panic, find, only_data_array};
use super::input::{Format, detect};
use super::{ArrayInfo, Attributes, Source};
use crate::types::Result;

pub(crate) struct Catalog(Box<dyn Format>);

/// An array as it is stored.
pub(crate) struct Variable {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) attributes: Attributes,
    /// As in [`ArrayInfo`].
    pub(crate) dimensions: Vec<String>,
}

impl Catalog {
    /// With `strict`, reading a chunk that was never written is an error.
    pub(crate) fn open(path: &Path, strict: bool) -> Result<Self> {
        detect(path, strict).map(Self)
    }

    /// Every array, sorted by name.
    pub(crate) fn list(&self) -> Result<Vec<ArrayInfo>> {
        self.0.list()
    }

    /// Whether many such files stack along a new axis by default.
    pub(crate) fn is_image(&self) -> bool {
        self.0.is_image()
    }

    /// The path of the only array that holds data. It is empty for a bare array.
    pub(crate) fn only_array(&self) -> Result<String> {
        self.ask(only_data_array)
    }

    /// The array at this path, or an error that lists those that there are.
    pub(crate) fn variable(&self, name: &str) -> Result<Variable> {
        self.0.open(name)
    }

    /// The array at this path, in a format that names its arrays.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Variable>> {
        self.ask(|container| find(container, name))
    }

    /// The dimension names and the values of the array at this path, if it is a list of text.
    pub(crate) fn texts(&self, name: &str) -> Result<Option<(Vec<String>, Vec<String>)>> {
        self.ask(|container| {
            let Some(values) = container.strings(name)? else { return Ok(None) };
            Ok(Some((container.dimensions(name)?, values)))
        })
    }

    /// The attributes of an array that need not be readable.
    pub(crate) fn attributes(&self, name: &str) -> Result<Attributes> {
        self.ask(|container| {
            let member = container.members()?.into_iter().find(|it| it.entry.name == name);
            Ok(member.map(|member| member.attributes).unwrap_or_default())
        })
    }

    /// The paths of the groups, in any order, with those that hold no array.
    #[cfg(feature = "cli")]
    pub(crate) fn groups(&self) -> Result<Vec<String>> {
        self.ask(|container| container.groups())
    }

    pub(crate) fn group_attributes(&self, group: &str) -> Result<Attributes> {
        self.ask(|container| container.group_attributes(group))
    }

    /// A format with no named arrays gives the default.
    fn ask<T: Default>(&self, question: impl FnOnce(&dyn Container) -> Result<T>) -> Result<T> {
        match self.0.container() {
            Some(container) => contain_panic(container.name(), || question(container)),
            None => Ok(T::default()),
        }
    }
}

/// The group of the array at `path`, and its name there.
pub(crate) fn split_group(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The path of the array `name` of `group`.
pub(crate) fn in_group(group: &str, name: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{group}/{name}") }
}

impl Attributes {
    /// The words of the attribute `link`, which name other arrays.
    pub(crate) fn linked(&self, link: &str) -> impl Iterator<Item = &str> {
        self.text(link).into_iter().flat_map(|text| text.split([' ', ':']))
    }

    /// Whether these say that the array `name` describes theirs, as its bounds do.
    pub(crate) fn link_to(&self, name: &str) -> bool {
        ancillary_names(self).any(|linked| linked == name)
    }
}
