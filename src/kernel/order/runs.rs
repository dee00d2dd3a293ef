//! Sorts lanes, or the runs into which long lanes are cut.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::keys::{Key, with_key};
use super::quick::{arrange, sort, sort_positions};
use super::short;
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::types::{Dims, Result};

/// Sorting a shorter segment costs little more than finding its last key.
const LEAST_UNSORTED_KEYS: usize = 1 << 10;

/// What a sort is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Keys,
    Positions,
}

impl Outcome {
    /// A run has its keys, and then their positions in the lane if those are wanted.
    pub(crate) fn planes(self) -> usize {
        if self == Self::Keys { 1 } else { 2 }
    }

    /// The scratch to sort one key of `size` bytes.
    pub(crate) fn scratch_bytes(self, size: usize) -> usize {
        if self == Self::Keys { size } else { 2 * size_of::<i64>() }
    }
}

/// Sorts whole lanes along the last axis. Positions are `i64`.
pub(crate) struct SortLanes(pub(crate) Outcome);

impl ApplyKernel for SortLanes {
    fn scratch_bytes(&self, _: &[Dims], output: &[usize]) -> usize {
        output[output.len() - 1] * size_of::<i64>()
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let len = output.region.len[output.region.rank() - 1];
        let scratch = &mut scratch[..len * size_of::<i64>()];
        with_key!(inputs[0].dtype, K => {
            let lanes = inputs[0].elements::<K>().chunks(len);
            match self.0 {
                Outcome::Keys if len <= short::MOST_KEYS => {
                    short::sort_lanes::<K>(inputs[0].elements(), output.elements(), len);
                }
                Outcome::Keys => {
                    for (lane, sorted) in lanes.zip(output.elements().chunks_mut(len)) {
                        sorted.copy_from_slice(lane);
                        sort(sorted, cast_slice_mut(scratch));
                    }
                }
                Outcome::Positions => {
                    for (lane, order) in lanes.zip(output.elements().chunks_mut(len)) {
                        sort_positions(lane, order, cast_slice_mut(scratch));
                    }
                }
            }
        });
        Ok(())
    }
}

/// Turns `(.., lane)` into `(.., runs, planes, run)`. The greatest key fills up the last run.
pub(crate) struct SortRuns {
    outcome: Outcome,
    run: usize,
    /// The ranks that get their keys, if no positions are wanted.
    placed: Vec<Range<usize>>,
}

impl SortRuns {
    /// A [merge](super::merge) sorts all that it reads, so within a `segment` only the last key need
    /// be in its place.
    pub(crate) fn new(outcome: Outcome, run: usize, segment: usize) -> Self {
        let ends = (segment..=run).step_by(segment).map(|end| end - 1..end);
        let placed = match segment < LEAST_UNSORTED_KEYS {
            true => std::iter::once(0..run).collect(),
            false => ends.collect(),
        };
        Self { outcome, run, placed }
    }

    fn sort<K: Key>(&self, input: &Block, out: &mut [K], scratch: &mut [u8]) {
        let along = input.region.range(input.region.rank() - 1);
        let lanes = input.elements::<K>().chunks(along.len());
        let runs =
            lanes.flat_map(|lane| lane.chunks(self.run).zip(along.clone().step_by(self.run)));
        for ((keys, start), out) in runs.zip(out.chunks_mut(self.outcome.planes() * self.run)) {
            out.fill(K::MAX);
            let (sorted, positions) = out.split_at_mut(self.run);
            if self.outcome == Outcome::Keys {
                sorted[..keys.len()].copy_from_slice(keys);
                let placed = self.placed.partition_point(|ranks| ranks.start < keys.len());
                arrange(&mut sorted[..keys.len()], cast_slice_mut(scratch), &self.placed[..placed]);
                continue;
            }
            let (order, spare) = cast_slice_mut(scratch).split_at_mut(keys.len());
            sort_positions(keys, order, spare);
            for ((key, position), &at) in sorted.iter_mut().zip(positions).zip(&*order) {
                (*key, *position) = (keys[at as usize], K::wrapping(start as i64 + at));
            }
        }
    }
}

impl ApplyKernel for SortRuns {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        self.run * self.outcome.scratch_bytes(size_of::<i64>())
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let scratch = &mut scratch[..self.scratch_bytes(&[], &[])];
        with_key!(output.dtype, K => self.sort::<K>(&inputs[0], output.elements(), scratch));
        Ok(())
    }
}
