//! Accumulators for the reductions: `init`, `update`, `merge` and `finish`, for any dtype.
//!
//! An accumulator is [`Reducer::planes`] arrays of 8-byte words, so that neighbouring states load
//! as vectors. The bits of a result depend on the order and shapes of the calls, never on addresses.

mod block;
mod extreme;
mod float;
mod fold;
#[cfg(feature = "tables")]
mod grouped;
mod integer;
mod narrow;
mod norm;
mod pairs;
mod product;
mod scatter;
mod sum;
#[cfg(test)]
mod tests;
mod variance;

use self::extreme::{ArgExtreme, Extreme};
pub(super) use self::float::Float;
use self::fold::{Kernels, kernels};
#[cfg(feature = "tables")]
pub(crate) use self::grouped::Grouped;
use self::integer::{IntegerProduct, IntegerSum};
use self::product::Product;
pub(crate) use self::scatter::NOWHERE;
use self::sum::Sum;
use self::variance::Variance;
pub(crate) use self::variance::merge_moments;
pub(crate) use super::elementwise::merged::Arithmetic;
use super::panel::{self, Panel};
use super::reduction::{ReduceKind, Reduction};
use super::simd::Isa;
use crate::types::{DType, Result};

/// The most planes that a reducer has.
const MAX_PLANES: usize = 3;

/// How many strided states are made dense at a time: 6 KiB of stack at most.
const GATHERED_STATES: usize = 256;

/// State 0 of an accumulator whose planes lie `plane_stride` words apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct States {
    pub(crate) ptr: *mut u64,
    pub(crate) plane_stride: usize,
}

impl States {
    /// The same accumulator, from state `slot` on.
    #[inline(always)]
    pub(crate) fn at(self, slot: isize) -> Self {
        Self { ptr: self.ptr.wrapping_offset(slot), ..self }
    }

    /// Every `step`th state as a column, with a row a plane.
    fn panel(self, step: isize) -> Panel {
        Panel { ptr: self.ptr.cast(), row_stride: self.plane_stride as isize, col_stride: step }
    }
}

/// Numbers the elements of a panel: `(r, c)` gets `first + r * row + c * col`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steps {
    pub(crate) first: isize,
    pub(crate) row: isize,
    pub(crate) col: isize,
}

impl Steps {
    /// The same numbers, from `(row, col)` on.
    #[inline(always)]
    fn at(self, row: usize, col: usize) -> Self {
        let down = self.row.wrapping_mul(row as isize);
        let across = self.col.wrapping_mul(col as isize);
        Self { first: self.first.wrapping_add(down).wrapping_add(across), ..self }
    }
}

/// The kernels of one reduction of one dtype.
#[derive(Clone, Copy)]
pub(crate) struct Reducer {
    kind: ReduceKind,
    skip_nan: bool,
    dtype: DType,
    isa: Isa,
    kernels: &'static Kernels,
}

impl Reducer {
    /// `dtype` is what [`Reduction::input`] gives.
    pub(crate) fn new(reduction: Reduction, dtype: DType, isa: Isa) -> Self {
        use DType::*;
        use ReduceKind as Kind;
        debug_assert_eq!(reduction.input(dtype), dtype);
        let Reduction { kind, skip_nan } = reduction;
        let kernels = match (kind, dtype, skip_nan) {
            (Kind::Prod, C128, _) => kernels::<product::ComplexProduct>(),
            (_, C64 | C128, _) => unreachable!("other complex reductions go by parts"),
            (Kind::Sum | Kind::Mean, F32, false) => kernels::<Sum<f32, false, false>>(),
            (Kind::Sum | Kind::Mean, F64, false) => kernels::<Sum<f64, false, false>>(),
            (Kind::Sum, F32, true) => kernels::<Sum<f32, true, false>>(),
            (Kind::Sum, F64, true) => kernels::<Sum<f64, true, false>>(),
            (Kind::Mean, F32, true) => kernels::<Sum<f32, true, true>>(),
            (Kind::Mean, F64, true) => kernels::<Sum<f64, true, true>>(),
            (Kind::Sum | Kind::Mean, Bool | I8 | U8, _) => narrow::kernels::<IntegerSum<u8>>(),
            (Kind::Sum | Kind::Mean, I16 | U16, _) => narrow::kernels::<IntegerSum<u16>>(),
            (Kind::Sum | Kind::Mean, I32 | U32, _) => narrow::kernels::<IntegerSum<u32>>(),
            (Kind::Sum | Kind::Mean, I64 | U64, _) => kernels::<IntegerSum<u64>>(),
            (Kind::Norm, ..) => kernels::<norm::Norm>(),
            (Kind::Prod, F32, _) => kernels::<Product<f32>>(),
            (Kind::Prod, F64, _) => kernels::<Product<f64>>(),
            (Kind::Prod, _, _) => kernels::<IntegerProduct>(),
            (Kind::Var(_) | Kind::Std(_), F32, false) => kernels::<Variance<f32, false>>(),
            (Kind::Var(_) | Kind::Std(_), F32, true) => kernels::<Variance<f32, true>>(),
            (Kind::Var(_) | Kind::Std(_), _, false) => kernels::<Variance<f64, false>>(),
            (Kind::Var(_) | Kind::Std(_), _, true) => kernels::<Variance<f64, true>>(),
            (_, Bool | I8 | U8, _) => extreme_kernels::<i8>(kind),
            (_, I16 | U16, _) => extreme_kernels::<i16>(kind),
            (_, I32 | U32, _) => extreme_kernels::<i32>(kind),
            (_, I64 | U64, _) => extreme_kernels::<i64>(kind),
            (_, F32, _) => extreme_kernels::<f32>(kind),
            (_, F64, _) => extreme_kernels::<f64>(kind),
        };
        Self { kind, skip_nan, dtype, isa, kernels }
    }

    /// Words in one state.
    pub(crate) fn planes(&self) -> usize {
        self.kernels.planes
    }

    /// Empties `n` states.
    ///
    /// # Safety
    /// `states` must have room for `n` words in each plane.
    pub(crate) unsafe fn init(&self, states: States, n: usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.kernels.init)(states, n) }
    }

    /// Whether it has [`update_with_pairs`](Self::update_with_pairs).
    pub(crate) fn takes_pairs(&self) -> bool {
        matches!(self.kind, ReduceKind::Sum | ReduceKind::Mean)
            && self.dtype.is_float()
            && !self.skip_nan
    }

    /// [`update`](Self::update) with one elementwise operation on two panels.
    ///
    /// # Safety
    /// That of `update`, for each panel. The reducer must take pairs, and `slots.col` be 0.
    pub(crate) unsafe fn update_with_pairs(
        &self,
        states: States,
        slots: Steps,
        pair: (Arithmetic, [Panel; 2]),
        rows: usize,
        cols: usize,
    ) {
        let fold_rows = if self.dtype == DType::F32 {
            pairs::fold_rows::<f32>
        } else {
            pairs::fold_rows::<f64>
        };
        // SAFETY: the caller's promise.
        unsafe { fold_rows(self.isa, states, slots, pair, rows, cols) }
    }

    /// Folds each element of `values` into the state that `slots` gives it. `positions` gives its
    /// row-major position among the reduced elements, which only `argmin` and `argmax` read.
    ///
    /// # Safety
    /// `values` must hold `rows` by `cols` aligned elements with a `col_stride` of 1, outside
    /// `states`. Every slot must be an initialised state that no other thread touches.
    pub(crate) unsafe fn update(
        &self,
        states: States,
        slots: Steps,
        values: Panel,
        rows: usize,
        cols: usize,
        positions: Steps,
    ) {
        debug_assert!(values.col_stride == 1 || cols <= 1);
        if rows == 0 || cols == 0 {
            return;
        }
        let states = states.at(slots.first);
        let kernel =
            if slots.col == 0 { self.kernels.fold_rows } else { self.kernels.fold_columns };
        if matches!(slots.col, 0 | 1) {
            // SAFETY: the caller's promise.
            return unsafe { kernel(self, states, slots.row, values, rows, cols, positions) };
        }

        let mut words = [0; MAX_PLANES * GATHERED_STATES];
        let dense = States { ptr: words.as_mut_ptr(), plane_stride: GATHERED_STATES };
        let height = if slots.row == 0 { rows } else { 1 };
        for row in (0..rows).step_by(height) {
            for col in (0..cols).step_by(GATHERED_STATES) {
                let width = GATHERED_STATES.min(cols - col);
                let slot = Steps { first: 0, ..slots }.at(row, col).first;
                let strided = states.at(slot).panel(slots.col);
                let values = values.at(self.dtype.size(), row, col);
                // SAFETY: these are some of the caller's slots and values, and `words` holds
                // `width` states.
                unsafe {
                    panel::copy(self.isa, 8, strided, dense.panel(1), self.planes(), width);
                    kernel(self, dense, 0, values, height, width, positions.at(row, col));
                    panel::copy(self.isa, 8, dense.panel(1), strided, self.planes(), width);
                }
            }
        }
    }

    /// Folds `n` states of `from` into as many of `into`.
    ///
    /// # Safety
    /// Both must hold `n` initialised states, and must not overlap.
    pub(crate) unsafe fn merge(&self, into: States, from: States, n: usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.kernels.merge)(into, from, n) }
    }

    /// Writes the results of `n` states, each of `count` elements, as [`Reduction::output`].
    /// Fails if an integer result overflows, or if an extreme has no element to choose from.
    ///
    /// # Safety
    /// `states` must hold `n` initialised states, and `out` room for `n` results outside them.
    pub(crate) unsafe fn finish(
        &self,
        states: States,
        n: usize,
        count: usize,
        out: *mut u8,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (self.kernels.finish)(self, states, n, count, out) }
    }
}

fn extreme_kernels<T: extreme::Ordered>(kind: ReduceKind) -> &'static Kernels {
    match kind {
        ReduceKind::Min | ReduceKind::Max => narrow::kernels::<Extreme<T>>(),
        _ => kernels::<ArgExtreme<T>>(),
    }
}
