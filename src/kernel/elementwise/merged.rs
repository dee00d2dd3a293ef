//! Kernels that do two or three float operations in one loop, to save stores and loads.
//!
//! Each operation still rounds, in the order written, so merging changes no bit of a result.

use num_traits::Float;

use super::Kernel;
use super::sweep::{vector_kernel, with_float};
use crate::kernel::map_op::{Binary, Compare};
use crate::types::DType;

/// An operation that merges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
}

/// An operation on the result so far and one more operand.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) op: Arithmetic,
    /// Whether the result so far is the right operand.
    pub(crate) swapped: bool,
}

impl Arithmetic {
    pub(crate) fn of(op: Binary) -> Option<Self> {
        match op {
            Binary::Add => Some(Self::Add),
            Binary::Sub => Some(Self::Sub),
            Binary::Mul => Some(Self::Mul),
            _ => None,
        }
    }
}

// Constant parameters cannot be enums.
const ADD: u8 = 0;
const SUB: u8 = 1;
const MUL: u8 = 2;
const SWAPPED_SUB: u8 = 3;

#[inline(always)]
fn apply<T: Float, const OP: u8>(a: T, b: T) -> T {
    match OP {
        ADD => a + b,
        SUB => a - b,
        MUL => a * b,
        _ => b - a,
    }
}

/// Evaluates `$body` with `$OP` as the constant for an [`Arithmetic`].
macro_rules! with_op {
    ($op:expr, $OP:ident => $body:expr) => {
        match $op {
            Arithmetic::Add => with_op!(@bind ADD, $OP => $body),
            Arithmetic::Sub => with_op!(@bind SUB, $OP => $body),
            Arithmetic::Mul => with_op!(@bind MUL, $OP => $body),
        }
    };
    (@bind $value:ident, $OP:ident => $body:expr) => {{
        const $OP: u8 = $value;
        $body
    }};
}

/// Evaluates `$body` with `$OP` as the constant for a [`Link`].
macro_rules! with_link {
    ($link:expr, $OP:ident => $body:expr) => {
        if $link.swapped && $link.op == Arithmetic::Sub {
            with_op!(@bind SWAPPED_SUB, $OP => $body)
        } else {
            with_op!($link.op, $OP => $body)
        }
    };
}

/// `(a first b) second c`.
pub(crate) fn pair(dtype: DType, first: Arithmetic, second: Link) -> Kernel {
    fn kernel<T: Float, const P: u8, const Q: u8>() -> Kernel {
        vector_kernel!(|a: T, b: T, c: T| apply::<T, Q>(apply::<T, P>(a, b), c))
    }
    with_float!(dtype, T => with_op!(first, P => with_link!(second, Q => kernel::<T, P, Q>())))
}

/// `((a first b) second c) third d`.
pub(crate) fn chain(dtype: DType, first: Arithmetic, second: Link, third: Link) -> Kernel {
    fn kernel<T: Float, const P: u8, const Q: u8, const R: u8>() -> Kernel {
        vector_kernel!(|a: T, b: T, c: T, d: T| {
            apply::<T, R>(apply::<T, Q>(apply::<T, P>(a, b), c), d)
        })
    }
    with_float!(dtype, T => with_op!(first, P => with_link!(second, Q => {
        with_link!(third, R => kernel::<T, P, Q, R>())
    })))
}

/// `(a left b) root (c right d)`.
pub(crate) fn tree(dtype: DType, left: Arithmetic, root: Arithmetic, right: Arithmetic) -> Kernel {
    fn kernel<T: Float, const P: u8, const Q: u8, const R: u8>() -> Kernel {
        vector_kernel!(|a: T, b: T, c: T, d: T| {
            apply::<T, Q>(apply::<T, P>(a, b), apply::<T, R>(c, d))
        })
    }
    with_float!(dtype, T => with_op!(left, P => with_op!(root, Q => {
        with_op!(right, R => kernel::<T, P, Q, R>())
    })))
}

/// `if a op b { yes } else { no }`.
pub(crate) fn compare_select(dtype: DType, op: Compare) -> Kernel {
    with_float!(dtype, T => match op {
        Compare::Eq => vector_kernel!(|a: T, b: T, yes: T, no: T| if a == b { yes } else { no }),
        Compare::Ne => vector_kernel!(|a: T, b: T, yes: T, no: T| if a != b { yes } else { no }),
        Compare::Lt => vector_kernel!(|a: T, b: T, yes: T, no: T| if a < b { yes } else { no }),
        Compare::Le => vector_kernel!(|a: T, b: T, yes: T, no: T| if a <= b { yes } else { no }),
    })
}
