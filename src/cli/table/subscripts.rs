//! What `[...]` reads and writes in a table, in `loc` and `iloc`, in groups and in text.

use arrow_schema::DataType;

use super::groups::Groups;
use super::{Accessor, Frame, KeyOrder, Kind, Shared, cells, names};
use crate::array::Index;
use crate::cli::call::{FromValue, Label};
use crate::cli::failure::{Result, fail};
use crate::cli::operators;
use crate::cli::session::Session;
use crate::cli::value::{Brackets, Value};
use crate::frame::{Expr, SortBy, len, null, row_index, when};
use crate::types::TypeName;

const ALL: Index = Index::Slice { start: None, stop: None, step: 1 };

pub(in crate::cli) fn of_frame(frame: &Frame, key: &Value, session: &Session) -> Result<Value> {
    Ok(match (frame.kind, key) {
        (Kind::Scalar, _) => return fail("a scalar cannot be indexed"),
        (_, Value::Frame(_) | Value::Array(_)) => masked(frame.upright(), key, session)?.into(),
        (_, &Value::Slice(slice)) => sliced(&frame.upright(), slice)?.into(),
        (Kind::Series, _) => cells::single(&labelled(frame, key, session)?, session)?,
        _ => picked(frame, key, session)?.into(),
    })
}

/// One column by its name, or a list of them.
fn picked(frame: &Frame, key: &Value, session: &Session) -> Result<Frame> {
    let column = |key| frame.column(&Label::from_value(key, session)?.0);
    let is_totals = frame.kind == Kind::Totals;
    match key {
        Value::Slice(ALL) => Ok(frame.clone()),
        Value::Sequence(list) if list.kind == Brackets::List => {
            let columns = list.items.iter().map(column).collect::<Result<Vec<_>>>()?;
            frame.table_of(columns.clone())?;
            Ok(frame.with(frame.kind, columns))
        }
        name => {
            Ok(frame.with(if is_totals { Kind::Scalar } else { Kind::Series }, vec![column(name)?]))
        }
    }
}

fn mask(frame: &mut Frame, key: &Value, session: &Session) -> Result<Expr> {
    let test = frame.operand(key, session)?;
    match frame.type_of(&test)? {
        DataType::Boolean => Ok(test),
        other => fail(format_args!("a mask is of bool, not {}", TypeName(&other))),
    }
}

fn masked(mut frame: Frame, key: &Value, session: &Session) -> Result<Frame> {
    let test = mask(&mut frame, key, session)?;
    frame.filter(test)
}

/// The rows whose one key is `key`.
fn labelled(frame: &Frame, key: &Value, session: &Session) -> Result<Frame> {
    let own = frame.only_key()?;
    if matches!(key, Value::Text(_)) && frame.type_of(&own)?.is_temporal() {
        return fail("pandas reads text as a span of time here; use Timestamp(...) or a mask");
    }
    frame.filter(own.eq(cells::constant(key, session)?))
}

/// Python's slice of the rows.
pub(in crate::cli) fn sliced(frame: &Frame, slice: Index) -> Result<Frame> {
    let Index::Slice { start, stop, step } = slice else { return fail("expected a slice") };
    let place = |bound: isize| if bound < 0 { len() + bound } else { Expr::from(bound) };
    let start = start.unwrap_or(0);
    match (start, stop, step) {
        (0, None, 1) => Ok(frame.clone()),
        (0, Some(stop @ 0..), 1) => frame.cut(|rows| rows.head(stop.unsigned_abs())),
        (..0, None, 1) => frame.cut(|rows| rows.tail(start.unsigned_abs())),
        (0.., Some(stop @ 0..), 1) => {
            frame.cut(|rows| rows.slice(start.unsigned_abs(), (stop - start).max(0).unsigned_abs()))
        }
        (.., 1..) => {
            let from_start = row_index() - place(start).maximum(0);
            let test = from_start.ge(0) & (&from_start % step).eq(0);
            frame.filter(stop.iter().fold(test, |test, &stop| test & row_index().lt(place(stop))))
        }
        _ if slice == (Index::Slice { start: None, stop: None, step: -1 }) => {
            frame.reordered(&[], |rows, _| rows.sort([SortBy::descending(row_index())]))
        }
        _ => fail("the step of a slice of rows is positive, except in [::-1]"),
    }
}

/// The row selector, and the column selector if there is one.
fn pair(key: &Value) -> Result<(&Value, Option<&Value>)> {
    match key.members() {
        [rows] => Ok((rows, None)),
        [rows, columns] => Ok((rows, Some(columns))),
        _ => fail("expected rows, or rows and columns"),
    }
}

fn by_labels(frame: &Frame, key: &Value, session: &Session) -> Result<Value> {
    let (rows, columns) = pair(key)?;
    let frame = match columns {
        Some(columns) if frame.kind == Kind::Table => picked(frame, columns, session)?,
        Some(_) => return fail("a Series has no columns to pick"),
        None => frame.upright(),
    };
    match rows {
        Value::Slice(ALL) => Ok(frame.into()),
        Value::Slice(_) => fail("there is no index to slice by; use a mask, or iloc"),
        Value::Frame(key) if key.borrow().kind == Kind::Scalar => {
            one_row(&labelled(&frame, rows, session)?, session)
        }
        Value::Frame(_) | Value::Array(_) => Ok(masked(frame, rows, session)?.into()),
        label => one_row(&labelled(&frame, label, session)?, session),
    }
}

/// The value of a Series of one row, or the row of a table by the names of its columns.
fn one_row(frame: &Frame, session: &Session) -> Result<Value> {
    if frame.kind == Kind::Series {
        return cells::single(frame, session);
    }
    let row = session.table(&frame.clone().without_keys().lazy().head(2))?;
    if row.height() != 1 {
        return fail("there is not exactly one such row");
    }
    let names = row.schema().fields().iter().map(|field| cells::literal(&row, field.name()));
    Ok(cells::scalar(null())?.with(Kind::Totals, names.collect::<Result<_>>()?).into())
}

fn by_positions(frame: &Frame, key: &Value, session: &Session) -> Result<Value> {
    let (rows, columns) = pair(key)?;
    let frame = match columns {
        Some(_) if frame.kind != Kind::Table => return fail("a Series has no columns to pick"),
        Some(columns) => {
            let all = Value::texts(names(&frame.columns(session)?))?;
            let name = |at| operators::subscript(&all, at, session);
            let chosen = match columns {
                Value::Sequence(list) => {
                    let chosen = list.items.iter().map(name).collect::<Result<Vec<_>>>()?;
                    Value::sequence(Brackets::List, chosen)?
                }
                other => name(other)?,
            };
            picked(frame, &chosen, session)?
        }
        None => frame.clone(),
    };
    let at = match operators::index(rows, session)? {
        Index::At(at) => at,
        slice => return Ok(sliced(&frame, slice)?.into()),
    };
    let stop = at.checked_add(1).filter(|&stop| stop != 0);
    one_row(&sliced(&frame, Index::Slice { start: Some(at), stop, step: 1 })?, session)
}

pub(in crate::cli) fn of_accessor(
    owner: &Accessor,
    key: &Value,
    session: &Session,
) -> Result<Value> {
    match owner {
        Accessor::Labels(frame) => by_labels(&frame.borrow(), key, session),
        Accessor::Positions(frame) => by_positions(frame, key, session),
        Accessor::Groups(groups) if groups.kind == Kind::Table => {
            let chosen = picked(&groups.table.borrow(), key, session)?;
            let picked = Some(names(&chosen.columns(session)?));
            Ok(Accessor::Groups(Groups { picked, kind: chosen.kind, ..groups.clone() }).into())
        }
        Accessor::Rolling(frame, window, lead) if frame.kind == Kind::Table => {
            Ok(Accessor::Rolling(picked(frame, key, session)?, *window, *lead).into())
        }
        Accessor::Pieces(series, separator) => {
            let at = session.integer(key)?;
            Ok(series.map(session, |text| Ok(text.str().split_piece(separator, at)))?.into())
        }
        Accessor::Text(series) => {
            let text = series.only()?.str();
            Ok(series
                .series(match operators::index(key, session)? {
                    Index::Slice { start, stop, step: 1 } => {
                        text.slice_range(start.unwrap_or(0) as i64, stop.map(|it| it as i64))
                    }
                    Index::At(at) => {
                        let needed = if at < 0 { at.unsigned_abs() } else { at.unsigned_abs() + 1 };
                        when(text.len_chars().ge(needed)).then(text.slice(at as i64, 1)).into()
                    }
                    _ => return fail("text takes a position, or a slice with no step"),
                })
                .into())
        }
        _ => fail("this cannot be indexed"),
    }
}

/// `owner[key] = value`.
pub(in crate::cli) fn store(
    owner: &Value,
    key: &Value,
    value: &Value,
    session: &Session,
) -> Result<()> {
    let (shared, rows, columns) = match (owner, key) {
        (Value::Frame(shared), Value::Frame(_)) => (shared, Some(key), None),
        (Value::Frame(shared), _) => (shared, None, Some(key)),
        (Value::Accessor(accessor), _) => match (&**accessor, pair(key)?) {
            (Accessor::Labels(shared), (Value::Slice(ALL), columns)) => (shared, None, columns),
            (Accessor::Labels(shared), (rows, columns)) => (shared, Some(rows), columns),
            _ => return fail("only df[name] and df.loc[mask, name] can be assigned to"),
        },
        (Value::Dict(_), _) => {
            return fail(
                "a dict cannot be changed; for attributes, write x = x.assign_attrs(units=\"K\")",
            );
        }
        _ => {
            return fail("only a name, an array's elements or a table's column can be assigned to");
        }
    };
    let mut frame = shared.borrow().clone();
    let targets = match (frame.kind, columns) {
        (Kind::Table, Some(columns)) => Label::all(Vec::from_value(columns, session)?),
        (Kind::Table | Kind::Series, None) => names(&frame.columns(session)?),
        _ => return fail("a Series takes an assignment only through a mask"),
    };
    let test = rows.map(|rows| mask(&mut frame, rows, session)).transpose()?;
    let new = match value {
        Value::Frame(table) if table.borrow().kind == Kind::Table && rows.is_none() => {
            frame.adopt(&table.borrow(), session)?
        }
        Value::Frame(_) | Value::Sequence(_) | Value::Array(_) if targets.len() > 1 => Vec::new(),
        Value::Sequence(_) | Value::Array(_) if rows.is_some() => Vec::new(),
        _ if rows.is_some() => {
            vec![frame.operand(cells::nan_as_none(value), session)?; targets.len()]
        }
        _ => vec![frame.operand(value, session)?; targets.len()],
    };
    if new.len() != targets.len() {
        return fail("assign a constant, a Series to one column, or a table to as many as it has");
    }
    for (name, mut column) in targets.iter().zip(new) {
        if let Some(test) = &test {
            let old = frame.columns(session)?.into_iter().find(|old| old.name() == *name);
            column = when(test).then(column).otherwise(old.unwrap_or_else(null));
        }
        frame.set(column.alias(name), session)?;
    }
    replace(shared, frame)
}

/// `owner.name = value`.
pub(in crate::cli) fn store_attribute(
    owner: &Value,
    name: &str,
    value: &Value,
    session: &Session,
) -> Result<()> {
    let Value::Frame(shared) = owner else { return owner.mismatch("a table to assign to") };
    let frame = shared.borrow().clone();
    if name != "columns" || frame.kind != Kind::Table {
        let _existing = frame.column(name)?;
        return store(owner, &Value::Text(name.into()), value, session);
    }
    let (old, new) = (frame.columns(session)?, Label::all(Vec::from_value(value, session)?));
    if old.len() != new.len() {
        return fail(format_args!("{} names do not fit {} columns", new.len(), old.len()));
    }
    replace(shared, frame.table_of(old.iter().zip(new).map(|(it, name)| it.alias(name)).collect())?)
}

/// Changes a table in place, if the change is sound.
pub(in crate::cli) fn replace(shared: &Shared, frame: Frame) -> Result<()> {
    frame.lazy().schema()?;
    shared.replace(frame);
    Ok(())
}

/// pandas' `set_index`.
pub(in crate::cli) fn with_keys(
    frame: &Frame,
    keys: &[String],
    session: &Session,
) -> Result<Frame> {
    let mut columns = frame.columns(session)?;
    columns.retain(|column| !keys.contains(&column.name()));
    let keys = keys.iter().map(|name| frame.column(name)).collect::<Result<_>>()?;
    Ok(frame.with(Kind::Table, columns).keyed(keys, KeyOrder::MayRepeat).renumbered())
}
