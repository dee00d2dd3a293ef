//! Lookups in an array that is held in memory.

use super::Rows;
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::memory::Held;
use crate::types::{Dims, Region, Result, volume};

/// Fills `out` with the elements of `table`, of `size` bytes each, at `positions`.
pub(crate) fn look_up(table: &[u8], size: usize, positions: &[i64], out: &mut [u8]) {
    if !positions.is_empty() {
        let pairs = positions.iter().enumerate().map(|(row, &position)| (position as usize, row));
        Rows { outer: 1, run_bytes: size }.copy(table, out, pairs);
    }
}

/// Takes along `axis` of a table. Its one input is the positions, so any box of the output costs
/// one copy and suits any neighbour's tiles.
pub(crate) struct TableRows {
    pub(crate) table: Held,
    pub(crate) shape: Dims,
    pub(crate) axis: usize,
}

impl TableRows {
    /// How many axes of the table come after the taken one.
    fn inner_rank(&self) -> usize {
        self.shape.len() - self.axis - 1
    }
}

/// The row-major position in `shape` of element number `number` of `region`.
fn position(shape: &[usize], region: &Region, mut number: usize) -> usize {
    let (mut position, mut stride) = (0, 1);
    for axis in (0..shape.len()).rev() {
        position += (region.start[axis] + number % region.len[axis]) * stride;
        (number, stride) = (number / region.len[axis], stride * shape[axis]);
    }
    position
}

impl ApplyKernel for TableRows {
    fn scratch_bytes(&self, _: &[Dims], output: &[usize]) -> usize {
        let inner = &output[output.len() - self.inner_rank()..];
        volume(&inner[..inner.len().saturating_sub(1)]) * size_of::<usize>()
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (positions, size) = (inputs[0].elements::<i64>(), output.dtype.size());
        let (region, rank) = (&output.region, output.region.rank());
        let outer: Region = (0..self.axis).map(|axis| region.range(axis)).collect();
        let inner: Region = (rank - self.inner_rank()..rank).map(|it| region.range(it)).collect();
        let (outer_shape, inner_shape) = (&self.shape[..self.axis], &self.shape[self.axis + 1..]);

        let last_cut = (0..inner.rank()).rfind(|&axis| inner.len[axis] < inner_shape[axis]);
        let run = volume(&inner.len[last_cut.unwrap_or(0)..]);
        let starts: &mut [usize] =
            bytemuck::cast_slice_mut(&mut scratch[..inner.volume() / run * size_of::<usize>()]);
        for (number, start) in starts.iter_mut().enumerate() {
            *start = position(inner_shape, &inner, number * run) * size;
        }

        let (row_bytes, run_bytes) = (volume(inner_shape) * size, run * size);
        let plane_bytes = self.shape[self.axis] * row_bytes;
        let planes = output.bytes.chunks_exact_mut(positions.len() * inner.volume() * size);
        for (number, out) in planes.enumerate() {
            let first = position(outer_shape, &outer, number) * plane_bytes;
            let plane = &self.table.bytes()[first..][..plane_bytes];
            if last_cut.is_none() {
                look_up(plane, row_bytes, positions, out);
                continue;
            }
            for (out, &row) in out.chunks_exact_mut(inner.volume() * size).zip(positions) {
                let row = &plane[row as usize * row_bytes..];
                for (out, &start) in out.chunks_exact_mut(run_bytes).zip(&*starts) {
                    out.copy_from_slice(&row[start..][..run_bytes]);
                }
            }
        }
        Ok(())
    }
}

/// Takes from each lane along the axis by positions of its own. Its inputs are the lanes and those.
pub(crate) struct AlongLanes(pub(crate) usize);

impl ApplyKernel for AlongLanes {
    fn scratch_bytes(&self, _: &[Dims], output: &[usize]) -> usize {
        volume(&output[self.0..]) * size_of::<i64>()
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (shape, size) = (&output.region.len, output.dtype.size());
        let (plane, inner) = (volume(&shape[self.0..]), volume(&shape[self.0 + 1..]));
        let offsets: &mut [i64] =
            bytemuck::cast_slice_mut(&mut scratch[..plane * size_of::<i64>()]);
        let lanes = inputs[0].bytes.chunks_exact(inputs[0].region.len[self.0] * inner * size);
        let planes = lanes.zip(inputs[1].elements::<i64>().chunks_exact(plane));
        for ((lanes, positions), out) in planes.zip(output.bytes.chunks_exact_mut(plane * size)) {
            if inner > 1 {
                for (offsets, row) in offsets.chunks_mut(inner).zip(positions.chunks(inner)) {
                    for ((offset, position), lane) in offsets.iter_mut().zip(row).zip(0..) {
                        *offset = position * inner as i64 + lane;
                    }
                }
            }
            look_up(lanes, size, if inner > 1 { offsets } else { positions }, out);
        }
        Ok(())
    }
}
