//! What the graph under an operand tells of how to read it. No search here decides a value.

use std::sync::Arc;

use foldhash::HashSet;

use crate::graph::{Node, NodeRef, Op};
use crate::io::Access;
use crate::kernel::map_op::MapOp;
use crate::types::IndexMap;

/// The most nodes, or pairs of them, that a search looks at.
const MOST_STEPS: usize = 1 << 12;

/// A node as some view sees it.
#[derive(Clone)]
struct Seen<'a> {
    node: &'a Node,
    map: IndexMap,
}

impl<'a> Seen<'a> {
    fn whole(node: &'a Node) -> Self {
        Self { node, map: IndexMap::identity(&node.shape) }
    }

    /// The first node down from here that is no view, nor a part of a number made of its parts.
    fn unveiled(self) -> Self {
        let Self { mut node, mut map } = self;
        loop {
            node = match &node.op {
                Op::View(view) => {
                    map = view.after(&map);
                    &node.inputs[0]
                }
                Op::Map(part @ (MapOp::Real | MapOp::Imag)) => {
                    let (mut joined, mut through) = (&node.inputs[0], map.clone());
                    if let Op::View(view) = &joined.op {
                        (joined, through) = (&joined.inputs[0], view.after(&map));
                    }
                    if joined.op != Op::Map(MapOp::Complex) {
                        return Self { node, map };
                    }
                    map = through;
                    &joined.inputs[usize::from(*part == MapOp::Imag)]
                }
                _ => return Self { node, map },
            };
        }
    }

    /// Those of an elementwise operation are seen as it is.
    fn inputs(&self) -> impl Iterator<Item = Self> {
        self.node.inputs.iter().map(|node| match self.node.op {
            Op::Map(_) => Self { node, map: self.map.clone() },
            _ => Self::whole(node),
        })
    }
}

/// Whether two nodes of one shape are the same expression, wherever their views stand in it.
pub(super) fn are_equal(a: &Node, b: &Node) -> bool {
    let (mut pending, mut met) = (vec![[Seen::whole(a), Seen::whole(b)]], HashSet::default());
    while let Some(pair) = pending.pop() {
        let [a, b] = pair.map(Seen::unveiled);
        let keys = [&a, &b].map(|it| (std::ptr::from_ref(it.node), it.map.clone()));
        if keys[0] == keys[1] || !met.insert(keys) {
            continue;
        }
        let lie_alike = matches!(a.node.op, Op::Map(_) | Op::Fill(_))
            || a.map == b.map && a.node.shape == b.node.shape;
        let inputs = [&a, &b].map(|it| it.node.inputs.len());
        if a.node.op != b.node.op || !lie_alike || inputs[0] != inputs[1] || met.len() > MOST_STEPS
        {
            return false;
        }
        let mut pairs = a.node.inputs.iter().zip(&b.node.inputs);
        if !matches!(a.node.op, Op::Map(_)) && pairs.any(|(a, b)| a.shape != b.shape) {
            return false;
        }
        pending.extend(a.inputs().zip(b.inputs()).map(<[Seen; 2]>::from));
    }
    true
}

/// The axis along which the first input that is not broadcast is stored most densely.
pub(super) fn densest_axis(node: &Node) -> Option<usize> {
    let long_axes = node.shape.iter().filter(|&&len| len > 1).count();
    let mut pending = vec![Seen::whole(node)];
    for _ in 0..MOST_STEPS {
        let seen = pending.pop()?.unveiled();
        let followed = || seen.map.0.iter().enumerate().filter(|(_, term)| term.step != 0);
        let densest = match &seen.node.op {
            Op::Fill(_) => continue,
            _ if followed().count() < long_axes => continue,
            Op::Map(_) => {
                pending.extend(Vec::from_iter(seen.inputs()).into_iter().rev());
                continue;
            }
            Op::Resident(array) => followed().min_by_key(|it| array.strides[it.0].unsigned_abs()),
            Op::Source(source)
                if source.info().access == (Access::Ranges { column_major: true }) =>
            {
                followed().next()
            }
            _ => followed().next_back(),
        };
        return densest.map(|(_, term)| term.axis);
    }
    None
}

/// Whether reading `node` runs an operation that passes `test`. Reductions are stored, and so end
/// the search.
pub(super) fn runs(node: &NodeRef, test: impl Fn(&Op) -> bool) -> bool {
    let (mut pending, mut met) = (vec![node], HashSet::default());
    while let Some(node) = pending.pop() {
        if test(&node.op) {
            return true;
        }
        if !matches!(node.op, Op::Reduce { .. }) {
            pending.extend(node.inputs.iter().filter(|input| met.insert(Arc::as_ptr(input))));
        }
    }
    false
}
