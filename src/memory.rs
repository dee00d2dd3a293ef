//! The memory budget, and the buffers that it pays for.

mod account;
mod budget;
mod buffer;
mod dense;
#[cfg(feature = "tables")]
mod heap;
mod held;
mod limit;
#[cfg(target_os = "linux")]
mod pages;
#[cfg(target_os = "linux")]
mod spare;

#[cfg(feature = "tables")]
pub(crate) use account::Account;
pub(crate) use account::on_no_tasks_account;
pub(crate) use budget::{Budget, Reservation};
#[cfg(feature = "tables")]
pub(crate) use buffer::table_of;
pub(crate) use buffer::{Buffer, Layout, Span};
pub(crate) use dense::Dense;
#[cfg(feature = "tables")]
pub(crate) use heap::keep_freed_pages;
pub(crate) use held::Held;
pub(crate) use limit::default_limit;
