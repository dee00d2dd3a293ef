//! Arrays whose elements follow from their position alone.

use crate::types::{DType, Value};

/// Each element is a function of its row-major position in the generated array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Generator {
    /// The position itself, as `i64`.
    Position,
    /// Floats in `[0, 1)`.
    Uniform { seed: u64, dtype: DType },
    /// Floats of mean 0 and variance 1.
    Normal { seed: u64, dtype: DType },
    /// Integers from `low` to `low + last`, both included, of the dtype of `low`.
    Integers { seed: u64, low: Value, last: u64 },
}

impl Generator {
    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::Position => DType::I64,
            Self::Uniform { dtype, .. } | Self::Normal { dtype, .. } => dtype,
            Self::Integers { low, .. } => low.dtype(),
        }
    }
}
