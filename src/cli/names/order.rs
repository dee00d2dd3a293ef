//! Sorts, quantiles and scans.

use super::{Function, array, value};
use crate::array::{AxisId, DynArray, Quantiles, ReduceAxes, Side};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::value::{Brackets, Value};
use crate::kernel::order::quantile::Interpolation;
use crate::types::DType;

/// An array of quantiles is read into memory.
const MOST_QUANTILES: usize = 1 << 16;

const SORT: &str = "a axis|dim kind * stable";
const TOP: &str = "a k axis|dim";
const MEDIAN: &str = "a axis|dim * keepdims skipna";
const QUANTILE: &str = "a q axis|dim * method keepdims skipna";
const TOTAL: &str = "a axis|dim dtype * skipna";
const EXTREME: &str = "a axis|dim";
const FILL: &str = "a axis|dim limit";

pub(super) const ROWS: &[Function] = &[
    // NumPy's method `sort` works in place, so there is none here.
    array("sort", SORT, |c| sort(c, DynArray::sort)),
    array("argsort .argsort()", SORT, |c| sort(c, DynArray::argsort)),
    array("topk .topk()", TOP, |c| top(c, DynArray::topk)),
    array("argtopk .argtopk()", TOP, |c| top(c, DynArray::argtopk)),
    value("unique", "a|ar * return_inverse return_counts", unique),
    array("median .median() nanmedian", MEDIAN, |c| {
        let build: fn(&DynArray, ReduceAxes) -> DynArray = DynArray::median_axis;
        Ok(c.by_skipna(build, DynArray::nanmedian_axis)?(&c.array()?, c.reduced_axes()?))
    }),
    array("quantile .quantile() nanquantile", QUANTILE, |c| rank(c, |q| q)),
    array("percentile nanpercentile", QUANTILE, |c| rank(c, Quantiles::percent)),
    array("cumsum .cumsum() nancumsum", TOTAL, |c| {
        total(c, 0, DynArray::cumsum, DynArray::nancumsum)
    }),
    array("cumprod .cumprod() nancumprod", TOTAL, |c| {
        total(c, 1, DynArray::cumprod, DynArray::nancumprod)
    }),
    array("cummax .cummax()", EXTREME, |c| along(c.array()?, c, DynArray::cummax)),
    array("cummin .cummin()", EXTREME, |c| along(c.array()?, c, DynArray::cummin)),
    array("nancummax", EXTREME, |c| along(c.array()?, c, DynArray::nancummax)),
    array("nancummin", EXTREME, |c| along(c.array()?, c, DynArray::nancummin)),
    array("add.accumulate", EXTREME, |c| accumulate(c, DynArray::cumsum)),
    array("multiply.accumulate", EXTREME, |c| accumulate(c, DynArray::cumprod)),
    array("maximum.accumulate", EXTREME, |c| accumulate(c, DynArray::cummax)),
    array("minimum.accumulate", EXTREME, |c| accumulate(c, DynArray::cummin)),
    array("fmax.accumulate", EXTREME, |c| accumulate(c, DynArray::nancummax)),
    array("fmin.accumulate", EXTREME, |c| accumulate(c, DynArray::nancummin)),
    array("ffill .ffill()", FILL, |c| {
        Ok(c.array()?.ffill(c.get::<AxisId>("axis")?, c.optional("limit")?))
    }),
    array("bfill .bfill()", FILL, |c| {
        Ok(c.array()?.bfill(c.get::<AxisId>("axis")?, c.optional("limit")?))
    }),
];

type Along = fn(&DynArray, AxisId) -> DynArray;

/// Along `axis`, or else along the flattened array.
fn along(x: DynArray, call: &Call, build: Along) -> Result<DynArray> {
    Ok(match call.optional("axis")? {
        Some(axis) => build(&x, axis),
        None => build(&x.ravel(), 0.into()),
    })
}

/// Every kind of sort is stable here.
fn sort(call: &Call, build: Along) -> Result<DynArray> {
    let kind = call.or("kind", String::from("stable"))?;
    if !["quicksort", "mergesort", "heapsort", "stable"].contains(&kind.as_str()) {
        return fail(format_args!("{kind:?} is not a kind of sort; leave `kind` out"));
    }
    match call.is_given("axis") {
        true => along(call.array()?, call, build),
        false => Ok(build(&call.array()?, (-1).into())),
    }
}

fn top(call: &Call, build: fn(&DynArray, isize, AxisId) -> DynArray) -> Result<DynArray> {
    let (x, k) = (call.array()?, call.get("k")?);
    Ok(match call.optional("axis")? {
        None if call.is_given("axis") => build(&x.ravel(), k, 0.into()),
        axis => build(&x, k, axis.unwrap_or((-1).into())),
    })
}

fn unique(call: &Call) -> Result<Value> {
    let x = call.array()?;
    let (values, counts) = x.unique_counts();
    let inverse = call.or("return_inverse", false)?.then(|| values.searchsorted(&x, Side::Left));
    let counts = call.or("return_counts", false)?.then_some(counts);
    if inverse.is_none() && counts.is_none() {
        return Ok(values.into());
    }
    let arrays = [Some(values), inverse, counts].into_iter().flatten();
    Value::sequence(Brackets::Tuple, arrays.map(Value::from))
}

fn rank(call: &Call, scaled: fn(Quantiles) -> Quantiles) -> Result<DynArray> {
    let build: fn(&DynArray, ReduceAxes, Quantiles) -> DynArray = DynArray::quantile_axis;
    let build = call.by_skipna(build, DynArray::nanquantile_axis)?;
    let method = match call.or("method", String::from("linear"))?.as_str() {
        "linear" => Interpolation::Linear,
        "lower" => Interpolation::Lower,
        "higher" => Interpolation::Higher,
        "nearest" => Interpolation::Nearest,
        "midpoint" => Interpolation::Midpoint,
        other => {
            return fail(format_args!(
                "the methods are linear, lower, higher, nearest and midpoint, not {other:?}"
            ));
        }
    };
    let q: Quantiles = match call.get("q")? {
        Value::Sequence(_) => call.get::<Vec<f64>>("q")?.into(),
        Value::Array(q) if q.lazy.ndim()? == 1 => {
            if q.lazy.shape()?[0] > MOST_QUANTILES {
                return fail(format_args!("`q` may have at most {MOST_QUANTILES} elements"));
            }
            if q.lazy.dtype()?.is_complex() {
                return fail("`q` must be real, not complex");
            }
            Vec::from_iter(call.session.compute(&q.lazy.cast::<f64>())?).into()
        }
        _ => call.get::<f64>("q")?.into(),
    };
    Ok(build(&call.array()?, call.reduced_axes()?, Quantiles::with(scaled(q), method)))
}

/// With `dtype`, both the elements and the result are converted to it. NaN would not survive that, so
/// one that is skipped becomes `identity` first.
fn total(call: &Call, identity: i32, keeping: Along, skipping: Along) -> Result<DynArray> {
    let (x, build) = (call.array()?, call.by_skipna(keeping, skipping)?);
    let Some(dtype) = call.optional::<DType>("dtype")? else { return along(x, call, build) };
    let loses_nan = call.skips_nan()? && x.dtype()?.is_float();
    let x = if loses_nan { x.is_nan().if_else(identity, &x) } else { x };
    Ok(along(x.astype(dtype), call, build)?.astype(dtype))
}

fn accumulate(call: &Call, build: Along) -> Result<DynArray> {
    Ok(build(&call.array()?, call.or("axis", 0.into())?))
}
