//! From roots to results.

use super::Runtime;
use crate::graph::NodeRef;
use crate::memory::Dense;
use crate::types::{Error, ErrorKind, Result};

fn no_planner<T>() -> Result<T> {
    Err(Error::new(ErrorKind::Value, "this build has no planner"))
}

pub(super) fn compute(_roots: &[NodeRef], _runtime: &Runtime) -> Result<Vec<Dense>> {
    no_planner()
}

pub(super) fn explain(_roots: &[NodeRef], _runtime: &Runtime) -> Result<String> {
    no_planner()
}

/// Evaluates `root` now, and gives a leaf that holds its values.
pub(crate) fn persist(_root: &NodeRef, _runtime: &Runtime) -> Result<NodeRef> {
    no_planner()
}

/// # Safety
/// `first` and `strides` must describe writable, exclusive elements of the root's shape and dtype.
pub(crate) unsafe fn compute_into(
    _root: &NodeRef,
    _first: *mut u8,
    _strides: &[isize],
    _runtime: &Runtime,
) -> Result<()> {
    no_planner()
}
