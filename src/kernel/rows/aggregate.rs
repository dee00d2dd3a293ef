//! The aggregates, the types that they take and give, and tables of their states.

mod accumulator;
mod groups;
mod moments;
mod operand;
mod picked;
pub(crate) mod rank;
mod recipe;

use arrow_schema::{DataType, TimeUnit};

pub(crate) use self::groups::Groups;
pub(crate) use self::recipe::{Deferred, Recipe};
use super::keys::Spelling;
use crate::types::{DType, Error, ErrorKind, Result, TypeName};

/// All but `Len` take a column, and skip its nulls and NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aggregate {
    /// The number of rows.
    Len,
    Count,
    Sum,
    Product,
    Mean,
    Min,
    Max,
    /// With this `ddof`.
    Var(f64),
    Std(f64),
    First,
    Last,
    NUnique,
    /// Exact, and interpolated linearly.
    Quantile(f64),
    /// These two take a pair of columns, and skip the rows in which either lacks a value.
    Covariance,
    Correlation,
}

impl Aggregate {
    pub(crate) fn output(self, input: Option<&DataType>) -> Result<DataType> {
        use Aggregate::*;
        use DataType::*;
        let refuse = |kind, cause: &str| Err(Error::new(kind, format!("{} {cause}", self.name())));
        let input = match (self, input) {
            (Len, _) => return Ok(Int64),
            (_, None) => return refuse(ErrorKind::Value, "needs a column"),
            (Quantile(q), _) if !(0.0..=1.0).contains(&q) => {
                return refuse(ErrorKind::Value, &format!("must be from 0 to 1, not {q}"));
            }
            (Var(ddof) | Std(ddof), _) if !ddof.is_finite() => {
                return refuse(ErrorKind::Value, &format!("needs a finite ddof, not {ddof}"));
            }
            (_, Some(input)) => input,
        };
        Ok(match (self, input) {
            (Len | Count, _) => Int64,
            (NUnique, _) => Spelling::new(input).map(|_| Int64)?,
            (First | Last, _) => input.clone(),
            (Min | Max, _) if !input.is_nested() => input.clone(),
            (Covariance | Correlation, Float32) => Float64,
            (_, Float32) => Float32,
            (Sum | Product, _) if input.is_unsigned_integer() => UInt64,
            (Sum | Product, _) if input.is_integer() || *input == Boolean => Int64,
            (_, Null | Decimal128(..) | Decimal256(..)) => Float64,
            _ if DType::of_column(input).is_some() => Float64,
            (Sum, Duration(_)) | (Mean | Quantile(_), Duration(_) | Timestamp(..)) => input.clone(),
            (Mean | Quantile(_), Date32) => Timestamp(TimeUnit::Millisecond, None),
            (Std(_), Duration(unit) | Timestamp(unit, _)) => Duration(*unit),
            (Std(_), Date32) => Duration(TimeUnit::Millisecond),
            _ => {
                let cause = format!("cannot take a column of {}", TypeName(input));
                return refuse(ErrorKind::DType, &cause);
            }
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Len => "len",
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Mean => "mean",
            Self::Min => "min",
            Self::Max => "max",
            Self::Var(_) => "var",
            Self::Std(_) => "std",
            Self::First => "first",
            Self::Last => "last",
            Self::NUnique => "n_unique",
            Self::Quantile(_) => "quantile",
            Self::Covariance => "cov",
            Self::Correlation => "corr",
        }
    }
}
