//! Graphs as they were written: one card a call.

use foldhash::HashMap;

#[cfg(feature = "tables")]
use super::rows::{RowOp, Rows, RowsRef};
use super::{Node, NodeRef, Op};
use crate::kernel::map_op::MapOp;
use crate::picture::{Card, Diagram, Role};
use crate::types::Tuple;

/// A diagram, and the nodes that are in it. They must outlive this.
pub(crate) struct Drawn<'d> {
    pub(crate) diagram: &'d mut Diagram,
    cards: HashMap<usize, usize>,
}

impl<'d> Drawn<'d> {
    pub(crate) fn on(diagram: &'d mut Diagram) -> Self {
        Self { diagram, cards: HashMap::default() }
    }

    /// Adds what is missing of `root` and the nodes under it, and gives its card.
    pub(crate) fn array(&mut self, root: &Node) -> usize {
        let inputs = |node| Vec::from_iter(Node::operands(node).filter(|it| !node.is_constant(it)));
        self.add(root, inputs, array_card)
    }

    pub(crate) fn arrays(mut self, roots: &[NodeRef]) {
        roots.iter().for_each(|root| _ = self.array(root));
    }

    #[cfg(feature = "tables")]
    pub(crate) fn table(&mut self, root: &RowsRef) -> usize {
        self.add(unselected(root), |node| node.inputs.iter().map(unselected).collect(), table_card)
    }

    #[cfg(feature = "tables")]
    pub(crate) fn tables(mut self, roots: &[RowsRef]) {
        roots.iter().for_each(|root| _ = self.table(root));
    }

    pub(crate) fn add<'a, N>(
        &mut self,
        root: &'a N,
        inputs: impl Fn(&'a N) -> Vec<&'a N>,
        card: fn(&N) -> Card,
    ) -> usize {
        let address = |node: &N| std::ptr::from_ref(node).addr();
        let mut path = vec![(root, false)];
        while let Some((node, is_ready)) = path.pop() {
            if is_ready {
                let after = inputs(node).into_iter().map(|input| self.cards[&address(input)]);
                let number = self.diagram.add(card(node).after(after));
                self.cards.insert(address(node), number);
            } else if !self.cards.contains_key(&address(node)) {
                path.push((node, true));
                path.extend(inputs(node).into_iter().rev().map(|input| (input, false)));
            }
        }
        self.cards[&address(root)]
    }
}

fn array_card(node: &Node) -> Card {
    let card = |role| Card::of(role, node.origin);
    let mut card = match &node.op {
        Op::Source(source) => card(Role::Input).detail(&source.info().name),
        Op::Write(target) => card(Role::Output).detail(&target.info().name),
        Op::Reduce { axes, .. } => {
            card(Role::Gather).detail(format!("over axes {}", Tuple(&Vec::from_iter(axes.iter()))))
        }
        _ if node.inputs.is_empty() => card(Role::Input),
        _ => card(Role::Step),
    };
    for operand in node.operands().filter(|it| node.is_constant(it)) {
        if let Op::Fill(value) = operand.op {
            card = card.detail(format!("with {}", value.number()));
        }
    }
    card.detail(format!("{} {}", node.dtype, Tuple(&node.shape)))
}

impl Node {
    /// Its inputs, seen through the casts and broadcasts that the same call made.
    fn operands(&self) -> impl Iterator<Item = &Self> {
        let is_implied = |it: &Self| {
            matches!(it.op, Op::View(_) | Op::Map(MapOp::Cast(_)))
                && it.op != self.op
                && (it.origin.operation, it.origin.place)
                    == (self.origin.operation, self.origin.place)
        };
        self.inputs.iter().map(move |input| {
            let under =
                std::iter::successors(Some(&**input), |it| is_implied(it).then(|| &*it.inputs[0]));
            under.take(3).last().unwrap_or(input)
        })
    }

    /// Whether `operand` is a plain number, which needs no card of its own.
    fn is_constant(&self, operand: &Self) -> bool {
        let is_own = operand.shape.is_empty() || operand.origin.place == self.origin.place;
        matches!((&self.op, &operand.op), (Op::Map(_), Op::Fill(_))) && is_own
    }
}

/// The node, or the aggregate under it if it only names that one's results.
#[cfg(feature = "tables")]
fn unselected(node: &RowsRef) -> &Rows {
    match (&node.op, &node.inputs[..]) {
        (RowOp::Select(_), [input])
            if matches!(input.op, RowOp::Aggregate { .. })
                && input.origin.place == node.origin.place =>
        {
            input
        }
        _ => node,
    }
}

#[cfg(feature = "tables")]
fn table_card(node: &Rows) -> Card {
    let card = |role| Card::of(role, node.origin);
    let names = |names: Vec<&str>| names.join(", ").replace('\0', "#");
    match &node.op {
        RowOp::Read(source) => card(Role::Input).detail(source.name()),
        RowOp::Write(target) => card(Role::Output).detail(target.name()),
        RowOp::Filter(term) => card(Role::Step).detail(term.to_string()),
        RowOp::Select(columns) => {
            card(Role::Step).detail(names(columns.iter().map(|it| &*it.0).collect()))
        }
        RowOp::Sort { keys, .. } => {
            card(Role::Gather).detail(names(keys.iter().map(|it| &*it.column).collect()))
        }
        RowOp::Aggregate { keys, .. }
        | RowOp::Sweep { keys, .. }
        | RowOp::Join { keys: [keys, _], .. } => {
            card(Role::Gather).detail(names(keys.iter().map(|it| &**it).collect()))
        }
        _ if node.inputs.is_empty() => card(Role::Input),
        _ => card(Role::Step),
    }
}
