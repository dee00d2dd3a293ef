//! Assignment to listed positions along an axis. They are sorted by the chunk that they fall in,
//! and each chunk then writes its own.

use crate::array::DynArray;
use crate::array::dynamic::Built;
use crate::array::primitive::Room;
use crate::array::take::{Exchange, chunk_for, rise};
use crate::kernel::block::{Gather, Reading};
use crate::kernel::indexing::overwrite::Put;
use crate::types::{AxisSet, Chunks, DType, Dims, Origin, Result};

/// `positions` is a line that is not empty, and `rows` has one row for each, or one for all.
pub(super) fn put(
    x: &DynArray,
    positions: &DynArray,
    rows: &DynArray,
    axis: usize,
    at: Origin,
) -> Result<Built> {
    let build = move |inputs: &[DynArray], room| gathered(inputs, axis, room, at);
    DynArray::deferred(&[x, positions, rows], x.dtype()?, x.shape()?, at, build).into_built()
}

fn gathered(inputs: &[DynArray], axis: usize, room: Room, at: Origin) -> Result<DynArray> {
    let (x, mut positions, mut rows) = (&inputs[0], inputs[1].kept()?, inputs[2].clone());
    let (shape, dtype, count) = (x.shape()?, x.dtype()?, positions.shape()?[0]);
    let mut chunk = chunk_for(x, room)?;
    chunk[axis] = chunk[axis].min((room.block_bytes() / 4 / size_of::<i64>()).max(1));
    if !rise(&positions.floor_divide(chunk[axis]))? {
        let (exchange, sorted) = Exchange::new(&positions, chunk[axis], shape[axis], 8, room, at)?;
        if rows.shape()?[axis] > 1 {
            let numbers = DynArray::arange(0, count, 1, DType::I64);
            rows = match shape.len() == 1 && dtype.size() <= 8 {
                true => exchange.forward(&rows)?,
                false => rows.take(exchange.forward(&numbers)?, axis),
            };
        }
        positions = sorted.kept()?;
    }
    let mut all = Dims::from_slice(shape);
    all[axis] = count;
    let known = if positions.is_held() { Some(positions.held()?.1) } else { None };
    let kernel = Put { axis, count, known };
    let gather = Gather {
        scratch_bytes: kernel.scratch_bytes(&chunk, dtype.size()),
        kernel: Box::new(kernel),
        chunks: Chunks::regular(shape, &chunk),
        overlapping: AxisSet::default(),
        inputs: vec![
            Reading { tile: chunk.clone(), is_scattered: false },
            Reading { tile: chunk[axis..=axis].into(), is_scattered: true },
            Reading { tile: chunk, is_scattered: false },
        ],
        heap_bytes: 0,
    };
    Ok(DynArray::from_gather(gather, &[x, &positions, &rows.broadcast(&all[..])], dtype, at))
}
