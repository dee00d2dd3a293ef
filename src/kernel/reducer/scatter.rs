//! Folds elements that each name their state, among states whose words lie side by side.

use super::fold::{Fold, load, store};
use super::{Reducer, States, Steps};
use crate::kernel::simd::{LOOKAHEAD, is_distant, prefetch};

/// The positions for a reducer that reads none.
pub(crate) const NOWHERE: Steps = Steps { first: 0, row: 0, col: 0 };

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
    for &group in groups.iter().take(LOOKAHEAD).filter(|_| distant) {
        prefetch(states.ptr.wrapping_add(group as usize * F::PLANES));
    }
    for (row, &group) in groups.iter().enumerate() {
        if distant && let Some(&later) = groups.get(row + LOOKAHEAD) {
            prefetch(states.ptr.wrapping_add(later as usize * F::PLANES));
        }
        if (group as usize) < count {
            // SAFETY: the element is the caller's, and the state lies within `words`.
            unsafe {
                let item = fold.column([*values.cast::<F::Item>().add(row)], NOWHERE);
                let slot = group as usize * F::PLANES;
                store::<F>(states, slot, F::merge(load::<F>(states, slot), item));
            }
        }
    }
}
