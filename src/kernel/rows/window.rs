//! Columns whose values depend on other rows, in the table's order.

use arrow_schema::DataType;

use super::aggregate::Aggregate;
use crate::types::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Window {
    /// `int64`, from 0. It takes no column.
    RowIndex,
    /// Uniform in `[0, 1)`, from the seed and the row index alone. It takes no column.
    Random {
        seed: u64,
    },
    /// Takes the value from this many rows earlier or, if negative, later.
    Shift(i64),
    /// Of `Sum`, `Min` or `Max`.
    Cumulative(Aggregate),
    CumulativeProduct,
    /// Replaces null and NaN by the last value that is neither.
    ForwardFill,
    /// Over this row and those before it.
    Rolling {
        aggregate: Aggregate,
        rows: usize,
        min_periods: usize,
    },
}

impl Window {
    pub(crate) fn output(self, _input: Option<&DataType>) -> Result<DataType> {
        Err(Error::new(ErrorKind::Value, "NOT BUILT"))
    }
}
