//! Encodes a flat column of numbers, text or bytes into the pages of one chunk.
//!
//! A chunk starts with a dictionary. It drops it if the first values hardly repeat, and goes on
//! without it if it grows too large.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{NullBuffer, NullBufferBuilder};
use arrow_schema::DataType;

use super::bounds::{Bounds, Physical};
use super::dictionary::Dictionary;
use super::group::Chunk;
use super::page::{self, Compressor, Kind};
use crate::io::rows::write::pieces::strings;
use crate::types::{Result, plain};

/// Limits are checked after this many rows, and the first so many values are the sample.
const STEP_ROWS: usize = 1024;
/// A sample with fewer repeats than one in this many comes from over 30,000 values.
const RARE_REPEATS: usize = 64;
/// One with this many comes from under 2,000, which pay in a chunk of any length.
const FREQUENT_REPEATS: usize = 4;
const DICTIONARY_VALUES: usize = 32 << 10;
/// What other writers allow a dictionary page.
const DICTIONARY_BYTES: usize = 1 << 20;
/// Two of Snappy's blocks. A page is compressed while it is still in the cache.
const PAGE_BYTES: usize = 128 << 10;
const PAGE_ROWS: usize = 64 << 10;
const UNSEEN: u16 = u16::MAX;

pub(super) struct Column {
    physical: Physical,
    dictionary: Dictionary,
    is_coded: bool,
    /// A sample needs a repeat in this many values.
    rare_repeats: usize,
    /// The open page: its rows, and those that are not null as either codes or plain values.
    validity: NullBufferBuilder,
    codes: Vec<u16>,
    values: Vec<u8>,
    bounds: Bounds,
    nulls: usize,
    string_bytes: usize,
    chunk: Chunk,
}

/// What the columns of an encoder use in turn.
pub(super) struct Scratch {
    pub(super) compressor: Compressor,
    /// The chunk's code for each key of a dictionary array.
    translation: Vec<u16>,
    /// The rows of a step that are not null.
    rows: Vec<usize>,
}

impl Scratch {
    pub(super) fn new(compressor: Compressor) -> Self {
        Self { compressor, translation: Vec::new(), rows: Vec::new() }
    }
}

impl Column {
    /// Its chunks will have about `rows` rows. A dictionary of over half as many values gains little.
    pub(super) fn new(physical: Physical, rows: usize) -> Self {
        Self {
            physical,
            dictionary: Dictionary::default(),
            is_coded: true,
            rare_repeats: (rows / STEP_ROWS).clamp(FREQUENT_REPEATS, RARE_REPEATS),
            validity: NullBufferBuilder::new(0),
            codes: Vec::new(),
            values: Vec::new(),
            bounds: Bounds::default(),
            nulls: 0,
            string_bytes: 0,
            chunk: Chunk::default(),
        }
    }

    /// What the chunk takes so far. It does not depend on what the buffers held before.
    pub(super) fn bytes(&self) -> usize {
        self.dictionary.bytes() + 2 * self.codes.len() + self.values.len() + self.chunk.pages.len()
    }

    pub(super) fn capacity_bytes(&self) -> usize {
        let page = 2 * self.codes.capacity() + self.values.capacity();
        self.dictionary.capacity_bytes() + page + self.chunk.pages.capacity()
    }

    pub(super) fn write(&mut self, column: &ArrayRef, scratch: &mut Scratch) -> Result<()> {
        let Some(width) = self.physical.width() else { return self.write_strings(column, scratch) };
        let mut column = plain(column)?;
        if column.data_type().primitive_width() != Some(width) {
            column = arrow_cast::cast(&column, &DataType::Int32)?;
        }
        let data = column.to_data();
        let bytes = &data.buffers()[0][data.offset() * width..];
        self.in_steps(column.len(), column.nulls(), scratch, &mut |this, step, rows, _| match width
        {
            4 => this.push_numbers::<4>(bytes.as_chunks().0, step, rows),
            _ => this.push_numbers::<8>(bytes.as_chunks().0, step, rows),
        })
    }

    fn push_numbers<const WIDTH: usize>(
        &mut self,
        numbers: &[[u8; WIDTH]],
        step: Range<usize>,
        rows: Option<&[usize]>,
    ) {
        let Self { dictionary, codes, values, .. } = self;
        match (self.is_coded, rows) {
            (true, None) => {
                codes.extend(numbers[step].iter().map(|it| dictionary.code_of_number(it)))
            }
            (true, Some(rows)) => {
                codes.extend(rows.iter().map(|&row| dictionary.code_of_number(&numbers[row])));
            }
            (false, None) => values.extend_from_slice(numbers[step].as_flattened()),
            (false, Some(rows)) => rows.iter().for_each(|&row| values.extend(numbers[row])),
        }
    }

    fn write_strings(&mut self, column: &ArrayRef, scratch: &mut Scratch) -> Result<()> {
        let coded = column.as_dictionary_opt::<Int32Type>();
        let (keys, source) =
            (coded.map(|it| &**it.keys().values()), coded.map_or(column, |it| it.values()));
        let (offsets, data) = strings(source).unwrap_or_default();
        // Translating pays only if keys repeat.
        let translated = if source.len() < column.len() { source.len() } else { 0 };
        scratch.translation.clear();
        scratch.translation.resize(translated, UNSEEN);
        let nulls = column.logical_nulls();
        self.in_steps(
            column.len(),
            nulls.as_ref(),
            scratch,
            &mut |this, step, rows, translation| {
                let (mut string_bytes, first) = (0, step.start);
                for at in 0..rows.map_or(step.len(), <[_]>::len) {
                    let row = rows.map_or(first + at, |rows| rows[at]);
                    let key = keys.map_or(row, |keys| keys[row] as usize);
                    let value = &data[offsets[key] as usize..offsets[key + 1] as usize];
                    string_bytes += value.len();
                    if !this.is_coded {
                        this.values.extend((value.len() as u32).to_le_bytes());
                        this.values.extend_from_slice(value);
                    } else if let Some(code) = translation.get_mut(key) {
                        if *code == UNSEEN {
                            *code = this.dictionary.code_of_string(value);
                        }
                        this.codes.push(*code);
                    } else {
                        this.codes.push(this.dictionary.code_of_string(value));
                    }
                }
                this.string_bytes += string_bytes;
            },
        )
    }

    /// Has `push` add the values of each step: all its rows, or the listed ones.
    fn in_steps(
        &mut self,
        len: usize,
        nulls: Option<&NullBuffer>,
        Scratch { compressor, translation, rows }: &mut Scratch,
        push: &mut Push,
    ) -> Result<()> {
        for start in (0..len).step_by(STEP_ROWS) {
            let step = start..len.min(start + STEP_ROWS);
            match nulls.map(|it| it.slice(start, step.len())).filter(|it| it.null_count() > 0) {
                Some(nulls) => {
                    self.nulls += nulls.null_count();
                    self.validity.append_buffer(&nulls);
                    rows.clear();
                    rows.extend(nulls.valid_indices().map(|row| start + row));
                    push(self, step, Some(rows), translation);
                }
                None => {
                    self.validity.append_n_non_nulls(step.len());
                    push(self, step, None, translation);
                }
            }
            if self.is_coded {
                self.review_dictionary(compressor)?;
            }
            if self.values.len() >= PAGE_BYTES || self.validity.len() >= PAGE_ROWS {
                self.end_page(compressor)?;
            }
        }
        Ok(())
    }

    fn review_dictionary(&mut self, compressor: &mut Compressor) -> Result<()> {
        let (seen, distinct) = (self.codes.len(), self.dictionary.len());
        let is_full =
            distinct >= DICTIONARY_VALUES || self.dictionary.plain.len() >= DICTIONARY_BYTES;
        if is_full
            || seen >= STEP_ROWS
                && seen.saturating_sub(distinct) < seen / self.rare_repeats
                && self.chunk.pages.is_empty()
        {
            self.drop_dictionary_unless_it_pays();
            if self.is_coded {
                self.end_page(compressor)?;
                self.is_coded = false;
            }
        }
        Ok(())
    }

    fn drop_dictionary_unless_it_pays(&mut self) {
        if !self.is_coded || !self.chunk.pages.is_empty() {
            return;
        }
        // A code takes at most two bytes.
        let plain_bytes = self.physical.width().unwrap_or(4) * self.codes.len() + self.string_bytes;
        if plain_bytes <= self.dictionary.plain.len() + 2 * self.codes.len() {
            for code in self.codes.drain(..) {
                self.values.extend_from_slice(self.dictionary.get(code));
            }
            self.dictionary.clear();
            self.is_coded = false;
        }
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<()> {
        let rows = self.validity.len();
        if rows == 0 {
            return Ok(());
        }
        page::write_levels(self.validity.as_slice(), rows, &mut compressor.body);
        self.validity = NullBufferBuilder::new(0);
        let kind = if self.is_coded {
            page::write_codes(&self.codes, self.dictionary.len(), &mut compressor.body);
            self.codes.clear();
            Kind::Coded
        } else {
            self.bounds.update(self.physical, &self.values);
            compressor.body.append(&mut self.values);
            Kind::Plain
        };
        self.chunk.uncompressed_bytes +=
            compressor.write_page(kind, rows, &mut self.chunk.pages)?;
        self.chunk.page_counts[kind as usize] += 1;
        self.chunk.values += rows;
        Ok(())
    }

    /// Gives the chunk, and is then ready for the next.
    pub(super) fn finish(&mut self, compressor: &mut Compressor) -> Result<Chunk> {
        self.drop_dictionary_unless_it_pays();
        self.end_page(compressor)?;
        let mut chunk = std::mem::take(&mut self.chunk);
        chunk.encodings = vec![page::PLAIN, page::RLE];
        if chunk.page_counts[Kind::Coded as usize] > 0 {
            let Self { dictionary, bounds, physical, .. } = self;
            bounds.update(*physical, &dictionary.plain);
            compressor.body.extend_from_slice(&dictionary.plain);
            chunk.uncompressed_bytes +=
                compressor.write_page(Kind::Dictionary, dictionary.len(), &mut chunk.dictionary)?;
            chunk.page_counts[Kind::Dictionary as usize] = 1;
            chunk.encodings.push(page::RLE_DICTIONARY);
        }
        chunk.statistics = std::mem::take(&mut self.bounds).finish(self.physical, self.nulls);
        chunk.string_bytes = (self.physical == Physical::Strings).then_some(self.string_bytes);
        self.dictionary.clear();
        (self.is_coded, self.nulls, self.string_bytes) = (true, 0, 0);
        Ok(chunk)
    }

    /// Takes back the buffer of a chunk that has been written.
    pub(super) fn recycle(&mut self, chunk: Chunk) {
        self.chunk.pages = chunk.pages;
        self.chunk.pages.clear();
    }
}

type Push<'a> = dyn FnMut(&mut Column, Range<usize>, Option<&[usize]>, &mut [u16]) + 'a;
