//! One quantile of a window that moves along each lane, and is kept sorted.

use bytemuck::cast_slice_mut;

use super::keys::{Key, with_key};
use super::quantile::Ranking;
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::types::{Dims, Result};

/// Takes the keys of floats. A window is cut off at the ends of its lane.
pub(crate) struct MovingRanking {
    pub(crate) ranking: Ranking,
    pub(crate) before: usize,
    pub(crate) after: usize,
}

impl MovingRanking {
    /// `out` is for the elements of `lane` from `first` on.
    fn of_lane<K: Key>(&self, lane: &[K], first: usize, out: &mut [i64], sorted: &mut [K]) {
        let window =
            |at: usize| at.saturating_sub(self.before)..lane.len().min(at + self.after + 1);
        let mut held = window(first);
        sorted[..held.len()].copy_from_slice(&lane[held.clone()]);
        sorted[..held.len()].sort_unstable();
        for (next, out) in (first..).map(window).zip(out) {
            if held.start < next.start {
                let at = sorted[..held.len()].partition_point(|&key| key < lane[held.start]);
                sorted.copy_within(at + 1..held.len(), at);
                held.start += 1;
            }
            if held.end < next.end {
                let at = sorted[..held.len()].partition_point(|&key| key <= lane[held.end]);
                sorted.copy_within(at..held.len(), at + 1);
                sorted[at] = lane[held.end];
                held.end += 1;
            }
            let numbers = sorted[..held.len()].partition_point(|&key| key != K::MAX);
            *out = match self.ranking.place(0, numbers, held.len()) {
                Some((ranks, part)) => {
                    self.ranking.between(ranks.map(|it| sorted[it].into()), part)
                }
                None => self.ranking.nan(),
            };
        }
    }
}

impl ApplyKernel for MovingRanking {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        (self.before + 1 + self.after) * size_of::<i64>()
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (input, axis) = (&inputs[0], output.region.rank() - 1);
        let (first, len) =
            (output.region.start[axis] - input.region.start[axis], output.region.len[axis]);
        let scratch = &mut scratch[..self.scratch_bytes(&[], &[])];
        with_key!(input.dtype, K => {
            let lanes = input.elements::<K>().chunks(input.region.len[axis]);
            for (lane, out) in lanes.zip(output.elements().chunks_mut(len)) {
                self.of_lane(lane, first, out, cast_slice_mut(scratch));
            }
        });
        Ok(())
    }
}
