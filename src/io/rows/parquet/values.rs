//! Values in the plain encoding, as data pages and dictionaries hold them.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use bytemuck::Pod;

use crate::io::rows::conform::corrupt;
use crate::io::rows::texts::Texts;
use crate::types::{Error, Result};

/// Nanoseconds within the day, and then a Julian day.
pub(super) const INT96_BYTES: usize = 12;
const JULIAN_DAY_OF_EPOCH: i128 = 2_440_588;
const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;

pub(super) fn short_page() -> Error {
    corrupt("a page is malformed, or holds fewer values than its header says")
}

/// Takes `count` values of `width` bytes from the front of `bytes`.
pub(super) fn fixed<'a>(bytes: &mut &'a [u8], count: usize, width: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count * width).ok_or_else(short_page)
}

/// Takes one value from the front of `bytes`.
pub(super) fn byte_array<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
    *bytes = rest;
    Some(value)
}

/// Takes the values of up to `rows` rows from the front of `bytes`, which are under 2 GiB. It stops
/// before a later row that would bring their length past `most_bytes`.
pub(super) fn text(
    bytes: &mut &[u8],
    rows: usize,
    valid: Option<BooleanBuffer>,
    [likely_bytes, most_bytes]: [usize; 2],
    data_type: &DataType,
) -> Result<ArrayRef> {
    let (mut rest, mut texts) = (*bytes, Texts::with_capacity(rows, likely_bytes.min(most_bytes)));
    for row in 0..rows {
        if valid.as_ref().is_some_and(|valid| !valid.value(row)) {
            texts.push(rest, 0);
            continue;
        }
        let mut after = rest;
        let len = byte_array(&mut after).ok_or_else(short_page)?.len();
        if texts.bytes() + len > most_bytes && row > 0 {
            break;
        }
        texts.push(&rest[4..], len);
        rest = after;
    }
    *bytes = rest;
    texts.finish(valid.map(NullBuffer::new), data_type)
}

/// The time since the epoch that 12 bytes stand for, if `unit` holds it exactly.
pub(super) fn int96(bytes: &[u8], unit: TimeUnit) -> Result<i64> {
    let within_day = i64::from_le_bytes(bytemuck::pod_read_unaligned(&bytes[..8]));
    let day = i32::from_le_bytes(bytemuck::pod_read_unaligned(&bytes[8..]));
    let step = [1_000_000_000, 1_000_000, 1_000, 1][unit as usize];
    let days = i128::from(day) - JULIAN_DAY_OF_EPOCH;
    let time = days * (NANOSECONDS_A_DAY / i128::from(step)) + i128::from(within_day / step);
    i64::try_from(time).ok().filter(|_| within_day % step == 0).ok_or_else(|| {
        let unit = ["seconds", "milliseconds", "microseconds", "nanoseconds"][unit as usize];
        corrupt(format_args!(
            "an INT96 time, {days} days from 1970, does not fit 64 bits of {unit}"
        ))
    })
}

/// Appends the values that `bytes` hold.
pub(super) fn append<T: Pod>(out: &mut Vec<T>, bytes: &[u8]) {
    out.extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
}

/// Appends a value for each row: the next of those that `bytes` hold if it is `valid`, or else zero.
pub(super) fn spread<T: Pod>(out: &mut Vec<T>, bytes: &[u8], valid: &BooleanBuffer) {
    let start = out.len();
    out.resize(start + valid.len(), T::zeroed());
    let mut values = bytes.chunks_exact(size_of::<T>());
    for (slots, mut word) in out[start..].chunks_mut(64).zip(valid.bit_chunks().iter_padded()) {
        while word != 0
            && let Some(value) = values.next()
        {
            slots[word.trailing_zeros() as usize] = bytemuck::pod_read_unaligned(value);
            word &= word - 1;
        }
    }
}
