//! Products of arrays, and the norms of `np.linalg`.

use super::{Function, array};
use crate::array::{Axes, AxisId, DynArray, keepdims};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::value::Value;
use crate::linalg::MatrixNorm;

pub(super) const ROWS: &[Function] = &[
    array("linalg", "", |_| fail("`linalg` is a module; call one of its functions")),
    array("matmul linalg.matmul", "a|x1 b|x2", |c| Ok(c.array()?.matmul(other(c)?))),
    array("dot .dot()", "a b", |c| Ok(c.array()?.dot(other(c)?))),
    array("vdot", "a b", |c| Ok(c.array()?.vdot(other(c)?))),
    array("inner", "a b", |c| Ok(c.array()?.inner(other(c)?))),
    array("outer", "a b", |c| Ok(c.array()?.outer(other(c)?))),
    array("tensordot linalg.tensordot", "a b axes", tensordot),
    array("norm linalg.norm", "a|x ord axis|dim keepdims", norm),
    array("vector_norm linalg.vector_norm", "a|x * axis|dim keepdims ord", |c| {
        Ok(c.array()?.vector_norm(c.or("ord", 2.0)?, c.reduced_axes()?))
    }),
    array("matrix_norm linalg.matrix_norm", "a|x * keepdims ord", |c| {
        let axes = Axes::from([-2, -1]);
        let axes = if c.or("keepdims", false)? { keepdims(axes) } else { axes.into() };
        Ok(c.array()?.matrix_norm(matrix_order(c)?, axes))
    }),
];

/// A plain number becomes an array of its own dtype, as in NumPy.
fn other(call: &Call) -> Result<DynArray> {
    call.get("b")
}

fn tensordot(call: &Call) -> Result<DynArray> {
    let [own, others]: [Axes; 2] = match call.optional("axes")? {
        Some(Value::Sequence(_)) => match <[Vec<AxisId>; 2]>::try_from(call.get::<Vec<_>>("axes")?)
        {
            Ok(lists) => lists.map(Axes::from),
            Err(_) => return fail("`axes` of `tensordot` is a count, or the axes of each array"),
        },
        _ => {
            let count = i32::from(call.or("axes", 2u8)?);
            [-count..0, 0..count].map(|axes| Vec::from_iter(axes).into())
        }
    };
    Ok(call.array()?.tensordot(other(call)?, own, others))
}

fn norm(call: &Call) -> Result<DynArray> {
    let (x, axes) = (call.array()?, call.reduced_axes()?);
    let count = match call.optional::<Vec<AxisId>>("axis")? {
        Some(listed) => listed.len(),
        None if call.optional::<Value>("ord")?.is_none() => 1,
        None => x.ndim()?,
    };
    match count {
        1 => Ok(x.vector_norm(call.or("ord", 2.0)?, axes)),
        2 => Ok(x.matrix_norm(matrix_order(call)?, axes)),
        _ => {
            fail(format_args!("`norm` takes one axis or two, not {count}; there is `vector_norm`"))
        }
    }
}

fn matrix_order(call: &Call) -> Result<MatrixNorm> {
    let unknown = || fail("`ord` of a matrix norm is 'fro', 'nuc', 1, -1, 2, -2, inf or -inf");
    Ok(match call.optional("ord")? {
        None => MatrixNorm::Frobenius,
        Some(Value::Text(name)) => match &*name {
            "fro" | "f" => MatrixNorm::Frobenius,
            "nuc" => MatrixNorm::Nuclear,
            _ => return unknown(),
        },
        Some(_) => match call.get("ord")? {
            1.0 => MatrixNorm::MaxColumnSum,
            -1.0 => MatrixNorm::MinColumnSum,
            2.0 => MatrixNorm::Spectral,
            -2.0 => MatrixNorm::MinSingularValue,
            f64::INFINITY => MatrixNorm::MaxRowSum,
            f64::NEG_INFINITY => MatrixNorm::MinRowSum,
            _ => return unknown(),
        },
    })
}
