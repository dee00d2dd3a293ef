//! Ids for keys of several columns, whose values are packed into words.
//!
//! A column that does not fit in a word is packed as its id in a table of its own. The bits that
//! mark nulls come last, so that a row without nulls need not keep a word for them.
//!
//! Most wide columns hold small numbers. While they all fit, a row is squeezed into one word, in which
//! each field has as many bits as its values have needed. Few combinations are then indexed directly.

use arrow_array::{Array, ArrayRef, Int32Array};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::strings::{Spans, Strings};
use super::words::Words;
use super::{KeyTable, Memo, from_words, mark_nulls, to_words, word_bits};
use crate::kernel::rows::layout::look_up;
use crate::types::{Result, plain};

/// No squeezed row is this, since the top bit is not shared out.
const MISFIT: u64 = u64::MAX;
/// Values that each come this often on average are given as a dictionary.
const REPEATS: usize = 4;

pub(super) struct Packed {
    fields: Vec<Field>,
    /// Words in a row.
    width: usize,
    /// The bits of each field in a squeezed row, while rows are.
    shares: Option<Vec<Place>>,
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
        rows.map(move |row| place.of(row[place.word]))
    }
}

/// What one field has in each row.
struct Values {
    words: ScalarBuffer<u64>,
    mask: u64,
    nulls: Option<NullBuffer>,
}

impl Values {
    fn of_column(column: &ArrayRef, place: Place) -> Result<Self> {
        let column = plain(column)?;
        Ok(Self { words: to_words(&column), mask: place.mask, nulls: column.logical_nulls() })
    }

    fn of_ids(ids: &[u32]) -> Self {
        Self { words: ids.iter().map(|&id| u64::from(id)).collect(), mask: u64::MAX, nulls: None }
    }

    /// What a share holds: 0 for null, and else one more than the value.
    fn codes(&self) -> Vec<u64> {
        let codes = self.words.iter().map(|word| (word & self.mask).saturating_add(1));
        let mut codes = Vec::from_iter(codes);
        mark_nulls(self.nulls.as_ref(), 0, &mut codes);
        codes
    }
}

impl Place {
    fn of(self, word: u64) -> u64 {
        word >> self.shift & self.mask
    }
}

/// Puts `codes` in their `share` of `words`, or makes [`MISFIT`] of those whose code is too large.
fn squeeze(codes: &[u64], share: Place, words: &mut [u64]) {
    for (word, &code) in words.iter_mut().zip(codes) {
        *word |= if code & !share.mask == 0 { code << share.shift } else { MISFIT };
    }
}

impl Field {
    /// The places of its value and its null mark.
    fn places(&self) -> (Place, Option<Place>) {
        match *self {
            Self::Inline { value, null, .. } => (value, Some(null)),
            Self::Numbered { id, .. } => (id, None),
        }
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
        Ok(Self {
            fields,
            width: taken.len(),
            shares: Some(vec![Place { word: 0, shift: 0, mask: 0 }; types.len()]),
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

    pub(super) fn reserve(&mut self, keys: usize) {
        if self.wide.len() > 0 { self.wide.reserve(keys) } else { self.narrow.reserve(keys) }
    }

    pub(super) fn insert(
        &mut self,
        columns: &[ArrayRef],
        memo: &mut Memo,
        ids: &mut [u32],
    ) -> Result<()> {
        memo.columns.resize_with(columns.len(), Memo::default);
        let fields = self.fields.iter_mut().zip(columns).zip(&mut memo.columns);
        let values = fields.map(|((field, column), memo)| match field {
            Field::Inline { value, .. } => Values::of_column(column, *value),
            Field::Numbered { table, .. } => {
                table.insert(std::slice::from_ref(column), memo, ids).map(|()| Values::of_ids(ids))
            }
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let mut words = self.squeezed(&values, ids.len());
        if words.as_ref().is_some_and(|words| words.contains(&MISFIT)) {
            self.make_room(&values);
            words = self.squeezed(&values, ids.len());
        }
        match (words, self.width) {
            (Some(words), _) => self.narrow.insert(&words, None, ids),
            (None, _) => self.insert_rows(&self.packed(&values, ids.len()), ids),
        }
        Ok(())
    }

    fn insert_rows(&mut self, rows: &Rows, ids: &mut [u32]) {
        match self.width {
            1 => self.narrow.insert(&rows.words, None, ids),
            _ => self.wide.insert(rows, ids),
        }
    }

    pub(super) fn find(
        &self,
        columns: &[ArrayRef],
        memo: &mut Memo,
        ids: &mut [u32],
    ) -> Result<()> {
        memo.columns.resize_with(columns.len(), Memo::default);
        let fields = self.fields.iter().zip(columns).zip(&mut memo.columns);
        let values = fields.map(|((field, column), memo)| match field {
            Field::Inline { value, .. } => Values::of_column(column, *value),
            Field::Numbered { table, .. } => {
                table.find(std::slice::from_ref(column), memo, ids).map(|()| Values::of_ids(ids))
            }
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        match (self.squeezed(&values, ids.len()), self.width) {
            (Some(words), _) => self.narrow.find(&words, ids),
            (None, 1) => self.narrow.find(&self.packed(&values, ids.len()).words, ids),
            (None, _) => self.wide.find(&self.packed(&values, ids.len()), 0, ids),
        }
        Ok(())
    }

    fn squeezed(&self, values: &[Values], rows: usize) -> Option<Vec<u64>> {
        let (shares, mut words) = (self.shares.as_ref()?, vec![0; rows]);
        values.iter().zip(shares).for_each(|(it, &share)| squeeze(&it.codes(), share, &mut words));
        Some(words)
    }

    fn packed(&self, values: &[Values], count: usize) -> Rows {
        let mut rows = Rows::new(count, self.width);
        for (field, Values { words, nulls, .. }) in self.fields.iter().zip(values) {
            let (value, null) = field.places();
            rows.set(value, words.iter().copied());
            let Some((null, nulls)) = null.zip(nulls.as_ref()) else { continue };
            for row in (!nulls.inner()).set_indices() {
                let row = &mut rows.words[row * self.width..];
                row[value.word] &= !(value.mask << value.shift);
                row[null.word] |= 1 << null.shift;
            }
        }
        rows
    }

    /// Widens the shares for `values` or, if a word is too short, stops squeezing. Keys keep their ids.
    #[cold]
    fn make_room(&mut self, values: &[Values]) {
        let (old, mut taken) = (self.shares.clone().unwrap_or_default(), 0);
        let new = Vec::from_iter(values.iter().zip(&old).map(|(values, share)| {
            let all = values.codes().iter().fold(share.mask, |all, code| all | code);
            let mask = u64::MAX.checked_shr(all.leading_zeros()).unwrap_or(0);
            taken += mask.count_ones();
            Place { word: 0, shift: taken - mask.count_ones(), mask }
        }));
        let mut ids = Vec::from_iter(0..self.narrow.len() as u32);
        if taken >= u64::BITS {
            let rows = self.rows(&ids);
            (self.shares, self.narrow) = (None, Words::new(0));
            return self.insert_rows(&rows, &mut ids);
        }
        let moved =
            |key| old.iter().zip(&new).map(|(old, new)| old.of(key) << new.shift).sum::<u64>();
        let words = Vec::from_iter(ids.iter().map(|&id| moved(self.narrow.key(id))));
        (self.shares, self.narrow) = (Some(new), Words::new(0));
        self.narrow.insert(&words, None, &mut ids);
    }

    fn rows(&self, ids: &[u32]) -> Rows {
        let mut rows = Rows::new(ids.len(), self.width);
        if let Some(shares) = &self.shares {
            for (field, share) in self.fields.iter().zip(shares) {
                let (value, null) = field.places();
                let codes = || ids.iter().map(|&id| share.of(self.narrow.key(id)));
                rows.set(value, codes().map(|code| code.saturating_sub(1)));
                if let Some(null) = null.filter(|_| codes().any(|code| code == 0)) {
                    rows.set(null, codes().map(|code| u64::from(code == 0)));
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
                let has_nulls = rows.get(*null).any(|bit| bit != 0);
                let nulls = has_nulls.then(|| rows.get(*null).map(|bit| bit == 0).collect());
                from_words(data_type, rows.get(*value).collect(), nulls)
            }
            Field::Numbered { table, id } if REPEATS * table.len() <= ids.len() => {
                let codes = Int32Array::from_iter_values(rows.get(*id).map(|id| id as i32));
                look_up(&table.columns(0..table.len())?[0], &codes)
            }
            Field::Numbered { table, id } => {
                Ok(table.take(&Vec::from_iter(rows.get(*id).map(|id| id as u32)))?.swap_remove(0))
            }
        });
        columns.collect()
    }
}
