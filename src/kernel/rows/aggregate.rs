//! The aggregates, and the types that they take and give.

use arrow_schema::DataType;

use crate::types::{Error, ErrorKind, Result};

/// All but `Len` take one column, and skip its nulls and NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aggregate {
    /// The number of rows.
    Len,
    Count,
    Sum,
    Mean,
    Min,
    Max,
    /// With this `ddof`.
    Var(f64),
    Std(f64),
    First,
    Last,
    /// The value in the first row, even if it is null or NaN.
    FirstRow,
    NUnique,
    /// Exact, and interpolated linearly.
    Quantile(f64),
}

impl Aggregate {
    pub(crate) fn output(self, _input: Option<&DataType>) -> Result<DataType> {
        Err(Error::new(ErrorKind::Value, "NOT BUILT"))
    }
}
