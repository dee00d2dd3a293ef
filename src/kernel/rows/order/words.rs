//! Numbers, booleans and times as unsigned words that ascend in the order asked for.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};

use super::SortKey;
use crate::kernel::rows::layout::{elements, storage};
use crate::types::DType;

const SIGN: u64 = 1 << 63;

/// A word is worked out when it is needed, so a column of 64 bits is not copied.
#[derive(Clone)]
pub(super) struct Words {
    bits: ScalarBuffer<u64>,
    flip: u64,
    /// The word of NaN, if the bits are those of floats.
    nan: Option<u64>,
}

impl Words {
    /// Of a column with no dictionary, if its values fit in a word.
    pub(super) fn new(column: &ArrayRef, how: SortKey) -> Option<Self> {
        fn widen<T: ArrowNativeType>(
            column: &ArrayRef,
            to: impl Fn(T) -> u64,
        ) -> ScalarBuffer<u64> {
            elements::<T>(column).iter().map(|&value| to(value)).collect()
        }
        let dtype = storage(column.data_type())?;
        let bits = match dtype {
            DType::Bool | DType::U8 => widen(column, |it: u8| it.into()),
            DType::U16 => widen(column, |it: u16| it.into()),
            DType::U32 => widen(column, |it: u32| it.into()),
            DType::I8 => widen(column, |it: i8| it as u64),
            DType::I16 => widen(column, |it: i16| it as u64),
            DType::I32 => widen(column, |it: i32| it as u64),
            DType::F32 => widen(column, |it: f32| f64::from(it).to_bits()),
            DType::I64 | DType::U64 | DType::F64 => elements(column),
            DType::C64 | DType::C128 => return None,
        };
        let is_signed = matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
        let flip = if how.descending { u64::MAX } else { 0 } ^ if is_signed { SIGN } else { 0 };
        let nan = if how.nulls_first { 0 } else { u64::MAX };
        Some(Self { bits, flip, nan: column.data_type().is_floating().then_some(nan) })
    }

    pub(super) fn ascending(bits: ScalarBuffer<u64>) -> Self {
        Self { bits, flip: 0, nan: None }
    }

    #[inline(always)]
    pub(super) fn get(&self, row: usize) -> u64 {
        let Some(nan) = self.nan else { return self.bits[row] ^ self.flip };
        // Adding zero turns -0.0 into 0.0.
        let value = f64::from_bits(self.bits[row]) + 0.0;
        let word = value.to_bits() ^ ((value.to_bits() as i64 >> 63) as u64 | SIGN) ^ self.flip;
        if value.is_nan() { nan } else { word }
    }
}
