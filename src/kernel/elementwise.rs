//! The kernel of each elementwise operation and dtype.
//!
//! An element of a result depends on the operands' elements at its position and on the instruction
//! set, never on its neighbours, its position or the length of the strip.

mod cast;
pub(super) mod constant;
mod float;
mod integer;
mod math;
pub(super) mod merged;
mod ports;
mod sweep;

pub(super) use math::sin_cos;
pub(crate) use ports::Operand;
pub(super) use ports::{Kernel, MAX_PORTS, Place, Ports};
pub(super) use sweep::BLOCK_BYTES;
pub(crate) use sweep::SPLAT_LEN;

use super::map_op::{Compare, MapOp};
use crate::types::DType;
use sweep::{vector_kernel, with_bits, with_float, with_integer};

/// The kernel of `op`, which is no closure, whose last operand is of `dtype`.
///
/// That of [`MapOp::Powi`] takes the exponent as a second operand of the same dtype.
pub(super) fn kernel(op: &MapOp, dtype: DType) -> Kernel {
    match *op {
        MapOp::Unary(op) if dtype.is_float() => float::unary(op, dtype),
        MapOp::Unary(op) => integer::unary(op, dtype),
        MapOp::Binary(op) if dtype.is_float() => float::binary(op, dtype),
        MapOp::Binary(op) => integer::binary(op, dtype),
        MapOp::Compare(op) => compare(op, dtype),
        MapOp::Select => with_bits!(dtype, T => {
            vector_kernel!(|holds: u8, yes: T, no: T| if holds != 0 { yes } else { no })
        }),
        MapOp::Real => with_float!(dtype.part(), T => vector_kernel!(|z: [T; 2]| z[0])),
        MapOp::Imag => with_float!(dtype.part(), T => vector_kernel!(|z: [T; 2]| z[1])),
        MapOp::Complex => with_float!(dtype, T => vector_kernel!(|re: T, im: T| [re, im])),
        MapOp::Cast(_) if dtype.is_complex() => {
            with_float!(dtype.part(), T => vector_kernel!(|z: [T; 2]| z))
        }
        MapOp::Cast(target) => cast::kernel(dtype, target),
        MapOp::Powi(_) => math::powi(dtype),
        MapOp::Closure(_) => unreachable!("a closure has no kernel"),
    }
}

fn compare(op: Compare, dtype: DType) -> Kernel {
    fn equal<T: Copy + PartialEq, const WANTED: bool>() -> Kernel {
        vector_kernel!(|a: T, b: T| (a == b) == WANTED)
    }
    fn less<T: Copy + PartialOrd, const STRICT: bool>() -> Kernel {
        vector_kernel!(|a: T, b: T| if STRICT { a < b } else { a <= b })
    }
    match (op, dtype.is_float()) {
        (Compare::Eq, true) => with_float!(dtype, T => equal::<T, true>()),
        (Compare::Ne, true) => with_float!(dtype, T => equal::<T, false>()),
        (Compare::Lt, true) => with_float!(dtype, T => less::<T, true>()),
        (Compare::Le, true) => with_float!(dtype, T => less::<T, false>()),
        (Compare::Eq, false) => with_bits!(dtype, T => equal::<T, true>()),
        (Compare::Ne, false) => with_bits!(dtype, T => equal::<T, false>()),
        (Compare::Lt, false) => with_integer!(dtype, T => less::<T, true>()),
        (Compare::Le, false) => with_integer!(dtype, T => less::<T, false>()),
    }
}
