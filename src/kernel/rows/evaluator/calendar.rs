//! Clock readings, time zones and formats. Seconds count from 1970, on the clock or in UTC.

use arrow_array::timezone::Tz;
use arrow_schema::TimeUnit;
use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, NaiveDate, NaiveDateTime, Offset, TimeZone};

use crate::kernel::rows::interval::{SECOND, tick};
use crate::types::{Error, ErrorKind, Result};

pub(super) const DAY_SECONDS: i64 = 86_400;

pub(super) fn ticks_per_second(unit: TimeUnit) -> i64 {
    (SECOND / tick(unit)) as i64
}

/// The date and time that `seconds` stands for, a day or more inside the calendar's range.
pub(super) fn civil(seconds: i64) -> Option<NaiveDateTime> {
    let time = DateTime::from_timestamp(seconds, 0)?.naive_utc();
    (NaiveDate::MIN < time.date() && time.date() < NaiveDate::MAX).then_some(time)
}

#[derive(Clone, Copy)]
pub(super) struct Zone(pub(super) Tz);

impl Zone {
    pub(super) fn named(name: &str) -> Result<Self> {
        name.parse().map(Self).map_err(|_| {
            let cause = format!("{name:?} is no time zone such as \"Europe/Oslo\" or \"+05:30\"");
            Error::new(ErrorKind::Value, cause)
        })
    }

    /// How many seconds its clocks are ahead at an instant.
    pub(super) fn offset(self, utc: i64) -> Option<i64> {
        Some(self.0.offset_from_utc_datetime(&civil(utc)?).fix().local_minus_utc().into())
    }

    /// The first and the last instant at which its clocks show `clock`, if they ever do.
    pub(super) fn instants(self, clock: i64) -> Option<(i64, i64)> {
        let offsets = self.0.offset_from_local_datetime(&civil(clock)?);
        let offsets = offsets.map(|offset| clock - i64::from(offset.fix().local_minus_utc()));
        offsets.earliest().zip(offsets.latest())
    }

    /// The instant at which its clocks show `clock`, if they do so just once.
    pub(super) fn instant(self, clock: i64) -> Option<i64> {
        self.instants(clock).filter(|(first, last)| first == last).map(|it| it.0)
    }
}

/// What a text says the time is.
pub(super) struct Reading {
    clock: i64,
    pub(super) nanosecond: u32,
    /// In seconds ahead of UTC.
    pub(super) offset: Option<i64>,
}

impl Reading {
    fn new(time: NaiveDateTime, offset: Option<i64>) -> Self {
        let time = time.and_utc();
        Self { clock: time.timestamp(), nanosecond: time.timestamp_subsec_nanos(), offset }
    }

    /// Reads `2024-03-31T14:30:15.25+02:00`, with a space for the `T` or slashes in the date, and
    /// with any number of fields left off the end.
    pub(super) fn of_iso(text: &str) -> Option<Self> {
        let rest = &mut text.trim_ascii().as_bytes();
        let year = digits(rest, 4)?;
        let mut fields = [1, 1, 0, 0, 0];
        let separators: [&[u8]; 5] = [b"-/", b"-/", b"T ", b":", b":"];
        let mut count = 0;
        while count < fields.len() && skip(rest, separators[count]) {
            fields[count] = digits(rest, 2)?;
            count += 1;
        }
        let mut nanosecond = 0;
        if count == fields.len() && skip(rest, b".") {
            let len = rest.iter().take_while(|byte| byte.is_ascii_digit()).count().clamp(1, 9);
            nanosecond = digits(rest, len)? * 10u32.pow(9 - len as u32);
        }
        let [month, day, hour, minute, second] = fields;
        let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
        let time = date.and_hms_nano_opt(hour, minute, second, nanosecond)?;
        let offset = match rest.trim_ascii_start() {
            [] => None,
            b"Z" | b"UTC" => Some(0),
            [sign @ (b'+' | b'-'), rest @ ..] => {
                let rest = &mut &*rest;
                let hours = digits(rest, 2).filter(|&hours| hours < 24)?;
                let has_minutes = skip(rest, b":") || !rest.is_empty();
                let minutes = if has_minutes { digits(rest, 2).filter(|&it| it < 60)? } else { 0 };
                let seconds = rest.is_empty().then_some(i64::from(hours * 3_600 + minutes * 60))?;
                Some(if *sign == b'-' { -seconds } else { seconds })
            }
            _ => return None,
        };
        Some(Self::new(time, offset))
    }

    /// Reads `text` by a format. Fields that it lacks are the least, and the year 1900, as in Python.
    pub(super) fn of_format(text: &str, format: &[Item]) -> Option<Self> {
        let mut fields = Parsed::new();
        chrono::format::parse(&mut fields, text, format.iter()).ok()?;
        if fields.timestamp().is_none() {
            if fields.to_naive_date().is_err() && fields.ordinal().is_none() {
                if fields.year().or(fields.year_mod_100()).is_none() {
                    fields.set_year(1900).ok()?;
                }
                fields.set_month(fields.month().unwrap_or(1).into()).ok()?;
                fields.set_day(fields.day().unwrap_or(1).into()).ok()?;
            }
            if fields.hour_mod_12().is_none() {
                fields.set_hour(0).ok()?;
            }
            fields.set_minute(fields.minute().unwrap_or(0).into()).ok()?;
        }
        let time = fields.to_naive_datetime_with_offset(fields.offset().unwrap_or(0)).ok()?;
        Some(Self::new(time, fields.offset().map(Into::into)))
    }

    pub(super) fn is_midnight(&self) -> bool {
        self.clock % DAY_SECONDS == 0 && self.nanosecond == 0
    }

    pub(super) fn days(&self) -> Option<i32> {
        self.clock.div_euclid(DAY_SECONDS).try_into().ok()
    }

    /// In UTC if it has an offset or there is a `zone`, and else on the clock.
    pub(super) fn ticks(&self, unit: TimeUnit, zone: Option<Zone>) -> Option<i64> {
        let seconds = match (self.offset, zone) {
            (Some(offset), _) => self.clock - offset,
            (None, Some(zone)) => zone.instant(self.clock)?,
            (None, None) => self.clock,
        };
        let fraction = self.nanosecond / tick(unit) as u32;
        seconds.checked_mul(ticks_per_second(unit))?.checked_add(fraction.into())
    }
}

/// Takes one byte from the front of `text`, if it is among `allowed`.
fn skip(text: &mut &[u8], allowed: &[u8]) -> bool {
    text.first().is_some_and(|byte| allowed.contains(byte)) && text.split_off_first().is_some()
}

fn digits(text: &mut &[u8], count: usize) -> Option<u32> {
    let add = |number: u32, &byte: &u8| Some(number * 10 + char::from(byte).to_digit(10)?);
    text.split_off(..count)?.iter().try_fold(0, add)
}

/// Compiles a format, in which `%f` is Python's: six digits when written, and any fraction when read.
pub(super) fn compile_format(format: &str, is_read: bool) -> Result<Vec<Item<'static>>> {
    let translate = |piece: &str| {
        let piece = if is_read { piece.replace(".%f", "%.f") } else { piece.into() };
        piece.replace("%f", "%6f")
    };
    let translated = Vec::from_iter(format.split("%%").map(translate)).join("%%");
    StrftimeItems::new(&translated).parse_to_owned().map_err(|_| {
        Error::new(
            ErrorKind::Value,
            format!("{format:?} is no format such as \"%Y-%m-%d %H:%M:%S\""),
        )
    })
}
