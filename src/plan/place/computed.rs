//! Places the inputs of a concatenation or a gather: each in a pass of its own, which runs a box at
//! a time inside the tasks that read it.

use std::sync::Arc;

use super::Placer;
use crate::graph::Op;
use crate::io::Access;
use crate::kernel::block::Gather;
use crate::optimize::NodeId;
use crate::plan::demand::Use;
use crate::plan::draft::{ComputedDraft, Output, PassDraft};
use crate::plan::lattice::Lattice;
use crate::plan::survey::condensation;
use crate::stage::Method;
use crate::types::{AxisSet, Chunks, Dims, Region};

/// How deep such passes may nest, since they do so on the stack. A deeper one is stored.
pub(super) const DEEPEST: usize = 3;
/// A gather that gives one element for this many costs little to store, beside its work.
const MUCH_CONDENSED: usize = 4;
/// One that gives this little is so small that its users might take all of it as one tile.
const VERY_CONDENSED: usize = 32;

impl Placer<'_> {
    /// Drafts a pass for each input that `uses`, which load the concatenation, reach into.
    pub(super) fn concatenate(&mut self, id: NodeId, axis: usize, uses: &[Use]) {
        let (node, inputs) = (&self.dag.nodes[id], self.flattened(id));
        let mut starts = vec![0];
        inputs.iter().for_each(|&input| {
            starts.push(starts[starts.len() - 1] + self.dag.nodes[input].shape[axis])
        });
        let chunks = Chunks::regular(node.shape, &self.facts[id].grain).restarting(axis, &starts);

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
        for (index, (&input, wanted)) in inputs.iter().zip(wanted).enumerate() {
            let Some(wanted) = wanted.map(|lattice| lattice.region()) else { continue };
            // Tiles cannot follow irregular chunks, so two of them would each make the same one.
            if self.facts[input].is_slow && !chunks.is_regular() {
                self.make_cheap_to_read(input);
            }
            let mut own = Region::whole(node.shape);
            own.set_range(axis, starts[index]..starts[index + 1]);
            let crop = chunks.covering(&wanted.intersection(&own));
            let (start, chunk) = (crop.start.clone(), chunks.cuts.spans());
            let to = Output::Part { of: id, index, start, chunk };
            self.part(id, input, &crop.within(&own.start), uses, to);
        }
        let method = Method::Concat { axis, starts };
        self.computed.insert(id, ComputedDraft { chunks, method, inputs: inputs.len() });
    }

    /// Drafts a pass for each input of the gather that `uses` load.
    pub(super) fn gather(&mut self, id: NodeId, gather: &Arc<Gather>, uses: &[Use]) {
        let node = &self.dag.nodes[id];
        let lattices = uses.iter().map(|demand| self.lattice(demand));
        let Some(wanted) = lattices.reduce(|a, b| a.hull(&b)) else { return };
        let wanted = gather.chunks.covering(&wanted.region());
        for (index, (&input, reading)) in node.inputs.iter().zip(&gather.inputs).enumerate() {
            let shape = self.dag.nodes[input].shape;
            let chunk: Dims = reading.tile.iter().map(|&len| len.max(1)).collect();
            let hull = gather.kernel.hull(index, &wanted).unwrap_or_else(|| Region::whole(shape));
            let crop = match reading.is_scattered {
                true => hull,
                false => Chunks::regular(shape, &chunk).covering(&hull),
            };
            if reading.is_scattered {
                self.make_cheap_to_read(input);
            }
            let to = Output::Part { of: id, index, start: crop.start.clone(), chunk };
            self.part(id, input, &crop, uses, to);
        }
        let (dtype, origin, inputs) = (node.dtype, node.origin, node.inputs.len());
        let method = Method::Gather { gather: Arc::clone(gather), dtype, origin };
        self.computed.insert(id, ComputedDraft { chunks: gather.chunks.clone(), method, inputs });
    }

    /// Whether a kernel or a local reduction takes whole an axis along which a gather has several
    /// chunks of much work each, so that one task would compute them all.
    pub(super) fn serialises(&self, id: NodeId, demand: &Use) -> bool {
        let Op::Gather(gather) = &*self.dag.nodes[id].op else { return false };
        let (pass, cuts) = (&self.passes[demand.pass], &gather.0.chunks.cuts);
        let footprint = &self.sweep(demand).footprint;
        let followed = (0..pass.shape.len()).filter_map(|axis| footprint.follower(axis));
        let followed: AxisSet = followed.map(|(axis, _)| axis).collect();
        (pass.has_kernels() || demand.sweep > 0)
            && condensation(self.dag, id) >= MUCH_CONDENSED
            && footprint.0.len() == cuts.shape.len()
            && (0..cuts.shape.len())
                .any(|axis| cuts.count_along(axis) > 1 && !followed.contains(axis))
    }

    /// Whether a slow gather gives so little that it is best kept, by a task for each chunk.
    pub(super) fn is_worth_keeping(&self, id: NodeId, bytes: usize) -> bool {
        matches!(&*self.dag.nodes[id].op, Op::Gather(gather)
            if gather.kernel.is_slow() && gather.chunks.cuts.count() > 1)
            && condensation(self.dag, id) >= VERY_CONDENSED
            && self.means.can_keep(bytes)
    }

    /// Drafts the pass that computes `crop` of an input of the node `id`.
    fn part(&mut self, id: NodeId, input: NodeId, crop: &Region, uses: &[Use], to: Output) {
        let depth = uses.iter().map(|demand| self.passes[demand.pass].depth + 1).max().unwrap_or(0);
        self.turns.push(self.turn(input, uses));
        self.passes
            .push(PassDraft { depth, ..PassDraft::new(&crop.len, self.dag.nodes[id].origin) });
        self.drain_root(input, self.passes.len() - 1, &Lattice::of(crop), to);
    }

    /// Has the node, or the one under it if it is a view, stored unless any box of it comes cheaply.
    fn make_cheap_to_read(&mut self, id: NodeId) {
        let node = &self.dag.nodes[id];
        match &*node.op {
            Op::View(_) => self.make_cheap_to_read(node.inputs[0]),
            Op::Resident(_) | Op::Fill(_) | Op::Generate(_) => {}
            Op::Source(source)
                if source.info().access != Access::Chunks && !source.info().is_remote => {}
            _ => self.facts[id].must_be_stored = true,
        }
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
