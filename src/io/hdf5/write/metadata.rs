//! Writes attributes as h5py does, or as NetCDF-4 does.

use rust_hdf5::{DatatypeMessage, H5Dataset, H5Group, HBool, Result};

use super::with_number;
use crate::io::hdf5::attributes::BOOKKEEPING;
use crate::io::{Attribute, Attributes};
use crate::types::{DType, Value};

#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    Group(&'a H5Group),
    Dataset(&'a H5Dataset),
}

pub(super) fn put_all(owner: Owner, attributes: &Attributes, is_netcdf: bool) -> Result<()> {
    let mut own = attributes.0.iter().filter(|(name, _)| !BOOKKEEPING.contains(&name.as_str()));
    own.try_for_each(|(name, attribute)| put(owner, name, attribute, is_netcdf))
}

pub(super) fn put(owner: Owner, name: &str, attribute: &Attribute, is_netcdf: bool) -> Result<()> {
    match attribute {
        // Text of a fixed length is NetCDF's `char`, which more of its tools read than `string`.
        Attribute::Text(text) | Attribute::Json(text) if is_netcdf && text.is_ascii() => {
            let bytes = if text.is_empty() { vec![0] } else { text.clone().into_bytes() };
            let datatype = DatatypeMessage::fixed_string(bytes.len() as u32);
            match owner {
                Owner::Group(group) => group.set_attr_typed(name, datatype, bytes),
                Owner::Dataset(dataset) => dataset.set_attr_typed(name, datatype, bytes),
            }
        }
        Attribute::Text(text) | Attribute::Json(text) => put_texts(owner, name, &[text], &[]),
        Attribute::Texts(texts) => {
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            put_texts(owner, name, &texts, &[texts.len() as u64])
        }
        Attribute::Numbers(values) => {
            let dtypes = values.iter().map(|value| value.dtype());
            let dtype = dtypes.reduce(DType::promote).unwrap_or(DType::F64);
            let shape =
                if values.len() == 1 && !is_netcdf { &[][..] } else { &[values.len() as u64] };
            if dtype == DType::Bool && !is_netcdf {
                return put_numbers(owner, name, values, shape, |it| {
                    HBool::from(it.number().to::<bool>())
                });
            }
            with_number!(dtype, T => put_numbers(owner, name, values, shape, |it| {
                bytemuck::pod_read_unaligned::<T>(Value::new(it.number(), dtype).bytes())
            }))
        }
    }
}

fn put_texts(owner: Owner, name: &str, texts: &[&str], shape: &[u64]) -> Result<()> {
    match owner {
        Owner::Group(group) => group.set_attr_string_array_nd(name, texts, shape),
        Owner::Dataset(it) => {
            it.new_attr::<()>().shape(shape).create(name)?.write_string_array(texts)
        }
    }
}

fn put_numbers<T: rust_hdf5::H5Type>(
    owner: Owner,
    name: &str,
    values: &[Value],
    shape: &[u64],
    convert: impl Fn(&Value) -> T,
) -> Result<()> {
    let values: Vec<T> = values.iter().map(convert).collect();
    match owner {
        Owner::Group(group) => group.set_attr_array_numeric_nd(name, &values, shape),
        Owner::Dataset(it) => it.new_attr::<T>().shape(shape).create(name)?.write_array(&values),
    }
}
