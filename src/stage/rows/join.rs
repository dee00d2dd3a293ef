//! Joins.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::{Gather, Room};
use crate::types::{Error, ErrorKind, Result};

/// One input of a join.
pub(crate) struct Side {
    pub(crate) schema: SchemaRef,
    /// With no key every row matches every other.
    pub(crate) keys: Vec<usize>,
    /// The columns that the result has.
    pub(crate) outputs: Vec<usize>,
}

/// Which rows the result has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    /// Matching pairs and, beside nulls, the unmatched rows of the sides marked.
    Pairs { unmatched_build: bool, unmatched_probe: bool },
    /// The probe rows that have a match, once each.
    Matched,
    /// The probe rows that have none.
    Unmatched,
}

/// Gathers `build`, which is probably the smaller. The result has the outputs of `probe`, then those of `build`.
pub(crate) fn gather(
    _build: Side,
    _probe: Side,
    _keep: Keep,
    _room: &Room,
) -> Result<Arc<dyn Gather>> {
    Err(Error::new(ErrorKind::Value, "NOT BUILT"))
}
