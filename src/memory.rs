//! The memory budget, and the buffers that it pays for.

mod budget;
mod buffer;
mod dense;
mod held;

pub(crate) use budget::{Budget, Reservation, default_limit};
pub(crate) use buffer::{Buffer, Layout, Span};
pub(crate) use dense::Dense;
pub(crate) use held::Held;
