//! Places the inputs of a concatenation: each in a pass of its own, which runs a chunk at a time
//! inside the tasks that read it.

use super::Placer;
use crate::optimize::NodeId;
use crate::plan::demand::Use;
use crate::plan::draft::{JoinDraft, Output, PassDraft};
use crate::plan::lattice::Lattice;
use crate::types::{Cuts, Region};

/// How deep such passes may nest, since they do so on the stack. A deeper one is stored.
pub(super) const DEEPEST: usize = 3;

impl Placer<'_> {
    /// Drafts a pass for each input that `uses`, which load the concatenation, reach into.
    pub(super) fn join(&mut self, id: NodeId, axis: usize, uses: &[Use]) {
        let (node, inputs) = (&self.dag.nodes[id], self.flattened(id));
        let chunks = Cuts::regular(node.shape, &self.facts[id].grain);
        let mut starts = vec![0];
        inputs.iter().for_each(|&input| {
            starts.push(starts[starts.len() - 1] + self.dag.nodes[input].shape[axis])
        });

        let mut wanted: Vec<Option<Lattice>> = vec![None; inputs.len()];
        for lattice in uses.iter().map(|demand| self.lattice(demand)) {
            let along = lattice.region().range(axis);
            let first = starts.partition_point(|&start| start <= along.start) - 1;
            for input in (first..inputs.len()).take_while(|&input| starts[input] < along.end) {
                wanted[input] = Some(
                    wanted[input]
                        .as_ref()
                        .map_or_else(|| lattice.clone(), |known| known.hull(&lattice)),
                );
            }
        }
        let depth = uses.iter().map(|demand| self.passes[demand.pass].depth + 1).max().unwrap_or(0);
        for (index, (&input, wanted)) in inputs.iter().zip(wanted).enumerate() {
            let Some(wanted) = wanted.map(|lattice| lattice.region()) else { continue };
            let shape = self.dag.nodes[input].shape;
            // The whole chunks that hold what is wanted, in the input's own indices.
            let crop = (0..shape.len()).map(|a| {
                let skipped = if a == axis { starts[index] } else { 0 };
                let (first, end) = (
                    wanted.start[a].saturating_sub(skipped),
                    (wanted.range(a).end - skipped).min(shape[a]),
                );
                chunks.rulers[a].around(first, shape[a]).start
                    ..chunks.rulers[a].around(end - 1, shape[a]).end
            });
            let crop: Region = crop.collect();
            let mut start = crop.start.clone();
            start[axis] += starts[index];
            self.turns.push(self.turn(input, uses));
            self.passes.push(PassDraft { depth, ..PassDraft::new(&crop.len, node.origin) });
            let to = Output::Part { join: id, index, start, chunk: chunks.spans() };
            self.drain_root(input, self.passes.len() - 1, &Lattice::of(&crop), to);
        }
        self.joins.insert(id, JoinDraft { axis, chunks, starts });
    }

    /// Its inputs, with those of inner concatenations that nothing else uses in their place.
    fn flattened(&self, id: NodeId) -> Vec<NodeId> {
        let (mut flat, mut pending) = (Vec::new(), vec![id]);
        while let Some(next) = pending.pop() {
            let node = &self.dag.nodes[next];
            match next == id || *node.op == *self.dag.nodes[id].op && self.facts[next].users == 1 {
                true => pending.extend(node.inputs.iter().rev()),
                false => flat.push(next),
            }
        }
        flat
    }
}
