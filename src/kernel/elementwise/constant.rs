//! Integer divisions and shifts by a constant, which are much faster than by any operand.

use num_traits::{AsPrimitive, PrimInt, WrappingMul, WrappingSub};

use super::sweep::{in_blocks, singly, with_bits, with_type};
use super::{Kernel, Ports};
use crate::kernel::map_op::Binary;
use crate::kernel::simd::Isa;
use crate::types::Value;

/// How a dividend is read and its quotient rounded. Constant parameters cannot be enums.
const UNSIGNED: u8 = 0;
const FLOORED: u8 = 1;
const TRUNCATED: u8 = 2;

/// The kernel of `op` for a second operand that is a splat of `value`, if there is a special one.
pub(crate) fn kernel(op: Binary, value: Value) -> Option<Kernel> {
    use Binary::*;
    let dtype = value.dtype();
    let number = dtype.is_integer().then(|| value.number().to_i128())?;
    // Wider elements have instructions that shift each by its own count.
    let is_narrow_shift = dtype.size() <= 2 && (0..8 * dtype.size() as i128).contains(&number);
    Some(match op {
        Div | Rem | FloorDiv | FloorMod if number >= 2 => {
            with_bits!(dtype, T => match (op, dtype.is_signed()) {
                (Div | FloorDiv, false) => divide_as::<T, UNSIGNED, false> as Kernel,
                (_, false) => divide_as::<T, UNSIGNED, true>,
                (FloorDiv, _) => divide_as::<T, FLOORED, false>,
                (FloorMod, _) => divide_as::<T, FLOORED, true>,
                (Div, _) => divide_as::<T, TRUNCATED, false>,
                _ => divide_as::<T, TRUNCATED, true>,
            })
        }
        Shl if is_narrow_shift => {
            with_type!(dtype.size(), T => shift::<T, true> as Kernel, 1 => u8, _ => u16)
        }
        Shr if is_narrow_shift => with_type!(
            (dtype.size(), dtype.is_signed()), T => shift::<T, false> as Kernel,
            (1, true) => i8, (1, false) => u8, (_, true) => i16, _ => u16
        ),
        _ => return None,
    })
}

/// An unsigned integer.
trait Word: PrimInt + AsPrimitive<u128> + WrappingSub + WrappingMul {
    fn low_half(wide: u128) -> Self;
    fn high_product(self, other: Self) -> Self;
}

macro_rules! words {
    ($($word:ty: $double:ty),+) => {$(
        impl Word for $word {
            fn low_half(wide: u128) -> Self {
                wide as Self
            }

            #[inline(always)]
            fn high_product(self, other: Self) -> Self {
                ((self as $double * other as $double) >> Self::BITS) as Self
            }
        }
    )+};
}

words!(u8: u16, u16: u32, u32: u64, u64: u128);

/// # Safety
///
/// That of a [`Kernel`] whose second operand is a splat of 2 or more.
unsafe fn divide_as<T: Word, const MODE: u8, const REMAINDER: bool>(
    isa: Isa,
    ports: Ports<'_>,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { divide::<T, REMAINDER>(isa, ports, len, MODE) }
}

/// Granlund and Montgomery's multiplication by a reciprocal. A negative dividend is complemented
/// or negated before it, and its quotient after.
#[inline(never)]
unsafe fn divide<T: Word, const REMAINDER: bool>(isa: Isa, ports: Ports<'_>, len: usize, mode: u8) {
    // SAFETY: the caller's promise.
    let divisor = unsafe { *ports.get(1).at::<T>(0) };
    let (bits, wide): (u32, u128) = (8 * size_of::<T>() as u32, divisor.as_());
    let shift = (wide - 1).ilog2();
    let magic = T::low_half((((2 << shift) - wide) << bits) / wide + 1);
    let mask = |holds: bool| if holds { T::max_value() } else { T::zero() };
    let (flips, negates) = (mask(mode != UNSIGNED), mask(mode == TRUNCATED));
    let function = move |(a, _): (T, T)| {
        let bits = 8 * size_of::<T>() as u32;
        let flip = a.signed_shr(bits - 1) & flips;
        let carry = flip & negates;
        let magnitude = (a ^ flip).wrapping_sub(&carry);
        let high = magnitude.high_product(magic);
        let quotient = (high + ((magnitude - high) >> 1)).unsigned_shr(shift % bits);
        let quotient = (quotient ^ flip).wrapping_sub(&carry);
        if REMAINDER { a.wrapping_sub(&quotient.wrapping_mul(&divisor)) } else { quotient }
    };
    // SAFETY: the caller's promise.
    unsafe {
        // Vectors have no products of 128 bits.
        if const { size_of::<T>() == 8 } {
            singly(ports, len, function)
        } else {
            in_blocks(isa, ports, len, function)
        }
    }
}

/// # Safety
///
/// That of a [`Kernel`] whose second operand is a splat of less than the width.
unsafe fn shift<T: PrimInt + AsPrimitive<usize>, const LEFT: bool>(
    isa: Isa,
    ports: Ports<'_>,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let count: usize = (*ports.get(1).at::<T>(0)).as_();
        in_blocks(
            isa,
            ports,
            len,
            move |(a, _): (T, T)| if LEFT { a << count } else { a >> count },
        );
    }
}
