//! The order in which a cell is walked, chosen from its operands' strides alone.
//!
//! Axes are sorted into memory order and joined where every operand is contiguous across them. Two
//! of them span a block; the rest are plain loops.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{LoadFrom, Sweep};
use crate::kernel::panel::Panel;
use crate::kernel::reducer::States;
use crate::kernel::strided::Strided;
use crate::types::{Dims, Result};

/// Bytes of one value in a block that is buffered. Smaller ones measure slower, although they fit in L1.
const HOT_BLOCK_BYTES: usize = 64 << 10;
/// Rows that a fold down the columns takes at once, so that it touches its states seldom.
const FOLD_ROWS: usize = 16;
/// The length of a block's rows when an operand lies the other way.
const TRANSPOSED_COLS: usize = 512;
/// A fold over rows shorter than this runs along another axis instead.
const THIN: usize = 16;
/// The rows that transposes and folds take at once.
const BAND: usize = 8;
/// A fold down the columns needs only rows this long, if it has whole bands of them.
const VECTOR_BYTES: usize = 32;
/// Columns whose states stay in a near cache from one band to the next.
const FOLD_COLS: usize = 4096;

/// The operands of one cell: a first element and a stride for each axis.
#[derive(Default)]
pub(super) struct Walker {
    len: Dims,
    operands: SmallVec<[Start; 8]>,
    strides: SmallVec<[isize; 24]>,
    /// For each fold among the drains.
    pub(super) states: SmallVec<[States; 2]>,
}

#[derive(Clone, Copy)]
struct Start {
    ptr: *mut u8,
    size: usize,
    is_count: bool,
}

impl Walker {
    pub(super) fn clear(&mut self, len: &[usize]) {
        self.len = Dims::from_slice(len);
        self.operands.clear();
        self.strides.clear();
        self.states.clear();
    }

    /// Adds an array that is indexed as the cell is, which begins at `start`.
    pub(super) fn push(&mut self, array: &Strided, start: &[usize]) {
        self.operands.push(Start { ptr: array.at(start), size: array.size, is_count: false });
        self.strides.extend_from_slice(&array.strides);
    }

    /// Adds a fold, with counters for the numbers of its states and the positions of its elements.
    pub(super) fn push_fold(&mut self, states: States, counters: [Strided; 2], start: &[usize]) {
        for counter in counters {
            self.operands.push(Start { ptr: counter.at(start), size: 1, is_count: true });
            self.strides.extend_from_slice(&counter.strides);
        }
        self.states.push(states);
    }

    fn stride(&self, operand: usize, axis: Axis) -> isize {
        axis.own.map_or(0, |axis| self.strides[operand * self.len.len() + axis])
    }
}

/// An axis of the cell, or several joined. `own` is the one whose strides it has.
#[derive(Clone, Copy, PartialEq)]
struct Axis {
    len: usize,
    own: Option<usize>,
}

const UNIT: Axis = Axis { len: 1, own: None };
type Axes = SmallVec<[Axis; 4]>;

pub(super) struct Route<'a> {
    walker: &'a Walker,
    outer: Axes,
    row: Axis,
    col: Axis,
    /// The most rows and columns in a block.
    block: (usize, usize),
}

impl<'a> Route<'a> {
    pub(super) fn new(walker: &'a Walker, sweep: &Sweep) -> Self {
        let mut outer = joined(walker, in_memory_order(walker));
        let folds =
            || (0..walker.operands.len()).filter(|&n| walker.operands[n].is_count).step_by(2);
        let longest = |axes: &Axes, eligible: &dyn Fn(Axis) -> bool| {
            (0..axes.len()).filter(|&n| eligible(axes[n])).max_by_key(|&n| axes[n].len)
        };
        let mut col = outer.pop().unwrap_or(UNIT);
        let widest = sweep.sizes().max().unwrap_or(1);
        let has_bands = |n| {
            let is_band = |&axis: &Axis| axis.len >= BAND && walker.stride(n, axis) == 0;
            walker.stride(n, col) == 1
                && col.len >= BAND.max(VECTOR_BYTES / widest)
                && outer.iter().any(is_band)
        };
        if col.len < THIN
            && !folds().all(has_bands)
            && let Some(long) = longest(&outer, &|axis| axis.len >= 4 * col.len)
        {
            outer.push(col);
            col = outer.remove(long);
        }
        let finer_than_col = |n: usize, axis| {
            (1..walker.stride(n, col).abs()).contains(&walker.stride(n, axis).abs())
        };
        let transposed = arrays(walker).find_map(|n| {
            (0..outer.len())
                .filter(|&a| finer_than_col(n, outer[a]))
                .min_by_key(|&a| walker.stride(n, outer[a]).abs())
        });
        let folded = longest(&outer, &|axis| {
            folds().any(|n| walker.stride(n, col) != 0 && walker.stride(n, axis) == 0)
        });
        let next = match outer.last() {
            Some(next) if next.len * col.len >= THIN * THIN => Some(outer.len() - 1),
            _ => longest(&outer, &|_| true),
        };
        let row = transposed.or(folded).or(next).map_or(UNIT, |n| outer.remove(n));

        let is_staged = |(n, load): (usize, &super::Load)| {
            walker.stride(n, col) != 1 || matches!(load.from, LoadFrom::Generated(..))
        };
        let buffered = sweep.program.is_some() || sweep.loads.iter().enumerate().any(is_staged);
        // A lone fold reads each element once, where it lies, so no cache limits its blocks.
        if !buffered && sweep.drains.len() == 1 && folds().count() == 1 {
            let cols = if folded.is_some() { col.len.min(FOLD_COLS) } else { col.len };
            return Self { walker, outer, row, col, block: (row.len, cols) };
        }
        let hot = if buffered { (HOT_BLOCK_BYTES / widest).min(sweep.block) } else { sweep.block };
        let (cols, most) = match (transposed, folded) {
            (Some(_), _) => (TRANSPOSED_COLS.max(hot / row.len), sweep.block),
            (None, Some(_)) => ((sweep.block / FOLD_ROWS.min(row.len)).min(hot), sweep.block),
            (None, None) => (hot, hot),
        };
        let cols = cols.min(most).clamp(1, col.len);
        let rows = if most / cols > BAND { most / cols / BAND * BAND } else { most / cols };
        Self { walker, outer, row, col, block: (rows.min(row.len), cols) }
    }

    /// Visits each block with a panel for each operand, and its numbers of rows and columns.
    pub(super) fn for_each_block(
        &self,
        mut visit: impl FnMut(&[Panel], usize, usize) -> Result<()>,
    ) -> Result<()> {
        let Self { walker, outer, row, col, block } = self;
        let panel = |(n, start): (usize, &Start)| Panel {
            ptr: start.ptr,
            row_stride: walker.stride(n, *row),
            col_stride: walker.stride(n, *col),
        };
        let mut panels: SmallVec<[Panel; 8]> =
            walker.operands.iter().enumerate().map(panel).collect();
        // An odometer, with the bytes by which each turn of a wheel moves each operand.
        let blocks = [(*row, block.0), (*col, block.1)];
        let wheels = outer.iter().map(|&axis| (axis, 1)).chain(blocks).rev();
        let mut rewound = SmallVec::<[isize; 8]>::from_elem(0, panels.len());
        let mut moves = SmallVec::<[isize; 48]>::new();
        let mut lens = SmallVec::<[(usize, usize); 6]>::new();
        for (axis, step) in wheels {
            let turns = (axis.len.div_ceil(step) - 1) as isize;
            for (n, (start, rewound)) in walker.operands.iter().zip(&mut rewound).enumerate() {
                let bytes = walker.stride(n, axis).wrapping_mul((step * start.size) as isize);
                moves.push(bytes.wrapping_sub(*rewound));
                *rewound = rewound.wrapping_add(bytes.wrapping_mul(turns));
            }
            lens.push((axis.len, step));
        }
        let mut left: Dims = lens.iter().map(|&(len, _)| len).collect();
        let (panels, left, lens, moves) = (&mut panels[..], &mut left[..], &lens[..], &moves[..]);
        loop {
            visit(panels, block.0.min(left[1]), block.1.min(left[0]))?;
            let mut wheel = 0;
            while left[wheel] <= lens[wheel].1 {
                left[wheel] = lens[wheel].0;
                wheel += 1;
                if wheel == lens.len() {
                    return Ok(());
                }
            }
            left[wheel] -= lens[wheel].1;
            let moves = &moves[wheel * panels.len()..];
            for (panel, &bytes) in panels.iter_mut().zip(moves) {
                panel.ptr = panel.ptr.wrapping_offset(bytes);
            }
        }
    }
}

fn arrays(walker: &Walker) -> impl Iterator<Item = usize> {
    (0..walker.operands.len()).filter(|&n| !walker.operands[n].is_count)
}

/// The axes longer than 1, with the one along which most bytes are contiguous last.
fn in_memory_order(walker: &Walker) -> Axes {
    let all = walker.len.iter().enumerate().map(|(own, &len)| Axis { len, own: Some(own) });
    let mut axes: Axes = all.filter(|axis| axis.len > 1).collect();
    if axes.len() < 2 {
        return axes;
    }
    let distance = |n: usize, axis: Axis| match walker.stride(n, axis) {
        0 => usize::MAX,
        stride => stride.unsigned_abs(),
    };
    // A broadcast operand is small and stays in cache, so its layout hardly matters.
    let weight = |n: usize| match axes.iter().all(|&axis| walker.stride(n, axis) != 0) {
        true => 16 * walker.operands[n].size,
        false => 1,
    };
    let finest =
        |n: usize| (0..axes.len()).rev().min_by_key(|&a| distance(n, axes[a])).unwrap_or(0);
    let mut votes = Dims::from_elem(0, axes.len());
    arrays(walker).for_each(|n| votes[finest(n)] += weight(n));
    let winner = (0..axes.len()).max_by_key(|&a| votes[a]).unwrap_or(0);
    if let Some(leader) = arrays(walker).filter(|&n| finest(n) == winner).max_by_key(|&n| weight(n))
    {
        axes.sort_by_key(|&axis| Reverse(distance(leader, axis)));
    }
    axes
}

fn joined(walker: &Walker, mut axes: Axes) -> Axes {
    axes.dedup_by(|inner, outer| {
        let continues = |n| {
            Some(walker.stride(n, *outer))
                == walker.stride(n, *inner).checked_mul(inner.len as isize)
        };
        let contiguous = (0..walker.operands.len()).all(continues);
        if contiguous {
            *outer = Axis { len: outer.len * inner.len, own: inner.own };
        }
        contiguous
    });
    axes
}
