//! Functions that make arrays.

use std::hash::{BuildHasher, RandomState};

use super::{Function, array, view};
use crate::array::{DynArray, Index};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::value::Value;
use crate::types::DType::{F64, I64};
use crate::types::Number;

const LIKE: &str = "a|prototype dtype * shape";

pub(super) const ROWS: &[Function] = &[
    array("array", "a|object dtype", converted),
    view("asarray", "a dtype", converted),
    array("astype .astype()", "a|x dtype", |c| Ok(c.array()?.astype(c.get("dtype")?))),
    array("copy .copy()", "a", |c| c.array()),
    array("zeros empty", "shape dtype", |c| Ok(DynArray::zeros(shape(c)?, c.or("dtype", F64)?))),
    array("ones", "shape dtype", |c| Ok(DynArray::ones(shape(c)?, c.or("dtype", F64)?))),
    array("full", "shape fill_value dtype", |c| {
        Ok(c.get::<Value>("fill_value")?.to_array(c.optional("dtype")?)?.broadcast(shape(c)?))
    }),
    array("zeros_like empty_like", LIKE, |c| like(c, 0.into())),
    array("ones_like", LIKE, |c| like(c, 1.into())),
    array("full_like", "a fill_value dtype * shape", |c| like(c, c.get("fill_value")?)),
    array("identity", "n dtype", |c| Ok(DynArray::eye(c.get("n")?, c.or("dtype", F64)?))),
    array("eye", "N M k dtype", |c| {
        let rows: usize = c.get("N")?;
        let [row, column] = [rows, c.or("M", rows)?].map(|n| DynArray::arange(0, n, 1, I64));
        let diagonal = (column - row.insert_axis(1)).equal(c.or::<i128>("k", 0)?);
        Ok(diagonal.astype(c.or("dtype", F64)?))
    }),
    array("arange range", "start stop step dtype", |c| {
        let (zero, step) = (Number::Int(0), c.or("step", Number::Int(1))?);
        let (start, stop) = match c.optional("stop")? {
            Some(stop) => (c.or("start", zero)?, stop),
            None => (zero, c.get("start")?),
        };
        let has_float = [start, stop, step].iter().any(|it| matches!(it, Number::Float(_)));
        Ok(DynArray::arange(start, stop, step, c.or("dtype", if has_float { F64 } else { I64 })?))
    }),
    array("linspace", "start stop num endpoint * dtype", |c| {
        let (count, extra) = (c.or::<usize>("num", 50)?, !c.or("endpoint", true)?);
        let (start, stop, dtype) = (c.get("start")?, c.get("stop")?, c.or("dtype", F64)?);
        let points = DynArray::linspace(start, stop, count.saturating_add(extra.into()), dtype);
        Ok(if extra { points.index([Index::from(..-1)]) } else { points })
    }),
    array("random", "size|shape seed dtype", uniform),
    array("uniform", "low high size|shape * seed dtype", |c| {
        let (low, high) = (c.or("low", 0.0)?, c.or("high", 1.0)?);
        Ok(scaled(uniform(c)?, high - low, low))
    }),
    array("normal", "loc scale size|shape * seed dtype", |c| {
        let values = DynArray::normal(size(c)?, seed(c)?, c.or("dtype", F64)?);
        match c.or("scale", 1.0)? {
            ..0.0 => fail("`scale` of `normal` is negative"),
            scale => Ok(scaled(values, scale, c.or("loc", 0.0)?)),
        }
    }),
    array("integers", "low high size|shape dtype * seed", |c| {
        let low = c.get("low")?;
        let (low, high) = c.optional("high")?.map_or((0, low), |high| (low, high));
        Ok(DynArray::integers(size(c)?, low, high, seed(c)?, c.or("dtype", I64)?))
    }),
];

fn converted(call: &Call) -> Result<DynArray> {
    call.get::<Value>("a")?.to_array(call.optional("dtype")?)
}

fn shape(call: &Call) -> Result<Vec<usize>> {
    call.get("shape")
}

fn like(call: &Call, fill: Value) -> Result<DynArray> {
    let model = call.array()?;
    let fill = fill.to_array(Some(call.or("dtype", model.dtype()?)?))?;
    Ok(match call.optional::<Vec<usize>>("shape")? {
        Some(shape) => fill.broadcast(shape),
        None => fill.broadcast(model.shape()?).rechunk(model.chunks()?),
    })
}

fn size(call: &Call) -> Result<Vec<usize>> {
    call.or("size", Vec::new())
}

fn seed(call: &Call) -> Result<u64> {
    call.or("seed", fresh_seed()?)
}

/// Differs with each call, and not between the processes of a job.
pub(super) fn fresh_seed() -> Result<u64> {
    // Each `RandomState` has new keys, which start from the system's entropy.
    Ok(crate::journal::fact(|| Ok(RandomState::new().hash_one(())))?)
}

fn uniform(call: &Call) -> Result<DynArray> {
    Ok(DynArray::random(size(call)?, seed(call)?, call.or("dtype", F64)?))
}

fn scaled(values: DynArray, scale: f64, offset: f64) -> DynArray {
    if (scale, offset) == (1.0, 0.0) { values } else { values * scale + offset }
}
