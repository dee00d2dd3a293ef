//! Arrays in files, with their missing values and packing undone as xarray undoes them.

use std::path::{Path, PathBuf};

use super::files::{self, Joining};
use super::packing::unpack;
use super::reader::Reader;
use super::{AxisId, Dataset, DynArray, LazyArray};
use crate::io;
use crate::types::{Element, ErrorKind, Origin, Result};

/// How to open stored arrays.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// for day in 1..=3 {
///     LazyArray::<f32>::ones([4, 5]).save(folder.join(format!("day{day}.npy"))).compute()?;
/// }
/// let days = ndtile::OpenOptions::new().stack(0).open(folder.join("day*.npy"))?;
/// assert_eq!(days.shape()?, [3, 4, 5]);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    dataset: Option<String>,
    form: Form,
    strict: bool,
    joining: Joining,
    /// Whether a group with no arrays opens, for the sake of its attributes.
    opens_empty: bool,
}

/// Which numbers an opened array has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Form {
    #[default]
    Unpacked,
    Raw,
    /// Raw, unless it joins files that are packed in different ways.
    #[cfg(feature = "cli")]
    Faithful,
}

/// A file, and the array or group that is wanted of it.
pub(super) type Place = (PathBuf, Option<String>);

impl OpenOptions {
    /// The options of [`DynArray::open`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the array or group within its file. The path is then taken to have no `::` in it.
    pub fn dataset(mut self, name: impl Into<String>) -> Self {
        self.dataset = Some(name.into());
        self
    }

    /// Gives the stored numbers, without applying `scale_factor`, `add_offset`, `_Unsigned`,
    /// `_FillValue` or `missing_value`. Those stay among the attributes.
    pub fn raw(mut self, raw: bool) -> Self {
        self.form = if raw { Form::Raw } else { Form::Unpacked };
        self
    }

    /// Keeps the stored numbers wherever one packing describes them all.
    #[cfg(feature = "cli")]
    pub(crate) fn faithful(mut self) -> Self {
        self.form = Form::Faithful;
        self
    }

    /// These options for the group `name` of a tree, which may hold no array.
    #[cfg(feature = "cli")]
    pub(crate) fn group(&self, name: &str) -> Self {
        Self { opens_empty: true, ..self.clone().dataset(name) }
    }

    /// Makes it an error to read a chunk that was never written, which otherwise holds the fill
    /// value.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Joins many files along an axis that they have. By default they join along the first, unless
    /// they all have the same coordinate there, which is an error. TIFF files stack by default.
    pub fn concatenate(mut self, axis: impl Into<AxisId>) -> Self {
        (self.joining.axis, self.joining.stacks) = (Some(axis.into()), false);
        self
    }

    /// Joins many files along a new axis, as [`DynArray::stack`] does.
    pub fn stack(mut self, axis: impl Into<AxisId>) -> Self {
        (self.joining.axis, self.joining.stacks) = (Some(axis.into()), true);
        self
    }

    /// Orders many files by their coordinate along the joined axis, where they must not overlap.
    pub fn by_coordinate(mut self, by_coordinate: bool) -> Self {
        self.joining.by_coordinate = by_coordinate;
        self
    }

    /// Opens an array, and reads none of its elements. A path that does not exist and has `*`, `?`
    /// or `[` in it is a pattern, whose matches are joined in natural order: `9.nc` before `10.nc`.
    #[track_caller]
    pub fn open(&self, path: impl AsRef<Path>) -> Result<DynArray> {
        self.open_all([path])
    }

    /// Opens the arrays of these files or patterns as one, in the order given.
    #[track_caller]
    pub fn open_all(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<DynArray> {
        let at = Origin::here("open");
        let paths = Vec::from_iter(paths);
        let places = self.places(&paths, at)?;
        let opened = files::open_each(&places, |(file, name)| {
            let mut reader = Reader::open(file, self.strict, at)?;
            let name = name.clone().map_or_else(|| reader.catalog.only_array(), Ok);
            let name = name.map_err(|error| error.at(at))?;
            let array = reader.array(&name)?.with_inherited_units(io::split_group(&name).1);
            Ok((self.formed(DynArray::new(Ok(array)), at).into_built()?, reader.catalog.is_image()))
        })?;
        let (pieces, are_images): (Vec<_>, Vec<_>) = opened.into_iter().unzip();
        let mut joining = self.joining.clone();
        // The rank does not depend on how many files a pattern matches.
        let are_many = || pieces.len() > 1 || !io::split_dataset(paths[0].as_ref()).0.exists();
        if joining.axis.is_none() && !are_images.contains(&false) && are_many() {
            (joining.axis, joining.stacks) = (Some(0.into()), true);
        }
        let order = joining.order(&pieces, &places, at)?;
        joining.join(&pieces, &places, &order, self.form, at).map(|it| DynArray::new(Ok(it)))
    }

    /// Opens the arrays of one group: the root, unless `PATH::GROUP` or
    /// [`dataset`](Self::dataset) names another. The path may be a pattern.
    #[track_caller]
    pub fn open_dataset(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        let at = Origin::here("open");
        let places = self.places([path], at)?;
        let groups = files::open_each(&places, |(file, group)| {
            let mut reader = Reader::open(file, self.strict, at)?;
            let dataset =
                Dataset::read(&mut reader, group.as_deref().unwrap_or(""), self.opens_empty, at)?;
            Ok(dataset.map(|array| self.formed(array.clone(), at)))
        })?;
        self.joining.join_datasets(groups, &places, self.form, at)
    }

    fn formed(&self, stored: DynArray, at: Origin) -> DynArray {
        if self.form == Form::Unpacked { unpack(&stored, at) } else { stored }
    }

    /// At least one.
    pub(crate) fn places(
        &self,
        paths: impl IntoIterator<Item: AsRef<Path>>,
        at: Origin,
    ) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        for path in paths {
            let (pattern, name) = match &self.dataset {
                Some(name) => (path.as_ref().into(), Some(name.clone())),
                None => io::split_dataset(path.as_ref()),
            };
            let name = name.map(|it| it.trim_matches('/').to_owned()).filter(|it| !it.is_empty());
            let files = io::matching(pattern).map_err(|error| error.at(at))?;
            let member = name.as_deref().unwrap_or("");
            files.iter().for_each(|file| crate::journal::opens(&file.join(member)));
            places.extend(files.into_iter().map(|file| (file, name.clone())));
        }
        match places.is_empty() {
            true => Err(at.error(ErrorKind::Value, "the list of files is empty")),
            false => Ok(places),
        }
    }
}

impl DynArray {
    /// Opens a stored array with its labels. `"era5.nc::t2m"` names one in a file that has several,
    /// and `"era5/*.nc::t2m"` joins many files. Missing values become NaN and packed ones are
    /// unpacked; see [`OpenOptions`].
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }
}

impl<T: Element> LazyArray<T> {
    /// [`DynArray::open`], refusing an array whose values `T` cannot all hold.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::holding(&DynArray::open(path)?, "DynArray::open(..)?", Origin::here("open"))
    }
}
