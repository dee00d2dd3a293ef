//! Aggregates over a sliding window, in time that does not grow with its length (for a quantile, with
//! its logarithm).
//!
//! Nothing is ever subtracted, so an infinity or a large value leaves no trace once it is out. The
//! table is cut into blocks as long as the window; a window is then the end of one block merged with
//! the start of the next (van Herk's method). Blocks start at multiples of that length, so the bits do
//! not depend on batches or parts.

use std::collections::BTreeSet;

use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;

use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::layout::{collect, elements};
use crate::types::{Result, plain};

/// The most that a roller holds for each row of its window, in bytes: a value and an entry of a
/// half-full tree.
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
    /// For a quantile: the values up to it, and those after it.
    halves: [BTreeSet<(i64, usize)>; 2],
}

#[derive(Clone, Copy, Default)]
struct Summary {
    count: f64,
    /// A sum, an extreme, or for a variance the mean.
    value: f64,
    /// The sum of squared deviations.
    squares: f64,
}

impl Summary {
    #[inline(always)]
    fn of(value: f64) -> Self {
        // An infinity has no variance.
        if value.is_nan() {
            Self::default()
        } else {
            Self { count: 1.0, value, squares: value * 0.0 }
        }
    }

    #[inline(always)]
    fn merge(self, later: Self, aggregate: Aggregate) -> Self {
        if self.count == 0.0 || later.count == 0.0 {
            return if self.count == 0.0 { later } else { self };
        }
        let count = self.count + later.count;
        let value = match aggregate {
            Aggregate::Min => self.value.min(later.value),
            Aggregate::Max => self.value.max(later.value),
            Aggregate::Var(_) | Aggregate::Std(_) => {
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
        let summaries = if let Aggregate::Quantile(_) = aggregate { 0 } else { rows + 1 };
        Self {
            aggregate,
            min_periods,
            ring: vec![f64::NAN; rows],
            next: first_row % rows,
            prefix: Summary::default(),
            suffixes: vec![Summary::default(); summaries],
            halves: Default::default(),
        }
    }

    /// The results for the next rows.
    pub(crate) fn advance(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        use Aggregate::*;
        let column = cast(&plain(column)?, &DataType::Float64)?;
        let variance =
            |it: Summary, ddof: f64| (it.count > ddof).then(|| it.squares / (it.count - ddof));
        let extreme = |it: Summary| (it.count > 0.0).then_some(it.value);
        match self.aggregate {
            Quantile(q) => each(&column, |value| self.rank(value, q)),
            Var(ddof) => each(&column, |value| variance(self.slide(value, Var(0.0))?, ddof)),
            Std(ddof) => {
                each(&column, |value| Some(variance(self.slide(value, Var(0.0))?, ddof)?.sqrt()))
            }
            Min => each(&column, |value| extreme(self.slide(value, Min)?)),
            Max => each(&column, |value| extreme(self.slide(value, Max)?)),
            Mean => each(&column, |value| {
                self.slide(value, Sum).and_then(|it| Some(extreme(it)? / it.count))
            }),
            _ => each(&column, |value| Some(self.slide(value, Sum)?.value)),
        }
    }

    /// Takes a value in, and sums up the window that ends with it if that has enough values.
    #[inline(always)]
    fn slide(&mut self, value: f64, aggregate: Aggregate) -> Option<Summary> {
        self.ring[self.next] = value;
        self.next += 1;
        self.prefix = self.prefix.merge(Summary::of(value), aggregate);
        let window = self.suffixes[self.next].merge(self.prefix, aggregate);
        if self.next == self.ring.len() {
            let mut suffix = Summary::default();
            for (summary, &value) in self.suffixes.iter_mut().zip(&self.ring).rev() {
                suffix = Summary::of(value).merge(suffix, aggregate);
                *summary = suffix;
            }
            (self.next, self.prefix) = (0, Summary::default());
        }
        (window.count >= self.min_periods as f64).then_some(window)
    }

    /// Takes a value in, and gives the window's quantile.
    fn rank(&mut self, value: f64, q: f64) -> Option<f64> {
        let (at, [lower, upper]) = (self.next, &mut self.halves);
        self.next = (at + 1) % self.ring.len();
        let old = (order_key(std::mem::replace(&mut self.ring[at], value)), at);
        if !lower.remove(&old) {
            upper.remove(&old);
        }
        if !value.is_nan() {
            let new = (order_key(value), at);
            let is_upper = upper.first().is_some_and(|&first| first < new);
            if is_upper { &mut *upper } else { &mut *lower }.insert(new);
        }
        let count = lower.len() + upper.len();
        let position = q * count.checked_sub(1)? as f64;
        while lower.len() > position as usize + 1 {
            upper.insert(lower.pop_last()?);
        }
        while lower.len() <= position as usize {
            lower.insert(upper.pop_first()?);
        }
        let (low, share) = (self.ring[lower.last()?.1], position.fract());
        let high = upper.first().map_or(low, |first| self.ring[first.1]);
        let between = if share == 0.0 { low } else { low * (1.0 - share) + high * share };
        (count >= self.min_periods).then_some(between)
    }
}

/// Calls `step` on every row of a column of `float64`, with NaN for null.
#[inline(always)]
fn each(column: &ArrayRef, mut step: impl FnMut(f64) -> Option<f64>) -> Result<ArrayRef> {
    let (values, nulls) = (elements::<f64>(column), column.nulls());
    collect(&DataType::Float64, values.len(), None, |row| {
        step(if nulls.is_some_and(|it| it.is_null(row)) { f64::NAN } else { values[row] })
    })
}

/// Integers in the order of the floats.
fn order_key(value: f64) -> i64 {
    let bits = value.to_bits().cast_signed();
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
