//! What one save puts into a file: arrays, with their names and attributes.

use super::attributes::Attributes;
use crate::types::{DType, Dims};

/// The arrays of one group, which are published together or not at all.
#[derive(Clone, Debug)]
pub(crate) struct Contents {
    pub(crate) form: Form,
    /// The group's path inside the file, with no slash at either end.
    pub(crate) group: String,
    pub(crate) attributes: Attributes,
    /// At least one.
    pub(crate) arrays: Vec<ArraySpec>,
    /// One-dimensional coordinates of text, which the format writes by itself.
    pub(crate) texts: Vec<TextSpec>,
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
    /// Inside the group. Empty for a bare array that exists.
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
