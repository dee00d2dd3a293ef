//! The Apply and Gather primitives. No input of either may be empty unless the output is.

use std::sync::Arc;

use super::{Node, NodeRef, Op, Shared};
use crate::kernel::block::{Apply, Gather, Need};
use crate::types::{DType, Origin, Result, volume};

impl Node {
    pub(crate) fn apply(
        apply: Apply,
        inputs: &[NodeRef],
        dtype: DType,
        shape: &[usize],
        origin: Origin,
    ) -> Result<NodeRef> {
        let is_inside = |(need, &len): (&Need, &usize)| match *need {
            Need::Whole => len > 0,
            Need::Near { axis, step, .. } => step > 0 && (shape[axis] - 1) * step < len,
        };
        let suits = |(needs, input): (&Vec<Need>, &NodeRef)| {
            needs.len() == input.shape.len() && needs.iter().zip(&input.shape).all(is_inside)
        };
        debug_assert!(volume(shape) == 0 || apply.inputs.iter().zip(inputs).all(suits));
        debug_assert!(!inputs.is_empty() && inputs.len() == apply.inputs.len());
        Self::over(Op::Apply(Shared(Arc::new(apply))), inputs, dtype, shape, origin)
    }

    /// The result has the shape of the kernel's chunks.
    pub(crate) fn gather(
        gather: Gather,
        inputs: &[NodeRef],
        dtype: DType,
        origin: Origin,
    ) -> Result<NodeRef> {
        let shape = gather.chunks.cuts.shape.clone();
        debug_assert!(volume(&shape) == 0 || inputs.iter().all(|it| volume(&it.shape) > 0));
        debug_assert_eq!(inputs.len(), gather.inputs.len());
        Self::over(Op::Gather(Shared(Arc::new(gather))), inputs, dtype, &shape, origin)
    }
}
