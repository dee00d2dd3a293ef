//! Runs jobs on Dask distributed.

mod rehearsal;

pub use rehearsal::rehearse;
