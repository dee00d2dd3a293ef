//! One backward sweep that places each node: inline (fused into its user), local (computed once a
//! slab, over the hull of its demands) or stored (by a pass of its own, cropped to its demands).
//!
//! A node is computed in a bounded number of places for each element of it, so plans stay linear
//! in the number of operations however often a result is shifted and reused.

mod apply;
mod computed;

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

pub(super) use self::apply::LEAST_TILE_TO_HALO;
use super::demand::{Cluster, Hull, LOOKBACK, Use, Uses, cluster};
use super::draft::{
    ArrayDraft, ComputedDraft, Definition, Drafts, DrainDraft, Input, Output, PassDraft, SweepDraft,
};
use super::lattice::{Lattice, Points};
use super::survey::{COSTLY, Facts, survey};
use super::{Goal, Means};
use crate::graph::Op;
use crate::optimize::{Dag, NodeId};
use crate::stage::{Footprint, Reach};
use crate::types::{AxisSet, Chunks, Dims, IndexMap, volume};

/// The most places in which the same elements are computed, however cheap they are.
const MOST_COPIES: usize = 4;
/// The most places in which different elements of one cluster are computed.
const MOST_PARTS: usize = 64;
/// The most results of one pass, which bounds the accumulators and buffers of a task.
const MOST_DRAINS: usize = 64;
/// Sweeps of fewer elements finish sooner than another pass could be planned.
const SMALL_SWEEP: usize = 1 << 14;
/// A broadcast operand of at most this many elements stays in cache once it is stored.
const SMALL_OPERAND: usize = 1 << 17;

pub(super) fn place(dag: &Dag, goals: &[Goal], means: &mut Means) -> Drafts {
    let mut placer = Placer {
        dag,
        facts: survey(dag, *means),
        means,
        uses: vec![Uses::new(); dag.nodes.len()],
        passes: Vec::new(),
        turns: SmallVec::new(),
        open: HashMap::default(),
        arrays: Vec::new(),
        computed: HashMap::default(),
        loads: Uses::new(),
    };
    let mut results: HashMap<NodeId, usize> = HashMap::default();
    for (&root, goal) in
        dag.roots.iter().zip(goals).filter(|&(&root, _)| volume(dag.nodes[root].shape) > 0)
    {
        let (node, whole) = (&dag.nodes[root], Lattice::whole(dag.nodes[root].shape));
        match goal {
            Goal::File(outlet) => {
                placer.copy(node.inputs[0], root, &whole, Output::File(Arc::clone(outlet)))
            }
            Goal::Memory(result) => {
                placer.arrays.push(ArrayDraft::result(result));
                let array = placer.arrays.len() - 1;
                // A reduction folds straight into its result, from which other uses then load it.
                if !matches!(*node.op, Op::Reduce { .. })
                    || *results.entry(root).or_insert(array) != array
                {
                    placer.copy(root, root, &whole, Output::Array(array));
                }
            }
        }
    }
    for id in (0..dag.nodes.len()).rev() {
        let uses = placer.distinct_uses(id);
        match results.get(&id) {
            Some(&array) => placer.store_in(array, id, &Lattice::whole(dag.nodes[id].shape), uses),
            None => placer.place(id, uses),
        }
        let loads = std::mem::take(&mut placer.loads);
        match &*dag.nodes[id].op {
            Op::Concat(axis) if !loads.is_empty() => placer.concatenate(id, *axis, &loads),
            Op::Gather(gather) => placer.gather(id, &gather.0, &loads),
            _ => {}
        }
    }
    let mut passes: Vec<_> = placer.turns.into_iter().zip(placer.passes).collect();
    passes.sort_by_key(|(turn, _)| (turn.level, Reverse(turn.lead)));
    Drafts {
        passes: passes.into_iter().map(|(_, pass)| pass).collect(),
        arrays: placer.arrays,
        computed: placer.computed,
        has_narrow: placer.facts.iter().any(|facts| facts.is_narrow),
    }
}

/// When a pass runs. Passes of one turn never depend on each other, so they may be joined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Turn {
    level: usize,
    /// How many passes of the same level must wait for it, one after another.
    lead: usize,
}

struct Placer<'a> {
    dag: &'a Dag<'a>,
    facts: Vec<Facts>,
    means: &'a mut Means,
    uses: Vec<Uses>,
    passes: Vec<PassDraft>,
    turns: SmallVec<[Turn; 4]>,
    /// The latest pass of each turn, family and shape.
    open: HashMap<(Turn, NodeId, Dims), usize>,
    arrays: Vec<ArrayDraft>,
    computed: HashMap<NodeId, ComputedDraft>,
    /// The loads of the concatenation or gather that is being placed.
    loads: Uses,
}

/// Uses within one pass that one evaluation serves.
struct Group {
    hull: Hull,
    uses: Uses,
}

impl Placer<'_> {
    fn place(&mut self, id: NodeId, uses: Uses) {
        let is_free = match *self.dag.nodes[id].op {
            _ if self.facts[id].must_be_stored => false,
            Op::View(_) if self.turns_stored_kernel(id, &uses) => {
                let lattices = uses.iter().map(|demand| self.lattice(demand));
                let hull = lattices.reduce(|a, b| a.hull(&b));
                return hull.into_iter().for_each(|hull| self.store(id, &hull, uses.clone()));
            }
            Op::View(_) | Op::Fill(_) | Op::Resident(_) | Op::Write(_) => true,
            // Within a pass, tiling decides how often a source is read.
            Op::Source(_) => uses.iter().all(|demand| demand.pass == uses[0].pass),
            Op::Map(_) | Op::Generate(_) => matches!(&uses[..], [only] if self.repeats(only) <= 2),
            Op::Reduce { .. } | Op::Concat(_) | Op::Apply(_) | Op::Gather(_) | Op::Defer(_) => {
                false
            }
        };
        if is_free {
            return uses.into_iter().for_each(|demand| self.inline(id, demand));
        }
        for cluster in self.clusters(id, uses) {
            let groups = self.groups(&cluster, &self.facts[id].grain);
            if self.facts[id].must_be_stored || self.is_stored(id, &cluster, &groups) {
                self.store(id, &cluster.hull, cluster.uses);
                continue;
            }
            for Group { hull, uses } in groups {
                if let Op::Apply(apply) = &*self.dag.nodes[id].op {
                    self.apply(id, &apply.0, hull.footprint, uses);
                    continue;
                }
                let is_local = match *self.dag.nodes[id].op {
                    Op::Source(_) | Op::Concat(_) | Op::Gather(_) => false,
                    Op::Reduce { .. } => true,
                    _ => {
                        uses.len() > 1
                            || self.facts[id].follows_narrow && self.repeats(&uses[0]) > 2
                    }
                };
                if is_local && (self.facts[id].is_narrow || !self.means.is_frugal()) {
                    self.localize(id, hull.footprint, uses);
                } else {
                    uses.into_iter().for_each(|demand| self.inline(id, demand));
                }
            }
        }
    }

    /// Demands for one slow chunk go together, however far apart they are in it.
    fn clusters(&self, id: NodeId, uses: Uses) -> SmallVec<[Cluster; 1]> {
        let (node, facts) = (&self.dag.nodes[id], &self.facts[id]);
        let demands = uses.iter().map(|demand| (demand.clone(), self.lattice(demand)));
        if !facts.is_slow || uses.len() < 2 || !matches!(*node.op, Op::Concat(_) | Op::Gather(_)) {
            return cluster(demands);
        }
        let chunks = Chunks::regular(node.shape, &facts.grain);
        let widened = demands.map(|(it, own)| (it, Lattice::of(&chunks.covering(&own.region()))));
        let mut clusters = cluster(widened);
        for Cluster { hull, uses, .. } in &mut clusters {
            let first = self.lattice(&uses[0]);
            *hull = uses.iter().fold(first, |hull, demand| hull.hull(&self.lattice(demand)));
        }
        clusters
    }

    fn is_stored(&self, id: NodeId, cluster: &Cluster, groups: &[Group]) -> bool {
        let (node, facts) = (&self.dag.nodes[id], &self.facts[id]);
        let elements = cluster.hull.volume();
        let computed =
            groups.iter().map(|group| group.hull.apart as f64).sum::<f64>() / elements as f64;
        let is_costly = facts.cost >= COSTLY;
        let spans_passes = groups.iter().any(|group| group.uses[0].pass != groups[0].uses[0].pass);
        let is_kept = is_costly
            && spans_passes
            && computed > 1.5
            && self.means.can_keep(elements * node.dtype.size());
        let places = if self.means.is_frugal() { cluster.uses.len() } else { groups.len() };
        let is_scattered = places
            > if computed > 1.5 || self.means.is_frugal() { MOST_COPIES } else { MOST_PARTS };
        let is_repeated = is_scattered || is_costly && computed > 2.25;
        match *node.op {
            Op::Source(_) => is_kept,
            Op::Concat(_) | Op::Gather(_) => {
                let is_lean = self.means.is_frugal() && matches!(*node.op, Op::Gather(_));
                let deepest = if is_lean { 0 } else { computed::DEEPEST };
                let is_unfit =
                    |it: &Use| self.passes[it.pass].depth >= deepest || self.serialises(id, it);
                is_kept
                    || facts.is_slow && groups.len() > 1
                    || self.is_worth_keeping(id, elements * node.dtype.size())
                    || cluster.uses.iter().any(is_unfit)
            }
            Op::Apply(ref apply) => {
                let lane = volume(self.dag.nodes[node.inputs[0]].shape) / volume(node.shape);
                let suits =
                    |group| self.suits(group, lane.max(1)) && self.can_host(id, apply, group);
                let is_shared = spans_passes && computed > 1.5;
                self.means.is_frugal() || is_shared || is_repeated || !groups.iter().all(suits)
            }
            Op::Reduce { axes, .. } => {
                let shape = self.dag.nodes[node.inputs[0]].shape;
                let lane: usize = axes.iter().map(|axis| shape[axis]).product();
                let suits = |group| self.suits(group, lane);
                !facts.is_narrow || is_kept || is_repeated || !groups.iter().all(suits)
            }
            _ => {
                let is_broadcast = |demand: &Use| {
                    self.repeats(demand) > 2 && self.sweep(demand).region.volume() > SMALL_SWEEP
                };
                let is_hoisted = !facts.follows_narrow && (is_costly || elements <= SMALL_OPERAND);
                is_kept || is_repeated || is_hoisted && cluster.uses.iter().any(is_broadcast)
            }
        }
    }

    /// Whether a local result, made of `lane` elements each, would be computed neither at indices
    /// that a stride skips nor again for tile after tile.
    fn suits(&self, group: &Group, lane: usize) -> bool {
        let shape = &self.passes[group.uses[0].pass].shape;
        let elements = group.hull.footprint.volume(shape);
        elements / 2 <= group.hull.apart && volume(shape) / elements <= lane.saturating_mul(2)
    }

    fn groups(&self, cluster: &Cluster, grain: &[usize]) -> SmallVec<[Group; 1]> {
        let mut groups: SmallVec<[Group; 1]> = SmallVec::new();
        for demand in &cluster.uses {
            let footprint = self.sweep(demand).footprint.through(&demand.map);
            let hull = Hull { footprint, apart: self.lattice(demand).volume() };
            let shape = &self.passes[demand.pass].shape;
            let mut candidates = groups
                .iter_mut()
                .rev()
                .take(LOOKBACK)
                .filter(|group| group.uses[0].pass == demand.pass);
            match candidates
                .find_map(|group| group.hull.absorb(&hull, shape, grain).then_some(group))
            {
                Some(group) => group.uses.push(demand.clone()),
                None => groups.push(Group { hull, uses: smallvec![demand.clone()] }),
            }
        }
        groups
    }

    /// Computes the node in the sweep that uses it.
    fn inline(&mut self, id: NodeId, demand: Use) {
        let node = &self.dag.nodes[id];
        let load = |input| Definition::Load(input, demand.map.clone(), node.dtype);
        let definition = match &*node.op {
            Op::View(view) => {
                return self.uses[node.inputs[0]]
                    .push(Use { map: view.after(&demand.map), ..demand });
            }
            Op::Source(source) => load(Input::Source(source.clone())),
            Op::Resident(array) => load(Input::Resident(array.clone())),
            Op::Generate(generator) => load(Input::Generated(*generator, id)),
            Op::Fill(value) => Definition::Constant(*value),
            Op::Map(_) => {
                let sweep = &mut self.passes[demand.pass].sweeps[demand.sweep];
                let operands = node.inputs.iter().map(|&input| {
                    let value = sweep.new_value();
                    self.uses[input].push(Use { value, ..demand.clone() });
                    value
                });
                Definition::Apply(id, operands.collect())
            }
            Op::Concat(_) | Op::Gather(_) => {
                self.loads.push(demand.clone());
                load(Input::Computed(id))
            }
            Op::Apply(apply) => {
                let footprint = self.sweep(&demand).footprint.through(&demand.map);
                return self.apply(id, &apply.0, footprint, smallvec![demand]);
            }
            Op::Defer(_) => unreachable!("deferred operations are expanded before a plan"),
            Op::Reduce { .. } | Op::Write(_) => unreachable!("these end a sweep"),
        };
        self.define(&demand, definition);
    }

    /// Computes the node in a sweep of its own, just before those that use it.
    fn localize(&mut self, id: NodeId, footprint: Footprint, uses: Uses) {
        let (operand, axes) = self.operand(id);
        let shape = self.dag.nodes[operand].shape;
        let footprint = Footprint(with_lanes(footprint.0, axes, shape, |len| Reach::fixed(0..len)));
        let (sweep, map) = self.passes[uses[0].pass].add_sweep(footprint, shape);
        self.produce(id, uses[0].pass, sweep, map, Output::Local);
        for demand in uses {
            self.define(
                &demand,
                Definition::Load(Input::Local(sweep), demand.map.clone(), self.dag.nodes[id].dtype),
            );
        }
    }

    fn store(&mut self, id: NodeId, crop: &Lattice, uses: Uses) {
        let (shape, size) = (crop.shape(), self.dag.nodes[id].dtype.size());
        let is_kept = self.means.keep(volume(&shape) * size);
        self.arrays.push(if is_kept {
            ArrayDraft::whole(&shape, size)
        } else {
            ArrayDraft::pieces(None)
        });
        self.store_in(self.arrays.len() - 1, id, crop, uses);
    }

    /// Computes `crop` of the node into `array`, in a pass before those that use it.
    fn store_in(&mut self, array: usize, id: NodeId, crop: &Lattice, uses: Uses) {
        let (operand, axes) = self.operand(id);
        let swept =
            Lattice(with_lanes(crop.0.clone(), axes, self.dag.nodes[operand].shape, Points::all));
        let pass = self.pass_for(operand, id, &swept, &uses, &Output::Array(array));
        self.produce(id, pass, 0, swept.spread(), Output::Array(array));
        for demand in uses {
            self.define(
                &demand,
                Definition::Load(
                    Input::Array(array),
                    crop.gather(&demand.map),
                    self.dag.nodes[id].dtype,
                ),
            );
        }
    }

    /// Sends a root to `to`, wherever its node is later placed.
    fn copy(&mut self, id: NodeId, root: NodeId, crop: &Lattice, to: Output) {
        let pass = self.pass_for(id, root, crop, &[], &to);
        self.drain_root(id, pass, crop, to);
    }

    fn drain_root(&mut self, id: NodeId, pass: usize, crop: &Lattice, to: Output) {
        let sweep = &mut self.passes[pass].sweeps[0];
        let value = sweep.new_value();
        sweep.drains.push(DrainDraft { value, dtype: self.dag.nodes[id].dtype, reduce: None, to });
        self.uses[id].push(Use { pass, sweep: 0, value, map: crop.spread() });
    }

    /// Makes a sweep compute the node and drain it. `map` leads to the indices of its operand.
    fn produce(&mut self, id: NodeId, pass: usize, sweep: usize, map: IndexMap, to: Output) {
        let (node, (operand, _)) = (&self.dag.nodes[id], self.operand(id));
        let draft = &mut self.passes[pass].sweeps[sweep];
        let demand = Use { pass, sweep, value: draft.new_value(), map };
        let reduce = match *node.op {
            Op::Reduce { reduction, axes } => Some((reduction, axes, node.origin)),
            _ => None,
        };
        draft.drains.push(DrainDraft {
            value: demand.value,
            dtype: self.dag.nodes[operand].dtype,
            reduce,
            to,
        });
        match reduce {
            Some(_) => self.uses[operand].push(demand),
            None => self.inline(id, demand),
        }
    }

    /// A pass over `crop` of the node that runs before `uses`, shared with its siblings if possible.
    fn pass_for(
        &mut self,
        id: NodeId,
        blamed: NodeId,
        crop: &Lattice,
        uses: &[Use],
        to: &Output,
    ) -> usize {
        let (turn, family) = (self.turn(id, uses), self.facts[id].family);
        let (shape, new) = (crop.shape(), self.passes.len());
        // A kernel that no pass could host must choose its own tiles.
        let is_alone =
            matches!(*self.dag.nodes[id].op, Op::Apply(_) | Op::View(_)) && !uses.is_empty();
        let mut alone = new;
        let latest = match is_alone {
            true => &mut alone,
            false => self.open.entry((turn, family, shape.clone())).or_insert(new),
        };
        let has_room = |pass: &PassDraft| {
            let same_chunks =
                pass.written_chunks().zip(to.chunks(&shape)).is_none_or(|(a, b)| a == b);
            !self.means.is_frugal() && pass.drains().len() < MOST_DRAINS && same_chunks
        };
        if !self.passes.get(*latest).is_some_and(has_room) {
            *latest = new;
            self.passes.push(PassDraft::new(&shape, self.dag.nodes[blamed].origin));
            self.turns.push(turn);
        }
        *latest
    }

    /// The turn of a pass over the node that comes before `uses`.
    fn turn(&self, id: NodeId, uses: &[Use]) -> Turn {
        let level = self.facts[id].level;
        let waiting =
            uses.iter().map(|demand| self.turns[demand.pass]).filter(|turn| turn.level == level);
        Turn { level, lead: waiting.map(|turn| turn.lead + 1).max().unwrap_or(0) }
    }

    /// The node's uses, with equal ones in one sweep merged.
    fn distinct_uses(&mut self, id: NodeId) -> Uses {
        let mut uses = std::mem::take(&mut self.uses[id]);
        if uses.len() > 1 {
            let mut first_of: HashMap<(usize, usize, IndexMap), usize> = HashMap::default();
            uses.retain(|demand| {
                let first = *first_of
                    .entry((demand.pass, demand.sweep, demand.map.clone()))
                    .or_insert(demand.value);
                if first != demand.value {
                    self.define(demand, Definition::Same(first));
                }
                first == demand.value
            });
        }
        uses
    }

    /// The node whose elements a sweep computes on behalf of this one, and the axes that it folds.
    fn operand(&self, id: NodeId) -> (NodeId, AxisSet) {
        match *self.dag.nodes[id].op {
            Op::Reduce { axes, .. } => (self.dag.nodes[id].inputs[0], axes),
            _ => (id, AxisSet::default()),
        }
    }

    fn define(&mut self, demand: &Use, definition: Definition) {
        self.passes[demand.pass].sweeps[demand.sweep].definitions.push((demand.value, definition));
    }

    fn sweep(&self, demand: &Use) -> &SweepDraft {
        &self.passes[demand.pass].sweeps[demand.sweep]
    }

    fn lattice(&self, demand: &Use) -> Lattice {
        Lattice::image(&demand.map, &self.sweep(demand).region)
    }

    /// How many times a use takes each element.
    fn repeats(&self, demand: &Use) -> usize {
        let lens = self.sweep(demand).region.len.iter().enumerate();
        lens.filter(|&(axis, _)| demand.map.follower(axis).is_none()).map(|(_, len)| len).product()
    }
}

/// Puts `lane(len)` back at each of `axes`, which a reduction of `shape` dropped from `kept`.
fn with_lanes<T>(
    mut kept: SmallVec<[T; 3]>,
    axes: AxisSet,
    shape: &[usize],
    lane: impl Fn(usize) -> T,
) -> SmallVec<[T; 3]> {
    axes.iter().for_each(|axis| kept.insert(axis, lane(shape[axis])));
    kept
}
