//! Columns that depend on other rows.

use arrow_schema::Schema;

use super::{Operator, Room};
use crate::kernel::rows::window::Window;
use crate::types::{Error, ErrorKind, Result};

/// Adds one column a window, after those of `input`.
pub(crate) fn operator(
    _input: &Schema,
    _windows: &[(Window, Option<usize>)],
    _room: &Room,
) -> Result<Box<dyn Operator>> {
    Err(Error::new(ErrorKind::Value, "NOT BUILT"))
}
