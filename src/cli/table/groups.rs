//! Rows grouped by keys, and their aggregates in pandas' order.

use std::rc::Rc;

use arrow_schema::DataType;

use super::align::hidden;
use super::intervals::Rule;
use super::{Frame, KeyOrder, Kind, Shared, UNNAMED, cells, told_apart};
use crate::cli::failure::{Result, fail};
use crate::cli::session::Session;
use crate::frame::{Expr, LazyFrame, col, lit, row_index, when};
use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::window::Window;

#[derive(Clone)]
pub(in crate::cli) struct Groups {
    pub(in crate::cli) table: Shared,
    /// Each is a Series.
    pub(in crate::cli) keys: Vec<Frame>,
    /// The columns that are keys, and so are not aggregated unless picked.
    pub(in crate::cli) key_columns: Vec<String>,
    pub(in crate::cli) picked: Option<Vec<String>>,
    pub(in crate::cli) kind: Kind,
    /// Otherwise groups come in the order of their first rows.
    pub(in crate::cli) is_sorted: bool,
    /// Otherwise the keys become plain columns.
    pub(in crate::cli) keeps_keys: bool,
    pub(in crate::cli) drops_missing: bool,
    /// If the only key is an interval of time, so that empty intervals have rows too.
    pub(in crate::cli) intervals: Option<Rule>,
    /// The times that those intervals hold, as a Series. pandas puts the rows in their order.
    pub(in crate::cli) times: Option<Frame>,
}

/// One column of the result.
pub(in crate::cli) struct Output {
    /// Under the name of the result.
    pub(in crate::cli) input: Expr,
    pub(in crate::cli) reduce: Box<dyn Fn(&Expr) -> Expr>,
}

impl Groups {
    /// The rows of `frame` by expressions over them.
    pub(in crate::cli) fn new(frame: &Frame, keys: &[Expr]) -> Self {
        Self {
            table: Shared::new(frame.clone().into()),
            keys: keys.iter().map(|key| frame.series(key.clone())).collect(),
            key_columns: Vec::new(),
            picked: None,
            kind: frame.kind,
            is_sorted: true,
            keeps_keys: true,
            drops_missing: false,
            intervals: None,
            times: None,
        }
    }

    /// The columns to aggregate.
    pub(in crate::cli) fn values(&self, session: &Session) -> Result<Frame> {
        let table = self.table.borrow();
        let mut columns = match &self.picked {
            Some(names) => names.iter().map(|name| table.column(name)).collect::<Result<_>>()?,
            None => table.columns(session)?,
        };
        columns.retain(|it| self.picked.is_some() || !self.key_columns.contains(&it.name()));
        Ok(table.with(self.kind, columns))
    }

    /// The table, and the keys over its rows.
    pub(in crate::cli) fn with_keys(&self, session: &Session) -> Result<(Frame, Vec<Expr>)> {
        let mut table = self.table.borrow().clone();
        let keys = self.keys.iter().map(|key| Ok(table.adopt(key, session)?.remove(0)));
        let keys = keys.collect::<Result<_>>()?;
        Ok((table, keys))
    }

    /// The groups come in no particular order unless this `is_ordered`.
    fn grouped(
        &self,
        kind: Kind,
        outputs: &[Output],
        is_ordered: bool,
        session: &Session,
    ) -> Result<Frame> {
        let (mut table, keys) = self.with_keys(session)?;
        let picks = outputs.iter().any(|it| (it.reduce)(&it.input).picks_by_place());
        let times = self.times.as_ref().filter(|_| picks).map(|it| table.adopt(it, session));
        let times = times.transpose()?;
        let mut inputs = Vec::from_iter(outputs.iter().map(|output| output.input.clone()));
        inputs.extend((is_ordered && !self.is_sorted).then(row_index));
        let mut source = table.with(Kind::Table, inputs).keyed(keys, KeyOrder::MayRepeat);
        source = match times {
            Some(times) => source.reordered(&times, |rows, times| rows.sort(times))?,
            None => source.flattened(&[]).0,
        };
        if self.drops_missing || self.intervals.is_some() {
            for key in source.keys.clone() {
                source = source.filter(!key.is_missing())?;
            }
        }
        let (inputs, count) = (source.columns(session)?, source.keys.len());
        let reduced = inputs.iter().enumerate().map(|(at, input)| {
            outputs.get(at).map_or_else(|| input.min(), |it| (it.reduce)(input)).alias(input.name())
        });
        let all = Vec::from_iter(source.keys.iter().cloned().chain(reduced));
        let (stored, mut keys) = told_apart(&all);
        let rows = source.rows().group_by(&stored[..count]).agg(stored[count..].iter().cloned());
        let order = if self.is_sorted { &stored[..count] } else { &stored[stored.len() - 1..] };
        let rows = rows.sort(order.iter().filter(|_| is_ordered).map(|it| col(it.name())));
        let columns = keys.split_off(count)[..outputs.len()].to_vec();
        let order =
            if is_ordered && self.is_sorted { KeyOrder::Sorted } else { KeyOrder::Distinct };
        Ok(Frame::from(rows).with(kind, columns).keyed(keys, order))
    }

    pub(in crate::cli) fn aggregate(
        &self,
        kind: Kind,
        outputs: &[Output],
        session: &Session,
    ) -> Result<Frame> {
        let mut groups = self.grouped(kind, outputs, true, session)?;
        if let Some(rule) = self.intervals.as_ref().filter(|_| !session.explains) {
            groups = groups.persist(session)?;
            let mut all = rule.spanning(&groups, session)?;
            // An interval with no rows has the aggregates of none, such as a sum of 0.
            let empty = |output: &Output| -> Result<Expr> {
                let input =
                    self.table.borrow().series(output.input.clone()).cut(|it| it.head(0))?;
                let total = input.with(Kind::Scalar, vec![(output.reduce)(&input.only()?)]);
                cells::constant(&total.into(), session)
            };
            let found = all.adopt(&groups, session)?.into_iter().zip(outputs);
            let columns = found.map(|(column, output)| Ok(column.fill_null(empty(output)?)));
            groups = all.with(kind, columns.collect::<Result<_>>()?);
        }
        if self.keeps_keys {
            return Ok(groups);
        }
        // pandas leaves out a key whose name an aggregate has.
        let columns = groups.columns(session)?;
        groups.keys.retain(|key| columns.iter().all(|column| column.name() != key.name()));
        groups.with_plain_keys(session)
    }

    /// The aggregates of its group, in each row.
    pub(in crate::cli) fn transform(&self, outputs: &[Output], session: &Session) -> Result<Frame> {
        let groups = self.grouped(self.kind, outputs, false, session)?;
        let (mut table, keys) = self.with_keys(session)?;
        let columns = table.look_up(keys, &groups, session)?;
        Ok(table.with(self.kind, columns))
    }

    /// What `change` makes of each value and the one `rows` before it in its group.
    pub(in crate::cli) fn shifted(
        &self,
        rows: i64,
        session: &Session,
        change: fn(&Expr, &Expr) -> Expr,
    ) -> Result<Frame> {
        let columns = self.values(session)?.columns(session)?;
        let earlier = Vec::from_iter(columns.iter().map(hidden));
        let changed = columns.iter().zip(&earlier);
        let changed = changed.map(|(own, it)| change(own, &col(it.name())).alias(own.name()));
        self.in_order(changed.collect(), session, move |all, by| {
            all.shifted_within(by, &earlier, rows)
        })
    }

    /// The total of each value and those before it in its group.
    pub(in crate::cli) fn totalled(&self, session: &Session) -> Result<Frame> {
        let values = self.values(session)?;
        let columns = values.columns(session)?;
        values.settle(session)?;
        let (mut widened, mut totals) = (Vec::new(), Vec::new());
        for (column, own) in columns.iter().zip(values.types(&columns)?) {
            let result = Window::Cumulative(Aggregate::Sum).output(Some(&own))?;
            let wide = if result.is_floating() { DataType::Float64 } else { result.clone() };
            let name = widened.push_mut(hidden(&column.cast(wide))).name();
            totals.push(col(name).cast(result).alias(column.name()));
        }
        self.in_order(totals, session, move |all, by| all.totalled_within(by, &widened))
    }

    /// How many rows come before each in its group.
    pub(in crate::cli) fn counted(&self, session: &Session) -> Result<Frame> {
        let name = hidden(&lit(0)).name();
        self.in_order(vec![col(&name).alias(UNNAMED)], session, move |all, by| {
            all.counted_within(by, &name)
        })
    }

    /// `columns`, which read those that `add` adds to the rows by the keys.
    fn in_order(
        &self,
        columns: Vec<Expr>,
        session: &Session,
        add: impl Fn(&LazyFrame, &[Expr]) -> LazyFrame + 'static,
    ) -> Result<Frame> {
        if self.times.is_some() {
            return fail("this is for groups by keys; group by dt.floor(...) for intervals");
        }
        let (mut table, keys) = self.with_keys(session)?;
        let tests = keys.iter().filter(|_| self.drops_missing).map(|key| !key.is_missing());
        let has_keys = tests.reduce(|a, b| a & b);
        table.add_lookup(Rc::new(move |rows| add(rows, &keys)), session)?;
        let table = table.with(self.kind, columns);
        match has_keys {
            Some(test) => table.map(session, |column| Ok(when(&test).then(column).into())),
            None => Ok(table),
        }
    }
}

impl Frame {
    /// pandas' `reset_index`.
    pub(in crate::cli) fn with_plain_keys(&self, session: &Session) -> Result<Self> {
        self.table_of([self.keys.clone(), self.columns(session)?].concat())
            .map(|it| it.without_keys().renumbered())
    }

    /// A table of `columns`, whose names must differ.
    pub(in crate::cli) fn table_of(&self, columns: Vec<Expr>) -> Result<Self> {
        let mut seen = foldhash::HashSet::default();
        match columns.iter().map(Expr::name).find(|name| !seen.insert(name.clone())) {
            Some(name) => fail(format_args!("two columns are named {name:?}; rename one")),
            None => Ok(self.with(Kind::Table, columns)),
        }
    }
}
