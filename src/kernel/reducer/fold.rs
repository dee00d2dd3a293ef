//! What a reducer defines, and the loops that apply it along rows and down columns.

use super::block::{Block, LANES};
use super::{MAX_PLANES, Reducer, States, Steps};
use crate::kernel::panel::Panel;
use crate::types::{Error, ErrorKind, Result};

/// Rows folded between a load and a store of a state: as many streams as prefetchers follow well.
const TALL: usize = 8;
/// The same for the rows left over, and for thin arrays such as `(n, 3)`.
const SHORT: usize = 3;

/// One reduction of one element type. All but `new` must be `#[inline(always)]`, and `column` and
/// `merge` free of branches, because the loops around them are vectorised across states.
pub(super) trait Fold: Copy {
    type Item: Copy + Default;
    /// An array of 8-byte words, of which the first `PLANES` are kept.
    type State: bytemuck::Pod;
    type Output: Copy + Default;

    const PLANES: usize;
    const EMPTY: Self::State;
    /// The most elements in a block: a multiple of `LANES`.
    const BLOCK: usize;
    /// The plane that counts the elements not skipped, as an `f64`.
    #[cfg(feature = "tables")]
    const COUNT_PLANE: Option<usize> = None;

    fn new(reducer: &Reducer) -> Self;

    /// The state of a few elements, whose positions step by `positions.row`.
    fn column<const N: usize>(self, items: [Self::Item; N], positions: Steps) -> Self::State;

    /// `state` with a block folded into it.
    fn block(self, state: Self::State, block: Block<'_, Self::Item>) -> Self::State;

    fn merge(left: Self::State, right: Self::State) -> Self::State;

    /// The result, or why there is none.
    fn finish(self, state: Self::State, count: usize) -> Result<Self::Output, &'static str>;
}

/// Takes the first state, the step between the states of rows, and the rest as `update` does.
type Update = unsafe fn(&Reducer, States, isize, Panel, usize, usize, Steps);

/// The loops of one [`Fold`], with its type erased. Their contracts are those of [`Reducer`].
pub(super) struct Kernels {
    pub(super) planes: usize,
    pub(super) init: unsafe fn(States, usize),
    /// Folds each row into one state.
    pub(super) fold_rows: Update,
    /// Folds each row into a run of adjacent states.
    pub(super) fold_columns: Update,
    pub(super) fold_groups: unsafe fn(&Reducer, &mut [u64], &[u32], *const u8),
    #[cfg(feature = "tables")]
    pub(super) count_plane: Option<usize>,
    pub(super) merge: unsafe fn(States, States, usize),
    pub(super) finish: unsafe fn(&Reducer, States, usize, usize, *mut u8) -> Result<()>,
}

pub(super) fn kernels<F: Fold>() -> &'static Kernels {
    const {
        assert!(F::PLANES <= MAX_PLANES && F::PLANES * 8 <= size_of::<F::State>());
        assert!(align_of::<F::State>() == align_of::<u64>());
        &Kernels {
            planes: F::PLANES,
            init: init::<F>,
            fold_rows: fold_rows::<F>,
            fold_columns: fold_columns::<F>,
            fold_groups: super::scatter::fold_groups::<F>,
            #[cfg(feature = "tables")]
            count_plane: F::COUNT_PLANE,
            merge: merge::<F>,
            finish: finish::<F>,
        }
    }
}

#[inline(always)]
pub(super) unsafe fn load<F: Fold>(states: States, slot: usize) -> F::State {
    let mut state = F::EMPTY;
    for plane in 0..F::PLANES {
        // SAFETY: the caller names a state, and `kernels` checks that `state` has these words.
        unsafe {
            let word = *states.ptr.add(plane * states.plane_stride + slot);
            *(&raw mut state).cast::<u64>().add(plane) = word;
        }
    }
    state
}

#[inline(always)]
pub(super) unsafe fn store<F: Fold>(states: States, slot: usize, state: F::State) {
    for plane in 0..F::PLANES {
        // SAFETY: as in `load`.
        unsafe {
            let word = *(&raw const state).cast::<u64>().add(plane);
            *states.ptr.add(plane * states.plane_stride + slot) = word;
        }
    }
}

unsafe fn init<F: Fold>(states: States, n: usize) {
    for slot in 0..n {
        // SAFETY: there is room for `n` states.
        unsafe { store::<F>(states, slot, F::EMPTY) };
    }
}

unsafe fn merge<F: Fold>(into: States, from: States, n: usize) {
    for slot in 0..n {
        // SAFETY: both hold `n` states.
        unsafe { store::<F>(into, slot, F::merge(load::<F>(into, slot), load::<F>(from, slot))) };
    }
}

unsafe fn finish<F: Fold>(
    reducer: &Reducer,
    states: States,
    n: usize,
    count: usize,
    out: *mut u8,
) -> Result<()> {
    let fold = F::new(reducer);
    for slot in 0..n {
        // SAFETY: there are `n` states.
        let result = fold.finish(unsafe { load::<F>(states, slot) }, count);
        let result = result.map_err(|cause| Error::new(ErrorKind::Value, cause))?;
        // SAFETY: there is room for `n` results.
        unsafe { out.cast::<F::Output>().add(slot).write_unaligned(result) };
    }
    Ok(())
}

unsafe fn fold_rows<F: Fold>(
    reducer: &Reducer,
    states: States,
    slot_step: isize,
    values: Panel,
    rows: usize,
    cols: usize,
    positions: Steps,
) {
    let (fold, size) = (F::new(reducer), size_of::<F::Item>());
    if cols < LANES {
        for row in 0..rows {
            let states = states.at(row as isize * slot_step);
            // SAFETY: the row and its state are the caller's.
            unsafe {
                let mut state = load::<F>(states, 0);
                for col in 0..cols {
                    let item = *values.at(size, row, col).ptr.cast();
                    state = F::merge(state, fold.column([item], positions.at(row, col)));
                }
                store::<F>(states, 0, state);
            }
        }
        return;
    }

    // Short rows that share a state share a block, and so the cost of combining its lanes.
    let height = if slot_step == 0 { (F::BLOCK / cols.next_multiple_of(LANES)).max(1) } else { 1 };
    reducer.isa.run(
        #[inline(always)]
        move || {
            let mut row = 0;
            while row < rows {
                let (states, height) =
                    (states.at(row as isize * slot_step), height.min(rows - row));
                // SAFETY: the state is the caller's.
                let mut state = unsafe { load::<F>(states, 0) };
                let mut col = 0;
                while col < cols {
                    // No block is left narrower than `LANES`.
                    let left = cols - col;
                    let width = if left <= F::BLOCK { left } else { F::BLOCK.min(left - LANES) };
                    let (values, positions) = (values.at(size, row, col), positions.at(row, col));
                    // SAFETY: the block lies within the caller's panel.
                    let block = unsafe { Block::new(values, height, width, positions) };
                    state = fold.block(state, block);
                    col += width;
                }
                // SAFETY: the state is the caller's.
                unsafe { store::<F>(states, 0, state) };
                row += height;
            }
        },
    );
}

unsafe fn fold_columns<F: Fold>(
    reducer: &Reducer,
    states: States,
    slot_step: isize,
    values: Panel,
    rows: usize,
    cols: usize,
    positions: Steps,
) {
    let mut row = 0;
    while row < rows {
        let (height, kernel): (_, Band) = match rows - row {
            TALL.. if slot_step == 0 => (TALL, fold_band::<F, TALL>),
            SHORT.. if slot_step == 0 => (SHORT, fold_band::<F, SHORT>),
            _ => (1, fold_band::<F, 1>),
        };
        let states = states.at(row as isize * slot_step);
        let values = values.at(size_of::<F::Item>(), row, 0);
        // SAFETY: these rows and their states are the caller's.
        unsafe { kernel(reducer, states, values, cols, positions.at(row, 0)) };
        row += height;
    }
}

type Band = unsafe fn(&Reducer, States, Panel, usize, Steps);

/// Folds `N` rows into `cols` adjacent states.
unsafe fn fold_band<F: Fold, const N: usize>(
    reducer: &Reducer,
    states: States,
    values: Panel,
    cols: usize,
    positions: Steps,
) {
    let fold = F::new(reducer);
    reducer.isa.run(
        #[inline(always)]
        move || {
            // Locals, unlike captures, are known not to change when a state is stored.
            let (fold, states, values, cols, positions) = (fold, states, values, cols, positions);
            let first = values.ptr.cast::<F::Item>();
            for col in 0..cols {
                let mut items = [F::Item::default(); N];
                // SAFETY: the column and its state are the caller's.
                unsafe {
                    for (row, item) in items.iter_mut().enumerate() {
                        *item = *first.offset(row as isize * values.row_stride).add(col);
                    }
                    let column = fold.column(items, positions.at(0, col));
                    store::<F>(states, col, F::merge(load::<F>(states, col), column));
                }
            }
        },
    );
}
