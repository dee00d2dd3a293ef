//! Turning the values of a key into columns.

use super::columns::series;
use super::frame;
use super::reductions::{Reducer, name_of, reducer};
use crate::cli::call::{Call, Label};
use crate::cli::failure::{Result, fail};
use crate::cli::names::Function;
use crate::cli::table::align::hidden;
use crate::cli::table::groups::{Groups, Output};
use crate::cli::table::{Frame, KeyOrder, Kind, cells};
use crate::cli::value::Value;
use crate::frame::{Expr, lit, row_index, when};

/// Each column is an aggregate over all the rows.
const MAX_COLUMNS: usize = 1000;

const PIVOT: &str = "a|data values index columns aggfunc fill_value";

pub(super) const FUNCTIONS: &[Function] = &[
    frame("pivot_table", PIVOT, pivot_table),
    frame("crosstab", "a|index columns", |c| {
        let mut rows = series(c)?;
        let keys = [rows.only()?, rows.operand(&c.get("columns")?, c.session)?];
        let counts = long(c, &rows, &keys, lit(0).alias("count"), reducer("size", 1, 0.5)?)?;
        unstacked(c, &counts, Some(0.into()))
    }),
];

pub(super) const ROWS: &[Function] = &[
    frame(".pivot_table()", PIVOT, pivot_table),
    frame(".unstack()", "a * fill_value", |c| unstacked(c, &series(c)?, c.optional("fill_value")?)),
];

/// One aggregate by `keys`, none of which is missing.
fn long(call: &Call, rows: &Frame, keys: &[Expr], input: Expr, reduce: Reducer) -> Result<Frame> {
    let groups = Groups { drops_missing: true, ..Groups::new(rows, keys) };
    groups.aggregate(Kind::Series, &[Output { input, reduce }], call.session)
}

fn pivot_table(call: &Call) -> Result<Frame> {
    let (table, how) = (call.frame()?, call.or("aggfunc", Value::Text("mean".into()))?);
    let mut names = Label::all(call.get("index")?);
    names.push(call.get::<Label>("columns")?.0);
    let keys = names.iter().map(|name| table.column_or_key(name)).collect::<Result<Vec<_>>>()?;
    let input = match name_of(&how)? {
        "size" => lit(0).alias("size"),
        _ => table.column(&call.get::<Label>("values")?.0)?,
    };
    let cells = long(call, &table, &keys, input, reducer(name_of(&how)?, 1, 0.5)?)?;
    unstacked(call, &cells.filter(!cells.only()?.is_missing())?, call.optional("fill_value")?)
}

/// A column for each value of the last key. The Series is computed at once.
fn unstacked(call: &Call, series: &Frame, fill: Option<Value>) -> Result<Frame> {
    let session = call.session;
    if series.keys.len() < 2 || series.key_order == KeyOrder::MayRepeat {
        return fail("`unstack` takes the result of a group-by with several keys; see pivot_table");
    }
    let mut series = series.persist(session)?;
    let (mut keys, value) = (series.keys.clone(), series.only()?);
    let last = keys.split_off(keys.len() - 1);
    let heads = Groups::new(&series, &last).aggregate(Kind::Table, &[], session)?;
    let names = session.table(&heads.lazy().head(MAX_COLUMNS + 1))?.texts(&last[0].name())?;
    if names.len() > MAX_COLUMNS {
        return fail(format_args!("the last key has over {MAX_COLUMNS} values to make columns of"));
    }
    let place = series.look_up(last, &heads.series(row_index()), session)?.remove(0);
    let fill = fill.map(|fill| cells::constant(&fill, session)).transpose()?;
    let count = names.len();
    let column = |(number, name): (usize, Option<String>)| Output {
        input: Expr::from(when(place.eq(number)).then(&value)).alias(name.unwrap_or("nan".into())),
        reduce: Box::new(Expr::first),
    };
    let mut outputs = Vec::from_iter(names.into_iter().enumerate().map(column));
    let groups = Groups::new(&series, &keys);
    let Some(fill) = fill else { return groups.aggregate(Kind::Table, &outputs, session) };
    // A cell that is there keeps its missing value.
    let presence =
        |number| Output { input: hidden(&place.eq(number)), reduce: Box::new(Expr::max) };
    outputs.extend((0..count).map(presence));
    let table = groups.aggregate(Kind::Table, &outputs, session)?;
    let columns = table.columns(session)?;
    let filled = |(cell, is_there): (&Expr, &Expr)| {
        when(is_there).then(cell).otherwise(&fill).alias(cell.name())
    };
    Ok(table.with(Kind::Table, columns.iter().zip(&columns[count..]).map(filled).collect()))
}
