//! The elementwise operations. Operands of one operation share a dtype: promotion is the caller's.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::types::{DType, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MapOp {
    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `where`: a `bool`, then the values for true and for false.
    Select,
    /// NumPy's `astype`.
    Cast(DType),
    /// A float to a constant power within `±MAX_POWI`, by multiplication.
    Powi(i32),
    /// The parts of a complex number, and the number that has two parts. With a cast that only
    /// copies, these and closures are all that kernels do with complex numbers.
    Real,
    Imag,
    Complex,
    Closure(Closure),
}

/// The largest exponent that [`MapOp::Powi`] takes.
pub(crate) const MAX_POWI: i32 = 16;

/// NumPy's functions of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Negative,
    Abs,
    Sign,
    /// Bitwise for integers, logical for `bool`.
    Not,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, ties to even.
    Rint,
    IsNan,
    IsInf,
    IsFinite,
    SignBit,
    Sqrt,
    Cbrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
}

/// NumPy's functions of two arguments whose result has their dtype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// Rust's `/`: integers round toward zero.
    Div,
    /// Rust's `%` and NumPy's `fmod`: the sign is the dividend's.
    Rem,
    /// Python's `//`.
    FloorDiv,
    /// Python's `%`: the sign is the divisor's.
    FloorMod,
    Pow,
    /// Propagates NaN.
    Minimum,
    Maximum,
    /// Skips NaN.
    Fmin,
    Fmax,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Atan2,
    Hypot,
    CopySign,
}

/// Comparisons. `>` and `>=` are `Lt` and `Le` with the operands swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
}

/// Fills its second argument from equally long, aligned strips, one an operand.
pub(crate) type StripFn = dyn Fn(&[&[u8]], &mut [u8]) -> Result<()> + Send + Sync;

/// A user's function, or a check of values. Two are equal only if they are the same allocation.
#[derive(Clone)]
pub(crate) struct Closure {
    pub(crate) output: DType,
    pub(crate) function: Arc<StripFn>,
}

impl MapOp {
    /// The dtype of the result, or `None` where no kernel takes these operands.
    pub(crate) fn output(&self, inputs: &[DType]) -> Option<DType> {
        match (self, inputs) {
            (Self::Closure(closure), [_, ..]) => Some(closure.output),
            (Self::Real | Self::Imag, &[dtype]) if dtype.is_complex() => Some(dtype.part()),
            (Self::Complex, [DType::F32, DType::F32]) => Some(DType::C64),
            (Self::Complex, [DType::F64, DType::F64]) => Some(DType::C128),
            (&Self::Cast(target), &[dtype]) if target == dtype || target.is_complex() => {
                (target == dtype).then_some(target)
            }
            _ if inputs.iter().any(|dtype| dtype.is_complex()) => None,
            (Self::Unary(op), &[dtype]) => op.output(dtype),
            (Self::Binary(op), &[dtype, other]) if dtype == other => {
                op.takes(dtype).then_some(dtype)
            }
            (Self::Compare(_), &[dtype, other]) if dtype == other => Some(DType::Bool),
            (Self::Select, &[DType::Bool, dtype, other]) if dtype == other => Some(dtype),
            (Self::Cast(target), [_]) => Some(*target),
            (Self::Powi(_), &[dtype]) if dtype.is_float() => Some(dtype),
            _ => None,
        }
    }

    /// Whether an element costs many times more than an addition.
    pub(crate) fn is_costly(&self) -> bool {
        use Binary::*;
        match self {
            Self::Unary(op) => *op as u8 >= Unary::Cbrt as u8,
            Self::Binary(op) => matches!(op, Rem | FloorDiv | FloorMod | Pow | Atan2 | Hypot),
            Self::Closure(_) => true,
            Self::Compare(_) | Self::Select | Self::Cast(_) | Self::Powi(_) => false,
            Self::Real | Self::Imag | Self::Complex => false,
        }
    }
}

impl Unary {
    fn output(self, dtype: DType) -> Option<DType> {
        use Unary::*;
        match self {
            Negative | Sign => (dtype != DType::Bool).then_some(dtype),
            Abs => (dtype.is_float() || dtype.is_signed()).then_some(dtype),
            Not => (!dtype.is_float()).then_some(dtype),
            IsNan | IsInf | IsFinite | SignBit => dtype.is_float().then_some(DType::Bool),
            _ => dtype.is_float().then_some(dtype),
        }
    }
}

impl Binary {
    fn takes(self, dtype: DType) -> bool {
        use Binary::*;
        match self {
            Add | Sub | Mul | Div | Rem | FloorDiv | FloorMod | Pow => dtype != DType::Bool,
            Minimum | Maximum | Fmin | Fmax => true,
            And | Or | Xor => !dtype.is_float(),
            Shl | Shr => dtype.is_integer(),
            Atan2 | Hypot | CopySign => dtype.is_float(),
        }
    }
}

impl Compare {
    #[inline(always)]
    pub(crate) fn holds<T: Ord>(self, left: T, right: T) -> bool {
        match self {
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left < right,
            Self::Le => left <= right,
        }
    }
}

impl PartialEq for Closure {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}

impl Eq for Closure {}

impl Hash for Closure {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.function).cast::<()>().hash(state);
    }
}

impl std::fmt::Debug for Closure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("closure")
    }
}
