//! Kernels on floats that need no approximation.

use super::sweep::{vector_kernel, with_float};
use super::{Kernel, math};
use crate::kernel::map_op::{Binary, Unary};
use crate::types::DType;

pub(super) fn unary(op: Unary, dtype: DType) -> Kernel {
    use Unary::*;
    with_float!(dtype, T => match op {
        Negative => vector_kernel!(|a: T| -a),
        Abs => vector_kernel!(|a: T| a.abs()),
        // Adding zero keeps a NaN and clears the sign of a zero, as NumPy does.
        Sign => vector_kernel!(|a: T| if a.abs() > 0.0 { T::copysign(1.0, a) } else { a + 0.0 }),
        Floor => vector_kernel!(|a: T| a.floor()),
        Ceil => vector_kernel!(|a: T| a.ceil()),
        Trunc => vector_kernel!(|a: T| a.trunc()),
        Rint => vector_kernel!(|a: T| a.round_ties_even()),
        IsNan => vector_kernel!(|a: T| a.is_nan()),
        IsInf => vector_kernel!(|a: T| a.is_infinite()),
        IsFinite => vector_kernel!(|a: T| a.is_finite()),
        SignBit => vector_kernel!(|a: T| a.is_sign_negative()),
        Sqrt => vector_kernel!(|a: T| a.sqrt()),
        _ => math::unary(op, dtype),
    })
}

pub(super) fn binary(op: Binary, dtype: DType) -> Kernel {
    use Binary::*;
    with_float!(dtype, T => match op {
        Add => vector_kernel!(|a: T, b: T| a + b),
        Sub => vector_kernel!(|a: T, b: T| a - b),
        Mul => vector_kernel!(|a: T, b: T| a * b),
        Div => vector_kernel!(|a: T, b: T| a / b),
        Minimum => vector_kernel!(|a: T, b: T| if (a < b) | a.is_nan() { a } else { b }),
        Maximum => vector_kernel!(|a: T, b: T| if (a > b) | a.is_nan() { a } else { b }),
        Fmin => vector_kernel!(|a: T, b: T| if (a < b) | b.is_nan() { a } else { b }),
        Fmax => vector_kernel!(|a: T, b: T| if (a > b) | b.is_nan() { a } else { b }),
        CopySign => vector_kernel!(|a: T, b: T| a.copysign(b)),
        Rem | FloorDiv | FloorMod => math::division(op, dtype),
        Pow => math::pow(dtype),
        Atan2 => math::atan2(dtype),
        Hypot => math::hypot(dtype),
        And | Or | Xor | Shl | Shr => unreachable!("{op:?} does not take {dtype}"),
    })
}
