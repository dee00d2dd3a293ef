//! What one save puts into a file: arrays, with their names and attributes.

use super::attributes::Attributes;
use crate::types::{DType, Dims};

/// The arrays of one group and of any groups inside it, which are published together or not at all.
#[derive(Clone, Debug)]
pub(crate) struct Contents {
    pub(crate) form: Form,
    /// The group's path inside the file, with no slash at either end.
    pub(crate) group: String,
    pub(crate) attributes: Attributes,
    /// The groups inside it, by their paths from it, each after those around it.
    #[cfg_attr(
        not(any(feature = "zarr", feature = "hdf5")),
        expect(dead_code, reason = ".npy has no groups")
    )]
    pub(crate) subgroups: Vec<(String, Attributes)>,
    /// At least one.
    pub(crate) arrays: Vec<ArraySpec>,
    /// One-dimensional coordinates of text, which the format writes by itself. In an append,
    /// each is the whole of a list that grows.
    pub(crate) texts: Vec<TextSpec>,
}

impl Contents {
    /// The subgroup that holds the array at `path`, or else the empty path, and its name there.
    #[cfg(any(feature = "zarr", feature = "hdf5"))]
    pub(super) fn locate<'a>(&self, path: &'a str) -> (&'a str, &'a str) {
        let is_known = |(group, _): &(&str, &str)| self.subgroups.iter().any(|it| it.0 == *group);
        path.rsplit_once('/').filter(is_known).unwrap_or(("", path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// One array is the whole output. A format that needs a name uses the array's.
    Bare,
    /// The group is the whole output.
    Group,
    /// The arrays join a file that may exist, and whose other arrays stay, as with `PATH::NAME`.
    Members,
}

#[derive(Clone, Debug)]
pub(crate) struct ArraySpec {
    /// The path from the group. Empty for a bare array that exists.
    pub(crate) name: String,
    /// Of what is written now.
    pub(crate) shape: Dims,
    pub(crate) dtype: DType,
    /// Wanted for a new array; an existing one keeps its own.
    pub(crate) chunk: Dims,
    /// Empty, or one name an axis, itself empty for an axis that has none.
    pub(crate) dimensions: Vec<String>,
    pub(crate) attributes: Attributes,
    /// Whether it describes the other arrays rather than holds data.
    pub(crate) is_coordinate: bool,
    pub(crate) placement: Placement,
}

#[derive(Clone, Debug)]
pub(crate) struct TextSpec {
    pub(crate) name: String,
    pub(crate) dimension: String,
    pub(crate) values: Vec<String>,
}

/// Where the written elements go. The arrays of one save are all placed the same kind of way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    New,
    /// Into an existing array of the same dtype, from this index on.
    Region(Dims),
    /// After the end of an existing array of the same dtype, along this axis.
    Append(usize),
}
