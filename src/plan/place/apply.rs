//! Places an Apply: as a sweep that runs its kernel, after a sweep for each of its inputs.

use std::sync::Arc;

use super::{Group, Placer};
use crate::graph::Op;
use crate::kernel::block::Apply;
use crate::optimize::NodeId;
use crate::plan::demand::{Hull, Use, Uses};
use crate::plan::draft::{Definition, DrainDraft, Input, Output, PassDraft};
use crate::plan::tiling::FEW_TILES;
use crate::stage::{Footprint, Reach};
use crate::types::{Dims, volume};

/// The smallest tile is this many times as long as its halo, so that at most a third of the work
/// along that axis is repeated.
pub(in crate::plan) const LEAST_TILE_TO_HALO: usize = 2;
/// A tile of more bytes than this is worth sharing among threads.
const SERIAL_BYTES: usize = 4 << 20;

/// The boxes that a kernel takes and gives for a tile.
struct Boxes {
    inputs: Vec<Footprint>,
    output: Footprint,
}

impl Boxes {
    /// The smallest tile of `pass` in which little of these, or of what it has, is computed twice.
    fn least_tile(&self, pass: &PassDraft) -> Dims {
        let along = |axis: usize| {
            let halo = |(_, reach): (usize, Reach)| reach.overlap() / reach.step.unsigned_abs();
            let halos = self.inputs.iter().filter_map(|input| input.follower(axis)).map(halo);
            let own = match self.output.follower(axis) {
                Some(_) => halos.max().unwrap_or(0).saturating_mul(LEAST_TILE_TO_HALO),
                None => usize::MAX,
            };
            own.clamp(pass.least_tile.get(axis).copied().unwrap_or(1), pass.shape[axis])
        };
        (0..pass.shape.len()).map(along).collect()
    }
}

impl Placer<'_> {
    fn boxes(&self, id: NodeId, apply: &Apply, mut output: Footprint) -> Boxes {
        let node = &self.dag.nodes[id];
        apply.whole.iter().for_each(|axis| output.0[axis] = Reach::fixed(0..node.shape[axis]));
        let inputs = node.inputs.iter().zip(&apply.inputs);
        let inputs =
            inputs.map(|(&input, needs)| output.needing(needs, self.dag.nodes[input].shape));
        Boxes { inputs: inputs.collect(), output }
    }

    /// Whether the pass of `group` can run the kernel at no great cost in memory or repeated work.
    pub(super) fn can_host(&self, id: NodeId, apply: &Apply, group: &Group) -> bool {
        let (node, pass) = (&self.dag.nodes[id], &self.passes[group.uses[0].pass]);
        let boxes = self.boxes(id, apply, group.hull.footprint.clone());
        let mut tile = boxes.least_tile(pass);
        let lane: usize = apply.whole.iter().map(|axis| node.shape[axis]).product();
        if let Some(chunks) = pass.written_chunks() {
            let is_short = |axis: usize| chunks.span(axis) < tile[axis];
            if pass.depth > 0 && (0..tile.len()).any(is_short) {
                return false;
            }
            tile.iter_mut().zip(chunks.spans()).for_each(|(len, chunk)| *len = chunk.max(*len));
        }
        let inputs = boxes.inputs.iter().zip(&node.inputs);
        let bytes = inputs
            .map(|(input, &id)| input.volume(&tile).saturating_mul(self.dag.nodes[id].dtype.size()))
            .fold(volume(&tile).saturating_mul(node.dtype.size()), usize::saturating_add);
        // Its lanes may lie across those of another kernel, or the chunks, and leave few tiles.
        let is_serial = bytes > SERIAL_BYTES
            && volume(&tile) > volume(&pass.shape) / FEW_TILES
            && lane > 1
            && boxes.output.volume(&tile) / FEW_TILES >= lane
            && self.means.can_keep(volume(node.shape) * node.dtype.size());
        bytes <= self.means.task_bytes() / 2 && !is_serial
    }

    /// Whether the node reorders the axes of a kernel's result that its one use cannot host. It is
    /// then stored in the new order, which spares the reader an exchange.
    pub(super) fn turns_stored_kernel(&self, id: NodeId, uses: &[Use]) -> bool {
        let (node, input) = (&self.dag.nodes[id], self.dag.nodes[id].inputs[0]);
        let (Op::View(map), Op::Apply(apply), [only]) =
            (&*node.op, &*self.dag.nodes[input].op, uses)
        else {
            return false;
        };
        let footprint = self.sweep(only).footprint.through(&only.map).through(map);
        let group = Group { hull: Hull { footprint, apart: 0 }, uses: uses.into() };
        !map.0.iter().filter_map(|term| term.follows()).is_sorted()
            && self.facts[input].users == 1
            && volume(node.shape) <= volume(self.dag.nodes[input].shape)
            && !self.means.is_frugal()
            && !self.can_host(input, apply, &group)
    }

    /// Runs the kernel in the pass of `uses`, which want `footprint` of it.
    pub(super) fn apply(
        &mut self,
        id: NodeId,
        apply: &Arc<Apply>,
        footprint: Footprint,
        uses: Uses,
    ) {
        let (node, pass) = (&self.dag.nodes[id], uses[0].pass);
        let boxes = self.boxes(id, apply, footprint);
        self.passes[pass].least_tile = boxes.least_tile(&self.passes[pass]);
        let sweep = match &uses[..] {
            [only] if self.only_copies(only, &boxes.output) => only.sweep,
            _ => {
                let (sweep, _) = self.passes[pass].add_sweep(boxes.output, node.shape);
                let drain =
                    DrainDraft { value: 0, dtype: node.dtype, reduce: None, to: Output::Local };
                self.passes[pass].sweeps[sweep].drains.push(drain);
                for demand in &uses {
                    let load =
                        Definition::Load(Input::Local(sweep), demand.map.clone(), node.dtype);
                    self.define(demand, load);
                }
                sweep
            }
        };
        let mut fillers = Dims::new();
        for (&input, footprint) in node.inputs.iter().zip(boxes.inputs) {
            let (dtype, shape) = (self.dag.nodes[input].dtype, self.dag.nodes[input].shape);
            let (filler, map) = self.passes[pass].add_sweep(footprint, shape);
            let draft = &mut self.passes[pass].sweeps[filler];
            let value = draft.new_value();
            draft.drains.push(DrainDraft { value, dtype, reduce: None, to: Output::Local });
            self.uses[input].push(Use { pass, sweep: filler, value, map });
            fillers.push(filler);
        }
        self.passes[pass].sweeps[sweep].kernel = Some((id, Arc::clone(apply), fillers));
    }

    /// Whether the sweep of `demand` does nothing but copy `footprint` to a local array.
    fn only_copies(&self, demand: &Use, footprint: &Footprint) -> bool {
        let sweep = self.sweep(demand);
        demand.sweep > 0
            && sweep.values == 1
            && sweep.drains[0].reduce.is_none()
            && demand.map == sweep.own_indices()
            && sweep.footprint == *footprint
    }
}
