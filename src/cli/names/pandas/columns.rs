//! Describing, naming and converting columns, and replacing their values.

use arrow_schema::DataType;

use super::{ByName, files, frame};
use crate::cli::call::{Call, Label};
use crate::cli::failure::{Result, fail};
use crate::cli::names::{Function, value};
use crate::cli::number;
use crate::cli::table::{Accessor, Frame, Kind, UNNAMED, cells, groups::Groups, names, subscripts};
use crate::cli::value::{Brackets, Value};
use crate::frame::{Expr, null, when};
use crate::types::{DType, TypeName};

pub(super) const FUNCTIONS: &[Function] = &[
    frame("isna isnull", "a", |c| c.each(Expr::is_missing)),
    frame("notna notnull", "a", |c| c.each(|x| !x.is_missing())),
    frame("to_numeric", "a errors", to_numeric),
    value("str object", "a", |c| match c.get("a")? {
        text @ Value::Text(_) => Ok(text),
        other => Ok(Value::Text(number::text(c.session.number(&other)?).into())),
    }),
    value("list", "a", |c| match c.get("a")? {
        Value::Sequence(list) => Value::sequence(Brackets::List, list.items.iter().cloned()),
        _ if c.frame()?.kind == Kind::Table => Value::texts(names(&c.frame()?.columns(c.session)?)),
        _ => files::list(&c.frame()?, c),
    }),
];

pub(super) const ROWS: &[Function] = &[
    value(".columns", "a", |c| Value::texts(names(&table(c)?.columns(c.session)?))),
    value(".name", "a", |c| Ok(Value::Text(c.frame()?.only()?.name().into()))),
    value(".dtype", "a", |c| {
        let own = c.cells()?.upright();
        let own = own.type_of(&own.only()?)?;
        let spelled = || Value::Text(TypeName(&own).to_string().into());
        Ok(DType::of_column(&own).map_or_else(spelled, Value::DType))
    }),
    frame(".dtypes", "a", |c| {
        let frame = c.frame()?;
        let columns = frame.columns(c.session)?;
        let types = frame.types(&columns)?.into_iter().zip(names(&columns));
        let types = types.map(|(own, name)| Expr::from(TypeName(&own).to_string()).alias(name));
        Ok(cells::scalar(null())?.with(Kind::Totals, types.collect()))
    }),
    frame(".index", "a", |c| Ok(c.frame()?.series(c.frame()?.only_key()?).without_keys())),
    value(".loc .at", "a", |c| match c.get("a")? {
        Value::Frame(shared) => Ok(Accessor::Labels(shared).into()),
        other => other.mismatch("a table"),
    }),
    value(".iloc .iat", "a", |c| Ok(Accessor::Positions(c.frame()?).into())),
    value(".str", "a", |c| Ok(Accessor::Text(series(c)?).into())),
    value(".dt", "a", |c| Ok(Accessor::Time(series(c)?).into())),
    frame(".assign()", "a * **", |c| {
        let mut table = table(c)?;
        for (name, value) in &c.keywords {
            let column = table.operand(value, c.session)?;
            table.set(column.alias(name), c.session)?;
        }
        Ok(table)
    }),
    frame(".astype()", "a dtype", astype),
    frame(".rename()", "a mapper * columns axis inplace", rename),
    frame(".drop()", "a labels * axis columns errors inplace", drop),
    frame(".select_dtypes()", "a include", |c| {
        let is_wanted = match c.get::<Vec<Value>>("include")?.as_slice() {
            [Value::Text(word)] if &**word == "number" => DataType::is_numeric,
            _ => return fail("`include` here is \"number\""),
        };
        of_types(&table(c)?, c, is_wanted)
    }),
    frame(".to_frame()", "a name", |c| Ok(c.frame()?.with(Kind::Table, vec![named(c)?]))),
    frame(".reset_index()", "a * drop name inplace", |c| match c.frame()? {
        frame if c.or("drop", false)? => Ok(frame.without_keys().renumbered()),
        frame if frame.keys.is_empty() => {
            fail("there is no index to make a column of; give drop=True")
        }
        frame if frame.kind == Kind::Series => frame.series(named(c)?).with_plain_keys(c.session),
        frame => frame.with_plain_keys(c.session),
    }),
    frame(".set_index()", "a keys * inplace", |c| {
        subscripts::with_keys(&table(c)?, &Label::all(c.get("keys")?), c.session)
    }),
    frame(".isna() .isnull()", "a", |c| c.each(Expr::is_missing)),
    frame(".notna() .notnull()", "a", |c| c.each(|x| !x.is_missing())),
    frame(".fillna()", "a value * inplace", fillna),
    frame(".isin()", "a values", isin),
    frame(".where()", "a cond other * inplace", |c| choose(c, true)),
    frame(".mask()", "a cond other * inplace", |c| choose(c, false)),
    frame(".map()", "a func|arg", |c| {
        let (mut series, mapping) = (series(c)?, c.get::<Value>("func")?);
        let own = series.only()?;
        let mapped = match &mapping {
            Value::Frame(other) => {
                series.look_up(vec![own.clone()], &other.borrow().upright(), c.session)?.remove(0)
            }
            _ => substituted(&own, &mapping.entries()?, null(), c)?,
        };
        Ok(series.series(mapped.alias(own.name())))
    }),
    frame(".replace()", "a to_replace value * inplace", replace),
];

fn table(call: &Call) -> Result<Frame> {
    match call.frame()? {
        table if table.kind == Kind::Table => Ok(table),
        _ => fail("expected a table, found a Series; to_frame() makes one"),
    }
}

pub(super) fn series(call: &Call) -> Result<Frame> {
    let series = call.frame()?;
    series.only().map(|_| series)
}

/// The column of a Series, under the argument `name` if there is one.
fn named(call: &Call) -> Result<Expr> {
    let own = call.frame()?.only()?;
    Ok(call.optional::<Label>("name")?.map_or_else(|| own.clone(), |name| own.alias(name.0)))
}

pub(super) fn of_types(
    frame: &Frame,
    call: &Call,
    is_wanted: fn(&DataType) -> bool,
) -> Result<Frame> {
    let columns = frame.columns(call.session)?;
    frame.settle(call.session)?;
    let typed = frame.types(&columns)?.into_iter().zip(columns);
    let kept = Vec::from_iter(typed.filter(|it| is_wanted(&it.0)).map(|it| it.1));
    if kept.is_empty() && frame.kind == Kind::Series {
        return fail(format_args!("`{}` here needs a Series of numbers", call.function));
    }
    Ok(frame.with(frame.kind, kept))
}

fn astype(call: &Call) -> Result<Frame> {
    let (frame, dtype) = (call.cells()?, call.get::<Value>("dtype")?);
    let by_name =
        matches!(dtype, Value::Dict(_)).then(|| call.get::<ByName<Value>>("dtype")).transpose()?;
    by_name.iter().flat_map(|it| &it.0).try_for_each(|(name, _)| frame.column(name).map(|_| ()))?;
    frame.map(call.session, |column| {
        let dtype = by_name.as_ref().map_or(Some(&dtype), |it| it.get(&column.name()));
        Ok(match dtype.map(cells::data_type).transpose()?.flatten() {
            None => column.clone(),
            Some(DataType::Boolean)
                if frame.final_type_of(column, call.session)? == DataType::Utf8 =>
            {
                column.ne("")
            }
            Some(to) => column.cast(to),
        })
    })
}

/// Whole numbers, if every value is one.
fn to_numeric(call: &Call) -> Result<Frame> {
    let series = series(call)?;
    let is_strict = call.choice("errors", &["raise", "coerce"])? == "raise";
    series.map(call.session, |column| {
        if series.final_type_of(column, call.session)? != DataType::Utf8 {
            return Ok(column.clone());
        }
        let text = column.str().strip_chars(None);
        let text = Expr::from(when(text.ne("")).then(&text));
        let floats = if is_strict { text.cast(DType::F64) } else { text.try_cast(DType::F64) };
        let whole = text.try_cast(DType::I64);
        let is_whole = series.with(Kind::Scalar, vec![whole.count().eq(floats.count())]);
        let is_whole =
            !call.session.explains && call.session.number(&is_whole.into())?.to::<bool>();
        Ok(if is_whole { whole } else { floats })
    })
}

fn rename(call: &Call) -> Result<Frame> {
    let frame = call.frame()?;
    if frame.kind == Kind::Series {
        let name = call.optional::<Label>("mapper")?.map_or(UNNAMED.into(), |name| name.0);
        return Ok(frame.series(frame.only()?.alias(name)));
    }
    let new: ByName<Label> = call.get(if call.is_across(false)? { "mapper" } else { "columns" })?;
    let renamed =
        |old: &Expr| new.get(&old.name()).map_or_else(|| old.clone(), |it| old.alias(&it.0));
    frame.table_of(frame.columns(call.session)?.iter().map(renamed).collect())
}

fn drop(call: &Call) -> Result<Frame> {
    let table = table(call)?;
    let dropped =
        Label::all(call.get(if call.is_across(false)? { "labels" } else { "columns" })?);
    if call.choice("errors", &["raise", "ignore"])? == "raise" {
        dropped.iter().try_for_each(|name| table.column(name).map(|_| ()))?;
    }
    let mut columns = table.columns(call.session)?;
    columns.retain(|column| !dropped.contains(&column.name()));
    table.table_of(columns)
}

/// Whether pandas could find `value` in a column of this type.
fn suits(value: &Value, data_type: &DataType) -> bool {
    match value {
        _ if cells::is_missing(value) => true,
        Value::Text(text) if data_type.is_temporal() => {
            text.starts_with(|c: char| c.is_ascii_digit())
        }
        Value::Text(_) => !data_type.is_numeric() && *data_type != DataType::Boolean,
        Value::Number(_) => *data_type != DataType::Utf8 && !data_type.is_temporal(),
        _ => true,
    }
}

/// The type of a column in which `values` are sought. It is final, if any would be passed over.
fn type_for<'a>(
    mut values: impl Iterator<Item = &'a Value>,
    column: &Expr,
    call: &Call,
) -> Result<DataType> {
    let frame = call.cells()?;
    let own = frame.type_of(column)?;
    if values.all(|it| suits(it, &own)) {
        Ok(own)
    } else {
        frame.final_type_of(column, call.session)
    }
}

fn fillna(call: &Call) -> Result<Frame> {
    let (mut frame, value, session) = (call.cells()?, call.get::<Value>("value")?, call.session);
    let is_wide = matches!(frame.kind, Kind::Table | Kind::Totals);
    let by_name = match &value {
        Value::Dict(_) if is_wide => Some(call.get::<ByName<Value>>("value")?),
        Value::Frame(other) if is_wide && other.borrow().kind != Kind::Scalar => {
            let other = other.borrow();
            let kind = match other.kind {
                Kind::Totals => Kind::Scalar,
                Kind::Table => Kind::Series,
                _ => {
                    return fail(
                        "a table is filled from a constant, a dict, a table or its totals",
                    );
                }
            };
            let entry = |it: Expr| (it.name(), other.with(kind, vec![it]).into());
            Some(ByName(other.columns(session)?.into_iter().map(entry).collect()))
        }
        _ => None,
    };
    for column in frame.columns(session)? {
        let Some(value) = by_name.as_ref().map_or(Some(&value), |it| it.get(&column.name())) else {
            continue;
        };
        if !suits(value, &frame.type_of(&column)?) && frame.kind == Kind::Table {
            // One value for a whole table often suits only the columns that need it.
            let has_gaps = frame.with(Kind::Scalar, vec![column.is_missing().any()]);
            if session.explains || !session.number(&has_gaps.into())?.to::<bool>() {
                continue;
            }
        }
        let filled = column.fill_missing(frame.operand(cells::nan_as_none(value), session)?);
        frame.set(filled, session)?;
    }
    Ok(frame)
}

fn isin(call: &Call) -> Result<Frame> {
    let (mut frame, values) = (call.cells()?, call.get::<Value>("values")?);
    let other = match &values {
        Value::Frame(other) => other.borrow().upright(),
        Value::Array(array) => Frame::of_array(&array.lazy)?,
        Value::Sequence(list) => {
            return frame.map(call.session, |column| {
                let own = type_for(list.items.iter(), column, call)?;
                let (mut plain, mut test) = (Vec::new(), None);
                for item in list.items.iter().filter(|item| suits(item, &own)) {
                    let is = match cells::constant(item, call.session)? {
                        _ if cells::is_missing(item) => column.is_missing(),
                        typed if matches!(item, Value::Frame(_)) => {
                            column.eq(typed).fill_null(false)
                        }
                        literal => {
                            plain.push(literal);
                            continue;
                        }
                    };
                    test = Some(test.map_or_else(|| is.clone(), |test: Expr| test | &is));
                }
                Ok(test.into_iter().fold(column.is_in(plain), |a, b| a | b))
            });
        }
        other => return other.mismatch("a list or a Series"),
    };
    let own = frame.only()?;
    let distinct =
        Groups::new(&other, &[other.only()?]).aggregate(Kind::Table, &[], call.session)?;
    let marks = distinct.series(true.into());
    let found = frame.look_up(vec![own.clone()], &marks, call.session)?.remove(0);
    Ok(frame.series(found.is_not_null().alias(own.name())))
}

fn choose(call: &Call, keeps_where_true: bool) -> Result<Frame> {
    let mut frame = call.cells()?;
    let columns = frame.columns(call.session)?;
    let tests = frame.operands(&call.get("cond")?, true, call.session)?;
    let others =
        frame.operands(cells::nan_as_none(&call.or("other", Value::None)?), false, call.session)?;
    let chosen = columns.iter().zip(tests).zip(&others).map(|((own, test), other)| {
        let (yes, no) = if keeps_where_true { (own, other) } else { (other, own) };
        when(test).then(yes).otherwise(no).alias(own.name())
    });
    Ok(frame.with(frame.kind, chosen.collect()))
}

/// The new value of the first pair whose old one `column` has, or else `otherwise`.
fn substituted(
    column: &Expr,
    pairs: &[(&Value, &Value)],
    otherwise: Expr,
    call: &Call,
) -> Result<Expr> {
    let own = type_for(pairs.iter().map(|pair| pair.0), column, call)?;
    let mut pairs = pairs.iter().rev().filter(|(old, _)| suits(old, &own));
    pairs.try_fold(otherwise, |otherwise, (old, new)| {
        let test = match cells::is_missing(old) {
            true => column.is_missing(),
            false => column.eq(cells::constant(old, call.session)?),
        };
        Ok(when(test)
            .then(cells::constant(cells::nan_as_none(new), call.session)?)
            .otherwise(otherwise))
    })
}

fn replace(call: &Call) -> Result<Frame> {
    let (old, new) = (call.or("to_replace", Value::None)?, call.or("value", Value::None)?);
    let frame = call.cells()?;
    frame.map(call.session, |column| {
        let pairs = match (&old, &new) {
            (Value::Dict(_), _) if call.is_given("value") => {
                return fail("give a dict, or `value`, but not both");
            }
            (Value::Dict(_), _) => {
                let entries = old.entries()?;
                let is_nested = entries.iter().any(|entry| matches!(entry.1, Value::Dict(_)));
                let own =
                    entries.iter().find(|it| it.0.to_text().is_ok_and(|it| it == column.name()));
                if is_nested { own.map_or(Ok(Vec::new()), |it| it.1.entries())? } else { entries }
            }
            _ if !call.is_given("value") => return fail("`replace` needs `value`"),
            (Value::Sequence(old), Value::Sequence(new)) if old.items.len() == new.items.len() => {
                old.items.iter().zip(new.items.iter()).collect()
            }
            (Value::Sequence(old), new) => old.items.iter().map(|old| (old, new)).collect(),
            pair => vec![pair],
        };
        substituted(column, &pairs, column.clone(), call)
    })
}
