//! Picking positions by the values of a coordinate, which is read for the purpose.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::ops::{RangeFrom, RangeInclusive, RangeToInclusive};

use super::calendar::{Calendar, DAY, HOUR, MINUTE, SECOND};
use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::line::Line;
use super::subscript::with_keys;
use super::table::methods;
use super::time::TimeUnits;
use super::{AxisId, DynArray, Index, Key};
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

/// What [`sel`](super::DynArray::sel) picks. A label, an array or a vector of labels, `a..=b`,
/// `a..` and `..=b` convert into it.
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
    /// The positions with each of these labels in turn. A date is the instant at which it starts.
    /// The axis stays.
    List(Vec<Label>),
    /// The position that is closest to each of these labels in turn. The axis stays.
    NearestList(Vec<Label>),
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
    [L: Into<Label>] Vec<L> => Select: |labels| Self::List(labels.into_iter().map(L::into).collect());
    [L: Into<Label>, const N: usize] [L; N] => Select: |labels| Vec::from(labels).into();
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
            let keys = Keys::read(coordinate, at)?;
            let items = keys.find(&select.into());
            if let Keys::Numbers { values, .. } = &keys {
                values.check()?;
            }
            let key = items.map_err(refuse)?;
            x.keyed(axis, key, at).into_built()
        })
    }
    /// Indexes one axis by a position, a slice, a list or an array of positions, or a mask.
    fn isel<Element>(axis: impl Into<AxisId>, item: impl Into<Key>) -> T {
        let (axis, key) = (axis.into(), item.into());
        with_keys(vec![x.clone()], vec![key], move |x, keys| {
            let x = x[0].built()?;
            Ok(x.keyed(x.axis(&axis, at)?, keys[0].clone(), at))
        })
    }
}}

impl Built {
    fn keyed(&self, axis: usize, key: Key, at: Origin) -> DynArray {
        let fits = match &key {
            Key::Index(item) => matches!(item, Index::At(_) | Index::Slice { .. }),
            Key::Array(array) => !array.is(|it| it == DType::Bool) || matches!(array.ndim(), Ok(1)),
        };
        let cause = "an axis takes a position, a slice, positions or a mask of one axis";
        let keys = Vec::from_iter(std::iter::repeat_n(Key::from(..), axis).chain([key]));
        let picked = fits.then(|| self.subscript(&keys, at));
        let picked = picked.unwrap_or_else(|| Err(at.error(ErrorKind::Value, cause)));
        picked.unwrap_or_else(|error| DynArray::new(Err(error)))
    }
}

/// The values of a coordinate.
enum Keys {
    Texts(Vec<String>),
    Numbers { values: Box<Line>, dtype: DType, time: Option<Result<TimeUnits, String>> },
}

/// The values that a label stands for, in the terms of [`Keys::key`].
#[derive(Clone, Copy)]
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
impl Keys {
    fn read(coordinate: &Coordinate, at: Origin) -> Result<Self, Error> {
        if let Some(texts) = coordinate.texts()? {
            return Ok(Self::Texts(texts));
        }
        let array = coordinate.unpacked(at);
        let (values, dtype) = (Line::new(&array)?.into(), array.dtype()?);
        Ok(Self::Numbers { values, dtype, time: TimeUnits::of(&coordinate.attributes) })
    }

    fn len(&self) -> usize {
        match self {
            Self::Texts(texts) => texts.len(),
            Self::Numbers { values, .. } => values.len,
        }
    }

    /// What a position is compared by: its number, its instant, or for text the position itself.
    fn key(&self, position: usize, as_date: bool) -> Number {
        let Self::Numbers { values, time, .. } = self else { return position.into() };
        let number = match values.get(position) {
            Number::Bool(truth) => Number::Int(truth.into()),
            number => number,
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

    fn find(&self, select: &Select) -> Result<Key, String> {
        let positions: Vec<usize> = match select {
            Select::Value(label) => return self.matching(label).map(Key::Index),
            Select::Nearest(label) => return Ok(Key::from(self.nearest(label)? as isize)),
            Select::Range(first, last) => {
                return self.between(first.as_ref(), last.as_ref()).map(Key::Index);
            }
            Select::NearestList(labels) => {
                labels.iter().map(|it| self.nearest(it)).collect::<Result<_, _>>()?
            }
            Select::List(labels) => self.listed(labels)?,
        };
        if positions.is_empty() {
            return Err("is given an empty list of labels".into());
        }
        Ok(Vec::from_iter(positions.into_iter().map(|position| position as i64)).into())
    }

    fn matches(&self, position: usize, label: &Label, span: &Span) -> bool {
        match (self, label) {
            (Self::Texts(texts), Label::Text(text)) => texts[position] == *text,
            _ => {
                let key = self.key(position, span.is_date);
                at_most(span.low, key) && at_most(key, span.high)
            }
        }
    }

    fn listed(&self, labels: &[Label]) -> Result<Vec<usize>, String> {
        let mut positions = Vec::new();
        for label in labels {
            let (span, before) = (self.span(label)?, positions.len());
            let instant = Span { high: span.low, ..span };
            positions.extend((0..self.len()).filter(|&it| self.matches(it, label, &instant)));
            if positions.len() == before {
                return Err(format!("has no {label}"));
            }
        }
        Ok(positions)
    }

    fn matching(&self, label: &Label) -> Result<Index, String> {
        let span @ Span { low, high, is_date } = self.span(label)?;
        let mut found = (0..self.len()).filter(|&it| self.matches(it, label, &span));
        let first = found.next().ok_or_else(|| format!("has no {label}"))?;
        let Some(second) = found.next() else {
            let is_period = is_date
                && (self.has_model_calendar()
                    || high.to_i128() - low.to_i128() >= self.precision());
            return Ok(if is_period { slice(first, first, 1) } else { Index::At(first as isize) });
        };
        let step = second - first;
        match found.try_fold(second, |last, next| (next - last == step).then_some(next)) {
            Some(last) => Ok(slice(first, last, step)),
            None => Err(format!("has {label} at positions that are not evenly spaced")),
        }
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

    fn nearest(&self, label: &Label) -> Result<usize, String> {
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
        best.map(|(position, _)| position).ok_or(format!("has nothing near {label}"))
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
