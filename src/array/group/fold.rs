//! Builds the gathers of a reduction by ids, once the memory limit is known.

use std::ops::Range;
use std::sync::Arc;

use crate::array::DynArray;
use crate::array::primitive::Room;
use crate::compute::Compute;
use crate::graph::{NodeRef, Op};
use crate::kernel::groups::{Folding, NO_GROUP, Problem, gathers, spliced};
use crate::kernel::reduction::Reduction;
use crate::types::{DType, Dims, ErrorKind, Origin, Result, volume};

/// Elements that are fetched at once, so that they are folded while they are in L2.
const PIECE: usize = 1 << 16;
/// What scheduling holds for each id and for each group.
const ID_BYTES: usize = 8;
const GROUP_BYTES: usize = 32;

/// `count` as a number of groups, each of which has an id.
pub(in crate::array) fn checked_count(count: i128, at: Origin) -> Result<usize> {
    let cause = || format!("{count} groups are more than the limit of {}", NO_GROUP - 1);
    let fits = usize::try_from(count).ok().filter(|&count| count < NO_GROUP as usize);
    fits.ok_or_else(|| at.error(ErrorKind::Shape, cause()))
}

/// `ids` have the shape of `axes` of `values`, and are below `groups` unless they are [`NO_GROUP`].
pub(in crate::array) fn reduced(
    values: &DynArray,
    ids: &DynArray,
    axes: Range<usize>,
    groups: usize,
    reduction: Reduction,
    marks_gaps: bool,
    at: Origin,
) -> DynArray {
    values.then(|array| {
        let dtype = reduction.input(array.node.dtype);
        let folding = Folding::new(reduction, dtype, marks_gaps);
        folded(&[ids, &values.converted(dtype, at)], axes, groups, folding, at).into_built()
    })
}

/// How many of `ids` name each group.
pub(in crate::array) fn tallied(ids: &DynArray, groups: usize, at: Origin) -> DynArray {
    ids.then(|array| folded(&[ids], 0..array.rank(), groups, Folding::TALLY, at).into_built())
}

/// `inputs` are the ids, and then any values.
fn folded(
    inputs: &[&DynArray],
    axes: Range<usize>,
    groups: usize,
    folding: Folding,
    at: Origin,
) -> DynArray {
    inputs[inputs.len() - 1].then(|last| {
        let shape = spliced(&last.node.shape, &axes, &[groups]);
        let build = move |inputs: &[DynArray], room| {
            let last = &inputs[inputs.len() - 1];
            if !last.shape()?.contains(&0) {
                return planned(inputs, axes.clone(), groups, folding, room, at);
            }
            // A gather takes no empty input, and one element in no group does as well.
            let ones = Dims::from_elem(1, axes.len());
            let ids = DynArray::full(&ones[..], NO_GROUP, DType::U32);
            let values = DynArray::zeros(&spliced(last.shape()?, &axes, &ones)[..], last.dtype()?);
            planned(&[ids, values][..inputs.len()], axes.clone(), groups, folding, room, at)
        };
        DynArray::deferred(inputs, folding.output, &shape, at, build).into_built()
    })
}

fn planned(
    inputs: &[DynArray],
    axes: Range<usize>,
    groups: usize,
    folding: Folding,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (mut ids, values) = (inputs[0].clone(), inputs.get(1));
    let last = values.unwrap_or(&inputs[0]);
    let size = values.map_or(Ok(0), |values| values.dtype().map(DType::size))?;
    let (shape, block_bytes) = (Dims::from_slice(last.shape()?), room.block_bytes());
    let problem = Problem { shape, axes: axes.clone(), groups, folding, size, block_bytes };
    let (mut grain, count) = (last.grain(room)?, volume(ids.shape()?));

    let held_bytes = count.saturating_mul(ID_BYTES).saturating_add(groups * GROUP_BYTES);
    let is_held = problem.gains_from_ids() && held_bytes <= room.table_bytes();
    let (schedule, sizes) = if is_held {
        let mut known = ids.cast::<u32>().compute()?;
        let mut sizes = ndarray::Array1::<i64>::zeros(groups);
        known.for_each(|&id| sizes.get_mut(id as usize).into_iter().for_each(|size| *size += 1));
        let schedule = problem.schedule(&grain, Some(&mut known));
        ids = DynArray::from_ndarray(known);
        (schedule, DynArray::from_ndarray(sizes))
    } else {
        grain[axes].iter_mut().zip(ids.grain(room)?).for_each(|(own, len)| *own = len.max(*own));
        (problem.schedule(&grain, None), tallied(&ids, groups, at))
    };

    let (of_ids, of_values) = (Makeup::of(&ids.node()?), Makeup::of(&last.node()?));
    let ids_are_reread = problem.kept(&problem.shape) > 2 * problem.kept(&grain);
    let stored = [of_ids.is_condensed || ids_are_reread, of_values.is_condensed];
    let piece = match of_ids.needs_neighbours || of_values.needs_neighbours {
        true => block_bytes / (4 + size),
        false => PIECE.min(block_bytes / 32),
    };
    let (fold, merge) = gathers(problem, schedule, piece.max(1), stored);
    let sizes = folding.needs_sizes().then_some(&sizes);
    let folded = [Some(&ids), values, sizes.filter(|_| merge.is_none())];
    let folded = Vec::from_iter(folded.into_iter().flatten());
    let Some(merge) = merge else {
        return Ok(DynArray::from_gather(fold, &folded, folding.output, at));
    };
    let partial = DynArray::from_gather(fold, &folded, DType::U64, at);
    let merged = Vec::from_iter([Some(&partial), sizes].into_iter().flatten());
    Ok(DynArray::from_gather(merge, &merged, folding.output, at))
}

/// What goes into an array, as far as it bears on how to fetch it.
#[derive(Default)]
struct Makeup {
    /// Whether it is a reduction of something much larger. A tile of it may then lie over more
    /// chunks than a task can hold, and storing it costs little.
    is_condensed: bool,
    /// Whether its elements share work with their neighbours, which small pieces would repeat.
    needs_neighbours: bool,
}

impl Makeup {
    fn of(root: &NodeRef) -> Self {
        let (mut makeup, mut seen, mut pending) =
            (Self::default(), foldhash::HashSet::default(), vec![root]);
        while let Some(node) = pending.pop() {
            if matches!(node.op, Op::Reduce { .. } | Op::Apply(_)) {
                makeup.needs_neighbours = true;
                makeup.is_condensed |= volume(&node.inputs[0].shape) / 4 >= volume(&root.shape);
            }
            pending.extend(node.inputs.iter().filter(|&input| seen.insert(Arc::as_ptr(input))));
        }
        makeup
    }
}
