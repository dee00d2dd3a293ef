//! The loop that makes a kernel of a function on vectors, and the pieces such functions share.
//!
//! The end of a strip goes through the same vector function, padded, so position never matters.

use fearless_simd::prelude::*;
use num_traits::{AsPrimitive, Float, One, Zero};

use crate::kernel::elementwise::{Operand, Ports};

/// The kernel on `$T` of a vector function on `$V`, a type that may name the level `S`. The
/// function gives its results and the lanes of which it is unsure; `$scalar` does those in `f64`.
macro_rules! math_kernel {
    (
        $T:ty, $V:ty,
        |$args:pat_param| [$($scalar:expr),+],
        |$simd:pat_param, [$($x:ident),+]| $vector:expr
    ) => {{
        use $crate::kernel::elementwise::math::lanes::{in_vectors, singly};
        use $crate::kernel::elementwise::{Kernel, Ports};
        use $crate::kernel::simd::Isa;

        const OPERANDS: usize = [$(stringify!($x)),+].len();
        const RESULTS: usize = [$(stringify!($scalar)),+].len();

        unsafe fn kernel(isa: Isa, ports: Ports<'_>, len: usize) {
            let scalar = |$args: [f64; OPERANDS]| [$($scalar),+];
            // SAFETY: every arm has the contract of a `Kernel`.
            unsafe {
                match isa {
                    #[cfg(target_arch = "x86_64")]
                    Isa::Avx512(simd) => vectors(simd, ports, len, scalar),
                    #[cfg(target_arch = "x86_64")]
                    Isa::Avx2(simd) => vectors(simd, ports, len, scalar),
                    Isa::Baseline => {
                        #[cfg(target_arch = "aarch64")]
                        if let Some(simd) = fearless_simd::Level::baseline().as_neon() {
                            return vectors(simd, ports, len, scalar);
                        }
                        singly::<$T, _, _>(ports, len, scalar);
                    }
                }
            }
        }

        #[inline(always)]
        unsafe fn vectors<S: Simd>(
            simd: S,
            ports: Ports<'_>,
            len: usize,
            scalar: fn([f64; OPERANDS]) -> [f64; RESULTS],
        ) {
            // SAFETY: the caller's promise.
            unsafe {
                in_vectors::<S, $T, $V, _, _>(
                    simd,
                    ports,
                    len,
                    scalar,
                    #[inline(always)]
                    |$simd: S, [$($x),+]: [$V; OPERANDS]| $vector,
                );
            }
        }

        kernel as Kernel
    }};
}
pub(super) use math_kernel;

/// Applies `scalar` to one position at a time.
///
/// # Safety
///
/// That of a [`Kernel`](crate::kernel::elementwise::Kernel) with `N` operands and `M` results.
pub(super) unsafe fn singly<T: AsPrimitive<f64>, const N: usize, const M: usize>(
    ports: Ports<'_>,
    len: usize,
    scalar: fn([f64; N]) -> [f64; M],
) where
    f64: AsPrimitive<T>,
{
    for index in 0..len {
        // SAFETY: each port has `len` positions.
        unsafe {
            let values =
                scalar(std::array::from_fn(|port| (*ports.get(port).at::<T>(index)).as_()));
            for (port, value) in (N..).zip(values) {
                *ports.get(port).at::<T>(index) = value.as_();
            }
        }
    }
}

/// The most lanes in a vector: `f32` under AVX-512.
const MAX_LANES: usize = 16;

/// Applies `vector` to a vector of positions at a time, and `scalar` where that is unsure.
///
/// # Safety
///
/// That of a [`Kernel`](crate::kernel::elementwise::Kernel) with `N` operands and `M` results.
#[inline(always)]
pub(super) unsafe fn in_vectors<S, T, V, const N: usize, const M: usize>(
    simd: S,
    ports: Ports<'_>,
    len: usize,
    scalar: fn([f64; N]) -> [f64; M],
    vector: impl Fn(S, [V; N]) -> ([V; M], V::Mask),
) where
    S: Simd,
    T: AsPrimitive<V::Element> + AsPrimitive<f64> + One,
    V: SimdFloat<S, Element: AsPrimitive<T>>,
    f64: AsPrimitive<T>,
{
    const { assert!(V::LEN <= MAX_LANES) };
    // SAFETY: the caller's promise.
    let operands: [Operand; N] = std::array::from_fn(|port| unsafe { ports.get(port) });
    // SAFETY: the caller's promise.
    let results: [*mut T; M] = std::array::from_fn(|port| unsafe { ports.get(N + port) }.at(0));
    let whole = len - len % V::LEN;
    // SAFETY: each port has `len` positions.
    unsafe { whole_vectors(simd, operands, results, whole, scalar, &vector) };
    if whole == len {
        return;
    }
    let (mut padded, mut rest) = ([[T::one(); MAX_LANES]; N], [[T::one(); MAX_LANES]; M]);
    // SAFETY: each port has `len` positions, and each buffer a whole vector.
    unsafe {
        for (buffer, operand) in padded.iter_mut().zip(operands) {
            operand.at::<T>(whole).copy_to_nonoverlapping(buffer.as_mut_ptr(), len - whole);
        }
        let operands = padded.each_ref().map(|buffer| Operand::strip(buffer.as_ptr().cast()));
        let buffers = rest.each_mut().map(|buffer| buffer.as_mut_ptr());
        whole_vectors(simd, operands, buffers, V::LEN, scalar, &vector);
        for (buffer, result) in rest.iter().zip(results) {
            result.add(whole).copy_from_nonoverlapping(buffer.as_ptr(), len - whole);
        }
    }
}

/// # Safety
///
/// Each operand and result has `len` positions, a multiple of the lanes.
#[inline(never)]
unsafe fn whole_vectors<S, T, V, const N: usize, const M: usize>(
    simd: S,
    operands: [Operand; N],
    results: [*mut T; M],
    len: usize,
    scalar: fn([f64; N]) -> [f64; M],
    vector: &impl Fn(S, [V; N]) -> ([V; M], V::Mask),
) where
    S: Simd,
    T: AsPrimitive<V::Element> + AsPrimitive<f64>,
    V: SimdFloat<S, Element: AsPrimitive<T>>,
    f64: AsPrimitive<T>,
{
    let mut start = 0;
    while start < len {
        // The vector loop leaves at an unsure lane, so that it holds no call to spill around.
        let mut inputs = [V::splat(simd, Default::default()); N];
        let mut unsure = 0;
        simd.vectorize(
            #[inline(always)]
            || {
                let (operands, results, len, mut next) = (operands, results, len, start);
                while next < len {
                    let mut x = [V::splat(simd, Default::default()); N];
                    for port in 0..N {
                        let first = operands[port].at::<T>(next);
                        // SAFETY: the operand has a whole vector here.
                        x[port] = V::from_fn(simd, |lane| unsafe { *first.add(lane) }.as_());
                    }
                    let (y, doubt) = vector(simd, x);
                    for (result, y) in results.iter().zip(&y) {
                        for lane in 0..V::LEN {
                            // SAFETY: the result has a whole vector here.
                            unsafe { *result.add(next + lane) = y[lane].as_() };
                        }
                    }
                    next += V::LEN;
                    if doubt.any_true() {
                        (inputs, unsure) = (x, doubt.to_bitmask());
                        break;
                    }
                }
                start = next;
            },
        );
        while unsure != 0 {
            let lane = unsure.trailing_zeros() as usize;
            let values = scalar(inputs.map(|x| AsPrimitive::<f64>::as_(x[lane].as_())));
            for (result, value) in results.iter().zip(values) {
                // SAFETY: this is a lane of the vector just written.
                unsafe { *result.add(start - V::LEN + lane) = value.as_() };
            }
            unsure &= unsure - 1;
        }
    }
}

#[inline(always)]
pub(super) fn nowhere<S: Simd, V: SimdFloat<S>>(x: V) -> V::Mask {
    V::Mask::splat(x.token(), false)
}

/// The lanes of greater magnitude than `limit`. NaN is not among them.
#[inline(always)]
pub(super) fn above<S: Simd, V: SimdFloat<S>>(x: V, limit: V::Element) -> V::Mask {
    x.abs().simd_gt(limit)
}

/// The lanes of smaller magnitude than `limit`. NaN is not among them.
#[inline(always)]
pub(super) fn below<S: Simd, V: SimdFloat<S>>(x: V, limit: V::Element) -> V::Mask {
    x.abs().simd_lt(limit)
}

/// The lanes above `limit` or below its reciprocal, except zeros.
#[inline(always)]
pub(super) fn extreme<S: Simd, V: SimdFloat<S, Element: Float>>(
    x: V,
    limit: V::Element,
) -> V::Mask {
    above(x, limit) | below(x, Float::recip(limit)) & above(x, Zero::zero())
}

/// Completes an increasing odd function of slope 1 at zero, given the `magnitude` of its result.
#[inline(always)]
pub(super) fn odd<S: Simd, V: SimdFloat<S, Element = f64>>(x: V, magnitude: V) -> V {
    // Below this the cubic term is under half an ULP. Above it, cancellation leaves 25 bits.
    const LINEAR: f64 = 1.2e-8;
    below(x, LINEAR).select(x, magnitude.copysign(x))
}

/// The polynomial with these coefficients, lowest first.
#[inline(always)]
pub(super) fn polynomial<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
    x: V,
    coefficients: [f64; N],
) -> V {
    let mut sum = V::splat(x.token(), coefficients[N - 1]);
    for degree in (0..N - 1).rev() {
        sum = sum.mul_add_precise(x, coefficients[degree]);
    }
    sum
}
