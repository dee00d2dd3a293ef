//! The passes of bags, in words and in pictures.

use std::fmt::Write;

use foldhash::HashMap;

use super::{BagNode, BagOp, BagRef, Partitions};
use crate::compute::Runtime;
use crate::graph::drawing::Drawn;
use crate::io::rows::Sizes;
use crate::picture::{Card, Diagram, Role};
use crate::schedule::Workers;

struct Pass<'a> {
    /// From the read or the gather that it starts with.
    nodes: Vec<&'a BagNode>,
    partitions: Partitions,
    /// The pass that ends in its gather.
    after: Option<usize>,
}

impl BagNode {
    /// From its read to itself.
    fn lineage(&self) -> Vec<&Self> {
        let mut nodes = Vec::from_iter(std::iter::successors(Some(self), |it| it.input.as_deref()));
        nodes.reverse();
        nodes
    }

    /// Its card as it was written.
    pub(in crate::compute) fn draw(&self, drawn: &mut Drawn) -> usize {
        drawn.add(
            self,
            |node| Vec::from_iter(node.input.as_deref()),
            |node| Card::of(node.role(), node.origin).detail(node.subject()),
        )
    }

    fn subject(&self) -> &str {
        match &self.op {
            BagOp::Read(name, _) | BagOp::Write(name, _) => name,
            _ => "",
        }
    }

    fn role(&self) -> Role {
        match self.op {
            BagOp::Read(..) => Role::Input,
            BagOp::Step | BagOp::Hold => Role::Step,
            BagOp::Gather(_) | BagOp::Finish(_) => Role::Gather,
            BagOp::Write(..) => Role::Output,
        }
    }
}

impl Pass<'_> {
    fn steps(&self) -> impl Iterator<Item = String> {
        self.nodes.iter().enumerate().map(|(at, node)| match (at, node.subject()) {
            (0, "") => format!("{} (merge)", node.origin.operation),
            (_, "") => node.origin.operation.to_owned(),
            (_, subject) => format!("{} {subject}", node.origin.operation),
        })
    }
}

/// In the order in which they run.
fn passes<'a>(roots: &'a [BagRef], runtime: &Runtime) -> Vec<Pass<'a>> {
    let sizes = Sizes::within(runtime.budget().unpinned());
    let (mut passes, mut gathers) = (Vec::<Pass>::new(), HashMap::default());
    for root in roots {
        let lineage = root.lineage();
        let BagOp::Read(_, open) = &lineage[0].op else { continue };
        let (mut partitions, mut after, mut first) = (open(sizes), None, 0);
        for (last, &node) in lineage.iter().enumerate().skip(1) {
            if matches!(node.op, BagOp::Step | BagOp::Hold) {
                continue;
            }
            let is_gather = matches!(node.op, BagOp::Gather(_));
            let number = *gathers.entry(std::ptr::from_ref(node)).or_insert(passes.len());
            if number == passes.len() || !is_gather {
                let nodes = lineage[first..=last].to_vec();
                passes.push(Pass { nodes, partitions: partitions.clone(), after });
            }
            (partitions.count, after, first) = (partitions.gathered_count(), Some(number), last);
        }
    }
    passes
}

pub(in crate::compute) fn explain(roots: &[BagRef], runtime: &Runtime) -> String {
    let mut text = String::new();
    for (number, pass) in (1..).zip(passes(roots, runtime)) {
        let (count, steps) = (pass.partitions.count, Vec::from_iter(pass.steps()).join(" -> "));
        _ = writeln!(text, "bag pass {number}, partitions: {count}\n  {steps}");
    }
    text
}

pub(in crate::compute) fn draw(roots: &[BagRef], runtime: &Runtime, planned: &mut Diagram) {
    let mut cards = Vec::new();
    for (number, pass) in (1..).zip(passes(roots, runtime)) {
        let card = Card::new(pass.nodes[pass.nodes.len() - 1].role(), format!("bag pass {number}"));
        let card = card.detail(format!("partitions: {}", pass.partitions.count));
        let card = pass.steps().fold(card, Card::detail).after(pass.after.map(|at| cards[at]));
        cards.push(planned.add(card));
    }
}
