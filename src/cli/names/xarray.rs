//! xarray's functions, its datasets, and its methods for missing values and fits.

use std::rc::Rc;
use std::time::Duration;

use super::groups::Handle;
use super::{Callee, Function, array, bare_name, value, view};
use crate::array::{Axes, AxisId, Dataset, DynArray, OpenOptions};
use crate::cli::call::{Call, Operand};
use crate::cli::failure::{Result, fail};
use crate::cli::value::Value;
use crate::types::DType;

pub(super) const ROWS: &[Function] = &[
    value("xr.open_dataset xr.open_zarr", "path * engine chunks", |c| {
        Ok(options(c).open_dataset(c.get::<String>("path")?)?.into())
    }),
    value("xr.open_mfdataset", "path|paths * engine chunks parallel", |c| {
        Ok(options(c).by_coordinate(true).open_dataset(c.get::<String>("path")?)?.into())
    }),
    array("xr.open_dataarray", "path * engine chunks", |c| {
        Ok(options(c).open(c.get::<String>("path")?)?)
    }),
    value("xr.Dataset", "data_vars", |c| {
        let add = |all: Dataset, (name, array): (&Value, &Value)| -> Result<_> {
            Ok(all.with(name.to_text()?, array.to_array(None)?))
        };
        let arrays = c.get::<Value>("data_vars")?;
        Ok(arrays.entries()?.into_iter().try_fold(Dataset::new(), add)?.into())
    }),
    array("xr.concat", "objs dim", |c| {
        let (arrays, axis) = (c.get::<Vec<DynArray>>("objs")?, c.get::<String>("dim")?);
        Ok(match arrays.iter().any(|it| it.dimensions().contains(&axis)) {
            true => DynArray::concatenate(arrays, &*axis),
            false => DynArray::stack(arrays, &*axis),
        })
    }),
    array("xr.where", "a|cond x y", |c| {
        Ok(c.array()?.if_else(c.get::<Operand>("x")?.0, c.get::<Operand>("y")?.0))
    }),
    array("xr.corr", "a|da_a da_b axis|dim", |c| {
        Ok(c.array()?.corr_with(c.get::<DynArray>("da_b")?, c.axes()?))
    }),
    array("xr.cov", "a|da_a da_b axis|dim ddof", |c| {
        Ok(c.array()?.cov_with(c.get::<DynArray>("da_b")?, c.axes()?, c.or("ddof", 1.0)?))
    }),
    value(".polyfit()", "a dim deg", polyfit),
    array("xr.polyval", "a|coord coeffs", polyval),
    array(".where()", "a cond other drop", keep_where),
    array(".fillna()", "a value", |c| {
        let x = c.array()?;
        Ok(if x.dtype()?.part().is_float() { x.fill_nan(c.get::<Operand>("value")?.0) } else { x })
    }),
    array(".isnull()", "a", |c| Ok(c.array()?.is_nan())),
    array(".notnull()", "a", |c| Ok(!c.array()?.is_nan())),
    array(".count()", "a axis|dim", |c| Ok((!c.array()?.is_nan()).count_nonzero_axis(c.axes()?))),
    array(".dropna()", "a dim * how", |c| {
        let (x, name) = (c.array()?, c.get::<String>("dim")?);
        let is_dropped = match c.choice("how", &["any", "all"])? {
            "any" => x.is_nan().any_axis(other_axes(&x, &name)),
            _ => x.is_nan().all_axis(other_axes(&x, &name)),
        };
        Ok(x.isel(&*name, !is_dropped.drop_labels()))
    }),
    array(".idxmax()", "a dim", |c| label_of_extreme(c, DynArray::nanargmax_axis)),
    array(".idxmin()", "a dim", |c| label_of_extreme(c, DynArray::nanargmin_axis)),
    array(".sortby()", "a variables ascending", |c| {
        let (x, key) = match (c.array()?, c.get("variables")?) {
            (x, Value::Text(name)) => (x.clone(), x.coordinate(&name)),
            (x, other) => (x, other.to_array(None)?),
        };
        let ([_], [axis]) = (key.shape()?, key.dimensions()) else {
            return fail("`sortby` takes one coordinate, or one array along one named axis");
        };
        let order = key.drop_labels().argsort(0);
        Ok(x.isel(axis, if c.or("ascending", true)? { order } else { order.flip(0) }))
    }),
    view(".values .to_numpy()", "a", |c| Ok(c.array()?.drop_labels())),
    view(".load()", "a", |c| c.array()),
    WRITE,
];

/// Arrays and datasets both have it.
const WRITE: Function = value(".to_netcdf() .to_zarr()", "a path|store", |c| {
    let path = c.get::<String>("path")?;
    let extension = if c.function == "to_zarr" { ".zarr" } else { ".nc" };
    if !path.trim_end_matches('/').ends_with(extension) {
        return fail(format_args!("the path of `{}` must end in {extension}", c.function));
    }
    let save = match c.get::<Value>("a")?.as_dataset() {
        Some(dataset) => dataset.save(path),
        None => c.array()?.save(path),
    };
    c.session.write(c.session.writing.configure_array(save)?)
});

impl From<Dataset> for Value {
    fn from(dataset: Dataset) -> Self {
        Handle::Dataset(dataset).into()
    }
}

/// `dataset.name`.
pub(super) fn member(dataset: &Dataset, name: &str) -> Result<Value> {
    if let Some(name) = WRITE.spellings.split(' ').map(bare_name).find(|it| *it == name) {
        let receiver = Some(Rc::new(dataset.clone().into()));
        return Ok(Value::Function(Callee { function: &WRITE, name, receiver, is_bare: false }));
    }
    let array = dataset.get(name);
    match dataset.names().next() {
        Some(first) if array.ndim().is_err() && super::is_method(name) => fail(format_args!(
            "`{name}` is for an array; pick one of the dataset first, as in ds[{first:?}].{name}"
        )),
        _ => Ok(array.into()),
    }
}

fn options(call: &Call) -> OpenOptions {
    OpenOptions::new().strict(call.session.is_strict)
}

fn other_axes(x: &DynArray, name: &str) -> Axes {
    let names = x.dimensions().iter().enumerate();
    Vec::from_iter(names.filter(|(_, own)| *own != name).map(|(axis, _)| axis)).into()
}

fn keep_where(call: &Call) -> Result<DynArray> {
    let (x, mask) = (call.array()?, call.get::<DynArray>("cond")?);
    let mut kept = match call.optional("other")? {
        Some(Operand(other)) => mask.if_else(&x, other).described_as(&x),
        None => x.keep_where(&mask),
    };
    if call.or("drop", false)? {
        if mask.dimensions().iter().filter(|name| !name.is_empty()).count() != mask.ndim()? {
            return fail("`drop` needs a condition whose axes have names");
        }
        for name in mask.dimensions() {
            kept = kept.isel(name, mask.any_axis(other_axes(&mask, name)).drop_labels());
        }
    }
    Ok(kept)
}

/// A lane of NaN alone gives NaN.
fn label_of_extreme(call: &Call, find: fn(&DynArray, AxisId) -> DynArray) -> Result<DynArray> {
    let x = call.array()?;
    let name = match (call.optional::<String>("dim")?, x.dimensions()) {
        (Some(name), _) => name,
        (None, [only]) => only.clone(),
        _ => return fail(format_args!("`{}` needs `dim`", call.function)),
    };
    let is_blank = x.is_nan().all_axis(&*name);
    let places = find(&is_blank.if_else(0, &x), (&*name).into());
    let labels = x.coordinate(&name).drop_coordinate(&name).take(places, 0);
    Ok(if x.dtype()?.is_float() { labels.keep_where(!is_blank) } else { labels })
}

/// xarray fits against times as nanoseconds since 1970.
fn positions(coordinate: &DynArray) -> DynArray {
    match coordinate.has_times() {
        true => coordinate.elapsed(Duration::from_nanos(1)),
        false => coordinate.astype(DType::F64),
    }
}

fn polyfit(call: &Call) -> Result<Value> {
    let (x, name) = (call.array()?, call.get::<String>("dim")?);
    if call.get::<usize>("deg")? != 1 {
        return fail("`polyfit` here fits a line: `deg` is 1");
    }
    let (slope, intercept) = x.linear_fit(positions(&x.coordinate(&name)), &*name);
    let degrees = DynArray::arange(1, -1, -1, DType::I64);
    let both = DynArray::stack([slope, intercept], "degree").with_coordinate("degree", degrees);
    Ok(Dataset::new().with("polyfit_coefficients", both).into())
}

fn polyval(call: &Call) -> Result<DynArray> {
    let (at, line) = (positions(&call.array()?), call.get::<DynArray>("coeffs")?);
    if line.coordinate("degree").shape()? != [2] {
        return fail("`polyval` here takes a line, with the degrees 1 and 0");
    }
    let [slope, intercept] =
        [1, 0].map(|degree| line.sel("degree", degree).drop_coordinate("degree"));
    // Axes of length 1 for the cells, so that the two broadcast.
    let new = slope.dimensions().iter().filter(|name| !at.dimensions().contains(name));
    let names = Vec::from_iter(at.dimensions().iter().chain(new));
    let at = at.insert_axis(Vec::from_iter(at.ndim()?..names.len().max(at.ndim()?)));
    Ok(at.with_dimensions(names) * slope + intercept)
}
