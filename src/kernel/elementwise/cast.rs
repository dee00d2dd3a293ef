//! Conversions between dtypes, as NumPy's `astype` makes them.

use std::slice;

use num_traits::{AsPrimitive, Float};

use super::Kernel;
use super::math::SHIFTER;
use super::sweep::{in_blocks, vector_kernel, with_bits, with_float, with_integer};
use crate::kernel::simd::Isa;
use crate::types::DType;

pub(super) fn kernel(source: DType, target: DType) -> Kernel {
    use DType::*;
    match (source, target) {
        _ if source == target => resize(source, target),
        (F32 | F64, Bool) => with_float!(source, T => vector_kernel!(|a: T| a != 0.0)),
        (_, Bool) => with_bits!(source, T => vector_kernel!(|a: T| a != 0)),
        (F32, F64) => convert::<f32, f64>(),
        (F64, F32) => convert::<f64, f32>(),
        (F32 | F64, _) => with_float!(source, S => with_bits!(target, T => truncate::<S, T>())),
        (_, F32 | F64) => with_integer!(source, S => with_float!(target, T => convert::<S, T>())),
        _ => resize(source, target),
    }
}

/// Copies, extends or cuts the bits. Only an extension depends on the sign.
fn resize(source: DType, target: DType) -> Kernel {
    fn extend<S: AsPrimitive<T>, U: AsPrimitive<T>, T: Copy + 'static>(source: DType) -> Kernel {
        if source.is_signed() { convert::<S, T>() } else { convert::<U, T>() }
    }
    match (source.size(), target.size()) {
        (1, 2) => extend::<i8, u8, u16>(source),
        (1, 4) => extend::<i8, u8, u32>(source),
        (1, 8) => extend::<i8, u8, u64>(source),
        (2, 4) => extend::<i16, u16, u32>(source),
        (2, 8) => extend::<i16, u16, u64>(source),
        (4, 8) => extend::<i32, u32, u64>(source),
        (2, 1) => convert::<u16, u8>(),
        (4, 1) => convert::<u32, u8>(),
        (4, 2) => convert::<u32, u16>(),
        (8, 1) => convert::<u64, u8>(),
        (8, 2) => convert::<u64, u16>(),
        (8, 4) => convert::<u64, u32>(),
        _ => with_bits!(source, T => convert::<T, T>()),
    }
}

fn convert<S: AsPrimitive<T>, T: Copy + 'static>() -> Kernel {
    vector_kernel!(|a: S| a.as_())
}

fn truncate<S: Float + AsPrimitive<f64> + Small, T: Copy + 'static>() -> Kernel
where
    u64: AsPrimitive<T>,
{
    // SAFETY: this closure is called only as a `Kernel`. No element is out of range where `small` runs.
    |isa, ports, len| unsafe {
        let operand = ports.get(0);
        let items = slice::from_raw_parts(operand.at(0), if operand.is_splat() { 1 } else { len });
        if are_small::<S>(isa, items) {
            in_blocks(isa, ports, len, |(a,): (S,)| (a.small() as u64).as_())
        } else {
            in_blocks(isa, ports, len, |(a,): (S,)| wrapped_whole_part(a.as_()).as_())
        }
    }
}

/// A float that one instruction converts, if its whole part fits 32 bits.
trait Small: Copy {
    const LIMIT: Self;

    /// # Safety
    /// The magnitude must be below [`LIMIT`](Self::LIMIT).
    unsafe fn small(self) -> i32;
}

macro_rules! small {
    ($($float:ty),+) => {$(
        impl Small for $float {
            const LIMIT: Self = (1u32 << 31) as Self;

            #[inline(always)]
            unsafe fn small(self) -> i32 {
                // SAFETY: the caller's promise.
                unsafe { self.to_int_unchecked() }
            }
        }
    )+};
}

small!(f32, f64);

#[inline(never)]
fn are_small<S: Float + Small>(isa: Isa, items: &[S]) -> bool {
    isa.run(
        #[inline(always)]
        || items.iter().fold(true, |all, item| all & (item.abs() < S::LIMIT)),
    )
}

/// The whole part of `value` modulo 2^64, or 0 for NaN and from 2^83 on. Unlike `as`, it wraps
/// and vectorises.
#[inline(always)]
fn wrapped_whole_part(value: f64) -> u64 {
    const WORD: f64 = (1u64 << 32) as f64;
    const LIMIT: f64 = (1u128 << 83) as f64;
    let whole = if value.abs() < LIMIT { value.trunc() } else { 0.0 };
    let high = whole / WORD + SHIFTER;
    let low = whole - (high - SHIFTER) * WORD + SHIFTER;
    (high.to_bits() << 32).wrapping_add(low.to_bits()).wrapping_sub(SHIFTER.to_bits())
}
