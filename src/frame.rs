//! Tables that are computed lazily.

mod expr;

pub use expr::{
    Cell, Expr, Rolling, TextExpr, Then, TimeExpr, When, coalesce, col, duration, len, lit,
    map_columns, null, random, row_index, when,
};
