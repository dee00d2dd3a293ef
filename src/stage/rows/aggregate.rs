//! Group-by.

use std::sync::Arc;

use arrow_schema::Schema;

use super::{Gather, Room};
use crate::kernel::rows::aggregate::Aggregate;
use crate::types::{Error, ErrorKind, Result};

/// Groups by the columns at `keys`, and gives those followed by `outputs`. With no key there is one row.
pub(crate) fn gather(
    _input: &Schema,
    _keys: &[usize],
    _outputs: &[(Aggregate, Option<usize>)],
    _room: &Room,
) -> Result<Arc<dyn Gather>> {
    Err(Error::new(ErrorKind::Value, "NOT BUILT"))
}
