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

use super::header::{PLAIN, PLAIN_DICTIONARY, PageKind, RLE_DICTIONARY};
use super::hybrid::Hybrid;
use super::lots::Lot;
use super::pages::Scratch;
use super::reel::Reel;
use super::values::{INT96_BYTES, append, byte_array, fixed, int96, short_page, spread, text};
use crate::io::rows::conform::corrupt;
use crate::io::rows::sharing::Lazy;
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

/// What a column does before its first data page.
pub(super) struct Opening<'a> {
    pub(super) dictionary: &'a Lazy<Dictionary>,
    /// If the pages are located: the offsets of the first data page of the chunk, and of the part.
    pub(super) offsets: Option<[u64; 2]>,
}

pub(super) struct Flat<'a> {
    reel: Reel<'a>,
    opening: Option<Opening<'a>>,
    dictionary: Dictionary,
    kind: Kind,
    data_type: &'a DataType,
    /// About the most text that a batch may have.
    text_bytes: usize,
    /// Rows to pass before any more are taken.
    pub(super) skipped: usize,
    /// The rows of the page that are not yet taken or passed.
    rows: usize,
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
        reel: Reel<'a>,
        opening: Opening<'a>,
        kind: Kind,
        data_type: &'a DataType,
        text_bytes: usize,
    ) -> Self {
        Self {
            reel,
            opening: Some(opening),
            dictionary: Dictionary::Absent,
            kind,
            data_type,
            text_bytes,
            skipped: 0,
            rows: 0,
            values: Values::Plain(0),
            spare: None,
        }
    }

    /// Loads what the next rows share with other parts, unless one of those is at it.
    pub(super) fn offer(&mut self, scratch: &mut Scratch) -> Result<()> {
        if self.reel.is_sharing() && self.skipped >= self.rows && self.open(false, scratch)? {
            self.pass_pages()?;
            self.reel.offer(scratch)?;
        }
        Ok(())
    }

    /// Gives its buffer. Shared pages that it has skipped are kept for it no longer.
    pub(super) fn finish(mut self) -> Result<Lot> {
        if self.reel.is_sharing() {
            self.go_to_part();
            self.pass_pages()?;
        }
        Ok(self.reel.into_lot())
    }

    /// Whether it now has its dictionary.
    fn open(&mut self, may_wait: bool, scratch: &mut Scratch) -> Result<bool> {
        let Some(Opening { dictionary, offsets }) = self.opening else { return Ok(true) };
        let (is_remote, end) =
            (self.reel.pages.window.reads.file.is_remote(), self.reel.pages.window.end);
        let first = offsets.map(|[first, _]| first);
        let load = || {
            if first == Some(self.reel.pages.at) {
                return Ok(Dictionary::Absent);
            }
            self.reel.pages.window.end = end.min(first.unwrap_or(end));
            let mut page = std::mem::take(&mut scratch.passing);
            let dictionary = self.read_dictionary(&mut page, scratch);
            (scratch.passing, self.reel.pages.window.end) = (page, end);
            dictionary
        };
        let dictionary = match may_wait {
            true => Some(dictionary.get(is_remote, load)?),
            false => dictionary.get_unless_busy(load)?,
        };
        let Some(dictionary) = dictionary else { return Ok(false) };
        self.dictionary = dictionary;
        self.go_to_part();
        Ok(true)
    }

    fn go_to_part(&mut self) {
        if let Some([_, offset]) = self.opening.take().and_then(|it| it.offsets) {
            self.reel.pages.at = offset;
        }
    }

    /// Reads the next page if it is a dictionary.
    fn read_dictionary(&mut self, page: &mut Lot, scratch: &mut Scratch) -> Result<Dictionary> {
        let header = self.reel.pages.peek()?;
        if header.kind != PageKind::Dictionary {
            return Ok(Dictionary::Absent);
        }
        self.reel.pages.read(&header, scratch, page)?;
        self.reel.pages.pass(&header);
        if !matches!(header.encoding, PLAIN | PLAIN_DICTIONARY) || header.values > page.len() / 4 {
            return Err(short_page());
        }
        let (bytes, count) = (&mut &page[..], header.values);
        Ok(Dictionary::Numbers(match self.kind {
            Kind::Four => Buffer::from(fixed(bytes, count, 4)?),
            Kind::Eight => Buffer::from(fixed(bytes, count, 8)?),
            Kind::Int96(unit) => {
                let times = fixed(bytes, count, INT96_BYTES)?.chunks(INT96_BYTES);
                Buffer::from_vec(times.map(|time| int96(time, unit)).collect::<Result<Vec<_>>>()?)
            }
            Kind::Text => {
                let values =
                    text(bytes, count, None, [page.len() - 4 * count, usize::MAX], self.data_type)?;
                let offsets = values.to_data().buffers()[0].clone();
                let lengths = offsets.typed_data::<i32>().array_windows().map(|[a, b]| b - a);
                let longest = lengths.max().unwrap_or(0) as usize;
                return Ok(Dictionary::Text(values, offsets, longest));
            }
        }))
    }

    /// How many rows the next batch may have, from 1 to `rows`.
    pub(super) fn available(&mut self, rows: usize, scratch: &mut Scratch) -> Result<usize> {
        self.open(true, scratch)?;
        while self.skipped >= self.rows {
            self.pass_pages()?;
            self.turn_page(scratch)?;
        }
        self.pass_values()?;
        let rows = rows.min(self.rows);
        let (&Values::Coded(mut runs), Dictionary::Text(_, offsets, longest)) =
            (&self.values, &self.dictionary)
        else {
            return Ok(rows);
        };
        if longest * rows <= self.text_bytes {
            return Ok(rows);
        }
        let present = self.valid(rows).map_or(rows, |it| it.count_set_bits());
        let (offsets, mut codes, mut total) = (offsets.typed_data::<i32>(), vec![0; present], 0);
        runs.read(&self.reel.page.bytes, &mut codes).ok_or_else(short_page)?;
        let len = |code: usize| Some(offsets.get(code + 1)? - offsets[code]);
        let fitting = codes.iter().position(|&code| {
            total += len(code as usize).unwrap_or(0) as usize;
            total > self.text_bytes
        });
        Ok(fitting.map_or(rows, |values| values.max(1)))
    }

    /// Passes the pages whose remaining rows are all skipped.
    fn pass_pages(&mut self) -> Result<()> {
        if self.skipped >= self.rows {
            self.skipped = self.reel.pass(self.skipped - std::mem::take(&mut self.rows))?;
        }
        Ok(())
    }

    /// Passes the skipped rows, which are all in this page.
    fn pass_values(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.skipped);
        if rows == 0 {
            return Ok(());
        }
        let (present, page) = (self.advance(rows).1, &self.reel.page.bytes);
        match &mut self.values {
            Values::Coded(runs) => runs.skip(page, present).ok_or_else(short_page)?,
            Values::Plain(at) => {
                let rest = &mut &page[*at..];
                match self.kind {
                    Kind::Four => fixed(rest, present, 4).map(drop)?,
                    Kind::Eight => fixed(rest, present, 8).map(drop)?,
                    Kind::Int96(_) => fixed(rest, present, INT96_BYTES).map(drop)?,
                    Kind::Text => (0..present)
                        .try_for_each(|_| byte_array(rest).map(drop))
                        .ok_or_else(short_page)?,
                }
                *at = page.len() - rest.len();
            }
        }
        Ok(())
    }

    /// The next `rows` rows, which must be [`available`](Self::available), or fewer if their text is long.
    pub(super) fn take(&mut self, rows: usize) -> Result<ArrayRef> {
        if let (Kind::Text, &Values::Plain(at)) = (self.kind, &self.values) {
            let page = &self.reel.page.bytes;
            let rest = &mut &page[at..];
            let mut likely_bytes = rest.len().min(rest.len().div_ceil(self.rows) * rows);
            if self.reel.page.valid.is_none() {
                likely_bytes = likely_bytes.saturating_sub(4 * rows);
            }
            let bytes = [likely_bytes + likely_bytes / 16, self.text_bytes];
            let column = text(rest, rows, self.valid(rows), bytes, self.data_type)?;
            self.values = Values::Plain(page.len() - rest.len());
            self.rows -= column.len();
            return Ok(column);
        }
        let (nulls, present) = self.advance(rows);
        let values = match self.kind {
            _ if present == 0 => return Ok(new_null_array(self.data_type, rows)),
            Kind::Four | Kind::Text => self.decode::<u32>(rows, present, nulls.as_ref())?,
            Kind::Eight | Kind::Int96(_) => self.decode::<u64>(rows, present, nulls.as_ref())?,
        };
        if let Dictionary::Text(texts, ..) = &self.dictionary {
            let keys = Int32Array::new(values.into(), nulls);
            // SAFETY: `convert` has checked that each code is less than the dictionary's length.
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
        out.clear();
        out.reserve_exact(rows);
        match (nulls, &mut self.values, self.kind) {
            (_, Values::Plain(at), Kind::Four | Kind::Eight) => {
                let bytes = fixed(&mut &self.reel.page.bytes[*at..], present, size_of::<T>())?;
                *at += bytes.len();
                match nulls {
                    Some(nulls) => spread(&mut out, bytes, nulls.inner()),
                    None => append(&mut out, bytes),
                }
            }
            (Some(nulls), ..) => {
                let mut values = Vec::<T>::with_capacity(present);
                self.convert(present, &mut values)?;
                spread(&mut out, bytemuck::cast_slice(&values), nulls.inner());
            }
            (None, ..) => self.convert(present, &mut out)?,
        }
        Ok(self.spare.insert(Buffer::from_vec(out)).clone())
    }

    /// Appends `count` values that are stored as codes or as INT96.
    fn convert<T: ArrowNativeType + Pod>(&mut self, count: usize, out: &mut Vec<T>) -> Result<()> {
        let page = &self.reel.page.bytes[..];
        let stray_code = || corrupt("a code lies outside its dictionary");
        let runs = match (&mut self.values, self.kind) {
            (Values::Coded(runs), _) => runs,
            (Values::Plain(at), Kind::Int96(unit)) => {
                for time in fixed(&mut &page[*at..], count, INT96_BYTES)?.chunks(INT96_BYTES) {
                    append(out, &int96(time, unit)?.to_ne_bytes());
                }
                *at += count * INT96_BYTES;
                return Ok(());
            }
            (Values::Plain(_), _) => return Err(short_page()),
        };
        let (numbers, len) = match &self.dictionary {
            Dictionary::Numbers(it) => (Some(it.typed_data::<T>()), it.len() / size_of::<T>()),
            Dictionary::Text(texts, ..) => (None, texts.len()),
            Dictionary::Absent => return Err(stray_code()),
        };
        let mut strip = [0; STRIP_CODES];
        for start in (0..count).step_by(STRIP_CODES) {
            let codes = &mut strip[..STRIP_CODES.min(count - start)];
            runs.read(page, codes).ok_or_else(short_page)?;
            if codes.iter().fold(false, |strays, &code| strays | (code >= len as u32)) {
                return Err(stray_code());
            }
            match numbers {
                // SAFETY: each code is less than their number.
                Some(numbers) => out.extend(
                    codes.iter().map(|&code| unsafe { *numbers.get_unchecked(code as usize) }),
                ),
                None => append(out, bytemuck::cast_slice(codes)),
            }
        }
        Ok(())
    }

    /// Which of the next `rows` rows are not null, unless the page has no nulls.
    fn valid(&self, rows: usize) -> Option<BooleanBuffer> {
        let page = &self.reel.page;
        page.valid.as_ref().map(|valid| valid.slice(page.rows - self.rows, rows))
    }

    /// Passes the levels of `rows` rows. It gives their nulls, and the number of their values.
    fn advance(&mut self, rows: usize) -> (Option<NullBuffer>, usize) {
        let nulls = self.valid(rows).map(NullBuffer::new);
        self.rows -= rows;
        let present = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        (nulls.filter(|_| present < rows), present)
    }

    fn turn_page(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.reel.turn(scratch)?;
        let page = &self.reel.page;
        self.rows = page.rows;
        self.values = match page.encoding {
            PLAIN => Values::Plain(page.start),
            PLAIN_DICTIONARY | RLE_DICTIONARY => {
                let width = page.bytes.get(page.start).copied().unwrap_or(0);
                Values::Coded(Hybrid::new(page.start + 1, width).ok_or_else(short_page)?)
            }
            _ => return Err(corrupt("a page has an encoding that the footer does not list")),
        };
        Ok(())
    }
}
