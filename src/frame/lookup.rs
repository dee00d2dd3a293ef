//! What `eval` needs beyond the public verbs, to line columns up as pandas' index does.

use std::sync::Arc;

use arrow_schema::DataType;

use super::columns::{named, or_all};
use super::lift::{self, Scratch};
use super::{Expr, Join, LazyFrame, col, lit, row_index};
use crate::compute;
use crate::graph::rows::RowOp;
use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::term::{TermOp, TermRef};
use crate::types::{DType, Origin, Result};

/// Apart from the names that `Scratch` gives.
const ROW: &str = "\0row";

impl Expr {
    /// Whether its value in a row depends on that row alone.
    pub(crate) fn is_row_wise(&self) -> bool {
        self.term().is_ok_and(|term| !term.subterms().iter().any(|it| lift::spans_rows(it)))
    }

    /// Whether it has an aggregate that picks a row by its place.
    pub(crate) fn picks_by_place(&self) -> bool {
        let picks =
            |it: &&TermRef| matches!(it.op, TermOp::Aggregate(Aggregate::First | Aggregate::Last));
        self.term().is_ok_and(|term| term.subterms().iter().any(picks))
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.is_row_wise() && self.term().is_ok_and(|term| term.columns().next().is_none())
    }

    /// Whether it is the column of its own name.
    pub(crate) fn is_plain_column(&self) -> bool {
        self.term().is_ok_and(|term| term.as_column() == Some(&self.name()))
    }

    /// Whether the two are one column, or copies of one expression.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let (Ok(a), Ok(b)) = (self.term(), other.term()) else { return false };
        Arc::ptr_eq(&a, &b) || a.as_column().is_some_and(|name| b.as_column() == Some(name))
    }
}

impl LazyFrame {
    /// [`select`](Self::select) that keeps every row, even if all the columns are aggregates.
    pub(crate) fn select_each(&self, columns: impl IntoIterator<Item = Expr>) -> Self {
        let (columns, origin) = (named(columns), Origin::here("select"));
        self.then(origin, |rows| {
            let mut columns = columns?;
            let lifted = lift::lift(rows, &mut columns, &mut Scratch::default(), origin);
            Ok(lifted.then(RowOp::Select(columns), origin))
        })
    }

    /// The names of all the columns. A source that may yet show more is first scanned.
    pub(crate) fn settled_names(&self) -> Result<Vec<String>> {
        compute::settle(&self.0.clone()?, |source| source.may_gain_columns())?;
        Ok(or_all(&[], &*self.schema()?))
    }

    /// Scans every source whose types may yet widen.
    pub(crate) fn settle(&self) -> Result<()> {
        compute::settle(&self.0.clone()?, |_| true)
    }

    /// These rows in their order, with the other columns of `table`, whose first columns are distinct
    /// keys for `by`. Unlike in a join, null matches null, as it does in a group.
    pub(crate) fn look_up(&self, by: &[Expr], table: &Self) -> Self {
        let (origin, count) = (Origin::here("look_up"), by.len());
        let keys = Vec::from_iter((0..count).map(|at| format!("\0key{at}")));
        let marks = Vec::from_iter((0..count).map(|at| format!("\0mark{at}")));
        let ours = by.iter().zip(&keys).map(|(key, name)| key.alias(name));
        let left = self.with_columns(ours.chain([row_index().alias(ROW)]));
        let names = keys.clone();
        let right = table.with_schema(origin, move |table, schema| {
            Ok(table.rename(schema.fields().iter().map(|it| it.name()).zip(&names)))
        });
        let [left, right] = [left, right].map(|side| {
            let (keys, marks) = (keys.clone(), marks.clone());
            side.with_schema(origin, move |side, schema| {
                let mut columns = Vec::new();
                for (key, mark) in keys.iter().zip(&marks) {
                    let (own, key) = (schema.field_with_name(key)?.data_type(), col(key));
                    let kind = key.is_null().cast(DType::U8) + key.is_missing().cast(DType::U8);
                    columns.push(kind.alias(mark));
                    if *own != DataType::Null {
                        columns.push(key.fill_missing(lit(0).cast(own.clone())));
                    }
                }
                Ok(side.with_columns(columns))
            })
        });
        let both = [keys, marks].concat();
        let joined = left.join(&right, Join::left(&both));
        joined.sort([ROW]).drop(both.iter().map(String::as_str).chain([ROW]))
    }
}
