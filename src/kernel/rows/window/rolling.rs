//! Aggregates over a sliding window, in time that does not grow with its length (for a quantile, with
//! its logarithm).
//!
//! Nothing is ever subtracted, so an infinity or a large value leaves no trace once it is out. The
//! table is cut into blocks as long as the window; a window is then the end of one block merged with
//! the start of the next (van Herk's method). Blocks start at multiples of that length, so the bits do
//! not depend on batches or parts.

use std::hint::select_unpredictable;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_cast::cast;
use arrow_schema::DataType;

use super::halves::Halves;
use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::layout::{collect, column_of, elements, pack};
use crate::types::{Result, plain};

/// The most that a roller holds for each row of its window, in bytes: a value, its place in a heap, and
/// an entry of a half-full one.
pub(crate) const ROLLER_ROW_BYTES: usize = 56;

pub(crate) struct Roller {
    aggregate: Aggregate,
    min_periods: usize,
    /// The window's values, each at its row modulo the length. A missing one is NaN.
    ring: Vec<f64>,
    next: usize,
    /// Of the current block so far.
    prefix: Summary,
    /// Of the block before, from each position to its end, and then of nothing.
    suffixes: Vec<Summary>,
    /// For a quantile.
    halves: Halves,
}

#[derive(Clone, Copy)]
struct Summary {
    count: f64,
    /// A sum, an extreme, or for a variance the mean.
    value: f64,
    /// The sum of squared deviations.
    squares: f64,
}

impl Summary {
    /// Of no values. Merging it changes no bit.
    #[inline(always)]
    fn empty(aggregate: Aggregate) -> Self {
        let value = match aggregate {
            Aggregate::Min => f64::INFINITY,
            Aggregate::Max => f64::NEG_INFINITY,
            _ => -0.0,
        };
        Self { count: 0.0, value, squares: 0.0 }
    }

    #[inline(always)]
    fn of(value: f64, aggregate: Aggregate) -> Self {
        // An infinity has no variance.
        let squares = if let Aggregate::Var(_) = aggregate { value * 0.0 } else { 0.0 };
        if value.is_nan() { Self::empty(aggregate) } else { Self { count: 1.0, value, squares } }
    }

    #[inline(always)]
    fn merge(self, later: Self, aggregate: Aggregate) -> Self {
        let count = self.count + later.count;
        let value = match aggregate {
            Aggregate::Min => {
                select_unpredictable(later.value < self.value, later.value, self.value)
            }
            Aggregate::Max => {
                select_unpredictable(later.value > self.value, later.value, self.value)
            }
            Aggregate::Var(_) if self.count == 0.0 => return later,
            Aggregate::Var(_) if later.count == 0.0 => return self,
            Aggregate::Var(_) => {
                let gap = later.value - self.value;
                let shift = gap * (later.count / count);
                let squares = self.squares + later.squares + gap * shift * self.count;
                return Self { count, value: self.value + shift, squares };
            }
            _ => self.value + later.value,
        };
        Self { count, value, squares: 0.0 }
    }
}

impl Roller {
    /// Starts at `first_row`. Results are right from `rows - 1` rows later, or from row 0.
    pub(crate) fn new(
        aggregate: Aggregate,
        rows: usize,
        min_periods: usize,
        first_row: usize,
    ) -> Self {
        let (summaries, ranked) =
            if let Aggregate::Quantile(_) = aggregate { (0, rows) } else { (rows + 1, 0) };
        Self {
            aggregate,
            min_periods,
            ring: vec![f64::NAN; rows],
            next: first_row % rows,
            prefix: Summary::empty(aggregate),
            suffixes: vec![Summary::empty(aggregate); summaries],
            halves: Halves::new(ranked),
        }
    }

    /// The results for the next rows.
    pub(crate) fn advance(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        use Aggregate::*;
        let column = cast(&plain(column)?, &DataType::Float64)?;
        let mut values = elements::<f64>(&column).to_vec();
        if let Some(nulls) = column.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| values[row] = f64::NAN);
        }
        let variance = |it: Summary, ddof: f64| it.squares / (it.count - ddof);
        match self.aggregate {
            Quantile(q) => {
                collect(&DataType::Float64, values.len(), None, |row| self.rank(values[row], q))
            }
            Var(ddof) => self.slide(values, Var(0.0), ddof, |it| variance(it, ddof)),
            Std(ddof) => self.slide(values, Var(0.0), ddof, |it| variance(it, ddof).sqrt()),
            Min => self.slide(values, Min, 0.0, |it| it.value),
            Max => self.slide(values, Max, 0.0, |it| it.value),
            Mean => self.slide(values, Sum, 0.0, |it| it.value / it.count),
            _ => self.slide(values, Sum, -1.0, |it| it.value + 0.0),
        }
    }

    /// Replaces each value by the `result` of the window that ends with it. That is null unless the
    /// window has over `too_few` values.
    #[inline(always)]
    fn slide(
        &mut self,
        mut values: Vec<f64>,
        aggregate: Aggregate,
        too_few: f64,
        result: impl Fn(Summary) -> f64,
    ) -> Result<ArrayRef> {
        let too_few = too_few.max(self.min_periods as f64 - 1.0);
        let (mut valid, mut start) = (vec![0u8; values.len()], 0);
        while start < values.len() {
            let len = (self.ring.len() - self.next).min(values.len() - start);
            let (values, valid) = (&mut values[start..][..len], &mut valid[start..][..len]);
            self.ring[self.next..][..len].copy_from_slice(values);
            let (suffixes, mut prefix) = (&self.suffixes[self.next + 1..], self.prefix);
            for ((value, valid), suffix) in values.iter_mut().zip(valid).zip(suffixes) {
                prefix = prefix.merge(Summary::of(*value, aggregate), aggregate);
                let window = suffix.merge(prefix, aggregate);
                (*value, *valid) = (result(window), u8::from(window.count > too_few));
            }
            (start, self.next, self.prefix) = (start + len, self.next + len, prefix);
            if self.next == self.ring.len() {
                let mut suffix = Summary::empty(aggregate);
                (self.next, self.prefix) = (0, suffix);
                for (summary, &value) in self.suffixes.iter_mut().zip(&self.ring).rev() {
                    suffix = Summary::of(value, aggregate).merge(suffix, aggregate);
                    *summary = suffix;
                }
            }
        }
        column_of(&DataType::Float64, Buffer::from_vec(values), Some(pack(&valid).into()))
    }

    /// Takes a value in, and gives the window's quantile.
    fn rank(&mut self, value: f64, q: f64) -> Option<f64> {
        let slot = self.next;
        self.next = if slot + 1 == self.ring.len() { 0 } else { slot + 1 };
        self.ring[slot] = value;
        self.halves.set(slot, (!value.is_nan()).then(|| order_key(value)));
        let count = self.halves.len();
        let position = q * count.checked_sub(1)? as f64;
        let (rank, share) = (position as usize, position - position as usize as f64);
        let [low, high] = self.halves.slots_from(rank).map(|slot| self.ring[slot]);
        let between = if share == 0.0 { low } else { low * (1.0 - share) + high * share };
        (count >= self.min_periods).then_some(between)
    }
}

/// Integers in the order of the floats.
fn order_key(value: f64) -> i64 {
    let bits = value.to_bits().cast_signed();
    bits ^ (bits >> 63 & i64::MAX)
}
