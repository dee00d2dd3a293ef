//! What rows learn from the earlier rows of their groups, in one pass over them in their order.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::keys::{ABSENT, KeyTable, Memo, from_words, to_words};
use super::layout::{elements, validity};
use crate::types::{Batch, Error, ErrorKind, Result, plain};

/// What a row takes from its group.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "cli"),
    expect(dead_code, reason = "only `eval` shifts and totals groups")
)]
pub(crate) enum Carry {
    /// The number of earlier rows.
    Count,
    /// The value, of a word or less, from so many rows earlier: one or more.
    Earlier(usize),
    /// The total of a column of 64-bit numbers up to this row. Missing values stay, and add nothing.
    Total,
}

/// A column to add, and the one it is made from.
pub(crate) type Lag = (Carry, Option<usize>);

/// A value and whether it is valid.
type Slot = (u64, bool);

pub(crate) struct Sweep {
    keys: Vec<usize>,
    table: KeyTable,
    /// None if only the first rows are sought.
    trails: Option<Vec<Trail>>,
}

pub(crate) enum Swept {
    /// The rows that start a group.
    Firsts(Vec<u32>),
    Added(Vec<ArrayRef>),
}

struct Trail {
    lag: Lag,
    /// How many rows each group has had. With a column, it starts again at the lag.
    counts: Vec<usize>,
    /// By count and then by group, so that short groups take little of a long lag.
    slots: Vec<Vec<Slot>>,
    /// The bits of each group's total, and of what rounding has taken from it.
    totals: Vec<[u64; 2]>,
}

impl Sweep {
    /// `types` are those of the columns at `keys`.
    pub(crate) fn new(keys: &[usize], types: &[DataType], lags: Option<&[Lag]>) -> Result<Self> {
        let trail = |&lag| Trail { lag, counts: Vec::new(), slots: Vec::new(), totals: Vec::new() };
        let trails = lags.map(|lags| lags.iter().map(trail).collect());
        Ok(Self { keys: keys.to_vec(), table: KeyTable::new(types)?, trails })
    }

    /// The most that a group comes to take beside its key.
    pub(crate) fn group_bytes(lags: &[Lag]) -> usize {
        let slots = |carry| match carry {
            Carry::Count => 1,
            Carry::Earlier(rows) => rows.saturating_add(1),
            Carry::Total => 2,
        };
        let each = lags.iter().map(|it| slots(it.0).saturating_mul(size_of::<Slot>()));
        each.fold(0, usize::saturating_add)
    }

    pub(crate) fn groups(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn key_bytes(&self) -> usize {
        self.table.bytes()
    }

    /// The rows of the groups that it has met, and the others.
    pub(crate) fn part(&self, batch: &Batch) -> Result<(Vec<u32>, Vec<u32>)> {
        let mut ids = vec![0; batch.rows];
        self.table.find(&batch.project(&self.keys).columns, &mut Memo::default(), &mut ids)?;
        Ok((0..batch.rows as u32).partition(|&row| ids[row as usize] != ABSENT))
    }

    pub(crate) fn advance(&mut self, batch: &Batch, memo: &mut Memo) -> Result<Swept> {
        let (mut ids, before) = (vec![0; batch.rows], self.groups());
        self.table.insert(&batch.project(&self.keys).columns, memo, &mut ids)?;
        let groups = self.groups();
        if let Some(trails) = &mut self.trails {
            let added = trails.iter_mut().map(|trail| trail.advance(batch, &ids, groups));
            return added.collect::<Result<_>>().map(Swept::Added);
        }
        // Groups are numbered as they come, so the last row written for each is its first.
        let mut firsts = vec![0; groups - before + 1];
        let mut found = 0;
        for (row, &id) in (0..).zip(&ids).take_while(|_| groups > before) {
            firsts[found] = row;
            found += usize::from(id as usize == before + found);
        }
        firsts.pop();
        Ok(Swept::Firsts(firsts))
    }
}

impl Trail {
    fn advance(&mut self, batch: &Batch, ids: &[u32], groups: usize) -> Result<ArrayRef> {
        self.counts.resize(groups, 0);
        match self.lag {
            (Carry::Earlier(lag), Some(at)) => self.earlier(&plain(&batch.columns[at])?, lag, ids),
            (Carry::Total, Some(at)) => self.totals(&plain(&batch.columns[at])?, ids),
            _ => {
                let counts = ids.iter().map(|&id| {
                    self.counts[id as usize] += 1;
                    self.counts[id as usize] as i64 - 1
                });
                Ok(Arc::new(Int64Array::from(Vec::from_iter(counts))))
            }
        }
    }

    fn totals(&mut self, column: &ArrayRef, ids: &[u32]) -> Result<ArrayRef> {
        self.totals.resize(self.counts.len(), [0; 2]);
        let (mut words, valid) = (elements::<u64>(column).to_vec(), validity(column));
        let is_float = column.data_type().is_floating();
        let is_unsigned = column.data_type().is_unsigned_integer();
        for row in valid.set_indices() {
            let ([total, lost], word) = (&mut self.totals[ids[row] as usize], &mut words[row]);
            if !is_float {
                let sum = match is_unsigned {
                    true => total.checked_add(*word),
                    false => (*total as i64).checked_add(*word as i64).map(i64::cast_unsigned),
                };
                let cause = "a cumulative sum overflows 64 bits; cast to a float first";
                *total = sum.ok_or_else(|| Error::new(ErrorKind::Value, cause))?;
                *word = *total;
            } else if !f64::from_bits(*word).is_nan() {
                // Kahan's sum, as in pandas.
                let before = f64::from_bits(*total);
                let term = f64::from_bits(*word) - f64::from_bits(*lost);
                let sum = before + term;
                let error = if sum.is_finite() { (sum - before) - term } else { 0.0 };
                (*total, *lost, *word) = (sum.to_bits(), error.to_bits(), sum.to_bits());
            }
        }
        from_words(column.data_type(), words, column.nulls().cloned())
    }

    fn earlier(&mut self, column: &ArrayRef, lag: usize, ids: &[u32]) -> Result<ArrayRef> {
        let groups = self.counts.len();
        let (mut words, valid) = (bits(column).to_vec(), validity(column));
        let valid = BooleanBuffer::collect_bool(ids.len(), |row| {
            let id = ids[row] as usize;
            let count = self.counts[id];
            self.counts[id] = if count + 1 < lag { count + 1 } else { 0 };
            if count == self.slots.len() {
                self.slots.push(Vec::new());
            }
            let slots = &mut self.slots[count];
            if id >= slots.len() {
                slots.resize(groups, (0, false));
            }
            let (word, is_valid) =
                std::mem::replace(&mut slots[id], (words[row], valid.value(row)));
            words[row] = word;
            is_valid
        });
        from_words(column.data_type(), words, Some(NullBuffer::new(valid)))
    }
}

/// Unlike keys, these keep the sign of a zero.
fn bits(column: &ArrayRef) -> ScalarBuffer<u64> {
    match column.data_type() {
        DataType::Float32 => elements::<u32>(column).iter().map(|&it| u64::from(it)).collect(),
        DataType::Float64 => elements(column),
        _ => to_words(column),
    }
}
