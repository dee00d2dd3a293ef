//! Sorting and selection. They work on keys: signed integers that ascend as the elements do.
//!
//! A lane is the elements that are ordered together. Its axes come last in every box.

pub(crate) mod cuts;
pub(crate) mod distinct;
pub(crate) mod keys;
pub(crate) mod merge;
pub(crate) mod moving;
pub(crate) mod narrow;
#[cfg(target_arch = "x86_64")]
mod network;
mod partition;
pub(crate) mod quantile;
mod quick;
pub(crate) mod runs;
pub(crate) mod short;
pub(crate) mod stream;
pub(crate) mod top;
