//! The functions of `dt()`. A datetime with a time zone is read on that zone's clocks.

use arrow_array::Array;
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};
use chrono::format::{Fixed, Item, Numeric};
use chrono::{Datelike, NaiveDate, TimeZone, Timelike};

use super::bind::{Binder, Id};
use super::calendar::{DAY_SECONDS, Zone, civil, compile_format, ticks_per_second};
use super::step::Rule;
use crate::kernel::map_op::Binary;
use crate::kernel::rows::function::{TimeField, TimeFunction};
use crate::kernel::rows::interval::{DAY, Interval, exact_unit, tick};
use crate::kernel::rows::layout::{collect, elements};
use crate::types::{DType, Error, ErrorKind, Result};

/// 1970-01-01 is this many days after a Monday.
const EPOCH_WEEKDAY: i64 = 3;

/// How many days' fields a batch remembers: eleven years.
const REMEMBERED_DAYS: usize = 4096;

pub(super) fn in_range() -> Rule {
    Rule::Checked("is out of the range of times".into())
}

impl Binder {
    /// Applies `function` to the integer that each time stores. Each batch has its own clone.
    pub(super) fn map_ticks<T: ArrowNativeType>(
        &mut self,
        rule: Rule,
        x: Id,
        to: DataType,
        function: impl FnMut(i64) -> Option<T> + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        self.kernel(rule, &[x], to.clone(), move |columns| {
            let ticks = match columns[0].data_type() {
                DataType::Date32 => {
                    elements::<i32>(&columns[0]).iter().map(|&it| i64::from(it)).collect()
                }
                _ => elements::<i64>(&columns[0]),
            };
            let mut function = function.clone();
            collect(&to, ticks.len(), columns[0].nulls(), |row| function(ticks[row]))
        })
    }

    /// `x` as datetimes, with their unit and zone.
    fn datetimes(&mut self, x: Id) -> Result<(Id, TimeUnit, Option<Zone>)> {
        let x = match self.data_type(x) {
            DataType::Null => self.null(&DataType::Timestamp(TimeUnit::Microsecond, None)),
            _ => self.without_date(x)?,
        };
        match self.data_type(x) {
            DataType::Timestamp(unit, zone) => {
                Ok((x, unit, zone.as_deref().map(Zone::named).transpose()?))
            }
            _ => {
                Err(self
                    .unsupported(&[x], "it needs dates or datetimes, as str().to_datetime gives"))
            }
        }
    }

    /// What the clocks show, as datetimes with no zone.
    pub(super) fn local(&mut self, x: Id) -> Result<Id> {
        let (x, unit, zone) = self.datetimes(x)?;
        let (Some(zone), per_second) = (zone, ticks_per_second(unit)) else { return Ok(x) };
        self.map_ticks(in_range(), x, DataType::Timestamp(unit, None), move |ticks| {
            ticks.checked_add(zone.offset(ticks.div_euclid(per_second))? * per_second)
        })
    }

    pub(super) fn time(&mut self, function: &TimeFunction, x: Id) -> Result<Id> {
        match function {
            TimeFunction::Field(field) => self.field(*field, x),
            TimeFunction::Date => {
                let (x, ..) = self.datetimes(x)?;
                self.cast(x, &DataType::Date32)
            }
            TimeFunction::Strftime(format) => self.strftime(format, x),
            TimeFunction::Truncate(every) => self.truncate(every, x),
            TimeFunction::ConvertTimeZone(zone) => match self.datetimes(x)? {
                (_, unit, None) if self.data_type(x).is_null() => {
                    self.cast(x, &DataType::Timestamp(unit, Some(zone.clone())))
                }
                (x, unit, _) => self.cast(x, &DataType::Timestamp(unit, Some(zone.clone()))),
            },
            TimeFunction::ReplaceTimeZone(name) => {
                let (x, unit, _) = self.datetimes(x)?;
                let (local, per_second) = (self.local(x)?, ticks_per_second(unit));
                let Some(name) = name else { return Ok(local) };
                let (zone, to) =
                    (Zone::named(name)?, DataType::Timestamp(unit, Some(name.clone())));
                let rule = Rule::Checked(format!("is skipped or repeated by the clocks of {name}"));
                self.map_ticks(rule, local, to, move |ticks| {
                    let clock = ticks.div_euclid(per_second);
                    ticks.checked_add((zone.instant(clock)? - clock) * per_second)
                })
            }
            TimeFunction::TotalSeconds => self.total(x, Binary::Div, 1),
            TimeFunction::TotalDays => self.total(x, Binary::FloorDiv, DAY_SECONDS),
        }
    }

    /// Divides a duration by a number of seconds.
    fn total(&mut self, x: Id, division: Binary, seconds: i64) -> Result<Id> {
        let (ticks, unit) = match self.data_type(x) {
            DataType::Duration(unit) => (self.retyped(x, DType::I64.into())?, unit),
            DataType::Null => (x, TimeUnit::Second),
            _ => return Err(self.unsupported(&[x], "it needs durations")),
        };
        let divisor = self.number(seconds * ticks_per_second(unit))?;
        self.binary(division, ticks, divisor)
    }

    fn field(&mut self, field: TimeField, x: Id) -> Result<Id> {
        let (x, unit, _) = self.datetimes(x)?;
        let (local, per_second) = (self.local(x)?, ticks_per_second(unit));
        let of_date: fn(NaiveDate) -> i32 = match field {
            TimeField::Year => |date| date.year(),
            TimeField::Quarter => |date| date.quarter() as i32,
            TimeField::Month => |date| date.month() as i32,
            TimeField::Week => |date| date.iso_week().week() as i32,
            TimeField::Day => |date| date.day() as i32,
            TimeField::Weekday => |date| date.weekday().num_days_from_monday() as i32,
            TimeField::OrdinalDay => |date| date.ordinal() as i32,
            TimeField::Hour => return self.clock_field(local, 3_600 * per_second, 24),
            TimeField::Minute => return self.clock_field(local, 60 * per_second, 60),
            TimeField::Second => return self.clock_field(local, per_second, 60),
            TimeField::Microsecond => {
                let nanoseconds = tick(unit) as i64;
                return self.map_ticks(Rule::Pure, local, DataType::Int32, move |ticks| {
                    Some((ticks.rem_euclid(per_second) * nanoseconds / 1_000) as i32)
                });
            }
        };
        let (days, mut known) = (self.periods(local, DAY_SECONDS * per_second)?, Vec::new());
        self.map_ticks(in_range(), days, DataType::Int32, move |day| {
            if known.is_empty() {
                known = vec![(i64::MIN, 0); REMEMBERED_DAYS];
            }
            let entry = &mut known[day as usize % REMEMBERED_DAYS];
            if entry.0 != day {
                *entry = (day, of_date(civil(day.checked_mul(DAY_SECONDS)?)?.date()));
            }
            Some(entry.1)
        })
    }

    /// How many whole periods of `ticks` each time is after 1970.
    fn periods(&mut self, x: Id, ticks: i64) -> Result<Id> {
        let (x, ticks) = (self.retyped(x, DType::I64.into())?, self.number(ticks)?);
        self.binary(Binary::FloorDiv, x, ticks)
    }

    /// Counts periods of `ticks`, and starts again after `count`.
    fn clock_field(&mut self, x: Id, ticks: i64, count: i64) -> Result<Id> {
        let (periods, count) = (self.periods(x, ticks)?, self.number(count)?);
        let field = self.binary(Binary::FloorMod, periods, count)?;
        self.promoted(field, DType::I32)
    }

    fn strftime(&mut self, format: &str, x: Id) -> Result<Id> {
        let (mut x, unit, mut zone) = self.datetimes(x)?;
        let (items, per_second) = (compile_format(format, false)?, ticks_per_second(unit));
        // Times that are equal in these many ticks have one text, and neighbours often are.
        let mut grain = 1;
        if items.iter().all(is_of_date) {
            (x, zone, grain) = (self.local(x)?, None, DAY_SECONDS * per_second);
        }
        let (mut last, mut last_text) = (None, String::new());
        let rule = Rule::Checked(format!("cannot be written as {format:?}"));
        self.spell(rule, x, move |ticks, out| {
            let period = Some(ticks.div_euclid(grain));
            if period != last {
                let nanosecond = ticks.rem_euclid(per_second) as u32 * tick(unit) as u32;
                let time = civil(ticks.div_euclid(per_second))?.with_nanosecond(nanosecond)?;
                let text = match zone {
                    Some(zone) => zone.0.from_utc_datetime(&time).format_with_items(items.iter()),
                    None => time.format_with_items(items.iter()),
                };
                last = None;
                last_text.clear();
                text.write_to(&mut last_text).ok()?;
                last = period;
            }
            out.push_str(&last_text);
            Some(())
        })
    }

    /// Intervals count from 1970 on the clock, weeks from the Monday before, and months from year 0.
    fn truncate(&mut self, every: &str, given: Id) -> Result<Id> {
        let interval = Interval::parse(every)?;
        let (mut x, mut unit, zone) = self.datetimes(given)?;
        let length = interval.length();
        if let (Some(length @ 1..), DataType::Timestamp(_, name)) = (length, self.data_type(x)) {
            unit = unit.max(exact_unit(length));
            x = self.cast(x, &DataType::Timestamp(unit, name))?;
        }
        let step = match interval {
            Interval::Months(months) => Some(months),
            _ => length.map(|length| length / tick(unit)),
        };
        let step = step.and_then(|step| i64::try_from(step).ok()).filter(|&step| step > 0);
        let step = step.ok_or_else(|| {
            Error::new(
                ErrorKind::Value,
                format!("the interval {every:?} is too long, or not positive"),
            )
        })?;
        let per_second = ticks_per_second(unit);
        // Neighbours mostly share their interval, which spares a division.
        let mut latest = 0i64;
        let mut floor = move |clock: i64| match interval {
            Interval::Nanoseconds(_) => {
                if clock < latest || clock.abs_diff(latest) >= step as u64 {
                    latest = clock.checked_sub(clock.rem_euclid(step))?;
                }
                Some(latest)
            }
            Interval::Weeks(_) => {
                let since_monday = clock.checked_add(EPOCH_WEEKDAY * DAY_SECONDS * per_second)?;
                clock.checked_sub(since_monday.rem_euclid(step))
            }
            Interval::Months(_) => {
                first_of_months(clock.div_euclid(per_second), step)?.checked_mul(per_second)
            }
        };
        let is_within_day = length.is_some_and(|length| length < DAY);
        let floored = self.map_ticks(in_range(), x, self.data_type(x), move |ticks| {
            let Some(zone) = zone else { return floor(ticks) };
            let now = ticks.div_euclid(per_second);
            let start = floor(ticks.checked_add(zone.offset(now)? * per_second)?)?;
            let clock = start.div_euclid(per_second);
            let instant = match zone.instants(clock) {
                // A repeated hour is two intervals, but a day is one however it starts.
                Some((_, last)) if is_within_day && last <= now => last,
                Some((first, _)) => first,
                None => (clock - zone.offset(clock - DAY_SECONDS)?).min(now),
            };
            start.checked_add((instant - clock) * per_second)
        })?;
        match self.data_type(given) {
            DataType::Date32 => self.cast(floored, &DataType::Date32),
            _ => Ok(floored),
        }
    }
}

/// The second at which the run of `months` months that holds `clock` starts.
fn first_of_months(clock: i64, months: i64) -> Option<i64> {
    let time = civil(clock)?;
    let month = i64::from(time.year()) * 12 + i64::from(time.month0());
    let first = i32::try_from(month - month.rem_euclid(months)).ok()?;
    let date = NaiveDate::from_ymd_opt(first.div_euclid(12), first.rem_euclid(12) as u32 + 1, 1)?;
    Some(i64::from(date.to_epoch_days()) * DAY_SECONDS)
}

/// Whether this piece of a format is the same all day.
fn is_of_date(item: &Item) -> bool {
    use Fixed::{LongMonthName, LongWeekdayName, ShortMonthName, ShortWeekdayName};
    use Numeric::{Day, IsoWeek, IsoYear, Month, Ordinal, Year, YearMod100};
    matches!(
        item,
        Item::OwnedLiteral(_)
            | Item::OwnedSpace(_)
            | Item::Numeric(Year | YearMod100 | IsoYear | Month | IsoWeek | Day | Ordinal, _)
            | Item::Fixed(ShortMonthName | LongMonthName | ShortWeekdayName | LongWeekdayName)
    )
}
