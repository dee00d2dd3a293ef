//! Decodes a column of numbers or text that is not nested, in the plain and dictionary encodings.
//!
//! A batch never spans two pages. Text that is stored as dictionary codes stays so, and all the batches
//! of a row group share the dictionary.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, make_array, new_null_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, TimeUnit};
use bytemuck::Pod;
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::ColumnChunkMetaData;

use super::header::{PLAIN, PLAIN_DICTIONARY, PageKind, RLE, RLE_DICTIONARY};
use super::hybrid::{Hybrid, validity};
use super::pages::{Pages, Scratch};
use super::values::{INT96_BYTES, byte_array, fixed, int96, short_page, spread, text};
use crate::io::rows::conform::corrupt;
use crate::types::{Result, canonical};

/// How many codes are unpacked before they are looked up: they stay in the first cache.
const STRIP_CODES: usize = 1024;

/// How a value is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Four,
    Eight,
    Int96(TimeUnit),
    Text,
}

impl Kind {
    /// `None` if the parquet crate must decode this chunk, whose field has the type `stored`.
    pub(super) fn of(chunk: &ColumnChunkMetaData, stored: &DataType) -> Option<Self> {
        use DataType::*;
        #[expect(deprecated, reason = "writers still list it, for levels")]
        let is_known = |encoding| {
            use Encoding::*;
            matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE | BIT_PACKED | RLE_DICTIONARY)
        };
        match (chunk.column_type(), stored) {
            _ if cfg!(target_endian = "big") || !chunk.encodings().all(is_known) => None,
            (_, Dictionary(_, values)) => Self::of(chunk, values),
            (Type::INT32, Int32 | UInt32 | Date32 | Time32(_)) | (Type::FLOAT, Float32) => {
                Some(Self::Four)
            }
            (Type::INT64, Int64 | UInt64 | Timestamp(..) | Duration(_) | Time64(_))
            | (Type::DOUBLE, Float64) => Some(Self::Eight),
            (Type::INT96, Timestamp(unit, _)) => Some(Self::Int96(*unit)),
            (Type::BYTE_ARRAY, _) if matches!(canonical(stored), Utf8 | Binary) => Some(Self::Text),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(super) enum Dictionary {
    Absent,
    Numbers(Buffer),
    /// With the offsets of the values, and the bytes of the longest.
    Text(ArrayRef, Buffer, usize),
}

pub(super) struct Flat<'a> {
    pub(super) pages: Pages<'a>,
    pub(super) dictionary: Dictionary,
    kind: Kind,
    data_type: &'a DataType,
    pub(super) page: Vec<u8>,
    /// The rows of the page that are not yet taken, and how many of them are not null.
    rows: usize,
    present: usize,
    valid: Option<BooleanBuffer>,
    values: Values,
    /// The values of the last batch, to be overwritten if nothing holds them any more.
    spare: Option<Buffer>,
}

enum Values {
    /// With the offset of the next.
    Plain(usize),
    Coded(Hybrid),
}

impl<'a> Flat<'a> {
    pub(super) fn new(
        pages: Pages<'a>,
        kind: Kind,
        data_type: &'a DataType,
        page: Vec<u8>,
    ) -> Self {
        let (dictionary, values) = (Dictionary::Absent, Values::Plain(0));
        Self {
            pages,
            dictionary,
            kind,
            data_type,
            page,
            rows: 0,
            present: 0,
            valid: None,
            values,
            spare: None,
        }
    }

    /// Reads the next page if it is a dictionary.
    pub(super) fn read_dictionary(&mut self, scratch: &mut Scratch) -> Result<Dictionary> {
        let header = self.pages.peek()?;
        if header.kind != PageKind::Dictionary {
            return Ok(Dictionary::Absent);
        }
        self.pages.read(&header, scratch, &mut self.page)?;
        if !matches!(header.encoding, PLAIN | PLAIN_DICTIONARY)
            || header.values > self.page.len() / 4
        {
            return Err(short_page());
        }
        let (bytes, count) = (&mut &self.page[..], header.values);
        Ok(Dictionary::Numbers(match self.kind {
            Kind::Four => Buffer::from(fixed(bytes, count, 4)?),
            Kind::Eight => Buffer::from(fixed(bytes, count, 8)?),
            Kind::Int96(unit) => {
                let times = fixed(bytes, count, INT96_BYTES)?.chunks(INT96_BYTES);
                Buffer::from_vec(times.map(|time| int96(time, unit)).collect::<Result<Vec<_>>>()?)
            }
            Kind::Text => {
                let values = text(bytes, count, None, self.data_type)?;
                let offsets = values.to_data().buffers()[0].clone();
                let lengths = offsets.typed_data::<i32>().array_windows().map(|[a, b]| b - a);
                let longest = lengths.max().unwrap_or(0) as usize;
                return Ok(Dictionary::Text(values, offsets, longest));
            }
        }))
    }

    /// How many rows the next batch may have, from 1 to `rows`, if its text is to take about `bytes`.
    pub(super) fn available(
        &mut self,
        rows: usize,
        bytes: usize,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        while self.rows == 0 {
            self.turn_page(scratch)?;
        }
        let rows = rows.min(self.rows);
        let most = rows.min(self.present);
        let mut total = 0;
        let mut overflows = |len: usize| {
            total += len;
            total > bytes
        };
        let fitting = match (&self.values, &self.dictionary) {
            (&Values::Plain(at), _) if self.kind == Kind::Text && self.page.len() - at > bytes => {
                let mut rest = &self.page[at..];
                (0..most).position(|_| overflows(byte_array(&mut rest).map_or(0, <[u8]>::len)))
            }
            (&Values::Coded(mut runs), Dictionary::Text(_, offsets, longest))
                if longest * most > bytes =>
            {
                let (offsets, mut codes) = (offsets.typed_data::<i32>(), vec![0; most]);
                runs.read(&self.page, &mut codes).ok_or_else(short_page)?;
                let len = |code: usize| Some(offsets.get(code + 1)? - offsets[code]);
                codes.iter().position(|&code| overflows(len(code as usize).unwrap_or(0) as usize))
            }
            _ => None,
        };
        Ok(fitting.map_or(rows, |values| values.max(1)))
    }

    pub(super) fn skip(&mut self, mut rows: usize, scratch: &mut Scratch) -> Result<()> {
        while rows > 0 {
            let count = self.available(rows, usize::MAX, scratch)?;
            let present = self.advance(count).1;
            match &mut self.values {
                Values::Coded(runs) => runs.skip(&self.page, present).ok_or_else(short_page)?,
                Values::Plain(at) => {
                    let rest = &mut &self.page[*at..];
                    match self.kind {
                        Kind::Four => fixed(rest, present, 4).map(drop)?,
                        Kind::Eight => fixed(rest, present, 8).map(drop)?,
                        Kind::Int96(_) => fixed(rest, present, INT96_BYTES).map(drop)?,
                        Kind::Text => (0..present)
                            .try_for_each(|_| byte_array(rest).map(drop))
                            .ok_or_else(short_page)?,
                    }
                    *at = self.page.len() - rest.len();
                }
            }
            rows -= count;
        }
        Ok(())
    }

    /// The next `rows` rows, which must be [`available`](Self::available).
    pub(super) fn take(&mut self, rows: usize) -> Result<ArrayRef> {
        let (nulls, present) = self.advance(rows);
        let values = match (self.kind, &mut self.values) {
            _ if present == 0 => return Ok(new_null_array(self.data_type, rows)),
            (Kind::Text, Values::Plain(at)) => {
                let rest = &mut &self.page[*at..];
                let column = text(rest, rows, nulls, self.data_type)?;
                *at = self.page.len() - rest.len();
                return Ok(column);
            }
            (Kind::Four | Kind::Text, _) => self.decode::<u32>(rows, present, nulls.as_ref())?,
            (Kind::Eight | Kind::Int96(_), _) => {
                self.decode::<u64>(rows, present, nulls.as_ref())?
            }
        };
        if let Dictionary::Text(texts, ..) = &self.dictionary {
            let keys = Int32Array::new(values.into(), nulls);
            // SAFETY: `decode` has checked that each code is less than the dictionary's length.
            return Ok(Arc::new(unsafe {
                DictionaryArray::<Int32Type>::new_unchecked(keys, texts.clone())
            }));
        }
        let column = ArrayData::builder(self.data_type.clone()).len(rows).add_buffer(values);
        Ok(make_array(column.nulls(nulls).build()?))
    }

    /// The numbers, or the codes of the text, of `rows` rows.
    fn decode<T: ArrowNativeType + Pod>(
        &mut self,
        rows: usize,
        present: usize,
        nulls: Option<&NullBuffer>,
    ) -> Result<Buffer> {
        let spare = self.spare.take().and_then(|spare| spare.into_vec::<T>().ok());
        let mut out = spare.unwrap_or_default();
        out.reserve_exact(rows.saturating_sub(out.len()));
        out.resize(rows, T::default());
        let front = &mut out[..present];
        let stray_code = || corrupt("a code lies outside its dictionary");
        match (&mut self.values, &self.dictionary) {
            (Values::Plain(at), _) => {
                let rest = &mut &self.page[*at..];
                if let Kind::Int96(unit) = self.kind {
                    let times = fixed(rest, present, INT96_BYTES)?.chunks(INT96_BYTES);
                    for (slot, time) in
                        bytemuck::cast_slice_mut::<T, i64>(front).iter_mut().zip(times)
                    {
                        *slot = int96(time, unit)?;
                    }
                } else {
                    bytemuck::cast_slice_mut(front).copy_from_slice(fixed(
                        rest,
                        present,
                        size_of::<T>(),
                    )?);
                }
                *at = self.page.len() - rest.len();
            }
            (Values::Coded(runs), Dictionary::Numbers(numbers)) => {
                let (numbers, mut codes) = (numbers.typed_data::<T>(), [0; STRIP_CODES]);
                for strip in front.chunks_mut(STRIP_CODES) {
                    runs.read(&self.page, &mut codes[..strip.len()]).ok_or_else(short_page)?;
                    for (slot, &code) in strip.iter_mut().zip(&codes) {
                        *slot = *numbers.get(code as usize).ok_or_else(stray_code)?;
                    }
                }
            }
            (Values::Coded(runs), Dictionary::Text(texts, ..)) => {
                let (codes, len) = (bytemuck::cast_slice_mut::<T, u32>(front), texts.len() as u32);
                runs.read(&self.page, codes).ok_or_else(short_page)?;
                if codes.iter().fold(false, |strays, &code| strays | (code >= len)) {
                    return Err(stray_code());
                }
            }
            (Values::Coded(_), Dictionary::Absent) => return Err(stray_code()),
        }
        if let Some(nulls) = nulls {
            spread(&mut out, nulls.inner(), present);
        }
        Ok(self.spare.insert(Buffer::from_vec(out)).clone())
    }

    /// Passes the levels of `rows` rows. It gives their nulls, and the number of their values.
    fn advance(&mut self, rows: usize) -> (Option<NullBuffer>, usize) {
        self.rows -= rows;
        let nulls = self.valid.as_mut().map(|valid| {
            let front = valid.slice(0, rows);
            *valid = valid.slice(rows, self.rows);
            NullBuffer::new(front)
        });
        let present = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        self.present -= present;
        (nulls.filter(|_| present < rows), present)
    }

    fn turn_page(&mut self, scratch: &mut Scratch) -> Result<()> {
        let header = self.pages.peek_data()?;
        if header.values as i64 > self.pages.chunk.num_values() {
            return Err(corrupt("a page has more values than its column"));
        }
        self.pages.read(&header, scratch, &mut self.page)?;
        let sections = self.pages.sections(&header, &self.page).ok_or_else(short_page)?;
        let (levels, at) = (&self.page[sections.definition], sections.values);
        self.valid = match header.kind {
            _ if self.pages.chunk.column_descr().max_def_level() == 0 => None,
            // The deprecated packing begins at the highest bit.
            PageKind::Data { definition, .. } if definition != RLE => {
                let bits = Buffer::from_iter(levels.iter().map(|byte| byte.reverse_bits()));
                Some(BooleanBuffer::new(bits, 0, header.values))
            }
            _ => validity(levels, header.values).ok_or_else(short_page)?,
        };
        self.rows = header.values;
        self.present = self.valid.as_ref().map_or(self.rows, BooleanBuffer::count_set_bits);
        self.values = match header.encoding {
            PLAIN => Values::Plain(at),
            PLAIN_DICTIONARY | RLE_DICTIONARY => {
                let width = self.page.get(at).copied().unwrap_or(0);
                Values::Coded(Hybrid::new(at + 1, width).ok_or_else(short_page)?)
            }
            _ => return Err(corrupt("a page has an encoding that the footer does not list")),
        };
        Ok(())
    }
}
