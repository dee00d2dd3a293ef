//! Numbers that count time, by the attributes `units` and `calendar`.

use std::sync::Arc;

use super::DynArray;
use super::calendar::{Calendar, DAY, HOUR, MINUTE, SECOND};
use super::labels::states_range;
use super::packing::checked;
use crate::io::Attributes;
use crate::types::{DType, ErrorKind, Number, Origin};

const MICROSECOND: i128 = 1_000;
pub(super) const TIME_ATTRIBUTES: [&str; 2] = ["units", "calendar"];

/// What `days since 1850-01-01` means.
#[derive(Clone, Copy)]
pub(super) struct TimeUnits {
    pub(super) calendar: Calendar,
    /// In nanoseconds.
    unit: i128,
    epoch: i128,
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
            return Some(self.epoch + count.to_i128() * self.unit);
        };
        (count.abs() < u64::MAX as f64).then_some(())?;
        let exact =
            self.epoch + count as i128 * self.unit + (count.fract() * self.unit as f64) as i128;
        let rounded = |step: i128| (exact + step / 2).div_euclid(step) * step;
        let error = MICROSECOND + (count.abs() * f64::EPSILON * self.unit as f64) as i128;
        Some(rounded(if (rounded(SECOND) - exact).abs() <= error { SECOND } else { MICROSECOND }))
    }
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
        Ok(recounted(array.bare(), from, to, at).0?.labelled(labels))
    })
}

/// Integers stay integers where the units allow it.
fn recounted(counts: DynArray, from: TimeUnits, to: TimeUnits, at: Origin) -> DynArray {
    let terms = [from.unit, from.epoch - to.epoch, to.unit];
    let common = terms.into_iter().fold(0, greatest_common_divisor);
    let [factor, shift, divisor] = terms.map(|term| term / common);
    if (factor, shift, divisor) == (1, 0, 1) {
        return counts;
    }
    let floats = (counts.converted(DType::F64, at) * factor as f64 + shift as f64) / divisor as f64;
    if divisor != 1 || counts.is(DType::is_float) || i64::try_from(shift).is_err() {
        return floats;
    }
    let (whole, fits) =
        (counts.converted(DType::I64, at) * factor + shift, floats.abs().less(i64::MAX));
    checked(&whole, &fits, &counts, "is a time that the other units cannot count".into(), at)
}

fn greatest_common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { greatest_common_divisor(b, a % b) }
}
