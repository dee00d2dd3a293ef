//! Column expressions: what they are, how they start, and conditions.
//!
//! An expression only records terms. Names and types are checked when a frame takes it.

mod closure;
mod math;
mod operators;
mod rows;
mod text;
mod time;

use std::fmt;
use std::sync::Arc;

use arrow_schema::DataType;

pub use closure::{Cell, map_columns};
pub use rows::{Rolling, len, random, row_index};
pub use text::TextExpr;
pub use time::{TimeExpr, duration};

use crate::kernel::map_op::{Binary, Compare};
use crate::kernel::rows::function::{Function, Literal};
use crate::kernel::rows::term::{Term, TermOp, TermRef};
use crate::types::{ErrorKind, Number, Origin, Result, canonical};

/// A column that is computed from the columns of a table.
///
/// Numbers, `bool`, text and `Option`s of them convert to literals. Building never fails: a bad
/// argument becomes an error that names the call, and surfaces when the frame is computed.
///
/// ```
/// use ndtile::prelude::*;
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let path = folder.join("log.csv");
/// std::fs::write(&path, "code,size\n200,10\n404,5\n200,30\n").unwrap();
/// let log = LazyFrame::read_csv(&path)?;
///
/// let is_large_page = col("code").eq(200) & col("size").gt(20);
/// let flag = when(is_large_page).then(1).otherwise(0).alias("flag");
/// assert_eq!(log.select([flag]).compute()?.values::<i64>("flag")?, [Some(0), Some(0), Some(1)]);
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Expr {
    term: Result<TermRef>,
    /// An alias, or else the name of the leftmost operand that has one.
    name: Option<Arc<str>>,
}

/// The column with this name.
#[track_caller]
pub fn col(name: impl AsRef<str>) -> Expr {
    let name = name.as_ref();
    Expr { term: Ok(Term::column(name, Origin::here("col"))), name: Some(name.into()) }
}

/// A constant, which takes the type of the column beside it.
#[track_caller]
pub fn lit(value: impl Into<Expr>) -> Expr {
    value.into()
}

/// The constant null.
#[track_caller]
pub fn null() -> Expr {
    Expr::literal(Literal::Null)
}

/// In each row, the first of `values` that is not null.
#[track_caller]
pub fn coalesce(values: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
    let values = Vec::from_iter(values.into_iter().map(Into::into));
    Expr::call(Function::Coalesce, &Vec::from_iter(&values), Origin::here("coalesce"))
}

/// Starts a choice: `when(a).then(x).when(b).then(y).otherwise(z)`. A null condition is false.
#[track_caller]
pub fn when(condition: impl Into<Expr>) -> When {
    Then { branches: Vec::new() }.when(condition)
}

/// A condition that awaits its value.
#[derive(Clone)]
#[must_use]
pub struct When {
    earlier: Then,
    condition: Expr,
    origin: Origin,
}

/// A choice that takes more conditions, or a last value. As an [`Expr`], it ends in null.
#[derive(Clone)]
#[must_use]
pub struct Then {
    branches: Vec<(Expr, Expr, Origin)>,
}

impl When {
    /// The value where the condition is true and no earlier one is.
    #[track_caller]
    pub fn then(mut self, value: impl Into<Expr>) -> Then {
        self.earlier.branches.push((self.condition, value.into(), self.origin));
        self.earlier
    }
}

impl Then {
    /// Adds a condition.
    #[track_caller]
    pub fn when(self, condition: impl Into<Expr>) -> When {
        When { earlier: self, condition: condition.into(), origin: Origin::here("when") }
    }

    /// The value where no condition is true.
    #[track_caller]
    pub fn otherwise(self, value: impl Into<Expr>) -> Expr {
        let choose =
            |no: Expr, (condition, yes, at): &(Expr, Expr, Origin)| condition.choose(yes, &no, *at);
        self.branches.iter().rev().fold(value.into(), choose)
    }
}

impl Expr {
    pub(crate) fn term(&self) -> Result<TermRef> {
        self.term.clone()
    }

    /// The name of the column that it gives.
    pub(crate) fn name(&self) -> String {
        self.name.as_deref().unwrap_or("literal").into()
    }

    fn new(op: TermOp, args: &[&Self], at: Origin) -> Self {
        let terms: Result<Vec<_>> = args.iter().map(|arg| arg.term()).collect();
        let name = args.iter().find_map(|arg| arg.name.clone());
        Self { term: terms.map(|terms| Term::new(op, terms, at)), name }
    }

    fn call(function: Function, args: &[&Self], at: Origin) -> Self {
        Self::new(TermOp::Call(function), args, at)
    }

    #[track_caller]
    fn literal(literal: Literal) -> Self {
        Self::new(TermOp::Literal(literal), &[], Origin::here("lit"))
    }

    fn refuse(&self, cause: impl fmt::Display, at: Origin) -> Self {
        Self { term: self.term().and(Err(at.error(ErrorKind::Value, cause))), ..self.clone() }
    }

    fn named_after(self, sources: &[&Self]) -> Self {
        Self { name: sources.iter().find_map(|it| it.name.clone()).or(self.name), ..self }
    }

    fn choose(&self, yes: &Self, no: &Self, at: Origin) -> Self {
        Self::call(Function::When, &[self, yes, no], at).named_after(&[yes, no])
    }

    fn binary(&self, op: Binary, other: &Self, at: Origin) -> Self {
        Self::call(Function::Binary(op), &[self, other], at)
    }

    fn compare(&self, op: Compare, other: &Self, at: Origin) -> Self {
        Self::call(Function::Compare(op), &[self, other], at)
    }

    /// Names the result.
    pub fn alias(&self, name: impl AsRef<str>) -> Self {
        Self { term: self.term(), name: Some(name.as_ref().into()) }
    }

    /// Whether `self == other`. Like every comparison, it is null where either side is.
    #[track_caller]
    pub fn eq(&self, other: impl Into<Self>) -> Self {
        self.compare(Compare::Eq, &other.into(), Origin::here("eq"))
    }

    /// Whether `self != other`.
    #[doc(alias = "neq")]
    #[track_caller]
    pub fn ne(&self, other: impl Into<Self>) -> Self {
        self.compare(Compare::Ne, &other.into(), Origin::here("ne"))
    }

    /// Whether `self < other`.
    #[track_caller]
    pub fn lt(&self, other: impl Into<Self>) -> Self {
        self.compare(Compare::Lt, &other.into(), Origin::here("lt"))
    }

    /// Whether `self <= other`.
    #[doc(alias = "lt_eq")]
    #[track_caller]
    pub fn le(&self, other: impl Into<Self>) -> Self {
        self.compare(Compare::Le, &other.into(), Origin::here("le"))
    }

    /// Whether `self > other`.
    #[track_caller]
    pub fn gt(&self, other: impl Into<Self>) -> Self {
        other.into().compare(Compare::Lt, self, Origin::here("gt")).named_after(&[self])
    }

    /// Whether `self >= other`.
    #[doc(alias = "gt_eq")]
    #[track_caller]
    pub fn ge(&self, other: impl Into<Self>) -> Self {
        other.into().compare(Compare::Le, self, Origin::here("ge")).named_after(&[self])
    }

    /// Whether `low <= self <= high`.
    #[track_caller]
    pub fn is_between(&self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.ge(low) & self.le(high)
    }

    /// Whether the value is among these literals. It is never null: a null is among them if one is.
    #[doc(alias = "isin")]
    #[track_caller]
    pub fn is_in(&self, values: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let at = Origin::here("is_in");
        let literal = |value: Self| match &value.term.ok()?.op {
            TermOp::Literal(literal) => Some(literal.clone()),
            _ => None,
        };
        match values.into_iter().map(|value| literal(value.into())).collect() {
            Some(literals) => Self::call(Function::IsIn(literals), &[self], at),
            None => self.refuse("the values must be literals; for a column, use a semi join", at),
        }
    }

    /// Whether the value is null. NaN is not.
    #[track_caller]
    pub fn is_null(&self) -> Self {
        Self::call(Function::IsNull, &[self], Origin::here("is_null"))
    }

    /// Whether the value is not null.
    #[track_caller]
    pub fn is_not_null(&self) -> Self {
        !self.is_null()
    }

    /// Whether the value is null or NaN, in a column of any type.
    #[doc(alias = "isna")]
    #[track_caller]
    pub fn is_missing(&self) -> Self {
        Self::call(Function::IsMissing, &[self], Origin::here("is_missing"))
    }

    /// Replaces null.
    #[track_caller]
    pub fn fill_null(&self, value: impl Into<Self>) -> Self {
        Self::call(Function::Coalesce, &[self, &value.into()], Origin::here("fill_null"))
    }

    /// Replaces NaN.
    #[track_caller]
    pub fn fill_nan(&self, value: impl Into<Self>) -> Self {
        self.is_nan().choose(&value.into(), self, Origin::here("fill_nan")).named_after(&[self])
    }

    /// Replaces null and NaN.
    #[doc(alias = "fillna")]
    #[track_caller]
    pub fn fill_missing(&self, value: impl Into<Self>) -> Self {
        let at = Origin::here("fill_missing");
        self.is_missing().choose(&value.into(), self, at).named_after(&[self])
    }

    /// Converts to an Arrow type or a [`DType`](crate::DType). Floats round toward zero on becoming
    /// integers. A value that does not parse or fit is an error that shows it.
    #[doc(alias = "astype")]
    #[track_caller]
    pub fn cast(&self, to: impl Into<DataType>) -> Self {
        Self::call(Function::Cast(canonical(&to.into())), &[self], Origin::here("cast"))
    }

    /// Like [`cast`](Self::cast), but a value that does not convert becomes null.
    #[track_caller]
    pub fn try_cast(&self, to: impl Into<DataType>) -> Self {
        Self::call(Function::TryCast(canonical(&to.into())), &[self], Origin::here("try_cast"))
    }
}

macro_rules! from_literals {
    ($variant:ident: $($type:ty),*) => {$(
        impl From<$type> for Expr {
            #[track_caller]
            fn from(value: $type) -> Self {
                Self::literal(Literal::$variant(value.into()))
            }
        }
    )*};
}

from_literals!(Number: bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64, Number);
from_literals!(Text: &str, String);

impl<T: Into<Expr>> From<Option<T>> for Expr {
    #[track_caller]
    fn from(value: Option<T>) -> Self {
        value.map_or_else(null, Into::into)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl From<Then> for Expr {
    fn from(choice: Then) -> Self {
        choice.otherwise(null())
    }
}
