//! Tables in files: what the engine asks of a format, and one module a format.

pub(crate) mod arrays;
pub(crate) mod batches;
mod conform;
pub(crate) mod csv;
mod file;
mod flow;
mod ipc;
mod json;
mod open;
mod parquet;
mod portions;
mod sharing;
mod source;
#[cfg(feature = "sqlite")]
mod sqlite;
mod target;
mod text;
mod texts;
mod turns;
mod union;
pub(crate) mod write;

pub use open::{TableInfo, list_tables};

pub(crate) use flow::{Consumer, Control, Drain, Emit, Parts, Sizes, Task};
#[cfg(feature = "cli")]
pub(crate) use open::is_table;
#[cfg(feature = "bags")]
pub(crate) use open::open_lines;
pub(crate) use open::{InputFormat, open};
pub(crate) use source::{Bounds, Condition, RowSource, ScanRequest, Test};
#[cfg(feature = "sqlite")]
pub(crate) use sqlite::Subject;
pub(crate) use target::{RowSink, RowTarget};
#[cfg(feature = "cli")]
pub(crate) use text::MAX_COLUMNS;
#[cfg(feature = "bags")]
pub(crate) use text::{
    lines::{LineParts, Stop, lines_of},
    shown as shown_value,
};
pub(crate) use turns::Turns;

use crate::journal::Piece as Parcel;

pub(crate) use crate::journal::Spread;
