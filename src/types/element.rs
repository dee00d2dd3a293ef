//! The Rust types that can be elements, and the bridge from a [`DType`] to them.

use std::fmt::{Debug, Display};

use super::{Complex, DType, Number};

/// A type that arrays can hold: `bool`, the integers of 8 to 64 bits, `f32`, `f64` and the
/// [`Complex`] of either.
pub trait Element:
    sealed::Sealed + Copy + Default + PartialEq + Debug + Display + Send + Sync + 'static
{
    /// This type at run time.
    const DTYPE: DType;
    /// The type of a sum or product: 64 bits for integers and `bool`, the type itself for floats.
    type Sum: Element;
    /// The type of a mean: `f64` for integers and `bool`, otherwise the type itself.
    type Float: Element;
    /// The type of a real part or an absolute value: the type itself, unless it is complex.
    type Real: Element;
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
type Real = $type;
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
    bool: Bool, i64, f64, Bool, |n| n.to_complex() != Complex::ZERO;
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

macro_rules! complex_elements {
    ($($part:ty: $dtype:ident),*) => {$(
        impl Element for Complex<$part> {
            const DTYPE: DType = DType::$dtype;
            type Sum = Self;
            type Float = Self;
            type Real = $part;
        }

        impl sealed::Sealed for Complex<$part> {
            fn to_number(self) -> Number {
                Number::Complex(Complex::new(self.re.into(), self.im.into()))
            }

            fn from_number(number: Number) -> Self {
                let Complex { re, im } = number.to_complex();
                Self::new(re as $part, im as $part)
            }
        }
    )*};
}

complex_elements!(f32: C64, f64: C128);

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, which must be real: see
/// [`DType::real_only`]. With `any` before it, it may be complex too.
macro_rules! with_element {
    (any $dtype:expr, $T:ident => $body:expr) => {
        $crate::types::with_element!(@arms $dtype, $T, $body,
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64,
            C64 $crate::types::Complex<f32>, C128 $crate::types::Complex<f64>)
    };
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
        )*
            #[allow(unreachable_patterns, reason = "some lists have every dtype")]
            complex => unreachable!("{complex} is refused earlier"),
        }
    };
}
pub(crate) use with_element;
