//! Finite differences along one axis, with NumPy's formulas: central ones, and one-sided at the ends.
//!
//! The ends are part of the one kernel, so they cost no further reads.

use std::ops::Range;

use super::block::{Apply, ApplyKernel, Block, BlockMut, Need};
use super::reducer::Float;
use super::simd::Isa;
use crate::types::{AxisSet, DType, Dims, Result, volume};

pub(crate) struct Gradient {
    pub(crate) axis: usize,
    /// The length of the axis, which exceeds `edge_order`.
    pub(crate) len: usize,
    /// 1 or 2.
    pub(crate) edge_order: usize,
    /// The distance between all neighbours. Without one, a second input has `f64` coordinates.
    pub(crate) step: Option<f64>,
}

impl Gradient {
    pub(crate) fn into_apply(self, rank: usize) -> Apply {
        let near = Need::Near {
            axis: self.axis,
            step: 1,
            before: self.edge_order,
            after: self.edge_order,
        };
        let values = (0..rank).map(|axis| if axis == self.axis { near } else { Need::same(axis) });
        let mut inputs = vec![values.collect()];
        inputs.extend(self.step.is_none().then(|| vec![near]));
        Apply { kernel: Box::new(self), inputs, whole: AxisSet::default() }
    }

    /// The distance from `index` to the next.
    fn gap(&self, inputs: &[Block], index: usize) -> f64 {
        self.step.unwrap_or_else(|| {
            let (points, at) = (inputs[1].elements::<f64>(), index - inputs[1].region.start[0]);
            points[at + 1] - points[at]
        })
    }

    /// The weights of three elements from `first` on, for the slope at `index` of their parabola.
    fn weights(&self, inputs: &[Block], first: usize, index: usize) -> [f64; 3] {
        let (a, b) = (self.gap(inputs, first), self.gap(inputs, first + 1));
        let numerators = match index - first {
            0 => [-(2.0 * a + b), a + b, -a],
            1 => [-b, b - a, a],
            _ => [b, -(a + b), 2.0 * b + a],
        };
        [numerators[0] / (a * (a + b)), numerators[1] / (a * b), numerators[2] / (b * (a + b))]
    }

    #[inline(always)]
    fn differences<T: Float>(
        &self,
        inputs: &[Block],
        mut output: BlockMut,
        table: &mut [[f64; 3]],
    ) {
        let (given, wanted) = (inputs[0].region.range(self.axis), output.region.range(self.axis));
        let inner = volume(&output.region.len[self.axis + 1..]);
        let middle = wanted.start.max(1)..wanted.end.min(self.len - 1).max(wanted.start.max(1));
        if self.step.is_none() {
            for (weights, index) in table.iter_mut().zip(middle.clone()) {
                *weights = self.weights(inputs, index - 1, index);
            }
        }
        let lanes = inputs[0].elements::<T>().chunks_exact(given.len() * inner);
        for (values, out) in lanes.zip(output.elements().chunks_exact_mut(wanted.len() * inner)) {
            let from = |index: usize| &values[(index - given.start) * inner..];
            let three = |first: usize| [from(first), from(first + 1), from(first + 2)];
            let places = |it: Range<usize>| {
                (it.start - wanted.start) * inner..(it.end - wanted.start) * inner
            };
            for index in [0, self.len - 1].into_iter().filter(|index| wanted.contains(index)) {
                let (first, out) =
                    (index.saturating_sub(self.edge_order), &mut out[places(index..index + 1)]);
                match self.edge_order {
                    1 => slopes(from(first), from(first + 1), self.gap(inputs, first), out),
                    _ => weigh(
                        three(first),
                        std::iter::repeat(&self.weights(inputs, first, index)),
                        out,
                    ),
                }
            }
            if middle.is_empty() {
                continue;
            }
            let out = &mut out[places(middle.clone())];
            match self.step {
                Some(step) => {
                    slopes(from(middle.start - 1), from(middle.start + 1), 2.0 * step, out)
                }
                None if inner == 1 => weigh(three(middle.start - 1), table.iter(), out),
                None => {
                    for ((out, weights), index) in
                        out.chunks_exact_mut(inner).zip(&*table).zip(middle.clone())
                    {
                        weigh(three(index - 1), std::iter::repeat(weights), out);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn slopes<T: Float>(low: &[T], high: &[T], distance: f64, out: &mut [T]) {
    let distance = T::round_from(distance);
    for ((out, &low), &high) in out.iter_mut().zip(low).zip(high) {
        *out = (high - low) / distance;
    }
}

#[inline(always)]
fn weigh<'a, T: Float>(
    [a, b, c]: [&[T]; 3],
    weights: impl Iterator<Item = &'a [f64; 3]>,
    out: &mut [T],
) {
    for ((((out, &a), &b), &c), by) in out.iter_mut().zip(a).zip(b).zip(c).zip(weights) {
        *out = T::round_from(by[0] * a.into() + by[1] * b.into() + by[2] * c.into());
    }
}

impl ApplyKernel for Gradient {
    fn scratch_bytes(&self, _inputs: &[Dims], output: &[usize]) -> usize {
        if self.step.is_some() { 0 } else { output[self.axis] * size_of::<[f64; 3]>() }
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let table = match self.scratch_bytes(&[], &output.region.len) {
            0 => &mut [],
            bytes => bytemuck::cast_slice_mut(&mut scratch[..bytes]),
        };
        Isa::best().run(
            #[inline(always)]
            move || match output.dtype {
                DType::F32 => self.differences::<f32>(inputs, output, table),
                _ => self.differences::<f64>(inputs, output, table),
            },
        );
        Ok(())
    }
}
