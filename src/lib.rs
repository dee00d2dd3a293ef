//! Fused, parallel computation on arrays larger than memory.

mod compute;
mod graph;
mod io;
mod kernel;
mod memory;
mod schedule;
mod types;

pub use compute::{Compute, Runtime, RuntimeBuilder};
pub use schedule::Stats;
pub use types::{DType, Element, Error, ErrorKind, Result};
