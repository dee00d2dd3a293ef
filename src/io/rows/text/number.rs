//! Numbers from text. The short ones, which most are, are parsed eight digits at a time.

use std::borrow::Cow;

use super::lanes::{ONES, non_digits, value_of};
use super::{Cell, Notation};

const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
/// A sign and two words of digits.
const WINDOW_BYTES: usize = 17;

/// The value of the first `len` bytes of `word`, if they are digits. `len` is from 1 to 8.
#[inline(always)]
fn digits(word: u64, len: usize) -> Option<u64> {
    let word = (word ^ (ONES * 0x30)) << (64 - 8 * len);
    (non_digits(word) == 0).then(|| value_of(word))
}

/// Whether `cell` has a minus sign, the length of the rest, and 16 bytes from where that begins.
#[inline(always)]
fn unsigned(text: &[u8], cell: Cell) -> Option<(bool, usize, &[u8; 16])> {
    let window: &[u8; WINDOW_BYTES] = text.get(cell.start as usize..)?.first_chunk()?;
    let sign = usize::from(window[0] == b'-');
    Some((sign == 1, (cell.len as usize).wrapping_sub(sign), window[sign..].first_chunk()?))
}

#[inline(always)]
fn word(bytes: &[u8; 16], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The first `len` bytes of `word`, from 1 to 8, as digits with no leading zero.
#[inline(always)]
fn leading_digits(word: u64, len: usize) -> Option<u64> {
    digits(word, len).filter(|_| !((word as u8 == b'0') & (len > 1)))
}

/// An integer of up to 15 digits in its plainest spelling, which a float holds too.
#[inline(always)]
pub(super) fn short_integer(text: &[u8], cell: Cell) -> Option<i64> {
    let (is_negative, len, bytes) = unsigned(text, cell)?;
    let size = match len {
        1..=8 => leading_digits(word(bytes, 0)?, len)?,
        9..=15 => {
            leading_digits(word(bytes, 0)?, 8)? * POWERS[len - 8]
                + digits(word(bytes, 8)?, len - 8)?
        }
        _ => return None,
    } as i64;
    Some(if is_negative { -size } else { size })
}

/// A number with up to 7 digits before `point` and up to 8 after it. The digits and the power of
/// ten are both exact as floats, so their quotient is correctly rounded.
#[inline(always)]
pub(super) fn short_decimal(text: &[u8], cell: Cell, point: u8) -> Option<f64> {
    let (is_negative, len, bytes) = unsigned(text, cell)?;
    let first = word(bytes, 0)?;
    let others = first ^ (ONES * u64::from(point));
    let whole = (others.wrapping_sub(ONES) & !others & (ONES * 0x80)).trailing_zeros() as usize / 8;
    let places = len.wrapping_sub(whole + 1);
    let size = if (1..8).contains(&whole) && (1..=8).contains(&places) {
        let fraction = digits(word(bytes, whole + 1)?, places)?;
        (leading_digits(first, whole)? * POWERS[places] + fraction) as i64 as f64
            / POWERS[places] as i64 as f64
    } else if (1..=8).contains(&len) {
        leading_digits(first, len)? as i64 as f64
    } else {
        return None;
    };
    Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
}

pub(crate) struct Number {
    pub(crate) float: f64,
    /// If it is spelt as an integer, and fits.
    pub(super) integer: Option<i128>,
    /// Whether it is spelt as an integer that the float does not equal.
    pub(super) is_inexact: bool,
    pub(super) has_leading_zero: bool,
}

/// Any spelling of a number. One that overflows a float, such as the identifier `12e456`, is none.
pub(crate) fn parse_number(value: &[u8], notation: &Notation) -> Option<Number> {
    let value = respelt(value, notation)?;
    let float: f64 = fast_float2::parse(&value).ok()?;
    let size = if matches!(value[0], b'-' | b'+') { &value[1..] } else { &value };
    if !float.is_finite() && !size[0].is_ascii_alphabetic() {
        return None;
    }
    let has_leading_zero = matches!(size, [b'0', b'0'..=b'9', ..]);
    let mut number = Number { float, integer: None, is_inexact: false, has_leading_zero };
    if size.iter().all(u8::is_ascii_digit) {
        number.integer = str::from_utf8(&value).ok()?.parse().ok();
        number.is_inexact = match number.integer {
            Some(integer) => float as i128 != integer,
            None => format!("{:.0}", float.abs()).as_bytes() != size,
        };
    }
    Some(number)
}

/// `value` with an ASCII minus, a decimal point and no grouping.
fn respelt<'a>(value: &'a [u8], notation: &Notation) -> Option<Cow<'a, [u8]>> {
    let unsigned = value.strip_prefix("\u{2212}".as_bytes());
    if unsigned.is_none() && notation.decimal == b'.' && notation.thousands.is_none() {
        return Some(value.into());
    }
    let rest = str::from_utf8(unsigned.unwrap_or(value)).ok()?;
    let (whole, fraction) = match rest.split_once(char::from(notation.decimal)) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (rest, None),
    };
    let mut plain = String::from(if unsigned.is_some() { "-" } else { "" });
    match notation.thousands.filter(|&mark| whole.contains(mark)) {
        Some(mark) => {
            // Groups of two are India's.
            let groups = Vec::from_iter(whole.trim_start_matches(['-', '+']).split(mark));
            let [first, between @ .., last] = &groups[..] else { return None };
            let fit = between.iter().all(|group| matches!(group.len(), 2 | 3));
            if !(fit && matches!(first.len(), 1..=3) && last.len() == 3) {
                return None;
            }
            plain.extend(whole.split(mark));
        }
        None if whole.contains('.') => return None,
        None => plain.push_str(whole),
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Some(plain.into_bytes().into())
}
