//! A stable partition of rows by one digit of their keys, and its inverse, along the first axis.
//!
//! The rows are cut into blocks. [`Count`] counts each block's digits, [`Arrange`] orders each block
//! by digit, [`Collect`] reads those segments digit by digit, and [`Restore`] undoes both.

use std::ops::Range;
use std::sync::Arc;

use super::{Rows, carve, carved_bytes, stretch, with_range};
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::memory::Held;
use crate::types::{Region, Result};

/// The most values that a digit has: their cursors stay in L1.
pub(crate) const MOST_DIGITS: usize = 1024;

/// The digit `key / divisor % radix` of `len` keys, in blocks of `block`. `radix` is a power of two.
#[derive(Clone, Copy)]
pub(crate) struct Digit {
    pub(crate) divisor: usize,
    pub(crate) radix: usize,
    pub(crate) len: usize,
    pub(crate) block: usize,
}

impl Digit {
    pub(crate) fn blocks(self) -> usize {
        self.len.div_ceil(self.block)
    }

    /// The scratch of each kernel, for rows of `row_bytes`.
    pub(crate) fn scratch_bytes(self, row_bytes: usize) -> usize {
        carved_bytes(&[self.block * 8, self.block * row_bytes])
    }

    /// The digits of the keys in `range`, which are input 0.
    fn read<'a>(
        self,
        inputs: &mut dyn Fetch,
        range: Range<usize>,
        scratch: &mut &'a mut [u8],
    ) -> Result<&'a mut [u64]> {
        let keys = carve::<u64>(scratch, range.len());
        inputs.read(0, &stretch(range), bytemuck::cast_slice_mut(keys))?;
        let (divisor, mask) = (self.divisor as u64, self.radix as u64 - 1);
        if divisor.is_power_of_two() {
            keys.iter_mut().for_each(|key| *key = *key >> divisor.ilog2() & mask);
        } else {
            keys.iter_mut().for_each(|key| *key = (*key / divisor) & mask);
        }
        Ok(keys)
    }
}

/// Gives `(blocks, radix + 1)`: how many keys of each block have a lesser digit.
pub(crate) struct Count(pub(crate) Digit);

impl GatherKernel for Count {
    fn run(&self, inputs: &mut dyn Fetch, mut out: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let (digit, first) = (self.0, out.region.start[0] * self.0.block);
        let digits = digit.read(inputs, first..digit.len.min(first + digit.block), &mut scratch)?;
        let below = out.elements::<u32>();
        below.fill(0);
        digits.iter().for_each(|&digit| below[digit as usize + 1] += 1);
        (1..below.len()).for_each(|digit| below[digit] += below[digit - 1]);
        Ok(())
    }
}

/// Where the segment of each digit and block lies, before and after the partition.
pub(crate) struct Segments {
    pub(crate) digit: Digit,
    /// What [`Count`] gave.
    below: Held,
    /// The row after the partition at which each begins, digit by digit.
    starts: Vec<usize>,
}

impl Segments {
    pub(crate) fn new(digit: Digit, below: Held) -> Self {
        let mut segments = Self { digit, below, starts: Vec::new() };
        let (mut starts, mut start) = (Vec::with_capacity(digit.radix * digit.blocks()), 0);
        for value in 0..digit.radix {
            for block in 0..digit.blocks() {
                starts.push(start);
                start += segments.within(block, value).len();
            }
        }
        segments.starts = starts;
        segments
    }

    /// The rows of an arranged block that have this digit.
    fn within(&self, block: usize, digit: usize) -> Range<usize> {
        let below = &self.below.elements::<u32>()[block * (self.digit.radix + 1) + digit..];
        below[0] as usize..below[1] as usize
    }

    /// The row of its arranged block that each row of `range`, a block, goes to.
    fn places<'a>(
        &self,
        inputs: &mut dyn Fetch,
        range: Range<usize>,
        scratch: &mut &'a mut [u8],
    ) -> Result<&'a [u64]> {
        let (block, mut next) = (range.start / self.digit.block, [0; MOST_DIGITS]);
        (0..self.digit.radix).for_each(|it| next[it] = self.within(block, it).start as u64);
        let places = self.digit.read(inputs, range, scratch)?;
        for place in &mut *places {
            let next = &mut next[*place as usize % MOST_DIGITS];
            (*place, *next) = (*next, *next + 1);
        }
        Ok(places)
    }
}

/// Its inputs are the keys and the rows.
pub(crate) struct Arrange(pub(crate) Arc<Segments>);

impl GatherKernel for Arrange {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let places = self.0.places(inputs, output.region.range(0), &mut scratch)?;
        inputs.read(1, &output.region, scratch)?;
        let pairs = places.iter().enumerate().map(|(row, &place)| (row, place as usize));
        let rows = Rows::of(&output.region.len, 0, output.dtype.size());
        rows.copy(&scratch[..output.bytes.len()], output.bytes, pairs);
        Ok(())
    }
}

/// Its input is what [`Arrange`] gave.
pub(crate) struct Collect(pub(crate) Arc<Segments>);

impl GatherKernel for Collect {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, _: &mut [u8]) -> Result<()> {
        let (segments, wanted) = (&self.0, output.region.range(0));
        let rows = Rows::of(&output.region.len, 0, output.dtype.size());
        let first = segments.starts.partition_point(|&start| start <= wanted.start) - 1;
        let starts = segments.starts.iter().enumerate().skip(first);
        for (number, &start) in starts.take_while(|(_, start)| **start < wanted.end) {
            let (digit, block) =
                (number / segments.digit.blocks(), number % segments.digit.blocks());
            let within = segments.within(block, digit);
            let (low, high) = (start.max(wanted.start), wanted.end.min(start + within.len()));
            let from = block * segments.digit.block + within.start + (low - start);
            let out = &mut output.bytes[rows.bytes(low - wanted.start)..];
            inputs.read(0, &with_range(&output.region, 0, from..from + (high - low)), out)?;
        }
        Ok(())
    }
}

/// Its inputs are the keys and rows in the order that [`Collect`] gave.
pub(crate) struct Restore(pub(crate) Arc<Segments>);

impl GatherKernel for Restore {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let (segments, region) = (&self.0, &output.region);
        let places = segments.places(inputs, region.range(0), &mut scratch)?;
        let rows = Rows::of(&region.len, 0, output.dtype.size());
        let block = region.start[0] / segments.digit.block;
        for digit in 0..segments.digit.radix {
            let within = segments.within(block, digit);
            let start = segments.starts[digit * segments.digit.blocks() + block];
            let segment = with_range(region, 0, start..start + within.len());
            inputs.read(1, &segment, &mut scratch[rows.bytes(within.start)..])?;
        }
        let pairs = places.iter().enumerate().map(|(row, &place)| (place as usize, row));
        rows.copy(&scratch[..output.bytes.len()], output.bytes, pairs);
        Ok(())
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        (input == 0).then(|| stretch(output.range(0)))
    }
}
