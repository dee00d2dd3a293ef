//! Values in the plain encoding, as data pages and dictionaries hold them.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};

use crate::io::rows::conform::corrupt;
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

/// Takes the values of `rows` rows from the front of `bytes`, which are under 2 GiB.
pub(super) fn text(
    bytes: &mut &[u8],
    rows: usize,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    /// Values up to this long are copied as one block of this size, without a call.
    const SHORT_BYTES: usize = 16;
    let (mut rest, mut end) = (*bytes, 0);
    let mut offsets = Vec::with_capacity(rows + 1);
    offsets.push(0);
    for row in 0..rows {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            end += byte_array(&mut rest).ok_or_else(short_page)?.len();
        }
        offsets.push(end as i32);
    }
    let (mut data, mut at) = (vec![0; end + SHORT_BYTES], 0);
    for (row, &[start, end]) in offsets.array_windows().enumerate() {
        let (start, len) = (start as usize, (end - start) as usize);
        at += if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) { 4 } else { 0 };
        match bytes[at..].first_chunk::<SHORT_BYTES>() {
            Some(block) if len <= SHORT_BYTES => {
                data[start..][..SHORT_BYTES].copy_from_slice(block)
            }
            _ => data[start..][..len].copy_from_slice(&bytes[at..][..len]),
        }
        at += len;
    }
    data.truncate(end);
    *bytes = rest;
    let (offsets, data) = (OffsetBuffer::new(offsets.into()), data.into());
    Ok(match data_type {
        DataType::Utf8 => Arc::new(StringArray::try_new(offsets, data, nulls)?),
        _ => Arc::new(BinaryArray::try_new(offsets, data, nulls)?),
    })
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

/// Moves the values at the front of `out` to the rows that are `valid`, and zeroes the others.
pub(super) fn spread<T: Copy + Default>(out: &mut [T], valid: &BooleanBuffer, mut present: usize) {
    for row in (0..out.len()).rev() {
        let is_valid = valid.value(row);
        present -= usize::from(is_valid);
        out[row] = std::hint::select_unpredictable(is_valid, out[present], T::default());
    }
}
