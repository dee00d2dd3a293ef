//! A run of elementwise operations, compiled to kernel calls on strips that stay in L1.
//!
//! Steps name their operands by entries in a table that a [`Frame`] keeps in its scratch: first the
//! constants, then the inputs, the outputs and the registers.

mod builder;
mod lower;
mod merge;
mod step;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

pub(crate) use super::elementwise::{Operand, SPLAT_LEN};
pub(crate) use builder::{ProgramBuilder, Wire};

use super::elementwise::BLOCK_BYTES;
use super::simd::Isa;
use crate::types::{Result, Value};
use step::Step;

/// The part of a 32 KiB L1 that the strips of a program may fill.
const STRIP_BUDGET_BYTES: usize = 24 << 10;

/// Strips are a multiple of this many elements, so that only the last has a partial block.
const STRIP_UNIT: usize = 64;

/// Under this many elements, calls cost more than spilling to L2 does.
const MIN_STRIP: usize = 128;

/// The alignment of scratch and registers, in bytes: a cache line.
const LINE_BYTES: usize = 64;

const CONSTANTS_ENTRY: usize = 0;
const FIRST_INPUT_ENTRY: usize = 1;

/// A block of copies of one element.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Constant([u64; BLOCK_BYTES / 8]);

impl Constant {
    fn new(value: Value) -> Self {
        let (bytes, mask) = (value.bytes(), value.dtype().size() - 1);
        let word = |at| u64::from_ne_bytes(std::array::from_fn(|byte| bytes[(at + byte) & mask]));
        let words = [word(0), word(8)];
        Self(std::array::from_fn(|index| words[index % 2]))
    }
}

/// Compiled elementwise operations.
pub(crate) struct Program {
    isa: Isa,
    steps: Vec<Step>,
    constants: Vec<Constant>,
    inputs: usize,
    /// The element size of each input, then of each output.
    sizes: Vec<usize>,
    registers: usize,
    /// The largest element size that a register holds.
    register_size: usize,
}

impl Program {
    /// The scratch that a frame needs for runs of at most `max_len` elements.
    pub(crate) fn scratch_bytes(&self, max_len: usize) -> usize {
        self.table_bytes() + self.registers * self.register_bytes(self.strip(max_len))
    }

    /// Prepares for runs of at most `max_len` elements. `scratch` is 64-byte aligned, and what it
    /// holds does not matter.
    pub(crate) fn frame<'a>(&'a self, scratch: &'a mut [u8], max_len: usize) -> Frame<'a> {
        let strip = self.strip(max_len);
        let (table_bytes, register_bytes) = (self.table_bytes(), self.register_bytes(strip));
        assert!(scratch.len() >= table_bytes + self.registers * register_bytes);
        let start = scratch.as_mut_ptr();
        assert!(start.addr().is_multiple_of(LINE_BYTES));
        let table = start.cast::<Operand>();
        // SAFETY: the scratch is aligned, and holds the table followed by the registers.
        unsafe {
            table.add(CONSTANTS_ENTRY).write(Operand::splat(self.constants.as_ptr().cast()));
            for register in 0..self.registers {
                let operand = Operand::strip(start.add(table_bytes + register * register_bytes));
                table.add(self.first_register_entry() + register).write(operand);
            }
        }
        Frame { program: self, table, strip, scratch: PhantomData }
    }

    fn first_register_entry(&self) -> usize {
        FIRST_INPUT_ENTRY + self.sizes.len()
    }

    fn table_bytes(&self) -> usize {
        let entries = self.first_register_entry() + self.registers;
        (entries * size_of::<Operand>()).next_multiple_of(LINE_BYTES)
    }

    fn register_bytes(&self, strip: usize) -> usize {
        (strip * self.register_size).next_multiple_of(LINE_BYTES)
    }

    fn strip(&self, max_len: usize) -> usize {
        // A lone kernel reads nothing twice, so it has no use for L1.
        if let [Step::Kernel(..)] = self.steps[..] {
            return max_len.max(1);
        }
        // Most inputs are read once, or are shifts of one another, so only the widest is counted.
        let (inputs, outputs) = self.sizes.split_at(self.inputs);
        let bytes = inputs.iter().max().unwrap_or(&0)
            + outputs.iter().sum::<usize>()
            + self.registers * self.register_size;
        let fitting = STRIP_BUDGET_BYTES / bytes.max(1) / STRIP_UNIT * STRIP_UNIT;
        fitting.max(MIN_STRIP).min(max_len.max(1))
    }
}

/// A program with its registers.
pub(crate) struct Frame<'a> {
    program: &'a Program,
    table: *mut Operand,
    strip: usize,
    scratch: PhantomData<&'a mut [u8]>,
}

impl Frame<'_> {
    /// Computes `len` elements of each output.
    ///
    /// # Safety
    ///
    /// Each input and output is initialised memory, aligned to its dtype, with `len` elements or
    /// [`SPLAT_LEN`] for a splat. An input of `bool` holds only 0 and 1. The outputs are writable
    /// and overlap nothing else.
    pub(crate) unsafe fn run(
        &mut self,
        inputs: &[Operand],
        outputs: &[*mut u8],
        len: usize,
    ) -> Result<()> {
        let program = self.program;
        assert!(
            inputs.len() == program.inputs && inputs.len() + outputs.len() == program.sizes.len()
        );
        let mut start = 0;
        while start < len {
            let outputs = outputs.iter().map(|&output| Operand::strip(output));
            let operands = inputs.iter().copied().chain(outputs).zip(&program.sizes);
            for (entry, (operand, size)) in (FIRST_INPUT_ENTRY..).zip(operands) {
                // SAFETY: the table has an entry for each input and output.
                unsafe { self.table.add(entry).write(operand.skip(start * size)) };
            }
            let strip = self.strip.min(len - start);
            for step in &program.steps {
                // SAFETY: the table is filled, and each entry holds a splat or `strip` elements.
                unsafe { step.run(program.isa, self.table, strip)? };
            }
            start += strip;
        }
        Ok(())
    }
}
