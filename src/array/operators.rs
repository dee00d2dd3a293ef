//! Rust's operators, for every pairing of arrays, references, scalars and plain numbers.

use std::ops;

use super::typed::sealed::Face;
use super::{BitElement, DynArray, IntegerElement, LazyArray, NumericElement, Operand, Scalar};
use crate::kernel::map_op::{Binary, Unary};
use crate::types::{Complex, Origin};

/// A row names the operator, the element types that have it, and what it does on typed arrays,
/// then on dynamic ones.
macro_rules! binary_operators {
    (|$a:ident, $b:ident, $at:ident| $(
        $trait:ident::$method:ident as $name:literal for $bound:ident: $typed:ident, $dynamic:expr;
    )*) => {$(
        binary_operators!(@dynamic $trait $method $name, $a $b $at $dynamic,
            [R: Into<DynArray>] DynArray, R; [R: Into<DynArray>] &DynArray, R;
            // One type of each kind, so that a literal on the left has a type without a suffix.
            [] f64, DynArray; [] f64, &DynArray; [] i64, DynArray; [] i64, &DynArray;
            [] bool, DynArray; [] bool, &DynArray;
        );
        binary_operators!(@typed $trait $method $name $typed,
            [T: $bound, R: Operand<T>] LazyArray<T>, R => LazyArray<T>;
            [T: $bound, R: Operand<T>] &LazyArray<T>, R => LazyArray<T>;
            [T: $bound, R: Operand<T>] Scalar<T>, R => R::WithScalar;
            [T: $bound, R: Operand<T>] &Scalar<T>, R => R::WithScalar;
        );
        binary_operators!(@numbers $bound $trait $method $name $typed);
    )*};
    (@numbers NumericElement $($row:tt)*) => {
        binary_operators!(@numbers IntegerElement $($row)*);
        binary_operators!(@left $($row)*, f32 f64 Complex<f32> Complex<f64>);
    };
    (@numbers BitElement $($row:tt)*) => {
        binary_operators!(@numbers IntegerElement $($row)*);
        binary_operators!(@left $($row)*, bool);
    };
    (@numbers IntegerElement $($row:tt)*) => {
        binary_operators!(@left $($row)*, i8 i16 i32 i64 u8 u16 u32 u64);
    };
    (@left $trait:ident $method:ident $name:literal $op:ident, $($T:ty)*) => {$(
        binary_operators!(@typed $trait $method $name $op,
            [] $T, LazyArray<$T> => LazyArray<$T>; [] $T, &LazyArray<$T> => LazyArray<$T>;
            [] $T, Scalar<$T> => Scalar<$T>; [] $T, &Scalar<$T> => Scalar<$T>;
        );
    )*};
    (@typed $trait:ident $method:ident $name:literal $op:ident,
        $([$($generics:tt)*] $left:ty, $right:ty => $output:ty;)*
    ) => {$(
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = $output;

            #[inline]
            #[track_caller]
            fn $method(self, other: $right) -> $output {
                let at = Origin::here($name);
                Face::wrap(DynArray::from(self).binary(Binary::$op, &other.into(), at))
            }
        }
    )*};
    (@dynamic $trait:ident $method:ident $name:literal, $a:ident $b:ident $at:ident $logic:expr,
        $([$($generics:tt)*] $left:ty, $right:ty;)*
    ) => {$(
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = DynArray;

            #[inline]
            #[track_caller]
            fn $method(self, other: $right) -> DynArray {
                let ($a, $b): (DynArray, DynArray) = (self.into(), other.into());
                let $at = Origin::here($name);
                $logic
            }
        }
    )*};
}

binary_operators! { |a, b, at|
    Add::add as "add" for NumericElement: Add, a.binary(Binary::Add, &b, at);
    Sub::sub as "subtract" for NumericElement: Sub, a.binary(Binary::Sub, &b, at);
    Mul::mul as "multiply" for NumericElement: Mul, a.binary(Binary::Mul, &b, at);
    Div::div as "divide" for NumericElement: Div, a.true_divide(&b, at);
    Rem::rem as "remainder" for NumericElement: Rem, a.binary(Binary::FloorMod, &b, at);
    BitAnd::bitand as "bitwise_and" for BitElement: And, a.binary(Binary::And, &b, at);
    BitOr::bitor as "bitwise_or" for BitElement: Or, a.binary(Binary::Or, &b, at);
    BitXor::bitxor as "bitwise_xor" for BitElement: Xor, a.binary(Binary::Xor, &b, at);
    Shl::shl as "left_shift" for IntegerElement: Shl, a.binary(Binary::Shl, &b, at);
    Shr::shr as "right_shift" for IntegerElement: Shr, a.binary(Binary::Shr, &b, at);
}

macro_rules! unary_operators {
    ($($trait:ident::$method:ident as $name:literal for $bound:ident: $op:ident;)*) => {$(
        unary_operators!(@each $trait $method $name $op,
            [] DynArray => DynArray, std::convert::identity;
            [] &DynArray => DynArray, std::convert::identity;
            [T: $bound] LazyArray<T> => LazyArray<T>, Face::wrap;
            [T: $bound] &LazyArray<T> => LazyArray<T>, Face::wrap;
            [T: $bound] Scalar<T> => Scalar<T>, Face::wrap;
            [T: $bound] &Scalar<T> => Scalar<T>, Face::wrap;
        );
    )*};
    (@each $trait:ident $method:ident $name:literal $op:ident,
        $([$($generics:tt)*] $operand:ty => $output:ty, $wrap:path;)*
    ) => {$(
        impl<$($generics)*> ops::$trait for $operand {
            type Output = $output;

            #[track_caller]
            fn $method(self) -> $output {
                $wrap(DynArray::from(self).unary(Unary::$op, Origin::here($name)))
            }
        }
    )*};
}

unary_operators! {
    Neg::neg as "negative" for NumericElement: Negative;
    Not::not as "invert" for BitElement: Not;
}
