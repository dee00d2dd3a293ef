//! Spells dates and times as ISO 8601 does, for any value that a column can hold.

use arrow_schema::TimeUnit;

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
    match era * 400 + i64::from(years) + i64::from(month <= 2) {
        year @ 0..=9999 => out.extend(digits::<4>(year as u32)),
        year => out.extend(format!("{year:+05}").as_bytes()),
    }
    let ([m, mm], [d, dd]) = (digits(month), digits(day));
    out.extend([b'-', m, mm, b'-', d, dd]);
}

/// The fraction has all the digits of the unit, so that a column has one form.
pub(super) fn write_timestamp(ticks: i64, unit: TimeUnit, out: &mut Vec<u8>) {
    let places = 3 * unit as usize;
    let per_second = 10_i64.pow(places as u32);
    let seconds = ticks.div_euclid(per_second);
    write_date(seconds.div_euclid(DAY_SECONDS), out);
    let clock = seconds.rem_euclid(DAY_SECONDS) as u32;
    let [[h, hh], [m, mm], [s, ss]] = [clock / 3600, clock / 60 % 60, clock % 60].map(digits);
    out.extend([b'T', h, hh, b':', m, mm, b':', s, ss]);
    if places > 0 {
        out.push(b'.');
        out.extend(&digits::<9>(ticks.rem_euclid(per_second) as u32)[9 - places..]);
    }
}

fn digits<const N: usize>(mut number: u32) -> [u8; N] {
    let mut digits = [b'0'; N];
    for digit in digits.iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
    digits
}
