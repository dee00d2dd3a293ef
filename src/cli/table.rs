//! What pandas' tables, Series and reductions are in a program: named expressions over lazy rows.
//!
//! Picking and assigning columns keeps the rows, so that what comes from one table lines up with no
//! index. What pandas would hold as its index are the keys: they lead the output and stay out of
//! arithmetic.

pub(super) mod align;
pub(super) mod cells;
pub(super) mod groups;
pub(super) mod intervals;
pub(super) mod subscripts;

use std::cell::RefCell;
use std::rc::Rc;

use arrow_schema::DataType;

pub(super) use align::elementwise;

use super::failure::{Result, fail};
use super::session::Session;
use super::value::Value;
use crate::array::{DynArray, Index};
use crate::frame::{Expr, LazyFrame, col, lit};
use crate::io::rows::MAX_COLUMNS;
use crate::types::{Tuple, position};

/// What pandas calls the column of a Series with no name.
pub(super) const UNNAMED: &str = "0";

/// A table that every name for it sees change, as in Python.
pub(super) type Shared = Rc<RefCell<Frame>>;

#[derive(Clone)]
pub(super) struct Frame {
    base: Rc<Base>,
    /// Each adds hidden columns to the base, and may use those of earlier ones.
    lookups: Vec<Rc<align::Lookup>>,
    pub(super) keys: Vec<Expr>,
    pub(super) key_order: KeyOrder,
    /// `None` is every column of the base, even one that a file shows late. There are then no keys.
    columns: Option<Vec<Expr>>,
    pub(super) kind: Kind,
}

/// The rows. Frames that share one line up.
struct Base {
    rows: LazyFrame,
    /// If these are some rows of another base: that one, which is not picked itself, and the test.
    picked: Option<(Rc<Base>, Expr)>,
}

/// In the order in which one broadcasts to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// One aggregate or constant.
    Scalar,
    /// An aggregate of each column, which pandas holds as a Series by their names.
    Totals,
    Series,
    Table,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum KeyOrder {
    MayRepeat,
    Distinct,
    /// Distinct, and ascending.
    Sorted,
}

/// What stands between a table and its methods or subscripts, as `.str` does.
pub(super) enum Accessor {
    Text(Frame),
    /// A Series and the separator that splits it.
    Pieces(Frame, String),
    Time(Frame),
    Labels(Shared),
    Positions(Frame),
    Groups(groups::Groups),
    /// The column, unless it is the key, and its intervals.
    Grouper(Option<String>, intervals::Rule),
    Rolling(Frame, crate::frame::Rolling, i64),
}

impl From<Frame> for Value {
    fn from(frame: Frame) -> Self {
        Self::Frame(Rc::new(RefCell::new(frame)))
    }
}

impl From<Accessor> for Value {
    fn from(accessor: Accessor) -> Self {
        Self::Accessor(Rc::new(accessor))
    }
}

impl From<LazyFrame> for Frame {
    fn from(rows: LazyFrame) -> Self {
        Self {
            base: Rc::new(Base { rows, picked: None }),
            lookups: Vec::new(),
            keys: Vec::new(),
            key_order: KeyOrder::MayRepeat,
            columns: None,
            kind: Kind::Table,
        }
    }
}

pub(super) fn names(columns: &[Expr]) -> Vec<String> {
    columns.iter().map(Expr::name).collect()
}

/// `columns` under names that differ, and what reads them back under their own.
fn told_apart(columns: &[Expr]) -> (Vec<Expr>, Vec<Expr>) {
    let mut taken = foldhash::HashSet::default();
    let pair = |column: &Expr| {
        let mut name = column.name();
        while !taken.insert(name.clone()) {
            name += "_";
        }
        (column.alias(&name), col(&name).alias(column.name()))
    };
    columns.iter().map(pair).unzip()
}

impl Frame {
    /// The columns of an array of at most two axes, by number.
    pub(super) fn of_array(array: &DynArray) -> Result<Self> {
        let column = match array.ndim()? {
            0 => array.index([Index::NewAxis]),
            1 => array.clone(),
            2 if array.shape()?[1] > MAX_COLUMNS => {
                let shape = Tuple(array.shape()?);
                return fail(format_args!(
                    "an array of shape {shape} has more than {MAX_COLUMNS} columns, too many for a table"
                ));
            }
            2 => {
                let names = (0..array.shape()?[1]).map(|number| number.to_string());
                return Ok(LazyFrame::from_matrix(array.clone(), names).into());
            }
            _ => {
                let shape = Tuple(array.shape()?);
                return fail(format_args!(
                    "an array of shape {shape} has too many axes for a table"
                ));
            }
        };
        Ok(Self::from(LazyFrame::from_arrays([(UNNAMED, column)])).series(col(UNNAMED)))
    }

    /// Other columns over the same rows and keys.
    pub(super) fn with(&self, kind: Kind, columns: Vec<Expr>) -> Self {
        let keys = if kind >= Kind::Series { self.keys.clone() } else { Vec::new() };
        let (base, lookups) = (self.base.clone(), self.lookups.clone());
        Self { base, lookups, keys, key_order: self.key_order, columns: Some(columns), kind }
    }

    pub(super) fn series(&self, column: Expr) -> Self {
        self.with(Kind::Series, vec![column])
    }

    pub(super) fn keyed(self, keys: Vec<Expr>, key_order: KeyOrder) -> Self {
        Self { keys, key_order, ..self }
    }

    pub(super) fn without_keys(self) -> Self {
        self.keyed(Vec::new(), KeyOrder::MayRepeat)
    }

    /// The same rows under what pandas holds as a new index, so that they line up with no others.
    pub(super) fn renumbered(self) -> Self {
        Self { base: Rc::new(Base { rows: self.base.rows.clone(), picked: None }), ..self }
    }

    /// What the expressions read.
    fn rows(&self) -> LazyFrame {
        self.lookups.iter().fold(self.base.rows.clone(), |rows, lookup| lookup(&rows))
    }

    /// The keys, and then the columns.
    pub(super) fn lazy(&self) -> LazyFrame {
        let Some(columns) = &self.columns else { return self.rows() };
        let all = told_apart(&[&self.keys[..], columns].concat()).0;
        if self.kind >= Kind::Series {
            self.rows().select_each(all)
        } else {
            self.rows().select(all)
        }
    }

    pub(super) fn columns(&self, session: &Session) -> Result<Vec<Expr>> {
        match &self.columns {
            Some(columns) => Ok(columns.clone()),
            None => Ok(session.names(&self.base.rows)?.iter().map(col).collect()),
        }
    }

    pub(super) fn column(&self, name: &str) -> Result<Expr> {
        let Some(columns) = &self.columns else {
            self.base.rows.select([name]).schema()?;
            return Ok(col(name));
        };
        if let Some(column) = columns.iter().find(|column| column.name() == name) {
            return Ok(column.clone());
        }
        position(&*self.lazy().schema()?, name)?;
        fail(format_args!("{name:?} is a key, not a column; reset_index() makes it one"))
    }

    pub(super) fn column_or_key(&self, name: &str) -> Result<Expr> {
        let key = self.keys.iter().find(|key| key.name() == name);
        self.column(name).or_else(|failure| key.cloned().ok_or(failure))
    }

    /// The column of a Series, or the value of a scalar.
    pub(super) fn only(&self) -> Result<Expr> {
        match (self.kind, self.columns.as_deref()) {
            (Kind::Series | Kind::Scalar, Some([only])) => Ok(only.clone()),
            _ => fail("expected a Series, found a table; pick a column, as in df[\"a\"]"),
        }
    }

    pub(super) fn only_key(&self) -> Result<Expr> {
        match &self.keys[..] {
            [key] => Ok(key.clone()),
            [] => fail("there is no index; only the keys of groups, or of set_index, act as one"),
            _ => fail("there are several keys; reset_index() makes them columns"),
        }
    }

    /// The types of expressions over these rows, by what the sources know so far.
    pub(super) fn types(&self, columns: &[Expr]) -> Result<Vec<DataType>> {
        let schema = self.rows().select_each(told_apart(columns).0).schema()?;
        Ok(schema.fields().iter().map(|field| field.data_type().clone()).collect())
    }

    pub(super) fn type_of(&self, column: &Expr) -> Result<DataType> {
        Ok(self.types(std::slice::from_ref(column))?.remove(0))
    }

    /// The type that no later value widens, for a choice that would be wrong after that.
    pub(super) fn final_type_of(&self, column: &Expr, session: &Session) -> Result<DataType> {
        if self.type_of(column)? != DataType::Utf8 {
            self.settle(session)?;
        }
        self.type_of(column)
    }

    /// Makes every type final, unless the program is only explained.
    pub(super) fn settle(&self, session: &Session) -> Result<()> {
        if session.explains { Ok(()) } else { Ok(self.rows().settle()?) }
    }

    /// Changes each column, which keeps its name.
    pub(super) fn map(
        &self,
        session: &Session,
        mut change: impl FnMut(&Expr) -> Result<Expr>,
    ) -> Result<Self> {
        let columns = self.columns(session)?;
        let changed = columns.iter().map(|column| Ok(change(column)?.alias(column.name())));
        Ok(self.with(self.kind, changed.collect::<Result<_>>()?))
    }

    /// Adds a column, or replaces the one of its name.
    pub(super) fn set(&mut self, column: Expr, session: &Session) -> Result<()> {
        let mut columns = self.columns(session)?;
        match columns.iter_mut().find(|old| old.name() == column.name()) {
            Some(old) => *old = column,
            None => columns.push(column),
        }
        self.columns = Some(columns);
        Ok(())
    }

    fn is_row_wise(&self) -> bool {
        self.keys.iter().chain(self.columns.iter().flatten()).all(Expr::is_row_wise)
    }

    /// The same frame over rows in which its columns, and `others`, depend on one row each.
    fn flattened(&self, others: &[Expr]) -> (Self, Vec<Expr>) {
        let Some(columns) = self.columns.as_ref().filter(|_| !self.is_row_wise()) else {
            return (self.clone(), others.into());
        };
        let (stored, mut keys) = told_apart(&[&self.keys[..], columns, others].concat());
        let others = keys.split_off(self.keys.len() + columns.len());
        let columns = keys.split_off(self.keys.len());
        let flat = Self::from(self.rows().select_each(stored)).with(self.kind, columns);
        (flat.keyed(keys, self.key_order), others)
    }

    /// The same columns over the rows that `choose` gives, in their order, by the expressions `by`.
    pub(super) fn chosen(
        &self,
        by: &[Expr],
        choose: impl FnOnce(&LazyFrame, &[Expr]) -> Result<LazyFrame>,
    ) -> Result<Self> {
        let (flat, by) = self.flattened(by);
        let base = Rc::new(Base { rows: choose(&flat.rows(), &by)?, picked: None });
        Ok(Self { base, lookups: Vec::new(), ..flat })
    }

    /// As [`chosen`](Self::chosen), where the rows may come in another order.
    pub(super) fn reordered(
        &self,
        by: &[Expr],
        reorder: impl FnOnce(&LazyFrame, &[Expr]) -> LazyFrame,
    ) -> Result<Self> {
        let frame = self.chosen(by, |rows, by| Ok(reorder(rows, by)))?;
        Ok(Self { key_order: self.key_order.min(KeyOrder::Distinct), ..frame })
    }

    pub(super) fn cut(&self, cut: impl FnOnce(&LazyFrame) -> LazyFrame) -> Result<Self> {
        self.chosen(&[], |rows, _| Ok(cut(rows)))
    }

    pub(super) fn filter(&self, test: Expr) -> Result<Self> {
        if !(self.lookups.is_empty() && self.is_row_wise() && test.is_row_wise()) {
            return self.chosen(&[test], |rows, test| Ok(rows.filter(&test[0])));
        }
        let picked = match &self.base.picked {
            Some((whole, earlier)) => (whole.clone(), earlier & &test),
            None => (self.base.clone(), test.clone()),
        };
        let base = Rc::new(Base { rows: self.base.rows.filter(test), picked: Some(picked) });
        Ok(Self { base, ..self.clone() })
    }

    /// The same value, computed now.
    pub(super) fn persist(&self, session: &Session) -> Result<Self> {
        let stored = Self::from(session.persist_table(self.lazy())?);
        let Some(columns) = &self.columns else { return Ok(stored) };
        let mut keys = told_apart(&[&self.keys[..], columns].concat()).1;
        let mut columns = keys.split_off(self.keys.len());
        if self.kind < Kind::Series {
            columns.iter_mut().for_each(|column| *column = column.first());
        }
        Ok(stored.with(self.kind, columns).keyed(keys, self.key_order))
    }

    /// Totals as the Series that pandas has, and anything else as it is.
    pub(super) fn upright(&self) -> Self {
        let Some(columns) = self.columns.as_ref().filter(|_| self.kind == Kind::Totals) else {
            return self.clone();
        };
        let totals = self.lazy();
        let row =
            |name: String| totals.select([lit(&*name).alias("column"), col(name).alias(UNNAMED)]);
        let rows = Vec::from_iter(names(columns).into_iter().map(row));
        let series = Self::from(LazyFrame::concat(&rows)).series(col(UNNAMED));
        series.keyed(vec![col("column")], KeyOrder::Distinct)
    }

    /// What prints and saves. Totals of unlike types, which pandas holds as objects, become text.
    pub(super) fn delivered(&self) -> Result<LazyFrame> {
        let Some(columns) = self.columns.as_ref().filter(|_| self.kind == Kind::Totals) else {
            return Ok(self.lazy());
        };
        let types = self.types(columns)?;
        let is_alike =
            types.iter().all(DataType::is_numeric) || types.iter().all(|it| *it == types[0]);
        let cell = |it: &Expr| if is_alike { it.clone() } else { it.cast(DataType::Utf8) };
        Ok(self.with(Kind::Totals, columns.iter().map(cell).collect()).upright().lazy())
    }

    /// pandas' `to_numpy`, which leaves the keys out.
    pub(super) fn to_array(&self) -> Result<DynArray> {
        let frame = self.upright().without_keys();
        let lazy = frame.lazy();
        Ok(match frame.kind {
            Kind::Table => lazy.to_matrix(lazy.settled_names()?),
            Kind::Scalar => lazy.to_array(frame.only()?.name()).index([Index::At(0)]),
            _ => lazy.to_array(frame.only()?.name()),
        })
    }
}
