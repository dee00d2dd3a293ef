//! What a reducer defines, and the loops that apply it along rows and down columns.

use std::slice;

use super::block::{Block, LANES};
use super::{MAX_PLANES, Reducer, States, Steps};
use crate::kernel::panel::Panel;
use crate::types::{Error, ErrorKind, Result};

/// Rows folded between a load and a store of a state: as many streams as prefetchers follow well.
pub(super) const TALL: usize = 8;
/// The same for the rows left over, and for thin arrays such as `(n, 3)`.
const SHORT: usize = 3;

/// A long row is read in this many places at once, which is a fifth faster from memory than in one.
pub(super) const STREAMS: usize = 4;
/// Bytes in such a part, at the least: prefetchers need a run-up.
const SHORTEST_STREAM: usize = 4 << 10;

/// One reduction of one element type. All but `new` must be `#[inline(always)]`, and `column` and
/// `merge` free of branches, because the loops around them are vectorised across states.
pub(super) trait Fold: Copy {
    type Item: Copy + Default;
    /// An array of 8-byte words, of which the first `PLANES` are kept.
    type State: bytemuck::Pod;
    type Output: Copy + Default;

    const PLANES: usize;
    const EMPTY: Self::State;
    /// The most elements in a block: a multiple of `STREAMS * LANES`.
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
pub(super) type Update = unsafe fn(&Reducer, States, isize, Panel, usize, usize, Steps);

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

impl Kernels {
    pub(super) const fn of<F: Fold>(fold_columns: Update) -> Self {
        assert!(F::PLANES <= MAX_PLANES && F::PLANES * 8 <= size_of::<F::State>());
        assert!(align_of::<F::State>() == align_of::<u64>());
        Self {
            planes: F::PLANES,
            init: init::<F>,
            fold_rows: fold_rows::<F>,
            fold_columns,
            fold_groups: super::scatter::fold_groups::<F>,
            #[cfg(feature = "tables")]
            count_plane: F::COUNT_PLANE,
            merge: merge::<F>,
            finish: finish::<F>,
        }
    }
}

pub(super) fn kernels<F: Fold>() -> &'static Kernels {
    const { &Kernels::of::<F>(fold_columns::<F>) }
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

/// The elements in each of the [`STREAMS`] at the start of a row, in whole groups of lanes, or 0.
pub(super) fn stream_len<T>(cols: usize) -> usize {
    let len = cols / (STREAMS * LANES) * LANES;
    if len * size_of::<T>() >= SHORTEST_STREAM { len } else { 0 }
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
        let height = if slot_step == 0 { rows } else { 1 };
        for first in (0..rows).step_by(height) {
            let states = states.at(first as isize * slot_step);
            // SAFETY: the rows and their state are the caller's.
            unsafe {
                let mut state = load::<F>(states, 0);
                for row in first..first + height {
                    let items = values.at(size, row, 0).ptr.cast();
                    let (groups, rest) = slice::from_raw_parts(items, cols).as_chunks::<SHORT>();
                    let along = |col| Steps { row: positions.col, ..positions.at(row, col) };
                    for (number, &group) in groups.iter().enumerate() {
                        state = F::merge(state, fold.column(group, along(number * SHORT)));
                    }
                    for (col, &item) in (cols - rest.len()..).zip(rest) {
                        state = F::merge(state, fold.column([item], along(col)));
                    }
                }
                store::<F>(states, 0, state);
            }
        }
        return;
    }

    // Short rows that share a state share a block, and so the cost of combining its lanes.
    let height = if slot_step == 0 { (F::BLOCK / cols.next_multiple_of(LANES)).max(1) } else { 1 };
    let stream = if height == 1 { stream_len::<F::Item>(cols - LANES) } else { 0 };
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
                    let (mut values, mut positions) =
                        (values.at(size, row, col), positions.at(row, col));
                    // No block is left narrower than `LANES`.
                    let left = cols - col;
                    let mut width =
                        if left <= F::BLOCK { left } else { F::BLOCK.min(left - LANES) };
                    let mut height = height;
                    if col < stream {
                        (height, width) = (STREAMS, (F::BLOCK / STREAMS).min(stream - col));
                        values.row_stride = stream as isize;
                        positions.row = positions.col.wrapping_mul(stream as isize);
                    }
                    // SAFETY: the block lies within the caller's panel.
                    let block = unsafe { Block::new(values, height, width, positions) };
                    state = fold.block(state, block);
                    col += width;
                    if col == stream {
                        col *= STREAMS;
                    }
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
    // The vector loop is taken only if the bands go forward through memory.
    let (values, positions) = match slot_step == 0 && values.row_stride < 0 {
        true => (
            Panel {
                row_stride: -values.row_stride,
                ..values.at(size_of::<F::Item>(), rows - 1, 0)
            },
            Steps { row: positions.row.wrapping_neg(), ..positions.at(rows - 1, 0) },
        ),
        false => (values, positions),
    };
    let sizes: [(_, Update); 3] =
        [(TALL, fold_bands::<F, TALL>), (SHORT, fold_bands::<F, SHORT>), (1, fold_bands::<F, 1>)];
    let mut row = 0;
    for (height, kernel) in sizes {
        let bands = if slot_step == 0 || height == 1 { (rows - row) / height } else { 0 };
        if bands > 0 {
            let values = values.at(size_of::<F::Item>(), row, 0);
            // SAFETY: these rows and their states are the caller's.
            unsafe {
                kernel(reducer, states, slot_step, values, bands, cols, positions.at(row, 0))
            };
            row += bands * height;
        }
    }
}

/// Folds `bands` of `N` rows, each into `cols` adjacent states. The rows of one lie `bands` apart,
/// so that each goes on where it left off in the last.
unsafe fn fold_bands<F: Fold, const N: usize>(
    reducer: &Reducer,
    states: States,
    slot_step: isize,
    values: Panel,
    bands: usize,
    cols: usize,
    positions: Steps,
) {
    let fold = F::new(reducer);
    reducer.isa.run(
        #[inline(always)]
        move || {
            // Locals, unlike captures, are known not to change when a state is stored.
            let (fold, cols, stride) = (fold, cols, values.row_stride * bands as isize);
            for band in 0..bands {
                let first = values.at(size_of::<F::Item>(), band, 0).ptr.cast::<F::Item>();
                let states = states.at(band as isize * slot_step);
                let row = positions.row.wrapping_mul(bands as isize);
                let positions = Steps { row, ..positions.at(band, 0) };
                // SAFETY: the band and its states are the caller's.
                unsafe { fold_band::<F, N>(fold, states, (first, stride), cols, positions) };
            }
        },
    );
}

#[inline(always)]
unsafe fn fold_band<F: Fold, const N: usize>(
    fold: F,
    states: States,
    (first, stride): (*mut F::Item, isize),
    cols: usize,
    positions: Steps,
) {
    for col in 0..cols {
        let mut items = [F::Item::default(); N];
        // SAFETY: the column and its state are the caller's.
        unsafe {
            for (row, item) in items.iter_mut().enumerate() {
                *item = *first.offset(row as isize * stride).add(col);
            }
            let column = fold.column(items, positions.at(0, col));
            store::<F>(states, col, F::merge(load::<F>(states, col), column));
        }
    }
}
