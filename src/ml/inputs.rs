//! The checks on samples and labels, and the reads that estimators share.

use ndarray::{Array, Array1, Dimension};

use super::fitting::{all_finite, invalid};
use crate::array::primitive::Room;
use crate::array::{DynArray, LazyArray};
use crate::compute::Compute;
use crate::kernel::linalg::samples::{Summary, gather};
use crate::types::{DType, Error, ErrorKind, Origin, Result, Tuple};

/// 2^63, the first float past `i64`.
const PAST_I64: f64 = -(i64::MIN as f64);

/// A matrix of `f64` without labels, that has samples and features.
pub(super) struct Samples {
    pub(super) x: DynArray,
    pub(super) len: usize,
    pub(super) features: usize,
    pub(super) at: Origin,
}

impl Samples {
    pub(super) fn new(x: &DynArray, at: Origin) -> Result<Self> {
        match *x.shape()? {
            [len, features] if len > 0 && features > 0 => {
                Ok(Self { x: floats(x, at)?, len, features, at })
            }
            ref shape => Err(mismatch(format!(
                "x must be a matrix with a row for each sample and not empty, but has shape {}",
                Tuple(shape)
            ))),
        }
    }

    /// The same, for a fit that reads them several times.
    pub(super) fn rereadable(self) -> Result<Self> {
        Ok(Self { x: rereadable(&self.x)?, ..self })
    }

    /// The mean and the variance of each feature, in one read.
    pub(super) fn moments(&self) -> Result<(Array1<f64>, Array1<f64>)> {
        let x = self.x.cast::<f64>();
        let (mean, variance) = (x.mean_axis(0), x.var_axis(0, 0.0)).compute()?;
        match mean.iter().zip(&variance).position(|(mean, variance)| !all_finite([mean, variance]))
        {
            Some(feature) => Err(not_finite(&format!("column {feature} of x"))),
            None => Ok((ranked(mean)?, ranked(variance)?)),
        }
    }

    /// The table of each part of the samples. `labels` are for a summary that takes them.
    pub(super) fn parts(
        &self,
        summary: impl Summary,
        labels: Option<&DynArray>,
    ) -> Result<DynArray> {
        let room = Room::current()?;
        let (shape, grain) = ([self.len, self.features], self.x.grain(room)?);
        let inputs = Vec::from_iter([&self.x].into_iter().chain(labels));
        let gather = gather(summary, shape, &grain, room.block_bytes());
        Ok(DynArray::from_gather(gather, &inputs, DType::F64, self.at))
    }
}

/// The same values, for several reads.
pub(super) fn rereadable(array: &DynArray) -> Result<DynArray> {
    array.rereadable(Room::current()?)
}

/// What `build` makes of the rows of `x`, as bare `f64`, for a model of so many `features`.
pub(super) fn per_row(
    x: DynArray,
    features: usize,
    at: Origin,
    build: impl Fn(&DynArray) -> Result<DynArray> + Send + Sync + 'static,
) -> DynArray {
    checked([&x], at, move |[x]| {
        check_features(x, features)?;
        Ok(build(&floats(x, at)?)?.for_rows_of(x, at))
    })
}

pub(super) fn check_features(x: &DynArray, features: usize) -> Result<()> {
    match *x.shape()? {
        [_, given] if given == features => Ok(()),
        ref shape => Err(mismatch(format!(
            "the model takes a matrix of {features} columns, not shape {}",
            Tuple(shape)
        ))),
    }
}

/// Builds on `inputs` once their shapes are known, and blames `at` for an error.
pub(super) fn checked<const N: usize>(
    inputs: [&DynArray; N],
    at: Origin,
    build: impl Fn([&DynArray; N]) -> Result<DynArray> + Send + Sync + 'static,
) -> DynArray {
    DynArray::lazily(inputs, move |inputs| {
        build(inputs).unwrap_or_else(|error| DynArray::of_node(Err(error.at(at))))
    })
}

/// Real values as `f64`, without labels.
pub(super) fn floats(array: &DynArray, at: Origin) -> Result<DynArray> {
    array.dtype()?.real_only(at)?;
    Ok(array.drop_labels().astype(DType::F64))
}

/// [`floats`], which fail as they are read if one is NaN or infinite.
pub(super) fn finite(array: &DynArray, name: &'static str, at: Origin) -> Result<DynArray> {
    Ok(DynArray::map_strips(&[&floats(array, at)?], DType::F64, at, move |inputs, out| {
        out.copy_from_slice(inputs[0]);
        let values: &[f64] = bytemuck::cast_slice(inputs[0]);
        match values.iter().fold(true, |all, value| all & value.is_finite()) {
            true => Ok(()),
            false => Err(invalid(format!("{name} holds NaN or infinity")).at(at)),
        }
    }))
}

/// A line of class labels as `i64`. One that is not a whole number in range fails as it is read.
pub(super) fn labels(y: &DynArray, at: Origin) -> Result<DynArray> {
    if y.ndim()? != 1 {
        return Err(mismatch(format!(
            "labels must be a line, but have shape {}",
            Tuple(y.shape()?)
        )));
    }
    let (dtype, y) = (y.dtype()?.real_only(at)?, y.drop_labels());
    if DType::I64.holds(dtype) {
        return Ok(y.astype(DType::I64));
    }
    let y = if dtype.is_float() { y.astype(DType::F64) } else { y };
    Ok(DynArray::map_strips(&[&y], DType::I64, at, move |inputs, out| {
        let out = bytemuck::cast_slice_mut::<u8, i64>(out).iter_mut();
        out.zip(bytemuck::cast_slice::<u8, u64>(inputs[0])).try_for_each(|(slot, &bits)| {
            let refusal = |label: &dyn std::fmt::Display| {
                invalid(format!("the label {label} is not a whole number that i64 holds")).at(at)
            };
            *slot = match f64::from_bits(bits) {
                _ if dtype == DType::U64 => i64::try_from(bits).map_err(|_| refusal(&bits))?,
                label if label.fract() == 0.0 && label.abs() < PAST_I64 => label as i64,
                label => return Err(refusal(&label)),
            };
            Ok(())
        })
    }))
}

/// Refuses a `y` that has not a row for each of `len` samples.
pub(super) fn check_rows(y: &DynArray, len: usize) -> Result<()> {
    match y.shape()? {
        [rows, ..] if *rows == len => Ok(()),
        shape => Err(mismatch(format!("x has {len} rows, but y has shape {}", Tuple(shape)))),
    }
}

pub(super) fn mismatch(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Shape, cause)
}

pub(super) fn not_finite(name: &str) -> Error {
    invalid(format!("{name} holds NaN, infinity or a value too large to square"))
}

/// Computes a small array of `f64`.
pub(super) fn computed<D: Dimension>(array: &DynArray) -> Result<Array<f64, D>> {
    ranked(array.cast::<f64>().compute()?)
}

pub(super) fn ranked<D: Dimension>(array: ndarray::ArrayD<f64>) -> Result<Array<f64, D>> {
    array.into_dimensionality().map_err(mismatch)
}

/// A lazy copy of a small array.
pub(super) fn lazy<D: Dimension>(array: &ndarray::ArrayRef<f64, D>) -> DynArray {
    LazyArray::from_ndarray(array.to_owned()).into()
}
