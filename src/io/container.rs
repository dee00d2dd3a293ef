//! What the formats that hold named arrays share: choosing an array, and limits.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::attributes::Attributes;
use super::input::{Format, malformed};
use super::{ArrayInfo, Source, Variable};
use crate::types::{Error, ErrorKind, Result};

/// The largest chunk that is decoded whole, which is also the largest that HDF5 1.x can write.
#[cfg(any(feature = "zarr", feature = "hdf5", feature = "libhdf5", feature = "tiff"))]
const MAX_CHUNK_BYTES: u64 = 1 << 32;
/// The most memory that one list of text may take.
pub(super) const MAX_TEXT_BYTES: usize = 64 << 20;
/// The most names that one message lists.
const MAX_NAMES_SHOWN: usize = 40;
/// The CF attributes whose words name arrays that describe the data rather than hold it.
pub(super) const ANCILLARY_LINKS: [&str; 4] =
    ["coordinates", "bounds", "climatology", "grid_mapping"];

/// One array of a container.
pub(super) struct Member {
    pub(super) entry: ArrayInfo,
    pub(super) attributes: Attributes,
}

/// A file or directory of arrays, each named by a path with no slash at either end.
pub(super) trait Container {
    /// The container's path, as messages show it.
    fn name(&self) -> &str;

    /// Every array, in any order.
    fn members(&self) -> Result<Vec<Member>>;

    /// Opens one array, if there is one of that name.
    fn array(&self, name: &str) -> Result<Option<(Arc<dyn Source>, Attributes)>>;

    /// An array's dimension names, as in [`ArrayInfo`].
    fn dimensions(&self, name: &str) -> Result<Vec<String>> {
        let member = self.members()?.into_iter().find(|member| member.entry.name == name);
        Ok(member.map(|member| member.entry.dimensions).unwrap_or_default())
    }

    /// The paths of the groups, in any order.
    #[cfg(feature = "cli")]
    fn groups(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The attributes of a group, which is the root if `group` is empty.
    fn group_attributes(&self, _group: &str) -> Result<Attributes> {
        Ok(Attributes::default())
    }

    /// The values of the array of that name, if there is one and it is a list of text.
    fn strings(&self, _name: &str) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// The stored bytes of an array for which [`members`](Self::members) leaves them out as slow
    /// to find.
    fn measure(&self, _name: &str) -> Option<u64> {
        None
    }
}

pub(super) fn find(container: &dyn Container, name: &str) -> Result<Option<Variable>> {
    let Some((source, attributes)) = container.array(name)? else { return Ok(None) };
    Ok(Some(Variable { source, attributes, dimensions: container.dimensions(name)? }))
}

impl<C: Container> Format for C {
    fn open(&self, name: &str) -> Result<Variable> {
        match contain_panic(self.name(), || find(self, name))? {
            Some(variable) => Ok(variable),
            None => Err(choice_error(self, format!("no array is named {name:?}"), self.list()?)),
        }
    }

    fn list(&self) -> Result<Vec<ArrayInfo>> {
        Ok(sorted_members(self)?.into_iter().map(|member| member.entry).collect())
    }

    fn container(&self) -> Option<&dyn Container> {
        Some(self)
    }
}

/// An array's name in messages.
pub(super) fn full_name(container: &str, array: &str) -> String {
    if array.is_empty() { container.into() } else { format!("{container}::{array}") }
}

/// The bytes in a chunk that is decoded whole, unless it is absurd. The error is a cause.
#[cfg(any(feature = "zarr", feature = "hdf5", feature = "libhdf5", feature = "tiff"))]
pub(super) fn chunk_bytes(chunk: &[usize], element_size: usize) -> Result<usize, String> {
    use crate::types::{Tuple, volume};

    match volume(chunk).saturating_mul(element_size) {
        0 => Err(format!("chunks of shape {} are empty", Tuple(chunk))),
        bytes if bytes as u64 <= MAX_CHUNK_BYTES => Ok(bytes),
        _ => Err(format!("chunks of shape {} are past the limit of 4 GiB", Tuple(chunk))),
    }
}

/// Runs another crate's parser or codec, which a corrupt `subject` might make panic.
pub(super) fn contain_panic<T>(
    subject: impl Display,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|payload| Err(malformed(subject, Error::panicked("its reader", &*payload))))
}

fn sorted_members(container: &dyn Container) -> Result<Vec<Member>> {
    let mut members = contain_panic(container.name(), || container.members())?;
    members.sort_by(|a, b| a.entry.name.cmp(&b.entry.name));
    Ok(members)
}

/// The names of the arrays that these attributes say describe their own.
pub(super) fn ancillary_names(attributes: &Attributes) -> impl Iterator<Item = &str> {
    ANCILLARY_LINKS.iter().flat_map(|link| attributes.linked(link))
}

pub(super) fn only_data_array(container: &dyn Container) -> Result<String> {
    let members = sorted_members(container)?;
    let mut ancillary = HashSet::new();
    for Member { entry, attributes } in &members {
        let group = entry.name.rsplit_once('/').map_or("", |(group, _)| group);
        let names = ancillary_names(attributes).chain(entry.dimensions.iter().map(String::as_str));
        ancillary.extend(names.map(|name| (group, name)));
    }
    let holds_data = |member: &&Member| {
        let name = member.entry.name.as_str();
        members.len() == 1 || !ancillary.contains(&name.rsplit_once('/').unwrap_or(("", name)))
    };
    if let [only] = members.iter().filter(holds_data).collect::<Vec<_>>()[..] {
        return Ok(only.entry.name.clone());
    }
    let problem =
        if members.is_empty() { "nothing to open" } else { "name one array, as in PATH::NAME" };
    let entries = members.into_iter().map(|member| member.entry).collect();
    Err(choice_error(container, problem.into(), entries))
}

fn choice_error(container: &dyn Container, problem: String, entries: Vec<ArrayInfo>) -> Error {
    let names: Vec<&str> = entries.iter().take(MAX_NAMES_SHOWN).map(|e| e.name.as_str()).collect();
    let held = match (&names[..], entries.len() - names.len()) {
        ([], _) => "no arrays".into(),
        ([""], _) => "one array, with no name".into(),
        (_, 0) => names.join(", "),
        (_, more) => format!("{} and {more} more", names.join(", ")),
    };
    Error::new(ErrorKind::Value, format_args!("{}: {problem}; it holds {held}", container.name()))
}
