//! pandas' frequencies, such as `15min` and `ME`, and the labels that it gives their intervals.

use arrow_schema::DataType;

use super::{Frame, KeyOrder, Kind, cells};
use crate::array::DynArray;
use crate::cli::failure::{Result, fail};
use crate::cli::session::Session;
use crate::frame::{Expr, LazyFrame, col, duration};
use crate::kernel::rows::interval::{DAY, Interval, tick};
use crate::types::DType;

/// pandas' name, the library's, and for those labelled by their last day, enough time to leave one.
const CALENDAR: [(&str, &str, Option<&str>); 7] = [
    ("W", "1w", Some("7d")),
    ("MS", "1mo", None),
    ("ME", "1mo", Some("31d")),
    ("QS", "1q", None),
    ("QE", "1q", Some("92d")),
    ("YS", "1y", None),
    ("YE", "1y", Some("366d")),
];

#[derive(Clone)]
pub(in crate::cli) struct Rule {
    every: String,
    past_end: Option<&'static str>,
    /// In nanoseconds: no interval is shorter.
    step: i128,
}

/// The library's spelling of a frequency of fixed length, and that length in nanoseconds.
pub(in crate::cli) fn fixed(frequency: &str) -> Result<(String, i128)> {
    let unit = frequency.trim_start_matches(|c: char| c.is_ascii_digit());
    let every = if unit == frequency { format!("1{unit}") } else { frequency.into() };
    match Interval::duration(&every) {
        Ok(length @ 1..) if ["D", "d", "h", "min", "s", "ms", "us", "ns"].contains(&unit) => {
            Ok((every, length))
        }
        _ => fail(format_args!(
            "{frequency:?} is not a supported frequency: write a count of D, h, min, s, ms, us or \
             ns or, for groups, one of W, MS, ME, QS, QE, YS and YE"
        )),
    }
}

impl Rule {
    pub(in crate::cli) fn parse(frequency: &str) -> Result<Self> {
        let bare = frequency.strip_prefix('1').unwrap_or(frequency);
        if let Some(&(_, every, past_end)) = CALENDAR.iter().find(|rule| rule.0 == bare) {
            return Ok(Self { every: every.into(), past_end, step: DAY });
        }
        let (every, step) = fixed(frequency)?;
        if DAY % step != 0 {
            return fail(format_args!(
                "intervals of {frequency} do not divide a day, so pandas would count them from the \
                 first row; group by dt.floor({frequency:?}), which counts from 1970"
            ));
        }
        Ok(Self { every, past_end: None, step })
    }

    /// The label of the interval of each `time`, a column over the rows of `frame`.
    pub(in crate::cli) fn label(&self, frame: &Frame, time: &Expr) -> Result<Expr> {
        let time = match frame.type_of(time)? {
            DataType::Date32 => time.cast(cells::DATETIME),
            DataType::Timestamp(_, Some(zone))
                if *zone != *"UTC" && !zone.starts_with(['+', '-']) =>
            {
                return fail(format_args!(
                    "intervals in the time zone {zone} are not supported; first use \
                     dt.tz_localize(None) or dt.tz_convert(\"UTC\")"
                ));
            }
            _ => time.clone(),
        };
        let start = time.dt().truncate(&self.every);
        let last_day = |span| (&start + duration(span)).dt().truncate(&self.every) - duration("1d");
        Ok(self.past_end.map_or_else(|| start.clone(), last_day))
    }

    /// A frame with no columns, keyed by every label from the first key of `groups` to its last.
    pub(super) fn spanning(&self, groups: &Frame, session: &Session) -> Result<Frame> {
        let key = groups.only_key()?;
        let (name, data_type, ticks) = (key.name(), groups.type_of(&key)?, key.cast(DType::I64));
        let ends =
            groups.with(Kind::Totals, vec![ticks.min().alias("min"), ticks.max().alias("max")]);
        let ends = session.table(&ends.lazy())?;
        let (&[Some(first)], &[Some(last)], DataType::Timestamp(unit, _)) =
            (&ends.values::<i64>("min")?[..], &ends.values::<i64>("max")?[..], &data_type)
        else {
            return Ok(groups.with(Kind::Table, Vec::new()));
        };
        let step = (self.step / tick(*unit)).max(1) as i64;
        let ticks = DynArray::arange(first, last.saturating_add(1), step, DType::I64);
        let times = Frame::from(LazyFrame::from_arrays([(&name, ticks)]));
        let label = self.label(&times, &col(&name).cast(data_type))?;
        let labels = times.lazy().group_by([label]).agg([]).sort([&name]);
        Ok(Frame::from(labels)
            .with(Kind::Table, Vec::new())
            .keyed(vec![col(name)], KeyOrder::Sorted))
    }
}
