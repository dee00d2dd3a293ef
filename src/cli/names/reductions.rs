//! NumPy's reductions. Its `out` comes before `ddof` and `keepdims`, so those go by keyword only.

use super::{Function, array};
use crate::array::{DynArray, ReduceAxes};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::types::DType;

const PLAIN: &str = "a axis|dim * keepdims";
const TYPED: &str = "a axis|dim dtype * keepdims";
const SPREAD: &str = "a axis|dim dtype * ddof|correction keepdims";

pub(super) const ROWS: &[Function] = &[
    array("sum .sum()", TYPED, |c| reduce(c, DynArray::sum_axis)),
    array("prod .prod()", TYPED, |c| reduce(c, DynArray::product_axis)),
    array("mean .mean()", TYPED, |c| moment(c, |x, axes, _| x.mean_axis(axes))),
    array("var .var()", SPREAD, |c| moment(c, DynArray::var_axis)),
    array("std .std()", SPREAD, |c| moment(c, DynArray::std_axis)),
    array("min amin .min()", PLAIN, |c| reduce(c, DynArray::min_axis)),
    array("max amax .max()", PLAIN, |c| reduce(c, DynArray::max_axis)),
    array("argmin .argmin()", PLAIN, |c| reduce(c, DynArray::argmin_axis)),
    array("argmax .argmax()", PLAIN, |c| reduce(c, DynArray::argmax_axis)),
    array("ptp", PLAIN, |c| reduce(c, |x, axes| x.max_axis(axes.clone()) - x.min_axis(axes))),
    array("any .any()", PLAIN, |c| reduce(c, DynArray::any_axis)),
    array("all .all()", PLAIN, |c| reduce(c, DynArray::all_axis)),
    array("count_nonzero", PLAIN, |c| reduce(c, DynArray::count_nonzero_axis)),
    array("nansum", TYPED, |c| total_skipping_nan(c, 0, DynArray::nansum_axis)),
    array("nanprod", TYPED, |c| total_skipping_nan(c, 1, DynArray::nanprod_axis)),
    array("nanmean", TYPED, |c| moment(c, |x, axes, _| x.nanmean_axis(axes))),
    array("nanvar", SPREAD, |c| moment(c, DynArray::nanvar_axis)),
    array("nanstd", SPREAD, |c| moment(c, DynArray::nanstd_axis)),
    array("nanmin", PLAIN, |c| reduce(c, DynArray::nanmin_axis)),
    array("nanmax", PLAIN, |c| reduce(c, DynArray::nanmax_axis)),
    array("nanargmin", PLAIN, |c| reduce(c, DynArray::nanargmin_axis)),
    array("nanargmax", PLAIN, |c| reduce(c, DynArray::nanargmax_axis)),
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

fn total_skipping_nan(
    call: &Call,
    identity: i32,
    along: fn(&DynArray, ReduceAxes) -> DynArray,
) -> Result<DynArray> {
    let x = call.array()?;
    // NaN would not survive the conversion, to be skipped after it.
    let loses_nan =
        x.dtype()?.part().is_float() && !call.or("dtype", x.dtype()?)?.holds(x.dtype()?);
    reduce_array(if loses_nan { x.is_nan().if_else(identity, &x) } else { x }, call, along)
}

fn moment(call: &Call, along: fn(&DynArray, ReduceAxes, f64) -> DynArray) -> Result<DynArray> {
    if !call.or("dtype", DType::F64)?.part().is_float() {
        return fail("the dtype of a mean, variance or deviation must be a float");
    }
    let ddof = call.or("ddof", 0.0)?;
    reduce(call, |x, axes| along(x, axes, ddof))
}
