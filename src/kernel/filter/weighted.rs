//! Weighted sums of shifted slices, a block of results at a time in registers.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_traits::{AsPrimitive, Float};

use crate::kernel::simd::Isa;
use crate::types::DType;

/// The terms of a correlation, for `f32` or `f64`.
pub(crate) struct Taps {
    dtype: DType,
    /// Two places that share a weight, which saves a multiplication.
    pairs: Vec<(usize, usize, f64)>,
    singles: Vec<(usize, f64)>,
}

impl Taps {
    /// One weight for each place from 0 on.
    pub(crate) fn along(weights: &[f64], dtype: DType) -> Self {
        let last = weights.len() - 1;
        let folded = if weights.iter().eq(weights.iter().rev()) { weights.len() / 2 } else { 0 };
        let pairs = (0..folded).map(|place| (place, last - place, weights[place])).collect();
        let singles = (folded..=last - folded).map(|place| (place, weights[place])).collect();
        Self { dtype, pairs, singles }
    }

    pub(super) fn scattered(singles: Vec<(usize, f64)>, dtype: DType) -> Self {
        Self { dtype, pairs: Vec::new(), singles }
    }

    /// Makes `out[i]` the sum of `weight * input[i + place * step]`.
    pub(super) fn run(&self, input: &[u8], step: usize, out: &mut [u8]) {
        match self.dtype {
            DType::F32 => self.dispatch::<f32, 64>(cast_slice(input), step, cast_slice_mut(out)),
            _ => self.dispatch::<f64, 32>(cast_slice(input), step, cast_slice_mut(out)),
        }
    }

    fn dispatch<T: Float + Pod, const BLOCK: usize>(&self, input: &[T], step: usize, out: &mut [T])
    where
        f64: AsPrimitive<T>,
    {
        let isa = Isa::best();
        // Without the instruction, a fused multiply-add is a call.
        if cfg!(target_arch = "x86_64") && matches!(isa, Isa::Baseline) {
            return self.blocks::<T, 16, false>(input, step, out);
        }
        isa.run(
            #[inline(always)]
            || self.blocks::<T, BLOCK, true>(input, step, out),
        )
    }

    #[inline(always)]
    fn blocks<T: Float + Pod, const BLOCK: usize, const FUSED: bool>(
        &self,
        input: &[T],
        step: usize,
        out: &mut [T],
    ) where
        f64: AsPrimitive<T>,
    {
        let done = self.sums::<T, BLOCK, FUSED>(input, step, 0, out);
        let done = self.sums::<T, 16, FUSED>(input, step, done, out);
        self.sums::<T, 1, FUSED>(input, step, done, out);
    }

    /// Computes blocks of `N` from `done` on, and gives how far it got. It finishes a rest of over a
    /// quarter of a block, or any rest in short blocks, by overlapping the block before.
    #[inline(always)]
    fn sums<T: Float + Pod, const N: usize, const FUSED: bool>(
        &self,
        input: &[T],
        step: usize,
        mut done: usize,
        out: &mut [T],
    ) -> usize
    where
        f64: AsPrimitive<T>,
    {
        let least_rest = if N > 16 { N / 4 } else { 0 };
        while out.len() >= N && out.len() - done > least_rest {
            let start = done.min(out.len() - N);
            let mut sums = [T::zero(); N];
            for &(near, far, weight) in &self.pairs {
                let (near, far) =
                    (&input[start + near * step..][..N], &input[start + far * step..][..N]);
                for lane in 0..N {
                    sums[lane] =
                        multiply_add::<T, FUSED>(near[lane] + far[lane], weight.as_(), sums[lane]);
                }
            }
            for &(place, weight) in &self.singles {
                let terms = &input[start + place * step..][..N];
                for lane in 0..N {
                    sums[lane] = multiply_add::<T, FUSED>(terms[lane], weight.as_(), sums[lane]);
                }
            }
            out[start..start + N].copy_from_slice(&sums);
            done = start + N;
        }
        done
    }
}

#[inline(always)]
fn multiply_add<T: Float, const FUSED: bool>(a: T, b: T, sum: T) -> T {
    if FUSED { a.mul_add(b, sum) } else { a * b + sum }
}

/// The weights to correlate with for a Gaussian's derivative of `order`. Those of order 0 sum to 1.
pub(crate) fn gaussian(sigma: f64, order: usize, radius: usize) -> Vec<f64> {
    let positions = (0..=2 * radius).map(|place| (place as f64 - radius as f64) / sigma);
    let bell = |x: f64| (-0.5 * x * x).exp();
    let total: f64 = positions.clone().map(bell).sum();
    // The n-th derivative is the bell times a Hermite polynomial, and a sign that reversal cancels.
    let hermite = |x: f64| {
        (0..order).fold((1.0, 0.0), |(now, before), n| (x * now - n as f64 * before, now)).0
    };
    positions.map(|x| hermite(x) / sigma.powi(order as i32) * bell(x) / total).collect()
}
