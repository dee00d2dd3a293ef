//! The periods of `resample`: pandas' rules, with its default edges and labels.

use super::fold::checked_count;
use super::keys::along;
use crate::array::DynArray;
use crate::array::calendar::{Calendar, DAY, HOUR, MINUTE, SECOND};
use crate::array::coordinate::Coordinate;
use crate::array::dynamic::Built;
use crate::array::labels::states_range;
use crate::array::time::{BOUNDS_LINKS, NOT_A_TIME, TimeUnits};
use crate::compute::Compute;
use crate::kernel::groups::NO_GROUP;
use crate::types::{DType, Dims, ErrorKind, Origin, Result};

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];

/// Time is cut into numbered *ticks*, and a period is `ticks` of them.
#[derive(Clone, Copy)]
struct Rule {
    calendar: Calendar,
    tick: Tick,
    ticks: i128,
    /// Whether a period is named by its last day. The first then ends with the first tick.
    is_named_by_end: bool,
}

#[derive(Clone, Copy)]
enum Tick {
    /// Nanoseconds that divide a day.
    Clock(i128),
    /// Seven days, from a day with this remainder.
    Week(i128),
    /// Some months, from this one, where January is 0.
    Months(i128, i128),
}

impl Rule {
    fn parse(rule: &str, calendar: Calendar) -> Option<Self> {
        let (count, rest) = rule.split_at(rule.find(|c: char| !c.is_ascii_digit())?);
        let ticks =
            if count.is_empty() { 1 } else { count.parse::<u32>().ok().filter(|&it| it > 0)? };
        let (unit, anchor) =
            rest.split_once('-').map_or((rest, None), |(unit, it)| (unit, Some(it)));
        let place = |names: &[&str], default| match anchor {
            Some(anchor) => names.iter().position(|&name| name == anchor).map(|it| it as i128),
            None => Some(default),
        };
        let tick = match (unit, anchor) {
            ("ms", None) => Tick::Clock(SECOND / 1000),
            ("s", None) => Tick::Clock(SECOND),
            ("min", None) => Tick::Clock(MINUTE),
            ("h", None) => Tick::Clock(HOUR),
            ("D", None) => Tick::Clock(DAY),
            ("W", _) => Tick::Week(place(&WEEKDAYS, 6)? + 1 - calendar.weekday(0)),
            ("MS" | "ME", None) => Tick::Months(1, 0),
            ("QS", _) => Tick::Months(3, place(&MONTHS, 0)?),
            ("QE", _) => Tick::Months(3, place(&MONTHS, 11)? + 1),
            ("YS", _) => Tick::Months(12, place(&MONTHS, 0)?),
            ("YE", _) => Tick::Months(12, place(&MONTHS, 11)? + 1),
            _ => return None,
        };
        Some(Self {
            calendar,
            tick,
            ticks: ticks.into(),
            is_named_by_end: unit.ends_with(['W', 'E']),
        })
    }

    /// Every tick starts on a multiple of this.
    fn step(self) -> i128 {
        if let Tick::Clock(length) = self.tick { length } else { DAY }
    }

    fn tick_of(self, instant: i128) -> i128 {
        match self.tick {
            Tick::Clock(length) => instant.div_euclid(length),
            Tick::Week(first) => (instant.div_euclid(DAY) - first).div_euclid(7),
            Tick::Months(length, first) => {
                let (year, month) = self.calendar.month_of(instant.div_euclid(DAY));
                (12 * year + month - 1 - first).div_euclid(length)
            }
        }
    }

    fn start_of(self, tick: i128) -> i128 {
        match self.tick {
            Tick::Clock(length) => tick * length,
            Tick::Week(first) => (7 * tick + first) * DAY,
            Tick::Months(length, first) => {
                let month = tick * length + first;
                self.calendar.days_before(month.div_euclid(12), month.rem_euclid(12) + 1) * DAY
            }
        }
    }

    /// The first tick of the period that holds the earliest instant.
    fn origin(self, earliest: i128) -> i128 {
        let tick = self.tick_of(earliest);
        match self.tick {
            // Such periods are counted from the first midnight.
            Tick::Clock(length) => tick - tick.rem_euclid(DAY / length) % self.ticks,
            _ if self.is_named_by_end => tick + 1 - self.ticks,
            _ => tick,
        }
    }

    fn label(self, origin: i128, period: i128) -> i128 {
        match self.is_named_by_end {
            true => self.start_of(origin + (period + 1) * self.ticks) - DAY,
            false => self.start_of(origin + period * self.ticks),
        }
    }
}

/// The ids and the keys of the periods of the coordinate `time` of `x`.
pub(super) fn resampled(x: &DynArray, time: &str, rule: &str, at: Origin) -> (DynArray, DynArray) {
    let (name, text) = (time.to_owned(), rule.to_owned());
    let times = DynArray::lazily([x], move |[x]| x.coordinate(&name));
    let parsed = move |times: &Built| {
        let rule = Rule::parse(&text, times.time_units(at)?.calendar).ok_or_else(|| {
            let known = "ms, s, min, h, D, W, MS, ME, QS, QE, YS or YE, as in 6h, W-MON or QS-DEC";
            at.error(
                ErrorKind::Value,
                format!("{text:?} is not a period; one is a number of {known}"),
            )
        })?;
        if times.rank() != 1 {
            return Err(at.error(ErrorKind::Shape, "the times must lie along one axis"));
        }
        Ok(rule)
    };
    if !times.is_pending()
        && let Err(error) = times.built().and_then(&parsed)
    {
        return (DynArray::new(Err(error.clone())), DynArray::new(Err(error)));
    }
    let rule = parsed.clone();
    let keys = DynArray::pending(vec![times.clone()], move |times| {
        times[0].then(|times| labels(times, rule(times)?, at))
    });
    let ids = DynArray::lazily([&times, &keys], move |[times, keys]| {
        times.then(|times| {
            keys.built()?;
            let rule = parsed(times)?;
            let origin = extent(times, at)?.map_or(0, |[earliest, _]| rule.origin(earliest));
            let period = move |instant| (rule.tick_of(instant) - origin) / rule.ticks;
            let periods = times.map_instants(rule.step(), at, period)?;
            let ids =
                periods.equal(NOT_A_TIME).if_else(NO_GROUP, periods).converted(DType::U32, at);
            Ok(ids.into_built()?.labelled(times.own_labels()))
        })
    });
    (ids, keys)
}

/// The earliest and the latest instant, if there is any.
fn extent(times: &Built, at: Origin) -> Result<Option<[i128; 2]>> {
    let (units, counts) = (times.time_units(at)?, times.bare());
    if times.node.shape[0] == 0 {
        return Ok(None);
    }
    let present = match times.node.dtype {
        DType::I64 => counts.equal(NOT_A_TIME).if_else(i64::MAX, &counts),
        _ => counts.clone(),
    };
    let (least, most) = (present.nanmin_axis(0), counts.nanmax_axis(0)).compute()?;
    let counts = [least, most].map(|count| count.get(&[]).unwrap_or(f64::NAN.into()));
    match counts.map(|count| units.instant(count)) {
        [Some(earliest), Some(latest)] => Ok(Some([earliest, latest])),
        _ if counts[1].to_f64().is_nan() || counts[1] == NOT_A_TIME.into() => Ok(None),
        _ => {
            Err(at.error(ErrorKind::Value, format!("{} to {} are not times", counts[0], counts[1])))
        }
    }
}

/// The time that names each period, in the units of `times`: integers if those are and every label is whole.
fn labels(times: &Built, rule: Rule, at: Origin) -> Result<Built> {
    let TimeUnits { unit, epoch, .. } = times.time_units(at)?;
    let (origin, count) = extent(times, at)?.map_or((0, 0), |[earliest, latest]| {
        let origin = rule.origin(earliest);
        (origin, (rule.tick_of(latest) - origin) / rule.ticks + 1)
    });
    let periods = DynArray::arange(0, checked_count(count, at)?, 1, DType::I64);
    let since = move |period: i128| rule.label(origin, period) - epoch;
    let stride = if let Tick::Clock(length) = rule.tick { length * rule.ticks } else { DAY };
    let is_whole = |since: i128| since % unit == 0 && i64::try_from(since / unit).is_ok();
    let are_whole =
        !times.node.dtype.is_float() && [since(0), since(count), stride].into_iter().all(is_whole);
    let dtype = if are_whole { DType::I64 } else { DType::F64 };
    let values = DynArray::map_strips(&[&periods], dtype, at, move |inputs, out| {
        let periods = bytemuck::cast_slice::<u8, i64>(inputs[0]).iter();
        for (&period, out) in periods.zip(bytemuck::cast_slice_mut::<u8, u64>(out)) {
            let (whole, rest) = (since(period.into()) / unit, since(period.into()) % unit);
            *out = if are_whole {
                whole as u64
            } else {
                (whole as f64 + rest as f64 / unit as f64).to_bits()
            };
        }
        Ok(())
    });
    let own = times.labels_or_blank().without_packing();
    let own = own.without_attributes(|name| states_range(name) || BOUNDS_LINKS.contains(&name));
    let coordinate =
        Coordinate::of_numbers(&own.name.unwrap_or_default(), Dims::from_elem(0, 1), &values);
    along(
        &values,
        own.dimensions[0].clone(),
        Coordinate { attributes: own.attributes, ..coordinate },
    )
}
