//! Users' closures as lazy calls and as futures.

mod array;
mod call;
mod closure;
#[cfg(feature = "tables")]
mod frame;
mod future;
mod lazy;

pub use call::{Call, waiting};
pub use future::{AsCompleted, Eventual, as_completed, gather};
pub use lazy::Delayed;

#[cfg(any(feature = "bags", feature = "linalg"))]
pub(crate) use call::failure;
