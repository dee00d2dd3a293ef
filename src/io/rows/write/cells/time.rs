//! Spells dates and times as ISO 8601 does, for any value that a column can hold.

use arrow_schema::TimeUnit;

use super::digits::digits;

const DAY_SECONDS: i64 = 86_400;
/// The Gregorian calendar repeats after 400 years, of this many days.
const ERA_DAYS: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. A year that starts in March has its leap day last.
const EPOCH_DAYS: i64 = 719_468;

pub(super) fn write_date(days: i64, out: &mut Vec<u8>) {
    let days = days + EPOCH_DAYS;
    let (era, of_era) = (days.div_euclid(ERA_DAYS), days.rem_euclid(ERA_DAYS) as u32);
    let years = (of_era - of_era / 1460 + of_era / 36_524 - of_era / 146_096) / 365;
    let of_year = of_era - (365 * years + years / 4 - years / 100);
    let months = (5 * of_year + 2) / 153;
    let (month, day) = ((months + 2) % 12 + 1, of_year - (153 * months + 2) / 5 + 1);
    let year = era * 400 + i64::from(years) + i64::from(month <= 2);
    let [year_digits @ .., m, mm, d, dd] =
        digits(year.clamp(0, 9999) as u32 * 10_000 + month * 100 + day);
    match year {
        0..=9999 => out.extend_from_slice(&year_digits),
        _ => out.extend(format!("{year:+05}").as_bytes()),
    }
    out.extend_from_slice(&[b'-', m, mm, b'-', d, dd]);
}

/// The fraction has all the digits of the unit, so that a column has one form.
pub(super) fn write_timestamp(ticks: i64, unit: TimeUnit, out: &mut Vec<u8>) {
    let split = |per_second: i64| {
        (ticks.div_euclid(per_second), ticks.rem_euclid(per_second) * (1_000_000_000 / per_second))
    };
    // Division by a constant is a multiplication.
    let (seconds, nanoseconds) = match unit {
        TimeUnit::Second => split(1),
        TimeUnit::Millisecond => split(1_000),
        TimeUnit::Microsecond => split(1_000_000),
        TimeUnit::Nanosecond => split(1_000_000_000),
    };
    write_date(seconds.div_euclid(DAY_SECONDS), out);
    let clock = seconds.rem_euclid(DAY_SECONDS) as u32;
    let [_, _, h, hh, m, mm, s, ss] =
        digits(clock / 3600 * 10_000 + clock / 60 % 60 * 100 + clock % 60);
    out.extend_from_slice(&[b'T', h, hh, b':', m, mm, b':', s, ss]);
    if unit != TimeUnit::Second {
        let end = out.len() + 1 + 3 * unit as usize;
        out.extend_from_slice(&[b'.', b'0' + (nanoseconds / 100_000_000) as u8]);
        out.extend_from_slice(&digits((nanoseconds % 100_000_000) as u32));
        out.truncate(end);
    }
}
