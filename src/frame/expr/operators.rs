//! Rust's operators on expressions, with pandas' meanings: `/` gives a float, `%` has the sign of
//! the divisor, and `+` joins text.

use std::ops;

use super::Expr;
use crate::kernel::map_op::{Binary, Unary};
use crate::kernel::rows::function::Function;
use crate::types::Origin;

macro_rules! binary {
    ($($trait:ident $method:ident $op:ident;)*) => {$(
        binary!(@expr $trait $method $op: Expr, &Expr);
        binary!(@literal $trait $method $op: i32, i64, f64, &str);
    )*};
    (@expr $trait:ident $method:ident $op:ident: $($left:ty),*) => {$(
        impl<T: Into<Expr>> ops::$trait<T> for $left {
            type Output = Expr;

            #[track_caller]
            fn $method(self, other: T) -> Expr {
                self.binary(Binary::$op, &other.into(), Origin::here(stringify!($method)))
            }
        }
    )*};
    (@literal $trait:ident $method:ident $op:ident: $($left:ty),*) => {$(
        binary!(@pair $trait $method $op: $left, Expr);
        binary!(@pair $trait $method $op: $left, &Expr);
    )*};
    (@pair $trait:ident $method:ident $op:ident: $left:ty, $right:ty) => {
        impl ops::$trait<$right> for $left {
            type Output = Expr;

            #[track_caller]
            fn $method(self, other: $right) -> Expr {
                ops::$trait::$method(Expr::from(self), other)
            }
        }
    };
}

binary! {
    Add add Add;
    Sub sub Sub;
    Mul mul Mul;
    Div div Div;
    Rem rem FloorMod;
    BitAnd bitand And;
    BitOr bitor Or;
    BitXor bitxor Xor;
}

macro_rules! unary {
    ($($trait:ident $method:ident $op:ident $operand:ty;)*) => {$(
        impl ops::$trait for $operand {
            type Output = Expr;

            #[track_caller]
            fn $method(self) -> Expr {
                Expr::call(Function::Unary(Unary::$op), &[&self], Origin::here(stringify!($method)))
            }
        }
    )*};
}

unary! {
    Neg neg Negative Expr;
    Neg neg Negative &Expr;
    Not not Not Expr;
    Not not Not &Expr;
}
