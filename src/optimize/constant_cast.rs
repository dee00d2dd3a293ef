//! A cast of a constant is a constant.

use std::borrow::Cow;

use super::{Dag, Vertex};
use crate::graph::Op;
use crate::kernel::map_op::MapOp;
use crate::types::Value;

pub(super) fn apply(vertex: &mut Vertex, dag: &Dag) {
    let Op::Map(MapOp::Cast(dtype)) = *vertex.op else { return };
    let Some(value) = dag.constant(vertex.inputs[0]) else { return };
    let cast = Value::new(value.number(), dtype);
    // Inexact casts are left to the kernel, so that one piece of code rounds them.
    if cast.number().to_f64() == value.number().to_f64()
        && cast.number().to_i128() == value.number().to_i128()
    {
        vertex.op = Cow::Owned(Op::Fill(cast));
        vertex.inputs.clear();
    }
}
