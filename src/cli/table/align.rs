//! Lines operands up as pandas' index would: by shared rows, by keys, or by position for arrays.
//! What none of these settles is an error.

use std::cell::Cell;
use std::rc::Rc;

use super::{Base, Frame, KeyOrder, Kind, UNNAMED, cells, names};
use crate::cli::failure::{Result, fail};
use crate::cli::session::Session;
use crate::cli::value::Value;
use crate::frame::{Expr, LazyFrame, col, row_index, when};
use crate::types::Tuple;

const APART: &str = "the two do not have the same rows, and there is no index to line them up by; \
                     take both from one table, or merge them";

thread_local! {
    /// Numbers a program's hidden columns, so that any two frames can pool theirs.
    static HIDDEN: Cell<usize> = const { Cell::new(0) };
}

/// Adds hidden columns to rows, and keeps their order.
pub(super) type Lookup = dyn Fn(&LazyFrame) -> LazyFrame;

/// `column` under a name that no other has.
pub(in crate::cli) fn hidden(column: &Expr) -> Expr {
    column.alias(format!("\0h{}", HIDDEN.replace(HIDDEN.get() + 1)))
}

impl Frame {
    pub(in crate::cli) fn has_rows_of(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.base, &other.base)
    }

    pub(super) fn is_constant(&self) -> bool {
        self.kind < Kind::Series && self.columns.iter().flatten().all(Expr::is_constant)
    }

    /// The base that these rows were picked from, and the test, if the columns mean the same there.
    fn whole(&self) -> Option<(&Rc<Base>, Option<&Expr>)> {
        let picked = self.base.picked.as_ref().map(|(whole, test)| (whole, Some(test)));
        (self.lookups.is_empty() && self.is_row_wise())
            .then(|| picked.unwrap_or((&self.base, None)))
    }

    fn has_keys_of(&self, other: &Self) -> bool {
        match (&self.keys[..], &other.keys[..]) {
            ([_], [_]) => true,
            (ours, theirs) => !ours.is_empty() && names(ours) == names(theirs),
        }
    }

    /// The columns of `other`, from the row whose keys equal `by`, and else null.
    pub(in crate::cli) fn look_up(
        &mut self,
        by: Vec<Expr>,
        other: &Self,
        session: &Session,
    ) -> Result<Vec<Expr>> {
        if other.key_order == KeyOrder::MayRepeat || other.keys.len() != by.len() {
            return fail("only the result of a group-by can be looked up by its keys; use merge");
        }
        let columns = other.columns(session)?;
        let stored = Vec::from_iter(other.keys.iter().chain(&columns).map(hidden));
        let found = stored[by.len()..].iter().zip(&columns);
        let found = found.map(|(stored, own)| col(stored.name()).alias(own.name())).collect();
        let table = other.rows().select_each(stored);
        self.add_lookup(Rc::new(move |rows| rows.look_up(&by, &table)), session)?;
        Ok(found)
    }

    pub(super) fn add_lookup(&mut self, lookup: Rc<Lookup>, session: &Session) -> Result<()> {
        self.columns = Some(self.columns(session)?);
        self.lookups.push(lookup);
        Ok(())
    }

    /// The columns of `other` over these rows. An aggregate of other rows is computed at once.
    pub(in crate::cli) fn adopt(&mut self, other: &Self, session: &Session) -> Result<Vec<Expr>> {
        let columns = other.columns(session)?;
        if other.is_constant() {
            return Ok(columns);
        }
        if self.has_rows_of(other) {
            for lookup in &other.lookups {
                if !self.lookups.iter().any(|own| Rc::ptr_eq(own, lookup)) {
                    self.add_lookup(lookup.clone(), session)?;
                }
            }
            return Ok(columns);
        }
        if other.kind < Kind::Series {
            let row = session.table(&other.lazy())?;
            return names(&columns).iter().map(|name| cells::literal(&row, name)).collect();
        }
        let own_whole = self.base.picked.as_ref().map_or(&self.base, |picked| &picked.0);
        match other.whole().filter(|(whole, _)| Rc::ptr_eq(whole, own_whole)) {
            Some((_, None)) => Ok(columns),
            Some((_, Some(test))) => {
                Ok(columns.iter().map(|it| when(test).then(it).into()).collect())
            }
            None if self.has_keys_of(other) => self.look_up(self.keys.clone(), other, session),
            None => fail(APART),
        }
    }

    /// A constant, a Series, a list or an array, as one column over these rows.
    pub(in crate::cli) fn operand(&mut self, value: &Value, session: &Session) -> Result<Expr> {
        let listed = match value {
            Value::Frame(other) => {
                let other = other.borrow().upright();
                let _column = other.only()?;
                return Ok(self.adopt(&other, session)?.remove(0));
            }
            Value::Array(array) if array.lazy.ndim()? > 0 => Self::of_array(&array.lazy)?,
            Value::Sequence(list) => cells::series(&list.items, session)?,
            constant => return cells::constant(constant, session),
        };
        let _column = listed.only()?;
        let (ours, theirs) = (session.count(&self.base.rows)?, session.count(&listed.base.rows)?);
        if ours != theirs {
            return fail(format_args!("{theirs} values do not fit {ours} rows"));
        }
        let numbered = listed.keyed(vec![row_index()], KeyOrder::Sorted);
        Ok(self.look_up(vec![row_index()], &numbered, session)?.remove(0))
    }

    /// What `value` has for each column. A Series goes down the rows of a table only if `is_down`.
    pub(in crate::cli) fn operands(
        &mut self,
        value: &Value,
        is_down: bool,
        session: &Session,
    ) -> Result<Vec<Expr>> {
        let own = names(&self.columns(session)?);
        let is_wide = matches!(self.kind, Kind::Table | Kind::Totals);
        let is_long = match value {
            Value::Frame(other) => match other.borrow().clone() {
                other if is_wide && matches!(other.kind, Kind::Table | Kind::Totals) => {
                    let theirs = names(&other.columns(session)?);
                    if theirs != own {
                        let (own, theirs) = (Tuple(&own), Tuple(&theirs));
                        return fail(format_args!("the columns {own} and {theirs} differ"));
                    }
                    return self.adopt(&other, session);
                }
                other => other.kind != Kind::Scalar,
            },
            Value::Array(array) => array.lazy.ndim()? > 0,
            other => matches!(other, Value::Sequence(_)),
        };
        if is_long && (is_wide && !is_down || self.kind == Kind::Scalar) {
            return fail(
                "pandas would lay these values along the columns; to go down the rows, \
                 write df.sub(s, axis=0) or its kin",
            );
        }
        Ok(vec![self.operand(value, session)?; own.len()])
    }

    /// The same columns over the rows that either frame has. Keys are sorted, or else come in the
    /// order in which they are met.
    fn united(&self, other: &Self, sorts: bool, session: &Session) -> Result<Self> {
        let mut union = match (self.whole(), other.whole()) {
            _ if other.kind < Kind::Series || self.has_rows_of(other) => return Ok(self.clone()),
            (Some((base, ours)), Some((whole, theirs))) if Rc::ptr_eq(base, whole) => {
                let all = Self { base: base.clone(), ..self.clone() };
                ours.zip(theirs).map_or(Ok(all.clone()), |(a, b)| all.filter(a | b))?
            }
            // pandas sorts the keys unless both sides have the same, in the same order.
            _ if self.has_keys_of(other)
                && (!sorts || self.key_order.max(other.key_order) == KeyOrder::Sorted) =>
            {
                let own = names(&self.keys);
                let keys = [self, other].map(|side| {
                    side.rows()
                        .select_each(side.keys.iter().zip(&own).map(|(it, name)| it.alias(name)))
                });
                let (rows, order) = match LazyFrame::concat(&keys) {
                    all if sorts => (all.group_by(&own).agg([]).sort(&own), KeyOrder::Sorted),
                    all => (all.unique(&own), KeyOrder::Distinct),
                };
                let keys = own.iter().map(col).collect();
                Self::from(rows).with(self.kind, Vec::new()).keyed(keys, order)
            }
            _ => return fail(APART),
        };
        union.columns = Some(union.adopt(self, session)?);
        Ok(union)
    }

    /// The columns of both, over the rows that either has.
    pub(in crate::cli) fn beside(
        &self,
        other: &Self,
        sorts: bool,
        session: &Session,
    ) -> Result<Self> {
        let mut union = self.united(other, sorts, session)?;
        let columns = [union.columns(session)?, union.adopt(other, session)?].concat();
        Ok(union.with(Kind::Table, columns))
    }
}

/// A function of the cells of `values`, of which at least one is a frame.
pub(in crate::cli) fn elementwise(
    values: &[Value],
    is_down: bool,
    session: &Session,
    function: impl Fn(&[Expr]) -> Result<Expr>,
) -> Result<Frame> {
    let frames = values.iter().enumerate().filter_map(|(at, value)| match value {
        Value::Frame(frame) => Some((at, frame.borrow().clone())),
        _ => None,
    });
    let frames = Vec::from_iter(frames);
    let largest = frames.iter().rev().max_by_key(|(_, frame)| (frame.kind, !frame.is_constant()));
    let Some((place, mut host)) = largest.cloned() else { return fail("expected a Series") };
    for (_, other) in frames.iter().filter(|(at, _)| *at != place) {
        host = host.united(other, true, session)?;
    }
    let own = host.columns(session)?;
    let mut operands = Vec::new();
    for (at, value) in values.iter().enumerate() {
        operands.push(if at == place {
            own.clone()
        } else {
            host.operands(value, is_down, session)?
        });
    }
    let is_renamed = |(_, other): &(usize, Frame)| {
        other.kind == Kind::Series && other.only().is_ok_and(|it| it.name() != own[0].name())
    };
    let is_unnamed = host.kind == Kind::Series && frames.iter().any(is_renamed);
    let columns = own.iter().enumerate().map(|(at, column)| {
        let cells = Vec::from_iter(operands.iter().map(|operand| operand[at].clone()));
        Ok(function(&cells)?.alias(if is_unnamed { UNNAMED.into() } else { column.name() }))
    });
    Ok(host.with(host.kind, columns.collect::<Result<_>>()?))
}
