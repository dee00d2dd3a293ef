//! Parses numbers of up to eight bytes, one to a 64-bit lane, in loops that have no branches and so
//! compile to vectors. What they cannot parse is left to [`number`](super::number).

use super::Cell;
use crate::types::simd::Isa;

/// In place of a value that was not parsed. No number of eight bytes has these bits.
pub(super) const UNPARSED: u64 = u64::MAX << 62 | 1;
pub(super) const ONES: u64 = 0x0101_0101_0101_0101;
/// How many cells are fetched before they are parsed.
const STRIP: usize = 128;

/// Writes the bits of each cell as an `i64`, or with a `point` as an `f64`. Gives whether all were parsed.
pub(super) fn parse_lanes(
    text: &[u8],
    cells: &[Cell],
    point: Option<u8>,
    values: &mut [u64],
) -> bool {
    let mut is_complete = true;
    Isa::best().run(
        #[inline(always)]
        || {
            for (values, cells) in values.chunks_mut(STRIP).zip(cells.chunks(STRIP)) {
                // Long numbers come in whole columns.
                if cells.iter().take(4).all(|cell| cell.len > 8) {
                    values.fill(UNPARSED);
                    is_complete = false;
                    continue;
                }
                for (value, cell) in values.iter_mut().zip(cells) {
                    let bytes = text.get(cell.start as usize..cell.start as usize + 8);
                    *value = bytes.and_then(|it| it.try_into().ok()).map_or(0, u64::from_le_bytes);
                }
                is_complete &= match point {
                    None => each(values, cells, integer),
                    Some(point) => each(
                        values,
                        cells,
                        #[inline(always)]
                        |it| decimal(it, point),
                    ),
                };
            }
        },
    );
    is_complete
}

/// A cell without its sign.
#[derive(Clone, Copy)]
struct Lane {
    /// Each byte less `0`, with the last in the top byte and zeros below the first.
    digits: u64,
    /// The lowest bit of the first byte.
    first: u64,
    /// 1 if it is negative.
    sign: u64,
}

/// `parse` gives a value, and bits that are set if it is wrong.
#[inline(always)]
fn each(values: &mut [u64], cells: &[Cell], parse: impl Fn(Lane) -> (u64, u64)) -> bool {
    let mut any_wrong = 0;
    for (value, cell) in values.iter_mut().zip(cells) {
        let sign = u64::from(*value & 0xFF == u64::from(b'-'));
        let spare = 8_u64.wrapping_sub(cell.len.into());
        let digits = (*value ^ (ONES * 0x30)) >> (8 * sign);
        let shift = spare.wrapping_add(sign);
        let (digits, first) = (digits << (8 * (shift & 7)), 1 << (8 * (shift & 7)));
        let (parsed, wrong) = parse(Lane { digits, first, sign });
        let wrong = wrong | (spare | shift) >> 3;
        *value = if wrong == 0 { parsed } else { UNPARSED };
        any_wrong |= wrong;
    }
    any_wrong == 0
}

#[inline(always)]
fn integer(Lane { digits, first, sign }: Lane) -> (u64, u64) {
    let value = (value_of(digits) ^ sign.wrapping_neg()).wrapping_add(sign);
    (value, non_digits(digits) | leading_zero(digits, first, first << 8))
}

/// The digits and the power of ten are both exact as floats, so their quotient is correctly rounded.
#[inline(always)]
fn decimal(Lane { digits, first, sign }: Lane, point: u8) -> (u64, u64) {
    // The lowest bit of the first byte that is no digit, which must be a point with digits around.
    let others = non_digits(digits) >> 7;
    let mark = others & others.wrapping_neg();
    let byte = (mark << 8).wrapping_sub(mark);
    let misplaced = (digits ^ (ONES * u64::from(point ^ 0x30))) & byte | mark & (first | 1 << 56);
    let wrong = others ^ mark | misplaced | leading_zero(digits, first, first << 8 & !mark);
    let before = if mark == 0 { 0 } else { mark - 1 };
    let joined = (digits & before) << 8 | digits & !(before | byte);
    let scale = value_of(if mark == 0 { 1 << 56 } else { mark });
    ((float(value_of(joined)) / float(scale)).to_bits() | sign << 63, wrong)
}

/// Not 0 if the first digit is 0 and there is a `second`.
#[inline(always)]
fn leading_zero(digits: u64, first: u64, second: u64) -> u64 {
    if digits & (first << 8).wrapping_sub(first) == 0 { second } else { 0 }
}

/// The high bit of each byte that is no digit, and perhaps of the one after such a byte.
#[inline(always)]
pub(super) fn non_digits(digits: u64) -> u64 {
    (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80)
}

/// The number whose eight digits are the bytes, from the lowest.
#[inline(always)]
pub(super) fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = |half: u64| (((half & 0xFFFF_FFFF) * (100 << 16 | 1)) >> 16) & 0xFFFF;
    fours(pairs) * 10_000 + fours(pairs >> 32)
}

/// Converts through the bits of 2^52, since AVX2 cannot convert 64-bit integers.
#[inline(always)]
fn float(small: u64) -> f64 {
    const BIAS: f64 = (1_u64 << 52) as f64;
    f64::from_bits(BIAS.to_bits() | small) - BIAS
}
