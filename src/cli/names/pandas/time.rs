//! Making times, and the attributes of `.dt`, which a single time has too.

use arrow_schema::{DataType, TimeUnit};

use super::frame;
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::names::Function;
use crate::cli::table::cells::{self, DATETIME, UNITS};
use crate::cli::table::{Accessor, Frame, intervals};
use crate::cli::value::Value;
use crate::frame::{Expr, TimeExpr, duration, lit, null};
use crate::kernel::rows::interval::{DAY, SECOND, exact_unit, tick};
use crate::types::{DType, Number};

/// Each unit's spellings, the first being a keyword of `Timedelta`, and its nanoseconds.
const LENGTHS: [(&str, i128); 8] = [
    ("weeks W w", 7 * DAY),
    ("days day D d", DAY),
    ("hours hour hr h", 3600 * SECOND),
    ("minutes minute min m", 60 * SECOND),
    ("seconds second sec s", SECOND),
    ("milliseconds ms", 1_000_000),
    ("microseconds us", 1_000),
    ("nanoseconds ns", 1),
];

pub(super) const FUNCTIONS: &[Function] = &[
    frame("to_datetime", "a errors * format unit utc", to_datetime),
    frame("Timestamp", "a * tz", |c| {
        let text = c.get::<String>("a")?;
        let time = text.get(10..).unwrap_or("");
        let offset = time.find(['+', '-', 'Z']).map(|at| time[at..].replace('Z', "UTC"));
        let zone = c.optional::<String>("tz")?.or(offset);
        cells::scalar(
            lit(text).cast(DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into))),
        )
    }),
    frame("Timedelta", "a unit * **", timedelta),
    frame("to_timedelta", "a unit", |c| match c.get("a")? {
        Value::Frame(_) => {
            let (frame, length) = (c.cells()?, length_of(&c.or("unit", String::from("ns"))?)?);
            frame.map(c.session, |column| scaled(&frame, column, length, DataType::Duration))
        }
        _ => timedelta(c),
    }),
];

pub(super) const ROWS: &[Function] = &[
    frame(".year", "a", |c| apply(c, TimeExpr::year)),
    frame(".quarter", "a", |c| apply(c, TimeExpr::quarter)),
    frame(".month", "a", |c| apply(c, TimeExpr::month)),
    frame(".day", "a", |c| apply(c, TimeExpr::day)),
    frame(".dayofweek .day_of_week .weekday", "a", |c| apply(c, TimeExpr::weekday)),
    frame(".dayofyear .day_of_year", "a", |c| apply(c, TimeExpr::ordinal_day)),
    frame(".hour", "a", |c| apply(c, TimeExpr::hour)),
    frame(".minute", "a", |c| apply(c, TimeExpr::minute)),
    frame(".second", "a", |c| apply(c, TimeExpr::second)),
    frame(".microsecond", "a", |c| apply(c, TimeExpr::microsecond)),
    frame(".date", "a", |c| apply(c, TimeExpr::date)),
    frame(".days", "a", |c| apply(c, TimeExpr::total_days)),
    frame(".total_seconds()", "a", |c| apply(c, TimeExpr::total_seconds)),
    frame(".day_name()", "a", |c| apply(c, |x| x.strftime("%A"))),
    frame(".month_name()", "a", |c| apply(c, |x| x.strftime("%B"))),
    frame(".normalize()", "a", |c| apply(c, |x| x.truncate("1d"))),
    frame(".strftime()", "a format|date_format", |c| {
        let format = c.get::<String>("format")?;
        apply(c, |x| x.strftime(&format))
    }),
    frame(".floor()", "a freq", |c| {
        let every = intervals::fixed(&c.get::<String>("freq")?)?.0;
        apply(c, |x| x.truncate(&every))
    }),
    frame(".tz_convert()", "a tz", |c| match c.optional::<String>("tz")? {
        Some(zone) => apply(c, |x| x.convert_time_zone(&zone)),
        None => apply(c, |x| x.convert_time_zone("UTC").dt().replace_time_zone(None)),
    }),
    frame(".tz_localize()", "a tz", |c| {
        let zone = c.optional::<String>("tz")?;
        apply(c, |x| x.replace_time_zone(zone.as_deref()))
    }),
];

fn apply(call: &Call, function: impl Fn(&TimeExpr) -> Expr) -> Result<Frame> {
    let frame = match &call.get("a")? {
        Value::Accessor(accessor) if let Accessor::Time(series) = &**accessor => series.clone(),
        _ => call.cells()?,
    };
    frame.map(call.session, |column| Ok(function(&column.dt())))
}

fn length_of(unit: &str) -> Result<i128> {
    match LENGTHS.iter().find(|it| it.0.split(' ').any(|spelling| spelling == unit)) {
        Some(&(_, length)) => Ok(length),
        None => fail(format_args!("{unit:?} is not a unit of time")),
    }
}

/// A count of `length` nanoseconds as a time or a duration.
fn scaled(frame: &Frame, count: &Expr, length: i128, of: fn(TimeUnit) -> DataType) -> Result<Expr> {
    if !frame.type_of(count)?.is_numeric() {
        return fail("a unit applies to numbers");
    }
    // Even a column that is whole so far may yet widen, and have fractions.
    let unit = exact_unit(length).max(TimeUnit::Microsecond);
    let ticks = count * lit((length / tick(unit)) as i64).cast(DType::I64);
    Ok(ticks.fill_nan(null()).round(0).cast(DType::I64).cast(of(unit)))
}

/// Text, dates or datetimes as datetimes.
pub(super) fn parsed(
    frame: &Frame,
    column: &Expr,
    format: Option<&str>,
    is_strict: bool,
) -> Result<Expr> {
    let text = match frame.type_of(column)? {
        DataType::Timestamp(..) => return Ok(column.clone()),
        DataType::Date32 | DataType::Null => return Ok(column.cast(DATETIME)),
        _ => column.cast(DataType::Utf8).str(),
    };
    let format = format.filter(|format| *format != "ISO8601");
    Ok(if is_strict { text.to_datetime(format) } else { text.try_to_datetime(format) })
}

fn to_datetime(call: &Call) -> Result<Frame> {
    let frame = match call.get("a")? {
        Value::Frame(frame) => frame.borrow().upright(),
        Value::Sequence(list) => cells::series(&list.items, call.session)?,
        constant => cells::scalar(cells::constant(&constant, call.session)?)?,
    };
    let (column, format) = (frame.only()?, call.optional::<String>("format")?);
    let is_strict = call.choice("errors", &["raise", "coerce"])? == "raise";
    let own = frame.final_type_of(&column, call.session)?;
    let mut time = match format.is_none() && own.is_numeric() {
        true => {
            let length = length_of(&call.or("unit", String::from("ns"))?)?;
            scaled(&frame, &column, length, |unit| DataType::Timestamp(unit, None))?
        }
        false => parsed(&frame, &column, format.as_deref(), is_strict)?,
    };
    if own == DataType::Utf8 && !call.or("utc", false)? && !call.session.explains {
        time = in_own_offset(call, &frame, time)?;
    }
    if call.or("utc", false)? {
        time = match frame.type_of(&time)? {
            DataType::Timestamp(_, None) => time.dt().replace_time_zone(Some("UTC")),
            _ => time.dt().convert_time_zone("UTC"),
        };
    }
    frame.map(call.session, |_| Ok(time.clone()))
}

/// Times that were parsed from text with offsets, in the offset of the first rather than in UTC.
fn in_own_offset(call: &Call, texts: &Frame, time: Expr) -> Result<Expr> {
    if !matches!(texts.type_of(&time)?, DataType::Timestamp(_, Some(_))) {
        return Ok(time);
    }
    let text = texts.only()?;
    let rows = texts.series(text.clone()).filter(time.is_not_null())?.cut(|rows| rows.head(1))?;
    let offset = rows.only()?.str().extract(r":[0-9.,]+\s*([+-][0-9]{2}:?[0-9]{2})", 1);
    Ok(match cells::values(&rows.series(offset), call.session)?.first() {
        Some(Value::Text(offset)) if !offset[1..].trim_matches(['0', ':']).is_empty() => {
            let (hours, minutes) = (&offset[..3], &offset[offset.len() - 2..]);
            time.dt().convert_time_zone(&format!("{hours}:{minutes}"))
        }
        _ => time,
    })
}

fn timedelta(call: &Call) -> Result<Frame> {
    let mut terms = Vec::new();
    match call.optional("a")? {
        Some(Value::Text(text)) => {
            let mut rest = text.trim();
            while !rest.is_empty() {
                let (count, after) =
                    rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
                let (unit, after) =
                    after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
                match count.trim().parse::<f64>() {
                    Ok(count) if count >= 0.0 || after.is_empty() && terms.is_empty() => {
                        terms.push((Number::Float(count), length_of(unit)?));
                    }
                    _ => {
                        return fail(format_args!(
                            "{text:?} is not a length of time such as \"1 days 2h\""
                        ));
                    }
                }
                rest = after;
            }
        }
        Some(count) => terms.push((
            call.session.number(&count)?,
            length_of(&call.or("unit", String::from("ns"))?)?,
        )),
        None => {}
    }
    for (unit, count) in &call.keywords {
        terms.push((call.session.number(count)?, length_of(unit)?));
    }
    let total = terms.into_iter().fold(0i128, |total, (count, length)| {
        let (whole, fraction) = (count.to_i128(), count.to::<f64>().fract());
        total
            .saturating_add(whole.saturating_mul(length))
            .saturating_add((fraction * length as f64).round() as i128)
    });
    let unit = exact_unit(total);
    let name = UNITS.iter().find(|it| it.1 == unit).map_or("ns", |it| it.0);
    cells::scalar(duration(&format!("{}{name}", total / tick(unit))))
}
