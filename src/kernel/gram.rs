//! The sums of products of every pair of variables, for each part of the observations.
//!
//! The output has shape `(parts, variables, variables)`. Only its upper triangles are filled in.

use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::types::{AxisSet, Chunks, Dims, Region, Result};

/// A tile of this size is multiplied while it is still in cache.
const TILE_BYTES: usize = 1 << 20;
/// Observations in a tile that repay the reading and writing of a block of sums.
const LEAST_TILE_LEN: usize = 256;
/// The longest side of a block of sums.
const MOST_VARIABLES: usize = 1024;
/// Chunks that keep every thread busy.
const ENOUGH_CHUNKS: usize = 256;
/// The most tiles that are added one after another, which bounds the rounding error.
const MOST_TILES: usize = 1024;
/// A block on the diagonal is multiplied in this many strips, which leave out most of its lower half.
const STRIPS: usize = 4;
/// The least height of a strip, and a multiple of the rows that a product takes at once.
const STRIP_UNIT: usize = 16;
/// A product packs this many observations of its right operand, and of some rows of its left.
const PACKING_DEPTH: usize = 256;
const PACKING_ROWS: usize = 128;

struct Gram {
    /// The input's axis of observations.
    axis: usize,
    observations: usize,
    /// The observations in a tile, and in a part.
    tile_len: usize,
    part_len: usize,
}

/// For an `f64` matrix of `shape` that comes in `grain`s, with its observations along `axis`.
pub(crate) fn gather(shape: &[usize], grain: &[usize], axis: usize, block_bytes: usize) -> Gather {
    let (observations, variables) = (shape[axis], shape[1 - axis]);
    let block = block_bytes / size_of::<f64>();
    let blocks = variables.div_ceil((block / 4).isqrt().clamp(1, MOST_VARIABLES));
    let side = variables.div_ceil(blocks);
    let most = (block / 4 / side).max(1);
    let good = (TILE_BYTES / size_of::<f64>() / side).max(LEAST_TILE_LEN);
    // Tiles are whole grains, if one fits.
    let (run, grain) = (good.next_multiple_of(grain[axis]), grain[axis]);
    let tile_len = if run <= most {
        run
    } else if grain <= most {
        most / grain * grain
    } else {
        most
    };
    let tile_len = tile_len.min(observations);
    let parts = ENOUGH_CHUNKS.div_ceil(blocks * blocks);
    let part_len = observations.div_ceil(parts).min(MOST_TILES * tile_len);
    let part_len = part_len.next_multiple_of(tile_len.max(grain));
    let mut tile = Dims::from_elem(side, 2);
    tile[axis] = tile_len;
    let shape = [observations.div_ceil(part_len), variables, variables];
    Gather {
        kernel: Box::new(Gram { axis, observations, tile_len, part_len }),
        chunks: Chunks::regular(&shape, &[1, side, side]),
        overlapping: AxisSet::default(),
        inputs: vec![Reading { tile, is_scattered: false }],
        scratch_bytes: blocks.min(2) * tile_len * side * size_of::<f64>(),
        heap_bytes: PACKING_DEPTH * (side + PACKING_ROWS) * size_of::<f64>(),
    }
}

impl Gram {
    /// Fetches a tile into `scratch`, and gives it with a row for each variable.
    fn tile<'a>(
        &self,
        inputs: &mut dyn Fetch,
        variables: Range<usize>,
        observations: Range<usize>,
        scratch: &'a mut [u8],
    ) -> Result<ArrayView2<'a, f64>> {
        let mut region: Region = [variables.clone(), variables].into_iter().collect();
        region.set_range(self.axis, observations);
        inputs.read(0, &region, scratch)?;
        let elements = bytemuck::cast_slice(&scratch[..region.volume() * size_of::<f64>()]);
        let tile = ArrayView2::from_shape((region.len[0], region.len[1]), elements);
        let tile = tile.expect("the slice has the region's volume");
        Ok(if self.axis == 0 { tile.reversed_axes() } else { tile })
    }
}

impl GatherKernel for Gram {
    fn run(&self, inputs: &mut dyn Fetch, mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let [part, rows, cols] = [0, 1, 2].map(|axis| output.region.range(axis));
        let sums = ArrayViewMut2::from_shape((rows.len(), cols.len()), output.elements());
        let mut sums = sums.expect("a chunk is one block of one part");
        sums.fill(0.0);
        if rows.start > cols.start {
            return Ok(());
        }
        let (first, second) = scratch.split_at_mut(rows.len() * self.tile_len * size_of::<f64>());
        let end = self.observations.min(part.end * self.part_len);
        for start in (part.start * self.part_len..end).step_by(self.tile_len) {
            let observations = start..end.min(start + self.tile_len);
            let left = self.tile(inputs, rows.clone(), observations.clone(), first)?;
            if rows != cols {
                let right = self.tile(inputs, cols.clone(), observations, second)?;
                general_mat_mul(1.0, &left, &right.t(), 1.0, &mut sums);
                continue;
            }
            let height = rows.len().div_ceil(STRIPS).next_multiple_of(STRIP_UNIT);
            for top in (0..rows.len()).step_by(height) {
                let strip = top..rows.len().min(top + height);
                let (own, later) = (left.slice(s![strip.clone(), ..]), left.slice(s![top.., ..]));
                general_mat_mul(1.0, &own, &later.t(), 1.0, &mut sums.slice_mut(s![strip, top..]));
            }
        }
        Ok(())
    }
}
