//! The calendars of the CF conventions, and dates as text.
//!
//! An instant counts nanoseconds from a day zero, which the real-world calendars share.

use std::ops::Range;

pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const MINUTE: i128 = 60 * SECOND;
pub(super) const HOUR: i128 = 60 * MINUTE;
pub(super) const DAY: i128 = 24 * HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Calendar {
    /// Julian up to 4 October 1582, and Gregorian from the next day, the 15th.
    Standard,
    Gregorian,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

impl Calendar {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match &*name.trim().to_ascii_lowercase() {
            "standard" | "gregorian" => Self::Standard,
            "proleptic_gregorian" => Self::Gregorian,
            "julian" => Self::Julian,
            "noleap" | "365_day" => Self::NoLeap,
            "all_leap" | "366_day" => Self::AllLeap,
            "360_day" => Self::Days360,
            _ => return None,
        })
    }

    /// Whether an instant is the same day in both.
    pub(super) fn converts_to(self, other: Self) -> bool {
        self == other || [self, other].iter().all(|c| matches!(c, Self::Standard | Self::Gregorian))
    }

    /// The days before `month` of `year`, where year 0 precedes year 1 and month 13 is January.
    pub(super) fn days_before(self, year: i128, month: i128) -> i128 {
        const BEFORE_MONTH: [i128; 13] =
            [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
        let last_february = year - i128::from(month <= 2);
        let every = |years: i128| last_february.div_euclid(years);
        let leap_days = match self {
            Self::Days360 => return 360 * year + 30 * (month - 1),
            Self::NoLeap => 0,
            Self::AllLeap => last_february,
            Self::Standard if (year, month) > (1582, 10) => {
                return Self::Gregorian.days_before(year, month);
            }
            // The two calendars agree in the third century.
            Self::Julian | Self::Standard => every(4) - 2,
            Self::Gregorian => every(4) - every(100) + every(400),
        };
        365 * year + BEFORE_MONTH[month as usize - 1] + leap_days
    }

    /// The year and the month that hold `day`, as [`days_before`](Self::days_before) counts them.
    pub(super) fn month_of(self, day: i128) -> (i128, i128) {
        // Every year has between 359 and 367 days.
        let (a, b) = (day / 359, day / 367);
        let (mut year, mut after) = (a.min(b) - 2, a.max(b) + 2);
        while after - year > 1 {
            let middle = year + (after - year) / 2;
            *(if self.days_before(middle, 1) <= day { &mut year } else { &mut after }) = middle;
        }
        (year, (2..=12).rfind(|&month| self.days_before(year, month) <= day).unwrap_or(1))
    }

    /// Monday is 0. The calendars of models start their year 0 on one, as in cftime.
    pub(super) fn weekday(self, day: i128) -> i128 {
        match self {
            Self::Standard | Self::Gregorian | Self::Julian => day - 1,
            Self::NoLeap | Self::AllLeap | Self::Days360 => day - self.days_before(0, 1),
        }
        .rem_euclid(7)
    }

    /// The instants that a date or its first part covers, such as `2007-03` or
    /// `1900-1-1 00:00:0.0 +01:00`. `None` if it is no date of this calendar.
    pub(super) fn period(self, text: &str) -> Option<Range<i128>> {
        let text = text.trim();
        let text = text.strip_suffix("UTC").or(text.strip_suffix('Z')).unwrap_or(text).trim_end();
        let (date, clock) = text.split_once(['T', ' ']).unwrap_or((text, ""));
        let days = self.days(date)?;
        if clock.is_empty() {
            return Some(days.start * DAY..days.end * DAY);
        }
        let clock = clock.trim_start();
        let (clock, zone) = clock.split_at(clock.find(['+', '-', ' ']).unwrap_or(clock.len()));
        let (time, length) = time_of_day(clock)?;
        let start = days.start * DAY + time - zone_offset(zone.trim())?;
        (days.end - days.start == 1).then_some(start..start + length)
    }

    fn days(self, date: &str) -> Option<Range<i128>> {
        let (sign, date) = date.strip_prefix('-').map_or((1, date), |rest| (-1, rest));
        let fields: Vec<i128> = match date.len() {
            8 if !date.contains('-') => [date.get(..4), date.get(4..6), date.get(6..)]
                .map(|it| digits(it?))
                .into_iter()
                .collect(),
            _ => date.split('-').map(digits).collect::<Option<_>>(),
        }?;
        let mut year = sign * fields.first()?;
        if year <= 0 && matches!(self, Self::Standard | Self::Julian) {
            // These go from year -1 to year 1.
            year = (year < 0).then_some(year + 1)?;
        }
        let month = |month: i128| {
            let days = |month| self.days_before(year, month);
            (1..=12).contains(&month).then(|| days(month)..days(month + 1))
        };
        match fields[1..] {
            [] => Some(month(1)?.start..month(12)?.end),
            [number] => month(number),
            [number, day] => {
                let skipped = match day {
                    _ if (self, year, number) != (Self::Standard, 1582, 10) => 0,
                    ..5 => 0,
                    5..15 => return None,
                    15.. => 10,
                };
                let days = month(number)?;
                let day = days.start + day - 1 - skipped;
                days.contains(&day).then_some(day..day + 1)
            }
            _ => None,
        }
    }
}

/// At most nine digits, so that nothing made of them overflows.
fn digits(text: &str) -> Option<i128> {
    (text.len() <= 9 && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

/// The time since midnight, and the length of its last field.
fn time_of_day(clock: &str) -> Option<(i128, i128)> {
    let (whole, fraction) = clock.split_once('.').unwrap_or((clock, ""));
    let mut units = [(HOUR, 24), (MINUTE, 60), (SECOND, 60)].into_iter();
    let (mut time, mut length) = (0, DAY);
    for field in whole.split(':') {
        let (unit, limit) = units.next()?;
        (time, length) = (time + unit * digits(field).filter(|&count| count < limit)?, unit);
    }
    if !fraction.is_empty() {
        let count = digits(fraction).filter(|_| length == SECOND)?;
        length /= 10i128.pow(fraction.len() as u32);
        time += count * length;
    }
    Some((time, length))
}

fn zone_offset(zone: &str) -> Option<i128> {
    let (sign, size) = zone.strip_prefix('-').map_or((1, zone), |size| (-1, size));
    let size = size.trim_start_matches('+');
    Some(
        sign * match size.len() {
            0 => 0,
            4 if !size.contains(':') => {
                digits(size.get(..2)?)? * HOUR + digits(size.get(2..)?)? * MINUTE
            }
            _ => time_of_day(size)?.0,
        },
    )
}
