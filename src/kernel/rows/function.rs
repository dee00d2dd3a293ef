//! The functions of one row.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use crate::kernel::map_op::{Binary, Compare, Unary};
use crate::types::{Number, Result};

/// A constant. It is weak: it takes the type of the column beside it.
#[derive(Clone, Debug)]
pub(crate) enum Literal {
    Null,
    Number(Number),
    Text(Arc<str>),
}

#[derive(Clone)]
pub(crate) enum Function {
    /// `Not` of booleans is logical.
    Unary(Unary),
    /// `And` and `Or` of booleans are three-valued. `Div` gives a float, and `Add` joins text.
    Binary(Binary),
    Compare(Compare),
    /// A subtraction in which integers widen to `int64`, so that a fall is negative.
    Difference,
    /// To this many decimals.
    Round(i32),
    IsNull,
    /// Null or NaN.
    IsMissing,
    /// The first argument that is not null.
    Coalesce,
    /// A condition, the value where it is true, and the value where it is false or null.
    When,
    /// Never gives null.
    IsIn(Arc<[Literal]>),
    Cast(DataType),
    /// Null where a value does not convert.
    TryCast(DataType),
    Text(TextFunction),
    Time(TimeFunction),
    Closure(ColumnClosure),
}

/// Lengths and positions count characters.
#[derive(Clone, Debug)]
pub(crate) enum TextFunction {
    LenChars,
    LenBytes,
    Lowercase,
    Uppercase,
    /// Without `characters`, white space.
    Strip {
        side: Side,
        characters: Option<String>,
    },
    StripPrefix(String),
    StripSuffix(String),
    StartsWith(String),
    EndsWith(String),
    Contains(regex::Regex),
    CountMatches(regex::Regex),
    /// A `limit` of 0 replaces every match.
    Replace {
        pattern: regex::Regex,
        with: String,
        limit: usize,
    },
    Extract {
        pattern: regex::Regex,
        group: usize,
    },
    /// A negative index counts from the end.
    SplitPiece {
        separator: String,
        index: i64,
    },
    /// Python's `text[start:stop]`.
    Slice {
        start: i64,
        stop: Option<i64>,
    },
    Pad {
        side: Side,
        width: usize,
        fill: char,
    },
    Zfill(usize),
    ToDatetime {
        format: Option<String>,
        is_strict: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Side {
    Start,
    End,
    Both,
}

#[derive(Clone, Debug)]
pub(crate) enum TimeFunction {
    Field(TimeField),
    Date,
    Strftime(String),
    Truncate(String),
    ConvertTimeZone(Arc<str>),
    ReplaceTimeZone(Option<Arc<str>>),
    TotalSeconds,
    TotalDays,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum TimeField {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Weekday,
    OrdinalDay,
    Hour,
    Minute,
    Second,
    Microsecond,
}

pub(crate) type ColumnFn = dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync;

/// A user's function of equally long columns, none of them a dictionary.
#[derive(Clone)]
pub(crate) struct ColumnClosure {
    /// The type that it needs its arguments in, if it needs one.
    pub(crate) input: Option<DataType>,
    pub(crate) output: DataType,
    pub(crate) function: Arc<ColumnFn>,
}

impl Function {
    /// Whether it runs a user's code, which must not see rows that a later round takes back.
    pub(crate) fn is_closure(&self) -> bool {
        matches!(self, Self::Closure(_))
    }
}
