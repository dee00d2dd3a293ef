//! Round dates along an axis, in the calendar of its coordinate.

use std::ops::Range;

use crate::array::calendar::{Calendar, DAY, SECOND};
use crate::array::time::TimeUnits;
use crate::io::Attributes;
use crate::picture::plot::{MOST_TICKS, Tick};
use crate::types::Number;

/// Other times are labelled as plain numbers.
const YEARS: Range<i128> = 0..100_000;
/// The distances between labels, in years, months, days and seconds.
const YEAR_STEPS: [i128; 13] = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 20_000];
const MONTH_STEPS: [usize; 4] = [1, 2, 3, 6];
const DAY_STEPS: [usize; 5] = [1, 2, 5, 10, 15];
const SECOND_STEPS: [i128; 13] =
    [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];

/// The first instant of a period, and its name.
type Date = (i128, String);

pub(super) struct Dates(TimeUnits);

impl Dates {
    pub(super) fn of(attributes: &Attributes) -> Option<Self> {
        TimeUnits::of(attributes)?.ok().map(Self)
    }

    /// The day of `count`, and its time unless that is midnight.
    pub(super) fn spelled(&self, count: f64) -> Option<String> {
        let instant = self.0.instant(Number::Float(count))?;
        let year = year_of(self.0.calendar, instant)?;
        let (start, day) = self.days(year..year + 1, 1).take_while(|it| it.0 <= instant).last()?;
        Some(if instant == start { day } else { with_time(&day, (instant - start) / SECOND, 1) })
    }

    /// Labels between two counts, or none if they are no dates or under a few seconds apart.
    pub(super) fn ticks(&self, (low, high): (f64, f64)) -> Vec<Tick> {
        let instant = |count: f64| self.0.instant(Number::Float(count));
        let [Some(epoch), Some(one)] = [0, 1].map(|it| self.0.instant(Number::Int(it))) else {
            return Vec::new();
        };
        let dates = instant(low).zip(instant(high)).and_then(|(low, high)| self.between(low, high));
        let tick = |(instant, label)| ((instant - epoch) as f64 / (one - epoch) as f64, label);
        dates.filter(|it| it.len() > 1).into_iter().flatten().map(tick).collect()
    }

    fn between(&self, low: i128, high: i128) -> Option<Vec<Date>> {
        let calendar = self.0.calendar;
        let years = year_of(calendar, low)?..year_of(calendar, high)? + 1;
        let is_close = |seconds: i128| high - low < seconds * SECOND * MOST_TICKS as i128;
        let day = DAY / SECOND;
        let dates = if let Some(step) = SECOND_STEPS.into_iter().find(|&it| is_close(it * 3 / 4)) {
            let days = self.days(years, 1).filter(|it| (low - DAY..=high).contains(&it.0));
            let times = days.flat_map(|(start, name)| {
                let seconds = (0..day).step_by(step as usize);
                let seconds =
                    seconds.filter(move |it| (low..=high).contains(&(start + it * SECOND)));
                seconds.map(move |it| (start + it * SECOND, with_time(&name, it, step)))
            });
            times.collect()
        } else if let Some(step) =
            DAY_STEPS.into_iter().find(|&it| is_close(it as i128 * day * 7 / 8))
        {
            self.days(years, step).collect()
        } else if let Some(step) =
            MONTH_STEPS.into_iter().find(|&it| is_close(it as i128 * 30 * day))
        {
            self.named(months(years, step)).collect()
        } else {
            let step = YEAR_STEPS.into_iter().find(|&it| is_close(it * 360 * day))?;
            Vec::from_iter(
                self.named(years.filter(|it| it % step == 0).map(|it| format!("{it:04}"))),
            )
        };
        Some(dates.into_iter().filter(|it| (low..=high).contains(&it.0)).collect())
    }

    /// Every `step`th day of each month, but for one that the next month's first would crowd.
    fn days(&self, years: Range<i128>, step: usize) -> impl Iterator<Item = Date> {
        let numbers = (1..=if step == 1 { 31 } else { 29 }).step_by(step);
        let days = move |month: String| numbers.clone().map(move |day| format!("{month}-{day:02}"));
        self.named(months(years, 1).flat_map(days))
    }

    /// Those of `names` that the calendar has.
    fn named(&self, names: impl Iterator<Item = String>) -> impl Iterator<Item = Date> {
        names.filter_map(|name| Some((self.0.calendar.period(&name)?.start, name)))
    }
}

fn months(years: Range<i128>, step: usize) -> impl Iterator<Item = String> {
    years.flat_map(move |year| (1..=12).step_by(step).map(move |it| format!("{year:04}-{it:02}")))
}

fn with_time(day: &str, seconds: i128, step: i128) -> String {
    let minute = format!("{day} {:02}:{:02}", seconds / 3600, seconds / 60 % 60);
    if step % 60 == 0 { minute } else { format!("{minute}:{:02}", seconds % 60) }
}

fn year_of(calendar: Calendar, instant: i128) -> Option<i128> {
    Some(calendar.month_of(instant.div_euclid(DAY)).0).filter(|year| YEARS.contains(year))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::Attribute;

    fn dates(units: &str, calendar: &str) -> Dates {
        let pairs = [("units", units), ("calendar", calendar)];
        let pairs = pairs.map(|(name, text)| (name.into(), Attribute::Text(text.into())));
        Dates::of(&Attributes(pairs.into())).unwrap()
    }

    fn ticks(expected: &[(f64, &str)]) -> Vec<Tick> {
        expected.iter().map(|&(count, label)| (count, label.into())).collect()
    }

    #[test]
    fn ticks_fall_on_round_dates_of_the_calendar() {
        let (leap, even) =
            (dates("days since 2000-01-01", "standard"), dates("days since 2000-01-01", "360_day"));
        let months = [(31.0, "2000-02"), (60.0, "2000-03"), (91.0, "2000-04"), (121.0, "2000-05")];
        assert_eq!(leap.ticks((10.0, 150.0)), ticks(&months));
        let years =
            [(0.0, "2000"), (360.0, "2001"), (720.0, "2002"), (1080.0, "2003"), (1440.0, "2004")];
        assert_eq!(even.ticks((0.0, 1500.0)), ticks(&years));
        assert_eq!(
            leap.ticks((0.9, 1.6))[..2],
            ticks(&[(1.0, "2000-01-02 00:00"), (1.125, "2000-01-02 03:00")])
        );
        assert_eq!(even.spelled(59.5).unwrap(), "2000-02-30 12:00:00");
        assert_eq!(leap.ticks((0.0, 1e18)), []);
    }
}
