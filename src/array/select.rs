//! Picking positions by the values of a coordinate, which is read for the purpose.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::ops::{RangeFrom, RangeInclusive, RangeToInclusive};

use super::calendar::{Calendar, DAY, HOUR, MINUTE, SECOND};
use super::coordinate::{Coordinate, compute_now};
use super::dynamic::Built;
use super::table::methods;
use super::time::TimeUnits;
use super::{AxisId, Index, index};
use crate::types::{DType, Element, Error, ErrorKind, Number, Origin, Result};

/// A value of a coordinate. Numbers and strings convert into it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Label {
    /// A number, which is rounded to `f32` for a coordinate of `f32`.
    Number(Number),
    /// One of a coordinate of text or, for a time, a date or its first part: `2007-03`.
    Text(String),
}

/// What [`sel`](super::DynArray::sel) picks. A label, `a..=b`, `a..` and `..=b` convert into it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Select {
    /// The positions with this label. The axis goes away if there is one, unless the label is a
    /// period longer than the precision of the times, or a date of a calendar other than the
    /// Gregorian, as in xarray.
    Value(Label),
    /// The position with the closest value, or the greater of two. The axis goes away.
    Nearest(Label),
    /// From one label to another, both included, in the order of the axis. `None` is its end. On a
    /// descending axis two labels may also come lesser first.
    Range(Option<Label>, Option<Label>),
}

impl Select {
    /// [`Select::Nearest`] of a number or a date.
    pub fn nearest(label: impl Into<Label>) -> Self {
        Self::Nearest(label.into())
    }
}

macro_rules! conversions {
    ($([$($generics:tt)*] $type:ty => $target:ty: |$from:ident| $converted:expr;)*) => {$(
        impl<$($generics)*> From<$type> for $target {
            fn from($from: $type) -> Self {
                $converted
            }
        }
    )*};
}

conversions! {
    [T: Element] T => Label: |number| Self::Number(number.into());
    [] &str => Label: |text| Self::Text(text.into());
    [] String => Label: |text| Self::Text(text);
    [L: Into<Label>] L => Select: |label| Self::Value(label.into());
    [L: Into<Label>] RangeFrom<L> => Select: |range| Self::Range(Some(range.start.into()), None);
    [L: Into<Label>] RangeToInclusive<L> => Select: |range| Self::Range(None, Some(range.end.into()));
    [L: Into<Label>] RangeInclusive<L> => Select: |range| {
        let (first, last) = range.into_inner();
        Self::Range(Some(first.into()), Some(last.into()))
    };
}

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Picks by the values of a one-dimensional coordinate, which it reads at once. It is an error
    /// if nothing matches.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 4, 1)
    ///     .with_dimensions(["lat"])
    ///     .with_coordinate("lat", LazyArray::<f32>::arange(30.0, -10.0, -10.0));
    /// assert_eq!(x.sel("lat", 10..=20).sum().compute()?, 1 + 2);
    /// assert_eq!(x.sel("lat", Select::nearest(3.5)).sum().compute()?, 3);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn sel<Element>(coordinate: &str, select: impl Into<Select>) -> T {
        x.then(|x| {
            let coordinate = x.coordinate(coordinate, at)?;
            let refuse = |cause| at.error(ErrorKind::Value, format!("the coordinate {:?} {cause}", coordinate.name));
            let [axis] = coordinate.axes[..] else {
                return Err(refuse(format!("has {} axes rather than one", coordinate.axes.len())));
            };
            let item = Line::read(coordinate, at)?.find(&select.into()).map_err(refuse)?;
            x.indexed(axis, item, at)
        })
    }
    /// Indexes one axis by position, as [`index`](Self::index) does.
    fn isel<Element>(axis: impl Into<AxisId>, item: impl Into<Index>) -> T {
        x.then(|x| match item.into() {
            item @ (Index::At(_) | Index::Slice { .. }) => x.indexed(x.axis(&axis.into(), at)?, item, at),
            _ => Err(at.error(ErrorKind::Value, "an axis takes a position or a slice")),
        })
    }
}}

impl Built {
    fn indexed(&self, axis: usize, item: Index, at: Origin) -> Result<Self> {
        let mut items = vec![Index::from(..); axis];
        items.push(item);
        index::as_python(self, &items, at)
    }
}

/// The values of a coordinate, in memory.
enum Line {
    Texts(Vec<String>),
    Numbers { values: Numbers, dtype: DType, time: Option<Result<TimeUnits, String>> },
}

enum Numbers {
    Signed(Vec<i64>),
    Unsigned(Vec<u64>),
    Floats(Vec<f64>),
}

/// The values that a label stands for, in the terms of [`Line::key`].
struct Span {
    low: Number,
    high: Number,
    is_date: bool,
}

/// Exact between integers. `None` with NaN.
fn compare(a: Number, b: Number) -> Option<Ordering> {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => Some(a.cmp(&b)),
        _ => a.to_f64().partial_cmp(&b.to_f64()),
    }
}

fn at_most(a: Number, b: Number) -> bool {
    matches!(compare(a, b), Some(Less | Equal))
}

/// Its errors are causes that follow the coordinate's name.
impl Line {
    fn read(coordinate: &Coordinate, at: Origin) -> Result<Self, Error> {
        if let Some(texts) = coordinate.texts()? {
            return Ok(Self::Texts(texts));
        }
        let array = coordinate.unpacked(at);
        let dtype = array.dtype()?;
        let values = match dtype {
            DType::U64 => {
                Numbers::Unsigned(compute_now(&array.cast())?.into_raw_vec_and_offset().0)
            }
            DType::F32 | DType::F64 => {
                Numbers::Floats(compute_now(&array.cast())?.into_raw_vec_and_offset().0)
            }
            _ => Numbers::Signed(compute_now(&array.cast())?.into_raw_vec_and_offset().0),
        };
        Ok(Self::Numbers { values, dtype, time: TimeUnits::of(&coordinate.attributes) })
    }

    fn len(&self) -> usize {
        match self {
            Self::Texts(texts) => texts.len(),
            Self::Numbers { values: Numbers::Signed(values), .. } => values.len(),
            Self::Numbers { values: Numbers::Unsigned(values), .. } => values.len(),
            Self::Numbers { values: Numbers::Floats(values), .. } => values.len(),
        }
    }

    /// What a position is compared by: its number, its instant, or for text the position itself.
    fn key(&self, position: usize, as_date: bool) -> Number {
        let Self::Numbers { values, time, .. } = self else { return position.into() };
        let number = match values {
            Numbers::Signed(values) => values[position].into(),
            Numbers::Unsigned(values) => values[position].into(),
            Numbers::Floats(values) => values[position].into(),
        };
        match time {
            Some(Ok(units)) if as_date => {
                units.instant(number).map_or(f64::NAN.into(), Number::Int)
            }
            _ => number,
        }
    }

    fn span(&self, label: &Label) -> Result<Span, String> {
        let span = |low, high, is_date| Ok(Span { low, high, is_date });
        match (self, label) {
            (Self::Texts(texts), Label::Text(text)) => {
                let is_it = |own: &String| own == text;
                match texts.iter().position(is_it).zip(texts.iter().rposition(is_it)) {
                    Some((first, last)) => span(first.into(), last.into(), false),
                    None => Err(format!("has no {label}")),
                }
            }
            (Self::Texts(_), _) => Err(format!("is text, and {label} is not")),
            (Self::Numbers { dtype, .. }, &Label::Number(number)) => {
                let number = if *dtype == DType::F32 { number.to::<f32>().into() } else { number };
                span(number, number, false)
            }
            (Self::Numbers { time: None, .. }, _) => {
                Err(format!("holds numbers that are not times, and {label} is text"))
            }
            (Self::Numbers { time: Some(units), .. }, Label::Text(text)) => {
                let units = units.as_ref().map_err(|cause| format!("cannot be read: {cause}"))?;
                match units.calendar.period(text) {
                    Some(period) => span(period.start.into(), (period.end - 1).into(), true),
                    None => Err(format!("has a calendar in which {label} is no date")),
                }
            }
        }
    }

    fn find(&self, select: &Select) -> Result<Index, String> {
        match select {
            Select::Value(label) => self.matching(label),
            Select::Nearest(label) => self.nearest(label),
            Select::Range(first, last) => self.between(first.as_ref(), last.as_ref()),
        }
    }

    fn matching(&self, label: &Label) -> Result<Index, String> {
        let Span { low, high, is_date } = self.span(label)?;
        let matches = |&position: &usize| match (self, label) {
            (Self::Texts(texts), Label::Text(text)) => texts[position] == *text,
            _ => {
                let key = self.key(position, is_date);
                at_most(low, key) && at_most(key, high)
            }
        };
        let found = Vec::from_iter((0..self.len()).filter(matches));
        let is_period = || {
            is_date
                && (self.has_model_calendar() || high.to_i128() - low.to_i128() >= self.precision())
        };
        let step = match found[..] {
            [] => return Err(format!("has no {label}")),
            [only] if !is_period() => return Ok(Index::At(only as isize)),
            [_] => 1,
            [first, second, ..] => second - first,
        };
        if found.windows(2).any(|pair| pair[1] - pair[0] != step) {
            return Err(format!("has {label} at positions that are not evenly spaced"));
        }
        Ok(slice(found[0], found[found.len() - 1], step))
    }

    /// Whether xarray indexes it with cftime, for which every date is a period.
    fn has_model_calendar(&self) -> bool {
        matches!(self, Self::Numbers { time: Some(Ok(units)), .. } if !units.calendar.converts_to(Calendar::Standard))
    }

    /// The longest of the clock's units in which every time is whole.
    fn precision(&self) -> i128 {
        let is_whole =
            |unit: &i128| (0..self.len()).all(|it| self.key(it, true).to_i128() % unit == 0);
        [DAY, HOUR, MINUTE, SECOND, SECOND / 1_000, SECOND / 1_000_000]
            .into_iter()
            .find(is_whole)
            .unwrap_or(1)
    }

    fn nearest(&self, label: &Label) -> Result<Index, String> {
        if matches!(self, Self::Texts(_)) {
            return Err("is text, which has no nearest value".into());
        }
        let Span { low: wanted, is_date, .. } = self.span(label)?;
        let distance = |key: Number| match (key, wanted) {
            (Number::Int(key), Number::Int(wanted)) => {
                Number::Int(key.saturating_sub(wanted).saturating_abs())
            }
            _ => Number::Float((key.to_f64() - wanted.to_f64()).abs()),
        };
        let keys = (0..self.len()).map(|position| (position, self.key(position, is_date)));
        let closer = |a: &(usize, Number), b: &(usize, Number)| {
            let by_distance = compare(distance(a.1), distance(b.1)).unwrap_or(Equal);
            by_distance.then(compare(b.1, a.1).unwrap_or(Equal))
        };
        let best = keys.filter(|(_, key)| !distance(*key).to_f64().is_nan()).min_by(closer);
        best.map(|(position, _)| Index::At(position as isize))
            .ok_or(format!("has nothing near {label}"))
    }

    fn between(&self, first: Option<&Label>, last: Option<&Label>) -> Result<Index, String> {
        let mut ends =
            [first.map(|it| self.span(it)).transpose()?, last.map(|it| self.span(it)).transpose()?];
        let never = |wrong| {
            let step = |position| compare(self.key(position - 1, false), self.key(position, false));
            (1..self.len()).all(|position| step(position).is_some_and(|order| order != wrong))
        };
        let (ascends, descends) = (never(Greater), never(Less));
        if !ascends && !descends {
            return Err("neither ascends nor descends, so it has no ranges".into());
        }
        let runs_down = match &ends {
            [Some(first), Some(last)] => {
                first.is_date == last.is_date && !at_most(first.low, last.high)
            }
            _ => !ascends,
        };
        if runs_down && descends && !matches!(self, Self::Texts(_)) {
            ends.reverse();
        }
        let inside = |&position: &usize| {
            let key = |end: &Span| self.key(position, end.is_date);
            ends[0].as_ref().is_none_or(|end| at_most(end.low, key(end)))
                && ends[1].as_ref().is_none_or(|end| at_most(key(end), end.high))
        };
        let shown = |end: Option<&Label>, open: &str| end.map_or(open.into(), Label::to_string);
        match (0..self.len()).find(inside).zip((0..self.len()).rfind(inside)) {
            Some((first, last)) => Ok(slice(first, last, 1)),
            None => Err(format!(
                "has nothing from {} to {}",
                shown(first, "its start"),
                shown(last, "its end")
            )),
        }
    }
}

fn slice(first: usize, last: usize, step: usize) -> Index {
    Index::Slice { start: Some(first as isize), stop: Some(last as isize + 1), step: step as isize }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}
