//! How stored numbers stand for the values that a user sees.

use crate::types::{DType, Value};

/// To unpack: cast to `reinterpret`, compare with each of `missing`, cast to `dtype`, multiply by
/// `scale`, add `offset`, and put NaN where a comparison held.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Packing {
    /// The integer dtype of the same width and the other sign, if `_Unsigned` asks for it.
    pub(crate) reinterpret: Option<DType>,
    /// In the dtype after `reinterpret`. None of them is NaN.
    pub(crate) missing: Vec<Value>,
    pub(crate) scale: Option<f64>,
    pub(crate) offset: Option<f64>,
    /// The dtype of the unpacked array: a float if there is a missing value, a scale or an offset.
    pub(crate) dtype: DType,
}

impl Packing {
    pub(crate) fn is_scaled(&self) -> bool {
        self.scale.is_some() || self.offset.is_some()
    }

    /// Leaves an array of `dtype` as it is.
    pub(crate) fn none(dtype: DType) -> Self {
        Self { reinterpret: None, missing: Vec::new(), scale: None, offset: None, dtype }
    }
}
