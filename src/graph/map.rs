//! The Map primitive: one elementwise operation.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Node, NodeRef, Op, complex};
use crate::kernel::map_op::MapOp;
use crate::types::{DType, ErrorKind, Origin, Result, Value, volume};

impl Node {
    /// Each of `inputs` must have `shape` or be a `Fill`.
    pub(crate) fn map(
        op: MapOp,
        inputs: SmallVec<[NodeRef; 2]>,
        shape: &[usize],
        origin: Origin,
    ) -> Result<NodeRef> {
        debug_assert!(inputs.iter().all(|n| n.shape[..] == *shape || matches!(n.op, Op::Fill(_))));
        let dtypes: SmallVec<[DType; 4]> = inputs.iter().map(|input| input.dtype).collect();
        if complex::is_involved(&op, &dtypes) {
            return complex::map(&op, &inputs, shape, origin);
        }
        let Some(dtype) = op.output(&dtypes) else {
            dtypes.iter().try_for_each(|dtype| dtype.real_only(origin).map(drop))?;
            let mut names: Vec<&str> = dtypes.iter().map(|dtype| dtype.name()).collect();
            names.dedup();
            let cause = format!("not defined for {}; cast first", names.join(" and "));
            return Err(origin.error(ErrorKind::DType, cause));
        };
        if volume(shape) == 0 {
            return Self::empty(dtype, shape, origin);
        }
        Ok(Self::new(Op::Map(op), inputs, dtype, shape.into(), origin))
    }

    pub(crate) fn cast(input: &NodeRef, dtype: DType, origin: Origin) -> Result<NodeRef> {
        if input.dtype == dtype {
            return Ok(Arc::clone(input));
        }
        Self::map(MapOp::Cast(dtype), smallvec![Arc::clone(input)], &input.shape, origin)
    }

    /// An array with no elements needs no inputs, so no pass ever meets an empty axis.
    pub(super) fn empty(dtype: DType, shape: &[usize], origin: Origin) -> Result<NodeRef> {
        Self::fill(Value::from_bytes(dtype, &[0; 16]), shape, origin)
    }
}
