//! Rows of key columns, hashed or numbered.
//!
//! Null is a key like any other, all NaN are one key, and so are 0.0 and -0.0. A dictionary and its
//! plain form are the same keys. Keys of different types do not compare: cast them first.

mod hash;
mod packed;
mod spelling;
mod strings;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

pub(crate) use self::hash::{hash_rows, shard_rows};
use self::packed::Packed;
pub(crate) use self::spelling::{Spelling, from_words, to_words, word_bits};
use self::strings::Strings;
use self::words::Words;
use crate::types::{Result, plain};

/// The id of a key that a table does not have.
pub(crate) const ABSENT: u32 = u32::MAX;

/// In a [`Memo`], a dictionary value that has not been looked up, and one that is about to be.
const UNSEEN: u32 = ABSENT - 1;
const QUEUED: u32 = ABSENT - 2;

/// Rows looked up before those that were missed are inserted, while their slots are still in L1.
const STRIP_ROWS: usize = 256;

/// Numbers distinct rows of keys from 0, in the order in which they first come.
pub(crate) struct KeyTable(Kind);

enum Kind {
    Word(DataType, Words),
    Spelt(Spelling, Strings),
    Packed(Box<Packed>),
}

/// The ids of the values of the dictionaries last seen. It serves one table, and either `insert` or `find`.
#[derive(Default)]
pub(crate) struct Memo {
    values: Option<ArrayRef>,
    /// How many rows have referred to `values`.
    rows: usize,
    /// An id a value, then that of null. Empty until enough rows have come to pay for it.
    ids: Vec<u32>,
    columns: Vec<Memo>,
}

impl KeyTable {
    /// With no column, all rows are one key.
    pub(crate) fn new(types: &[DataType]) -> Result<Self> {
        Self::for_shard(types, 1)
    }

    /// A table for only those rows to which [`shard_rows`] gives one and the same of `shards`.
    pub(crate) fn for_shard(types: &[DataType], shards: usize) -> Result<Self> {
        Ok(Self(match types {
            [only] if word_bits(only).is_some() => {
                Kind::Word(only.clone(), Words::new(shards.ilog2()))
            }
            [only] => Kind::Spelt(Spelling::new(only)?, Strings::default()),
            _ => Kind::Packed(Box::new(Packed::new(types)?)),
        }))
    }

    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Kind::Word(_, words) => words.len(),
            Kind::Spelt(_, strings) => strings.len(),
            Kind::Packed(packed) => packed.len(),
        }
    }

    /// What it has allocated. An insertion may double that.
    pub(crate) fn bytes(&self) -> usize {
        match &self.0 {
            Kind::Word(_, words) => words.bytes(),
            Kind::Spelt(_, strings) => strings.bytes(),
            Kind::Packed(packed) => packed.bytes(),
        }
    }

    /// Makes room for `keys` in all, like the two or more that it has.
    pub(crate) fn reserve(&mut self, keys: usize) {
        match &mut self.0 {
            Kind::Word(_, words) => words.reserve(keys),
            Kind::Spelt(_, strings) => strings.reserve(keys),
            Kind::Packed(packed) => packed.reserve(keys),
        }
    }

    /// Gives each row's id in `ids`, which is as long as the columns. There must be under 2^31 keys in all.
    pub(crate) fn insert(
        &mut self,
        columns: &[ArrayRef],
        memo: &mut Memo,
        ids: &mut [u32],
    ) -> Result<()> {
        match &mut self.0 {
            Kind::Word(_, words) => memo.map(&columns[0], ids, &mut |column, ids| {
                words.insert(&to_words(column), column.logical_nulls().as_ref(), ids);
                Ok(())
            }),
            Kind::Spelt(spelling, strings) => memo.map(&columns[0], ids, &mut |column, ids| {
                strings.insert(&spelling.spell(column)?, ids);
                Ok(())
            }),
            Kind::Packed(packed) => packed.insert(columns, memo, ids),
        }
    }

    /// Like [`insert`](Self::insert), but a new key gets [`ABSENT`].
    pub(crate) fn find(
        &self,
        columns: &[ArrayRef],
        memo: &mut Memo,
        ids: &mut [u32],
    ) -> Result<()> {
        match &self.0 {
            Kind::Word(_, words) => memo.map(&columns[0], ids, &mut |column, ids| {
                words.find(&to_words(column), ids);
                mark_nulls(column.logical_nulls().as_ref(), words.null(), ids);
                Ok(())
            }),
            Kind::Spelt(spelling, strings) => memo.map(&columns[0], ids, &mut |column, ids| {
                strings.find(&spelling.spell(column)?, 0, ids);
                mark_nulls(column.logical_nulls().as_ref(), strings.null(), ids);
                Ok(())
            }),
            Kind::Packed(packed) => packed.find(columns, memo, ids),
        }
    }

    /// The keys that have these ids.
    pub(crate) fn columns(&self, ids: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.take(&Vec::from_iter(ids.start as u32..ids.end as u32))
    }

    fn take(&self, ids: &[u32]) -> Result<Vec<ArrayRef>> {
        let nulls = |null| ids.contains(&null).then(|| ids.iter().map(|&id| id != null).collect());
        Ok(match &self.0 {
            Kind::Word(data_type, words) => {
                let keys = ids.iter().map(|&id| words.key(id)).collect();
                vec![from_words(data_type, keys, nulls(words.null()))?]
            }
            Kind::Spelt(spelling, strings) => {
                let key = |&id| (id != strings.null()).then(|| strings.key(id));
                vec![spelling.read(&mut ids.iter().map(key))?]
            }
            Kind::Packed(packed) => packed.take(ids)?,
        })
    }
}

/// Gives the ids of a plain column.
type Lookup<'a> = &'a mut dyn FnMut(&ArrayRef, &mut [u32]) -> Result<()>;

impl Memo {
    fn map(&mut self, column: &ArrayRef, ids: &mut [u32], lookup: Lookup) -> Result<()> {
        let Some(codes) = column.as_dictionary_opt::<Int32Type>() else {
            return lookup(column, ids);
        };
        let values = codes.values();
        if !self.values.as_ref().is_some_and(|known| known.to_data().ptr_eq(&values.to_data())) {
            (self.values, self.rows) = (Some(values.clone()), 0);
            self.ids.clear();
        }
        self.rows += ids.len();
        // Clearing an entry costs about a sixteenth of looking a row up.
        if self.rows < values.len() / 16 {
            return lookup(&plain(column)?, ids);
        }
        self.ids.resize(values.len() + 1, UNSEEN);
        if self.translate(codes, ids) {
            return Ok(());
        }

        // Only values that rows refer to are keys.
        let null = values.len();
        let unseen = codes.keys_iter().map(|code| code.unwrap_or(null)).filter(|&code| {
            let is_new = self.ids[code] == UNSEEN;
            if is_new {
                self.ids[code] = QUEUED;
            }
            is_new
        });
        let unseen = Vec::from_iter(unseen);
        let positions = unseen.iter().map(|&code| (code != null).then_some(code as u32));
        let fresh = arrow_select::take::take(values, &UInt32Array::from_iter(positions), None)?;
        let found = &mut ids[..unseen.len()];
        lookup(&fresh, found)?;
        unseen.iter().zip(found).for_each(|(&code, id)| self.ids[code] = *id);
        self.translate(codes, ids);
        Ok(())
    }

    /// Whether every code had been looked up.
    fn translate(&self, codes: &DictionaryArray<Int32Type>, ids: &mut [u32]) -> bool {
        let known = &self.ids[..];
        let Some(null) = known.len().checked_sub(1) else { return false };
        for (id, &code) in ids.iter_mut().zip(codes.keys().values()) {
            // The code under a null may be anything.
            *id = known[(code as u32 as usize).min(null)];
        }
        mark_nulls(codes.keys().nulls(), known[null], ids);
        !ids.contains(&UNSEEN)
    }
}

/// Sets the entries of null rows to `mark`.
pub(crate) fn mark_nulls<T: Copy>(nulls: Option<&NullBuffer>, mark: T, entries: &mut [T]) {
    if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(|row| entries[row] = mark);
    }
}

/// How many slots an open-addressed table of `keys` gets. Small ones are sparse, since a collision
/// costs a mispredicted branch and their slots cost nothing.
fn slots_for(keys: usize) -> usize {
    least_slots(keys).next_power_of_two()
}

#[inline(always)]
fn has_room(keys: usize, slots: usize) -> bool {
    least_slots(keys) <= slots
}

#[inline(always)]
fn least_slots(keys: usize) -> usize {
    (keys * 8).clamp(8, 512).max(keys * 2)
}
