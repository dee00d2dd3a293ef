//! The reductions, and the dtypes that they take and give.

use crate::types::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reduction {
    pub(crate) kind: ReduceKind,
    pub(crate) skip_nan: bool,
}

/// `any` and `all` are `Max` and `Min` of `bool`; `count_nonzero` is its `Sum`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ReduceKind {
    Sum,
    Prod,
    Mean,
    Var(Ddof),
    Std(Ddof),
    /// The square root of the sum of squares, of `f64`. It skips nothing.
    #[cfg_attr(not(feature = "linalg"), allow(dead_code))]
    Norm,
    Min,
    Max,
    ArgMin,
    ArgMax,
}

/// What a variance subtracts from the count, kept as bits so that it can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ddof(u64);

impl Ddof {
    pub(crate) fn new(ddof: f64) -> Self {
        Self(ddof.to_bits())
    }

    pub(crate) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

impl Reduction {
    /// The dtype to which elements of `dtype` are cast before the reducer sees them.
    pub(crate) fn input(self, dtype: DType) -> DType {
        use ReduceKind::*;
        match self.kind {
            Prod | Var(_) | Std(_) | Norm => self.output(dtype),
            Sum | Mean | Min | Max | ArgMin | ArgMax => dtype,
        }
    }

    pub(crate) fn output(self, dtype: DType) -> DType {
        use ReduceKind::*;
        match self.kind {
            ArgMin | ArgMax => DType::I64,
            Min | Max => dtype,
            Norm => DType::F64,
            Var(_) | Std(_) if dtype.is_complex() => dtype.part(),
            _ if dtype.part().is_float() => dtype,
            Mean | Var(_) | Std(_) => DType::F64,
            Sum | Prod if dtype.is_unsigned() => DType::U64,
            Sum | Prod => DType::I64,
        }
    }
}
