//! Merges groups of sorted runs into longer ones, each chunk of which is made by itself.
//!
//! Runs are cut into segments, which rank by their last keys, and then by run. If the first `j`
//! segments of a group are taken, the key of rank `j * segment` lies at most one segment further on
//! in each run. So a chunk reads a little more than it needs of each, and sorts that.

use bytemuck::cast_slice_mut;
use std::ops::Range;

use super::keys::{Key, with_key};
use super::quick::{arrange, sort_positions};
use super::runs::Outcome;
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::types::{Dims, Region, Result};

/// A merge reads about this many keys of a run at a time, or more, unless it takes only
/// `LEAST_GROUP` runs.
const PIECE_KEYS: usize = 512;
const LEAST_GROUP: usize = 16;

/// One level of merging, from `(.., runs, planes, run)` to `(.., groups, planes, group * run)`.
#[derive(Clone, Copy)]
pub(crate) struct Merge {
    pub(crate) outcome: Outcome,
    pub(crate) runs: usize,
    /// Runs in a group. The last may have fewer, and is filled up with the greatest key.
    pub(crate) group: usize,
    /// Keys in a run, a chunk and a segment. Each is a multiple of the next.
    pub(crate) run: usize,
    pub(crate) chunk: usize,
    pub(crate) segment: usize,
}

impl Merge {
    /// The level that merges `runs` of length `run`.
    pub(crate) fn new(outcome: Outcome, runs: usize, run: usize, chunk: usize) -> Self {
        let group = runs.div_ceil(runs.div_ceil(LEAST_GROUP.max(chunk / PIECE_KEYS)));
        Self { outcome, runs, group, run, chunk, segment: 1 << (chunk / 4 / group).ilog2() }
    }

    pub(crate) fn chunks(self) -> usize {
        self.group * (self.run / self.chunk)
    }

    pub(super) fn runs_of(self, group: usize) -> Range<usize> {
        group * self.group..self.runs.min((group + 1) * self.group)
    }

    /// The most keys that a chunk reads.
    fn most_keys(self) -> usize {
        self.chunk + 2 * self.group * self.segment
    }

    pub(crate) fn scratch_bytes(self, size: usize) -> usize {
        let key = self.outcome.planes() * size + self.outcome.scratch_bytes(size);
        (self.most_keys() * key).next_multiple_of(8) + 2 * self.group * size_of::<i64>()
    }

    /// How many segments lie wholly before a chunk for sure, and after how many it ends for sure.
    pub(super) fn marks(self, chunk: usize) -> [usize; 2] {
        let segments = self.chunk / self.segment;
        [(chunk * segments).saturating_sub(self.group), (chunk + 1) * segments]
    }

    fn merge<K: Key>(
        self,
        inputs: &mut dyn Fetch,
        mut output: BlockMut,
        scratch: &mut [u8],
    ) -> Result<()> {
        let axis = output.region.rank() - 3;
        let (group, first) = (output.region.start[axis], output.region.start[axis + 2]);
        let runs = self.runs_of(group);
        if first >= runs.len() * self.run {
            output.elements().fill(K::MAX);
            return Ok(());
        }
        let (planes, most, chunk) = (self.outcome.planes(), self.most_keys(), first / self.chunk);
        let (cuts, scratch) = scratch.split_at_mut(2 * self.group * size_of::<i64>());
        let (read, spare) = scratch.split_at_mut(planes * most * size_of::<K>());
        let lane = (0..axis).map(|axis| output.region.range(axis));
        let own = [group..group + 1, chunk..chunk + 1, 0..2, 0..self.group];
        inputs.read(1, &lane.clone().chain(own).collect(), cuts)?;
        let (starts, ends) = cast_slice_mut::<u8, i64>(cuts).split_at(self.group);

        let shape: Dims = std::iter::repeat_n(1, axis + 1).chain([planes, most]).collect();
        let mut at = Dims::from_elem(0, shape.len());
        for ((run, &start), &end) in runs.zip(starts).zip(ends) {
            let part =
                start as usize * self.segment..self.run.min((end as usize + 1) * self.segment);
            let region: Region = lane.clone().chain([run..run + 1, 0..planes, part]).collect();
            inputs.read_into(0, &region, read, &shape, &at)?;
            at[axis + 2] += region.len[axis + 2];
        }
        let (keys, positions) = cast_slice_mut::<u8, K>(read).split_at_mut(most);
        let keys = &mut keys[..at[axis + 2]];
        let skipped = first - self.marks(chunk)[0] * self.segment;
        let wanted = skipped..skipped + self.chunk;
        let (sorted, sorted_positions) = output.elements::<K>().split_at_mut(self.chunk);
        if self.outcome == Outcome::Keys {
            arrange(keys, cast_slice_mut(spare), std::slice::from_ref(&wanted));
            sorted.copy_from_slice(&keys[wanted]);
            return Ok(());
        }
        let (order, spare) = cast_slice_mut(spare).split_at_mut(keys.len());
        sort_positions(keys, order, spare);
        for ((key, position), &at) in sorted.iter_mut().zip(sorted_positions).zip(&order[wanted]) {
            (*key, *position) = (keys[at as usize], positions[at as usize]);
        }
        Ok(())
    }
}

/// Its inputs are the runs and their [`Cuts`](super::cuts::Cuts).
impl GatherKernel for Merge {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        with_key!(output.dtype, K => self.merge::<K>(inputs, output, scratch))
    }
}
