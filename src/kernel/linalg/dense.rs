//! Runs a [`Routine`] on each matrix of a stack, with the whole matrix in memory.

mod crew;
mod panels;
mod routine;
mod values;

use self::crew::Crew;
pub(crate) use self::crew::Threads;
pub(crate) use self::routine::Routine;
use super::field::with_field;
use crate::kernel::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::types::{Chunks, DType, Dims, Region, Result, Tuple, volume};

/// Matrices, or right-hand sides, of this size together repay a task.
const CHUNK_BYTES: usize = 1 << 20;
/// faer's products pack this many rows of one operand and columns of the other.
const PACKING_DEPTH: usize = 512;
/// A matrix with this many rows and columns repays sharing among threads.
const SHARED_SIDE: usize = 256;

struct Dense {
    routine: Routine,
    /// Of the first input.
    shape: Dims,
    threads: Option<Box<dyn Threads>>,
    heap_bytes: usize,
}

/// For a stack of `shape` that comes in `grain`s, and a result of shape `output`. A routine with
/// right-hand sides takes them as a second input of that shape.
pub(crate) fn gather(
    routine: Routine,
    shape: &[usize],
    grain: &[usize],
    output: &[usize],
    dtype: DType,
    block_bytes: usize,
    threads: Box<dyn Threads>,
) -> Gather {
    let (depth, size) = (shape.len() - 2, dtype.size());
    let (rows, columns) = (shape[depth], shape[depth + 1]);
    let wanted = CHUNK_BYTES.min(block_bytes / 4) / size;
    let mut chunk = Dims::from_slice(output);
    if routine == Routine::Solve {
        // Each chunk factors the matrix anew, which at this width adds at most a third.
        chunk[depth + 1] = chunk[depth + 1].min(rows.max(wanted / rows));
    }
    let mut matrices = wanted / (rows * columns).max(volume(&chunk[depth..]));
    for axis in (0..depth).rev() {
        let whole_grains = matrices / grain[axis] * grain[axis];
        chunk[axis] = if whole_grains > 0 { whole_grains } else { matrices }.clamp(1, shape[axis]);
        matrices /= chunk[axis];
    }
    let tile: Dims = chunk[..depth].iter().copied().chain([rows, columns]).collect();
    let sides = (routine == Routine::Solve).then(|| chunk.clone());
    let width = sides.as_ref().map_or(0, |it| it[depth + 1]);
    let own = with_field!(dtype, T => routine.scratch_bytes::<T>(rows, columns));
    let heap_bytes = (PACKING_DEPTH.min(rows) * size).saturating_mul(rows + columns + width);
    let can_share = match routine {
        Routine::Svd | Routine::Eigh => false,
        Routine::SingularValues | Routine::Eigvalsh => dtype == DType::F64,
        Routine::Cholesky | Routine::Solve => true,
    };
    let threads = (can_share && rows.min(columns) >= SHARED_SIDE).then_some(threads);
    Gather {
        kernel: Box::new(Dense { routine, shape: shape.into(), threads, heap_bytes }),
        chunks: Chunks::regular(output, &chunk),
        overlapping: (0..depth).filter(|&axis| !chunk[axis].is_multiple_of(grain[axis])).collect(),
        scratch_bytes: own.saturating_add(volume(&tile).saturating_mul(size)),
        inputs: [tile]
            .into_iter()
            .chain(sides)
            .map(|tile| Reading { tile, is_scattered: false })
            .collect(),
        heap_bytes,
    }
}

impl Dense {
    /// The matrices that `output` is made from.
    fn matrices(&self, output: &Region) -> Region {
        let mut region = Region::whole(&self.shape);
        (0..self.shape.len() - 2).for_each(|axis| region.set_range(axis, output.range(axis)));
        region
    }
}

impl GatherKernel for Dense {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (region, depth, size) =
            (self.matrices(&output.region), self.shape.len() - 2, output.dtype.size());
        let (matrices, scratch) = scratch.split_at_mut(region.volume() * size);
        inputs.read(0, &region, matrices)?;
        if self.routine == Routine::Solve {
            inputs.read(1, &output.region, output.bytes)?;
        }
        let matrices = matrices.chunks_exact_mut(volume(&self.shape[depth..]) * size);
        let results = output.bytes.chunks_exact_mut(volume(&output.region.len[depth..]) * size);
        let crew = Crew::new(self.threads.as_deref(), self.heap_bytes);
        for (ordinal, (matrix, result)) in matrices.zip(results).enumerate() {
            let outcome = with_field!(output.dtype, T => {
                let (matrix, result) = (bytemuck::cast_slice_mut(matrix), bytemuck::cast_slice_mut(result));
                self.routine.run::<T>(&crew, matrix, self.shape[depth], result, scratch)
            });
            let place = |axis: usize| {
                region.start[axis]
                    + ordinal / volume(&region.len[axis + 1..depth]) % region.len[axis]
            };
            outcome.map_err(|error| match depth {
                0 => error,
                _ => error.noting(format_args!(
                    "it is at {} in the stack",
                    Tuple(&Dims::from_iter((0..depth).map(place)))
                )),
            })?;
        }
        Ok(())
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        Some(if input == 0 { self.matrices(output) } else { output.clone() })
    }

    fn is_slow(&self) -> bool {
        true
    }
}
