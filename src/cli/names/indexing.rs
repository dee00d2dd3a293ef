//! NumPy's functions that pick by indices and masks, and that search.

use super::{Function, array, value};
use crate::array::{AxisId, DynArray, Side};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::value::{Brackets, Value};
use crate::types::DType;

pub(super) const ROWS: &[Function] = &[
    array("take .take()", "a indices axis|dim * mode", take),
    array("take_along_axis", "a|arr indices axis", |c| {
        let (x, axis) = if c.is_given("axis") { along(c)? } else { (c.array()?, (-1).into()) };
        Ok(x.take_along_axis(c.get::<DynArray>("indices")?, axis))
    }),
    array("compress", "condition a axis|dim", compress),
    array(".compress()", "a condition axis|dim", compress),
    array("extract", "condition a|arr", compress),
    value("nonzero .nonzero()", "a", |c| nonzero(&c.array()?)),
    array("flatnonzero", "a", |c| Ok(c.array()?.flatnonzero())),
    array("argwhere", "a", |c| Ok(c.array()?.argwhere())),
    array("searchsorted .searchsorted()", "a v side sorter", |c| {
        let side = match c.optional::<String>("side")?.as_deref() {
            None | Some("left") => Side::Left,
            Some("right") => Side::Right,
            Some(_) => return fail("`side` is \"left\" or \"right\""),
        };
        let x = c.array()?;
        let sorted = match c.optional::<DynArray>("sorter")? {
            None => x,
            Some(sorter) if sorter.shape()? == x.shape()? => x.take(sorter, 0),
            Some(_) => return fail("`sorter` needs one index for each element"),
        };
        Ok(sorted.searchsorted(c.get::<DynArray>("v")?, side))
    }),
    array("digitize", "a|x bins right", |c| {
        let closed = if c.or("right", false)? { Side::Right } else { Side::Left };
        Ok(c.array()?.digitize(c.get::<DynArray>("bins")?, closed))
    }),
    array("isin .isin()", "a|element test_elements assume_unique invert", |c| {
        // A promise that only lets NumPy skip work.
        c.optional::<bool>("assume_unique")?;
        let found = c.array()?.isin(c.get::<DynArray>("test_elements")?);
        Ok(if c.or("invert", false)? { !found } else { found })
    }),
];

/// The array and `axis`, or all its elements in one line if that is `None`.
pub(super) fn along(call: &Call) -> Result<(DynArray, AxisId)> {
    Ok(match call.optional("axis")? {
        Some(axis) => (call.array()?, axis),
        None => (call.array()?.ravel(), 0.into()),
    })
}

fn take(call: &Call) -> Result<DynArray> {
    let ((x, axis), mut indices) = (along(call)?, call.get::<DynArray>("indices")?);
    if !indices.is_pending() && indices.dtype()? == DType::Bool {
        indices = indices.astype(DType::U8);
    }
    let len = || -> Result<usize> { Ok(x.swap_axes(0, axis.clone()).shape()?[0].max(1)) };
    // A 64-bit operand widens narrow indices, and leaves floats to be refused.
    let wide = |number: usize| -> Result<DynArray> {
        let dtype = if indices.dtype()? == DType::U64 { DType::U64 } else { DType::I64 };
        Ok(DynArray::full((), number, dtype))
    };
    let indices = match call.optional::<String>("mode")?.as_deref() {
        None | Some("raise") => indices,
        Some("wrap") => indices.remainder(wide(len()?)?),
        Some("clip") => indices.clip(0, wide(len()? - 1)?),
        Some(_) => return fail("`mode` is \"raise\", \"wrap\" or \"clip\""),
    };
    Ok(x.take(indices, axis))
}

/// A short condition keeps nothing past its end.
fn compress(call: &Call) -> Result<DynArray> {
    let ((x, axis), mask) = (along(call)?, call.get::<DynArray>("condition")?);
    let mask = if call.function == "extract" { mask.ravel() } else { mask };
    match *mask.shape()? {
        [len] => Ok(x.isel(axis.clone(), ..len as isize).compress(mask, axis)),
        _ => fail("the condition of `compress` has one axis"),
    }
}

pub(super) fn nonzero(x: &DynArray) -> Result<Value> {
    Value::sequence(Brackets::Tuple, x.nonzero()?.into_iter().map(Value::from))
}
