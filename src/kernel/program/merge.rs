//! Chooses the kernel for an operation, and the neighbours that the same loop can compute.

use smallvec::smallvec;

use super::builder::{Node, Source, Wire, Wires};
use crate::kernel::elementwise::merged::{self, Arithmetic, Link};
use crate::kernel::elementwise::{self, Kernel, constant};
use crate::kernel::map_op::{MapOp, Unary};

/// One call of a kernel.
pub(super) struct Loop {
    pub(super) kernel: Kernel,
    pub(super) args: Wires,
    pub(super) results: Wires,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    /// By outputs, and by operations that an output depends on.
    uses: usize,
    /// A sine or cosine of this wire that has no twin yet.
    lone_wave: Option<Wire>,
    /// The cosine that goes with this sine, or the sine with this cosine.
    twin: Option<Wire>,
}

pub(super) struct Merger<'a> {
    nodes: &'a [Node],
    usage: Vec<Usage>,
}

impl<'a> Merger<'a> {
    pub(super) fn new(nodes: &'a [Node], outputs: &[Wire]) -> Self {
        let mut usage = vec![Usage::default(); nodes.len()];
        outputs.iter().for_each(|output| usage[output.0].uses += 1);
        for (index, node) in nodes.iter().enumerate().rev() {
            if usage[index].uses == 0 {
                continue;
            }
            node.args.iter().for_each(|arg| usage[arg.0].uses += 1);
            if let Some(MapOp::Unary(Unary::Sin | Unary::Cos)) = node.op() {
                let lone = &mut usage[node.args[0].0].lone_wave;
                if let Some(twin) = lone.take_if(|later| nodes[later.0].op() != node.op()) {
                    (usage[index].twin, usage[twin.0].twin) = (Some(twin), Some(Wire(index)));
                } else {
                    *lone = Some(Wire(index));
                }
            }
        }
        Self { nodes, usage }
    }

    /// The loop that computes `wire`, the result of `op`, or `None` if an earlier loop does.
    pub(super) fn select(&self, wire: Wire, op: &MapOp) -> Option<Loop> {
        let Node { dtype, args, .. } = &self.nodes[wire.0];
        if let Some(twin) = self.usage[wire.0].twin {
            let results = if *op == MapOp::Unary(Unary::Sin) { [wire, twin] } else { [twin, wire] };
            let (kernel, results) = (elementwise::sin_cos(*dtype), Wires::from_slice(&results));
            return (wire.0 < twin.0).then(|| Loop { kernel, args: args.clone(), results });
        }
        let last = &self.nodes[args[args.len() - 1].0];
        let by_constant = match (op, &last.source) {
            (&MapOp::Binary(op), &Source::Constant(value)) => constant::kernel(op, value),
            _ => None,
        };
        let alone =
            || (by_constant.unwrap_or_else(|| elementwise::kernel(op, last.dtype)), args.clone());
        let merged = self.merge_arithmetic(wire).or_else(|| self.merge_comparison(wire));
        let (kernel, args) = merged.unwrap_or_else(alone);
        Some(Loop { kernel, args, results: smallvec![wire] })
    }

    fn merge_arithmetic(&self, wire: Wire) -> Option<(Kernel, Wires)> {
        let dtype = self.nodes[wire.0].dtype;
        let root @ (op, [a, b]) = self.arithmetic(wire)?;
        if let (Some((left, [a, b])), Some((right, [c, d]))) = (self.inner(a), self.inner(b)) {
            return Some((merged::tree(dtype, left, op, right), smallvec![a, b, c, d]));
        }
        let (middle, last, d) = self.descend(root)?;
        Some(match (self.descend(middle), middle) {
            (Some(((first, [a, b]), second, c)), _) => {
                (merged::chain(dtype, first, second, last), smallvec![a, b, c, d])
            }
            (None, (first, [a, b])) => (merged::pair(dtype, first, last), smallvec![a, b, d]),
        })
    }

    fn merge_comparison(&self, wire: Wire) -> Option<(Kernel, Wires)> {
        let node = &self.nodes[wire.0];
        let (Some(MapOp::Select), &[holds, yes, no]) = (node.op(), &node.args[..]) else {
            return None;
        };
        let condition = &self.nodes[holds.0];
        let (Some(&MapOp::Compare(op)), &[a, b]) = (condition.op(), &condition.args[..]) else {
            return None;
        };
        (self.usage[holds.0].uses == 1
            && node.dtype.is_float()
            && self.nodes[a.0].dtype == node.dtype)
            .then(|| (merged::compare_select(node.dtype, op), smallvec![a, b, yes, no]))
    }

    fn arithmetic(&self, wire: Wire) -> Option<Operation> {
        let node = &self.nodes[wire.0];
        let &MapOp::Binary(op) = node.op().filter(|_| node.dtype.is_float())? else { return None };
        Some((Arithmetic::of(op)?, [node.args[0], node.args[1]]))
    }

    /// The arithmetic that gives `wire`, if it can move into the loop of its only user.
    fn inner(&self, wire: Wire) -> Option<Operation> {
        self.arithmetic(wire).filter(|_| self.usage[wire.0].uses == 1)
    }

    /// Splits an operation into an operand that can merge, the link from it, and the other operand.
    fn descend(&self, (op, [a, b]): Operation) -> Option<(Operation, Link, Wire)> {
        let side = |inner, other, swapped| Some((self.inner(inner)?, Link { op, swapped }, other));
        side(a, b, false).or_else(|| side(b, a, true))
    }
}

type Operation = (Arithmetic, [Wire; 2]);
