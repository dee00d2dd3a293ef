//! The Reduce primitive.

use super::{Node, NodeRef, Op, complex};
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::types::{AxisSet, Dims, ErrorKind, Number, Origin, Result, Tuple, Value, volume};

impl Node {
    /// Reduces `axes` away. Over an empty axis `Min`, `Max` and their `Arg` forms are errors, so
    /// `any` and `all` must answer that case themselves.
    pub(crate) fn reduce(
        input: &NodeRef,
        reduction: Reduction,
        axes: AxisSet,
        origin: Origin,
    ) -> Result<NodeRef> {
        let kept = (0..input.shape.len()).filter(|&axis| !axes.contains(axis));
        let shape: Dims = kept.map(|axis| input.shape[axis]).collect();
        match input.dtype.is_complex() {
            true => complex::reduce(input, reduction, axes, &shape, origin),
            false => Self::fold(input, reduction, axes, shape, origin),
        }
    }

    /// A reduction that has a kernel, and whose result has `shape`.
    pub(super) fn fold(
        input: &NodeRef,
        mut reduction: Reduction,
        axes: AxisSet,
        shape: Dims,
        origin: Origin,
    ) -> Result<NodeRef> {
        reduction.skip_nan &= input.dtype.is_float();
        let dtype = reduction.output(input.dtype);
        if let Some(axis) = axes.iter().find(|&axis| input.shape[axis] == 0) {
            let of_nothing = match reduction.kind {
                ReduceKind::Sum | ReduceKind::Norm => 0.0,
                ReduceKind::Prod => 1.0,
                ReduceKind::Mean | ReduceKind::Var(_) | ReduceKind::Std(_) => f64::NAN,
                ReduceKind::Min | ReduceKind::Max | ReduceKind::ArgMin | ReduceKind::ArgMax => {
                    let cause = format!("axis {axis} of shape {} is empty", Tuple(&input.shape));
                    return Err(origin.error(ErrorKind::Shape, cause));
                }
            };
            return Self::fill(Value::new(Number::Float(of_nothing), dtype), &shape, origin);
        }
        if volume(&shape) == 0 {
            return Self::empty(dtype, &shape, origin);
        }
        let input = Self::cast(input, reduction.input(input.dtype), origin)?;
        Ok(input.then(Op::Reduce { reduction, axes }, dtype, shape, origin))
    }
}
