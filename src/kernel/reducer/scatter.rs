//! Folds elements that each name their state, among states whose words lie side by side.

use super::fold::{Fold, load, store};
use super::{Reducer, States, Steps};
use crate::kernel::simd::{LOOKAHEAD, is_distant, prefetch};

/// The positions for a reducer that reads none.
pub(crate) const NOWHERE: Steps = Steps { first: 0, row: 0, col: 0 };

/// Neighbours often share a state, and each then waits for the last one's store. Taking turns among
/// this many parts of the elements halves the time.
const STRANDS: usize = 4;

pub(super) fn state(words: &mut [u64]) -> States {
    States { ptr: words.as_mut_ptr(), plane_stride: 1 }
}

impl Reducer {
    /// Folds each of `values` into the state of its group, or skips it if `words` has no such state.
    pub(crate) fn scatter(&self, words: &mut [u64], groups: &[u32], values: &[u8]) {
        assert_eq!(self.elements(values), groups.len());
        // SAFETY: there is an aligned element for each of `groups`.
        unsafe { (self.kernels.fold_groups)(self, words, groups, values.as_ptr()) }
    }

    /// How many elements `values` holds. They must be aligned.
    pub(crate) fn elements(&self, values: &[u8]) -> usize {
        let size = self.dtype.size();
        assert!(values.is_empty() || values.as_ptr().addr().is_multiple_of(size.min(8)));
        values.len() / size
    }
}

/// # Safety
/// `values` must hold an aligned element for each of `groups`.
pub(super) unsafe fn fold_groups<F: Fold>(
    reducer: &Reducer,
    words: &mut [u64],
    groups: &[u32],
    values: *const u8,
) {
    let (fold, count, distant) = (F::new(reducer), words.len() / F::PLANES, is_distant(words));
    let states = state(words);
    let add = |row: usize| {
        // SAFETY: each caller's row is one of `groups`, and so has an element. The state lies within `words`.
        unsafe {
            let group = *groups.get_unchecked(row) as usize;
            if group < count {
                let item = fold.column([*values.cast::<F::Item>().add(row)], NOWHERE);
                let slot = group * F::PLANES;
                store::<F>(states, slot, F::merge(load::<F>(states, slot), item));
            }
        }
    };
    let fetch = |group: u32| prefetch(states.ptr.wrapping_add(group as usize * F::PLANES));
    let strand = if distant { 0 } else { groups.len() / STRANDS };
    (0..strand).for_each(|row| (0..STRANDS).for_each(|number| add(number * strand + row)));
    groups.iter().take(LOOKAHEAD).filter(|_| distant).for_each(|&group| fetch(group));
    for row in STRANDS * strand..groups.len() {
        groups.get(row + LOOKAHEAD).into_iter().for_each(|&later| fetch(later));
        add(row);
    }
}
