//! Picks the format of an output from its extension, or from the content that it joins.

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ArraySpec, Contents, Form, Placement, Sink, Target, TargetInfo};
use super::{npy, os, remote, staging};
use crate::journal;
use crate::types::{Dims, Error, ErrorKind, Result, Tuple, check_shape};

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

#[derive(Clone, Copy)]
enum Format {
    Npy,
    Zarr,
    Hdf5,
}

/// A target of a job.
struct Located(Arc<dyn Target>, PathBuf);

impl Target for Located {
    fn info(&self) -> &TargetInfo {
        self.0.info()
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.1)
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        self.0.begin()
    }

    fn join(&self, ticket: &[u8]) -> Result<Option<Box<dyn Sink>>> {
        self.0.join(ticket)
    }
}

/// Describes an output, with a target for each of its arrays. It writes nothing of its own.
pub(crate) fn targets(
    path: &Path,
    contents: &Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    let targets = describe(path, contents, options)?;
    if journal::role().is_none() {
        return Ok(targets);
    }
    let locate = |(target, array): (Arc<dyn Target>, &ArraySpec)| {
        // A new member of a Zarr store leaves the others as they are.
        let is_apart =
            contents.form == Form::Members && array.placement == Placement::New && !path.is_file();
        let own = if is_apart { path.join(&contents.group).join(&array.name) } else { path.into() };
        Arc::new(Located(target, own)) as Arc<dyn Target>
    };
    Ok(targets.into_iter().zip(&contents.arrays).map(locate).collect())
}

fn describe(
    path: &Path,
    contents: &Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    for ArraySpec { shape, chunk, .. } in &contents.arrays {
        check_shape(shape)?;
        if chunk.len() != shape.len() {
            let (chunk, shape) = (Tuple(chunk), Tuple(shape));
            let cause = format!("chunks of shape {chunk} do not fit an array of shape {shape}");
            return Err(refusal(ErrorKind::Shape, remote::shown(path), cause));
        }
    }
    if remote::is_url(path) {
        #[cfg(feature = "remote")]
        return super::zarr::remote_targets(path, contents, options);
        #[cfg(not(feature = "remote"))]
        return Err(remote::compiled_out(path));
    }
    staging::recover(path);
    let joins = contents.form == Form::Members || contents.arrays[0].placement != Placement::New;
    let existing = if joins { Format::of_content(path) } else { None };
    match existing.or_else(|| Format::of_extension(path)) {
        Some(Format::Npy) => npy::targets(path, contents, options),
        #[cfg(feature = "zarr")]
        Some(Format::Zarr) => super::zarr::targets(path, contents, options),
        #[cfg(not(feature = "zarr"))]
        Some(Format::Zarr) => Err(super::input::compiled_out(path, "zarr")),
        #[cfg(feature = "hdf5")]
        Some(Format::Hdf5) => {
            let has =
                |extension| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
            super::hdf5::targets(path, contents, options, has("nc") || has("nc4"))
        }
        #[cfg(not(feature = "hdf5"))]
        Some(Format::Hdf5) => Err(super::input::compiled_out(path, "hdf5")),
        None => {
            let cause = "the name of an output must end in .zarr, .h5, .nc or .npy";
            Err(refusal(ErrorKind::Value, path.display(), cause))
        }
    }
}

impl Format {
    fn of_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Some(Self::Npy),
            "zarr" => Some(Self::Zarr),
            "h5" | "hdf5" | "he5" | "nc" | "nc4" => Some(Self::Hdf5),
            _ => None,
        }
    }

    /// The only format that an existing path could be. Its writer checks that it is.
    fn of_content(path: &Path) -> Option<Self> {
        if !path.is_file() {
            return path.is_dir().then_some(Self::Zarr);
        }
        let mut magic = [0; npy::MAGIC.len()];
        os::read_at(&File::open(path).ok()?, &mut magic, 0).ok()?;
        Some(if magic == npy::MAGIC { Self::Npy } else { Self::Hdf5 })
    }
}

/// Why `subject` cannot be written as asked.
pub(super) fn refusal(kind: ErrorKind, subject: impl Display, cause: impl Display) -> Error {
    Error::new(kind, format_args!("{subject}: {cause}"))
}

/// Where `array` goes in the existing array `subject`, and the shape which that then has.
pub(super) fn place(
    subject: &str,
    array: &ArraySpec,
    dtype: &str,
    shape: &[usize],
) -> Result<(Dims, Dims)> {
    if dtype != array.dtype.name() {
        let cause = format!("cannot write {} into an array of {dtype}", array.dtype);
        return Err(refusal(ErrorKind::DType, subject, cause));
    }
    let (rank, new, old) = (shape.len(), Tuple(&array.shape), Tuple(shape));
    let (mut offset, mut grown) = (Dims::from_elem(0, rank), Dims::from_slice(shape));
    let misfit = |cause: String| Err(refusal(ErrorKind::Shape, subject, cause));
    match &array.placement {
        Placement::New => {}
        Placement::Region(start) => {
            let fits = |axis: usize| start[axis].saturating_add(array.shape[axis]) <= shape[axis];
            if start.len() != rank || array.shape.len() != rank || !(0..rank).all(fits) {
                let start = Tuple(start);
                return misfit(format!("a region of shape {new} at {start} does not fit in {old}"));
            }
            offset = start.clone();
        }
        &Placement::Append(along) => {
            let agrees = |axis: usize| axis == along || array.shape[axis] == shape[axis];
            if along >= rank || array.shape.len() != rank || !(0..rank).all(agrees) {
                return misfit(format!("cannot append shape {new} to {old} along axis {along}"));
            }
            offset[along] = shape[along];
            grown[along] = shape[along].saturating_add(array.shape[along]);
        }
    }
    check_shape(&grown).map(|()| (offset, grown))
}
