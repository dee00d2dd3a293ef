//! A diagonal of the last two axes, fetched an index at a time so that nothing beside it is read.

use crate::kernel::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::types::{Chunks, Dims, Region, Result, volume};

/// Elements in a chunk, unless a grain has more. Each index of the diagonal costs a call.
const CHUNK_ELEMENTS: usize = 1 << 15;
const LEAST_CHUNK_INDICES: usize = 1 << 8;

struct Diagonal {
    /// The row and the column of its first element.
    corner: [usize; 2],
}

/// The diagonal from `corner` on, as the last axis of `shape`, for an input that comes in `grain`s.
/// A chunk has at most `most` elements.
pub(crate) fn gather(corner: [usize; 2], shape: &[usize], grain: &[usize], most: usize) -> Gather {
    let last = shape.len() - 1;
    let mut chunk = Dims::from_slice(&grain[..=last]);
    // A grain that is one row is a run, whose length says nothing of the diagonal.
    let side = if grain[last] == 1 { 1 } else { grain[last].max(grain[last + 1]) };
    chunk[last] = LEAST_CHUNK_INDICES.next_multiple_of(side).min(shape[last]);
    for axis in (0..last).rev() {
        chunk[axis] = (chunk[axis] * (CHUNK_ELEMENTS / volume(&chunk)).max(1)).min(shape[axis]);
    }
    chunk[last] = chunk[last].min(most / volume(&chunk[..last])).max(1);
    let along = |axis: usize| if axis < last { chunk[axis] } else { grain[axis] };
    let mut tile: Dims = (0..grain.len()).map(along).collect();
    // Each of a tile's chunks is kept decoded.
    if volume(&tile) > most {
        chunk[..last].copy_from_slice(&grain[..last]);
        tile = grain.into();
    }
    Gather {
        kernel: Box::new(Diagonal { corner }),
        chunks: Chunks::regular(shape, &chunk),
        overlapping: [last].into_iter().collect(),
        inputs: vec![Reading { tile, is_scattered: false }],
        scratch_bytes: 0,
        heap_bytes: 0,
    }
}

impl Diagonal {
    /// The box of the input that has `output` as its diagonal.
    fn square(&self, output: &Region) -> Region {
        let last = output.rank() - 1;
        let along = output.range(last);
        let sides = self.corner.map(|first| first + along.start..first + along.end);
        (0..last).map(|axis| output.range(axis)).chain(sides).collect()
    }
}

impl GatherKernel for Diagonal {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, _scratch: &mut [u8]) -> Result<()> {
        let last = output.region.rank() - 1;
        let shape: Dims = output.region.len.iter().copied().chain([1]).collect();
        let (mut element, mut at) = (self.square(&output.region), Dims::from_elem(0, last + 2));
        element.len[last..].fill(1);
        for index in 0..shape[last] {
            at[last] = index;
            inputs.read_into(0, &element, output.bytes, &shape, &at)?;
            element.start[last..].iter_mut().for_each(|start| *start += 1);
        }
        Ok(())
    }

    fn hull(&self, _input: usize, output: &Region) -> Option<Region> {
        Some(self.square(output))
    }
}
