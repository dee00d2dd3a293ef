//! Filters whose window is not a product of one for each axis.
//!
//! The box is padded on every side. Each place in the window is then a fixed offset, and the results
//! come in runs: the last axis that the window spans, with all the axes inside it.

use std::convert::Infallible;

use super::{Extent, Median, Rows, Taps};
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::types::{DType, Dims, Region, Result, row_major_strides, volume};

pub(crate) enum WindowOp {
    /// A weight for each place of the window, in row-major order.
    Weighted(Vec<f64>),
    Median(Median),
}

pub(crate) struct WindowFilter {
    pub(crate) op: WindowOp,
    /// One an axis, and at least one.
    pub(crate) extents: Vec<Extent>,
    pub(crate) dtype: DType,
}

/// Visits each index of `shape` in row-major order.
fn each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let Ok(()) = Region::whole(shape).split(
        |_, index| index + 1,
        |element| {
            visit(&element.start);
            Ok::<(), Infallible>(())
        },
    );
}

fn offset(index: &[usize], strides: &[isize]) -> usize {
    index.iter().zip(strides).map(|(&index, &stride)| index * stride as usize).sum()
}

impl WindowFilter {
    fn padded(&self, output: &[usize]) -> Dims {
        output.iter().zip(&self.extents).map(|(len, it)| len + it.reach.halo()).collect()
    }

    /// Rounded up to keep what follows aligned.
    fn padded_bytes(&self, output: &[usize]) -> usize {
        volume(&self.padded(output)).saturating_mul(self.dtype.size()).saturating_add(63) & !63
    }

    /// The axis at which runs begin.
    fn run_axis(&self) -> usize {
        self.extents.iter().rposition(|extent| extent.reach.halo() > 0).unwrap_or(0)
    }

    fn pad(&self, input: &Block, wanted: &Region, padded: &mut [u8]) {
        let (axis, shape, dtype) = (self.run_axis(), self.padded(&wanted.len), self.dtype);
        let stride = volume(&shape[axis + 1..]) * dtype.size();
        let strides = row_major_strides(&input.region.len);
        let mut lanes = padded.chunks_exact_mut(shape[axis] * stride);
        each_index(&shape[..axis], |index| {
            let Some(lane) = lanes.next() else { return };
            let mut start = 0;
            for (outer, (extent, &index)) in self.extents.iter().zip(index).enumerate() {
                let index = extent.under(wanted.range(outer)).start + index as isize;
                let Some(source) = extent.boundary.source(index, extent.len) else {
                    return extent.fill(dtype, lane);
                };
                start += (source - input.region.start[outer]) * strides[outer] as usize;
            }
            let (bytes, first) = (&input.bytes[start * dtype.size()..], input.region.start[axis]);
            let rows = Rows { bytes, dtype, first, stride };
            self.extents[axis].continue_rows(rows, wanted.range(axis), stride, lane);
        });
    }
}

impl ApplyKernel for WindowFilter {
    fn scratch_bytes(&self, _: &[Dims], output: &[usize]) -> usize {
        self.padded_bytes(output).saturating_add(match &self.op {
            WindowOp::Weighted(_) => 0,
            WindowOp::Median(median) => median.scratch_bytes(),
        })
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (axis, size, shape) = (self.run_axis(), self.dtype.size(), &output.region.len);
        let (padded, scratch) = scratch.split_at_mut(self.padded_bytes(shape));
        let padded = &mut padded[..volume(&self.padded(shape)) * size];
        self.pad(&inputs[0], &output.region, padded);

        let strides = row_major_strides(&self.padded(shape));
        let mut places = Vec::new();
        let window = self.padded(&Dims::from_elem(1, shape.len()));
        each_index(&window, |index| places.push(offset(index, &strides)));
        let mut runs = output.bytes.chunks_exact_mut(volume(&shape[axis..]) * size);
        let mut each_run = |padded: &[u8], filter: &mut dyn FnMut(&[u8], &mut [u8])| {
            each_index(&shape[..axis], |index| {
                if let Some(run) = runs.next() {
                    filter(&padded[offset(index, &strides) * size..], run);
                }
            })
        };
        match &self.op {
            WindowOp::Weighted(weights) => {
                // A weight of 0 leaves its place out of the window, even if a NaN is there.
                let terms =
                    places.into_iter().zip(weights.iter().copied()).filter(|it| it.1 != 0.0);
                let taps = Taps::scattered(terms.collect(), self.dtype);
                each_run(padded, &mut |input, run| taps.run(input, 1, run));
            }
            WindowOp::Median(median) => {
                median.prepare(padded, scratch);
                let step = strides[axis] as usize;
                each_run(padded, &mut |keys, run| median.run(keys, &places, step, run, scratch));
            }
        }
        Ok(())
    }
}
