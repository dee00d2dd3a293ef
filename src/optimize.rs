//! Numbers the graph by traversal, rewrites it and merges equal subexpressions, in one pass.
//!
//! No rule reassociates or cancels floating-point arithmetic.

mod constant_cast;
mod constant_power;
#[cfg(feature = "tables")]
pub(crate) mod rows;

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::graph::{Node, NodeRef, Op};
use crate::types::{DType, Origin, Value};

/// A node's position in a [`Dag`].
pub(crate) type NodeId = usize;

/// The graph under some roots. Inputs come before the nodes that use them.
pub(crate) struct Dag<'g> {
    pub(crate) nodes: Vec<Vertex<'g>>,
    pub(crate) roots: SmallVec<[NodeId; 2]>,
}

pub(crate) struct Vertex<'g> {
    pub(crate) op: Cow<'g, Op>,
    pub(crate) inputs: SmallVec<[NodeId; 3]>,
    pub(crate) dtype: DType,
    pub(crate) shape: &'g [usize],
    pub(crate) origin: Origin,
}

/// A rule changes a vertex whose inputs are final into a cheaper one with the same values.
const RULES: [fn(&mut Vertex, &Dag); 2] = [constant_cast::apply, constant_power::apply];

/// Room for a typical expression, so that a small computation allocates each table once.
const USUAL_NODES: usize = 14;

pub(crate) fn optimize(roots: &[NodeRef]) -> Dag<'_> {
    optimize_down_to(roots, |_| false)
}

/// Leaves out the inputs of the nodes that `is_leaf` picks.
pub(crate) fn optimize_down_to(roots: &[NodeRef], is_leaf: fn(&Op) -> bool) -> Dag<'_> {
    let mut dag = Dag { nodes: Vec::with_capacity(USUAL_NODES), roots: SmallVec::new() };
    let mut by_structure = HashMap::with_capacity_and_hasher(USUAL_NODES, Default::default());
    let mut by_address: HashMap<*const Node, NodeId> = HashMap::default();
    let mut path: SmallVec<[(&NodeRef, usize); 16]> = SmallVec::new();
    for root in roots {
        path.push((root, 0));
        // `dag.roots` is the stack of finished inputs; each root's id is what remains on it.
        while let Some((node, visited)) = path.pop() {
            // A node with one owner is reached once, so most need no entry.
            let shared = Arc::strong_count(node) > 1;
            if visited == 0
                && shared
                && let Some(&id) = by_address.get(&Arc::as_ptr(node))
            {
                dag.roots.push(id);
            } else if let Some(input) = node.inputs.get(visited).filter(|_| !is_leaf(&node.op)) {
                path.extend([(node, visited + 1), (input, 0)]);
            } else {
                let inputs = dag.roots.drain(dag.roots.len() - visited..).collect();
                let Node { op, dtype, shape, origin, .. } = &**node;
                let mut vertex =
                    Vertex { op: Cow::Borrowed(op), inputs, dtype: *dtype, shape, origin: *origin };
                RULES.iter().for_each(|rule| rule(&mut vertex, &dag));
                let id = match by_structure.entry((
                    vertex.op.clone(),
                    vertex.inputs.clone(),
                    vertex.shape,
                )) {
                    Entry::Occupied(equal) => *equal.get(),
                    Entry::Vacant(new) => {
                        dag.nodes.push(vertex);
                        *new.insert(dag.nodes.len() - 1)
                    }
                };
                if shared {
                    by_address.insert(Arc::as_ptr(node), id);
                }
                dag.roots.push(id);
            }
        }
    }
    dag
}

impl Dag<'_> {
    fn constant(&self, id: NodeId) -> Option<Value> {
        match *self.nodes[id].op {
            Op::Fill(value) => Some(value),
            _ => None,
        }
    }
}
