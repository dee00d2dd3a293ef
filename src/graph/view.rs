//! The View primitive: transpose, slice, flip, broadcast and new axis, as one index map.

use std::sync::Arc;

use super::{Node, NodeRef, Op};
use crate::types::{IndexMap, Origin, Result, check_shape, volume};

impl Node {
    /// `map` must send every index of `shape` to an index of `input`. Views of views compose, so
    /// the input of a view is never one.
    pub(crate) fn view(
        input: &NodeRef,
        map: IndexMap,
        shape: &[usize],
        origin: Origin,
    ) -> Result<NodeRef> {
        check_shape(shape).map_err(|error| error.at(origin))?;
        let map = map.normalized(shape);
        let (base, map) = match &input.op {
            Op::Fill(value) => return Self::fill(*value, shape, origin),
            _ if volume(shape) == 0 => return Self::empty(input.dtype, shape, origin),
            Op::View(under) => (&input.inputs[0], under.after(&map)),
            _ => (input, map),
        };
        if base.shape[..] == *shape && map == IndexMap::identity(shape) {
            return Ok(Arc::clone(base));
        }
        Ok(base.then(Op::View(map), base.dtype, shape.into(), origin))
    }
}
