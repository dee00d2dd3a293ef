//! Aggregates by name, and those of a whole table or Series.

use arrow_schema::DataType;

use super::columns::{of_types, series};
use super::rows::subset;
use super::{ByName, frame};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail, suggestion};
use crate::cli::names::{Function, value};
use crate::cli::number;
use crate::cli::table::groups::{Groups, Output};
use crate::cli::table::{Frame, KeyOrder, Kind, UNNAMED, cells};
use crate::cli::value::{Brackets, Value};
use crate::frame::{Expr, LazyFrame, SortBy, col, len, lit, when};
use crate::types::{DType, Number};

/// It is given the column, `ddof` and `q`.
type Aggregate = fn(&Expr, u8, f64) -> Expr;

const AGGREGATES: [(&str, Aggregate); 17] = [
    ("count", |x, _, _| x.count()),
    ("size", |_, _, _| len()),
    ("sum", |x, _, _| x.sum()),
    ("prod", |x, _, _| x.product()),
    ("mean", |x, _, _| x.mean()),
    ("median", |x, _, _| x.median()),
    ("quantile", |x, _, q| x.quantile(q)),
    ("min", |x, _, _| x.min()),
    ("max", |x, _, _| x.max()),
    ("var", |x, ddof, _| x.var(ddof)),
    ("std", |x, ddof, _| x.std(ddof)),
    ("sem", |x, ddof, _| x.std(ddof) / x.count().sqrt()),
    ("first", |x, _, _| x.first()),
    ("last", |x, _, _| x.last()),
    ("nunique", |x, _, _| x.n_unique()),
    ("any", |x, _, _| x.any()),
    ("all", |x, _, _| x.all()),
];

pub(super) const ROWS: &[Function] = &[
    frame(
        ".count() .sum() .prod() .mean() .median() .min() .max() .nunique() .any() .all()",
        "a axis * numeric_only",
        |c| reduce(c, 1),
    ),
    frame(".var() .std() .sem()", "a axis * ddof numeric_only", |c| reduce(c, 1)),
    frame(".quantile()", "a q * numeric_only", |c| match c.optional("q")? {
        Some(Value::Sequence(_)) => {
            let rows = c
                .get::<Vec<f64>>("q")?
                .into_iter()
                .map(|q| Ok((lit(q), reducer("quantile", 1, q)?)));
            by_statistic(c, "quantile", rows.collect::<Result<_>>()?)
        }
        _ => reduce(c, 1),
    }),
    frame(".agg() .aggregate()", "a func", |c| match c.get("func")? {
        Value::Sequence(list) => {
            let rows =
                list.items.iter().map(|it| Ok((lit(name_of(it)?), reducer(name_of(it)?, 1, 0.5)?)));
            by_statistic(c, "statistic", rows.collect::<Result<_>>()?)
        }
        Value::Dict(_) => {
            let (table, entries) = (c.frame()?, c.get::<ByName<Value>>("func")?.0);
            let total = |(name, how): &(String, Value)| {
                Ok(reducer(name_of(how)?, 1, 0.5)?(&table.column(name)?).alias(name))
            };
            Ok(table.with(Kind::Totals, entries.iter().map(total).collect::<Result<_>>()?))
        }
        how => totals(&c.frame()?, c, &reducer(name_of(&how)?, 1, 0.5)?),
    }),
    frame(".describe()", "a", |c| {
        let numeric =
            of_types(&c.frame()?, c, |it| it.is_numeric() || it.is_null())?.without_keys();
        let described = Frame::from(numeric.lazy().describe());
        described.lazy().schema()?;
        let columns = numeric.columns(c.session)?.iter().map(|it| col(it.name())).collect();
        Ok(described.with(numeric.kind, columns).keyed(vec![col("statistic")], KeyOrder::Distinct))
    }),
    value(".idxmax()", "a", |c| extreme_key(c, SortBy::descending)),
    value(".idxmin()", "a", |c| extreme_key(c, SortBy::from)),
    frame(".cov()", "a other", |c| of_pairs(c, Expr::cov)),
    frame(".corr()", "a other", |c| of_pairs(c, Expr::corr)),
    frame(".value_counts()", "a * subset normalize sort ascending dropna", value_counts),
    value(".shape", "a", |c| {
        let frame = c.frame()?;
        let width = (frame.kind == Kind::Table).then(|| frame.columns(c.session)).transpose()?;
        let lengths = [Some(c.session.count(&frame.lazy())?), width.map(|it| it.len())];
        Value::sequence(Brackets::Tuple, lengths.into_iter().flatten().map(Value::from))
    }),
    frame(".size", "a", |c| {
        let frame = c.frame()?;
        Ok(frame.with(Kind::Scalar, vec![len() * frame.columns(c.session)?.len() as i64]))
    }),
    frame(".empty", "a", |c| {
        Ok(c.frame()?.cut(|it| it.head(1))?.with(Kind::Scalar, vec![len().eq(0)]))
    }),
];

/// NumPy leaves these to the methods of a Series, but with its own `ddof`.
pub(super) const NUMPY: &[Function] = &[
    frame("sum prod mean min max any all", "a", of_series),
    frame("var std", "a * ddof", of_series),
    frame("len", "a", |c| Ok(c.frame()?.with(Kind::Scalar, vec![len()]))),
    frame("persist", "a", |c| c.cells()?.persist(c.session)),
    value("int float bool", "a", |c| {
        let number = || c.session.number(&c.get("a")?);
        Ok(Value::Number(match c.function {
            _ if c.session.explains => return c.get("a"),
            "int" => number::truncate(number()?)?,
            "float" => Number::Float(number()?.to()),
            _ => Number::Bool(number()?.to()),
        }))
    }),
];

pub(super) type Reducer = Box<dyn Fn(&Expr) -> Expr>;

/// The name of an aggregate, given as text or as Python's or NumPy's function.
pub(super) fn name_of(how: &Value) -> Result<&str> {
    match how {
        Value::Function(callee) if ["sum", "min", "max", "mean"].contains(&callee.name) => {
            Ok(callee.name)
        }
        Value::Function(callee) if callee.name == "len" => Ok("size"),
        other => {
            other.to_text().or_else(|_| other.mismatch("the name of an aggregate, such as \"sum\""))
        }
    }
}

pub(super) fn reducer(name: &str, ddof: u8, q: f64) -> Result<Reducer> {
    match AGGREGATES.iter().find(|it| it.0 == name) {
        Some(&(_, reduce)) => Ok(Box::new(move |column| reduce(column, ddof, q))),
        None => {
            let hint = suggestion(name, AGGREGATES.iter().map(|it| it.0));
            fail(format_args!("{name:?} is not a supported aggregate{hint}"))
        }
    }
}

/// The aggregate that the call is named after.
pub(super) fn called(call: &Call, ddof: u8) -> Result<Reducer> {
    reducer(call.function, call.or("ddof", ddof)?, call.or("q", 0.5)?)
}

pub(super) fn if_numeric_only(frame: Frame, call: &Call) -> Result<Frame> {
    match call.or("numeric_only", false)? {
        true => of_types(&frame, call, |it| it.is_numeric() || *it == DataType::Boolean),
        false => Ok(frame),
    }
}

fn totals(frame: &Frame, call: &Call, reduce: &Reducer) -> Result<Frame> {
    let kind = if frame.kind == Kind::Table { Kind::Totals } else { Kind::Scalar };
    frame.with(kind, frame.columns(call.session)?).map(call.session, |column| Ok(reduce(column)))
}

fn reduce(call: &Call, ddof: u8) -> Result<Frame> {
    let frame = if_numeric_only(call.frame()?, call)?;
    if call.is_given("axis")
        && call.optional::<Value>("axis")?.is_none()
        && frame.kind == Kind::Table
    {
        return fail("axis=None is not supported; reduce twice, or use to_numpy()");
    }
    if !call.is_across(false)? {
        return totals(&frame, call, &called(call, ddof)?);
    }
    let columns = frame.columns(call.session)?;
    let types = frame.types(&columns)?;
    // Booleans would add up to a boolean.
    let numbers = columns.iter().zip(types).map(|(column, own)| match own {
        DataType::Boolean => column.cast(DType::I64),
        _ => column.clone(),
    });
    let sum = || numbers.clone().fold(lit(0), |sum, x| sum + x.fill_missing(0));
    let count = || columns.iter().fold(lit(0), |sum, x| sum + (!x.is_missing()).cast(DType::I64));
    let truths = |missing| {
        columns
            .iter()
            .map(move |x| when(x.is_missing()).then(missing).otherwise(x.cast(DType::Bool)))
    };
    let extreme = |pick: fn(&Expr, Expr) -> Expr| {
        columns.iter().cloned().reduce(|a, b| pick(&a.fill_missing(&b), b.fill_missing(&a)))
    };
    let across = match call.function {
        _ if frame.kind != Kind::Table => None,
        "sum" => Some(sum()),
        "count" => Some(count()),
        "mean" => Some(sum() / count()),
        "min" => extreme(|a, b| a.minimum(b)),
        "max" => extreme(|a, b| a.maximum(b)),
        "any" => truths(false).reduce(|a, b| a | b),
        "all" => truths(true).reduce(|a, b| a & b),
        _ => None,
    };
    match across {
        Some(column) => Ok(frame.series(column.alias(UNNAMED))),
        None => fail("axis=1 is for sum, count, mean, min, max, any and all of a table's columns"),
    }
}

fn of_series(call: &Call) -> Result<Frame> {
    series(call).and_then(|_| reduce(call, 0))
}

/// A row for each aggregate, under its label.
fn by_statistic(call: &Call, key: &str, rows: Vec<(Expr, Reducer)>) -> Result<Frame> {
    let frame = if_numeric_only(call.frame()?, call)?;
    let columns = frame.columns(call.session)?;
    let cell = |row: usize, column: &Expr| format!("{row} {}", column.name());
    let all = rows.iter().enumerate().flat_map(|(row, (_, reduce))| {
        columns.iter().map(move |column| reduce(column).alias(cell(row, column)))
    });
    let totals = frame.with(Kind::Totals, all.collect()).lazy();
    let rows = Vec::from_iter(rows.iter().enumerate().map(|(row, (label, _))| {
        let values = columns.iter().map(|column| col(cell(row, column)).alias(column.name()));
        totals.select([label.alias(key)].into_iter().chain(values))
    }));
    let columns = columns.iter().map(|column| col(column.name())).collect();
    let stacked = Frame::from(LazyFrame::concat(&rows)).with(frame.kind, columns);
    Ok(stacked.keyed(vec![col(key)], KeyOrder::MayRepeat))
}

fn extreme_key(call: &Call, order: fn(Expr) -> SortBy) -> Result<Value> {
    let series = series(call)?;
    let _key = series.only_key()?;
    let present = series.filter(!series.only()?.is_missing())?;
    let best = present
        .reordered(&[present.only()?], |rows, by| rows.sort([order(by[0].clone())]).head(1))?;
    cells::single(&best.series(best.only_key()?), call.session)
}

/// An aggregate of two Series.
fn of_pairs(call: &Call, reduce: fn(&Expr, &Expr) -> Expr) -> Result<Frame> {
    let mut series = series(call)?;
    let (x, y) = (series.only()?, series.operand(&call.get("other")?, call.session)?);
    Ok(series.with(Kind::Scalar, vec![reduce(&x, &y)]))
}

/// Ties keep the order of their first rows.
fn value_counts(call: &Call) -> Result<Frame> {
    let frame = call.frame()?;
    let keys = subset(call)?;
    let groups = Groups {
        is_sorted: false,
        drops_missing: call.or("dropna", true)?,
        ..Groups::new(&frame, &keys)
    };
    let size = Output { input: lit(0).alias("count"), reduce: reducer("size", 1, 0.5)? };
    let mut counts = groups.aggregate(Kind::Series, &[size], call.session)?;
    if call.or("sort", true)? {
        let order = if call.or("ascending", false)? { SortBy::from } else { SortBy::descending };
        counts =
            counts.reordered(&[counts.only()?], |rows, by| rows.sort([order(by[0].clone())]))?;
    }
    let count = counts.only()?;
    Ok(match call.or("normalize", false)? {
        true => counts.series((&count / count.sum()).alias("proportion")),
        false => counts,
    })
}
