//! Carries out a plan: creates or grows the groups, datasets and dimensions, with no values yet.

use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Group, Hdf5Error, Result};

use super::chunks::Chunks;
use super::metadata::{self, Owner};
use super::plan::{Action, LIST_CHUNK, Plan, Slot};
use super::{references, with_number};
use crate::io::hdf5::dimensions::{BARE_DIMENSION, DIMENSION_ID};
use crate::io::hdf5::read::wide;
use crate::io::hdf5::{join, split};
use crate::io::{ArraySpec, Attribute, Contents, Placement};
use crate::types::{DType, Value};

/// The length to which an axis that is not unlimited may grow, if the chunks can be numbered.
const MAX_LENGTH: u64 = 1 << 40;

/// Gives the dataset of each slot.
pub(super) fn apply(file: &H5File, plan: &Plan, contents: &Contents) -> Result<Vec<Chunks>> {
    let datasets = match contents.arrays[0].placement {
        Placement::New => create(file, plan, contents)?,
        _ => grow(file, plan)?,
    };
    datasets
        .into_iter()
        .zip(&plan.slots)
        .map(|(dataset, slot)| Chunks::new(dataset, slot))
        .collect()
}

fn grow(file: &H5File, plan: &Plan) -> Result<Vec<H5Dataset>> {
    let resized = |path: &str, shape: &[usize]| {
        let dataset = file.dataset(path)?;
        if dataset.shape()? != wide(shape) {
            dataset.set_extent(&wide(shape))?;
        }
        Ok(dataset)
    };
    for (path, &len) in &plan.dimensions {
        resized(path, &[len])?;
    }
    for (path, texts) in &plan.appended {
        file.append_vlen_strings(path, &Vec::from_iter(texts.iter().map(String::as_str)))?;
    }
    plan.slots.iter().map(|slot| resized(&slot.path, &slot.shape)).collect()
}

fn create(file: &H5File, plan: &Plan, contents: &Contents) -> Result<Vec<H5Dataset>> {
    plan.removed.iter().try_for_each(|path| file.delete_link(path))?;
    let (scales, kept) = &plan.kept;
    scales.iter().try_for_each(|scale| references::prune(&file.dataset(scale)?, kept))?;
    if plan.is_netcdf && plan.base.is_none() {
        let properties = concat!("version=2,ndtile=", env!("CARGO_PKG_VERSION"));
        metadata::put(
            Owner::Group(&file.root_group()),
            "_NCProperties",
            &Attribute::Text(properties.into()),
            true,
        )?;
    }
    let group = require_group(file, &plan.group)?;
    metadata::put_all(Owner::Group(&group), &contents.attributes, plan.is_netcdf)?;
    for (path, attributes) in &contents.subgroups {
        let group = require_group(file, &join(&plan.group, path))?;
        metadata::put_all(Owner::Group(&group), attributes, plan.is_netcdf)?;
    }

    // NetCDF's tools expect the record dimension, and no other, to be unlimited.
    let data = plan.slots.iter().zip(&contents.arrays).filter(|(_, array)| !array.is_coordinate);
    let leading: Vec<_> = data.filter_map(|(slot, _)| slot.scales.first()).collect();
    let mut datasets = Vec::new();
    for (slot, array) in plan.slots.iter().zip(&contents.arrays) {
        let is_unlimited =
            !plan.dimensions.contains_key(&slot.path) || leading.contains(&&slot.path);
        datasets.push(create_array(file, plan, slot, array, is_unlimited)?);
    }
    for (path, _, text) in &plan.texts {
        file.create_appendable_vlen_dataset(path, LIST_CHUNK as u64, None)?;
        file.append_vlen_strings(path, &Vec::from_iter(text.values.iter().map(String::as_str)))?;
    }
    for (id, (path, &len)) in (plan.next_id..=i32::MAX).zip(&plan.dimensions) {
        let (scale, name) = match file.dataset(path) {
            Err(Hdf5Error::NotFound(_)) => {
                let (shape, chunk) = ([len as u64], [LIST_CHUNK as u64]);
                let limits = limits(plan, &shape, &chunk, leading.contains(&path));
                let builder = file.new_dataset::<f32>().shape(shape).chunk(&chunk);
                (builder.max_shape(&limits).create(path)?, format!("{BARE_DIMENSION}.{len:10}"))
            }
            found => (found?, split(path).1.into()),
        };
        scale.set_scale(Some(&name))?;
        if plan.is_netcdf {
            scale.new_attr::<i32>().shape(()).create(DIMENSION_ID)?.write_numeric(&id)?;
        }
    }
    let of_arrays = plan.slots.iter().map(|slot| (&slot.path, &slot.scales[..]));
    let of_texts = plan.texts.iter().map(|(path, scale, _)| (path, std::slice::from_ref(scale)));
    for (path, scales) in of_arrays.chain(of_texts) {
        for (axis, scale) in scales.iter().enumerate().filter(|(_, scale)| *scale != path) {
            file.dataset(path)?.attach_scale(axis, &file.dataset(scale)?)?;
        }
    }
    Ok(datasets)
}

fn create_array(
    file: &H5File,
    plan: &Plan,
    slot: &Slot,
    array: &ArraySpec,
    is_unlimited: bool,
) -> Result<H5Dataset> {
    let Action::Create(pipeline) = &slot.action else { return file.dataset(&slot.path) };
    let (mut attributes, mut fill) = (array.attributes.clone(), None);
    // NetCDF wants it in the array's own dtype, and in the dataset's properties too.
    if let [given] = *attributes.numbers("_FillValue") {
        let own = Value::new(given.number(), slot.dtype);
        if own.number().to_f64().total_cmp(&given.number().to_f64()).is_eq() {
            attributes.0.insert("_FillValue".into(), Attribute::Numbers(vec![own]));
            fill = Some(own);
        }
    }
    let is_bool = slot.dtype == DType::Bool;
    if is_bool && plan.is_netcdf {
        // NetCDF has no such type. This is xarray's convention.
        attributes.0.insert("dtype".into(), Attribute::Text("bool".into()));
    }
    let datatype = match slot.dtype {
        DType::Bool if !plan.is_netcdf => DatatypeMessage::bool_type(),
        dtype => with_number!(dtype, T => <T as rust_hdf5::H5Type>::hdf5_type()),
    };
    let mut builder = file.new_dataset::<u8>().datatype(datatype);
    if let Some(fill) = fill {
        builder = builder.fill_value_bytes(fill.bytes());
    }
    let (shape, chunk) = (wide(&slot.shape), slot.info.chunk.as_deref().map(wide));
    let dataset = match chunk {
        None => builder.scalar(),
        Some(chunk) => {
            if !pipeline.filters.is_empty() {
                builder = builder.filter_pipeline(pipeline.clone());
            }
            builder
                .max_shape(&limits(plan, &shape, &chunk, is_unlimited))
                .shape(shape)
                .chunk(&chunk)
        }
    }
    .create(&slot.path)?;
    metadata::put_all(Owner::Dataset(&dataset), &attributes, plan.is_netcdf)?;
    Ok(dataset)
}

/// How far each axis may grow. rust-hdf5 stores an encoded chunk by a 64-bit number, which allows
/// one unlimited axis, so the others share the bits that are left.
fn limits(plan: &Plan, shape: &[u64], chunk: &[u64], is_unlimited: bool) -> Vec<Option<u64>> {
    // The indexes of HDF5 1.10 set aside an entry for every chunk that a finite limit allows.
    if plan.superblock > Some(2) {
        return (0..shape.len())
            .map(|axis| (axis > 0).then(|| shape[axis].max(chunk[axis])))
            .collect();
    }
    let counts: Vec<u64> =
        shape.iter().zip(chunk).map(|(len, n)| len.div_ceil(*n).max(1)).collect();
    let spare_bits = counts.iter().product::<u64>().leading_zeros().saturating_sub(2);
    let factor = 1 << (spare_bits as usize / shape.len());
    let limit = |axis: usize| {
        let room = (counts[axis] * factor).saturating_mul(chunk[axis]);
        Some(room.min(MAX_LENGTH).max(shape[axis])).filter(|_| axis > 0 || !is_unlimited)
    };
    (0..shape.len()).map(limit).collect()
}

fn require_group(file: &H5File, path: &str) -> Result<H5Group> {
    let mut steps = path.split('/').filter(|step| !step.is_empty());
    steps.try_fold(file.root_group(), |parent, step| match parent.group(step) {
        Err(Hdf5Error::NotFound(_)) => parent.create_group(step),
        found => found,
    })
}
