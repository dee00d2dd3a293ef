//! Element types known at run time, and NumPy's rules for combining them.

use std::fmt;

use super::{Error, ErrorKind, Origin, Result};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `bool`, one byte.
    Bool,
    /// `i8`.
    I8,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// [`Complex<f32>`](crate::Complex), NumPy's `complex64`.
    C64,
    /// [`Complex<f64>`](crate::Complex), NumPy's `complex128`.
    C128,
}

impl DType {
    /// Ordered so that the first to hold two others is their promotion.
    pub(crate) const ALL: [DType; 13] = {
        use DType::*;
        [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F32, F64, C64, C128]
    };

    /// All but the complex dtypes.
    #[cfg(test)]
    pub(crate) const REAL: [DType; 11] = *Self::ALL.first_chunk().unwrap();

    /// Bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
        }
    }

    /// NumPy's name, such as `float64`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "int8",
            Self::I16 => "int16",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::U8 => "uint8",
            Self::U16 => "uint16",
            Self::U32 => "uint32",
            Self::U64 => "uint64",
            Self::F32 => "float32",
            Self::F64 => "float64",
            Self::C64 => "complex64",
            Self::C128 => "complex128",
        }
    }

    /// The dtype with this NumPy name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is `complex64` or `complex128`.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    /// The dtype of a real part, which for a real dtype is itself. Its size is the alignment.
    pub const fn part(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }

    /// This dtype, or the error of an operation that has no meaning for complex numbers.
    pub(crate) fn real_only(self, at: Origin) -> Result<Self> {
        if self.is_complex() { Err(self.refusal(at)) } else { Ok(self) }
    }

    /// That error, for a complex dtype.
    pub(crate) fn refusal(self, at: Origin) -> Error {
        let cause = format!("not defined for {self}; take `abs`, `real` or `imag` first");
        at.error(ErrorKind::DType, cause)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an unsigned integer.
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether every value of `other` converts to this type exactly.
    pub fn holds(self, other: Self) -> bool {
        if self.is_complex() || other.is_complex() {
            return self.is_complex() && self.part().holds(other.part());
        }
        let wider = self.size() > other.size();
        self == other
            || other == Self::Bool
            || wider && (self.is_float() || other.is_unsigned())
            || wider && self.is_signed() && other.is_signed()
    }

    /// The dtype in which NumPy combines arrays of these two.
    ///
    /// ```
    /// use ndtile::DType;
    /// assert_eq!(DType::U8.promote(DType::I8), DType::I16);
    /// assert_eq!(DType::I32.promote(DType::F32), DType::F64);
    /// ```
    pub fn promote(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        let holds_both = |dtype: &Self| dtype.holds(self) && dtype.holds(other);
        let widest = if self.is_complex() || other.is_complex() { Self::C128 } else { Self::F64 };
        Self::ALL.into_iter().find(holds_both).unwrap_or(widest)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
