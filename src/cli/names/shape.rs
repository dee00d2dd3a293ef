//! NumPy's functions and xarray's methods that move elements, and those that take differences.

use std::time::Duration;

use super::indexing::along;
use super::{Function, array, value, view};
use crate::array::{AxisId, DynArray, keepdims};
use crate::cli::call::{Call, FromValue};
use crate::cli::failure::{Result, fail};
use crate::cli::session::Session;
use crate::cli::value::{Brackets, Value};
use crate::types::{Boundary, DType, Number};

const DIAGONAL: &str = "a offset axis1 axis2";

pub(super) const ROWS: &[Function] = &[
    view("reshape", "a shape|newshape order", reshape),
    view(".reshape()", "a *shape * order", reshape),
    view("ravel .ravel()", "a order", ravel),
    array(".flatten()", "a order", ravel),
    array("pad", "a|array pad_width mode * constant_values", |c| {
        let x = c.array()?;
        pad(c, &x, pairs(&c.get("pad_width")?, x.ndim()?, c)?, 0.into())
    }),
    array(".pad()", "a * mode constant_values **", pad_by_name),
    array("roll", "a shift axis", roll),
    array(".roll()", "a * roll_coords **", |c| {
        let with_coordinates = c.or("roll_coords", false)?;
        by_name(c, c.array()?, |x, by, name| match with_coordinates {
            true => x.roll_with_coordinates(by, name),
            false => x.roll(by, name),
        })
    }),
    array(".shift()", "a * fill_value **", |c| {
        let fill = c.or("fill_value", Fill(Number::Float(f64::NAN)))?.0;
        let x = if c.is_given("fill_value") { c.array()? } else { with_room_for_nan(c.array()?)? };
        by_name(c, x, |x, by, name| x.shift(by, name, fill))
    }),
    array("tile", "a|A reps", |c| Ok(c.array()?.tile(c.get::<Vec<usize>>("reps")?))),
    array("repeat .repeat()", "a repeats axis", repeat),
    array("diff", "a n axis prepend append", diff),
    array(".diff()", "a dim n", |c| Ok(c.array()?.diff(c.or("n", 1)?, c.get::<AxisId>("dim")?))),
    value("gradient", "a|f *varargs * axis edge_order", gradient),
    array(".differentiate()", "a coord edge_order datetime_unit", |c| {
        let per = c.optional::<String>("datetime_unit")?.as_deref().map(duration).transpose()?;
        Ok(c.array()?.differentiate(&c.get::<String>("coord")?, c.or("edge_order", 1)?, per))
    }),
    view("diagonal .diagonal()", DIAGONAL, |c| diagonal(c, DynArray::diagonal)),
    array("trace .trace()", DIAGONAL, |c| diagonal(c, DynArray::trace)),
    view("diag", "a|v k", |c| Ok(c.array()?.diag(c.or("k", 0)?))),
    array("tril", "a|m k", |c| Ok(c.array()?.tril(c.or("k", 0)?))),
    array("triu", "a|m k", |c| Ok(c.array()?.triu(c.or("k", 0)?))),
    value("meshgrid", "*xi * sparse indexing", meshgrid),
];

/// What fills new places, which may be complex.
#[derive(Clone, Copy)]
struct Fill(Number);

impl FromValue for Fill {
    fn from_value(value: &Value, session: &Session) -> Result<Self> {
        session.any_number(value).map(Self)
    }
}

fn is_column_major(call: &Call) -> Result<bool> {
    match call.optional::<String>("order")?.as_deref() {
        None | Some("C") => Ok(false),
        Some("F") => Ok(true),
        Some(_) => fail("`order` is \"C\" or \"F\", since a lazy array has no order in memory"),
    }
}

fn reshape(call: &Call) -> Result<DynArray> {
    let (x, mut shape) = (call.array()?, call.get::<Vec<isize>>("shape")?);
    if !is_column_major(call)? {
        return Ok(x.reshape(shape));
    }
    shape.reverse();
    Ok(x.t().reshape(shape).t())
}

fn ravel(call: &Call) -> Result<DynArray> {
    Ok(if is_column_major(call)? { call.array()?.t() } else { call.array()? }.ravel())
}

/// NumPy's ways to give two values an axis: one value, one pair, or a pair or a value for each axis.
fn pairs<T: FromValue + Copy>(value: &Value, rank: usize, call: &Call) -> Result<Vec<(T, T)>> {
    let is_nested = matches!(value, Value::Sequence(it) if matches!(it.items.first(), Some(Value::Sequence(_))));
    let lists = match is_nested {
        true => Vec::<Vec<T>>::from_value(value, call.session)?,
        false => vec![Vec::from_value(value, call.session)?],
    };
    if lists.len() != 1 && lists.len() != rank {
        return fail(format_args!("`pad` got {} pairs for {rank} axes", lists.len()));
    }
    let pair = |list: &Vec<T>| match list[..] {
        [both] => Ok((both, both)),
        [before, after] => Ok((before, after)),
        _ => fail("`pad` takes one or two values for an axis"),
    };
    lists.iter().cycle().take(rank).map(pair).collect()
}

fn pad(call: &Call, x: &DynArray, widths: Vec<(usize, usize)>, fill: Number) -> Result<DynArray> {
    let constants = call.optional::<Value>("constant_values")?;
    let boundary = match (call.or("mode", String::from("constant"))?.as_str(), &constants) {
        ("constant", None) => Boundary::Constant(fill),
        ("constant", Some(Value::Sequence(_))) => return pad_sides(call, x, &widths),
        ("constant", Some(_)) => Boundary::Constant(call.get::<Fill>("constant_values")?.0),
        (_, Some(_)) => return fail("`constant_values` is for the mode \"constant\""),
        ("edge", _) => Boundary::Edge,
        ("reflect", _) => Boundary::Reflect,
        ("symmetric", _) => Boundary::Symmetric,
        ("wrap", _) => Boundary::Wrap,
        _ => return fail("the modes of `pad` are constant, edge, reflect, symmetric and wrap"),
    };
    Ok(x.pad(widths, boundary))
}

/// Pads with a constant for each side. A later axis has the corners.
fn pad_sides(call: &Call, x: &DynArray, widths: &[(usize, usize)]) -> Result<DynArray> {
    let constants = pairs::<Fill>(&call.get("constant_values")?, widths.len(), call)?;
    let mut x = x.clone();
    for (axis, (&(before, after), constants)) in widths.iter().zip(constants).enumerate() {
        for (width, Fill(constant)) in [((before, 0), constants.0), ((0, after), constants.1)] {
            let mut own = vec![(0, 0); widths.len()];
            own[axis] = width;
            x = x.pad(own, Boundary::Constant(constant));
        }
    }
    Ok(x)
}

fn pad_by_name(call: &Call) -> Result<DynArray> {
    let mut x = call.array()?;
    let mut widths = vec![(0, 0); x.ndim()?];
    for (name, width) in &call.keywords {
        let Some(axis) = x.dimensions().iter().position(|own| own == name) else {
            return fail(format_args!("no axis is named {name:?}"));
        };
        widths[axis] = pairs(width, 1, call)?[0];
    }
    match call.optional("constant_values")? {
        Some(Value::Sequence(it)) if matches!(it.items.first(), Some(Value::Sequence(_))) => {
            return fail("`constant_values` of this method is a number or a pair");
        }
        None if call.optional::<String>("mode")?.is_none_or(|mode| mode == "constant") => {
            x = with_room_for_nan(x)?;
        }
        _ => {}
    }
    pad(call, &x, widths, Number::Float(f64::NAN))
}

/// Integers as the floats that xarray gives them when some are missing.
fn with_room_for_nan(x: DynArray) -> Result<DynArray> {
    Ok(x.astype(x.dtype()?.promote(DType::F32)))
}

/// Moves `x` once for each keyword, which names an axis and gives a distance.
fn by_name(
    call: &Call,
    x: DynArray,
    moved: impl Fn(&DynArray, isize, &str) -> DynArray,
) -> Result<DynArray> {
    call.keywords.iter().try_fold(x, |x, (name, by)| Ok(moved(&x, call.session.integer(by)?, name)))
}

fn roll(call: &Call) -> Result<DynArray> {
    let (x, shifts) = (call.array()?, call.get::<Vec<isize>>("shift")?);
    let Some(axes) = call.optional::<Vec<AxisId>>("axis")? else {
        let shape = Vec::from_iter(x.shape()?.iter().map(|&len| len as isize));
        return Ok(shifts.iter().fold(x.ravel(), |x, &by| x.roll(by, 0)).reshape(shape));
    };
    let count = if shifts.len() == 1 { axes.len() } else { shifts.len() };
    if axes.len() != 1 && axes.len() != count {
        return fail("`shift` and `axis` of `roll` differ in length");
    }
    let moves = shifts.iter().cycle().zip(axes.iter().cycle()).take(count);
    Ok(moves.fold(x, |x, (&by, axis)| x.roll(by, axis.clone())))
}

fn repeat(call: &Call) -> Result<DynArray> {
    let (x, axis) = along(call)?;
    Ok(match call.get("repeats")? {
        Value::Number(_) => x.repeat(call.get("repeats")?, axis),
        counts => x.repeat_each(counts.to_array(None)?, axis),
    })
}

fn diff(call: &Call) -> Result<DynArray> {
    let (x, axis, order) =
        (call.array()?, call.or::<AxisId>("axis", (-1).into())?, call.or("n", 1)?);
    let end = |name| -> Result<Option<DynArray>> {
        let Some(end) = call.optional::<DynArray>(name)?.filter(|_| order > 0) else {
            return Ok(None);
        };
        let one_thick = x.any_axis(keepdims(axis.clone()));
        Ok(Some(if end.ndim()? == 0 { end.broadcast(one_thick.shape()?) } else { end }))
    };
    Ok(match (end("prepend")?, end("append")?) {
        (None, None) => x,
        (before, after) => {
            DynArray::concatenate([before, Some(x), after].into_iter().flatten(), axis.clone())
        }
    }
    .diff(order, axis))
}

fn gradient(call: &Call) -> Result<Value> {
    let x = call.array()?;
    let axes = call.or("axis", (0..x.ndim()?).map(AxisId::from).collect::<Vec<_>>())?;
    // One list is the coordinates of one axis, and several arguments come as a tuple.
    let given = call.or("varargs", Value::from(1))?;
    let is_several = axes.len() > 1 && matches!(given, Value::Sequence(_));
    let spacings: Vec<DynArray> = match is_several {
        true => given.members().iter().map(|it| it.to_array(None)).collect::<Result<_>>()?,
        false => vec![given.to_array(None)?],
    };
    if spacings.len() != axes.len() && (spacings.len() != 1 || spacings[0].ndim()? > 0) {
        return fail("`gradient` takes one number, or a spacing for each axis");
    }
    let order = call.or("edge_order", 1)?;
    let each = axes.iter().zip(spacings.iter().cycle());
    let mut slopes =
        each.map(|(axis, spacing)| Value::from(x.gradient(axis.clone(), spacing, order)));
    match (axes.len(), slopes.next()) {
        (1, Some(only)) => Ok(only),
        (_, first) => Value::sequence(Brackets::Tuple, first.into_iter().chain(slopes)),
    }
}

fn duration(unit: &str) -> Result<Duration> {
    Ok(match unit {
        "W" => Duration::from_secs(7 * 86_400),
        "D" => Duration::from_secs(86_400),
        "h" => Duration::from_secs(3_600),
        "m" => Duration::from_secs(60),
        "s" => Duration::from_secs(1),
        "ms" => Duration::from_millis(1),
        "us" => Duration::from_micros(1),
        "ns" => Duration::from_nanos(1),
        _ => return fail("`datetime_unit` is one of W, D, h, m, s, ms, us and ns"),
    })
}

fn diagonal(
    call: &Call,
    of: impl Fn(&DynArray, isize, AxisId, AxisId) -> DynArray,
) -> Result<DynArray> {
    let (rows, columns) = (call.or("axis1", 0.into())?, call.or("axis2", 1.into())?);
    Ok(of(&call.array()?, call.or("offset", 0)?, rows, columns))
}

fn meshgrid(call: &Call) -> Result<Value> {
    let given = call.get::<Value>("xi")?;
    let vectors: Vec<_> =
        given.members().iter().map(|it| it.to_array(None)).collect::<Result<_>>()?;
    let swaps = match call.optional::<String>("indexing")?.as_deref() {
        None | Some("xy") => vectors.len() > 1,
        Some("ij") => false,
        Some(_) => return fail("`indexing` is \"xy\" or \"ij\""),
    };
    let grids = match call.or("sparse", false)? {
        true => DynArray::sparse_meshgrid(vectors),
        false => DynArray::meshgrid(vectors),
    };
    let turned = |grid: DynArray| if swaps { grid.swap_axes(0, 1) } else { grid }.into();
    Value::sequence(Brackets::Tuple, grids.into_iter().map(turned))
}
