//! Small constant powers become multiplications or a square root, as NumPy's `**` makes some.

use std::borrow::Cow;

use super::{Dag, Vertex};
use crate::graph::Op;
use crate::kernel::map_op::{Binary, MAX_POWI, MapOp, Unary};

pub(super) fn apply(vertex: &mut Vertex, dag: &Dag) {
    let Op::Map(MapOp::Binary(Binary::Pow)) = *vertex.op else { return };
    let Some(exponent) = dag.constant(vertex.inputs[1]) else { return };
    let exponent = exponent.number().to_f64();
    let is_small_whole = exponent.fract() == 0.0 && exponent.abs() <= MAX_POWI.into();
    let (op, operands) = match exponent {
        2.0 => (MapOp::Binary(Binary::Mul), 2),
        _ if !vertex.dtype.is_float() => return,
        0.5 => (MapOp::Unary(Unary::Sqrt), 1),
        _ if is_small_whole => (MapOp::Powi(exponent as i32), 1),
        _ => return,
    };
    vertex.op = Cow::Owned(Op::Map(op));
    vertex.inputs[1] = vertex.inputs[0];
    vertex.inputs.truncate(operands);
}
