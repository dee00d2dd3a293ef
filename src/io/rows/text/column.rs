//! Turns the cells of one column into an array of a given type.
//!
//! An inferred type takes just the values that [`Seen`](super::Seen) would allow it. One that the
//! user fixed also takes `007`, `12.0` as an integer, `1` as true, and integers that a float rounds.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Float64Type, Int64Type, UInt8Type, UInt64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, NullArray, PrimitiveArray, StringArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};
use bytemuck::{Pod, bytes_of, cast_slice_mut};

use super::dictionary::Dictionary;
use super::kind::{parse_bool, present};
use super::lanes::{UNPARSED, parse_lanes};
use super::number::{Number, parse_number, short_decimal, short_integer};
use super::{Cell, Notation, parse_moment};

/// Text up to this long is copied with one fixed move.
const COPY_BYTES: usize = 32;

/// The array, or the first row that does not fit.
type Parsed<T = ArrayRef> = Result<T, usize>;

pub(super) struct Cells<'a> {
    /// Valid UTF-8, and each cell is whole characters.
    pub(super) text: &'a [u8],
    pub(super) cells: &'a [Cell],
    pub(super) notation: &'a Notation,
    pub(super) is_fixed: bool,
}

impl Cells<'_> {
    /// The dictionary is dropped once it stops paying.
    pub(super) fn parse(&self, target: &DataType, dictionary: &mut Option<Dictionary>) -> Parsed {
        let (text, quote) = (self.text, self.notation.quote);
        if *target == DataType::Utf8 {
            let coded = dictionary.as_mut().and_then(|it| it.encode(text, self.cells, quote));
            return Ok(coded.unwrap_or_else(|| {
                *dictionary = None;
                Arc::new(self.strings())
            }));
        }
        if self.notation.quotes_mean_text {
            self.none(|cell| cell.is_quoted(text, quote))?;
        }
        let array: ArrayRef = match target {
            DataType::Null => {
                let is_empty_text = |cell: Cell| cell.len == 0 && cell.is_quoted(text, quote);
                self.none(|cell| present(cell.of(text)).is_some() || is_empty_text(cell))?;
                Arc::new(NullArray::new(self.cells.len()))
            }
            DataType::Boolean => Arc::new(self.booleans()?),
            DataType::UInt64 => Arc::new(self.values::<UInt64Type>(
                None,
                |cell| short_integer(text, cell)?.try_into().ok(),
                |value| self.integer(value)?.try_into().ok(),
            )?),
            _ if target.is_integer() => Arc::new(self.values::<Int64Type>(
                Some(self.lanes(None)),
                |cell| short_integer(text, cell),
                |value| self.integer(value)?.try_into().ok(),
            )?),
            _ if target.is_floating() => {
                let point = self.notation.decimal;
                Arc::new(self.values::<Float64Type>(
                    Some(self.lanes(Some(point))),
                    |cell| short_decimal(text, cell, point),
                    |value| {
                        Some(self.number(value).filter(|it| self.is_fixed || !it.is_inexact)?.float)
                    },
                )?)
            }
            DataType::Date32 => Arc::new(self.values::<Date32Type>(
                None,
                |_| None,
                |value| {
                    let moment = parse_moment(value, self.notation)?;
                    let fits = !(moment.has_time || moment.is_zoned || moment.is_ambiguous);
                    fits.then(|| Date32Type::from_naive_date(moment.time.date()))
                },
            )?),
            DataType::Timestamp(unit, zone) => Arc::new(self.values::<Int64Type>(
                None,
                |_| None,
                |value| self.ticks(value, *unit, zone.is_some()),
            )?),
            _ => {
                let values = self.cells.iter().map(|it| str::from_utf8(present(it.of(text))?).ok());
                Arc::new(StringArray::from_iter(values))
            }
        };
        if array.data_type() == target {
            return Ok(array);
        }
        // A value that does not survive the cast becomes null.
        let cast = arrow_cast::cast(&array, target).map_err(|_| 0_usize)?;
        let is_lost = |&row: &usize| cast.is_null(row) && array.is_valid(row);
        let any_lost = cast.null_count() > array.null_count();
        any_lost.then(|| (0..cast.len()).find(is_lost)).flatten().map_or(Ok(cast), Err)
    }

    fn none(&self, is_misfit: impl Fn(Cell) -> bool) -> Parsed<()> {
        self.cells.iter().position(|&cell| is_misfit(cell)).map_or(Ok(()), Err)
    }

    /// Parses what `lanes` have not. `quick` may give up on any cell. `thorough` gets those that are
    /// not missing, trimmed.
    #[inline(never)]
    fn values<T: ArrowPrimitiveType<Native: Pod>>(
        &self,
        lanes: Option<(Vec<T::Native>, bool)>,
        quick: impl Fn(Cell) -> Option<T::Native>,
        thorough: impl Fn(&[u8]) -> Option<T::Native>,
    ) -> Parsed<PrimitiveArray<T>> {
        let (rows, has_lanes) = (self.cells.len(), lanes.is_some());
        let (mut values, is_complete) =
            lanes.unwrap_or_else(|| (vec![T::Native::default(); rows], false));
        let mut nulls = NullBufferBuilder::new(rows);
        let cells = if is_complete { &[] } else { self.cells };
        for (row, (value, &cell)) in values.iter_mut().zip(cells).enumerate() {
            if has_lanes && bytes_of(value) != UNPARSED.to_ne_bytes() {
                continue;
            } else if let Some(parsed) = quick(cell) {
                *value = parsed;
            } else if let Some(text) = present(cell.of(self.text)) {
                *value = thorough(text).ok_or(row)?;
            } else {
                *value = T::Native::default();
                mark_null(&mut nulls, row);
            }
        }
        Ok(PrimitiveArray::new(values.into(), finish(nulls, rows)))
    }

    fn lanes<T: Pod>(&self, point: Option<u8>) -> (Vec<T>, bool) {
        let mut values = vec![T::zeroed(); self.cells.len()];
        let is_complete = parse_lanes(self.text, self.cells, point, cast_slice_mut(&mut values));
        (values, is_complete)
    }

    fn number(&self, value: &[u8]) -> Option<Number> {
        parse_number(value, self.notation).filter(|it| self.is_fixed || !it.has_leading_zero)
    }

    fn integer(&self, value: &[u8]) -> Option<i128> {
        let Number { integer, float, .. } = self.number(value)?;
        let is_whole = || float.fract() == 0.0 && float.abs() < 2_f64.powi(53);
        integer.or_else(|| (self.is_fixed && is_whole()).then_some(float as i128))
    }

    fn ticks(&self, value: &[u8], unit: TimeUnit, is_zoned: bool) -> Option<i64> {
        let moment = parse_moment(value, self.notation)?;
        let (time, per_second) = (moment.time.and_utc(), 1_000_u32.pow(unit as u32));
        let (nanoseconds, tick) = (time.timestamp_subsec_nanos(), 1_000_000_000 / per_second);
        if moment.is_ambiguous || moment.is_zoned != is_zoned || nanoseconds % tick != 0 {
            return None;
        }
        let whole = i128::from(time.timestamp()) * i128::from(per_second);
        (whole + i128::from(nanoseconds / tick)).try_into().ok()
    }

    fn booleans(&self) -> Parsed<BooleanArray> {
        let bytes = self.values::<UInt8Type>(
            None,
            |_| None,
            |value| match value {
                [digit @ (b'0' | b'1')] if self.is_fixed => Some(digit - b'0'),
                _ => parse_bool(value).map(u8::from),
            },
        )?;
        let bits = BooleanBuffer::collect_bool(bytes.len(), |row| bytes.value(row) == 1);
        Ok(BooleanArray::new(bits, bytes.nulls().cloned()))
    }

    fn strings(&self) -> StringArray {
        let (text, rows) = (self.text, self.cells.len());
        let total: usize = self.cells.iter().map(|cell| cell.len as usize).sum();
        let (mut bytes, mut offsets) = (vec![0; total + COPY_BYTES], vec![0; rows + 1]);
        let (mut nulls, mut end) = (NullBufferBuilder::new(rows), 0);
        for (row, (offset, &cell)) in offsets[1..].iter_mut().zip(self.cells).enumerate() {
            let len = cell.len as usize;
            match text[cell.start as usize..].first_chunk::<COPY_BYTES>() {
                Some(chunk) if len <= COPY_BYTES => {
                    bytes[end..][..COPY_BYTES].copy_from_slice(chunk)
                }
                _ => bytes[end..][..len].copy_from_slice(cell.of(text)),
            }
            if cell.is_null(text, self.notation.quote) {
                mark_null(&mut nulls, row);
            }
            end += len;
            *offset = end as i32;
        }
        bytes.truncate(total);
        // SAFETY: the offsets rise from 0 to the length of the bytes, which is under that of a
        // block and so under 2 GiB. Between them are cells, which are valid UTF-8.
        unsafe {
            let offsets = OffsetBuffer::new_unchecked(offsets.into());
            StringArray::new_unchecked(offsets, bytes.into(), finish(nulls, rows))
        }
    }
}

fn mark_null(nulls: &mut NullBufferBuilder, row: usize) {
    nulls.append_n_non_nulls(row - nulls.len());
    nulls.append_null();
}

fn finish(mut nulls: NullBufferBuilder, rows: usize) -> Option<NullBuffer> {
    nulls.append_n_non_nulls(rows - nulls.len());
    nulls.finish()
}
