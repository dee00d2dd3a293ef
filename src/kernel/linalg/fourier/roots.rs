//! Roots of unity of any order, accurate to a few units in the last place of an `f64`.
//!
//! Powers are reduced as integers, and no root comes from a recurrence.

use std::f64::consts::FRAC_PI_2;

use bytemuck::cast_slice_mut;
use num_traits::AsPrimitive;
use rustfft::FftNum;

use crate::kernel::simd::Isa;
use crate::types::Complex;

/// `exp(-2πi power / order)`, or its conjugate if `is_inverse`. `power < order <= 2^61`.
pub(crate) fn root(power: usize, order: usize, is_inverse: bool) -> Complex<f64> {
    let quarters = (4 * power + order / 2) / order;
    let rest = (4 * power).wrapping_sub(quarters * order) as isize;
    let (sin, cos) = (FRAC_PI_2 * (rest as f64 / order as f64)).sin_cos();
    let (re, im) = [(cos, sin), (-sin, cos), (-cos, -sin), (sin, -cos)][quarters % 4];
    Complex::new(re, if is_inverse { im } else { -im })
}

/// Multiplies lanes by the powers of a root, each of which is the product of a coarse and a fine one.
pub(super) struct Twiddles<'a> {
    order: usize,
    is_inverse: bool,
    fine: &'a mut [Complex<f64>],
}

impl<'a> Twiddles<'a> {
    /// For lanes of `len`. It is whole cache lines, so that what follows stays aligned.
    pub(super) fn scratch_bytes(len: usize) -> usize {
        len.isqrt().next_multiple_of(8) * size_of::<Complex<f64>>()
    }

    pub(super) fn new(order: usize, is_inverse: bool, scratch: &'a mut [u8]) -> Self {
        Self { order, is_inverse, fine: cast_slice_mut(scratch) }
    }

    /// Multiplies element `k` by the root to the power `row * k`, which is less than its order.
    pub(super) fn turn<T: FftNum>(&mut self, row: usize, lane: &mut [Complex<T>])
    where
        f64: AsPrimitive<T>,
    {
        let (step, order, is_inverse) =
            (self.fine.len().min(lane.len()), self.order, self.is_inverse);
        let fine = &mut self.fine[..step];
        fine.iter_mut().enumerate().for_each(|(k, w)| *w = root(row * k, order, is_inverse));
        for (number, part) in lane.chunks_mut(step).enumerate() {
            let coarse = root(row * number * step, order, is_inverse);
            Isa::best().run(
                #[inline(always)]
                || {
                    for (z, fine) in part.iter_mut().zip(&*fine) {
                        let w = coarse * fine;
                        *z = *z * Complex::new(w.re.as_(), w.im.as_());
                    }
                },
            );
        }
    }
}
