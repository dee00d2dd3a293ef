//! Turning lazy values into results: the [`Compute`] trait and the [`Runtime`] that it runs on.

#[cfg(feature = "bags")]
mod bags;
mod calls;
mod evaluate;
mod explain;
mod lazy;
#[cfg(feature = "tables")]
mod rounds;
mod runtime;

pub use lazy::Compute;
pub use runtime::{Runtime, RuntimeBuilder};

pub(crate) use crate::plan::{grain, is_slow};
#[cfg(feature = "bags")]
pub(crate) use bags::{BagJob, BagNode, BagOp, BagRef, Partitions};
#[cfg(feature = "bags")]
pub(crate) use calls::left_in_driver;
pub(crate) use calls::{
    DelayedBlocks, Function, Reach, Submission, Work, blocking_on, prepared, unshared,
};
pub(crate) use evaluate::{compute_into, persist};
pub(crate) use lazy::{Requests, Results};
#[cfg(feature = "cli")]
pub(crate) use rounds::settle;
#[cfg(feature = "tables")]
pub(crate) use rounds::{persist_rows, schema_of};
