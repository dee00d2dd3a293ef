//! Runs a sweep over one cell, a two-dimensional block at a time.
//!
//! Operands whose rows are contiguous are used in place. The others are staged by a copy, which is
//! where transposes, strides and generators happen.

use smallvec::SmallVec;

use super::route::{Route, Walker};
use super::{Drain, DrainTo, LoadFrom, Sweep};
use crate::kernel::generator::Generator;
use crate::kernel::panel::{Panel, copy};
use crate::kernel::program::{Frame, Operand, SPLAT_LEN};
use crate::kernel::reducer::{States, Steps};
use crate::kernel::simd::Isa;
use crate::memory::Layout;
use crate::schedule::Context;
use crate::types::Result;

/// Rows shorter than this are packed together, since a call a row would cost more than the copy.
const SHORT_ROW: usize = 48;

fn staging_bytes(sweep: &Sweep, size: usize) -> usize {
    Layout::padded(sweep.block.max(SPLAT_LEN) * size)
}

/// Room to stage each value, then for a generator to fill before a transpose, then for registers.
pub(super) fn scratch_bytes(sweep: &Sweep) -> usize {
    let registers = sweep.program.as_ref().map_or(0, |program| program.scratch_bytes(sweep.block));
    sweep.sizes().map(|size| staging_bytes(sweep, size)).sum::<usize>()
        + spare_bytes(sweep)
        + registers
}

fn spare_bytes(sweep: &Sweep) -> usize {
    let generated = sweep.loads.iter().filter(|load| matches!(load.from, LoadFrom::Generated(..)));
    generated.map(|load| staging_bytes(sweep, load.size)).max().unwrap_or(0)
}

/// A load or an output of the program, in the present block.
#[derive(Clone, Copy)]
struct Value {
    panel: Panel,
    size: usize,
    staging: *mut u8,
}

pub(super) struct Cell<'a> {
    sweep: &'a Sweep,
    walker: &'a Walker,
    isa: Isa,
    frame: Option<Frame<'a>>,
    spare: *mut u8,
    values: SmallVec<[Value; 6]>,
    inputs: SmallVec<[Operand; 6]>,
    outputs: SmallVec<[*mut u8; 4]>,
}

impl<'a> Cell<'a> {
    pub(super) fn new(sweep: &'a Sweep, walker: &'a Walker, mut scratch: &'a mut [u8]) -> Self {
        let mut carve = |len: usize| {
            scratch.split_off_mut(..len).map_or(std::ptr::null_mut(), <[u8]>::as_mut_ptr)
        };
        let value = |size| {
            let staging = carve(staging_bytes(sweep, size));
            Value { panel: dense(staging, 0), size, staging }
        };
        let values = sweep.sizes().map(value).collect();
        let spare = carve(spare_bytes(sweep));
        let frame = sweep.program.as_ref().map(|program| program.frame(scratch, sweep.block));
        let (inputs, outputs) = Default::default();
        Self { sweep, walker, isa: Isa::best(), frame, spare, values, inputs, outputs }
    }

    /// # Safety
    /// The walker must hold the sweep's loads, its drains and, given the partners of a `twin`, that
    /// one's drains. Each must be valid over the whole cell, and nothing else may touch the drains'
    /// elements meanwhile.
    pub(super) unsafe fn run(&mut self, twin: Option<&[usize]>, context: &Context) -> Result<()> {
        let sweep = self.sweep;
        Route::new(self.walker, sweep).for_each_block(|panels, rows, cols| {
            context.check()?;
            let (loads, drains) = panels.split_at(sweep.loads.len());
            let turns = std::iter::once(None).chain(twin.map(Some));
            let per_turn = drains.len() >> usize::from(twin.is_some());
            let mut states = self.walker.states.iter().copied();
            // SAFETY: the block is part of the cell, and no larger than the staging buffers.
            unsafe {
                self.load(loads, rows, cols);
                for (partners, drains) in turns.zip(drains.chunks(per_turn)) {
                    // Partners come in pairs, so this is the order in which the twin loads.
                    for (load, &partner) in partners.into_iter().flatten().enumerate() {
                        self.values.swap(load, partner.max(load));
                    }
                    if !self.fold_pairs(drains, &mut states, rows, cols) {
                        self.compute(drains, rows, cols)?;
                        self.drain(drains, &mut states, rows, cols);
                    }
                }
            }
            Ok(())
        })
    }

    unsafe fn load(&mut self, panels: &[Panel], rows: usize, cols: usize) {
        for (number, (load, &panel)) in self.sweep.loads.iter().zip(panels).enumerate() {
            self.values[number].panel = match load.from {
                // SAFETY: the caller's promise.
                LoadFrom::Generated(generator, _) => unsafe {
                    self.generate(generator, self.values[number], panel, rows, cols)
                },
                _ => panel,
            };
        }
    }

    /// Fills the staging of `value` with the elements at `positions`, in the order that suits them.
    unsafe fn generate(
        &self,
        generator: Generator,
        value: Value,
        positions: Panel,
        rows: usize,
        cols: usize,
    ) -> Panel {
        let Panel { ptr, row_stride, col_stride } = positions;
        let fill = |out: *mut u8, len: usize, row: isize, col: isize| {
            // SAFETY: `out` has room for a block.
            let out = unsafe { std::slice::from_raw_parts_mut(out, rows * cols * value.size) };
            generator.fill(self.isa, Steps { first: ptr.addr() as isize, row, col }, len, out);
        };
        let by_columns = rows >= SHORT_ROW
            && (cols < SHORT_ROW || row_stride.abs() == 1 && col_stride.abs() > 1);
        if by_columns {
            fill(self.spare, rows, col_stride, row_stride);
            let columns = Panel { ptr: self.spare, row_stride: 1, col_stride: rows as isize };
            // SAFETY: both buffers have room for a block.
            unsafe { copy(self.isa, value.size, columns, dense(value.staging, cols), rows, cols) };
        } else {
            fill(value.staging, cols, row_stride, col_stride);
        }
        dense(value.staging, cols)
    }

    /// Does without the program if every drain sums one operation on two loads along the rows. Gives whether it did.
    unsafe fn fold_pairs(
        &mut self,
        drains: &[Panel],
        states: &mut impl Iterator<Item = States>,
        rows: usize,
        cols: usize,
    ) -> bool {
        let along_rows =
            |(drain, panels): (&Drain, &[Panel])| drain.pair.is_some() && panels[0].col_stride == 0;
        if cols < SHORT_ROW || !each_drain(self.sweep, drains).all(along_rows) {
            return false;
        }
        for ((drain, panels), states) in each_drain(self.sweep, drains).zip(states) {
            if let (DrainTo::Fold(fold), Some((op, loads))) = (&drain.to, drain.pair) {
                // SAFETY: the caller's promise.
                unsafe {
                    let operands =
                        loads.map(|load| self.values[load].in_rows(self.isa, rows, cols));
                    fold.reducer.update_with_pairs(
                        states,
                        steps(&panels[0]),
                        (op, operands),
                        rows,
                        cols,
                    );
                }
            }
        }
        true
    }

    unsafe fn compute(&mut self, drains: &[Panel], rows: usize, cols: usize) -> Result<()> {
        let Some(frame) = &mut self.frame else { return Ok(()) };
        let (loads, results) = self.values.split_at_mut(self.sweep.loads.len());
        let is_dense = |panel: Panel| {
            panel.col_stride == 1 && (rows == 1 || panel.row_stride == cols as isize)
        };
        let packed = rows == 1 || cols < SHORT_ROW;
        let in_place = |panel: Panel| if packed { is_dense(panel) } else { panel.col_stride == 1 };
        let is_splat =
            |panel: Panel| panel.col_stride == 0 && (!packed || rows == 1 || panel.row_stride == 0);
        for value in
            loads.iter_mut().filter(|value| !in_place(value.panel) && !is_splat(value.panel))
        {
            // SAFETY: the caller's promise.
            unsafe { value.stage(self.isa, rows, cols) };
        }
        results.iter_mut().for_each(|value| value.panel = dense(value.staging, cols));
        for (drain, panels) in each_drain(self.sweep, drains) {
            if let ([panel], Some(result)) = (panels, drain.value.checked_sub(loads.len()))
                && in_place(*panel)
            {
                results[result].panel = *panel;
            }
        }
        let one_run = packed || loads.iter().chain(&*results).all(|value| is_dense(value.panel));
        let (runs, len) = if one_run { (1, rows * cols) } else { (rows, cols) };
        for row in 0..runs {
            self.inputs.clear();
            self.inputs.extend(loads.iter().map(|value| {
                if !is_splat(value.panel) {
                    return Operand::strip(value.row(row));
                }
                let element = Panel { ptr: value.row(row), ..value.panel };
                // SAFETY: the staging has room for a splat.
                unsafe {
                    copy(self.isa, value.size, element, dense(value.staging, 0), 1, SPLAT_LEN)
                };
                Operand::splat(value.staging)
            }));
            self.outputs.clear();
            self.outputs.extend(results.iter().map(|value| value.row(row)));
            // SAFETY: each operand is now contiguous over `len`, and no output overlaps an input.
            unsafe { frame.run(&self.inputs, &self.outputs, len)? };
        }
        Ok(())
    }

    unsafe fn drain(
        &mut self,
        drains: &[Panel],
        states: &mut impl Iterator<Item = States>,
        rows: usize,
        cols: usize,
    ) {
        for (drain, panels) in each_drain(self.sweep, drains) {
            let value = &mut self.values[drain.value];
            // SAFETY: the caller's promise.
            unsafe {
                match (&drain.to, panels) {
                    (DrainTo::Fold(fold), [slots, positions])
                        if let Some(states) = states.next() =>
                    {
                        let values = value.in_rows(self.isa, rows, cols);
                        fold.reducer.update(
                            states,
                            steps(slots),
                            values,
                            rows,
                            cols,
                            steps(positions),
                        );
                    }
                    (_, &[to]) if to.ptr != value.panel.ptr => {
                        copy(self.isa, value.size, value.panel, to, rows, cols)
                    }
                    _ => {}
                }
            }
        }
    }
}

impl Value {
    fn row(&self, row: usize) -> *mut u8 {
        self.panel.ptr.wrapping_offset(self.panel.row_stride * (row * self.size) as isize)
    }

    /// The block with contiguous rows.
    unsafe fn in_rows(&mut self, isa: Isa, rows: usize, cols: usize) -> Panel {
        if self.panel.col_stride != 1 {
            // SAFETY: the caller's promise.
            unsafe { self.stage(isa, rows, cols) };
        }
        self.panel
    }

    unsafe fn stage(&mut self, isa: Isa, rows: usize, cols: usize) {
        let staged = dense(self.staging, cols);
        // SAFETY: the panel is valid over the block and is not the staging, which has room for one.
        unsafe { copy(isa, self.size, self.panel, staged, rows, cols) };
        self.panel = staged;
    }
}

/// The numbers that a counter's panel stands for.
fn steps(counter: &Panel) -> Steps {
    Steps { first: counter.ptr.addr() as isize, row: counter.row_stride, col: counter.col_stride }
}

fn dense(ptr: *mut u8, cols: usize) -> Panel {
    Panel { ptr, row_stride: cols as isize, col_stride: 1 }
}

/// Each drain with its operands: its slots and positions for a fold, otherwise its memory.
fn each_drain<'a>(
    sweep: &'a Sweep,
    mut panels: &'a [Panel],
) -> impl Iterator<Item = (&'a Drain, &'a [Panel])> {
    sweep.drains.iter().map(move |drain| {
        let own;
        (own, panels) = panels.split_at(if matches!(drain.to, DrainTo::Fold(_)) { 2 } else { 1 });
        (drain, own)
    })
}
