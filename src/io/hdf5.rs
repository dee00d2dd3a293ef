//! HDF5 and NetCDF-4, through rust-hdf5, which lets many threads decode at once.

mod attributes;
mod datatype;
mod dimensions;
mod file;
mod index;
mod journal;
mod links;
mod mosaic;
mod objects;
mod padding;
mod read;
mod write;

pub(super) use file::Hdf5File;
pub(super) use write::targets;

/// The path of `name` in `group`. Paths have no slash at either end, and the root's is empty.
fn join(group: &str, name: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{group}/{name}") }
}

/// The group and the name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
