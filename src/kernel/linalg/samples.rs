//! One read of a matrix of samples, a strip of whole rows at a time, into a small table for each part.
//!
//! The output has shape `(parts, rows, columns)`. The parts follow from the shapes, the stored chunks
//! and the memory limit, and each is read in order.

use crate::kernel::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::kernel::product::PACKING_BYTES;
use crate::types::{AxisSet, Chunks, Dims, Region, Result};

/// A strip and its scratch stay in L2 while they are worked on.
const STRIP_BYTES: usize = 192 << 10;
/// The rows that repay one walk over a model or a table, however wide they are.
const LEAST_STRIP_ROWS: usize = 128;
/// Parts that keep every thread busy.
const ENOUGH_PARTS: usize = 256;
/// A part has at least this many times the elements of its table.
const LEAST_CONDENSATION: usize = 16;

/// Consecutive samples.
pub(crate) struct Strip<'a> {
    /// The index of the first.
    pub(crate) first: usize,
    pub(crate) x: &'a [f64],
    /// Empty unless the summary takes labels.
    pub(crate) y: &'a [i64],
}

/// What is gathered from samples.
pub(crate) trait Summary: Send + Sync + 'static {
    /// Whether there is a second input, a line of `i64`.
    const TAKES_LABELS: bool = false;

    fn shape(&self) -> [usize; 2];

    /// The elements of scratch for each row of a strip.
    fn scratch_per_row(&self) -> usize;

    /// Adds `strip` to `table`, which began as zeros. `scratch` has exactly what the strip needs.
    fn add(&self, strip: Strip, table: &mut [f64], scratch: &mut [f64]) -> Result<()>;
}

struct Parts<S> {
    summary: S,
    shape: [usize; 2],
    strip_len: usize,
    tile_len: usize,
    part_len: usize,
}

/// The rows of a strip, where each takes `per_row` elements.
pub(super) fn strip_len(per_row: usize, block_bytes: usize) -> usize {
    let row_bytes = per_row * size_of::<f64>();
    (STRIP_BYTES / row_bytes).max(LEAST_STRIP_ROWS).min(block_bytes / 2 / row_bytes).max(1)
}

/// For an `f64` matrix of `shape` that comes in `grain`s.
pub(crate) fn gather<S: Summary>(
    summary: S,
    shape: [usize; 2],
    grain: &[usize],
    block_bytes: usize,
) -> Gather {
    let ([samples, features], [rows, columns]) = (shape, summary.shape());
    let per_row = features + usize::from(S::TAKES_LABELS) + summary.scratch_per_row();
    let strip_len = strip_len(per_row, block_bytes).min(samples);
    // Tiles are whole grains, unless several must be decoded side by side and do not fit.
    let most = (block_bytes / size_of::<f64>() / features).max(1);
    let tile_len = match grain[1] >= features || grain[0] <= most {
        true => (strip_len / grain[0]).max(1) * grain[0],
        false => most,
    };
    let tile_len = tile_len.min(samples);
    let least = LEAST_CONDENSATION * rows * columns / features;
    let part_len = samples.div_ceil(ENOUGH_PARTS).max(least).next_multiple_of(tile_len);
    let tiles = [Dims::from_slice(&[tile_len, features]), Dims::from_slice(&[tile_len])];
    let tiles = tiles.into_iter().take(1 + usize::from(S::TAKES_LABELS));
    Gather {
        kernel: Box::new(Parts { summary, shape, strip_len, tile_len, part_len }),
        chunks: Chunks::regular(&[samples.div_ceil(part_len), rows, columns], &[1, rows, columns]),
        overlapping: AxisSet::default(),
        inputs: tiles.map(|tile| Reading { tile, is_scattered: false }).collect(),
        scratch_bytes: strip_len * per_row * size_of::<f64>(),
        heap_bytes: PACKING_BYTES.min(block_bytes),
    }
}

impl<S: Summary> GatherKernel for Parts<S> {
    fn run(&self, inputs: &mut dyn Fetch, mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let ([samples, features], part) = (self.shape, output.region.start[0]);
        let (table, scratch) = (output.elements(), bytemuck::cast_slice_mut::<u8, f64>(scratch));
        table.fill(0.0);
        let (mut first, end) = (part * self.part_len, samples.min((part + 1) * self.part_len));
        while first < end {
            let tile_end = (first + 1).next_multiple_of(self.tile_len);
            let rows = first..(first + self.strip_len).min(tile_end).min(end);
            let (x, rest) = scratch.split_at_mut(rows.len() * features);
            let (y, rest) = rest.split_at_mut(if S::TAKES_LABELS { rows.len() } else { 0 });
            let region = Region::from_iter([rows.clone(), 0..features]);
            inputs.read(0, &region, bytemuck::cast_slice_mut(x))?;
            if S::TAKES_LABELS {
                let region = Region::from_iter(std::iter::once(rows.clone()));
                inputs.read(1, &region, bytemuck::cast_slice_mut(y))?;
            }
            let strip = Strip { first, x, y: bytemuck::cast_slice(y) };
            self.summary.add(
                strip,
                table,
                &mut rest[..rows.len() * self.summary.scratch_per_row()],
            )?;
            first = rows.end;
        }
        Ok(())
    }
}
