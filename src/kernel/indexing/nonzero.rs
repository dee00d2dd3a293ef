//! The positions at which a line of `bool` is true. Counts by block say where any of them starts.

use super::{carve, carved_bytes, stretch};
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::kernel::simd::Isa;
use crate::memory::Held;
use crate::types::Result;

/// The flags that are looked at together.
const GROUP: usize = 8;

/// For each set of a group's flags, as bits, their offsets.
static OFFSETS: [[u32; GROUP]; 1 << GROUP] = {
    let (mut offsets, mut set) = ([[0; GROUP]; 1 << GROUP], 0);
    while set < offsets.len() {
        let (mut left, mut count) = (set, 0);
        while left != 0 {
            offsets[set][count] = left.trailing_zeros();
            (left, count) = (left & (left - 1), count + 1);
        }
        set += 1;
    }
    offsets
};

/// Eight flags as bits, the first of them lowest.
#[inline(always)]
pub(crate) fn as_bits(flags: [u8; 8]) -> u8 {
    /// Moves the low bit of each byte of a word into its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    (u64::from_le_bytes(flags).wrapping_mul(GATHER) >> 56) as u8
}

/// A line of `len`, which is counted in blocks and read in pieces.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub(crate) len: usize,
    pub(crate) block: usize,
    pub(crate) piece: usize,
}

impl Line {
    pub(crate) fn scratch_bytes(self) -> usize {
        carved_bytes(&[self.piece, (self.piece + GROUP) * 4])
    }

    fn pieces(self, block: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        let end = self.len.min((block + 1) * self.block);
        (block * self.block..end).step_by(self.piece).map(move |it| it..end.min(it + self.piece))
    }
}

/// Gives the count of each block.
pub(crate) struct Tally(pub(crate) Line);

impl GatherKernel for Tally {
    fn run(&self, inputs: &mut dyn Fetch, mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        for (block, count) in output.region.range(0).zip(output.elements::<u64>()) {
            *count = 0;
            for piece in self.0.pieces(block) {
                let flags = &mut scratch[..piece.len()];
                inputs.read(0, &stretch(piece), flags)?;
                let in_byte =
                    |few: &[u8]| few.iter().fold(0u8, |sum, &flag| sum.wrapping_add(flag));
                let (blocks, rest) = flags.as_chunks::<128>();
                let sums = blocks.iter().map(|it| in_byte(it)).chain([in_byte(rest)]);
                *count += sums.map(u64::from).sum::<u64>();
            }
        }
        Ok(())
    }
}

pub(crate) struct Nonzero {
    pub(crate) line: Line,
    /// How many come before each block, and then the total, as `u64`.
    pub(crate) before: Held,
}

/// Writes the offsets of the flags that are set, and gives their number. `out` has a group to spare.
#[inline(always)]
fn offsets(flags: &[u8], out: &mut [u32]) -> usize {
    let ((strips, rest), mut count) = (flags.as_chunks::<64>(), 0);
    for (first, strip) in (0..).step_by(64).zip(strips) {
        if strip.iter().fold(0, |any, flag| any | flag) != 0 {
            for (number, &group) in strip.as_chunks().0.iter().enumerate() {
                let (set, first) = (as_bits(group), first + (number * GROUP) as u32);
                let (slots, offsets) = (&mut out[count..count + GROUP], &OFFSETS[usize::from(set)]);
                (0..GROUP).for_each(|at| slots[at] = first + offsets[at]);
                count += set.count_ones() as usize;
            }
        }
    }
    for (offset, &flag) in (64 * strips.len() as u32..).zip(rest) {
        out[count] = offset;
        count += usize::from(flag);
    }
    count
}

impl GatherKernel for Nonzero {
    fn run(&self, inputs: &mut dyn Fetch, mut out: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let flags = carve::<u8>(&mut scratch, self.line.piece);
        let found = carve::<u32>(&mut scratch, self.line.piece + GROUP);
        let (before, mut next) = (self.before.elements::<u64>(), out.region.start[0]);
        let mut out = out.elements::<i64>();
        while !out.is_empty() {
            let block = before.partition_point(|&count| count <= next as u64) - 1;
            let mut unwanted = next - before[block] as usize;
            for piece in self.line.pieces(block) {
                inputs.read(0, &stretch(piece.clone()), flags)?;
                let count = Isa::best().run(
                    #[inline(always)]
                    || offsets(&flags[..piece.len()], found),
                );
                let wanted = &found[unwanted.min(count)..count];
                let (filled, rest) = out.split_at_mut(wanted.len().min(out.len()));
                for (slot, &offset) in filled.iter_mut().zip(wanted) {
                    *slot = piece.start as i64 + i64::from(offset);
                }
                (next, unwanted, out) = (next + filled.len(), unwanted.saturating_sub(count), rest);
                if out.is_empty() {
                    break;
                }
            }
        }
        Ok(())
    }
}
