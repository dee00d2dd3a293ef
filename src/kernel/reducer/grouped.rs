//! A state a group, for elements that each name their group.
//!
//! Groups are visited at random, so the words of one state lie side by side: planes are one word apart.

use super::scatter::{NOWHERE, state};
use super::{MAX_PLANES, Reducer, States};
use crate::kernel::panel::Panel;
use crate::kernel::reduction::ReduceKind;
use crate::kernel::simd::{LOOKAHEAD, prefetch};
use crate::types::Result;

/// Of any reducer but `argmin` and `argmax`.
pub(crate) struct Grouped {
    reducer: Reducer,
    words: Vec<u64>,
}

impl Grouped {
    pub(crate) fn new(reducer: Reducer) -> Self {
        Self { reducer, words: Vec::new() }
    }

    pub(crate) fn planes(&self) -> usize {
        self.reducer.planes()
    }

    pub(crate) fn bytes(&self) -> usize {
        8 * self.words.capacity()
    }

    /// Adds empty states until there are `groups`.
    pub(crate) fn grow(&mut self, groups: usize) {
        let (planes, old, mut empty) = (self.planes(), self.words.len(), [0; MAX_PLANES]);
        // SAFETY: `empty` has room for one state.
        unsafe { self.reducer.init(state(&mut empty), 1) };
        self.words.resize(groups * planes, empty[0]);
        if empty[..planes].iter().any(|&word| word != empty[0]) {
            let added = self.words[old..].chunks_exact_mut(planes);
            added.for_each(|words| words.copy_from_slice(&empty[..planes]));
        }
    }

    /// Folds each of `values`, which are aligned elements, into its group, or skips it if there is no such group.
    pub(crate) fn update(&mut self, groups: &[u32], values: &[u8]) {
        self.reducer.scatter(&mut self.words, groups, values);
    }

    /// Folds all of `values` into the first group.
    pub(crate) fn update_first(&mut self, values: &[u8]) {
        let (count, planes) = (self.reducer.elements(values), self.planes());
        let values = Panel { ptr: values.as_ptr().cast_mut(), row_stride: 0, col_stride: 1 };
        let first = state(&mut self.words[..planes]);
        // SAFETY: one row of `count` aligned elements, which are only read, goes to one state.
        unsafe { self.reducer.update(first, NOWHERE, values, 1, count, NOWHERE) }
    }

    /// One word of each state, from group `start` on.
    pub(crate) fn plane(&self, plane: usize, start: usize) -> impl Iterator<Item = u64> {
        self.words[start * self.planes()..].chunks_exact(self.planes()).map(move |it| it[plane])
    }

    /// Folds states, given [plane](Self::plane) by plane, into their groups.
    pub(crate) fn merge(&mut self, groups: &[u32], planes: &[&[u64]]) {
        let width = self.planes();
        for (row, &group) in groups.iter().enumerate() {
            if let Some(&later) = groups.get(row + LOOKAHEAD) {
                prefetch(self.words.as_ptr().wrapping_add(later as usize * width));
            }
            let mut from = [0; MAX_PLANES];
            from.iter_mut().zip(planes).for_each(|(word, plane)| *word = plane[row]);
            let into = &mut self.words[group as usize * width..][..width];
            // SAFETY: each is one state.
            unsafe { self.reducer.merge(state(into), state(&mut from), 1) };
        }
    }

    /// How many elements a group has, if its state tells.
    pub(crate) fn count(&self, group: usize) -> Option<usize> {
        let plane = self.reducer.kernels.count_plane?;
        Some(f64::from_bits(self.words[group * self.planes() + plane]) as usize)
    }

    /// The result for a group of `count` elements, in the first bytes of a word. `kind` may be
    /// another that has the same states: a sum for a mean, or any variance or deviation for another.
    pub(crate) fn finish(&self, kind: ReduceKind, group: usize, count: usize) -> Result<u64> {
        let words = &self.words[group * self.planes()..][..self.planes()];
        let (states, mut out) = (States { ptr: words.as_ptr().cast_mut(), plane_stride: 1 }, 0u64);
        // SAFETY: one state is read, and no result is wider than a word.
        unsafe {
            Reducer { kind, ..self.reducer }.finish(states, 1, count, (&raw mut out).cast())?
        };
        Ok(out)
    }
}
