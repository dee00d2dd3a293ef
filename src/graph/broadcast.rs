//! Prepares an array for being computed one box at a time.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Node, NodeRef, Op};
use crate::types::{Result, volume};

impl Node {
    /// The same values, with whatever follows from a reduction and is then broadcast replaced by the
    /// leaf that `keep` makes of it. There must be no Defer.
    pub(crate) fn with_broadcasts_kept(
        self: &NodeRef,
        keep: &dyn Fn(&NodeRef) -> Result<NodeRef>,
    ) -> Result<NodeRef> {
        // The new node for each, and whether that still reduces.
        let mut done: HashMap<*const Self, (NodeRef, bool)> = HashMap::default();
        let mut path = vec![(self, false)];
        while let Some((node, has_inputs)) = path.pop() {
            if done.contains_key(&Arc::as_ptr(node)) {
                continue;
            }
            if !has_inputs {
                path.push((node, true));
                path.extend(node.inputs.iter().map(|input| (input, false)));
                continue;
            }
            let (mut inputs, mut reduces) = (SmallVec::new(), matches!(node.op, Op::Reduce { .. }));
            for input in &node.inputs {
                let Some(new) = done.get_mut(&Arc::as_ptr(input)) else { continue };
                let is_broadcast =
                    matches!(node.op, Op::View(_)) && volume(&node.shape) > volume(&input.shape);
                if is_broadcast && new.1 {
                    *new = (keep(&new.0)?, false);
                }
                inputs.push(Arc::clone(&new.0));
                reduces |= new.1;
            }
            done.insert(Arc::as_ptr(node), (node.rebuilt(inputs, &|| 0)?, reduces));
        }
        Ok(Arc::clone(&done[&Arc::as_ptr(self)].0))
    }
}
