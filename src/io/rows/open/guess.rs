//! Tells tables from arrays, for a command line that is given only a path.

use std::path::Path;

use super::format::Kind;
use super::paths::list;
use crate::io::input::HDF5_SIGNATURE;
use crate::io::remote::{is_url, shown};
use crate::io::rows::file::InputFile;
use crate::io::{netcdf, npy, split_dataset};

/// Whether `path` is to be opened as a table and not as an array. It looks into one file at most.
pub(crate) fn is_table(path: &Path) -> bool {
    let (path, member) = split_dataset(path);
    let by_name = || Kind::of_name(&shown(&path), member.as_deref()).is_some();
    if is_url(&path) && by_name() {
        return true;
    }
    match list(&path, 1).and_then(|found| found.first().map(|it| it.open()).transpose()) {
        Ok(Some(file)) => {
            !has_array_signature(&file) && Kind::of(&file, member.as_deref()).is_some()
        }
        // A Zarr store lists no file.
        Ok(None) => false,
        // The error will come again, from the reader that the name suggests.
        Err(_) => by_name(),
    }
}

/// Arrays too are sometimes stored under a name such as `.dat`.
fn has_array_signature(file: &InputFile) -> bool {
    let others: [&[u8]; 2] = [npy::MAGIC, &HDF5_SIGNATURE];
    others.into_iter().chain(netcdf::MAGICS).any(|magic| file.head().starts_with(magic))
}
