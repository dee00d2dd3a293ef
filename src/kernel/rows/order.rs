//! The order of rows by several keys.
//!
//! A key becomes either one unsigned word a row or a string of bytes, so that few loops serve every type.

mod digits;
mod radix;
mod words;

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};

use self::words::Words;
use super::pack::row_format;
use crate::types::pile::as_bytes;
use crate::types::{Batch, Result, plain};

/// NaN and then nulls come last in either direction, unless `nulls_first` puts nulls and then NaN first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SortKey {
    pub(crate) column: usize,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// The keys of a batch, ready to compare.
pub(crate) struct Ranking {
    keys: Vec<Key>,
    rows: usize,
}

#[derive(Clone)]
struct Key {
    how: SortKey,
    nulls: Option<NullBuffer>,
    values: Values,
}

#[derive(Clone)]
enum Values {
    Words(Words),
    Text(Text),
}

#[derive(Clone)]
struct Text {
    values: BinaryArray,
    codes: Option<ScalarBuffer<i32>>,
}

impl Text {
    fn get(&self, row: usize) -> &[u8] {
        self.values.value(self.codes.as_ref().map_or(row, |codes| codes[row] as usize))
    }
}

impl Ranking {
    /// What a ranking and its [`order`](Self::order) take for a row, beside the row.
    pub(crate) fn row_bytes(keys: usize) -> usize {
        radix::ROW_BYTES + keys * size_of::<u64>()
    }

    pub(crate) fn new(batch: &Batch, keys: &[SortKey]) -> Result<Self> {
        let keys = keys.iter().map(|&how| Key::new(&batch.columns[how.column], how));
        Ok(Self { keys: keys.collect::<Result<_>>()?, rows: batch.rows })
    }

    /// The rows from first to last. Ties keep their order.
    pub(crate) fn order(&self) -> Result<Vec<u32>> {
        radix::order(&self.keys.iter().map(Key::ranked).collect::<Result<Vec<_>>>()?, self.rows)
    }

    /// `other` has the same keys, of the same types.
    pub(crate) fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let mut keys = self.keys.iter().zip(&other.keys).map(|(a, b)| a.compare(row, b, other_row));
        keys.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The rows that come strictly before the first row of `bound`.
    pub(crate) fn before(&self, bound: &Self) -> Vec<u32> {
        let is_before = |row: &u32| self.compare(*row as usize, bound, 0).is_lt();
        let rows = 0..self.rows as u32;
        if let (Some(key), Some(bound)) = (self.keys.first(), bound.keys.first())
            && let (Values::Words(words), Values::Words(last)) = (&key.values, &bound.values)
            && bound.nulls.is_none()
            && (key.nulls.is_none() || !key.how.nulls_first)
        {
            let last = last.get(0);
            return rows
                .filter(|&row| words.get(row as usize) <= last && is_before(&row))
                .collect();
        }
        rows.filter(is_before).collect()
    }
}

impl Key {
    fn new(column: &ArrayRef, how: SortKey) -> Result<Self> {
        let nulls = column.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(coded) = column.as_dictionary_opt::<Int32Type>()
            && let Some(values) = as_bytes(coded.values())
        {
            let codes = Some(coded.keys().values().clone());
            return Ok(Self { how, nulls, values: Values::Text(Text { values, codes }) });
        }
        let column = plain(column)?;
        let values = match (Words::new(&column, how), as_bytes(&column)) {
            (Some(words), _) => Values::Words(words),
            (_, Some(values)) => Values::Text(Text { values, codes: None }),
            _ => {
                let rows = row_format(column.data_type())?.convert_columns(&[column])?;
                Values::Text(Text { values: rows.try_into_binary()?, codes: None })
            }
        };
        Ok(Self { how, nulls, values })
    }

    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let reverse_if = |order: Ordering, reverse| if reverse { order.reverse() } else { order };
        match ((self.is_null(row), other.is_null(other_row)), &self.values, &other.values) {
            ((false, false), Values::Words(a), Values::Words(b)) => {
                a.get(row).cmp(&b.get(other_row))
            }
            ((false, false), Values::Text(a), Values::Text(b)) => {
                reverse_if(a.get(row).cmp(b.get(other_row)), self.how.descending)
            }
            ((a, b), ..) => reverse_if(a.cmp(&b), self.how.nulls_first),
        }
    }

    /// The same order within this batch, by words if its dictionary is smaller than its rows.
    fn ranked(&self) -> Result<Self> {
        let Values::Text(Text { values, codes: Some(codes) }) = &self.values else {
            return Ok(self.clone());
        };
        if values.len() > codes.len() {
            return Ok(self.clone());
        }
        let entries = Values::Text(Text { values: values.clone(), codes: None });
        let order = radix::order(&[Self { nulls: None, values: entries, ..*self }], values.len())?;
        let mut ranks = vec![0; values.len()];
        let runs = order.chunk_by(|&a, &b| values.value(a as usize) == values.value(b as usize));
        for (rank, equal) in runs.enumerate() {
            equal.iter().for_each(|&entry| ranks[entry as usize] = rank as u64);
        }
        let words = codes.iter().map(|&code| ranks.get(code as usize).copied().unwrap_or(0));
        let values = Values::Words(Words::ascending(words.collect()));
        Ok(Self { how: self.how, nulls: self.nulls.clone(), values })
    }
}
