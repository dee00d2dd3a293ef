//! The positions at which a line of `bool` is true. Counts by block say where any of them starts.

use super::{carve, carved_bytes, stretch};
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::memory::Held;
use crate::types::Result;

/// A line of `len`, which is counted in blocks and read in pieces.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub(crate) len: usize,
    pub(crate) block: usize,
    pub(crate) piece: usize,
}

impl Line {
    pub(crate) fn scratch_bytes(self) -> usize {
        carved_bytes(&[self.piece, (self.piece + 1) * 4])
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
                *count += u64::from(flags.iter().map(|&flag| u32::from(flag)).sum::<u32>());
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

/// Writes the offsets of the flags that are set, and gives their number. `out` has one to spare.
fn offsets(flags: &[u8], out: &mut [u32]) -> usize {
    let mut count = 0;
    for (first, group) in (0..).step_by(32).zip(flags.chunks(32)) {
        if group != [0; 32] {
            for (offset, &flag) in (first..).zip(group) {
                out[count] = offset;
                count += usize::from(flag);
            }
        }
    }
    count
}

impl GatherKernel for Nonzero {
    fn run(&self, inputs: &mut dyn Fetch, mut out: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let flags = carve::<u8>(&mut scratch, self.line.piece);
        let found = carve::<u32>(&mut scratch, self.line.piece + 1);
        let (before, mut next) = (self.before.elements::<u64>(), out.region.start[0]);
        let mut out = out.elements::<i64>();
        while !out.is_empty() {
            let block = before.partition_point(|&count| count <= next as u64) - 1;
            let mut unwanted = next - before[block] as usize;
            for piece in self.line.pieces(block) {
                inputs.read(0, &stretch(piece.clone()), flags)?;
                let count = offsets(&flags[..piece.len()], found);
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
