//! Tables that are computed lazily.

mod columns;
mod convert;
mod expr;
mod group;
mod html;
mod join;
mod lazy;
mod lift;
#[cfg(feature = "cli")]
mod lookup;
mod read;
mod rows;
mod save;
mod sweep;
mod table;

pub use columns::IntoExpr;
pub use expr::{
    Cell, Expr, Rolling, TextExpr, Then, TimeExpr, When, coalesce, col, duration, len, lit,
    map_columns, null, random, row_index, when,
};
pub use group::GroupBy;
pub use join::Join;
pub use lazy::{LazyFrame, RowCount};
pub use rows::SortBy;
pub use save::SaveFrame;
#[cfg(feature = "cli")]
pub(crate) use table::SHOWN_ROWS;
pub use table::Table;
