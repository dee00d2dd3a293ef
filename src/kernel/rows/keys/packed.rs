//! Ids for keys of several columns, whose values are packed into words.
//!
//! A column that does not fit in a word is packed as its id in a table of its own. The bits that
//! mark nulls come last, so that a row without nulls need not keep a word for them.
//!
//! Most wide columns hold small numbers. While all do, a row is squeezed into one word, with an equal
//! share of bits for each field.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::strings::{Spans, Strings};
use super::words::Words;
use super::{KeyTable, Memo, from_words, to_words, word_bits};
use crate::types::{Result, plain};

/// More fields would get too few bits each to be worth trying.
const MOST_SQUEEZED: usize = 6;
/// No squeezed row is this, since the top bit is not shared out.
const MISFIT: u64 = u64::MAX;

pub(super) struct Packed {
    fields: Vec<Field>,
    /// Words in a row.
    width: usize,
    is_squeezed: bool,
    /// Used if a row is one word, or is squeezed into one.
    narrow: Words,
    wide: Strings,
}

enum Field {
    Inline { data_type: DataType, value: Place, null: Place },
    Numbered { table: KeyTable, id: Place },
}

/// Some bits of one word of a row.
#[derive(Clone, Copy)]
struct Place {
    word: usize,
    shift: u32,
    mask: u64,
}

struct Rows {
    words: Vec<u64>,
    width: usize,
}

impl Spans for Rows {
    #[inline(always)]
    fn span(&self, row: usize) -> (&[u8], usize) {
        let words = &self.words[row * self.width..];
        let has_last = self.width <= 2 || words[self.width - 1] != 0;
        (bytemuck::cast_slice(words), 8 * (self.width - 1 + usize::from(has_last)))
    }
}

impl Rows {
    fn new(rows: usize, width: usize) -> Self {
        Self { words: vec![0; rows * width], width }
    }

    fn set(&mut self, place: Place, values: impl Iterator<Item = u64>) {
        for (row, value) in self.words.chunks_exact_mut(self.width).zip(values) {
            row[place.word] |= (value & place.mask) << place.shift;
        }
    }

    fn get(&self, place: Place) -> impl Iterator<Item = u64> {
        let rows = self.words.chunks_exact(self.width);
        rows.map(move |row| row[place.word] >> place.shift & place.mask)
    }

    fn set_column(&mut self, column: &ArrayRef, value: Place, null: Place) -> Result<()> {
        let column = plain(column)?;
        self.set(value, to_words(&column).iter().copied());
        if let Some(nulls) = column.logical_nulls() {
            for row in (!nulls.inner()).set_indices() {
                let row = &mut self.words[row * self.width..];
                row[value.word] &= !(value.mask << value.shift);
                row[null.word] |= 1 << null.shift;
            }
        }
        Ok(())
    }
}

impl Packed {
    pub(super) fn new(types: &[DataType]) -> Result<Self> {
        // The bits taken in each word.
        let mut taken = vec![0];
        let mut place = |bits: u32| {
            let word = taken.iter().position(|used| used + bits <= 64).unwrap_or_else(|| {
                taken.push(0);
                taken.len() - 1
            });
            taken[word] += bits;
            Place { word, shift: taken[word] - bits, mask: u64::MAX >> (64 - bits) }
        };
        let values = Vec::from_iter(types.iter().map(|it| place(word_bits(it).unwrap_or(32))));
        let fields = types.iter().zip(values).map(|(data_type, value)| {
            Ok(match word_bits(data_type) {
                Some(_) => Field::Inline { data_type: data_type.clone(), value, null: place(1) },
                None => {
                    let table = KeyTable::new(std::slice::from_ref(data_type))?;
                    Field::Numbered { table, id: value }
                }
            })
        });
        let fields = fields.collect::<Result<_>>()?;
        let is_squeezed = taken.len() > 1 && types.len() <= MOST_SQUEEZED;
        Ok(Self {
            fields,
            width: taken.len(),
            is_squeezed,
            narrow: Words::new(0),
            wide: Strings::default(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.narrow.len() + self.wide.len()
    }

    pub(super) fn bytes(&self) -> usize {
        let tables = self.fields.iter().map(|field| match field {
            Field::Inline { .. } => 0,
            Field::Numbered { table, .. } => table.bytes(),
        });
        self.narrow.bytes() + self.wide.bytes() + tables.sum::<usize>()
    }

    pub(super) fn insert(
        &mut self,
        columns: &[ArrayRef],
        memo: &mut Memo,
        ids: &mut [u32],
    ) -> Result<()> {
        let mut rows = Rows::new(ids.len(), self.width);
        memo.columns.resize_with(columns.len(), Memo::default);
        for ((field, column), memo) in self.fields.iter_mut().zip(columns).zip(&mut memo.columns) {
            match field {
                Field::Inline { value, null, .. } => rows.set_column(column, *value, *null)?,
                Field::Numbered { table, id } => {
                    table.insert(std::slice::from_ref(column), memo, ids)?;
                    rows.set(*id, ids.iter().map(|&id| id.into()));
                }
            }
        }
        if self.is_squeezed {
            let words = self.squeeze(&rows);
            if !words.contains(&MISFIT) {
                self.narrow.insert(&words, None, ids);
                return Ok(());
            }
            self.widen();
        }
        match self.width {
            1 => self.narrow.insert(&rows.words, None, ids),
            _ => self.wide.insert(&rows, ids),
        }
        Ok(())
    }

    pub(super) fn find(
        &self,
        columns: &[ArrayRef],
        memo: &mut Memo,
        ids: &mut [u32],
    ) -> Result<()> {
        let mut rows = Rows::new(ids.len(), self.width);
        memo.columns.resize_with(columns.len(), Memo::default);
        for ((field, column), memo) in self.fields.iter().zip(columns).zip(&mut memo.columns) {
            match field {
                Field::Inline { value, null, .. } => rows.set_column(column, *value, *null)?,
                Field::Numbered { table, id } => {
                    table.find(std::slice::from_ref(column), memo, ids)?;
                    rows.set(*id, ids.iter().map(|&id| id.into()));
                }
            }
        }
        match self.width {
            _ if self.is_squeezed => self.narrow.find(&self.squeeze(&rows), ids),
            1 => self.narrow.find(&rows.words, ids),
            _ => self.wide.find(&rows, 0, ids),
        }
        Ok(())
    }

    /// The places of each field's value and null mark, and the place of its share of a squeezed row.
    fn shares(&self) -> impl Iterator<Item = (Place, Option<Place>, Place)> {
        let bits = (u64::BITS - 1) / self.fields.len() as u32;
        (0..).zip(&self.fields).map(move |(at, field)| {
            let share = Place { word: 0, shift: at * bits, mask: (1 << bits) - 1 };
            match *field {
                Field::Inline { value, null, .. } => (value, Some(null), share),
                Field::Numbered { id, .. } => (id, None, share),
            }
        })
    }

    /// A null has all the bits of its share.
    fn squeeze(&self, rows: &Rows) -> Vec<u64> {
        let mut words = vec![0; rows.words.len() / self.width];
        for (value, null, share) in self.shares() {
            let null = null.unwrap_or(Place { mask: 0, ..value });
            for ((word, value), null) in words.iter_mut().zip(rows.get(value)).zip(rows.get(null)) {
                *word |= if value < share.mask {
                    (value | (null * share.mask)) << share.shift
                } else {
                    MISFIT
                };
            }
        }
        words
    }

    /// Moves the squeezed keys to the wide table, where they get the same ids.
    fn widen(&mut self) {
        let mut ids = Vec::from_iter(0..self.narrow.len() as u32);
        let rows = self.rows(&ids);
        (self.is_squeezed, self.narrow) = (false, Words::new(0));
        self.wide.insert(&rows, &mut ids);
    }

    fn rows(&self, ids: &[u32]) -> Rows {
        let mut rows = Rows::new(ids.len(), self.width);
        if self.is_squeezed {
            for (value, null, share) in self.shares() {
                let codes =
                    || ids.iter().map(|&id| self.narrow.key(id) >> share.shift & share.mask);
                rows.set(value, codes().map(|code| if code == share.mask { 0 } else { code }));
                if let Some(null) = null {
                    rows.set(null, codes().map(|code| u64::from(code == share.mask)));
                }
            }
            return rows;
        }
        for (row, &id) in rows.words.chunks_exact_mut(self.width).zip(ids) {
            if self.width == 1 {
                row[0] = self.narrow.key(id);
            } else {
                let key = self.wide.key(id);
                bytemuck::cast_slice_mut(row)[..key.len()].copy_from_slice(key);
            }
        }
        rows
    }

    pub(super) fn take(&self, ids: &[u32]) -> Result<Vec<ArrayRef>> {
        let rows = self.rows(ids);
        let columns = self.fields.iter().map(|field| match field {
            Field::Inline { data_type, value, null } => {
                let nulls = NullBuffer::from_iter(rows.get(*null).map(|bit| bit == 0));
                let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
                from_words(data_type, rows.get(*value).collect(), nulls)
            }
            Field::Numbered { table, id } => {
                Ok(table.take(&Vec::from_iter(rows.get(*id).map(|id| id as u32)))?.swap_remove(0))
            }
        });
        columns.collect()
    }
}
