//! The functions of `scipy.ndimage`. Its `origin` and `axes` are not supported.

use ndarray::{ArrayD, Dimension};

use super::{Function, array, value};
use crate::array::{AxisId, DynArray, Gaussian, PerAxis};
use crate::cli::call::{Call, FromValue};
use crate::cli::failure::{Result, fail};
use crate::cli::value::{Brackets, Value};
use crate::types::{Boundary, DType, Number, volume};

/// The most axes of a structure, as of an array that is labelled.
const MAX_STRUCTURE_RANK: u32 = 10;

/// Each is one more filter in the graph.
const MAX_ITERATIONS: usize = 100;

type Step = fn(&DynArray, DynArray) -> DynArray;
const ERODE: Step = DynArray::binary_erosion;
const DILATE: Step = DynArray::binary_dilation;

const BINARY: &str = "a|input structure iterations";
const WEIGHTED: &str = "a|input weights output mode cval";
const WEIGHTED_1D: &str = "a|input weights axis output mode cval";
const SIZED: &str = "a|input size * output mode cval";
const SIZED_1D: &str = "a|input size axis output mode cval";

pub(super) const ROWS: &[Function] = &[
    array("gaussian_filter", "a|input sigma order output mode cval truncate", |c| {
        gaussian(c, per_axis(c, "sigma", None)?, per_axis(c, "order", Some(0))?)
    }),
    array("gaussian_filter1d", "a|input sigma axis order output mode cval truncate", |c| {
        gaussian(c, one_axis(c, c.get("sigma")?, 0.0)?, one_axis(c, c.or("order", 0)?, 0)?)
    }),
    array("uniform_filter", "a|input size output mode cval", |c| {
        let size = per_axis(c, "size", Some(3))?;
        linear(c, |x, boundary| x.uniform_filter(size, boundary))
    }),
    array("uniform_filter1d", SIZED_1D, |c| {
        let size = one_axis(c, c.get("size")?, 1)?;
        linear(c, |x, boundary| x.uniform_filter(size, boundary))
    }),
    array("minimum_filter", SIZED, |c| {
        picking(c, per_axis(c, "size", None)?, DynArray::minimum_filter)
    }),
    array("maximum_filter", SIZED, |c| {
        picking(c, per_axis(c, "size", None)?, DynArray::maximum_filter)
    }),
    array("median_filter", SIZED, |c| {
        picking(c, per_axis(c, "size", None)?, DynArray::median_filter)
    }),
    array("minimum_filter1d", SIZED_1D, |c| {
        picking(c, one_axis(c, c.get("size")?, 1)?, DynArray::minimum_filter)
    }),
    array("maximum_filter1d", SIZED_1D, |c| {
        picking(c, one_axis(c, c.get("size")?, 1)?, DynArray::maximum_filter)
    }),
    array("correlate", WEIGHTED, |c| weighted(c, DynArray::correlate)),
    array("convolve", WEIGHTED, |c| weighted(c, DynArray::convolve)),
    array("correlate1d", WEIGHTED_1D, |c| {
        let axis = c.or("axis", AxisId::from(-1))?;
        weighted(c, |x, weights, boundary| x.correlate1d(weights, axis, boundary))
    }),
    array("convolve1d", WEIGHTED_1D, |c| {
        let axis = c.or("axis", AxisId::from(-1))?;
        weighted(c, |x, weights, boundary| x.convolve1d(weights, axis, boundary))
    }),
    array("binary_erosion", BINARY, |c| binary(c, &[ERODE])),
    array("binary_dilation", BINARY, |c| binary(c, &[DILATE])),
    array("binary_opening", BINARY, |c| binary(c, &[ERODE, DILATE])),
    array("binary_closing", BINARY, |c| binary(c, &[DILATE, ERODE])),
    array("binary_fill_holes", "a|input", |c| Ok(c.array()?.binary_fill_holes())),
    array("white_tophat", "a|input size * mode cval", |c| {
        picking(c, per_axis(c, "size", None)?, DynArray::white_tophat)
    }),
    value("label", "a|input structure", label),
    array("generate_binary_structure", "rank connectivity", |c| {
        structure(c.get("rank")?, c.get::<i64>("connectivity")?.max(1))
    }),
];

/// Whether `scipy.ndimage` has this name.
pub(super) fn has(name: &str) -> bool {
    ROWS.iter().any(|row| row.spellings == name)
}

/// The elements that are a step from the centre along at most `most` axes.
fn structure(rank: usize, most: i64) -> Result<DynArray> {
    if rank > MAX_STRUCTURE_RANK as usize {
        return fail(format_args!("{rank} axes are past the limit of {MAX_STRUCTURE_RANK}"));
    }
    Ok(DynArray::from_ndarray(ArrayD::from_shape_fn(vec![3; rank], |index| {
        index.slice().iter().filter(|&&index| index != 1).count() as i64 <= most
    })))
}

/// Takes each of `steps` as often as `iterations` says.
fn binary(call: &Call, steps: &[Step]) -> Result<DynArray> {
    let (x, iterations) = (call.array()?, call.or("iterations", 1)?);
    if !(1..=MAX_ITERATIONS).contains(&iterations) {
        return fail(format_args!("`iterations` is from 1 to {MAX_ITERATIONS}"));
    }
    let marks = call.optional("structure")?.map_or_else(|| structure(x.ndim()?, 1), Ok)?;
    let steps = steps.iter().flat_map(|step| std::iter::repeat_n(step, iterations));
    Ok(steps.fold(x, |x, step| step(&x, marks.clone())))
}

fn boundary(call: &Call) -> Result<Boundary> {
    Ok(match call.or("mode", String::from("reflect"))?.as_str() {
        "reflect" | "grid-mirror" => Boundary::Symmetric,
        "mirror" => Boundary::Reflect,
        "nearest" => Boundary::Edge,
        "wrap" | "grid-wrap" => Boundary::Wrap,
        "constant" | "grid-constant" => Boundary::Constant(call.or("cval", Number::Int(0))?),
        other => {
            return fail(format_args!(
                "mode {other:?} is not reflect, constant, nearest, mirror or wrap"
            ));
        }
    })
}

fn per_axis<T: FromValue + Clone>(
    call: &Call,
    name: &str,
    default: Option<T>,
) -> Result<PerAxis<T>> {
    let shared = match (call.optional::<Value>(name)?, default) {
        (Some(Value::Sequence(_)), _) => return Ok(call.get::<Vec<T>>(name)?.into()),
        (None, Some(default)) => default,
        _ => call.get(name)?,
    };
    Ok(vec![shared; call.array()?.ndim()?].into())
}

/// `along` for the argument `axis`, and `others` for the other axes.
fn one_axis<T: Clone>(call: &Call, along: T, others: T) -> Result<PerAxis<T>> {
    let x = call.array()?;
    let mut values = vec![others; x.ndim()?];
    values[x.filtered_axis(&call.or("axis", AxisId::from(-1))?)?] = along;
    Ok(values.into())
}

fn gaussian(call: &Call, sigma: PerAxis<f64>, order: PerAxis<usize>) -> Result<DynArray> {
    let gaussian = Gaussian::new(sigma).order(order).truncate(call.or("truncate", 4.0)?);
    linear(call, |x, boundary| x.gaussian_filter(gaussian, boundary))
}

fn weighted(
    call: &Call,
    filter: impl FnOnce(&DynArray, DynArray, Boundary) -> DynArray,
) -> Result<DynArray> {
    let weights = call.get("weights")?;
    linear(call, |x, boundary| filter(x, weights, boundary))
}

fn linear(call: &Call, filter: impl FnOnce(&DynArray, Boundary) -> DynArray) -> Result<DynArray> {
    let (x, boundary) = (call.array()?, boundary(call)?);
    match call.optional::<DType>("output")? {
        None => Ok(filter(&x, boundary)),
        Some(dtype) if dtype.is_float() => {
            Ok(filter(&x.astype(x.dtype()?.promote(dtype)), boundary).astype(dtype))
        }
        Some(_) => fail("`output` must be a float dtype; round the result and use `astype`"),
    }
}

fn picking(
    call: &Call,
    size: PerAxis<usize>,
    filter: fn(&DynArray, PerAxis<usize>, Boundary) -> DynArray,
) -> Result<DynArray> {
    let result = filter(&call.array()?, size, boundary(call)?);
    Ok(call.optional("output")?.map_or_else(|| result.clone(), |dtype| result.astype(dtype)))
}

fn label(call: &Call) -> Result<Value> {
    let (labels, count) = match call.optional::<DynArray>("structure")? {
        None => call.array()?.label(1),
        Some(structure) if volume(structure.shape()?) > 3usize.pow(MAX_STRUCTURE_RANK) => {
            return fail("the structure must have length 3 along each axis");
        }
        Some(structure) => {
            call.array()?.label_with(&call.session.compute(&structure.cast::<bool>())?)
        }
    };
    Value::sequence(Brackets::Tuple, [labels.into(), DynArray::from(count).into()])
}
