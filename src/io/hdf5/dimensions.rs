//! Names the axes of a dataset, by NetCDF-4's conventions and by HDF5's dimension scales.

use rust_hdf5::H5Dataset;

use super::attributes::text;
use super::file::Hdf5File;
use super::read::hdf5_error;
use super::split;
use crate::types::Result;

/// How the `NAME` of a dataset begins if it stands for a dimension and holds no values.
pub(super) const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";
/// How NetCDF's readers and writers begin the name of a dimension that has none.
pub(super) const UNNAMED: &str = "phony_dim_";
/// Comes before the name of a variable that is named as a dimension but is not its coordinate.
pub(super) const NOT_COORDINATE: &str = "_nc4_non_coord_";
/// The attribute in which NetCDF-4 numbers a dimension.
pub(super) const DIMENSION_ID: &str = "_Netcdf4Dimid";

pub(super) fn is_bare(dataset: &H5Dataset) -> bool {
    text(dataset, "NAME").is_some_and(|name| name.starts_with(BARE_DIMENSION))
}

pub(super) fn is_scale(dataset: &H5Dataset) -> bool {
    text(dataset, "CLASS").is_some_and(|class| class == "DIMENSION_SCALE")
}

/// The numbers in one of NetCDF-4's own attributes.
pub(super) fn ids(dataset: &H5Dataset, attribute: &str) -> Vec<i32> {
    dataset.attr(attribute).and_then(|found| found.read_numeric_as()).unwrap_or_default()
}

/// The path of the scale of each axis of the dataset at `path`. A scale is its own.
pub(super) fn scales(file: &Hdf5File, path: &str) -> Result<Vec<Option<String>>> {
    let failed = |error| hdf5_error(&file.version().name, error);
    let opened = file.opened()?;
    let dataset = opened.file.dataset(path).map_err(failed)?;
    let rank = dataset.ndims().map_err(failed)?;
    let mut scales = Vec::new();
    if let Ok(list) = dataset.attr("DIMENSION_LIST").and_then(|list| list.read_raw()) {
        let addresses = file.raw()?.scales(&list).map_err(|error| failed(error.into()))?;
        let paths = &file.objects()?.paths;
        scales.extend(addresses.iter().map(|address| paths.get(&(*address)?).cloned()));
    } else if is_scale(&dataset) && rank == 1 {
        scales.push(Some(path.into()));
    } else if is_scale(&dataset) {
        // A scale can have no scales, so NetCDF-4 lists its dimensions by number.
        let others = opened.file.dataset_names().map_err(failed)?;
        for id in ids(&dataset, "_Netcdf4Coordinates") {
            let has_id = |other: H5Dataset| is_scale(&other) && ids(&other, DIMENSION_ID) == [id];
            let found = others.iter().find(|other| opened.file.dataset(other).is_ok_and(has_id));
            scales.push(found.cloned());
        }
    }
    scales.resize(rank, None);
    Ok(scales)
}

/// The name of each axis: that of its scale, or else its label. Empty if none has one.
pub(super) fn names(file: &Hdf5File, path: &str, dataset: &H5Dataset) -> Result<Vec<String>> {
    let labels = dataset.attr("DIMENSION_LABELS").and_then(|labels| labels.read_strings_lossy());
    let labels = labels.unwrap_or_default();
    let name = |(axis, scale): (usize, Option<String>)| match scale.as_deref().map(split) {
        Some((_, name)) if !name.starts_with(UNNAMED) => name.into(),
        _ => labels.get(axis).cloned().unwrap_or_default(),
    };
    let names: Vec<String> = scales(file, path)?.into_iter().enumerate().map(name).collect();
    Ok(if names.iter().all(String::is_empty) { Vec::new() } else { names })
}
