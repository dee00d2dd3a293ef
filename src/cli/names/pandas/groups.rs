//! Groups by keys, by intervals of time, and by rolling windows.

use std::rc::Rc;

use super::reductions::{Reducer, called, if_numeric_only, name_of, reducer};
use super::{ByName, frame};
use crate::cli::call::{Call, FromValue, Label};
use crate::cli::failure::{Result, fail};
use crate::cli::names::{Function, value};
use crate::cli::table::groups::{Groups, Output};
use crate::cli::table::intervals::Rule;
use crate::cli::table::{Accessor, Frame, KeyOrder, Kind, UNNAMED, names};
use crate::cli::value::Value;
use crate::frame::{Expr, LazyFrame, Rolling, col, lit};

/// The columns of `describe`: each one's name, aggregate and `q`.
const DESCRIPTION: [(&str, &str, f64); 8] = [
    ("count", "count", 0.0),
    ("mean", "mean", 0.0),
    ("std", "std", 0.0),
    ("min", "min", 0.0),
    ("25%", "quantile", 0.25),
    ("50%", "quantile", 0.5),
    ("75%", "quantile", 0.75),
    ("max", "max", 0.0),
];

pub(super) const MAKING: &[Function] = &[
    value(".groupby()", "a by * level as_index sort dropna observed", |c| {
        let name = if c.is_given("level") { "level" } else { "by" };
        group(c, c.get(name)?)
    }),
    value(".resample()", "a rule * on", |c| {
        let on = c.optional::<Label>("on")?.map(|name| name.0);
        group(c, vec![Accessor::Grouper(on, Rule::parse(&c.get::<String>("rule")?)?).into()])
    }),
    value(".rolling()", "a window min_periods center", |c| {
        let rows: usize = c.get("window")?;
        let least = c.or("min_periods", rows)?;
        let lead = if c.or("center", false)? { rows.saturating_sub(1) / 2 } else { 0 };
        if lead > 0 && least != rows {
            return fail("a centred window here has no `min_periods`");
        }
        Ok(Accessor::Rolling(c.frame()?, Rolling::new(rows).min_periods(least), lead as i64).into())
    }),
];

pub(super) const ROWS: &[Function] = &[
    frame(
        ".count() .sum() .prod() .mean() .median() .min() .max() .first() .last() .nunique() .any() .all()",
        "a * numeric_only",
        |c| of_each(c, || called(c, 1)),
    ),
    frame(".var() .std() .sem()", "a ddof * numeric_only", |c| of_each(c, || called(c, 1))),
    frame(".quantile()", "a q * numeric_only", |c| match c.optional("q")? {
        Some(Value::Sequence(_)) => quantiles(c, &c.get::<Vec<f64>>("q")?),
        _ => of_each(c, || called(c, 1)),
    }),
    frame(".describe()", "a", |c| {
        let groups = groups(c)?;
        let input = groups.values(c.session)?.only()?;
        let output = |&(name, how, q): &(&str, &str, f64)| {
            Ok(Output { input: input.alias(name), reduce: reducer(how, 1, q)? })
        };
        let outputs = DESCRIPTION.iter().map(output).collect::<Result<Vec<_>>>()?;
        groups.aggregate(Kind::Table, &outputs, c.session)
    }),
    frame(".size()", "a", |c| {
        let groups = groups(c)?;
        let name = match groups.kind {
            _ if !groups.keeps_keys => "size".into(),
            Kind::Series => groups.values(c.session)?.only()?.name(),
            _ => UNNAMED.into(),
        };
        let size = Output { input: lit(0).alias(name), reduce: called(c, 1)? };
        groups.aggregate(Kind::Series, &[size], c.session)
    }),
    frame(".agg() .aggregate()", "a func * **", agg),
    frame(".transform()", "a func", |c| {
        let (groups, how) = (groups(c)?, c.get::<Value>("func")?);
        let outputs = outputs(c, &groups, || reducer(name_of(&how)?, 1, 0.5))?;
        groups.transform(&outputs, c.session)
    }),
];

pub(super) const ROLLING: &[Function] = &[
    frame(".sum()", "a", |c| roll(c, |x, window, _| x.rolling_sum(window))),
    frame(".mean()", "a", |c| roll(c, |x, window, _| x.rolling_mean(window))),
    frame(".median()", "a", |c| roll(c, |x, window, _| x.rolling_median(window))),
    frame(".min()", "a", |c| roll(c, |x, window, _| x.rolling_min(window))),
    frame(".max()", "a", |c| roll(c, |x, window, _| x.rolling_max(window))),
    frame(".var()", "a ddof", |c| roll(c, |x, window, ddof| x.rolling_var(window, ddof))),
    frame(".std()", "a ddof", |c| roll(c, |x, window, ddof| x.rolling_std(window, ddof))),
];

fn group(call: &Call, by: Vec<Value>) -> Result<Value> {
    let mut table = call.frame()?;
    let (mut keys, mut key_columns) = (Vec::new(), Vec::new());
    let (mut intervals, mut times) = (None, None);
    for item in &by {
        let (key, is_column) = match item {
            _ if call.is_given("level") => {
                let name = Label::from_value(item, call.session)?.0;
                let mut own = table.keys.iter().enumerate();
                match own.find(|(at, key)| key.name() == name || at.to_string() == name) {
                    Some((_, key)) => (key.clone(), false),
                    None => return fail(format_args!("there is no key {name}")),
                }
            }
            Value::Accessor(accessor) => {
                let Accessor::Grouper(name, rule) = &**accessor else {
                    return item.mismatch("a key");
                };
                let time = name.as_ref().map_or_else(|| table.only_key(), |it| table.column(it))?;
                intervals = (by.len() == 1).then(|| rule.clone());
                times = (by.len() == 1).then(|| table.series(time.clone()));
                (rule.label(&table, &time)?, name.is_some())
            }
            Value::Frame(_) | Value::Array(_) => {
                let key = table.operand(item, call.session)?;
                let own = table.columns(call.session)?;
                let is_column = own.iter().any(|it| it.name() == key.name() && it.is_same(&key));
                (key, is_column)
            }
            name => (table.column_or_key(&Label::from_value(name, call.session)?.0)?, true),
        };
        key_columns.extend((is_column && table.kind == Kind::Table).then(|| key.name()));
        keys.push(key);
    }
    if keys.is_empty() {
        return fail("there is no key to group by");
    }
    let mut groups = Groups {
        key_columns,
        is_sorted: call.or("sort", true)? || intervals.is_some(),
        keeps_keys: call.or("as_index", true)?,
        drops_missing: call.or("dropna", false)?,
        intervals,
        times,
        ..Groups::new(&table, &keys)
    };
    // The groups see columns that are assigned later.
    if let (Value::Frame(shared), Kind::Table) = (call.get("a")?, table.kind) {
        groups.table = shared;
    }
    Ok(Accessor::Groups(groups).into())
}

pub(super) fn groups(call: &Call) -> Result<Groups> {
    match &*call.get::<Rc<Accessor>>("a")? {
        Accessor::Groups(groups) => Ok(groups.clone()),
        _ => fail("expected groups"),
    }
}

fn outputs(
    call: &Call,
    groups: &Groups,
    reduce: impl Fn() -> Result<Reducer>,
) -> Result<Vec<Output>> {
    let columns = if_numeric_only(groups.values(call.session)?, call)?.columns(call.session)?;
    columns.into_iter().map(|input| Ok(Output { input, reduce: reduce()? })).collect()
}

fn of_each(call: &Call, reduce: impl Fn() -> Result<Reducer>) -> Result<Frame> {
    let groups = groups(call)?;
    groups.aggregate(groups.kind, &outputs(call, &groups, reduce)?, call.session)
}

/// A row for each group and each of `qs`, which is one more key.
fn quantiles(call: &Call, qs: &[f64]) -> Result<Frame> {
    let (groups, session) = (groups(call)?, call.session);
    if !groups.keeps_keys || !groups.is_sorted || qs.is_empty() {
        return fail("a list of quantiles is not empty, and takes no `as_index` or `sort`");
    }
    let mut all = Vec::new();
    for &q in qs {
        all.extend(outputs(call, &groups, || reducer("quantile", 1, q))?);
    }
    let wide = groups.aggregate(Kind::Table, &all, session)?;
    let columns = wide.columns(session)?;
    let own = &columns[..columns.len() / qs.len()];
    let parts = qs.iter().zip(columns.chunks(own.len().max(1))).map(|(&q, values)| {
        let keys = [&wide.keys[..], &[lit(q).alias("quantile")]].concat();
        wide.with(Kind::Table, values.into()).keyed(keys, KeyOrder::Distinct).lazy()
    });
    let long = LazyFrame::concat(&Vec::from_iter(parts));
    let stored = Vec::from_iter(session.names(&long)?.iter().map(col));
    let (keys, values) = stored.split_at(wide.keys.len() + 1);
    let values = values.iter().zip(names(own)).map(|(value, name)| value.alias(name));
    let sorted = Frame::from(long.sort(&keys[..keys.len() - 1]));
    let repeats = (1..qs.len()).any(|at| qs[..at].contains(&qs[at]));
    let order = if repeats { KeyOrder::MayRepeat } else { KeyOrder::Distinct };
    Ok(sorted.with(groups.kind, values.collect()).keyed(keys.into(), order))
}

fn agg(call: &Call) -> Result<Frame> {
    let groups = groups(call)?;
    let column = |name: &str| groups.table.borrow().column(name);
    let own = || groups.values(call.session)?.columns(call.session);
    let mut outputs = Vec::new();
    let mut add = |input: Expr, how: &Value| {
        outputs.push(Output { input, reduce: reducer(name_of(how)?, 1, 0.5)? });
        Ok(())
    };
    // pandas names such a column by a pair.
    let paired = |input: &Expr, how: &Value| match groups.kind {
        Kind::Series => name_of(how).map(|how| input.alias(how)),
        _ => name_of(how).map(|how| input.alias(format!("{}_{how}", input.name()))),
    };
    let added: Result<()> = match (call.optional("func")?, &call.keywords[..]) {
        (None, [_, ..]) => {
            call.keywords.iter().try_for_each(|(name, spec)| match (groups.kind, spec.members()) {
                (Kind::Series, [how]) => add(own()?[0].alias(name), how),
                (Kind::Table, [input, how]) => {
                    add(column(&Label::from_value(input, call.session)?.0)?.alias(name), how)
                }
                _ => fail(
                    "write name=(\"column\", \"sum\") for a table, and name=\"sum\" for a Series",
                ),
            })
        }
        (Some(Value::Sequence(list)), []) => own()?.iter().try_for_each(|input| {
            list.items.iter().try_for_each(|how| add(paired(input, how)?, how))
        }),
        (Some(Value::Dict(_)), []) if groups.kind == Kind::Table => {
            let entries = call.get::<ByName<Value>>("func")?.0;
            let has_lists = entries.iter().any(|entry| matches!(entry.1, Value::Sequence(_)));
            entries.iter().try_for_each(|(name, hows)| {
                Vec::<Value>::from_value(hows, call.session)?.iter().try_for_each(|how| {
                    add(if has_lists { paired(&column(name)?, how)? } else { column(name)? }, how)
                })
            })
        }
        (Some(how), []) => return of_each(call, || reducer(name_of(&how)?, 1, 0.5)),
        _ => fail("`agg` takes a name, a list, a dict, or keywords"),
    };
    added?;
    groups.aggregate(Kind::Table, &outputs, call.session)
}

fn roll(call: &Call, function: fn(&Expr, Rolling, u8) -> Expr) -> Result<Frame> {
    let Accessor::Rolling(frame, window, lead) = &*call.get::<Rc<Accessor>>("a")? else {
        return fail("expected a rolling window");
    };
    frame.map(call.session, |column| {
        let rolled = function(column, *window, call.or("ddof", 1)?);
        Ok(if *lead > 0 { rolled.shift(-lead) } else { rolled })
    })
}
