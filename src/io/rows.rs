//! Tables in files: what the engine asks of a format, and one module a format.

pub(crate) mod arrays;
pub(crate) mod batches;
pub(crate) mod csv;
mod file;
mod flow;
mod json;
mod source;
mod target;
mod text;
mod turns;

pub(crate) use flow::{Consumer, Control, Drain, Emit, Parts, Sizes, Task};
pub(crate) use source::{Bounds, Condition, RowSource, ScanRequest};
pub(crate) use target::{RowSink, RowTarget};
pub(crate) use turns::Turns;
