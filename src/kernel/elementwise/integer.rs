//! Kernels on integers and `bool`. Arithmetic wraps, and division by zero gives 0.
//!
//! Signed and unsigned types share a kernel wherever the bits agree, and `bool` uses that of `u8`.

use num_traits::{PrimInt, WrappingMul};

use super::Kernel;
use super::sweep::{scalar_kernel, vector_kernel, with_bits, with_integer, with_signed, with_type};
use crate::kernel::map_op::{Binary, Unary};
use crate::types::DType;

/// Names the 64-bit type with the sign of `$dtype`.
macro_rules! with_wide {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype.is_signed(), $T => $body, true => i64, false => u64)
    };
}

pub(super) fn unary(op: Unary, dtype: DType) -> Kernel {
    match op {
        Unary::Negative => with_bits!(dtype, T => vector_kernel!(|a: T| a.wrapping_neg())),
        Unary::Abs => with_signed!(dtype, T => vector_kernel!(|a: T| a.wrapping_abs())),
        Unary::Sign if dtype.is_signed() => {
            with_signed!(dtype, T => vector_kernel!(|a: T| a.clamp(-1, 1)))
        }
        Unary::Sign => with_bits!(dtype, T => vector_kernel!(|a: T| a.min(1))),
        Unary::Not if dtype == DType::Bool => vector_kernel!(|a: u8| a ^ 1),
        Unary::Not => with_bits!(dtype, T => vector_kernel!(|a: T| !a)),
        _ => unreachable!("{op:?} does not take {dtype}"),
    }
}

pub(super) fn binary(op: Binary, dtype: DType) -> Kernel {
    use Binary::*;
    match op {
        Add => with_bits!(dtype, T => vector_kernel!(|a: T, b: T| a.wrapping_add(b))),
        Sub => with_bits!(dtype, T => vector_kernel!(|a: T, b: T| a.wrapping_sub(b))),
        Mul => with_bits!(dtype, T => vector_kernel!(|a: T, b: T| a.wrapping_mul(b))),
        And => with_bits!(dtype, T => vector_kernel!(|a: T, b: T| a & b)),
        Or => with_bits!(dtype, T => vector_kernel!(|a: T, b: T| a | b)),
        Xor => with_bits!(dtype, T => vector_kernel!(|a: T, b: T| a ^ b)),
        Minimum | Fmin => with_integer!(dtype, T => vector_kernel!(|a: T, b: T| a.min(b))),
        Maximum | Fmax => with_integer!(dtype, T => vector_kernel!(|a: T, b: T| a.max(b))),
        // Read as unsigned, a negative count is beyond the width too.
        Shl => with_bits!(dtype, T => {
            vector_kernel!(|a: T, count: T| if count < T::BITS as T { a << count } else { 0 })
        }),
        Shr if dtype.is_signed() => with_bits!(dtype, T => {
            vector_kernel!(|a: T, count: T| a.cast_signed() >> count.min(T::BITS as T - 1))
        }),
        Shr => with_bits!(dtype, T => {
            vector_kernel!(|a: T, count: T| if count < T::BITS as T { a >> count } else { 0 })
        }),
        Div | Rem | FloorDiv | FloorMod if dtype.size() < 8 => narrow_division(op, dtype),
        FloorDiv if dtype.is_signed() => scalar_kernel!(|a: i64, b: i64| {
            if b == 0 { 0 } else { a.wrapping_div(b) - i64::from(rounded_up(a.wrapping_rem(b), b)) }
        }),
        FloorMod if dtype.is_signed() => scalar_kernel!(|a: i64, b: i64| {
            let remainder = a.checked_rem(b).unwrap_or(0);
            if rounded_up(remainder, b) { remainder + b } else { remainder }
        }),
        Div | FloorDiv => with_wide!(dtype, T => {
            scalar_kernel!(|a: T, b: T| if b == 0 { 0 } else { a.wrapping_div(b) })
        }),
        Rem | FloorMod => with_wide!(dtype, T => {
            scalar_kernel!(|a: T, b: T| a.checked_rem(b).unwrap_or(0))
        }),
        Pow => with_bits!(dtype, T => scalar_kernel!(|a: T, b: T| wrapping_power(a, b))),
        Atan2 | Hypot | CopySign => unreachable!("{op:?} does not take {dtype}"),
    }
}

/// Divides integers of up to 32 bits as floats, which vectorises. A float with half as many bits
/// again never rounds a quotient to the next whole number.
fn narrow_division(op: Binary, dtype: DType) -> Kernel {
    macro_rules! kernels {
        ($T:ty, $F:ty, $round:ident) => {{
            // Adding this leaves a whole number in the low bits.
            const SHIFTER: $F = (3u64 << (<$F>::MANTISSA_DIGITS - 2)) as $F;
            #[inline(always)]
            fn quotient(a: $T, b: $T) -> $T {
                ((<$F>::from(a) / <$F>::from(b)).$round() + SHIFTER).to_bits() as $T
            }
            match op {
                Binary::Div | Binary::FloorDiv => vector_kernel!(|a: $T, b: $T| quotient(a, b) & <$T>::from(b != 0).wrapping_neg()),
                _ => vector_kernel!(|a: $T, b: $T| a.wrapping_sub(quotient(a, b).wrapping_mul(b)) & <$T>::from(b != 0).wrapping_neg()),
            }
        }};
    }
    match (dtype, matches!(op, Binary::Div | Binary::Rem)) {
        (DType::I8, true) => kernels!(i8, f32, trunc),
        (DType::I8, false) => kernels!(i8, f32, floor),
        (DType::I16, true) => kernels!(i16, f32, trunc),
        (DType::I16, false) => kernels!(i16, f32, floor),
        (DType::I32, true) => kernels!(i32, f64, trunc),
        (DType::I32, false) => kernels!(i32, f64, floor),
        (DType::U8, _) => kernels!(u8, f32, floor),
        (DType::U16, _) => kernels!(u16, f32, floor),
        _ => kernels!(u32, f64, floor),
    }
}

/// Whether the truncating division that left `remainder` came out above the exact quotient.
fn rounded_up(remainder: i64, divisor: i64) -> bool {
    (remainder != 0) & ((remainder ^ divisor) < 0)
}

fn wrapping_power<T: PrimInt + WrappingMul>(mut base: T, mut exponent: T) -> T {
    let mut power = T::one();
    while !exponent.is_zero() {
        if exponent & T::one() == T::one() {
            power = power.wrapping_mul(&base);
        }
        base = base.wrapping_mul(&base);
        exponent = exponent >> 1;
    }
    power
}
