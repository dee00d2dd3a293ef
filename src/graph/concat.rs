//! The Concat primitive.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Node, NodeRef, Op};
use crate::types::{Dims, Origin, Result, check_shape, volume};

impl Node {
    /// `inputs`, of which there is at least one, must agree in dtype and along every other axis.
    pub(crate) fn concat(inputs: &[NodeRef], axis: usize, origin: Origin) -> Result<NodeRef> {
        let (dtype, mut shape) = (inputs[0].dtype, Dims::from_slice(&inputs[0].shape));
        shape[axis] = inputs.iter().fold(0, |len, input| len.saturating_add(input.shape[axis]));
        check_shape(&shape).map_err(|error| error.at(origin))?;
        let inputs: SmallVec<[NodeRef; 2]> =
            inputs.iter().filter(|input| volume(&input.shape) > 0).cloned().collect();
        match &inputs[..] {
            [] => Self::empty(dtype, &shape, origin),
            [only] => Ok(Arc::clone(only)),
            _ => Ok(Self::new(Op::Concat(axis), inputs, dtype, shape, origin)),
        }
    }
}
