//! Reads attributes, less those in which HDF5 and NetCDF-4 keep their own books.

use std::collections::BTreeMap;

use rust_hdf5::{H5Attribute, H5Dataset, Result};

use super::datatype;
use crate::io::attributes::{Attribute, Attributes};

/// The attributes that change the values, and so must not be passed over if they cannot be read.
const PACKING: [&str; 5] =
    ["_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"];
pub(super) const BOOKKEEPING: [&str; 7] = [
    "DIMENSION_LABELS",
    "DIMENSION_LIST",
    "REFERENCE_LIST",
    "_NCProperties",
    "_Netcdf4Coordinates",
    "_Netcdf4Dimid",
    "_nc3_strict",
];
/// Bookkeeping on a dimension scale, and the user's own elsewhere.
pub(super) const OF_SCALES: [&str; 2] = ["CLASS", "NAME"];

/// Reads the attributes of these names that are text or numbers.
pub(super) fn read(
    names: Vec<String>,
    open: impl Fn(&str) -> Result<H5Attribute>,
) -> Result<Attributes> {
    let mut found = BTreeMap::new();
    for name in names.into_iter().filter(|name| !BOOKKEEPING.contains(&name.as_str())) {
        match open(&name).and_then(|attribute| convert(&attribute)) {
            Ok(Some(attribute)) => drop(found.insert(name, attribute)),
            Err(error) if PACKING.contains(&name.as_str()) => return Err(error),
            _ => {}
        }
    }
    let mut found = Attributes(found);
    if found.text("CLASS") == Some("DIMENSION_SCALE") {
        found.0.retain(|name, _| !OF_SCALES.contains(&name.as_str()));
    }
    Ok(found)
}

pub(super) fn of(dataset: &H5Dataset) -> Result<Attributes> {
    read(dataset.attr_names()?, |name| dataset.attr(name))
}

pub(super) fn text(dataset: &H5Dataset, name: &str) -> Option<String> {
    dataset.attr(name).ok()?.read_strings_lossy().ok()?.pop()
}

fn convert(attribute: &H5Attribute) -> Result<Option<Attribute>> {
    let datatype = attribute.datatype()?;
    if datatype::name(&datatype) == "string" {
        // NetCDF-4 stores empty text as no element, and does not tell one text from a list of one.
        let mut texts = attribute.read_strings_lossy()?;
        return Ok(Some(match texts.len() {
            0 | 1 => Attribute::Text(texts.pop().unwrap_or_default()),
            _ => Attribute::Texts(texts),
        }));
    }
    let Some(encoding) = datatype::stored_encoding(&datatype) else { return Ok(None) };
    let stored = attribute.read_raw()?;
    let values = stored.chunks_exact(encoding.size()).map(|element| encoding.value(element));
    Ok(Some(Attribute::Numbers(values.collect())))
}
