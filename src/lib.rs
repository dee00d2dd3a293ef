//! Fused, parallel computation on arrays larger than memory.

mod io;
mod kernel;
mod memory;
mod types;

pub use types::{DType, Element, Error, ErrorKind, Result};
