//! The Defer primitive: an operation of known shape, whose method depends on the memory limit or
//! on its inputs' values. It is replaced by other nodes when a computation starts.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Node, NodeRef, Op, Shared};
use crate::types::{DType, Origin, Result};

/// Builds the nodes from the inputs and the bytes that the computation has to work in. It may compute.
pub(crate) type Expansion = dyn Fn(&[NodeRef], usize) -> Result<NodeRef> + Send + Sync;

impl Node {
    pub(crate) fn defer(
        expansion: Arc<Expansion>,
        inputs: &[NodeRef],
        dtype: DType,
        shape: &[usize],
        origin: Origin,
    ) -> Result<NodeRef> {
        Self::over(Op::Defer(Shared(expansion)), inputs, dtype, shape, origin)
    }

    /// The same values with no Defer under them. `room` gives the bytes left to work in.
    pub(crate) fn expanded(roots: &[NodeRef], room: &dyn Fn() -> usize) -> Result<Vec<NodeRef>> {
        let mut done: HashMap<*const Self, NodeRef> = HashMap::default();
        let settled = |done: &HashMap<_, NodeRef>, node: &NodeRef| match node.is_deferred {
            true => done.get(&Arc::as_ptr(node)).cloned(),
            false => Some(Arc::clone(node)),
        };
        let mut path: Vec<&NodeRef> = roots.iter().rev().collect();
        while let Some(&node) = path.last() {
            if settled(&done, node).is_some() {
                path.pop();
                continue;
            }
            match node.inputs.iter().map(|input| settled(&done, input)).collect() {
                Some(inputs) => drop(done.insert(Arc::as_ptr(node), node.rebuilt(inputs, room)?)),
                None => path.extend(node.inputs.iter().rev()),
            }
        }
        Ok(roots.iter().filter_map(|root| settled(&done, root)).collect())
    }

    pub(super) fn rebuilt(
        &self,
        inputs: SmallVec<[NodeRef; 2]>,
        room: &dyn Fn() -> usize,
    ) -> Result<NodeRef> {
        match &self.op {
            Op::Defer(expansion) => {
                let node = expansion(&inputs, room())?;
                debug_assert_eq!((node.dtype, &node.shape), (self.dtype, &self.shape));
                Ok(Self::expanded(&[node], room)?.swap_remove(0))
            }
            Op::View(map) => Self::view(&inputs[0], map.clone(), &self.shape, self.origin),
            op => Ok(Self::new(op.clone(), inputs, self.dtype, self.shape.clone(), self.origin)),
        }
    }
}
