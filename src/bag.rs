//! Bags: lazy sequences of any Rust values, in partitions.
//!
//! The steps between a read and a result are nested in the type of the handle, as an iterator's are,
//! so a partition runs as one loop. All else is erased, and is compiled once.

mod chain;
mod finite;
mod frame;
mod keyed;
mod lazy;
mod merge;
mod pass;
mod read;
mod results;
mod save;
mod shuffle;
mod sum;

pub use chain::{Boxed, Chain};
pub use frame::Row;
pub use lazy::Bag;
pub use results::BagResult;
pub use save::SaveBag;
pub use sum::Summand;
