//! Picks the format of an output from its extension.

use std::path::Path;
use std::sync::Arc;

use super::{Contents, Target, npy};
use crate::types::{DType, Dims, Error, ErrorKind, Result, Tuple, check_shape};

/// How the chunks of a Zarr output are compressed. A `.npy` file is never compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// Plain bytes with no checksum, so that any part of a chunk can be read alone.
    None,
    /// Blosc with a byte shuffle and LZ4, then a CRC32C checksum: the fastest that compresses.
    #[default]
    BloscLz4,
    /// Zstandard at level 3, then a CRC32C checksum.
    Zstd,
    /// Gzip at level 5, which has a checksum of its own.
    Gzip,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct WriteOptions {
    /// Whether an existing output is replaced, rather than an error.
    pub(crate) overwrite: bool,
    /// `None` leaves the choice to the format.
    pub(crate) codec: Option<Codec>,
    /// Whether a new Zarr output is of version 2.
    pub(crate) zarr_v2: bool,
    /// The shape of the shards of a new Zarr array that holds data.
    pub(crate) shards: Option<Dims>,
}

/// Describes an output, with a target for each of its arrays. It changes no file.
pub(crate) fn targets(
    path: &Path,
    contents: &Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    contents
        .arrays
        .iter()
        .map(|array| target(path, &array.shape, array.dtype, &array.chunk, options))
        .collect()
}

/// Describes an output without touching any file. Formats that have no chunks ignore `chunk`.
pub(super) fn target(
    path: &Path,
    shape: &[usize],
    dtype: DType,
    chunk: &[usize],
    options: &WriteOptions,
) -> Result<Arc<dyn Target>> {
    check_shape(shape)?;
    if chunk.len() != shape.len() {
        let (name, chunk, shape) = (path.display(), Tuple(chunk), Tuple(shape));
        let cause = format!("{name}: chunks of shape {chunk} do not fit an array of shape {shape}");
        return Err(Error::new(ErrorKind::Shape, cause));
    }
    match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "npy" => {
            Ok(Arc::new(npy::NpyTarget::new(path, shape, dtype, options)))
        }
        #[cfg(feature = "zarr")]
        Some(extension) if extension == "zarr" => {
            Ok(Arc::new(super::zarr::ZarrTarget::new(path, shape, dtype, chunk, options)?))
        }
        #[cfg(not(feature = "zarr"))]
        Some(extension) if extension == "zarr" => Err(super::input::compiled_out(path, "zarr")),
        _ => Err(Error::new(
            ErrorKind::Value,
            format_args!("{}: the name of an output must end in .zarr or .npy", path.display()),
        )),
    }
}
