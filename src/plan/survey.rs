//! Facts about each node that placement needs before it reaches the node's inputs.

use super::place::LEAST_TILE_TO_HALO;
use super::pressure::Pressure;
use super::{Means, Thrift};
use crate::graph::Op;
use crate::io::Access;
use crate::kernel::block::{Apply, Need};
use crate::kernel::generator::Generator;
use crate::optimize::{Dag, NodeId, Vertex};
use crate::stage::Footprint;
use crate::types::{AxisSet, Dims, Strides, halve_longest, row_major_strides, volume};

/// The cost of an element that is decoded, drawn at random or given by a transcendental, in additions.
pub(super) const COSTLY: u32 = 8;
/// Elements that must be contiguous for memory and files to stream at full speed.
const RUN: usize = 512;
/// Elements that stay in cache between two sweeps, and that one thread passes over in microseconds.
const CACHED: usize = 1 << 16;
/// A reduction with more results than this is not worth storing only to be read again.
const MANY_RESULTS: usize = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Facts {
    /// The cost of one element, from the sources or wide reductions under it.
    pub(super) cost: u32,
    /// The most wide reductions on a path from a source. A pass over it can start in that round of reads.
    pub(super) level: usize,
    /// Nodes that share inputs, short of wide reductions, have the same family.
    pub(super) family: NodeId,
    /// Whether it is a reduction that a task can do by itself, next to the operations that use it.
    pub(super) is_narrow: bool,
    /// Whether it depends on such a reduction.
    pub(super) follows_narrow: bool,
    /// The smallest box that its sources give cheaply.
    pub(super) grain: Dims,
    /// How many nodes and roots use it.
    pub(super) users: usize,
    /// Whether it loads from more chunks at once than a task should hold, or is read at random.
    pub(super) must_be_stored: bool,
    /// Whether it comes from slow chunks, such as delayed calls, none of which should be made twice.
    pub(super) is_slow: bool,
    pressure: Pressure,
    /// Bytes that stored sources give for one element.
    stored_bytes: usize,
    /// Whether some use repeats its elements.
    is_broadcast: bool,
    /// Whether some use is neither the caller's own nor a write.
    is_inner: bool,
    is_written: bool,
}

pub(super) fn survey(dag: &Dag, means: Means) -> Vec<Facts> {
    let mut facts = vec![Facts::default(); dag.nodes.len()];
    dag.roots.iter().for_each(|&root| facts[root].users += 1);
    for (id, node) in dag.nodes.iter().enumerate().rev() {
        let is_broadcast = match &*node.op {
            Op::Reduce { .. } | Op::Apply(_) | Op::Gather(_) => false,
            Op::View(map) => {
                facts[id].is_broadcast
                    || (0..node.shape.len()).any(|a| node.shape[a] > 1 && map.follower(a).is_none())
            }
            _ => facts[id].is_broadcast,
        };
        for &input in &node.inputs {
            facts[input].users += 1;
            facts[input].is_broadcast |= is_broadcast;
            facts[input].is_inner |=
                !matches!(*node.op, Op::View(_) | Op::Write(_)) || facts[id].is_inner;
            facts[input].is_written |= matches!(*node.op, Op::Write(_)) || facts[id].is_written;
        }
    }
    for (id, node) in dag.nodes.iter().enumerate() {
        let mut own = Facts {
            family: id,
            grain: Dims::from_elem(1, node.shape.len()),
            ..std::mem::take(&mut facts[id])
        };
        let inputs =
            node.inputs.iter().filter(|&&input| !matches!(*dag.nodes[input].op, Op::Fill(_)));
        for input in inputs.clone().map(|&input| &facts[input]) {
            own.cost = own.cost.saturating_add(input.cost);
            own.level = own.level.max(input.level);
            own.follows_narrow |= input.follows_narrow;
            own.is_slow |= input.is_slow;
            own.stored_bytes = (own.stored_bytes + input.stored_bytes).min(4 * size_of::<f64>());
            inherit_grain(&mut own.grain, node, &input.grain);
            own.pressure = match &*node.op {
                Op::View(map) => input.pressure.shifted(map, &input.grain),
                Op::Concat(_) | Op::Apply(_) | Op::Gather(_) => Pressure::default(),
                _ => own.pressure.with(&input.pressure),
            };
        }
        let is_wide = add_own_facts(&mut own, id, dag, &facts, means);
        own.must_be_stored =
            matches!(*node.op, Op::Map(_)) && own.pressure.exceeds(means.task_bytes());
        if is_wide || own.must_be_stored {
            own.pressure = Pressure::default();
        }
        facts[id] = own;
        for &input in inputs.filter(|_| !is_wide) {
            let (a, b) = (find_family(&mut facts, input), find_family(&mut facts, id));
            facts[a.max(b)].family = a.min(b);
        }
    }
    for id in 0..facts.len() {
        facts[id].family = find_family(&mut facts, id);
    }
    facts
}

/// Gives whether the node is a wide reduction.
fn add_own_facts(own: &mut Facts, id: NodeId, dag: &Dag, facts: &[Facts], means: Means) -> bool {
    let node = &dag.nodes[id];
    match &*node.op {
        Op::Source(source) => {
            let info = source.info();
            (own.cost, own.stored_bytes) = (COSTLY, info.dtype.size());
            let chunk: Dims =
                info.chunk.iter().zip(node.shape).map(|(&chunk, &len)| chunk.min(len)).collect();
            own.grain = grain(&chunk, info.access);
            if info.access == Access::Chunks {
                own.pressure =
                    Pressure::of_chunk(id, volume(&info.chunk).saturating_mul(node.dtype.size()));
            }
        }
        Op::Resident(array) => own.grain = first_run(node.shape, &array.strides, RUN),
        Op::Generate(generator) => {
            own.cost = if *generator == Generator::Position { 1 } else { COSTLY };
            own.grain = first_run(node.shape, &layout(node.shape, false), RUN);
        }
        Op::Map(op) => own.cost = own.cost.saturating_add(if op.is_costly() { COSTLY } else { 1 }),
        Op::Reduce { axes, .. } => {
            let (input, shape) = (&facts[node.inputs[0]], dag.nodes[node.inputs[0]].shape);
            // Reductions of one input that go straight to files share a pass only if they are stored.
            let streams = own.is_inner || own.is_written && input.users == 1;
            let wanted = own.is_broadcast || streams && volume(node.shape) > MANY_RESULTS;
            own.is_narrow =
                wanted && means.thrift == Thrift::None && lanes_fit(*axes, shape, input, means);
            own.follows_narrow = own.is_narrow;
            if !own.is_narrow {
                (own.cost, own.stored_bytes, own.is_slow) = (0, 0, false);
                own.level += 1;
                own.grain = first_run(node.shape, &row_major_strides(node.shape), RUN);
                return true;
            }
            own.cost = own.cost.saturating_add(COSTLY);
        }
        Op::Concat(_) => {
            let inputs = node.inputs.iter().map(|&input| &facts[input]);
            own.cost = inputs.clone().map(|input| input.cost).max().unwrap_or(0).saturating_add(1);
            own.stored_bytes = inputs.map(|input| input.stored_bytes).max().unwrap_or(0);
            own.follows_narrow = false;
            if let Some(&largest) =
                node.inputs.iter().rev().max_by_key(|&&input| volume(dag.nodes[input].shape))
            {
                own.grain = joined_chunk(&facts[largest], &dag.nodes[largest], means);
                own.pressure = Pressure::of_chunk(id, volume(&own.grain) * node.dtype.size());
            }
        }
        Op::Apply(apply) => {
            (own.cost, own.follows_narrow) = (own.cost.saturating_add(COSTLY), true);
            own.grain = applied_grain(apply, node, dag, facts, means);
        }
        Op::Gather(gather) => {
            (own.cost, own.follows_narrow) = (own.cost.saturating_add(COSTLY), false);
            own.is_slow |= gather.kernel.is_slow();
            (own.grain, own.stored_bytes) = (gather.chunks.cuts.spans(), node.dtype.size());
            own.pressure =
                Pressure::of_chunk(id, volume(&own.grain).saturating_mul(node.dtype.size()));
        }
        Op::Defer(_) => own.grain = first_run(node.shape, &layout(node.shape, false), RUN),
        Op::Fill(_) | Op::View(_) | Op::Write(_) => {}
    }
    false
}

/// How many elements a gather reads for each that it gives, if it reads all of its largest input.
pub(super) fn condensation(dag: &Dag, id: NodeId) -> usize {
    let node = &dag.nodes[id];
    let inputs = node.inputs.iter().filter(|_| matches!(*node.op, Op::Gather(_)));
    let most = inputs.map(|&input| volume(dag.nodes[input].shape)).max();
    (most.unwrap_or(0) / volume(node.shape).max(1)).max(1)
}

/// The smallest box that comes cheaply from an input with chunks of shape `chunk`.
pub(super) fn grain(chunk: &[usize], access: Access) -> Dims {
    match access {
        Access::Chunks => chunk.into(),
        Access::Ranges { column_major } => first_run(chunk, &layout(chunk, column_major), RUN),
    }
}

/// The chunks in which a concatenation is computed: whole grains of its largest input, enough of them
/// to amortise a call.
fn joined_chunk(facts: &Facts, input: &Vertex, means: Means) -> Dims {
    let most = (means.task_bytes() / 4 / input.dtype.size()).max(1);
    let mut chunk: Dims =
        facts.grain.iter().zip(input.shape).map(|(&grain, &len)| grain.clamp(1, len)).collect();
    // A narrow reduction is computed again for each chunk of a lane, so chunks of those are larger.
    let wanted = if facts.follows_narrow { 8 * CACHED } else { CACHED }.min(most / 4);
    for axis in (0..chunk.len()).rev() {
        chunk[axis] = (chunk[axis] * (wanted / volume(&chunk)).max(1)).min(input.shape[axis]);
    }
    halve_longest(&mut chunk, most);
    chunk
}

/// The box that a kernel gives from whole grains of its inputs. Where a task cannot hold those, it
/// will be stored, and so comes in runs.
fn applied_grain(apply: &Apply, node: &Vertex, dag: &Dag, facts: &[Facts], means: Means) -> Dims {
    let mut grain = Dims::from_elem(1, node.shape.len());
    apply.whole.iter().for_each(|axis| grain[axis] = node.shape[axis]);
    for (&input, needs) in node.inputs.iter().zip(&apply.inputs) {
        for (need, &len) in needs.iter().zip(&facts[input].grain) {
            if let Need::Near { axis, step, before, after } = *need {
                let overlap = before.saturating_add(after).saturating_sub(step - 1);
                let len = len.max(overlap.saturating_mul(LEAST_TILE_TO_HALO)).div_ceil(step);
                grain[axis] = len.clamp(grain[axis], node.shape[axis]);
            }
        }
    }
    let output = Footprint::identity(node.shape);
    let fits = node.inputs.iter().zip(&apply.inputs).all(|(&input, needs)| {
        let elements = output.needing(needs, dag.nodes[input].shape).volume(&grain);
        elements.saturating_mul(dag.nodes[input].dtype.size()) <= means.task_bytes() / 4
    });
    if fits { grain } else { first_run(node.shape, &layout(node.shape, false), RUN) }
}

fn inherit_grain(grain: &mut Dims, node: &Vertex, input: &[usize]) {
    match &*node.op {
        Op::View(map) => {
            for (term, &len) in map.0.iter().zip(input) {
                if let Some(axis) = term.follows() {
                    grain[axis] = len.div_ceil(term.step.unsigned_abs()).min(node.shape[axis]);
                }
            }
        }
        Op::Reduce { axes, .. } => {
            *grain = (0..input.len())
                .filter(|&axis| !axes.contains(axis))
                .map(|axis| input[axis])
                .collect();
        }
        Op::Apply(_) | Op::Gather(_) => {}
        _ => grain.iter_mut().zip(input).for_each(|(own, &len)| *own = len.max(*own)),
    }
}

/// Whether one task can hold all of `axes`, and leave other tasks something to do.
fn lanes_fit(axes: AxisSet, shape: &[usize], input: &Facts, means: Means) -> bool {
    let len =
        |axis: usize| if axes.contains(axis) { shape[axis] } else { input.grain[axis].max(1) };
    let elements = volume(&(0..shape.len()).map(len).collect::<Dims>());
    // Lanes within one chunk need little beside it, since local arrays are made a slab at a time.
    let is_in_chunk = input.stored_bytes > 0 && axes.iter().all(|a| input.grain[a] >= shape[a]);
    let local_bytes = if is_in_chunk { 0 } else { size_of::<f64>() };
    let bytes = elements.saturating_mul(input.stored_bytes + local_bytes);
    // Reading memory twice is cheaper than a tile that falls out of cache.
    let worthwhile = input.cost >= COSTLY || elements <= 8 * CACHED;
    bytes <= means.task_bytes()
        && worthwhile
        && (elements <= CACHED || elements <= volume(shape) / 4)
}

/// Strides that order the axes as a dense array's are ordered.
pub(super) fn layout(shape: &[usize], column_major: bool) -> Strides {
    let rank = shape.len() as isize;
    (0..rank).map(|axis| if column_major { axis + 1 } else { rank - axis }).collect()
}

/// The smallest box of `shape`, in memory order, that has `run` elements.
pub(super) fn first_run(shape: &[usize], strides: &[isize], mut run: usize) -> Dims {
    let mut axes: Dims = (0..shape.len()).rev().filter(|&axis| strides[axis] != 0).collect();
    axes.sort_by_key(|&axis| strides[axis].unsigned_abs());
    let mut lens = Dims::from_elem(1, shape.len());
    for axis in axes {
        lens[axis] = run.clamp(1, shape[axis].max(1));
        run = run.div_ceil(lens[axis]);
    }
    lens
}

fn find_family(facts: &mut [Facts], mut id: NodeId) -> NodeId {
    while facts[id].family != id {
        facts[id].family = facts[facts[id].family].family;
        id = facts[id].family;
    }
    id
}
