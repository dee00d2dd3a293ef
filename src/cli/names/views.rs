//! NumPy's functions that rearrange axes.

use super::{Function, view};
use crate::array::{AxisId, DynArray};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::value::Value;

pub(super) const ROWS: &[Function] = &[
    view("transpose permute_dims .transpose() .T", "a *axes", |c| {
        let x = c.array()?;
        Ok(c.optional::<Vec<AxisId>>("axes")?.map_or_else(|| x.t(), |order| x.permuted_axes(order)))
    }),
    view("matrix_transpose .mT", "a", |c| Ok(c.array()?.swap_axes(-1, -2))),
    view("swapaxes .swapaxes()", "a axis1 axis2", |c| {
        Ok(c.array()?.swap_axes(c.get::<AxisId>("axis1")?, c.get::<AxisId>("axis2")?))
    }),
    view("moveaxis", "a source destination", moveaxis),
    view("flip", "a|m axis", |c| Ok(c.array()?.flip(c.axes()?))),
    view("flipud", "a|m", |c| Ok(c.array()?.flip(0))),
    view("fliplr", "a|m", |c| Ok(c.array()?.flip(1))),
    view("expand_dims", "a axis|dim", |c| {
        Ok(c.array()?.insert_axis(c.get::<Vec<AxisId>>("axis")?))
    }),
    view("squeeze .squeeze()", "a axis|dim", |c| {
        let x = c.array()?;
        Ok(c.optional::<Vec<AxisId>>("axis")?
            .map_or_else(|| x.squeeze(), |axes| x.remove_axis(axes)))
    }),
    view("broadcast_to", "a|array shape", |c| {
        Ok(c.array()?.broadcast(c.get::<Vec<usize>>("shape")?))
    }),
];

fn moveaxis(call: &Call) -> Result<DynArray> {
    let x = call.array()?;
    let rank = x.ndim()?;
    let positions = |name| {
        let mut positions = Vec::new();
        for axis in call.get::<Vec<Value>>(name)? {
            let axis: isize = match &axis {
                Value::Text(name) => match x.dimensions().iter().position(|own| **own == **name) {
                    Some(position) => position as isize,
                    None => return fail(format_args!("no axis is named {name:?}")),
                },
                position => call.session.integer(position)?,
            };
            match usize::try_from(if axis < 0 { axis + rank as isize } else { axis }) {
                Ok(position) if position < rank && !positions.contains(&position) => {
                    positions.push(position);
                }
                _ => return fail(format_args!("axis {axis} is repeated, or beyond rank {rank}")),
            }
        }
        Ok(positions)
    };
    let (source, destination) = (positions("source")?, positions("destination")?);
    if source.len() != destination.len() {
        return fail("`source` and `destination` of `moveaxis` differ in length");
    }
    let mut order: Vec<_> = (0..rank).filter(|axis| !source.contains(axis)).collect();
    let mut moves: Vec<_> = destination.into_iter().zip(source).collect();
    moves.sort_unstable();
    moves.into_iter().for_each(|(to, from)| order.insert(to, from));
    Ok(x.permuted_axes(order))
}
