//! Sorting.

use std::sync::Arc;

use arrow_schema::Schema;

use super::{Gather, Room};
use crate::types::{Error, ErrorKind, Result};

/// NaN and then nulls come last in either direction, unless `nulls_first` puts nulls and then NaN first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SortKey {
    pub(crate) column: usize,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// Gives the columns at `outputs` of the first `limit` rows. Ties keep their order.
pub(crate) fn gather(
    _input: &Schema,
    _keys: &[SortKey],
    _outputs: &[usize],
    _limit: Option<usize>,
    _room: &Room,
) -> Result<Arc<dyn Gather>> {
    Err(Error::new(ErrorKind::Value, "NOT BUILT"))
}
