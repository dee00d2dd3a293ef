//! Arrays in files, with their missing values and packing undone as xarray undoes them.

use std::path::Path;

use super::dynamic::Built;
use super::{DynArray, LazyArray};
use crate::graph::Node;
use crate::io::{self, Access, Packing, Stored};
use crate::types::{Element, Grid, Origin, Result};

/// How to open a stored array: `OpenOptions::new().dataset("t2m").raw(true).open("era5.nc")`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    dataset: Option<String>,
    raw: bool,
}

impl OpenOptions {
    /// The options of [`DynArray::open`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the array within its file. The path is then taken as it is, with no `::` in it.
    pub fn dataset(mut self, name: impl Into<String>) -> Self {
        self.dataset = Some(name.into());
        self
    }

    /// Gives the stored numbers, without applying `scale_factor`, `add_offset`, `_Unsigned`,
    /// `_FillValue` or `missing_value`.
    pub fn raw(mut self, raw: bool) -> Self {
        self.raw = raw;
        self
    }

    /// Reads the array's metadata, and none of its elements.
    #[track_caller]
    pub fn open(&self, path: impl AsRef<Path>) -> Result<DynArray> {
        let at = Origin::here("open");
        let (file, dataset) = match &self.dataset {
            Some(name) => (path.as_ref().into(), Some(name.clone())),
            None => io::split_dataset(path.as_ref()),
        };
        let Stored { source, packing } =
            io::open(&file, dataset.as_deref()).map_err(|error| error.at(at))?;
        let info = source.info();
        let one_chunk = info.chunk.iter().zip(&info.shape).all(|(chunk, len)| chunk >= len);
        let grid = match info.access {
            Access::Ranges { .. } if one_chunk => Grid::open(info.shape.len()),
            _ => Grid::regular(&info.shape, &info.chunk),
        };
        let stored = DynArray(Ok(Built::new(Node::source(source, at)?, grid)));
        Ok(if self.raw { stored } else { unpack(stored, &packing, at) })
    }
}

#[track_caller]
fn unpack(mut stored: DynArray, packing: &Packing, at: Origin) -> DynArray {
    if let Some(dtype) = packing.reinterpret {
        stored = stored.converted(dtype, at);
    }
    let mut values = stored.converted(packing.dtype, at);
    if let Some(scale) = packing.scale {
        values = values * scale;
    }
    if let Some(offset) = packing.offset {
        values = values + offset;
    }
    for missing in &packing.missing {
        values = stored.equal(missing.number()).if_else(f64::NAN, values);
    }
    values
}

impl DynArray {
    /// Opens a Zarr, HDF5, NetCDF-4 or `.npy` array. `"era5.nc::t2m"` names one in a file that has
    /// several. Missing values become NaN and packed ones are unpacked; see [`OpenOptions`].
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
