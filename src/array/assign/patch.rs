//! Assignment to a slice. A run of them becomes one gather, which copies each chunk once.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::array::DynArray;
use crate::array::dynamic::Built;
use crate::array::primitive::Room;
use crate::array::take::chunk_for;
use crate::graph::{Node, NodeRef, Op};
use crate::kernel::block::{Gather, Reading};
use crate::kernel::indexing::overwrite::{Filling, Patch, Patches};
use crate::types::{Chunks, Dims, IndexMap, Origin, Region, Result, Term, volume};

/// The most patches in one gather. Each is checked against every chunk.
const MOST_PATCHES: usize = 4096;
/// What a task holds to read an input that is in memory, and one from a file besides its chunks.
const RESIDENT_BYTES: usize = 32 << 10;
const INPUT_BYTES: usize = 384 << 10;
/// How many operations under a value are searched for an earlier assignment.
const MOST_SEARCHED: usize = 32;

/// `x` with `value`, which is not empty, in the view that `map` gives.
pub(super) fn patched(x: &Built, map: &IndexMap, value: &Built, at: Origin) -> Result<DynArray> {
    // The value is turned to have the axes of `x`, and to run forwards along each.
    let from = &value.node.shape;
    let len: Dims = map.0.iter().map(|term| term.follows().map_or(1, |axis| from[axis])).collect();
    let turn = |axis: usize| match map.follower(axis) {
        Some((own, term)) if term.step < 0 => Term::new(from[axis] - 1, -1, own),
        Some((own, _)) => Term::new(0, 1, own),
        None => Term::fixed(0),
    };
    let value = value.view((0..from.len()).map(turn).collect(), &len, at)?.bare();
    if len == x.node.shape {
        return Ok(value);
    }
    let ends = map.0.iter().zip(&len).map(|(term, len)| term.at(0).min(term.at(len - 1)));
    let step = map.0.iter().map(|term| term.step.unsigned_abs().max(1)).collect();
    let patch = Patch { start: ends.collect(), step, len, filling: Filling::Input(1) };
    let build = move |inputs: &[DynArray], room| gathered(inputs, patch.clone(), room, at);
    Ok(DynArray::deferred(&[&x.bare(), &value], x.node.dtype, &x.node.shape, at, build))
}

fn patches_of(node: &Node) -> Option<(&Gather, &Patches)> {
    let Op::Gather(gather) = &node.op else { return None };
    Some((&gather.0, (&*gather.0.kernel as &dyn Any).downcast_ref()?))
}

/// The values of `node` with no gather under them, if that is plain after `searches` steps. A gather
/// that joined values which read its predecessors would hold the readers of all of those at once.
fn independent(node: &NodeRef, searches: &mut usize) -> Option<NodeRef> {
    *searches = searches.checked_sub(1)?;
    if let Op::View(map) = &node.op
        && let Some((_, earlier)) = patches_of(&node.inputs[0])
    {
        let span = |term: &Term| {
            let last = term.at(term.follows().map_or(0, |axis| node.shape[axis] - 1));
            term.offset.min(last)..term.offset.max(last) + 1
        };
        let seen: Region = map.0.iter().map(span).collect();
        let is_untouched = earlier.patches.iter().all(|patch| patch.within(&seen).volume() == 0);
        let original = independent(&node.inputs[0].inputs[0], searches).filter(|_| is_untouched)?;
        return Node::view(&original, map.clone(), &node.shape, node.origin).ok();
    }
    let inputs = node.inputs.iter().map(|input| independent(input, searches));
    let inputs = inputs.collect::<Option<SmallVec<_>>>()?;
    match &node.op {
        Op::Gather(_) => None,
        _ if inputs.iter().zip(&node.inputs).all(|(a, b)| Arc::ptr_eq(a, b)) => Some(node.clone()),
        Op::Map(op) => Node::map(op.clone(), inputs, &node.shape, node.origin).ok(),
        Op::View(map) => Node::view(&inputs[0], map.clone(), &node.shape, node.origin).ok(),
        _ => None,
    }
}

fn gathered(inputs: &[DynArray], mut patch: Patch, room: Room, at: Origin) -> Result<DynArray> {
    let (x, value, size) = (inputs[0].node()?, inputs[1].node()?, inputs[0].dtype()?.size());
    let apart = independent(&value, &mut { MOST_SEARCHED });
    let value = apart.clone().unwrap_or(value);
    let constant = if let Op::Fill(constant) = value.op { Some(constant) } else { None };
    let under = if let Op::View(_) = value.op { &value.inputs[0] } else { &value };
    let own_bytes = match constant {
        Some(_) => 0,
        None if matches!(under.op, Op::Resident(_)) => RESIDENT_BYTES,
        None => {
            INPUT_BYTES
                + volume(&DynArray::of_node(Ok(value.clone())).grain(room)?).saturating_mul(size)
        }
    };
    let earlier = patches_of(&x).filter(|(_, earlier)| {
        earlier.patches.len() < MOST_PATCHES
            && earlier.reading_bytes.saturating_add(own_bytes) <= room.table_bytes()
            && apart.is_some()
    });
    let (chunk, mut nodes, mut readings, mut patches, reading_bytes) = match earlier {
        Some((gather, Patches { patches, reading_bytes })) => {
            let chunk = gather.chunks.cuts.spans();
            (chunk, x.inputs.to_vec(), gather.inputs.clone(), patches.clone(), *reading_bytes)
        }
        None => {
            let chunk = chunk_for(&inputs[0], room)?;
            let reading = Reading { tile: chunk.clone(), is_scattered: false };
            (chunk, vec![x.clone()], vec![reading], Vec::new(), 0)
        }
    };
    patch.filling = constant.map_or(Filling::Input(nodes.len()), Filling::Constant);
    if constant.is_none() {
        let along = |axis: usize| chunk[axis].div_ceil(patch.step[axis]).min(patch.len[axis]);
        readings.push(Reading { tile: (0..chunk.len()).map(along).collect(), is_scattered: false });
        nodes.push(value);
    }
    patches.push(patch);
    let gather = Gather {
        kernel: Box::new(Patches { patches, reading_bytes: reading_bytes + own_bytes }),
        chunks: Chunks::regular(&x.shape, &chunk),
        overlapping: Default::default(),
        inputs: readings,
        scratch_bytes: volume(&chunk) * size,
        heap_bytes: 0,
    };
    Ok(DynArray::of_node(Node::gather(gather, &nodes, x.dtype, at)))
}
