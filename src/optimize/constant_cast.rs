//! A cast of a constant is a constant.

use std::borrow::Cow;

use super::{Dag, Vertex};
use crate::graph::Op;
use crate::kernel::map_op::MapOp;

pub(super) fn apply(vertex: &mut Vertex, dag: &Dag) {
    let Op::Map(MapOp::Cast(dtype)) = *vertex.op else { return };
    let Some(value) = dag.constant(vertex.inputs[0]) else { return };
    // Inexact casts are left to the kernel, so that one piece of code rounds them.
    if let Some(cast) = value.exactly(dtype) {
        vertex.op = Cow::Owned(Op::Fill(cast));
        vertex.inputs.clear();
    }
}
