//! Filters along one axis.
//!
//! A box is cut into panels that fit in L1: a stretch of the axis by a few columns of what lies
//! inside it. In a panel, neighbours along the axis are one row apart, so one flat loop serves the
//! last axis and the outer ones alike, and no stride of the box can crowd a cache set.

use super::{Extent, Rows, Sliding, Taps};
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::types::{DType, Dims, Result, volume};

/// The size of a panel, unless the window needs more.
const PANEL_BYTES: usize = 16 << 10;
/// The widest row of a panel: four of the widest registers.
const ROW_BYTES: usize = 256;
/// A longer window gets narrower rows, to keep the rows under it within this.
const WINDOW_BYTES: usize = 256 << 10;
/// A panel has room for this many windows, so that little of it is halo.
const WINDOWS_A_PANEL: usize = 4;

pub(crate) enum LaneOp {
    Weighted(Taps),
    Sliding(Sliding),
}

pub(crate) struct LaneFilter {
    pub(crate) op: LaneOp,
    pub(crate) axis: usize,
    pub(crate) extent: Extent,
    pub(crate) dtype: DType,
}

impl LaneFilter {
    /// The bytes of a panel's row, and the most bytes of a panel, for an output of this shape.
    fn panel(&self, output: &[usize]) -> (usize, usize) {
        let (size, window) = (self.dtype.size(), self.extent.reach.halo() + 1);
        let widest = ((WINDOW_BYTES / window).min(ROW_BYTES) / size).max(1);
        let width = volume(&output[self.axis + 1..]).clamp(1, widest) * size;
        let most = PANEL_BYTES.max(WINDOWS_A_PANEL * window * width);
        (width, most.min((output[self.axis] + window - 1).saturating_mul(width)))
    }
}

impl ApplyKernel for LaneFilter {
    fn scratch_bytes(&self, _: &[Dims], output: &[usize]) -> usize {
        4 * self.panel(output).1
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (input, axis, dtype) = (&inputs[0], self.axis, self.dtype);
        let (widest, panel_bytes) = self.panel(&output.region.len);
        let (panel, rest) = scratch.split_at_mut(panel_bytes);
        let (spare, results) = rest.split_at_mut(2 * panel_bytes);
        let stride = volume(&output.region.len[axis + 1..]) * dtype.size();
        let (wanted, halo) = (output.region.range(axis), self.extent.reach.halo());
        let most_rows = panel_bytes / widest - halo;

        let lanes = input.bytes.chunks_exact(input.region.len[axis] * stride);
        for (lane, out) in lanes.zip(output.bytes.chunks_exact_mut(wanted.len() * stride)) {
            for column in (0..stride).step_by(widest) {
                let (width, first) = (widest.min(stride - column), input.region.start[axis]);
                let rows = Rows { bytes: &lane[column..], dtype, first, stride };
                for start in wanted.clone().step_by(most_rows) {
                    let count = most_rows.min(wanted.end - start);
                    let panel = &mut panel[..(count + halo) * width];
                    self.extent.continue_rows(rows, start..start + count, width, panel);
                    let out = &mut out[(start - wanted.start) * stride + column..];
                    let mut filter = |out: &mut [u8]| match &self.op {
                        LaneOp::Weighted(taps) => taps.run(panel, width / dtype.size(), out),
                        LaneOp::Sliding(sliding) => sliding.run(panel, spare, width, out),
                    };
                    if width == stride {
                        filter(&mut out[..count * width]);
                        continue;
                    }
                    let results = &mut results[..count * width];
                    filter(results);
                    for (row, result) in out.chunks_mut(stride).zip(results.chunks_exact(width)) {
                        row[..width].copy_from_slice(result);
                    }
                }
            }
        }
        Ok(())
    }
}
