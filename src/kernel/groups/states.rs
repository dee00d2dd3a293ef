//! The states of some groups, for a box of the axes that are kept.
//!
//! Words are ordered `[outer][slot][plane][inner]`. Along inner axes whole rows fold with SIMD, and
//! without any the words of a state lie side by side, as elements that come at random want them.

use std::ops::Range;

use crate::kernel::panel::Panel;
use crate::kernel::reducer::{NOWHERE, Reducer, States, Steps};
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::kernel::simd::{Isa, LOOKAHEAD, is_distant, prefetch};
use crate::types::{DType, Error, ErrorKind, Result, Value};

/// From this mean length on, runs of equal ids fold faster than their elements do one by one.
const LONG_RUN: usize = 32;

/// What is made of a group's elements.
#[derive(Clone, Copy)]
pub(crate) struct Folding {
    /// `None` counts the ids, and then no axis is kept.
    reducer: Option<Reducer>,
    pub(crate) output: DType,
    is_mean: bool,
    /// Whether an empty group gives NaN, or an error if there is no NaN.
    is_blank_if_empty: bool,
}

impl Folding {
    pub(crate) const TALLY: Self =
        Self { reducer: None, output: DType::I64, is_mean: false, is_blank_if_empty: false };

    /// `dtype` is what [`Reduction::input`] gives. With `marks_gaps`, floats of an empty group are
    /// NaN even if the reduction has a value for no elements.
    pub(crate) fn new(reduction: Reduction, dtype: DType, marks_gaps: bool) -> Self {
        let output = reduction.output(dtype);
        let is_extreme = matches!(reduction.kind, ReduceKind::Min | ReduceKind::Max);
        Self {
            reducer: Some(Reducer::new(reduction, dtype, Isa::best())),
            output,
            is_mean: reduction.kind == ReduceKind::Mean
                && !(reduction.skip_nan && dtype.is_float()),
            is_blank_if_empty: is_extreme || marks_gaps && output.is_float(),
        }
    }

    pub(crate) fn planes(&self) -> usize {
        self.reducer.map_or(1, |reducer| reducer.planes())
    }

    pub(crate) fn takes_values(&self) -> bool {
        self.reducer.is_some()
    }

    pub(crate) fn needs_sizes(&self) -> bool {
        self.is_mean || self.is_blank_if_empty
    }
}

pub(super) struct Table<'a> {
    folding: Folding,
    words: &'a mut [u64],
    slots: usize,
    inner: usize,
}

impl<'a> Table<'a> {
    pub(super) fn empty(folding: Folding, words: &'a mut [u64], shape: [usize; 3]) -> Self {
        let [outer, slots, inner] = shape;
        assert_eq!(words.len(), outer * slots * folding.planes() * inner);
        match folding.reducer {
            Some(reducer) => words.chunks_exact_mut(folding.planes() * inner).for_each(|row| {
                // SAFETY: the row has `inner` words a plane.
                unsafe { reducer.init(states(row, inner), inner) }
            }),
            None => words.fill(0),
        }
        Self { folding, words, slots, inner }
    }

    /// The words of one slot at one outer index.
    fn row_words(&self) -> usize {
        self.folding.planes() * self.inner
    }

    /// Folds dense `values` of shape `[outer][ids][inner]`. An id past the slots is skipped.
    pub(super) fn update(
        &mut self,
        ids: &[u32],
        values: &[u8],
        outer: Range<usize>,
        inner: Range<usize>,
    ) {
        let Some(reducer) = self.folding.reducer else {
            let ahead = if is_distant(self.words) { LOOKAHEAD } else { ids.len() };
            for (at, &id) in ids.iter().enumerate() {
                if let Some(&later) = ids.get(at + ahead) {
                    prefetch(self.words.as_ptr().wrapping_add(later as usize));
                }
                if let Some(count) = self.words.get_mut(id as usize) {
                    *count += 1;
                }
            }
            return;
        };
        let (row_words, cols) = (self.row_words(), inner.len());
        let (layer_words, layer_len) = (self.slots * row_words, ids.len() * cols);
        assert!(reducer.elements(values) == outer.len() * layer_len && inner.end <= self.inner);
        let size = values.len() / (outer.len() * layer_len);
        let words = &mut self.words[outer.start * layer_words..outer.end * layer_words];
        let changes = || ids.iter().zip(&ids[1..]).map(|(a, b)| u32::from(a != b)).sum::<u32>();
        if self.inner == 1 && changes() as usize * LONG_RUN > ids.len() {
            let layers = words.chunks_mut(layer_words).zip(values.chunks(layer_len * size));
            return layers.for_each(|(words, values)| reducer.scatter(words, ids, values));
        }
        let (all, mut start) = (states(words, self.inner), 0);
        for run in ids.chunk_by(|a, b| a == b) {
            let (slot, ptr) = (run[0] as usize, values[start * cols * size..].as_ptr().cast_mut());
            start += run.len();
            if slot >= self.slots {
                continue;
            }
            let first = all.at((slot * row_words + inner.start) as isize);
            let layers = Panel { ptr, row_stride: layer_len as isize, col_stride: 1 };
            if self.inner == 1 {
                let slots = Steps { row: layer_words as isize, ..NOWHERE };
                // SAFETY: each layer has this run of aligned elements, which are only read, and this slot.
                unsafe { reducer.update(first, slots, layers, outer.len(), run.len(), NOWHERE) };
                continue;
            }
            for layer in 0..outer.len() {
                let rows = Panel { row_stride: cols as isize, ..layers.at(size, layer, 0) };
                let slots = Steps { first: (layer * layer_words) as isize, row: 0, col: 1 };
                // SAFETY: as above, with `cols` elements for each id and as many states in the slot.
                unsafe { reducer.update(first, slots, rows, run.len(), cols, NOWHERE) };
            }
        }
    }

    /// Merges a table that has a slot for each of `groups`. This one starts at group `first`.
    pub(super) fn merge(&mut self, from: &mut [u64], groups: &[u32], first: usize) {
        let (row_words, inner) = (self.row_words(), self.inner);
        for (number, from) in from.chunks_exact_mut(row_words).enumerate() {
            let (layer, slot) =
                (number / groups.len(), groups[number % groups.len()] as usize - first);
            let into = &mut self.words[(layer * self.slots + slot) * row_words..][..row_words];
            match self.folding.reducer {
                // SAFETY: both rows hold `inner` states.
                Some(reducer) => unsafe {
                    reducer.merge(states(into, inner), states(from, inner), inner)
                },
                None => into[0] += from[0],
            }
        }
    }

    /// Writes the results, given the number of elements in each slot.
    pub(super) fn finish(&self, sizes: &[u64], out: &mut [u8]) -> Result<()> {
        let Folding { reducer, output, is_blank_if_empty, .. } = self.folding;
        let Some(reducer) = reducer else {
            out.copy_from_slice(bytemuck::cast_slice(self.words));
            return Ok(());
        };
        let rows = self.words.chunks_exact(self.row_words()).zip(sizes.iter().cycle());
        for ((row, &size), out) in rows.zip(out.chunks_exact_mut(self.inner * output.size())) {
            if size > 0 || !is_blank_if_empty {
                let row = States { ptr: row.as_ptr().cast_mut(), plane_stride: self.inner };
                // SAFETY: the row holds `inner` states, which are only read, and `out` as many results.
                unsafe { reducer.finish(row, self.inner, size as usize, out.as_mut_ptr())? };
            } else if output.is_float() {
                let nan = Value::new(f64::NAN.into(), output);
                out.chunks_exact_mut(output.size()).for_each(|it| it.copy_from_slice(nan.bytes()));
            } else {
                let cause =
                    format!("a group is empty, and {output} has no NaN: cast to a float first");
                return Err(Error::new(ErrorKind::Value, cause));
            }
        }
        Ok(())
    }
}

fn states(words: &mut [u64], inner: usize) -> States {
    States { ptr: words.as_mut_ptr(), plane_stride: inner }
}
