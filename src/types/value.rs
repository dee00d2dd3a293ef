//! Single numbers: without a dtype, as Python has them, and with one.

use std::fmt;

use super::{Complex, DType, Element, with_element};

/// A number that has no width yet, like a Python literal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A truth value.
    Bool(bool),
    /// A whole number.
    Int(i128),
    /// A floating-point number.
    Float(f64),
    /// A complex number.
    Complex(Complex<f64>),
}

impl Number {
    pub(crate) fn of<T: Element>(element: T) -> Self {
        element.to_number()
    }

    /// Converts, wrapping or rounding what does not fit.
    pub(crate) fn to<T: Element>(self) -> T {
        T::from_number(self)
    }

    pub(crate) fn to_complex(self) -> Complex<f64> {
        match self {
            Self::Complex(value) => value,
            real => real.to_f64().into(),
        }
    }

    /// Of a complex number, the real part.
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => u8::from(value).into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
            Self::Complex(value) => value.re,
        }
    }

    pub(crate) fn to_i128(self) -> i128 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
            Self::Complex(value) => value.re as i128,
        }
    }
}

impl<T: Element> From<T> for Number {
    fn from(element: T) -> Self {
        Self::of(element)
    }
}

macro_rules! from_other_integers {
    ($($type:ty)*) => {$(
        impl From<$type> for Number {
            fn from(value: $type) -> Self {
                Self::Int(value as i128)
            }
        }
    )*};
}

from_other_integers!(isize usize i128);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Complex(Complex { re, im }) => write!(f, "({re:?}{im:+?}j)"),
        }
    }
}

/// One element of a run-time dtype. Equality is by bits, so `0.0` and `-0.0` differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    dtype: DType,
    bytes: [u8; 16],
}

impl Value {
    pub(crate) fn of<T: Element>(element: T) -> Self {
        Self::from_bytes(T::DTYPE, bytemuck::bytes_of(&element))
    }

    /// Converts `number` to `dtype`, wrapping or rounding what does not fit.
    pub(crate) fn new(number: Number, dtype: DType) -> Self {
        with_element!(any dtype, T => Self::of(number.to::<T>()))
    }

    /// Reads one element in native byte order from the front of `source`.
    pub(crate) fn from_bytes(dtype: DType, source: &[u8]) -> Self {
        let mut bytes = [0; 16];
        bytes[..dtype.size()].copy_from_slice(&source[..dtype.size()]);
        if dtype == DType::Bool {
            bytes[0] = bytes[0].min(1);
        }
        Self { dtype, bytes }
    }

    /// This value as `dtype`, if that holds it with no rounding or wrapping.
    pub(crate) fn exactly(self, dtype: DType) -> Option<Self> {
        let converted = Self::new(self.number(), dtype);
        let (before, after) = (self.number(), converted.number());
        (before.to_complex() == after.to_complex() && before.to_i128() == after.to_i128())
            .then_some(converted)
    }

    pub(crate) fn dtype(self) -> DType {
        self.dtype
    }

    /// The element in native byte order.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.dtype.size()]
    }

    pub(crate) fn number(self) -> Number {
        with_element!(any self.dtype, T => Number::of(bytemuck::checked::pod_read_unaligned::<T>(self.bytes())))
    }
}
