//! What follows the order of the rows within each group.

use super::frame;
use super::groups::groups;
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::names::Function;
use crate::cli::table::groups::{Groups, Output};
use crate::cli::table::{Frame, KeyOrder, Kind};
use crate::frame::{Expr, SortBy, len, lit};

pub(super) const ROWS: &[Function] = &[
    frame(".shift()", "a periods", |c| {
        groups(c)?.shifted(c.or("periods", 1)?, c.session, |_, earlier| earlier.clone())
    }),
    frame(".diff()", "a periods", |c| {
        groups(c)?.shifted(c.or("periods", 1)?, c.session, Expr::difference)
    }),
    frame(".cumcount()", "a", |c| places(c, &groups(c)?)),
    frame(".cumsum()", "a", |c| groups(c)?.totalled(c.session)),
    frame(".head() .tail()", "a n", ends),
    frame(".nlargest()", "a n", |c| extremes(c, SortBy::descending)),
    frame(".nsmallest()", "a n", |c| extremes(c, SortBy::from)),
    frame(".value_counts()", "a", |c| {
        let mut groups = sorted_groups(c)?;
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

fn sorted_groups(call: &Call) -> Result<Groups> {
    match groups(call)? {
        groups if groups.is_sorted => Ok(groups),
        _ => fail(format_args!("`{}` of groups takes no `sort=False`", call.function)),
    }
}

/// The position of each row in its group.
fn places(call: &Call, groups: &Groups) -> Result<Frame> {
    Groups { kind: Kind::Series, ..groups.clone() }.counted(call.session)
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
    let (groups, rows) = (sorted_groups(call)?, call.or("n", 5)?);
    let value = groups.values(call.session)?.only()?;
    let (table, keys) = groups.with_keys(call.session)?;
    let mut series =
        table.series(value.clone()).keyed([&keys[..], &table.keys].concat(), KeyOrder::MayRepeat);
    for key in keys.iter().filter(|_| groups.drops_missing) {
        series = series.filter(!key.is_missing())?;
    }
    let by = [&[series.only()?], &series.keys[..keys.len()]].concat();
    series.reordered(&by, |all, by| {
        all.sort([order(by[0].clone())]).group_by(&by[1..]).head(rows).sort(&by[1..])
    })
}
