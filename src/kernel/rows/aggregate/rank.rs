//! Exact quantiles. Values become words of the same order, among which those of a few ranks are found:
//! in place if they fit in memory, and otherwise by passes that narrow a window around each rank.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, UInt64Array};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;

use super::Aggregate;
use super::operand::{elements, present, time_scale};
use crate::kernel::order::narrow::Tally;
use crate::kernel::order::quantile::interpolate;
use crate::kernel::rows::keys::from_words;
use crate::types::{Batch, DType, Result, plain};

const SIGN: u64 = 1 << 63;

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
        let value = interpolate(low, high, high - low, part);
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
        let mut found = vec![0; 2 * self.len()];
        let room = Tally::room(bytes, found.len());
        let mut tally = Tally::new(0..=u64::MAX, count, room);
        tally.seek(self.places(count).flat_map(|(ranks, _)| ranks));
        while !tally.is_done() {
            tally = pass(tally)?.narrowed(room, &mut found);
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
