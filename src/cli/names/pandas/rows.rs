//! Choosing and ordering rows.

use super::columns::series;
use super::frame;
use crate::array::Index;
use crate::cli::call::{Call, Label};
use crate::cli::failure::{Result, fail};
use crate::cli::names::Function;
use crate::cli::table::groups::{Groups, Output};
use crate::cli::table::subscripts::sliced;
use crate::cli::table::{Frame, KeyOrder, Kind, UNNAMED};
use crate::frame::{Expr, SortBy, len, row_index};

pub(super) const ROWS: &[Function] = &[
    frame(".head()", "a n", |c| {
        sliced(&c.frame()?, Index::Slice { start: None, stop: Some(c.or("n", 5)?), step: 1 })
    }),
    frame(".tail()", "a n", |c| {
        let rows = c.or::<isize>("n", 5)?;
        let (start, stop) = (Some(rows.saturating_neg()), (rows == 0).then_some(0));
        sliced(&c.frame()?, Index::Slice { start, stop, step: 1 })
    }),
    frame(".sample()", "a n frac * random_state", sample),
    frame(".sort_values()", "a by * ascending kind na_position ignore_index inplace", |c| {
        sorted(c, by(c, "by")?)
    }),
    frame(".sort_index()", "a * ascending na_position inplace", |c| {
        let frame = c.frame()?;
        if frame.keys.is_empty() {
            return frame.only_key().map(|_| frame);
        }
        let is_ascending = c.or("ascending", vec![true])?.iter().all(|&it: &bool| it);
        let is_sorted = frame.key_order >= KeyOrder::Distinct && is_ascending;
        let mut sorted = sorted(c, frame.keys)?;
        sorted.key_order = if is_sorted { KeyOrder::Sorted } else { sorted.key_order };
        Ok(sorted)
    }),
    frame(".nlargest()", "a n columns", |c| {
        let rows = c.or("n", 5)?;
        c.frame()?.reordered(&by(c, "columns")?, |all, by| all.top_k(rows, by))
    }),
    frame(".nsmallest()", "a n columns", |c| {
        let rows = c.or("n", 5)?;
        c.frame()?.reordered(&by(c, "columns")?, |all, by| all.bottom_k(rows, by))
    }),
    frame(".dropna()", "a * subset how ignore_index inplace", |c| {
        let needs_all = c.choice("how", &["any", "all"])? == "any";
        let tests = subset(c)?.into_iter().map(|column| !column.is_missing());
        let test = tests.reduce(|a, b| if needs_all { a & b } else { a | b });
        indexed(c, c.frame()?.filter(test.unwrap_or(needs_all.into()))?)
    }),
    frame(".drop_duplicates()", "a subset * keep ignore_index inplace", |c| {
        if c.choice("keep", &["first"]).is_ok() {
            return indexed(c, first_of_each(&c.frame()?, &subset(c)?)?);
        }
        let (frame, repeats) = duplicated(c)?;
        indexed(c, frame.filter(!repeats)?)
    }),
    frame(".duplicated()", "a subset keep", |c| {
        let (frame, repeats) = duplicated(c)?;
        Ok(frame.series(repeats.alias(frame.only().map_or(UNNAMED.into(), |it| it.name()))))
    }),
    frame(".unique()", "a", |c| first_of_each(&series(c)?.without_keys(), &subset(c)?)),
    frame(".repartition()", "a * npartitions", |c| {
        let count = c.get("npartitions")?;
        c.frame()?.cut(|rows| rows.repartition(count))
    }),
];

/// The columns that an argument names, or that of a Series.
fn by(call: &Call, argument: &str) -> Result<Vec<Expr>> {
    match call.frame()? {
        series if series.kind == Kind::Series => Ok(vec![series.only()?]),
        table => {
            Label::all(call.get(argument)?).iter().map(|name| table.column_or_key(name)).collect()
        }
    }
}

pub(super) fn subset(call: &Call) -> Result<Vec<Expr>> {
    let frame = call.frame()?;
    match call.labels("subset")? {
        Some(names) => names.iter().map(|name| frame.column(name)).collect(),
        None => frame.columns(call.session),
    }
}

fn indexed(call: &Call, frame: Frame) -> Result<Frame> {
    Ok(if call.or("ignore_index", false)? { frame.without_keys().renumbered() } else { frame })
}

fn sorted(call: &Call, by: Vec<Expr>) -> Result<Frame> {
    let ascending = call.or("ascending", vec![true])?;
    if ascending.len() != 1 && ascending.len() != by.len() {
        return fail("`ascending` is one bool, or one for each key");
    }
    let is_missing_first = call.choice("na_position", &["last", "first"])? == "first";
    let key = |(key, &ascending): (&Expr, &bool)| {
        let key = if ascending { key.into() } else { SortBy::descending(key) };
        if is_missing_first { key.nulls_first() } else { key }
    };
    indexed(
        call,
        call.frame()?.reordered(&by, |rows, by| {
            rows.sort(by.iter().zip(ascending.iter().cycle()).map(key))
        })?,
    )
}

fn first_of_each(frame: &Frame, by: &[Expr]) -> Result<Frame> {
    frame.chosen(by, |rows, by| {
        if by.iter().all(Expr::is_plain_column) {
            return Ok(rows.unique(by.iter().map(Expr::name)));
        }
        let names = Vec::from_iter((0..by.len()).map(|at| format!("\0by{at}")));
        let keys = by.iter().zip(&names).map(|(key, name)| key.alias(name));
        Ok(rows.with_columns(keys).unique(&names).drop(&names))
    })
}

/// The frame, and whether each row repeats another that `keep` prefers.
fn duplicated(call: &Call) -> Result<(Frame, Expr)> {
    let mut frame = call.frame()?;
    let (reduce, own): (fn(&Expr) -> Expr, _) = match call.optional::<bool>("keep") {
        Ok(Some(false)) => (|_| len(), 1.into()),
        _ if call.choice("keep", &["first", "last"])? == "first" => (Expr::min, row_index()),
        _ => (Expr::max, row_index()),
    };
    let groups = Groups { kind: Kind::Series, ..Groups::new(&frame, &subset(call)?) };
    let kept = groups
        .transform(&[Output { input: row_index(), reduce: Box::new(reduce) }], call.session)?;
    let repeats = frame.adopt(&kept, call.session)?.remove(0).ne(own);
    Ok((frame, repeats))
}

fn sample(call: &Call) -> Result<Frame> {
    let frame = call.frame()?;
    let seed = call.or("random_state", crate::cli::names::creation::fresh_seed()?)?;
    let total = call.session.count(&frame.lazy())?;
    let rows = match (call.optional("n")?, call.optional::<f64>("frac")?) {
        (rows, None) => rows.unwrap_or(1),
        (None, Some(fraction @ 0.0..=1.0)) => (fraction * total as f64).round_ties_even() as usize,
        _ => return fail("give `n`, or a `frac` from 0 to 1"),
    };
    if rows > total {
        return fail(format_args!("{rows} different rows cannot be drawn from {total}"));
    }
    frame.reordered(&[], |all, _| all.sample_n(rows, seed))
}
