//! Exact quantiles. Values become words of the same order, among which those of a few ranks are found:
//! in place if they fit in memory, and otherwise by passes that narrow a window around each rank.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, UInt64Array};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;

use super::Aggregate;
use super::operand::{elements, present, time_scale};
use crate::kernel::rows::keys::from_words;
use crate::types::{Batch, DType, Result, plain};

const SIGN: u64 = 1 << 63;
/// A histogram of this many counts stays in L1.
const MOST_BUCKETS: usize = 4096;
/// Past this many values, one more parallel pass beats selecting among them on one thread.
const MOST_COLLECTED: usize = 1 << 18;

/// Some quantiles of one column.
pub(crate) struct Quantiles {
    fractions: Vec<f64>,
    input: DataType,
    output: DataType,
}

impl Quantiles {
    pub(crate) fn new(fractions: &[f64], input: &DataType) -> Result<Self> {
        let output = Aggregate::Quantile(0.5).output(Some(input))?;
        Ok(Self { fractions: fractions.to_vec(), input: input.clone(), output })
    }

    pub(crate) fn len(&self) -> usize {
        self.fractions.len()
    }

    /// The rows of `keys` in which `column` has a value, followed by that value as a word.
    pub(crate) fn ordered(&self, keys: Batch, column: &ArrayRef) -> Result<Batch> {
        let (column, is_time) = (plain(column)?, self.input.is_temporal());
        let bits = elements(&column, if is_time { DType::I64 } else { DType::F64 })?;
        let flips = if is_time { 0 } else { u64::MAX };
        let word = |&bits: &u64| bits ^ ((bits as i64 >> 63) as u64 & flips | SIGN);
        let words = Vec::from_iter(ScalarBuffer::<u64>::from(bits).iter().map(word));
        let mut columns = keys.columns;
        columns.push(Arc::new(UInt64Array::from(words)));
        let Some(present) = present(&column) else { return Ok(Batch::new(columns, keys.rows)) };
        let rows = keys.rows - present.null_count();
        let present = BooleanArray::new(present.into_inner(), None);
        let kept = columns.iter().map(|column| arrow_select::filter::filter(column, &present));
        Ok(Batch::new(kept.collect::<Result<_, _>>()?, rows))
    }

    /// The ranks between which each quantile of `count` values lies, and how far from the first.
    fn places(&self, count: usize) -> impl Iterator<Item = ([usize; 2], f64)> {
        self.fractions.iter().map(move |fraction| {
            let place = fraction * (count - 1) as f64;
            ([place as usize, place.ceil() as usize], place.fract())
        })
    }

    /// The bits of the result that lies `part` of the way between two words.
    fn between(&self, words: [u64; 2], part: f64) -> u64 {
        if self.input.is_temporal() {
            let [low, high] =
                words.map(|word| i128::from((word ^ SIGN) as i64 * time_scale(&self.input)));
            return (low + ((high - low) as f64 * part) as i128).min(high) as u64;
        }
        let [low, high] =
            words.map(|word| f64::from_bits(if word >= SIGN { word ^ SIGN } else { !word }));
        let gap = high - low;
        // As NumPy, but for infinite gaps, where that gives NaN.
        let value = match part {
            _ if low == high => low,
            _ if gap.is_infinite() => low * (1.0 - part) + high * part,
            ..0.5 => low + gap * part,
            _ => high - gap * (1.0 - part),
        };
        match self.output {
            DataType::Float32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// Appends the quantiles of one or more `words` to `results`, and reorders the words.
    pub(crate) fn of_slice(&self, words: &mut [u64], results: &mut Vec<u64>) {
        for ([below, above], part) in self.places(words.len()) {
            let (_, &mut low, rest) = words.select_nth_unstable(below);
            let high = if above > below { rest.iter().min() } else { None };
            results.push(self.between([low, *high.unwrap_or(&low)], part));
        }
    }

    /// The quantiles of `count` words, one or more, each of which `pass` adds to the tally that it is
    /// given. A tally takes about `bytes` at most.
    pub(crate) fn by_passes(
        &self,
        count: usize,
        bytes: usize,
        pass: &mut dyn FnMut(Tally) -> Result<Tally>,
    ) -> Result<Vec<u64>> {
        let ranks = Vec::from_iter(self.places(count).flat_map(|(ranks, _)| ranks).enumerate());
        let mut found = vec![0; ranks.len()];
        let room = (bytes / 16 / ranks.len()).max(16);
        let mut windows = vec![Window::new(0, u64::MAX, count, room)];
        windows[0].ranks = ranks;
        while !windows.is_empty() {
            let tally = pass(Tally(std::mem::take(&mut windows)))?;
            tally.0.into_iter().for_each(|window| window.narrow(room, &mut found, &mut windows));
        }
        let pairs = found.as_chunks().0.iter().zip(self.places(count));
        Ok(pairs.map(|(&words, (_, part))| self.between(words, part)).collect())
    }

    /// `keys` followed by a column a quantile, from the results of one group after another.
    pub(crate) fn batch(&self, mut keys: Vec<ArrayRef>, results: &[u64]) -> Result<Batch> {
        for at in 0..self.len() {
            let words = results.iter().skip(at).step_by(self.len()).copied().collect();
            keys.push(from_words(&self.output, words, None)?);
        }
        Ok(Batch::new(keys, results.len() / self.len()))
    }
}

/// What one pass learns. It does not depend on the order of the words.
#[derive(Clone)]
pub(crate) struct Tally(Vec<Window>);

/// The words from `low` to `high`.
#[derive(Clone)]
struct Window {
    low: u64,
    high: u64,
    /// The number of each rank sought, and its rank within the window.
    ranks: Vec<(usize, usize)>,
    /// The words themselves, if they are few enough that there are no buckets.
    words: Vec<u64>,
    /// Counts of the words, less `low`, by what is left after `shift`.
    buckets: Vec<usize>,
    shift: u32,
    least: u64,
    greatest: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, words: &[u64]) {
        for window in &mut self.0 {
            let (low, span, shift) = (window.low, window.high - window.low, window.shift);
            let inside = words.iter().copied().filter(|word| word.wrapping_sub(low) <= span);
            if window.buckets.is_empty() {
                window.words.extend(inside);
                continue;
            }
            let (mut least, mut greatest) = (window.least, window.greatest);
            for word in inside {
                window.buckets[((word - low) >> shift) as usize] += 1;
                (least, greatest) = (least.min(word), greatest.max(word));
            }
            (window.least, window.greatest) = (least, greatest);
        }
    }

    /// Adds what a copy of the empty tally has learnt.
    pub(crate) fn merge(&mut self, other: Self) {
        for (window, other) in self.0.iter_mut().zip(other.0) {
            window.words.extend(other.words);
            window.buckets.iter_mut().zip(other.buckets).for_each(|(sum, count)| *sum += count);
            window.least = window.least.min(other.least);
            window.greatest = window.greatest.max(other.greatest);
        }
    }
}

impl Window {
    /// A window on `count` words, that holds `room` words or counts at most.
    fn new(low: u64, high: u64, count: usize, room: usize) -> Self {
        let bits = room.min(MOST_BUCKETS).ilog2();
        let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(bits);
        let buckets = vec![0; if count > room.min(MOST_COLLECTED) { 1 << bits } else { 0 }];
        let (ranks, words) = (Vec::new(), Vec::new());
        Self { low, high, ranks, words, buckets, shift, least: high, greatest: low }
    }

    /// Settles each of its ranks in `found`, or puts it in a narrower window among `next`.
    fn narrow(mut self, room: usize, found: &mut [u64], next: &mut Vec<Self>) {
        for (number, mut rank) in self.ranks {
            if self.buckets.is_empty() {
                found[number] = *self.words.select_nth_unstable(rank).1;
                continue;
            }
            let mut bucket = 0;
            while rank >= self.buckets[bucket] {
                rank -= self.buckets[bucket];
                bucket += 1;
            }
            let start = self.low + ((bucket as u64) << self.shift);
            let end = start.saturating_add((1 << self.shift) - 1);
            let (low, high) = (start.max(self.least), end.min(self.greatest));
            if low == high {
                found[number] = low;
                continue;
            }
            let at = next.iter().position(|window| window.low == low).unwrap_or_else(|| {
                next.push(Self::new(low, high, self.buckets[bucket], room));
                next.len() - 1
            });
            next[at].ranks.push((number, rank));
        }
    }
}
