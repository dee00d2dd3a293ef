//! The datasets of an HDF5 file, with their attributes and NetCDF-4's dimensions.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use rust_hdf5::{H5Attribute, H5Dataset, H5File, Hdf5Error};

use super::datatype;
use super::read::{Hdf5Source, dims, hdf5_error};
use crate::io::attributes::{Attribute, Attributes};
use crate::io::container::{Container, Member, contain_panic, full_name};
use crate::io::{ArrayInfo, Source};
use crate::types::Result;

/// How NetCDF-4 marks a dataset that stands for a dimension and holds no values.
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";
/// The attributes that change the values, and so must not be passed over if they cannot be read.
const PACKING_ATTRIBUTES: [&str; 5] =
    ["_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"];

pub(in crate::io) struct Hdf5File {
    name: String,
    file: H5File,
}

impl Hdf5File {
    pub(in crate::io) fn new(path: &Path, _strict: bool) -> Result<Self> {
        let name = path.display().to_string();
        let file = contain_panic(&name, || {
            H5File::options().best_effort_locking().open(path).map_err(|e| hdf5_error(&name, e))
        })?;
        Ok(Self { name, file })
    }

    fn member(&self, name: &str) -> rust_hdf5::Result<Member> {
        let dataset = self.file.dataset(name)?;
        let entry = ArrayInfo {
            name: name.into(),
            shape: dims(&dataset.shape()?).into_vec(),
            dtype: datatype::name(&dataset.datatype()?),
            chunk: dataset.chunk_dims().map(|chunk| dims(&chunk).into_vec()),
            dimensions: (dataset.attr("DIMENSION_LABELS").and_then(|labels| labels.read_strings()))
                .unwrap_or_default(),
            codecs: dataset.filters()?.iter().map(|filter| filter_name(filter.id)).collect(),
        };
        Ok(Member { entry, attributes: attributes(&dataset)? })
    }
}

impl Container for Hdf5File {
    fn name(&self) -> &str {
        &self.name
    }

    fn members(&self) -> Result<Vec<Member>> {
        let names = self.file.dataset_names().map_err(|error| hdf5_error(&self.name, error))?;
        let describe = |name: &String| self.member(name).unwrap_or_else(|_| unreadable(name));
        let mut members: Vec<Member> = names.iter().map(describe).collect();
        name_dimensions(&mut members);
        members.retain(|member| !is_bare_dimension(&member.attributes));
        Ok(members)
    }

    fn array(&self, name: &str) -> Result<Option<(Arc<dyn Source>, Attributes)>> {
        let full_name = full_name(&self.name, name);
        let dataset = match self.file.dataset(name) {
            Err(Hdf5Error::NotFound(_)) => return Ok(None),
            opened => opened.map_err(|error| hdf5_error(&full_name, error))?,
        };
        let attributes = attributes(&dataset).map_err(|error| hdf5_error(&full_name, error))?;
        if is_bare_dimension(&attributes) {
            return Ok(None);
        }
        Ok(Some((Arc::new(Hdf5Source::new(full_name, dataset)?), attributes)))
    }
}

/// Stands for a dataset that rust-hdf5 cannot describe. Opening it gives the reason.
fn unreadable(name: &str) -> Member {
    let entry = ArrayInfo {
        name: name.into(),
        shape: Vec::new(),
        dtype: "unknown".into(),
        chunk: None,
        dimensions: Vec::new(),
        codecs: Vec::new(),
    };
    Member { entry, attributes: Attributes(BTreeMap::new()) }
}

fn is_bare_dimension(attributes: &Attributes) -> bool {
    attributes.text("NAME").is_some_and(|name| name.starts_with(BARE_DIMENSION))
}

/// Names axes by NetCDF-4's dimension numbers, since rust-hdf5 cannot follow `DIMENSION_LIST`.
fn name_dimensions(members: &mut [Member]) {
    let scale_name = |member: &Member| {
        let is_scale = member.attributes.text("CLASS") == Some("DIMENSION_SCALE");
        member.entry.name.rsplit('/').next().filter(|_| is_scale).map(String::from)
    };
    let numbered = |member: &Member| {
        Some((*member.attributes.numbers("_Netcdf4Dimid").first()?, scale_name(member)?))
    };
    let names: HashMap<_, _> = members.iter().filter_map(numbered).collect();
    for member in members {
        let numbers = member.attributes.numbers("_Netcdf4Coordinates");
        let by_number = numbers.iter().map(|n| names.get(n).cloned().unwrap_or_default()).collect();
        let labels = std::mem::take(&mut member.entry.dimensions);
        let candidates: [Vec<String>; 3] = [by_number, Vec::from_iter(scale_name(member)), labels];
        let fits = |names: &Vec<String>| names.len() == member.entry.shape.len();
        member.entry.dimensions = candidates.into_iter().find(fits).unwrap_or_default();
    }
}

fn attributes(dataset: &H5Dataset) -> rust_hdf5::Result<Attributes> {
    let mut found = BTreeMap::new();
    for name in dataset.attr_names()? {
        match dataset.attr(&name).and_then(|attribute| convert(&attribute)) {
            Ok(Some(attribute)) => drop(found.insert(name, attribute)),
            Err(error) if PACKING_ATTRIBUTES.contains(&name.as_str()) => return Err(error),
            _ => {}
        }
    }
    Ok(Attributes(found))
}

fn convert(attribute: &H5Attribute) -> rust_hdf5::Result<Option<Attribute>> {
    let datatype = attribute.datatype()?;
    if datatype::name(&datatype) == "string" {
        return Ok(Some(Attribute::Text(attribute.read_strings_lossy()?.join(" "))));
    }
    let Some(encoding) = datatype::stored_encoding(&datatype) else { return Ok(None) };
    let stored = attribute.read_raw()?;
    let values = stored.chunks_exact(encoding.size()).map(|element| encoding.value(element));
    Ok(Some(Attribute::Numbers(values.collect())))
}

/// The names of the filters in the HDF Group's register, with h5py's `gzip` for deflate.
fn filter_name(id: u16) -> String {
    let name = match id {
        1 => "gzip",
        2 => "shuffle",
        3 => "fletcher32",
        4 => "szip",
        5 => "nbit",
        6 => "scaleoffset",
        307 => "bzip2",
        32000 => "lzf",
        32001 => "blosc",
        32004 => "lz4",
        32008 => "bitshuffle",
        32013 => "zfp",
        32015 => "zstd",
        32026 => "blosc2",
        _ => return format!("filter {id}"),
    };
    name.into()
}
