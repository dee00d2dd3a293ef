//! The Rust types that can be elements, and the bridge from a [`DType`] to them.

use std::fmt::{Debug, Display};

use super::{DType, Number};

/// A type that arrays can hold: `bool`, the integers of 8 to 64 bits, `f32` and `f64`.
pub trait Element:
    sealed::Sealed + Copy + Default + PartialOrd + Debug + Display + Send + Sync + 'static
{
    /// This type at run time.
    const DTYPE: DType;
    /// The type of a sum or product: 64 bits for integers and `bool`, the type itself for floats.
    type Sum: Element;
    /// The type of a mean or variance: `f32` for `f32`, otherwise `f64`.
    type Float: Element;
}

mod sealed {
    use super::Number;

    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {
        fn to_number(self) -> Number;
        /// Converts as `as` does, except that floats wrap into narrow integers as in NumPy.
        fn from_number(number: Number) -> Self;
    }
}

macro_rules! elements {
    ($($type:ty: $dtype:ident, $sum:ty, $float:ty, $kind:ident, |$n:ident| $convert:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            type Sum = $sum;
            type Float = $float;
        }

        impl sealed::Sealed for $type {
            fn to_number(self) -> Number {
                Number::$kind(self.into())
            }

            fn from_number($n: Number) -> Self {
                $convert
            }
        }
    )*};
}

elements! {
    bool: Bool, i64, f64, Bool, |n| n.to_f64() != 0.0;
    i8: I8, i64, f64, Int, |n| n.to_i128() as i8;
    i16: I16, i64, f64, Int, |n| n.to_i128() as i16;
    i32: I32, i64, f64, Int, |n| n.to_i128() as i32;
    i64: I64, i64, f64, Int, |n| n.to_i128() as i64;
    u8: U8, u64, f64, Int, |n| n.to_i128() as u8;
    u16: U16, u64, f64, Int, |n| n.to_i128() as u16;
    u32: U32, u64, f64, Int, |n| n.to_i128() as u32;
    u64: U64, u64, f64, Int, |n| n.to_i128() as u64;
    f32: F32, f32, f32, Float, |n| n.to_f64() as f32;
    f64: F64, f64, f64, Float, |n| n.to_f64();
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::types::with_element!(@arms $dtype, $T, $body,
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {$(
            $crate::types::DType::$variant => {
                type $T = $type;
                $body
            }
        )*}
    };
}
pub(crate) use with_element;
