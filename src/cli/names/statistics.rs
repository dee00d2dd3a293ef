//! Weighted means in NumPy's and xarray's spellings, covariance and correlation.

use std::rc::Rc;

use super::{Callee, Function, array, value};
use crate::array::{Axes, AxisId, DynArray};
use crate::cli::call::Call;
use crate::cli::failure::Result;
use crate::cli::value::Value;

pub(super) const ROWS: &[Function] = &[
    array("average", "a axis|dim weights * keepdims", average),
    value(".weighted()", "a weights", |c| {
        Ok(Value::Weighted(Rc::new([c.array()?, c.get("weights")?])))
    }),
    array("cov", "a|m y rowvar bias ddof", |c| {
        let ((matrix, axis), ddof) =
            (observations(c)?, if c.or("bias", false)? { 0.0 } else { 1.0 });
        Ok(matrix.cov(axis, c.or("ddof", ddof)?).squeeze())
    }),
    array("corrcoef", "a|x y rowvar", |c| {
        observations(c).map(|(it, axis)| it.corrcoef(axis).squeeze())
    }),
];

const OF_WEIGHTED: &[Function] = &[
    array("mean", "a dim|axis * skipna", |c| {
        let ([x, weights], axes) = weighted(c)?;
        Ok(match c.or("skipna", true)? {
            true => x.nanaverage_axis(weights, axes),
            false => x.average_axis(weights, axes),
        })
    }),
    array("sum", "a dim|axis * skipna", |c| {
        let ([x, weights], axes) = weighted(c)?;
        let skips = c.or("skipna", true)? && x.dtype()?.part().is_float();
        let weights = x.laid_weights(&weights, axes.clone());
        Ok((if skips { x.is_nan().if_else(0, &x) } else { x } * weights).sum_axis(axes))
    }),
    array("sum_of_weights", "a dim|axis", |c| {
        let ([x, weights], axes) = weighted(c)?;
        let total = x.is_nan().if_else(0, x.laid_weights(&weights, axes.clone())).sum_axis(axes);
        Ok(total.equal(0).if_else(f64::NAN, &total))
    }),
];

pub(super) fn weighted_method(owner: &Value, name: &str) -> Option<Callee> {
    let function = OF_WEIGHTED.iter().find(|row| row.spellings == name)?;
    let receiver = Some(Rc::new(owner.clone()));
    Some(Callee { function, name: function.spellings, receiver, is_bare: false })
}

fn weighted(call: &Call) -> Result<([DynArray; 2], Axes)> {
    let axes = call.optional::<Vec<AxisId>>("dim")?.map_or_else(|| (..).into(), Axes::from);
    match call.get("a")? {
        Value::Weighted(pair) => Ok(((*pair).clone(), axes)),
        other => other.mismatch("a weighted array"),
    }
}

fn average(call: &Call) -> Result<DynArray> {
    let (x, axes) = (call.array()?, call.reduced_axes()?);
    let weights = call.optional::<DynArray>("weights")?;
    Ok(weights.map_or_else(|| x.mean_axis(axes.clone()), |it| x.average_axis(it, axes.clone())))
}

/// The variables of `a` and then those of `y`, and the axis of their observations.
fn observations(call: &Call) -> Result<(DynArray, usize)> {
    let axis = usize::from(call.or("rowvar", true)?);
    let matrix = |x: DynArray| -> Result<DynArray> {
        let x = x.drop_labels();
        Ok(if x.ndim()? < 2 { x.ravel().insert_axis(1 - axis) } else { x })
    };
    let first = matrix(call.array()?)?;
    Ok(match call.optional("y")? {
        Some(second) => (DynArray::concatenate([first, matrix(second)?], 1 - axis), axis),
        None => (first, axis),
    })
}
