//! Folds down columns in lanes that are narrower than a state, so that a vector holds more of them.

use std::mem::MaybeUninit;

use super::fold::{Fold, Kernels, TALL, load, store};
use super::{Reducer, States, Steps};
use crate::kernel::panel::Panel;

/// Columns that are folded together: at most 16 KiB of partial results.
const WIDTH: usize = 2048;
/// The most rows in a partial result: so many bytes sum within 16 bits.
const HEIGHT: usize = 256;

/// All methods must be `#[inline(always)]` and free of branches.
pub(super) trait Narrow: Fold {
    /// The result of some of a column.
    type Partial: Copy;

    fn nothing(self) -> Self::Partial;
    fn add(self, partial: Self::Partial, item: Self::Item) -> Self::Partial;
    fn widen(self, partial: Self::Partial, rows: usize) -> Self::State;
}

pub(super) fn kernels<F: Narrow>() -> &'static Kernels {
    const { &Kernels::of::<F>(fold_columns::<F>) }
}

unsafe fn fold_columns<F: Narrow>(
    reducer: &Reducer,
    states: States,
    slot_step: isize,
    values: Panel,
    rows: usize,
    cols: usize,
    _: Steps,
) {
    let (fold, height) = (F::new(reducer), if slot_step == 0 { HEIGHT } else { 1 });
    reducer.isa.run(
        #[inline(always)]
        move || {
            let (fold, mut buffer) = (fold, [MaybeUninit::uninit(); WIDTH]);
            for col in (0..cols).step_by(WIDTH) {
                for row in (0..rows).step_by(height) {
                    let (width, height) = (WIDTH.min(cols - col), height.min(rows - row));
                    let values = values.at(size_of::<F::Item>(), row, col);
                    let states = states.at(row as isize * slot_step + col as isize);
                    buffer[..width].fill(MaybeUninit::new(fold.nothing()));
                    // SAFETY: the partials were just filled. The rows and states are the caller's.
                    unsafe {
                        let partials = buffer[..width].assume_init_mut();
                        let bands = height / TALL;
                        for row in 0..bands {
                            add_band::<F, TALL>(fold, partials, values, row, bands);
                        }
                        for row in bands * TALL..height {
                            add_band::<F, 1>(fold, partials, values, row, 1);
                        }
                        for (slot, &partial) in partials.iter().enumerate() {
                            let state = fold.widen(partial, height);
                            store::<F>(states, slot, F::merge(load::<F>(states, slot), state));
                        }
                    }
                }
            }
        },
    );
}

/// # Safety
/// `values` must have `N` rows from `row` on, `step` apart, with an element for each of `partials`.
#[inline(always)]
unsafe fn add_band<F: Narrow, const N: usize>(
    fold: F,
    partials: &mut [F::Partial],
    values: Panel,
    row: usize,
    step: usize,
) {
    let first = values.at(size_of::<F::Item>(), row, 0).ptr.cast::<F::Item>();
    for (col, partial) in partials.iter_mut().enumerate() {
        let mut result = *partial;
        for row in (0..N).map(|row| (row * step) as isize) {
            // SAFETY: the caller's promise.
            result = fold.add(result, unsafe { *first.offset(row * values.row_stride).add(col) });
        }
        *partial = result;
    }
}
