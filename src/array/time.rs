//! Numbers that count time, by the attributes `units` and `calendar`.

use std::sync::Arc;

use super::DynArray;
use super::calendar::{Calendar, DAY, HOUR, MINUTE, SECOND};
use super::dynamic::Built;
use super::labels::states_range;
use super::packing::checked;
use crate::io::Attributes;
use crate::types::{DType, ErrorKind, Number, Origin, greatest_common_divisor};

pub(super) const MICROSECOND: i128 = 1_000;
const TIME_ATTRIBUTES: [&str; 2] = ["units", "calendar"];
/// The attributes by which a time names the array of its bounds.
pub(super) const BOUNDS_LINKS: [&str; 2] = ["bounds", "climatology"];
/// How NumPy and xarray mark a missing time among `int64` counts.
pub(super) const NOT_A_TIME: i64 = i64::MIN;

/// What `days since 1850-01-01` means.
#[derive(Clone, Copy)]
pub(super) struct TimeUnits {
    pub(super) calendar: Calendar,
    /// In nanoseconds.
    pub(super) unit: i128,
    pub(super) epoch: i128,
}

impl TimeUnits {
    /// `None` for numbers that are not times. The error is a cause for a message.
    pub(super) fn of(attributes: &Attributes) -> Option<Result<Self, String>> {
        let units = attributes.text("units")?;
        let (unit, epoch) = units.split_once(" since ")?;
        let name = attributes.text("calendar").unwrap_or("standard");
        let parsed = Calendar::named(name).and_then(|calendar| {
            let unit = match (unit.trim().to_ascii_lowercase().as_str(), calendar) {
                ("common_years" | "common_year", Calendar::NoLeap) => 365 * DAY,
                ("months" | "month", Calendar::Days360) => 30 * DAY,
                ("days" | "day" | "d", _) => DAY,
                ("hours" | "hour" | "hrs" | "hr" | "h", _) => HOUR,
                ("minutes" | "minute" | "mins" | "min", _) => MINUTE,
                ("seconds" | "second" | "secs" | "sec" | "s", _) => SECOND,
                ("milliseconds" | "millisecond" | "msecs" | "msec" | "ms", _) => SECOND / 1000,
                ("microseconds" | "microsecond" | "us", _) => MICROSECOND,
                ("nanoseconds" | "nanosecond" | "ns", _) => 1,
                _ => return None,
            };
            Some(Self { calendar, unit, epoch: calendar.period(epoch)?.start })
        });
        Some(parsed.ok_or_else(|| format!("{units:?} in the {name} calendar gives no dates")))
    }

    /// `None` for a number that is missing or absurd. A float is rounded to the microsecond, or to
    /// a whole second that is within its own rounding error.
    pub(super) fn instant(self, count: Number) -> Option<i128> {
        let Number::Float(count) = count else {
            let count = count.to_i128();
            return (count != i128::from(NOT_A_TIME)).then(|| self.epoch + count * self.unit);
        };
        (count.abs() < u64::MAX as f64).then_some(())?;
        let exact =
            self.epoch + count as i128 * self.unit + (count.fract() * self.unit as f64) as i128;
        let rounded = |step: i128| (exact + step / 2).div_euclid(step) * step;
        let error = MICROSECOND + (count.abs() * f64::EPSILON * self.unit as f64) as i128;
        Some(rounded(if (rounded(SECOND) - exact).abs() <= error { SECOND } else { MICROSECOND }))
    }
}

impl Built {
    /// If this array, called `name`, is the bounds of a time: with the units that CF lets it inherit.
    pub(super) fn with_inherited_units(&self, name: &str) -> Self {
        let time = self.coordinates().iter().find(|it| is_time_bounded_by(&it.attributes, name));
        time.map_or_else(|| self.clone(), |time| self.inheriting_units(&time.attributes, name))
    }

    /// The same, for the coordinate that has the attributes `time`.
    pub(super) fn inheriting_units(&self, time: &Attributes, name: &str) -> Self {
        if !is_time_bounded_by(time, name) {
            return self.clone();
        }
        let mut labels = self.labels_or_blank();
        let own = &mut Arc::make_mut(&mut labels.attributes).0;
        for (key, value) in TIME_ATTRIBUTES.iter().filter_map(|it| time.0.get_key_value(*it)) {
            own.entry(key.clone()).or_insert_with(|| value.clone());
        }
        self.clone().labelled(labels)
    }

    /// Times of `int64` as floats, in which a missing one is NaN. Other dtypes stay.
    pub(super) fn with_nan_for_missing_times(&self) -> DynArray {
        if self.node.dtype != DType::I64 {
            return DynArray::new(Ok(self.clone()));
        }
        let floats =
            self.bare().equal(NOT_A_TIME).if_else(f64::NAN, self.bare().astype(DType::F64));
        floats.then(|floats| Ok(floats.clone().labelled(self.own_labels())))
    }
}

/// Whether these are the attributes of a time whose bounds are the array `name`.
pub(super) fn is_time_bounded_by(time: &Attributes, name: &str) -> bool {
    BOUNDS_LINKS.iter().any(|link| time.text(link) == Some(name)) && TimeUnits::of(time).is_some()
}

/// Whether both describe times, and one number stands for two different ones.
pub(super) fn count_differently(a: &Attributes, b: &Attributes) -> bool {
    matches!(
        (TimeUnits::of(a), TimeUnits::of(b)),
        (Some(Ok(a)), Some(Ok(b))) if (a.unit, a.epoch) != (b.unit, b.epoch)
    )
}

/// Unpacked `times` in the units that `wanted` states. Unless both are times, nothing changes.
pub(super) fn convert_times(times: &DynArray, wanted: &Attributes, at: Origin) -> DynArray {
    times.then(|array| {
        let own = array.attributes();
        let alike = TIME_ATTRIBUTES.iter().all(|name| own.text(name) == wanted.text(name));
        let (false, Some(from), Some(to)) = (alike, TimeUnits::of(own), TimeUnits::of(wanted))
        else {
            return Ok(array.clone());
        };
        let refuse = |cause: String| at.error(ErrorKind::Value, cause);
        let (from, to) = (from.map_err(refuse)?, to.map_err(refuse)?);
        if !from.calendar.converts_to(to.calendar) {
            let [from, to] = [own, wanted].map(|it| it.text("calendar").unwrap_or("standard"));
            return Err(refuse(format!("the calendars {to} and {from} differ")));
        }
        let mut labels = array
            .labels_or_blank()
            .without_attributes(|name| states_range(name) || TIME_ATTRIBUTES.contains(&name));
        let stated = wanted.0.iter().filter(|(name, _)| TIME_ATTRIBUTES.contains(&name.as_str()));
        Arc::make_mut(&mut labels.attributes).0.extend(stated.map(|(k, v)| (k.clone(), v.clone())));
        Ok(recounted(array.bare(), from, to, at).into_built()?.labelled(labels))
    })
}

/// Integers stay integers where the units allow it, and missing times stay missing.
fn recounted(counts: DynArray, from: TimeUnits, to: TimeUnits, at: Origin) -> DynArray {
    let terms = [from.unit, from.epoch - to.epoch, to.unit];
    let common = terms.into_iter().fold(0, greatest_common_divisor).abs();
    let [factor, shift, divisor] = terms.map(|term| term / common);
    if (factor, shift, divisor) == (1, 0, 1) {
        return counts;
    }
    let numbers = counts.then(|counts| counts.with_nan_for_missing_times().into_built());
    let floats =
        (numbers.converted(DType::F64, at) * factor as f64 + shift as f64) / divisor as f64;
    if divisor != 1 || counts.is(DType::is_float) || i64::try_from(shift).is_err() {
        return floats;
    }
    let is_missing = floats.is_nan();
    let whole = is_missing.if_else(NOT_A_TIME, counts.converted(DType::I64, at) * factor + shift);
    let fits = floats.abs().less(i64::MAX) | is_missing;
    checked(&whole, &fits, &counts, "is a time that the other units cannot count".into(), at)
}
