//! Chooses how to take, from the sizes, the order of the positions and the source's chunks.

use super::Order;
use super::exchange::{Exchange, short_row_bytes};
use crate::array::primitive::Room;
use crate::array::{DynArray, Index};
use crate::compute::Compute;
use crate::kernel::block::{Apply, Gather, Need, Reading};
use crate::kernel::indexing::pick::Pick;
use crate::kernel::indexing::table::{TableRows, look_up};
use crate::memory::Held;
use crate::types::{AxisSet, Chunks, Dims, Origin, Result, halve_longest, volume};

/// What a chunk of a result aims for: enough to amortise its calls, and still in a near cache.
const CHUNK_BYTES: usize = 1 << 20;
/// The rows that are copied out of the source at once stay in L2 until they are picked from.
const SLAB_BYTES: usize = 256 << 10;
/// A position, and its place in a sorted order.
const POSITION_BYTES: usize = 12;
/// Reading a source this many times costs about what storing it and reading it back does.
const MOST_READS: usize = 3;
/// Sorting this many positions costs more than looking them up wherever they lead.
const MANY_POSITIONS: usize = 1 << 12;

pub(super) fn take(
    x: &DynArray,
    positions: &DynArray,
    axis: usize,
    order: Order,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (shape, size, new) = (x.shape()?, x.dtype()?.size(), positions.shape()?);
    let (count, is_small) = (volume(new), volume(shape) * size <= room.table_bytes());
    if is_small && count > shape[axis] || x.is_held() && count >= MANY_POSITIONS {
        return from_table(x, positions, axis, at);
    }
    let flat = positions.ravel();
    let taken = match order {
        Order::Rising => Picking::new(x, axis, count, order, room)?.pick(x, &flat, None, false, at),
        Order::Unknown if count * POSITION_BYTES <= room.table_bytes() / 2 => {
            by_known(x, &flat, axis, room, at)
        }
        Order::Unknown if is_small => return from_table(x, positions, axis, at),
        Order::Unknown => by_many(x, &flat.kept()?, axis, room, at),
    }?;
    let shape = shape[..axis].iter().chain(new).chain(&shape[axis + 1..]);
    Ok(taken.reshape(Vec::from_iter(shape.map(|&len| len as isize))))
}

/// Holds `x` in memory. The lookup fuses with whatever gives the positions and uses the result.
fn from_table(x: &DynArray, positions: &DynArray, axis: usize, at: Origin) -> Result<DynArray> {
    let (shape, dtype, new, table) = (x.shape()?, x.dtype()?, positions.shape()?, x.held()?.1);
    if shape.len() == 1 {
        return Ok(DynArray::map_strips(&[positions], dtype, at, move |inputs, out| {
            look_up(table.bytes(), dtype.size(), bytemuck::cast_slice(inputs[0]), out);
            Ok(())
        }));
    }
    let apply = Apply {
        kernel: Box::new(TableRows { table, shape: shape.into(), axis }),
        inputs: vec![(0..new.len()).map(|own| Need::same(axis + own)).collect()],
        whole: AxisSet::default(),
    };
    let shape = [&shape[..axis], new, &shape[axis + 1..]].concat();
    Ok(DynArray::from_apply(apply, &[positions], dtype, &shape, at))
}

/// For positions that fit in memory, and so can be looked at.
fn by_known(
    x: &DynArray,
    flat: &DynArray,
    axis: usize,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (flat, held) = flat.held()?;
    let (positions, shape) = (held.elements::<i64>(), x.shape()?);
    let step = positions.get(1).map_or(1, |second| second - positions[0]);
    if step != 0 && positions.windows(2).all(|pair| pair[1] - pair[0] == step) {
        let stop = Some((positions[positions.len() - 1] + step.signum()) as isize);
        let (start, stop) = (Some(positions[0] as isize), stop.filter(|&stop| stop >= 0));
        return Ok(x.isel(axis, Index::Slice { start, stop, step: step as isize }));
    }
    let visits = |positions: &[i64], grain| distinct(positions, grain).len();
    let is_cheap = |picking: &Picking| {
        let chunks = positions.chunks(picking.chunk[axis]);
        chunks.map(|chunk| visits(chunk, picking.grain)).sum::<usize>()
            <= MOST_READS * visits(positions, picking.grain)
    };
    let wide = Picking::new(x, axis, positions.len(), Order::Rising, room)?;
    let is_sorted = positions.is_sorted();
    // Holding the source reads no more than twice what is needed.
    if !is_sorted
        && positions.len() >= MANY_POSITIONS
        && row_bytes(x, axis)? <= short_row_bytes(room)
        && volume(shape) * x.dtype()?.size() <= room.table_bytes()
        && 2 * visits(positions, wide.grain) >= shape[axis].div_ceil(wide.grain)
    {
        return from_table(x, &flat, axis, at);
    }
    if is_sorted || is_cheap(&wide) {
        return wide.pick(x, &flat, Some(held.clone()), false, at);
    }
    // Storing a source that is smaller than the result costs less than narrow chunks cost its users.
    let is_table = positions.len() > shape[axis] && row_bytes(x, axis)? > short_row_bytes(room);
    let narrow = Picking::new(x, axis, positions.len(), Order::Unknown, room)?;
    if !is_table && is_cheap(&narrow) {
        return narrow.pick(x, &flat, Some(held.clone()), false, at);
    }
    let wanted = distinct(positions, 1);
    if wanted.len() <= shape[axis] / 2 {
        // One sorted pass leaves less to take from at random.
        let rank = |position| wanted.partition_point(|other| other < position) as i64;
        let ranks = DynArray::from(Vec::from_iter(positions.iter().map(rank))).charged()?;
        let fewer = take(x, &DynArray::from(wanted).charged()?, axis, Order::Rising, room, at)?;
        return at_random(&fewer, &ranks, axis, room, at);
    }
    at_random(x, &flat, axis, room, at)
}

/// The cells of length `cell` that hold `positions`, in order.
fn distinct(positions: &[i64], cell: usize) -> Vec<i64> {
    let cells = positions.iter().map(|position| position / cell as i64);
    let end = positions.iter().max().map_or(0, |&last| last as usize / cell + 1);
    if end <= positions.len() {
        let mut is_met = vec![false; end];
        cells.for_each(|cell| is_met[cell as usize] = true);
        return (0..end as i64).filter(|&cell| is_met[cell as usize]).collect();
    }
    let mut cells = Vec::from_iter(cells);
    cells.sort_unstable();
    cells.dedup();
    cells
}

fn row_bytes(x: &DynArray, axis: usize) -> Result<usize> {
    Ok(volume(x.shape()?) / x.shape()?[axis] * x.dtype()?.size())
}

/// For positions that are too many for that.
fn by_many(x: &DynArray, flat: &DynArray, axis: usize, room: Room, at: Origin) -> Result<DynArray> {
    if !rise(flat)? {
        return at_random(x, flat, axis, room, at);
    }
    Picking::new(x, axis, flat.shape()?[0], Order::Rising, room)?.pick(x, flat, None, false, at)
}

/// Whether no element of a line is less than the one before.
pub(in crate::array) fn rise(line: &DynArray) -> Result<bool> {
    line.isel(0, ..-1).less_equal(line.isel(0, 1..)).cast::<bool>().all().compute()
}

/// Long rows are stored and read one at a time. Short ones meet their positions in an exchange.
fn at_random(
    x: &DynArray,
    flat: &DynArray,
    axis: usize,
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (shape, size, count) = (x.shape()?, x.dtype()?.size(), flat.shape()?[0]);
    if volume(shape) * size <= room.table_bytes() {
        return from_table(x, flat, axis, at);
    }
    let (rows, row_bytes) = (x.swap_axes(0, axis), row_bytes(x, axis)?);
    let taken = if row_bytes > short_row_bytes(room) {
        let rows = if axis == 0 { rows } else { rows.kept()? };
        let mut row = Dims::from_slice(rows.shape()?);
        row[0] = 1;
        Picking::over(rows.shape()?, size, row, 0, count, Order::Rising, room)
            .pick(&rows, flat, None, true, at)?
    } else {
        let slab = 1 << (room.block_bytes() / 4 / row_bytes).max(1).ilog2();
        let (exchange, sorted) = Exchange::new(flat, slab, shape[axis], row_bytes, room, at)?;
        let mut chunk = Dims::from_slice(rows.shape()?);
        chunk[0] = exchange.block;
        let picking = Picking { axis: 0, grain: slab, cell: slab, cells: 1, chunk };
        exchange.backward(&picking.pick(&rows, &sorted, None, false, at)?)?
    };
    Ok(taken.swap_axes(0, axis))
}

/// The chunk in which to copy `x`.
pub(in crate::array) fn chunk_for(x: &DynArray, room: Room) -> Result<Dims> {
    let (size, most) = (x.dtype()?.size(), room.block_bytes() / 2);
    Ok(chunk_of(&x.grain(room)?, x.shape()?, CHUNK_BYTES / 4 / size, most / size))
}

/// Whole grains of an array, as many as make `wanted` elements, or a part of one with at most `most`.
fn chunk_of(grain: &[usize], shape: &[usize], wanted: usize, most: usize) -> Dims {
    let mut chunk: Dims = grain.iter().zip(shape).map(|(&it, &len)| it.min(len).max(1)).collect();
    for axis in (0..chunk.len()).rev() {
        let grains = (wanted.min(most) / volume(&chunk)).max(1);
        chunk[axis] = (chunk[axis] * grains).min(shape[axis].max(1));
    }
    halve_longest(&mut chunk, most.max(1));
    chunk
}

/// The sizes with which a [`Pick`] works.
struct Picking {
    axis: usize,
    /// The length along the axis of the source's grain.
    grain: usize,
    cell: usize,
    cells: usize,
    chunk: Dims,
}

impl Picking {
    fn new(x: &DynArray, axis: usize, count: usize, order: Order, room: Room) -> Result<Self> {
        Ok(Self::over(x.shape()?, x.dtype()?.size(), x.grain(room)?, axis, count, order, room))
    }

    fn over(
        shape: &[usize],
        size: usize,
        mut grain: Dims,
        axis: usize,
        count: usize,
        order: Order,
        room: Room,
    ) -> Self {
        let (along, most_bytes) = (grain[axis].clamp(1, shape[axis]), room.block_bytes() / 2);
        let mut row = Dims::from_slice(shape);
        (row[axis], grain[axis]) = (1, 1);
        // Positions in no order visit the source once a chunk, so their chunks are long and narrow.
        let wanted = match order {
            Order::Rising => CHUNK_BYTES.min(most_bytes) / size / along.min(count),
            Order::Unknown => CHUNK_BYTES.min(most_bytes) / size / along.max(count),
        };
        let mut chunk = chunk_of(&grain, &row, wanted, most_bytes / size);
        let row_bytes = volume(&chunk) * size;
        let most = (most_bytes / (row_bytes + POSITION_BYTES)).clamp(1, u32::MAX as usize);
        let grains = match order {
            Order::Rising => (CHUNK_BYTES / (row_bytes + POSITION_BYTES)).min(most) / along,
            Order::Unknown => most,
        };
        chunk[axis] = along.saturating_mul(grains.max(1)).min(most).min(count);
        let slab = (SLAB_BYTES.min(most_bytes / 2) / row_bytes).clamp(1, shape[axis]);
        let cell = along.min(slab);
        Self { axis, grain: along, cell, cells: slab / cell, chunk }
    }

    fn pick(
        &self,
        x: &DynArray,
        positions: &DynArray,
        known: Option<Held>,
        is_scattered: bool,
        at: Origin,
    ) -> Result<DynArray> {
        let (&Self { axis, cell, cells, .. }, dtype) = (self, x.dtype()?);
        let (mut shape, mut tile) = (Dims::from_slice(x.shape()?), self.chunk.clone());
        let kernel = Pick { axis, cell, cells, known, source_len: shape[axis] };
        (shape[axis], tile[axis]) = (positions.shape()?[0], self.grain.max(cell * cells));
        let gather = Gather {
            chunks: Chunks::regular(&shape, &self.chunk),
            overlapping: (!is_scattered && self.grain > 1).then_some(axis).into_iter().collect(),
            inputs: vec![
                Reading { tile, is_scattered },
                Reading { tile: Dims::from_elem(self.chunk[axis], 1), is_scattered: false },
            ],
            scratch_bytes: kernel.scratch_bytes(&self.chunk, dtype.size()),
            heap_bytes: 0,
            kernel: Box::new(kernel),
        };
        Ok(DynArray::from_gather(gather, &[x, positions], dtype, at))
    }
}
