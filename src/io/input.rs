//! Tells a file's format from its content, and opens or lists its arrays.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::container::{Container, contain_panic};
use super::{Variable, netcdf, npy, os, remote};
use crate::types::{Error, ErrorKind, Result};

pub(super) const HDF5_SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";
/// Stands in for the signature while a file is changed in place.
pub(super) const HDF5_MARK: [u8; 8] = *b"\x89NDT\r\n\x1a\n";
/// The first bytes of TIFF and of BigTIFF, in each byte order.
const TIFF_MAGICS: [&[u8]; 4] = [b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"];

/// What a file says of one array, which need not be one that ndtile can read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ArrayInfo {
    /// The path inside the file; empty for a bare array.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The stored dtype, by NumPy's name where it has one.
    pub dtype: String,
    /// `None` for a contiguous array; the inner chunk for a sharded one.
    pub chunk: Option<Vec<usize>>,
    /// Empty, or one name an axis, itself empty for an axis that has none.
    pub dimensions: Vec<String>,
    /// In the order in which they were applied.
    pub codecs: Vec<String>,
    /// The bytes that it takes in storage. `None` where that is slow to find: in a remote store,
    /// and for the chunks of an HDF5 file of over 256 MiB.
    pub stored_bytes: Option<u64>,
}

/// A file or directory that holds arrays.
pub(super) trait Format {
    /// Opens the array of this name, which is empty for a bare one.
    fn open(&self, name: &str) -> Result<Variable>;

    /// Every array, sorted by name.
    fn list(&self) -> Result<Vec<ArrayInfo>>;

    /// This file, if its arrays have names and attributes.
    fn container(&self) -> Option<&dyn Container> {
        None
    }

    /// Whether many such files stack along a new axis by default.
    fn is_image(&self) -> bool {
        false
    }
}

/// Describes every array in a Zarr store, an HDF5 file or a `.npy` file, sorted by name.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// LazyArray::<f32>::ones([4, 5]).save(folder.join("x.npy")).compute()?;
/// let arrays = ndtile::list_arrays(folder.join("x.npy"))?;
/// assert_eq!(arrays[0].shape, [4, 5]);
/// # Ok::<(), ndtile::Error>(())
/// ```
pub fn list_arrays(path: impl AsRef<Path>) -> Result<Vec<ArrayInfo>> {
    crate::journal::opens(path.as_ref());
    let (path, format) = (path.as_ref(), detect(path.as_ref(), false)?);
    let mut entries = format.list()?;
    for entry in entries.iter_mut().filter(|entry| entry.stored_bytes.is_none()) {
        entry.stored_bytes = match format.container() {
            _ if path.is_dir() => directory_bytes(&path.join(&entry.name)).ok(),
            Some(file) => contain_panic(file.name(), || Ok(file.measure(&entry.name)))?,
            None => None,
        };
    }
    Ok(entries)
}

/// The lengths of the files under `path`. Links to directories are not followed.
fn directory_bytes(path: &Path) -> io::Result<u64> {
    let (mut bytes, mut pending) = (0u64, vec![path.to_owned()]);
    while let Some(directory) = pending.pop() {
        for child in fs::read_dir(directory)? {
            let child = child?;
            match child.file_type()?.is_dir() {
                true => pending.push(child.path()),
                false => bytes = bytes.saturating_add(fs::metadata(child.path())?.len()),
            }
        }
    }
    Ok(bytes)
}

/// Splits `PATH::DATASET` at the first `::` that follows an existing path, or else at the first.
/// A path that exists as written is left whole.
pub(crate) fn split_dataset(path: &Path) -> (PathBuf, Option<String>) {
    let text = path.to_str().filter(|text| text.contains("::") && !path.exists()).unwrap_or("");
    // A URL's host may be an IPv6 address, in brackets.
    let start =
        text.find(']').filter(|_| remote::is_url(path) && text.contains("://[")).unwrap_or(0);
    let places = || text.match_indices("::").map(|(at, _)| at).filter(|&at| at >= start);
    let cuts = || places().map(|at| (&text[..at], &text[at + 2..]));
    match cuts().find(|(file, _)| Path::new(file).exists()).or_else(|| cuts().next()) {
        Some((file, dataset)) => (file.into(), Some(dataset.into())),
        None => (path.into(), None),
    }
}

/// An error in the content of `subject`, which is a file or a part of one.
pub(super) fn malformed(subject: impl Display, cause: impl Display) -> Error {
    Error::new(ErrorKind::Format, format_args!("{subject}: {cause}"))
}

/// A failed read of `subject`, in which `InvalidData` and `UnexpectedEof` blame the content.
pub(super) fn read_error(subject: impl Display, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::InvalidData => malformed(subject, error),
        io::ErrorKind::UnexpectedEof => malformed(subject, "truncated"),
        io::ErrorKind::Interrupted => Error::new(ErrorKind::Cancelled, error),
        _ => Error::io(subject, error),
    }
}

/// Bad content, for a caller that knows the place to pass to [`read_error`].
pub(super) fn invalid(cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

/// The error for a format whose Cargo feature is off.
#[cfg(any(
    not(all(feature = "zarr", feature = "hdf5", feature = "npz", feature = "tiff")),
    not(feature = "remote"),
    all(feature = "tables", not(feature = "sqlite"))
))]
pub(super) fn compiled_out(path: &Path, feature: &str) -> Error {
    malformed(remote::shown(path), format_args!("ndtile was built without its `{feature}` feature"))
}

/// With `strict`, a chunk that was never written is an error.
#[cfg_attr(
    not(any(feature = "zarr", feature = "hdf5")),
    expect(unused_variables, reason = "only these have chunks")
)]
pub(super) fn detect(path: &Path, strict: bool) -> Result<Box<dyn Format>> {
    if remote::is_url(path) {
        #[cfg(feature = "remote")]
        return Ok(Box::new(super::zarr::Hierarchy::new(path, strict)?));
        #[cfg(not(feature = "remote"))]
        return Err(remote::compiled_out(path));
    }
    let failed = |error| Error::io(path.display(), error);
    let refuse = |cause| Err(malformed(path.display(), cause));
    super::staging::recover(path);
    let metadata = fs::metadata(path).map_err(failed)?;
    if metadata.is_dir() {
        #[cfg(feature = "zarr")]
        return Ok(Box::new(super::zarr::Hierarchy::new(path, strict)?));
        #[cfg(not(feature = "zarr"))]
        return Err(compiled_out(path, "zarr"));
    }
    if !metadata.is_file() {
        // Opening a pipe would wait for a writer.
        return refuse("not a regular file or a directory");
    }
    let file = File::open(path).map_err(failed)?;
    let starts = |offset: u64, magic: &[u8]| {
        let mut found = vec![0; magic.len()];
        match os::read_at(&file, &mut found, offset) {
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(failed(error)),
            read => Ok(read.is_ok() && found == magic),
        }
    };
    if starts(0, npy::MAGIC)? {
        return Ok(Box::new(npy::NpyFile::new(path)?));
    }
    for magic in netcdf::MAGICS {
        if starts(0, magic)? {
            return Ok(Box::new(netcdf::ClassicFile::new(path)?));
        }
    }
    if starts(0, b"PK\x03\x04")? {
        #[cfg(feature = "npz")]
        return Ok(Box::new(super::npz::NpzFile::new(path)?));
        #[cfg(not(feature = "npz"))]
        return Err(compiled_out(path, "npz"));
    }
    for magic in TIFF_MAGICS {
        if starts(0, magic)? {
            #[cfg(feature = "tiff")]
            return Ok(Box::new(super::tiff::TiffFile::new(path)?));
            #[cfg(not(feature = "tiff"))]
            return Err(compiled_out(path, "tiff"));
        }
    }
    if hdf5_signature(&file).map_err(failed)?.is_some() {
        #[cfg(feature = "hdf5")]
        return Ok(Box::new(super::hdf5::Hdf5File::new(path, strict)?));
        #[cfg(not(feature = "hdf5"))]
        return Err(compiled_out(path, "hdf5"));
    }
    refuse("not a Zarr, HDF5, NetCDF, TIFF, .npy or .npz file")
}

/// Where a file has HDF5's signature or its mark, and which.
pub(super) fn hdf5_signature(file: &File) -> io::Result<Option<(u64, [u8; 8])>> {
    let (bytes, mut found) = (file.metadata()?.len(), [0; HDF5_SIGNATURE.len()]);
    // A user block of 512 bytes, or a larger power of two, may come before it.
    let offsets = std::iter::once(0).chain((9..63).map(|power| 1 << power));
    for offset in offsets.take_while(|&offset| offset + HDF5_SIGNATURE.len() as u64 <= bytes) {
        os::read_at(file, &mut found, offset)?;
        if matches!(found, HDF5_SIGNATURE | HDF5_MARK) {
            return Ok(Some((offset, found)));
        }
    }
    Ok(None)
}
