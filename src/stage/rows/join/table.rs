//! One side of a join in memory, with the rows of each of its keys.
//!
//! A large table is built in shards, by the hashes of its keys. Keys are numbered shard by shard.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::Plan;
use crate::kernel::rows::keys::{KeyTable, Memo, shard_rows, word_bits};
use crate::kernel::rows::pack::{concat, take};
use crate::kernel::rows::scatter::scatter;
use crate::store::Extent;
use crate::types::pile::{batch_bytes, longest_row};
use crate::types::{Batch, Result};

/// The most that a key of one word takes in a [`KeyTable`], which may be a quarter full.
const WORD_KEY_BYTES: usize = 80;
/// The same for any other key, beside its bytes, while the table grows.
const TEXT_KEY_BYTES: usize = 160;
/// A word among the columns of a key, in a vector that doubles.
const PACKED_WORD_BYTES: usize = 24;
/// A row's key, its number and its place among the rows of that key, and the key's start and mark.
const ROW_BYTES: usize = 28;

/// If this many rows have nearly as many keys, room is made for a key in every row.
const TELLING_ROWS: usize = 16 << 10;

/// The most that a table of `extent` takes while it is built. `key_bytes` of the extent are keys.
pub(super) fn peak_bytes(types: &[DataType], extent: Extent, key_bytes: usize) -> usize {
    let is_word = |it: &DataType| word_bits(it).is_some();
    let packed = |it| if is_word(it) { PACKED_WORD_BYTES } else { TEXT_KEY_BYTES };
    let key = match types {
        [] => 0,
        [only] if is_word(only) => WORD_KEY_BYTES,
        [_] => TEXT_KEY_BYTES,
        _ => TEXT_KEY_BYTES + types.iter().map(packed).sum::<usize>(),
    };
    let spelt = if types.iter().all(is_word) { 0 } else { 3 * key_bytes };
    // The values are there twice while they are joined, and their block may be a quarter larger.
    9 * extent.bytes / 4 + spelt + extent.rows * (key + ROW_BYTES)
}

/// The keys of some rows, as they are added.
pub(super) struct Shard {
    keys: KeyTable,
    memo: Memo,
    /// How many rows it will have.
    count: usize,
    /// The key of each row.
    ids: Vec<u32>,
    /// The number of each row in the table, or none if the shard has all rows.
    pub(super) rows: Vec<u32>,
}

/// A finished shard. See [`Table`] for the lists.
pub(super) struct Index {
    keys: KeyTable,
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Shard {
    pub(super) fn new(types: &[DataType], shards: usize, rows: usize) -> Result<Self> {
        let (keys, ids) = (KeyTable::for_shard(types, shards)?, Vec::with_capacity(rows));
        Ok(Self { keys, memo: Memo::default(), count: rows, ids, rows: Vec::new() })
    }

    pub(super) fn add(&mut self, keys: &Batch) -> Result<()> {
        let start = self.ids.len();
        self.ids.resize(start + keys.rows, 0);
        let trial = TELLING_ROWS.saturating_sub(start).min(keys.rows);
        let (first, rest) = self.ids[start..].split_at_mut(trial);
        if trial > 0 {
            self.keys.insert(&keys.slice(0, trial).columns, &mut self.memo, first)?;
            if start + trial == TELLING_ROWS && self.keys.len() > TELLING_ROWS - TELLING_ROWS / 256
            {
                self.keys.reserve(self.count);
            }
        }
        self.keys.insert(&keys.slice(trial, rest.len()).columns, &mut self.memo, rest)
    }

    pub(super) fn finish(self) -> Index {
        let Self { keys, ids, rows, .. } = self;
        if keys.len() == ids.len() {
            return Index { keys, starts: Vec::new(), rows };
        }
        let (mut order, starts) = scatter(&ids, keys.len());
        if !rows.is_empty() {
            order.iter_mut().for_each(|at| *at = rows[*at as usize]);
        }
        Index { keys, starts: starts.iter().map(|&at| at as u32).collect(), rows: order }
    }
}

pub(super) struct Table {
    /// Which side it is.
    pub(super) side: usize,
    /// The side's outputs, with no dictionary. There is no column if there is no row.
    pub(super) values: Batch,
    /// The mean size of a row of `values`.
    pub(super) row_bytes: usize,
    pub(super) longest_row: Option<usize>,
    /// Each with the number of its first key.
    shards: Vec<(KeyTable, u32)>,
    /// Where each key's rows start in `rows`, and then the end. Empty if each key has one row.
    starts: Vec<u32>,
    /// Empty if they are in order.
    rows: Vec<u32>,
}

impl Table {
    pub(super) fn new(side: usize, values: Batch, indexes: Vec<Index>) -> Self {
        let is_unique = indexes.iter().all(|index| index.starts.is_empty());
        let (mut shards, mut starts, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_key = 0;
        for index in indexes {
            let (keys, first_row) = (index.keys.len(), rows.len() as u32);
            if !is_unique {
                let start = |key| index.starts.get(key).map_or(key as u32, |&start| start);
                starts.extend((0..keys).map(|key| first_row + start(key)));
            }
            rows.extend(index.rows);
            shards.push((index.keys, first_key));
            first_key += keys as u32;
        }
        starts.extend((!is_unique).then_some(rows.len() as u32));
        let row_bytes = batch_bytes(&values).div_ceil(values.rows.max(1));
        Self { side, longest_row: longest_row(&values), values, row_bytes, shards, starts, rows }
    }

    /// A table of stored rows, built on this thread.
    pub(super) fn of(plan: &Arc<Plan>, side: usize, batches: Vec<Batch>) -> Result<Self> {
        let stored = &plan.sides[side];
        let mut shard = Shard::new(&plan.types, 1, batches.iter().map(|it| it.rows).sum())?;
        let values = batches.into_iter().map(|batch| {
            shard.add(&stored.keys.of(&batch)?)?;
            batch.project(&stored.outputs).plain()
        });
        let values = concat(values.collect::<Result<_>>()?)?;
        Ok(Self::new(side, values, vec![shard.finish()]))
    }

    /// How many keys it has.
    pub(super) fn keys(&self) -> usize {
        self.shards.iter().map(|(keys, _)| keys.len()).sum()
    }

    pub(super) fn is_unique(&self) -> bool {
        self.starts.is_empty()
    }

    /// Where the rows of a key are, for [`row`](Self::row).
    pub(super) fn places(&self, key: u32) -> Range<u32> {
        match self.starts.get(key as usize..key as usize + 2) {
            Some(&[start, end]) => start..end,
            _ => key..key + 1,
        }
    }

    pub(super) fn row(&self, place: u32) -> u32 {
        self.rows.get(place as usize).map_or(place, |&row| row)
    }

    /// The number of each row's key, as [`KeyTable::find`]. `memos` serve this table only.
    pub(super) fn find(&self, keys: &Batch, memos: &mut Vec<Memo>) -> Result<Vec<u32>> {
        memos.resize_with(self.shards.len(), Memo::default);
        let mut ids = vec![0; keys.rows];
        match &self.shards[..] {
            [(only, _)] => only.find(&keys.columns, &mut memos[0], &mut ids)?,
            _ => self.find_in_shards(keys, memos, &mut ids)?,
        }
        Ok(ids)
    }

    fn find_in_shards(&self, keys: &Batch, memos: &mut [Memo], ids: &mut [u32]) -> Result<()> {
        let count = self.shards.len();
        let (order, starts) = scatter(&shard_rows(&keys.columns, keys.rows, count)?, count);
        let (sorted, mut found) = (take(keys, order.clone())?, Vec::new());
        for (((table, first), memo), at) in self.shards.iter().zip(memos).zip(starts.windows(2)) {
            found.resize(at[1] - at[0], 0);
            let keys: Vec<ArrayRef> = sorted.slice(at[0], found.len()).columns;
            table.find(&keys, memo, &mut found)?;
            for (&row, id) in order[at[0]..].iter().zip(&found) {
                ids[row as usize] = id.saturating_add(*first);
            }
        }
        Ok(())
    }
}
