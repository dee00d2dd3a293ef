//! What `eval` needs beyond the public verbs, to line columns up as pandas' index does.

use std::sync::Arc;

use arrow_schema::DataType;

use super::columns::{named, or_all};
use super::lift::{self, Scratch};
use super::sweep::hidden;
use super::{Expr, Join, LazyFrame, col, lit, row_index};
use crate::compute;
use crate::graph::rows::{Derived, JoinKind, RowOp};
use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::keys::word_bits;
use crate::kernel::rows::sweep::Carry;
use crate::kernel::rows::term::{TermOp, TermRef};
use crate::types::{DType, Origin, Result};

/// Apart from the names that `Scratch` gives.
const ROW: &str = "\0row";
const EARLIER: &str = "\0earlier";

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
        let (origin, keys, table) = (Origin::here("look_up"), hidden("key", by), table.clone());
        self.with_named(by, &keys).with_schema(origin, move |left, ours| {
            let (left, ours, keys) = (left.clone(), ours.clone(), keys.clone());
            Ok(table.with_schema(origin, move |table, theirs| {
                let right = table.rename(theirs.fields().iter().map(|it| it.name()).zip(&keys));
                let (mut sides, mut on) = ([left.clone(), right], keys.clone());
                for (key, their) in keys.iter().zip(theirs.fields()) {
                    let types = [ours.field_with_name(key)?.data_type(), their.data_type()];
                    if types[0] != types[1] {
                        let mark = on.push_mut(format!("{key} is missing"));
                        sides = [0, 1].map(|at| sides[at].with_mark(key, types[at], mark));
                    }
                }
                let mut how = Join::left(&on);
                how.kind = JoinKind::Lookup;
                Ok(sides[0].join(&sides[1], how).drop(&on))
            }))
        })
    }

    /// Tells in `mark` whether `key` is null or NaN, and fills it. A join makes null of a key that
    /// the other side's type cannot hold, which must then match nothing.
    fn with_mark(&self, key: &str, own: &DataType, mark: &str) -> Self {
        let key = col(key);
        let kind = key.is_null().cast(DType::U8) + key.is_missing().cast(DType::U8);
        let filled = (!own.is_null()).then(|| key.fill_missing(lit(0).cast(own.clone())));
        self.with_columns([kind.alias(mark)].into_iter().chain(filled))
    }

    /// These rows, with each of `columns`, whose names are new, added up within the groups.
    pub(crate) fn totalled_within(&self, by: &[Expr], columns: &[Expr]) -> Self {
        let (keys, names) = (hidden("by", by), Vec::from_iter(columns.iter().map(Expr::name)));
        let values = hidden("value", columns);
        let totals = names.into_iter().zip(&values).map(|(name, value)| Derived {
            name,
            function: Carry::Total,
            inputs: vec![value.clone()],
        });
        let all = self.with_named(&[by, columns].concat(), &[&keys[..], &values].concat());
        all.swept(&keys, totals.collect()).drop(keys.iter().chain(&values))
    }

    /// These rows, with each of `columns`, whose names are new, from `rows` earlier in the group.
    pub(crate) fn shifted_within(&self, by: &[Expr], columns: &[Expr], rows: i64) -> Self {
        if rows == 0 {
            return self.with_columns(columns.iter().cloned());
        }
        let (keys, values) = (hidden("by", by), hidden("value", columns));
        let names = Vec::from_iter(columns.iter().map(Expr::name));
        let all = self.with_named(&[by, columns].concat(), &[&keys[..], &values].concat());
        all.with_schema(Origin::here("shift"), move |all, schema| {
            let lag = |name: &str, input: &str| Derived {
                name: name.into(),
                function: Carry::Earlier(rows.unsigned_abs() as usize),
                inputs: vec![input.into()],
            };
            let is_word = |name: &String| {
                schema.field_with_name(name).is_ok_and(|it| word_bits(it.data_type()).is_some())
            };
            let shifted = if rows > 0 && values.iter().all(is_word) {
                all.swept(
                    &keys,
                    names.iter().zip(&values).map(|(to, from)| lag(to, from)).collect(),
                )
            } else {
                // A sweep carries only words, and only forward. So it links the rows' numbers.
                let numbered = all.with_columns([row_index().alias(ROW)]);
                let linked = numbered.swept(&keys, vec![lag(EARLIER, ROW)]);
                let (by, key) = if rows > 0 { (EARLIER, ROW) } else { (ROW, EARLIER) };
                let found = values.iter().zip(&names).map(|(from, to)| col(from).alias(to));
                let table = linked.filter(!col(key).is_null());
                let table = table.select([col(key)].into_iter().chain(found));
                linked.look_up(&[col(by)], &table).drop([ROW, EARLIER])
            };
            Ok(shifted.drop(keys.iter().chain(&values)))
        })
    }
}
