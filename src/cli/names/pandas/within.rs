//! What follows the order of the rows within each group.

use arrow_schema::DataType;

use super::frame;
use super::groups::groups;
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::names::Function;
use crate::cli::table::groups::{Groups, Output};
use crate::cli::table::{Frame, KeyOrder, Kind, UNNAMED};
use crate::frame::{Expr, SortBy, len, lit, row_index, when};
use crate::types::DType;

pub(super) const ROWS: &[Function] = &[
    frame(".shift()", "a periods", |c| by_periods(c, Expr::shift)),
    frame(".diff()", "a periods", |c| by_periods(c, Expr::diff)),
    frame(".cumcount()", "a", |c| places(c, &groups(c)?)),
    frame(".cumsum()", "a", cumsum),
    frame(".head() .tail()", "a n", ends),
    frame(".nlargest()", "a n", |c| extremes(c, SortBy::descending)),
    frame(".nsmallest()", "a n", |c| extremes(c, SortBy::from)),
    frame(".value_counts()", "a", |c| {
        let mut groups = groups(c)?;
        let (values, outer) = (groups.values(c.session)?, groups.keys.len());
        let present = values.filter(!values.only()?.is_missing())?;
        groups.keys.push(values);
        (groups.table, groups.is_sorted) = (std::rc::Rc::new(present.into()), false);
        let size = Output { input: lit(0).alias("count"), reduce: Box::new(|_| len()) };
        let counts =
            Groups { keeps_keys: true, ..groups }.aggregate(Kind::Series, &[size], c.session)?;
        let by = [&counts.keys[..outer], &[-counts.only()?]].concat();
        counts.reordered(&by, |rows, by| rows.sort(by))
    }),
];

/// A function of each row and the one `periods` before it in its group.
fn by_periods(call: &Call, function: fn(&Expr, i64) -> Expr) -> Result<Frame> {
    let (groups, rows) = (groups(call)?, call.or("periods", 1)?);
    let columns = groups.values(call.session)?.columns(call.session)?;
    groups.in_order(columns, call.session, |column, start| {
        when(start.shift(rows).eq(start)).then(function(column, rows)).into()
    })
}

/// The position of each row in its group.
fn places(call: &Call, groups: &Groups) -> Result<Frame> {
    let groups = Groups { kind: Kind::Series, ..groups.clone() };
    groups.in_order(vec![lit(0).alias(UNNAMED)], call.session, |_, start| row_index() - start)
}

/// The total over all the rows so far, less that before the group, which is exact for integers alone.
fn cumsum(call: &Call) -> Result<Frame> {
    let (groups, session) = (groups(call)?, call.session);
    let values = groups.values(session)?;
    let columns = values.columns(session)?;
    values.settle(session)?;
    if !values.types(&columns)?.iter().all(|it| it.is_integer() || *it == DataType::Boolean) {
        return fail("`cumsum` of groups is for integers and booleans");
    }
    groups.in_order(columns, session, |column, start| {
        let own = column.cast(DType::I64);
        let total = own.fill_null(0).cum_sum();
        let before = when(row_index().eq(start)).then(&total - own.fill_null(0));
        when(own.is_not_null()).then(&total - Expr::from(before).forward_fill()).into()
    })
}

/// The first or last rows of each group, in the order of the table.
fn ends(call: &Call) -> Result<Frame> {
    let (groups, session, rows) = (groups(call)?, call.session, call.or::<usize>("n", 5)?);
    let mut table = match groups.picked {
        Some(_) => groups.values(session)?,
        None => groups.table.borrow().clone(),
    };
    let place = table.adopt(&places(call, &groups)?, session)?.remove(0);
    if call.function == "head" {
        return table.filter(place.lt(rows));
    }
    let size = Output { input: lit(0), reduce: Box::new(|_| len()) };
    let size = table.adopt(&groups.transform(&[size], session)?, session)?.remove(0);
    table.filter((size - place).le(rows))
}

/// The keys of the groups come before those that the Series has.
fn extremes(call: &Call, order: fn(Expr) -> SortBy) -> Result<Frame> {
    let (groups, rows) = (groups(call)?, call.or("n", 5)?);
    let value = groups.values(call.session)?.only()?;
    let (table, keys) = groups.with_keys(call.session)?;
    let mut series =
        table.series(value.clone()).keyed([&keys[..], &table.keys].concat(), KeyOrder::MayRepeat);
    for key in keys.iter().filter(|_| groups.drops_missing) {
        series = series.filter(!key.is_missing())?;
    }
    let by = [&[series.only()?], &series.keys[..keys.len()]].concat();
    series.reordered(&by, |all, by| all.sort([order(by[0].clone())]).group_by(&by[1..]).head(rows))
}
