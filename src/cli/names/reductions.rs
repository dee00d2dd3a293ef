//! NumPy's reductions. Its `out` comes before `ddof` and `keepdims`, so those go by keyword only.

use super::{Function, array};
use crate::array::{DynArray, ReduceAxes};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::types::DType;

const PLAIN: &str = "a axis|dim * keepdims";
const EXTREME: &str = "a axis|dim * keepdims skipna";
const TYPED: &str = "a axis|dim dtype * keepdims skipna";
const SPREAD: &str = "a axis|dim dtype * ddof|correction keepdims skipna";

type Along = fn(&DynArray, ReduceAxes) -> DynArray;
type Moment = fn(&DynArray, ReduceAxes, f64) -> DynArray;

pub(super) const ROWS: &[Function] = &[
    array("sum .sum() nansum", TYPED, |c| total(c, 0, DynArray::sum_axis, DynArray::nansum_axis)),
    array("prod .prod() nanprod", TYPED, |c| {
        total(c, 1, DynArray::product_axis, DynArray::nanprod_axis)
    }),
    array("mean .mean() nanmean", TYPED, |c| {
        moment(c, |x, axes, _| x.mean_axis(axes), |x, axes, _| x.nanmean_axis(axes))
    }),
    array("var .var() nanvar", SPREAD, |c| moment(c, DynArray::var_axis, DynArray::nanvar_axis)),
    array("std .std() nanstd", SPREAD, |c| moment(c, DynArray::std_axis, DynArray::nanstd_axis)),
    array("min amin .min() nanmin", EXTREME, |c| {
        extreme(c, DynArray::min_axis, DynArray::nanmin_axis)
    }),
    array("max amax .max() nanmax", EXTREME, |c| {
        extreme(c, DynArray::max_axis, DynArray::nanmax_axis)
    }),
    array("argmin .argmin() nanargmin", EXTREME, |c| {
        extreme(c, DynArray::argmin_axis, DynArray::nanargmin_axis)
    }),
    array("argmax .argmax() nanargmax", EXTREME, |c| {
        extreme(c, DynArray::argmax_axis, DynArray::nanargmax_axis)
    }),
    array("ptp", PLAIN, |c| reduce(c, |x, axes| x.max_axis(axes.clone()) - x.min_axis(axes))),
    array("any .any()", PLAIN, |c| reduce(c, DynArray::any_axis)),
    array("all .all()", PLAIN, |c| reduce(c, DynArray::all_axis)),
    array("count_nonzero", PLAIN, |c| reduce(c, DynArray::count_nonzero_axis)),
];

fn reduce(call: &Call, along: impl FnOnce(&DynArray, ReduceAxes) -> DynArray) -> Result<DynArray> {
    reduce_array(call.array()?, call, along)
}

/// With `dtype`, both the elements and the result are converted to it.
fn reduce_array(
    x: DynArray,
    call: &Call,
    along: impl FnOnce(&DynArray, ReduceAxes) -> DynArray,
) -> Result<DynArray> {
    Ok(match call.optional("dtype")? {
        Some(dtype) => along(&x.astype(dtype), call.reduced_axes()?).astype(dtype),
        None => along(&x, call.reduced_axes()?),
    })
}

fn extreme(call: &Call, keeping: Along, skipping: Along) -> Result<DynArray> {
    reduce(call, call.by_skipna(keeping, skipping)?)
}

fn total(call: &Call, identity: i32, keeping: Along, skipping: Along) -> Result<DynArray> {
    if !call.skips_nan()? {
        return reduce(call, keeping);
    }
    let x = call.array()?;
    // NaN would not survive the conversion, to be skipped after it.
    let loses_nan =
        x.dtype()?.part().is_float() && !call.or("dtype", x.dtype()?)?.holds(x.dtype()?);
    reduce_array(if loses_nan { x.is_nan().if_else(identity, &x) } else { x }, call, skipping)
}

fn moment(call: &Call, keeping: Moment, skipping: Moment) -> Result<DynArray> {
    if !call.or("dtype", DType::F64)?.part().is_float() {
        return fail("the dtype of a mean, variance or deviation must be a float");
    }
    let (along, ddof) = (call.by_skipna(keeping, skipping)?, call.or("ddof", 0.0)?);
    reduce(call, |x, axes| along(x, axes, ddof))
}
