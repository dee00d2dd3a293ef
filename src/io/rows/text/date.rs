//! Dates and times from text, in the spellings that programs and spreadsheets write.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::Notation;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub(crate) struct Moment {
    /// In UTC, if it is zoned.
    pub(super) time: NaiveDateTime,
    pub(super) has_time: bool,
    pub(super) is_zoned: bool,
    /// Whether day and month could be swapped, and nothing says which comes first.
    pub(crate) is_ambiguous: bool,
}

pub(crate) fn parse_moment(value: &[u8], notation: &Notation) -> Option<Moment> {
    let formatted = notation.date_format.as_ref().and_then(|format| formatted(value, format));
    formatted.or_else(|| Cursor(value).moment(notation.day_first))
}

/// Whether the day comes first, if `value` is a date in only one of the two orders.
pub(crate) fn day_first(value: &[u8]) -> Option<bool> {
    let [as_day, as_month] = [true, false].map(|it| Cursor(value).moment(Some(it)).is_some());
    (as_day != as_month).then_some(as_day)
}

fn formatted(value: &[u8], format: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, str::from_utf8(value).ok()?, StrftimeItems::new(format))
        .ok()?;
    let has_time = parsed.hour_mod_12().is_some();
    let time = if has_time { parsed.to_naive_time().ok()? } else { NaiveTime::MIN };
    let offset = TimeDelta::seconds(parsed.offset().unwrap_or(0).into());
    let time = parsed.to_naive_date().ok()?.and_time(time).checked_sub_signed(offset)?;
    Some(Moment { time, has_time, is_zoned: parsed.offset().is_some(), is_ambiguous: false })
}

/// What is left to read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn moment(mut self, day_first: Option<bool>) -> Option<Moment> {
        let (date, is_ambiguous) = self.date(day_first)?;
        if self.0.is_empty() {
            let time = date.and_time(NaiveTime::MIN);
            return Some(Moment { time, has_time: false, is_zoned: false, is_ambiguous });
        }
        self.one_of(b"T ")?;
        let time = date.and_time(self.time()?);
        let is_zoned = !self.0.is_empty();
        let time = if is_zoned { time - self.offset()? } else { time };
        self.0.is_empty().then_some(Moment { time, has_time: true, is_zoned, is_ambiguous })
    }

    fn date(&mut self, day_first: Option<bool>) -> Option<(NaiveDate, bool)> {
        let mut is_ambiguous = false;
        let (year, month, day) = if let Some(year) = self.number(4, 4) {
            let mark = self.one_of(b"-/.")?;
            let month = self.number(1, 2)?;
            self.one_of(&[mark])?;
            // With points, shorter ones are as likely to be versions.
            (year, month, self.number(if mark == b'.' { 2 } else { 1 }, 2)?)
        } else if let Some(first) = self.number(1, 2) {
            let mark = self.one_of(b"-/. ")?;
            let named = self.month();
            let second = named.or_else(|| self.number(1, 2).filter(|_| mark != b' '))?;
            self.one_of(&[mark])?;
            // No country that writes points puts the month first.
            let known = named.map(|_| true).or(day_first).or((mark == b'.').then_some(true));
            is_ambiguous = known.is_none() && first != second;
            let (day, month) =
                if known.unwrap_or(first > 12) { (first, second) } else { (second, first) };
            (self.number(4, 4)?, month, day)
        } else {
            let month = self.month()?;
            self.one_of(b" ")?;
            let day = self.number(1, 2)?;
            self.one_of(b",");
            self.one_of(b" ")?;
            (self.number(4, 4)?, month, day)
        };
        Some((NaiveDate::from_ymd_opt(year as i32, month, day)?, is_ambiguous))
    }

    fn time(&mut self) -> Option<NaiveTime> {
        let mut hour = self.number(1, 2)?;
        self.one_of(b":")?;
        let minute = self.number(2, 2)?;
        let second = if self.one_of(b":").is_some() { self.number(2, 2)? } else { 0 };
        let mut nanosecond = 0;
        if self.one_of(b".").is_some() {
            let before = self.0.len();
            nanosecond = self.number(1, 9)? * 10_u32.pow(9 - (before - self.0.len()) as u32);
        }
        if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm'] = self.0.trim_ascii_start() {
            let afternoon = if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            hour = (1..=12).contains(&hour).then_some(hour % 12 + afternoon)?;
            self.0 = &[];
        }
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanosecond)
    }

    fn offset(&mut self) -> Option<TimeDelta> {
        self.one_of(b" ");
        if matches!(self.0, b"Z" | b"UTC") {
            self.0 = &[];
            return Some(TimeDelta::zero());
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = match self.number(4, 4) {
            Some(both) => (both / 100, both % 100),
            None => {
                let hours = self.number(2, 2)?;
                (hours, if self.one_of(b":").is_some() { self.number(2, 2)? } else { 0 })
            }
        };
        (hours < 24 && minutes < 60)
            .then(|| TimeDelta::minutes(sign * i64::from(hours * 60 + minutes)))
    }

    /// All the digits that come next, if their count is within these bounds.
    #[inline(always)]
    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let len = self.0.iter().take(most + 1).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = (least..=most).contains(&len).then(|| self.0.split_off(..len))??;
        Some(digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')))
    }

    /// The English name of a month, or its first three letters.
    fn month(&mut self) -> Option<u32> {
        let len = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (word, rest) = self.0.split_at(len);
        let is_it =
            |name: &[u8]| word.eq_ignore_ascii_case(if len == 3 { &name[..3] } else { name });
        let month = MONTHS.iter().position(|name| is_it(name.as_bytes()))?;
        self.0 = rest;
        Some(month as u32 + 1)
    }

    #[inline(always)]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        self.0.first().filter(|byte| bytes.contains(byte))?;
        self.0.split_off_first().copied()
    }
}
