//! Lengths of time, and their spelling: whole numbers with units, as in `1h30m` or `3mo`.

use arrow_schema::{DataType, TimeUnit};

use crate::types::{Error, ErrorKind, Result};

/// In nanoseconds, like every length here.
pub(crate) const SECOND: i128 = 1_000_000_000;
pub(crate) const DAY: i128 = 86_400 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interval {
    Nanoseconds(i128),
    Weeks(i128),
    Months(i128),
}

/// The length of one `unit`.
pub(crate) fn tick(unit: TimeUnit) -> i128 {
    SECOND / 1000i128.pow(unit as u32)
}

/// The coarsest unit that holds `nanoseconds` exactly.
pub(crate) fn exact_unit(nanoseconds: i128) -> TimeUnit {
    let coarser = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond];
    coarser.into_iter().find(|&unit| nanoseconds % tick(unit) == 0).unwrap_or(TimeUnit::Nanosecond)
}

/// A length as pandas shows it, such as `-1 days +22:30:00`.
pub(crate) fn spelled(ticks: i64, unit: TimeUnit) -> String {
    let length = i128::from(ticks) * tick(unit);
    let (days, seconds) = (length.div_euclid(DAY), length.rem_euclid(DAY) / SECOND);
    let fraction = match length.rem_euclid(SECOND) {
        0 => String::new(),
        whole if whole % 1000 == 0 => format!(".{:06}", whole / 1000),
        nanoseconds => format!(".{nanoseconds:09}"),
    };
    let (hours, minutes, sign) =
        (seconds / 3600, seconds / 60 % 60, if days < 0 { "+" } else { "" });
    format!("{days} days {sign}{hours:02}:{minutes:02}:{:02}{fraction}", seconds % 60)
}

impl Interval {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let mut total = None;
        loop {
            let next = Self::take(&mut rest, sign);
            total = total.map_or(next, |total: Self| total.plus(next?));
            match total {
                Some(total) if rest.is_empty() => return Ok(total),
                Some(_) => {}
                None => break,
            }
        }
        let cause = format_args!(
            "{text:?} is not a length of time: write whole numbers of ns, us, ms, s, m, h, d and w, \
             as in \"1h30m\", or else of mo, q and y"
        );
        Err(Error::new(ErrorKind::Value, cause))
    }

    /// The length that `text` spells, which must not vary.
    pub(crate) fn duration(text: &str) -> Result<i128> {
        Self::parse(text)?.length().ok_or_else(|| {
            let cause = format_args!("{text:?} is no duration, since months vary in length");
            Error::new(ErrorKind::Value, cause)
        })
    }

    /// The type that holds the duration that `text` spells.
    pub(crate) fn duration_type(text: &str) -> Result<DataType> {
        Ok(DataType::Duration(exact_unit(Self::duration(text)?)))
    }

    pub(crate) fn length(self) -> Option<i128> {
        match self {
            Self::Nanoseconds(length) => Some(length),
            Self::Weeks(weeks) => weeks.checked_mul(7 * DAY),
            Self::Months(_) => None,
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Months(a), Self::Months(b)) => Self::Months(a.checked_add(b)?),
            _ => Self::Nanoseconds(self.length()?.checked_add(other.length()?)?),
        })
    }

    /// Takes a number and its unit from the front of `text`.
    fn take(text: &mut &str, sign: i128) -> Option<Self> {
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        let count = sign * i128::from(digits.parse::<i64>().ok()?);
        *text = rest;
        Some(match unit.trim() {
            "ns" => Self::Nanoseconds(count),
            "us" => Self::Nanoseconds(count * 1_000),
            "ms" => Self::Nanoseconds(count * 1_000_000),
            "s" => Self::Nanoseconds(count * SECOND),
            "m" | "min" => Self::Nanoseconds(count * 60 * SECOND),
            "h" => Self::Nanoseconds(count * 3_600 * SECOND),
            "d" | "D" | "day" | "days" => Self::Nanoseconds(count * DAY),
            "w" => Self::Weeks(count),
            "mo" => Self::Months(count),
            "q" => Self::Months(count * 3),
            "y" => Self::Months(count * 12),
            _ => return None,
        })
    }
}
