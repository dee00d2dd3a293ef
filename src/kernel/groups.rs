//! Reductions by group, as two gathers: one folds tiles into states, and one merges states.
//!
//! The grouped axes of the values are adjacent, and one axis of groups takes their place in the
//! result. An *id* is the `u32` that names an element's group. Inputs come in this order: the ids
//! or the partial states, the values if any, and the sizes of the groups if finishing needs them.

mod schedule;
mod states;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::schedule::{Problem, Schedule};
pub(crate) use self::states::Folding;
use self::states::Table;
use super::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::types::{AxisSet, Chunks, Cuts, Dims, Region, Result, volume};

/// The id of an element in no group.
pub(crate) const NO_GROUP: u32 = u32::MAX;
/// Rows that are fetched together where a tile has them: they share a visit to a state or to the ids.
const PIECE_ROWS: usize = 8;
/// The states that one chunk merges: about as many as stay in L2.
const MERGED_STATES: usize = 1 << 15;

/// `all` with `middle` in place of `axes`.
pub(crate) fn spliced(all: &[usize], axes: &Range<usize>, middle: &[usize]) -> Dims {
    [&all[..axes.start], middle, &all[axes.end..]].into_iter().flatten().copied().collect()
}

fn spliced_region(all: &Region, axes: &Range<usize>, middle: &Region) -> Region {
    let start = spliced(&all.start, axes, &middle.start);
    Region { start, len: spliced(&all.len, axes, &middle.len) }
}

fn along(region: &Region, axes: Range<usize>) -> Region {
    axes.map(|axis| region.range(axis)).collect()
}

fn line(range: Range<usize>) -> Region {
    std::iter::once(range).collect()
}

/// The largest box of at most `most` elements that is contiguous in a dense one of `shape`.
fn run_of(shape: &[usize], mut most: usize) -> Dims {
    let mut run = Dims::from_slice(shape);
    for len in run.iter_mut().rev() {
        *len = most.clamp(1, *len);
        most /= *len;
    }
    run
}

fn pieces(whole: &Region, piece: &[usize], visit: impl FnMut(&Region) -> Result<()>) -> Result<()> {
    whole.split(|axis, start| start + piece[axis], visit)
}

/// Takes `bytes`, rounded up to whole words, off the front of `scratch`.
fn carve<'a, T: bytemuck::Pod>(scratch: &mut &'a mut [u8], bytes: usize) -> &'a mut [T] {
    let (front, rest) = std::mem::take(scratch).split_at_mut(bytes.next_multiple_of(8));
    *scratch = rest;
    bytemuck::cast_slice_mut(front)
}

struct Plan {
    problem: Problem,
    schedule: Schedule,
    /// The most elements that are fetched at once.
    piece: usize,
}

impl Plan {
    fn axis(&self) -> usize {
        self.problem.axes.start
    }

    /// The lengths of a table of states for a chunk of a result.
    fn table_shape(&self, chunk: &Region, slots: usize) -> [usize; 3] {
        [volume(&chunk.len[..self.axis()]), slots, volume(&chunk.len[self.axis() + 1..])]
    }

    /// Finishes `table` into `output`. The sizes of the groups are the input `sizes`.
    fn finish(
        &self,
        table: &Table,
        (inputs, sizes): (&mut dyn Fetch, usize),
        output: BlockMut,
        mut scratch: &mut [u8],
    ) -> Result<()> {
        let groups = output.region.range(self.axis());
        let counts: &mut [u64] = carve(&mut scratch, 8 * groups.len());
        match self.problem.folding.needs_sizes() {
            true => inputs.read(sizes, &line(groups), bytemuck::cast_slice_mut(counts))?,
            false => counts.fill(1),
        }
        table.finish(counts, output.bytes)
    }

    fn sizes_reading(&self, groups: usize) -> Option<Reading> {
        let reading = Reading { tile: Dims::from_elem(groups, 1), is_scattered: true };
        self.problem.folding.needs_sizes().then_some(reading)
    }

    fn chunks(&self, len: usize, chunk: &[usize]) -> Chunks {
        Chunks::regular(&spliced(&self.problem.shape, &self.problem.axes, &[len]), chunk)
    }
}

/// The gather that folds the values and, if its result is partial states, the one that merges those.
/// `piece` is the most elements to fetch at once. `stored` tells whether the ids and the values
/// should be stored first.
pub(crate) fn gathers(
    problem: Problem,
    schedule: Schedule,
    piece: usize,
    stored: [bool; 2],
) -> (Gather, Option<Gather>) {
    let piece = piece.min(volume(&schedule.tile));
    let plan = Arc::new(Plan { problem, schedule, piece });
    let Plan { problem, schedule: Schedule { tile, width, parts, cohorts, .. }, .. } = &*plan;
    let (axes, planes) = (&problem.axes, problem.folding.planes());
    let kept = volume(&spliced(tile, axes, &[]));
    let mut inputs = vec![Reading { tile: tile[axes.clone()].into(), is_scattered: stored[0] }];
    if problem.folding.takes_values() {
        inputs.push(Reading { tile: tile.clone(), is_scattered: stored[1] });
    }
    let gather = |kernel, chunks, inputs, scratch_bytes| Gather {
        kernel,
        chunks,
        overlapping: AxisSet::default(),
        inputs,
        scratch_bytes,
        heap_bytes: 0,
    };
    let fetched = piece.next_multiple_of(8) * (4 + problem.size);
    let fold = Box::new(Fold(plan.clone()));
    if cohorts.is_none() {
        inputs.extend(plan.sizes_reading(*width));
        let chunks = plan.chunks(problem.groups, &spliced(tile, axes, &[*width]));
        return (gather(fold, chunks, inputs, fetched + 8 * width * (kept * planes + 1)), None);
    }
    let words = width * planes;
    let chunks = plan.chunks(parts.len() * words, &spliced(tile, axes, &[words]));
    let partial = gather(fold, chunks, inputs, fetched);

    let most = MERGED_STATES.min(problem.block_bytes / 64 / planes);
    let mut chunk = run_of(&spliced(&problem.shape, axes, &[]), most);
    let groups = (most / volume(&chunk)).clamp(1, problem.groups);
    chunk.insert(axes.start, groups);
    let mut tile = chunk.clone();
    tile[axes.start] = groups.min(*width) * planes;
    let mut inputs = vec![Reading { tile, is_scattered: true }];
    inputs.extend(plan.sizes_reading(groups));
    let scratch = 8 * (2 * volume(&chunk) * planes + groups);
    let chunks = plan.chunks(problem.groups, &chunk);
    (partial, Some(gather(Box::new(Merge(plan.clone())), chunks, inputs, scratch)))
}

/// Each chunk folds the tiles of one part of the schedule.
struct Fold(Arc<Plan>);

impl Fold {
    fn fold(
        &self,
        inputs: &mut dyn Fetch,
        (chunk, part): (&Region, usize),
        table: &mut Table,
        mut scratch: &mut [u8],
    ) -> Result<()> {
        let Plan { problem: Problem { shape, axes, folding, size, .. }, schedule, piece } =
            &*self.0;
        let (part, axis) = (&schedule.parts[part], axes.start);
        let tiles = Cuts::regular(&shape[axes.clone()], &schedule.tile[axes.clone()]);
        let (outer, inner) = (along(chunk, 0..axis), along(chunk, axis + 1..chunk.rank()));
        let inner_piece = run_of(&inner.len, piece / volume(&tiles.spans()).min(PIECE_ROWS));
        let rows = piece / volume(&inner_piece);
        let middle_piece = run_of(&tiles.spans(), rows / outer.volume().min(PIECE_ROWS));
        let outer_piece = run_of(&outer.len, rows / volume(&middle_piece));
        let ids: &mut [u32] = carve(&mut scratch, 4 * piece);

        let mut fold_piece = |middle: &Region| {
            let ids = &mut ids[..middle.volume()];
            inputs.read(0, middle, bytemuck::cast_slice_mut(ids))?;
            if part.first > 0 {
                ids.iter_mut().for_each(|id| *id = id.wrapping_sub(part.first));
            }
            pieces(&outer, &outer_piece, |before| {
                pieces(&inner, &inner_piece, |after| {
                    let sides = [before, middle, after].into_iter();
                    let region: Region =
                        sides.flat_map(|it| (0..it.rank()).map(|axis| it.range(axis))).collect();
                    let values = &mut scratch[..region.volume() * size];
                    if folding.takes_values() {
                        inputs.read(1, &region, values)?;
                    }
                    let span = |whole: &Region, part: &Region| {
                        let start = whole.offset_of(part);
                        start..start + part.volume()
                    };
                    table.update(ids, values, span(&outer, before), span(&inner, after));
                    Ok(())
                })
            })
        };
        part.turns.clone().try_for_each(|turn| {
            let number = schedule.order.as_ref().map_or(turn, |order| order[turn]);
            pieces(&tiles.region(number), &middle_piece, &mut fold_piece)
        })
    }
}

impl GatherKernel for Fold {
    fn run(
        &self,
        inputs: &mut dyn Fetch,
        mut output: BlockMut,
        mut scratch: &mut [u8],
    ) -> Result<()> {
        let (plan, chunk) = (&self.0, output.region.clone());
        let (folding, width) = (plan.problem.folding, plan.schedule.width);
        let along = chunk.range(plan.axis());
        if plan.schedule.cohorts.is_some() {
            let mut table =
                Table::empty(folding, output.elements(), plan.table_shape(&chunk, width));
            return self.fold(inputs, (&chunk, along.start / along.len()), &mut table, scratch);
        }
        let words = carve(&mut scratch, 8 * chunk.volume() * folding.planes());
        let mut table = Table::empty(folding, words, plan.table_shape(&chunk, along.len()));
        let counts = carve(&mut scratch, 8 * along.len());
        self.fold(inputs, (&chunk, along.start / width), &mut table, scratch)?;
        plan.finish(&table, (inputs, 2), output, counts)
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        let Problem { shape, axes, .. } = &self.0.problem;
        let all = Region::whole(&shape[axes.clone()]);
        (input == 1).then(|| spliced_region(output, &(axes.start..axes.start + 1), &all))
    }
}

/// Each chunk merges, cohort after cohort, the partial states of a few groups.
struct Merge(Arc<Plan>);

impl GatherKernel for Merge {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let (plan, axis) = (&self.0, self.0.axis());
        let (folding, groups) = (plan.problem.folding, output.region.range(axis));
        let (planes, mut region) = (folding.planes(), output.region.clone());
        let bytes = 8 * region.volume() * planes;
        let shape = plan.table_shape(&region, groups.len());
        let mut table = Table::empty(folding, carve(&mut scratch, bytes), shape);
        let partial: &mut [u64] = carve(&mut scratch, bytes);
        for (number, members) in plan.schedule.cohorts.iter().flatten().enumerate() {
            let slot = |group: usize| members.partition_point(|&it| (it as usize) < group);
            let (first, slots) =
                (number * plan.schedule.width, slot(groups.start)..slot(groups.end));
            region.set_range(axis, (first + slots.start) * planes..(first + slots.end) * planes);
            inputs.read(0, &region, bytemuck::cast_slice_mut(partial))?;
            table.merge(&mut partial[..region.volume()], &members[slots], groups.start);
        }
        plan.finish(&table, (inputs, 1), output, scratch)
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        let Plan { problem, schedule, .. } = &*self.0;
        let all = line(0..schedule.parts.len() * schedule.width * problem.folding.planes());
        let axis = self.0.axis();
        (input == 0).then(|| spliced_region(output, &(axis..axis + 1), &all))
    }
}
