//! The kinds of stage that a plan is made of.

mod destination;
mod fold;
mod footprint;
mod merge;
mod pass;
#[cfg(feature = "tables")]
pub(crate) mod rows;
mod workspace;

pub(crate) use destination::Outlet;
pub(crate) use fold::{Fold, FoldTo};
pub(crate) use footprint::{Footprint, Reach};
pub(crate) use merge::Merge;
pub(crate) use pass::{
    AnySweep, Computed, Drain, DrainTo, Feed, KernelSweep, Load, LoadFrom, LocalArray, Method,
    Mirror, Part, Pass, Staged, StagedTo, Supply, Sweep,
};
