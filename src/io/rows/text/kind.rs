//! Inferring the type of a column: the narrowest that changes none of its values.
//!
//! What was seen is a set, so the type does not depend on the order in which values are met.

use std::ops::BitOr;

use arrow_schema::{DataType, TimeUnit};

use super::number::{parse_number, short_decimal, short_integer};
use super::{Cell, parse_moment};

/// Null, in a column that is not text. These are pandas', but for NaN, which is a float.
const MISSING: [&str; 11] =
    ["", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None"];

/// How a file spells values.
#[derive(Clone)]
pub(crate) struct Notation {
    pub(crate) quote: Option<u8>,
    /// Whether a value in quotes is text, whatever it spells.
    pub(crate) quotes_mean_text: bool,
    pub(crate) decimal: u8,
    pub(crate) thousands: Option<char>,
    pub(crate) date_format: Option<String>,
    pub(crate) day_first: Option<bool>,
}

impl Default for Notation {
    fn default() -> Self {
        Self {
            quote: Some(b'"'),
            quotes_mean_text: false,
            decimal: b'.',
            thousands: None,
            date_format: None,
            day_first: None,
        }
    }
}

/// A value without the spaces around it, unless it is missing.
pub(super) fn present(value: &[u8]) -> Option<&[u8]> {
    Some(value.trim_ascii()).filter(|value| !MISSING.iter().any(|it| it.as_bytes() == *value))
}

pub(super) fn parse_bool(value: &[u8]) -> Option<bool> {
    let is_true = value.eq_ignore_ascii_case(b"true");
    (is_true || value.eq_ignore_ascii_case(b"false")).then_some(is_true)
}

/// The kinds of value that a column has been seen to hold.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Seen(u16);

impl BitOr for Seen {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Seen {
    pub(crate) const TEXT: Self = Self(1);
    /// `""`, which is text unless the column holds something else.
    const EMPTY: Self = Self(1 << 1);
    const BOOL: Self = Self(1 << 2);
    pub(crate) const NUMBER: Self = Self(1 << 3);
    const NEGATIVE: Self = Self(1 << 4);
    /// Too large for `int64`.
    const UNSIGNED: Self = Self(1 << 5);
    const FLOAT: Self = Self(1 << 6);
    /// An integer that a float would change.
    const INEXACT: Self = Self(1 << 7);
    const DATE: Self = Self(1 << 8);
    const TIME: Self = Self(1 << 9);
    const ZONED: Self = Self(1 << 10);
    const NANOSECONDS: Self = Self(1 << 11);
    /// Outside the range of nanoseconds.
    const DISTANT: Self = Self(1 << 12);

    pub(crate) fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub(super) fn without_text(self) -> Self {
        Self(self.0 & !Self::TEXT.0)
    }

    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }

    /// Which of text, boolean, number, local time and zoned time it holds.
    pub(crate) fn families(self) -> Self {
        Self(self.0 & (Self::TEXT | Self::BOOL | Self::NUMBER | Self::DATE | Self::ZONED).0)
    }

    /// Whether it has values, and they are not text.
    pub(crate) fn is_typed(self) -> bool {
        !matches!(self.data_type(), DataType::Utf8 | DataType::Null)
    }

    pub(crate) fn of_cells(text: &[u8], cells: &[Cell], notation: &Notation) -> Self {
        let mut seen = Self::default();
        for &cell in cells {
            seen = seen | Self::of_cell(text, cell, notation);
            if seen.has(Self::TEXT) {
                break;
            }
        }
        seen
    }

    pub(crate) fn of_cell(text: &[u8], cell: Cell, notation: &Notation) -> Self {
        if notation.quotes_mean_text && cell.is_quoted(text, notation.quote) {
            return Self::TEXT;
        } else if let Some(integer) = short_integer(text, cell) {
            return Self::NUMBER | Self::NEGATIVE.when(integer < 0);
        } else if short_decimal(text, cell, notation.decimal).is_some() {
            return Self::NUMBER | Self::FLOAT;
        }
        let Some(value) = present(cell.of(text)) else {
            return Self::EMPTY.when(cell.len == 0 && cell.is_quoted(text, notation.quote));
        };
        if let Some(number) = parse_number(value, notation) {
            let range = match number.integer {
                _ if number.has_leading_zero => Self::TEXT,
                Some(it) if i64::try_from(it).is_ok() => Self::NEGATIVE.when(it < 0),
                Some(it) if u64::try_from(it).is_ok() => Self::UNSIGNED,
                _ => Self::FLOAT,
            };
            Self::NUMBER | range | Self::INEXACT.when(number.is_inexact)
        } else if let Some(moment) = parse_moment(value, notation) {
            let time = moment.time.and_utc();
            (if moment.is_zoned { Self::ZONED } else { Self::DATE })
                | Self::TIME.when(moment.has_time || moment.is_zoned)
                | Self::NANOSECONDS.when(time.timestamp_subsec_nanos() % 1_000 != 0)
                | Self::DISTANT.when(time.timestamp_nanos_opt().is_none())
        } else if parse_bool(value).is_some() {
            Self::BOOL
        } else {
            Self::TEXT
        }
    }

    pub(crate) fn data_type(self) -> DataType {
        let is_float = self.has(Self::FLOAT) || self.has(Self::NEGATIVE | Self::UNSIGNED);
        match self.families() {
            Self(0) if !self.has(Self::EMPTY) => DataType::Null,
            Self::BOOL => DataType::Boolean,
            Self::NUMBER if is_float && self.has(Self::INEXACT) => DataType::Utf8,
            Self::NUMBER if is_float => DataType::Float64,
            Self::NUMBER if self.has(Self::UNSIGNED) => DataType::UInt64,
            Self::NUMBER => DataType::Int64,
            Self::DATE if !self.has(Self::TIME) => DataType::Date32,
            Self::DATE | Self::ZONED if !self.has(Self::NANOSECONDS | Self::DISTANT) => {
                let is_fine = self.has(Self::NANOSECONDS);
                let unit = if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, self.has(Self::ZONED).then(|| "UTC".into()))
            }
            _ => DataType::Utf8,
        }
    }
}
