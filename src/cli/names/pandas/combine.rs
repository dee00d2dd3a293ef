//! Making tables, and merging and stacking them.

use super::{ByName, frame};
use crate::cli::call::{Call, FromValue, Label};
use crate::cli::failure::{Result, fail};
use crate::cli::names::{Function, value};
use crate::cli::table::intervals::Rule;
use crate::cli::table::{Accessor, Frame, KeyOrder, Kind, UNNAMED, cells, names, subscripts};
use crate::cli::value::{Brackets, Value};
use crate::frame::{Join, LazyFrame, col};

const MERGE: &str = "a|left right how on left_on right_on left_index right_index sort suffixes";

pub(super) const FUNCTIONS: &[Function] = &[
    frame("DataFrame", "data * columns", table),
    frame("Series", "data * name", |c| {
        let series = listed(&c.get("data")?, c)?;
        let own = series.only()?;
        Ok(series.series(c.optional::<Label>("name")?.map_or(own.clone(), |it| own.alias(it.0))))
    }),
    frame("from_pandas", "a npartitions", |c| c.frame()),
    frame("merge", MERGE, merge),
    frame("concat", "objs * axis ignore_index", concat),
    value("NamedAgg", "column aggfunc", |c| {
        Value::sequence(Brackets::Tuple, [c.get("column")?, c.get("aggfunc")?])
    }),
    value("Grouper", "key * freq", |c| match c.optional::<String>("freq")? {
        Some(rule) => {
            Ok(Accessor::Grouper(c.optional::<Label>("key")?.map(|it| it.0), Rule::parse(&rule)?)
                .into())
        }
        None => c.get("key"),
    }),
];

pub(super) const ROWS: &[Function] = &[frame(".merge()", MERGE, merge)];

/// A list, an array or a Series as a frame.
fn listed(value: &Value, call: &Call) -> Result<Frame> {
    match value {
        Value::Frame(frame) if frame.borrow().kind != Kind::Scalar => Ok(frame.borrow().upright()),
        Value::Sequence(list) if !matches!(list.items.first(), Some(Value::Sequence(_))) => {
            cells::series(&list.items, call.session)
        }
        other => Frame::of_array(&other.to_array(None)?),
    }
}

fn table(call: &Call) -> Result<Frame> {
    let (data, session) = (call.get("data")?, call.session);
    if !matches!(data, Value::Dict(_)) {
        let frame = listed(&data, call)?;
        let table = Value::from(frame.with(Kind::Table, frame.columns(session)?));
        match call.optional::<Value>("columns")? {
            Some(_) if matches!(data, Value::Frame(_)) => {
                return fail("pick columns with df[[...]]");
            }
            Some(names) => subscripts::store_attribute(&table, "columns", &names, session)?,
            None => {}
        }
        return Frame::from_value(&table, session);
    }
    if call.is_given("columns") {
        return fail("a dict names its columns itself");
    }
    let entries = call.get::<ByName<Value>>("data")?.0;
    let (mut lists, mut arrays, mut all_series) = (Vec::new(), Vec::new(), Vec::new());
    for (name, value) in &entries {
        match value {
            Value::Sequence(list) => {
                lists.push((name.clone(), cells::column(&list.items, session)?))
            }
            Value::Array(array) if array.lazy.ndim()? > 0 => {
                arrays.push((name, array.lazy.clone()))
            }
            Value::Frame(it) if it.borrow().kind != Kind::Scalar => {
                all_series.push(it.borrow().upright())
            }
            _ => {}
        }
    }
    // Columns of one kind share their rows. The others are then laid beside them.
    let (mut table, is_own): (_, fn(&Value) -> bool) = match all_series.split_first() {
        Some((first, others)) => (
            others.iter().try_fold(first.clone(), |all, next| all.beside(next, true, session))?,
            |_| false,
        ),
        None if !arrays.is_empty() => (
            LazyFrame::from_arrays(arrays).into(),
            |it| matches!(it, Value::Array(it) if it.lazy.ndim().is_ok_and(|rank| rank > 0)),
        ),
        None if !lists.is_empty() => (cells::table(lists)?, |it| matches!(it, Value::Sequence(_))),
        None => return fail("a table needs a list, an array or a Series"),
    };
    let column = |(name, value): &(String, Value)| match is_own(value) {
        true => Ok(col(name)),
        false => Ok(table.operand(value, session)?.alias(name)),
    };
    let columns = entries.iter().map(column).collect::<Result<_>>()?;
    table.table_of(columns)
}

fn concat(call: &Call) -> Result<Frame> {
    let frames = call.get::<Vec<Frame>>("objs")?.iter().map(Frame::upright).collect::<Vec<_>>();
    let Some((first, others)) = frames.split_first() else {
        return fail("there is nothing to join");
    };
    if frames.iter().any(|frame| frame.kind == Kind::Scalar) {
        return fail("expected tables or Series, found a scalar");
    }
    let ignores_keys = call.or("ignore_index", false)?;
    if call.is_across(false)? {
        if ignores_keys {
            return fail("`ignore_index` here is for axis=0");
        }
        let all = others
            .iter()
            .try_fold(first.clone(), |all, next| all.beside(next, false, call.session))?;
        return all.table_of(all.columns(call.session)?);
    }
    let keys = if ignores_keys { Vec::new() } else { names(&first.keys) };
    if !ignores_keys && others.iter().any(|other| names(&other.keys) != keys) {
        return fail("the keys differ; give ignore_index=True, or use reset_index()");
    }
    let name_of = |frame: &Frame| frame.only().ok().map(|column| column.name());
    let is_series = frames.iter().all(|frame| frame.kind == Kind::Series);
    let shared =
        name_of(first).filter(|name| others.iter().all(|it| name_of(it).as_ref() == Some(name)));
    let name = shared.unwrap_or(UNNAMED.into());
    let part = |frame: &Frame| {
        let frame =
            if is_series { frame.series(frame.only()?.alias(&name)) } else { frame.clone() };
        Ok(if keys.is_empty() {
            frame.without_keys()
        } else {
            frame.with_plain_keys(call.session)?
        }
        .lazy())
    };
    let mut stacked =
        Frame::from(LazyFrame::concat(&frames.iter().map(part).collect::<Result<Vec<_>>>()?));
    if !keys.is_empty() {
        stacked = subscripts::with_keys(&stacked, &keys, call.session)?;
    }
    Ok(if is_series { stacked.series(col(name)) } else { stacked })
}

fn merge(call: &Call) -> Result<Frame> {
    let session = call.session;
    let sides = [call.frame()?, call.get::<Frame>("right")?.upright()];
    let hows = ["inner", "left", "right", "outer", "cross", "left_anti", "right_anti", "leftsemi"];
    let how = call.choice("how", &hows)?;
    let on_keys = [call.or("left_index", false)?, call.or("right_index", false)?];
    let given = |side: usize| match on_keys[side] {
        true if sides[side].keys.is_empty() => sides[side].only_key().map(|_| None),
        true => Ok(Some(names(&sides[side].keys))),
        false => call.labels(["left_on", "right_on"][side]),
    };
    let mut on = match (call.labels("on")?, given(0)?, given(1)?) {
        (None, None, None) if how == "cross" => [Vec::new(), Vec::new()],
        _ if how == "cross" => return fail("a cross merge has no keys"),
        (Some(on), None, None) => [on.clone(), on],
        (None, Some(left), Some(right)) if left.len() == right.len() => [left, right],
        (None, None, None) => {
            let (mut common, theirs) =
                (names(&sides[0].columns(session)?), names(&sides[1].columns(session)?));
            common.retain(|name| theirs.contains(name));
            [common.clone(), common]
        }
        _ => return fail("give `on`, or as many keys in `left_on` as in `right_on`"),
    };
    // A key that is joined on becomes a column. Where the other side has a column, that gives the name.
    let (mut tables, mut are_keys) = (Vec::new(), [false; 2]);
    for (side, frame) in sides.iter().enumerate() {
        let is_key = |name: &String| {
            on_keys[side] || frame.column(name).is_err() && frame.column_or_key(name).is_ok()
        };
        if !on[side].iter().any(is_key) {
            tables.push(frame.clone().without_keys().lazy());
            continue;
        }
        are_keys[side] = on[side].iter().all(is_key);
        let target = if side == 1 || !on_keys[1] { on[1 - side].clone() } else { on[0].clone() };
        if !are_keys[side] && on[0] != on[1] {
            return fail(
                "to merge on a key and a column under other names, first use reset_index()",
            );
        }
        let mut columns = Vec::new();
        for (name, target) in on[side].iter().zip(&target).filter(|it| is_key(it.0)) {
            columns.extend(
                frame.keys.iter().find(|key| key.name() == *name).map(|key| key.alias(target)),
            );
        }
        columns.extend(frame.columns(session)?);
        tables.push(frame.table_of(columns)?.without_keys().lazy());
        on[side] = target;
    }
    let suffixes = match call.or("suffixes", Vec::<Value>::new())?.as_slice() {
        [] => ["_x".into(), "_y".into()],
        [left, right] => [left, right].map(|it| it.to_text().unwrap_or("").to_owned()),
        _ => return fail("`suffixes` is a pair"),
    };
    let (left, right) = (&tables[0], &tables[1]);
    let join = |left: &LazyFrame, right: &LazyFrame, kind: Join| {
        left.join(right, kind.right_on(&on[1]).suffixes(&suffixes[0], &suffixes[1]))
    };
    let mut merged = match how {
        "inner" => join(left, right, Join::inner(&on[0])),
        "left" => join(left, right, Join::left(&on[0])),
        "right" => join(left, right, Join::right(&on[0])),
        "outer" => join(left, right, Join::full(&on[0])),
        "cross" => join(left, right, Join::cross()),
        "leftsemi" => join(left, right, Join::semi(&on[0])),
        "left_anti" => {
            join(&join(left, right, Join::anti(&on[0])), &right.head(0), Join::left(&on[0]))
        }
        _ => {
            let unmatched = right.join(left, Join::anti(&on[1]).right_on(&on[0]));
            join(&left.head(0), &unmatched, Join::right(&on[0]))
        }
    };
    if call.or("sort", false)? {
        if on[0] != on[1] {
            return fail("`sort` here needs keys of the same names; use sort_values");
        }
        merged = merged.sort(&on[0]);
    }
    if are_keys != [true; 2] {
        return Ok(merged.into());
    }
    let mut merged = subscripts::with_keys(&merged.into(), &on[0], session)?;
    let is_whole = sides.iter().all(|side| side.keys.len() == on[0].len());
    if is_whole && how != "outer" {
        merged.key_order = sides[0].key_order.min(sides[1].key_order).min(KeyOrder::Distinct);
    }
    Ok(merged)
}
