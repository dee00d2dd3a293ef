//! Arrays and tables in files: what the engine asks of a format, and one folder a format.

mod attributes;
#[cfg(any(feature = "zarr", feature = "tables"))]
mod behind;
mod catalog;
mod container;
mod contents;
#[cfg(feature = "cluster")]
pub(crate) mod depot;
mod document;
mod encoding;
mod handles;
#[cfg(feature = "hdf5")]
mod hdf5;
#[cfg(any(feature = "zarr", feature = "hdf5"))]
mod inflate;
mod input;
#[cfg(any(feature = "zarr", feature = "hdf5"))]
mod joint;
#[cfg(feature = "libhdf5")]
mod libhdf5;
mod mosaic;
mod netcdf;
mod npy;
#[cfg(feature = "npz")]
mod npz;
mod os;
mod output;
mod packing;
mod pattern;
mod plain;
pub(crate) mod remote;
#[cfg(feature = "tables")]
pub(crate) mod rows;
mod runs;
mod sink;
mod source;
pub(crate) mod spill;
mod staging;
mod temporary;
#[cfg(test)]
mod tests;
#[cfg(feature = "tiff")]
mod tiff;
mod traffic;
pub(crate) mod wait;
#[cfg(feature = "zarr")]
mod zarr;

pub use input::{ArrayInfo, list_arrays};
pub use output::Codec;

pub(crate) use attributes::{Attribute, Attributes};
pub(crate) use catalog::{Catalog, Variable, in_group, split_group};
pub(crate) use contents::{ArraySpec, Contents, Form, Placement, TextSpec};
pub(crate) use document::Document;
pub(crate) use input::split_dataset;
#[cfg(feature = "libhdf5")]
pub(crate) use libhdf5::HeldDataset;
pub(crate) use mosaic::read_box;
pub(crate) use output::{WriteOptions, targets};
pub(crate) use packing::Packing;
pub(crate) use pattern::matching;
pub(crate) use sink::{Sink, Target, TargetInfo};
pub(crate) use source::{Access, Loaded, Source, SourceInfo};
#[cfg(feature = "cluster")]
pub(crate) use temporary::default_folder as default_spill_folder;
pub(crate) use temporary::{TemporaryArray, TemporaryFile};
pub(crate) use traffic::Traffic;
