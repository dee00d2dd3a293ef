//! Small constant powers become multiplications or a square root, as NumPy's `**` makes some.

use std::borrow::Cow;

use super::{Dag, Vertex};
use crate::graph::Op;
use crate::kernel::map_op::{Binary, MapOp};
use crate::kernel::promotion::constant_power;

pub(super) fn apply(vertex: &mut Vertex, dag: &Dag) {
    let Op::Map(MapOp::Binary(Binary::Pow)) = *vertex.op else { return };
    let Some(exponent) = dag.constant(vertex.inputs[1]) else { return };
    let exponent = exponent.number().to_f64();
    let Some((op, operands)) = constant_power(exponent, vertex.dtype) else { return };
    vertex.op = Cow::Owned(Op::Map(op));
    vertex.inputs[1] = vertex.inputs[0];
    vertex.inputs.truncate(operands);
}
