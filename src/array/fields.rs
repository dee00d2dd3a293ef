//! The parts of dates, such as the month, as arrays.

use std::time::Duration;

use super::DynArray;
use super::calendar::{Calendar, DAY, HOUR, MINUTE, SECOND};
use super::dynamic::Built;
use super::packing::checked;
use super::table::methods;
use super::time::{NOT_A_TIME, TimeUnits};
use crate::types::{DType, Element, ErrorKind, Number, Origin, Result};

/// A part of a date, in the calendar of the times. See [`DynArray::time_field`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeField {
    /// The year.
    Year,
    /// From 1, for January to March.
    Quarter,
    /// From 1.
    Month,
    /// Of the month, from 1.
    Day,
    /// From 1.
    DayOfYear,
    /// From 0, for Monday.
    DayOfWeek,
    /// The length of the month.
    DaysInMonth,
    /// From 0.
    Hour,
    /// From 0.
    Minute,
    /// From 0.
    Second,
}

impl TimeField {
    /// xarray's names. The first of each is the name of its array.
    pub(crate) const NAMES: [(&str, Self); 12] = [
        ("year", Self::Year),
        ("quarter", Self::Quarter),
        ("month", Self::Month),
        ("day", Self::Day),
        ("dayofyear", Self::DayOfYear),
        ("dayofweek", Self::DayOfWeek),
        ("weekday", Self::DayOfWeek),
        ("days_in_month", Self::DaysInMonth),
        ("daysinmonth", Self::DaysInMonth),
        ("hour", Self::Hour),
        ("minute", Self::Minute),
        ("second", Self::Second),
    ];

    pub(crate) fn named(name: &str, at: Origin) -> Result<Self> {
        Self::NAMES.iter().find(|it| it.0 == name).map(|it| it.1).ok_or_else(|| {
            let known = Self::NAMES.map(|it| it.0).join(", ");
            let cause =
                format!("a time has no field {name:?}; it has {known} and, to group by, season");
            at.error(ErrorKind::Value, cause)
        })
    }

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|it| it.1 == self).map_or("", |it| it.0)
    }

    fn of(self, instant: i128, calendar: Calendar) -> i128 {
        let day = instant.div_euclid(DAY);
        let (year, month) = match self {
            Self::Hour => return instant.rem_euclid(DAY) / HOUR,
            Self::Minute => return instant.rem_euclid(HOUR) / MINUTE,
            Self::Second => return instant.rem_euclid(MINUTE) / SECOND,
            Self::DayOfWeek => return calendar.weekday(day),
            _ => calendar.month_of(day),
        };
        let start = |month| calendar.days_before(year, month);
        // October 1582 went from the 4th to the 15th.
        let skipped =
            if (calendar, year, month) == (Calendar::Standard, 1582, 10) { 10 } else { 0 };
        match self {
            Self::Year
                if year <= 0 && matches!(calendar, Calendar::Standard | Calendar::Julian) =>
            {
                year - 1
            }
            Self::Year => year,
            Self::Quarter => (month + 2) / 3,
            Self::Day => day - start(month) + 1 + if day - start(month) < 4 { 0 } else { skipped },
            Self::DayOfYear => day - start(1) + 1,
            Self::DaysInMonth => start(month + 1) - start(month) + skipped,
            _ => month,
        }
    }
}

methods! { |x, at| for LazyArray -> LazyArray: {
    /// A part of each date, for times with the attributes `units` and `calendar`, as a
    /// [`coordinate`](Self::coordinate) has them. A missing time is an error.
    ///
    /// ```
    /// use ndtile::{TimeField, prelude::*};
    ///
    /// let time = LazyArray::<i32>::arange(0, 90, 30).with_attribute("units", "days since 2000-01-01");
    /// assert_eq!(time.time_field(TimeField::Month).compute()?.as_slice(), Some(&[1, 1, 3][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn time_field<Element>(field: TimeField) -> i64 {
        DynArray::lazily([x], move |[x]| {
            let parts = x.field_or_missing(field, at);
            checked(&parts, &parts.not_equal(NOT_A_TIME), x, "is no time".into(), at)
        })
    }
    /// Times as the number of periods of length `per` since 1970 began in their calendar, so that a
    /// [`linear_fit`](Self::linear_fit) against them has its slope in known units. A missing time is NaN.
    fn elapsed<Element>(per: Duration) -> f64 {
        x.later(move |times| {
            let TimeUnits { calendar, unit, epoch } = times.time_units(at)?;
            let start = epoch - calendar.days_before(1970, 1) * DAY;
            let counts = times.with_nan_for_missing_times().real_only(at).converted(DType::F64, at);
            let periods = (counts * unit as f64 + start as f64) / per.as_nanos() as f64;
            Ok(periods.into_built()?.labelled(times.labels_or_blank().without_attributes(|_| true).after_arithmetic()))
        })
    }
}}

impl Built {
    pub(super) fn time_units(&self, at: Origin) -> Result<TimeUnits> {
        let none = || {
            Err("the numbers are not times: their `units` are not like \"days since 2000-01-01\""
                .into())
        };
        TimeUnits::of(self.attributes())
            .unwrap_or_else(none)
            .map_err(|cause| at.error(ErrorKind::Value, cause))
    }

    /// `int64`: `function` of each instant, or [`NOT_A_TIME`]. It is constant over each `step` from
    /// a midnight on, and so is called once for neighbours within one.
    pub(super) fn map_instants(
        &self,
        step: i128,
        at: Origin,
        function: impl Fn(i128) -> i128 + Send + Sync + 'static,
    ) -> Result<DynArray> {
        let (units, is_float) = (self.time_units(at)?, self.node.dtype.real_only(at)?.is_float());
        let counts = self.bare().converted(if is_float { DType::F64 } else { DType::I64 }, at);
        Ok(DynArray::map_strips(&[&counts], DType::I64, at, move |inputs, out| {
            let (mut known, mut value) = (0..0, 0);
            let counts = bytemuck::cast_slice::<u8, i64>(inputs[0]).iter();
            for (&bits, out) in counts.zip(bytemuck::cast_slice_mut::<u8, i64>(out)) {
                let count: Number =
                    if is_float { f64::from_bits(bits as u64).into() } else { bits.into() };
                *out = units.instant(count).map_or(NOT_A_TIME, |instant| {
                    if !known.contains(&instant) {
                        let start = instant - instant.rem_euclid(step);
                        (known, value) = (start..start + step, function(instant));
                    }
                    i64::try_from(value).unwrap_or(NOT_A_TIME)
                });
            }
            Ok(())
        }))
    }
}

impl DynArray {
    /// Whether its `units` make its numbers times.
    #[cfg(feature = "cli")]
    pub(crate) fn has_times(&self) -> bool {
        self.built().is_ok_and(|it| TimeUnits::of(it.attributes()).is_some())
    }

    /// One of its numbers in ISO 8601, if they are times and it is not missing.
    #[cfg(feature = "cli")]
    pub(crate) fn date_of(&self, count: Number) -> Option<String> {
        use TimeField::{Day, Hour, Minute, Month, Second, Year};
        let units = TimeUnits::of(self.built().ok()?.attributes())?.ok()?;
        let instant = units.instant(count)?;
        let [year, month, day, hour, minute, second] =
            [Year, Month, Day, Hour, Minute, Second].map(|it| it.of(instant, units.calendar));
        let fraction = format!(".{:09}", instant.rem_euclid(SECOND));
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        Some(format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}"))
    }

    /// A field of these times, with [`NOT_A_TIME`] for a missing one.
    pub(super) fn field_or_missing(&self, field: TimeField, at: Origin) -> Self {
        self.later(move |times| {
            let step = match field {
                TimeField::Second => SECOND,
                TimeField::Minute => MINUTE,
                TimeField::Hour => HOUR,
                _ => DAY,
            };
            let calendar = times.time_units(at)?.calendar;
            let parts = times.map_instants(step, at, move |instant| field.of(instant, calendar))?;
            let mut labels = times.labels_or_blank().without_attributes(|_| true);
            labels.name = Some(field.name().into());
            Ok(parts.into_built()?.labelled(labels))
        })
    }
}
