//! Ways to watch a computation.

#[cfg(feature = "progress")]
mod progress;
