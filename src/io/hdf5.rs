//! HDF5 and NetCDF-4, read through rust-hdf5, which lets many threads decode at once.

mod datatype;
mod file;
mod read;

pub(super) use file::Hdf5File;
