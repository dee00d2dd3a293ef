//! NetCDF-4 variables that are shorter than an unlimited dimension, whose rest reads as fill.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use rust_hdf5::FillValue;

use super::dimensions::{self, DIMENSION_ID};
use super::file::{Hdf5File, Variable};
use super::read::{dims, hdf5_error};
use crate::io::{Attributes, Loaded, Source, SourceInfo};
use crate::types::{
    DType, Dims, Number, Region, Result, Value, check_shape, row_major_strides, volume,
};

/// The length of each unlimited dimension, by the path of its scale: that of its longest variable.
pub(super) fn record_lengths(file: &Hdf5File) -> Result<HashMap<String, usize>> {
    let (opened, mut lengths) = (file.opened()?, HashMap::<String, usize>::new());
    let is_netcdf = opened.file.attr("_NCProperties").is_ok();
    for path in file.dataset_paths()? {
        let Ok(dataset) = opened.file.dataset(&path) else { continue };
        let (Ok(shape), Ok(limits)) = (dataset.shape(), dataset.max_shape()) else { continue };
        if !limits.contains(&None) || dimensions::is_bare(&dataset) {
            continue;
        }
        for (scale, len) in dimensions::scales(file, &path)?.into_iter().zip(dims(&shape)) {
            if let Some(scale) = scale {
                let longest = lengths.entry(scale).or_default();
                *longest = len.max(*longest);
            }
        }
    }
    // Plain HDF5 has scales too, and h5py pads nothing.
    let is_numbered =
        |scale: &str| opened.file.dataset(scale).is_ok_and(|it| it.attr(DIMENSION_ID).is_ok());
    lengths.retain(|scale, _| is_netcdf || is_numbered(scale));
    Ok(lengths)
}

impl Variable {
    /// The shape that NetCDF gives it.
    pub(super) fn padded_shape(&self) -> Result<Dims> {
        let failed = |error| hdf5_error(&self.file.version().name, error);
        let mut shape = dims(&self.dataset.shape().map_err(failed)?);
        let limits = self.dataset.max_shape().map_err(failed)?;
        if limits.contains(&None) && self.dataset.is_chunked() {
            let scales = dimensions::scales(&self.file, &self.path)?;
            for ((len, limit), scale) in shape.iter_mut().zip(limits).zip(scales) {
                if let (None, Some(scale)) = (limit, scale) {
                    *len = self.file.record_lengths()?.get(&scale).map_or(*len, |it| *it.max(len));
                }
            }
        }
        Ok(shape)
    }

    /// `stored`, which reads this variable, extended to that shape.
    pub(super) fn padded(
        &self,
        stored: Arc<dyn Source>,
        attributes: &Attributes,
    ) -> Result<Arc<dyn Source>> {
        let (shape, mut info) = (self.padded_shape()?, stored.info().clone());
        if shape == info.shape {
            return Ok(stored);
        }
        check_shape(&shape)?;
        let fill =
            match (attributes.numbers("_FillValue"), self.dataset.fill_value(), self.encoding()) {
                ([fill], ..) => Value::new(fill.number(), info.dtype),
                (_, Ok(FillValue::UserDefined(bytes)), Some(encoding))
                    if bytes.len() == encoding.size() =>
                {
                    encoding.value(&bytes)
                }
                _ => Value::new(default_fill(info.dtype), info.dtype),
            };
        info.heap_bytes += volume(&info.chunk) * info.dtype.size();
        Ok(Arc::new(Padded { info: SourceInfo { shape, ..info }, stored, fill }))
    }
}

/// The `NC_FILL_*` of `netcdf.h`.
fn default_fill(dtype: DType) -> Number {
    match dtype {
        DType::F32 | DType::F64 => Number::Float(9.969_209_968_386_869e36),
        DType::C64 | DType::C128 => 0.into(),
        DType::I64 => (i64::MIN + 2).into(),
        DType::U64 => (u64::MAX - 1).into(),
        _ if dtype.is_signed() => Number::Int(1 - (1 << (8 * dtype.size() - 1))),
        _ => Number::Int((1 << (8 * dtype.size())) - 1),
    }
}

struct Padded {
    info: SourceInfo,
    stored: Arc<dyn Source>,
    fill: Value,
}

impl Source for Padded {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn unpadded(&self) -> Option<Arc<dyn Source>> {
        Some(self.stored.clone())
    }

    fn read(&self, region: &Region, out: &mut [u8], scratch: &mut [u8]) -> Result<Loaded> {
        let part = region.intersection(&Region::whole(&self.stored.info().shape));
        if part == *region {
            return self.stored.read(region, out, scratch);
        }
        let (size, strides) = (self.info.dtype.size(), row_major_strides(&region.len));
        let loaded =
            (part.volume() > 0).then(|| self.stored.read(&part, out, scratch)).transpose()?;
        let held = loaded.as_ref().map(|_| out[..volume(&self.info.chunk) * size].to_vec());
        let elements = out[..region.volume() * size].chunks_exact_mut(size);
        elements.for_each(|element| element.copy_from_slice(self.fill.bytes()));
        let Some((loaded, held)) = loaded.zip(held) else {
            return Ok(Loaded { strides, bytes_read: 0 });
        };
        let end_of =
            |axis: usize, at: usize| if axis + 1 < part.rank() { at + 1 } else { usize::MAX };
        let Ok(()) = Region::whole(&part.len).split(end_of, |row| {
            let offset = |strides: &[isize]| {
                size * row
                    .start
                    .iter()
                    .zip(strides)
                    .map(|(at, &by)| at * by as usize)
                    .sum::<usize>()
            };
            let bytes = row.volume() * size;
            out[offset(&strides)..][..bytes]
                .copy_from_slice(&held[offset(&loaded.strides)..][..bytes]);
            Ok::<_, Infallible>(())
        });
        Ok(Loaded { strides, ..loaded })
    }
}
