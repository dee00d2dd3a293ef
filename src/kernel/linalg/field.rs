//! The two element types in which matrices are factored: `f64`, and the complex numbers of it.

use std::ops::{Add, Mul, Neg};

use bytemuck::Pod;

use super::quad::{Lanes, Quad};
use crate::types::{Complex, Error, ErrorKind};

pub(super) trait Field:
    Pod
    + Send
    + Sync
    + Default
    + PartialEq
    + Add<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    fn real_number(value: f64) -> Self;
    fn real_part(self) -> f64;
    fn conjugate(self) -> Self;
    fn magnitude(self) -> f64;
    fn scaled(self, by: f64) -> Self;
    /// The number of magnitude 1 in its direction, or 1 for 0.
    fn phase(self) -> Self;
    /// `sum + factor * quad`.
    fn add_multiple(
        lanes: impl Lanes,
        sum: Quad<Self>,
        factor: Self,
        quad: Quad<Self>,
    ) -> Quad<Self>;
}

impl Field for f64 {
    #[inline(always)]
    fn real_number(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn real_part(self) -> f64 {
        self
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        self
    }

    #[inline(always)]
    fn magnitude(self) -> f64 {
        self.abs()
    }

    #[inline(always)]
    fn scaled(self, by: f64) -> Self {
        self * by
    }

    #[inline(always)]
    fn phase(self) -> Self {
        if self < 0.0 { -1.0 } else { 1.0 }
    }

    #[inline(always)]
    fn add_multiple(
        lanes: impl Lanes,
        sum: Quad<Self>,
        factor: Self,
        quad: Quad<Self>,
    ) -> Quad<Self> {
        lanes.add_multiple(sum, factor, quad)
    }
}

impl Field for Complex<f64> {
    #[inline(always)]
    fn real_number(value: f64) -> Self {
        Self::new(value, 0.0)
    }

    #[inline(always)]
    fn real_part(self) -> f64 {
        self.re
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    #[inline(always)]
    fn magnitude(self) -> f64 {
        self.norm()
    }

    #[inline(always)]
    fn scaled(self, by: f64) -> Self {
        self * by
    }

    fn phase(self) -> Self {
        // The magnitude of a subnormal number has too few digits to divide by.
        let largest = self.re.abs().max(self.im.abs());
        if largest == 0.0 { Self::ONE } else { (self / largest) / (self / largest).norm() }
    }

    #[inline(always)]
    fn add_multiple(
        lanes: impl Lanes,
        sum: Quad<Self>,
        factor: Self,
        quad: Quad<Self>,
    ) -> Quad<Self> {
        let [mut sums, parts]: [[Quad<f64>; 2]; 2] = bytemuck::cast([sum, quad]);
        for (sum, [a, b, c, d]) in sums.iter_mut().zip(parts) {
            *sum = lanes.add_multiple(*sum, factor.re, [a, b, c, d]);
            *sum = lanes.add_multiple(*sum, factor.im, [-b, a, -d, c]);
        }
        bytemuck::cast(sums)
    }
}

/// Evaluates `$body` with `$T` naming the field of `$dtype`.
macro_rules! with_field {
    ($dtype:expr, $T:ident => $body:expr) => {
        if $dtype.is_complex() {
            type $T = $crate::types::Complex<f64>;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
}
pub(super) use with_field;

pub(super) fn is_finite<T: Field>(elements: &[T]) -> bool {
    bytemuck::cast_slice::<T, f64>(elements).iter().fold(true, |all, part| all & part.is_finite())
}

pub(super) fn not_finite() -> Error {
    Error::new(ErrorKind::Value, "the input holds NaN or an infinity")
}
