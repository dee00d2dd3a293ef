//! Functions of dates, datetimes and durations.

use super::{Expr, lit};
use crate::kernel::rows::function::{Function, TimeField, TimeFunction};
use crate::kernel::rows::interval::Interval;
use crate::types::Origin;

/// A constant duration, such as `"90s"`, `"1h30m"` or `"-2d"`. The units are `ns`, `us`, `ms`, `s`,
/// `m`, `h`, `d` (24 hours) and `w`.
#[track_caller]
pub fn duration(text: &str) -> Expr {
    match Interval::duration_type(text) {
        Ok(data_type) => lit(text).cast(data_type),
        Err(error) => lit(text).refuse(error.cause(), Origin::here("duration")),
    }
}

/// The functions of a column of dates, datetimes or durations: see [`Expr::dt`].
#[derive(Clone)]
#[must_use]
pub struct TimeExpr(Expr);

impl Expr {
    /// The functions of dates, datetimes and durations. A datetime with a time zone is read in it.
    pub fn dt(&self) -> TimeExpr {
        TimeExpr(self.clone())
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty),*) => $function:expr;)*) => {
        impl TimeExpr {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self, $($arg: $type),*) -> Expr {
                Expr::call(Function::Time($function), &[&self.0], Origin::here(stringify!($name)))
            }
        )*}
    };
}

methods! {
    /// The year.
    year() => TimeFunction::Field(TimeField::Year);
    /// The quarter, from 1 to 4.
    quarter() => TimeFunction::Field(TimeField::Quarter);
    /// The month, from 1 to 12.
    month() => TimeFunction::Field(TimeField::Month);
    /// The ISO week, from 1 to 53.
    week() => TimeFunction::Field(TimeField::Week);
    /// The day of the month, from 1.
    day() => TimeFunction::Field(TimeField::Day);
    /// The day of the week, from 0 for Monday, as in pandas.
    weekday() => TimeFunction::Field(TimeField::Weekday);
    /// The day of the year, from 1.
    ordinal_day() => TimeFunction::Field(TimeField::OrdinalDay);
    /// The hour.
    hour() => TimeFunction::Field(TimeField::Hour);
    /// The minute of the hour.
    minute() => TimeFunction::Field(TimeField::Minute);
    /// The second of the minute.
    second() => TimeFunction::Field(TimeField::Second);
    /// The microsecond of the second.
    microsecond() => TimeFunction::Field(TimeField::Microsecond);
    /// The date, without the time of day.
    date() => TimeFunction::Date;
    /// Text in a format such as `"%Y-%m-%d %H:%M"`.
    strftime(format: &str) => TimeFunction::Strftime(format.into());
    /// The start of the interval that holds each value, such as `"15m"`, `"1d"`, `"1w"`, `"1mo"`,
    /// `"1q"` or `"1y"`. Group by it to group by time. Weeks start on Monday.
    #[doc(alias = "floor", alias = "resample")]
    truncate(every: &str) => TimeFunction::Truncate(every.into());
    /// The same instants, shown in another zone, such as `"Europe/Oslo"` or `"+05:30"`.
    #[doc(alias = "tz_convert")]
    convert_time_zone(zone: &str) => TimeFunction::ConvertTimeZone(zone.into());
    /// The same clock readings, in another zone or in none. One that the zone skips or repeats is
    /// an error.
    #[doc(alias = "tz_localize")]
    replace_time_zone(zone: Option<&str>) => TimeFunction::ReplaceTimeZone(zone.map(Into::into));
    /// A duration in seconds, as `float64`.
    total_seconds() => TimeFunction::TotalSeconds;
    /// A duration in whole days, rounded down.
    #[doc(alias = "days")]
    total_days() => TimeFunction::TotalDays;
}
