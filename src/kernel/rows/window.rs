//! Columns whose values depend on other rows, in the table's order.

mod halves;
pub(crate) mod rolling;
pub(crate) mod running;
pub(crate) mod tape;

use arrow_schema::DataType;

use super::aggregate::Aggregate;
use super::layout::storage;
use crate::types::{DType, Error, ErrorKind, Result, TypeName};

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
    pub(crate) fn output(self, input: Option<&DataType>) -> Result<DataType> {
        use Aggregate::{Max, Mean, Min, Quantile, Std, Sum, Var};
        let Some(given) = input else {
            return match self {
                Self::RowIndex => Ok(DataType::Int64),
                Self::Random { .. } => Ok(DataType::Float64),
                _ => Err(Error::new(ErrorKind::Value, "it needs a column")),
            };
        };
        let as_float = given.is_null() || given.is_numeric() && storage(given).is_none();
        let input = if as_float { &DataType::Float64 } else { given };
        Ok(match (self, DType::of_column(input)) {
            (Self::Shift(_) | Self::ForwardFill, _) => given.clone(),
            (Self::Cumulative(Min | Max), _) if storage(input).is_some() => input.clone(),
            (Self::Cumulative(Sum), _) if matches!(input, DataType::Duration(_)) => input.clone(),
            (Self::Cumulative(Sum) | Self::CumulativeProduct, Some(dtype)) => match dtype {
                _ if dtype.is_float() => input.clone(),
                _ if dtype.is_unsigned() => DataType::UInt64,
                _ => DataType::Int64,
            },
            (
                Self::Rolling {
                    aggregate: Sum | Mean | Min | Max | Var(_) | Std(_) | Quantile(_),
                    rows: 1..,
                    ..
                },
                Some(_),
            ) => DataType::Float64,
            _ => {
                let cause = format!("it does not take {}; cast first", TypeName(given));
                return Err(Error::new(ErrorKind::DType, cause));
            }
        })
    }

    /// How many rows before its own, and how many after, a value needs beyond a running total.
    pub(crate) fn reach(self) -> (usize, usize) {
        match self {
            Self::Shift(rows @ 0..) => (rows as usize, 0),
            Self::Shift(rows) => (0, rows.unsigned_abs() as usize),
            Self::Rolling { rows, .. } => (rows.saturating_sub(1), 0),
            _ => (0, 0),
        }
    }
}
