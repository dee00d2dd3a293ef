//! Spells integers and short decimals, eight digits at a time.

/// The least number of nine digits.
const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
/// Seven places and eight whole digits make the fifteen that a float always keeps.
const PLACES_SCALE: u64 = EIGHT_DIGITS / 10;

/// The eight digits of a number below 10^8, with leading zeros.
pub(super) fn digits(number: u32) -> [u8; 8] {
    (digit_values(number) | ZEROS).to_le_bytes()
}

/// One digit a byte, with the first in the lowest. Each step halves all the groups at once.
fn digit_values(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let high = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = high | (fours - 100 * high) << 16;
    let high = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    high | (twos - 10 * high) << 8
}

#[inline]
fn write_front(word: u64, len: u32, out: &mut Vec<u8>) {
    let end = out.len() + len as usize;
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
}

#[inline]
fn write_short(number: u32, out: &mut Vec<u8>) {
    let values = digit_values(number);
    let zeros = (values | 1 << 56).trailing_zeros() / 8;
    write_front((values | ZEROS) >> (8 * zeros), 8 - zeros, out);
}

#[inline]
fn write_sign(is_negative: bool, out: &mut Vec<u8>) {
    write_front(b'-'.into(), is_negative.into(), out);
}

pub(super) fn write_integer(is_negative: bool, size: u64, out: &mut Vec<u8>) {
    write_sign(is_negative, out);
    if size < EIGHT_DIGITS {
        return write_short(size as u32, out);
    }
    let high = size / EIGHT_DIGITS;
    if high < EIGHT_DIGITS {
        write_short(high as u32, out);
    } else {
        write_short((high / EIGHT_DIGITS) as u32, out);
        out.extend_from_slice(&digits((high % EIGHT_DIGITS) as u32));
    }
    out.extend_from_slice(&digits((size % EIGHT_DIGITS) as u32));
}

/// Writes `value` and gives true if it is the float nearest to a decimal of up to seven places below
/// 10^8. No other decimal of fifteen digits has the same float, so none is shorter.
#[inline]
pub(super) fn write_decimal(value: f64, out: &mut Vec<u8>) -> bool {
    let (size, scale) = (value.abs(), PLACES_SCALE as f64);
    let scaled = (size * scale + 0.5) as i64;
    if size >= EIGHT_DIGITS as f64 || scaled as f64 / scale != size {
        return false;
    }
    write_sign(value.is_sign_negative(), out);
    write_short((scaled as u64 / PLACES_SCALE) as u32, out);
    // The first of these eight digits is a zero, which becomes the point. One place always stays.
    let places = digit_values((scaled as u64 % PLACES_SCALE) as u32);
    let len = 8 - (places | 1 << 8).leading_zeros() / 8;
    write_front((places | ZEROS) - u64::from(b'0' - b'.'), len, out);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelt_as_the_standard_library_spells_them() {
        let mixed = (0..20_000u64).map(|it| it.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (it % 64));
        let round = (0..20).flat_map(|it| [10u64.pow(it) - 1, 10u64.pow(it)]);
        for number in (0..10_001).chain(mixed).chain(round).chain([u64::MAX]) {
            let mut out = Vec::new();
            write_integer(number % 2 == 1, number, &mut out);
            let sign = if number % 2 == 1 { "-" } else { "" };
            assert_eq!(out, format!("{sign}{number}").as_bytes());
            for places in 0..10 {
                let value: f64 = format!("{sign}{number}e-{places}").parse().unwrap();
                out.clear();
                if !write_decimal(value, &mut out) {
                    assert!(places > 7 || value.abs() >= 1e8, "{value}");
                } else if value.abs() >= 1e-4 {
                    assert_eq!(out, format!("{value:?}").as_bytes());
                }
            }
        }
        assert!(!write_decimal(f64::NAN, &mut Vec::new()));
    }
}
