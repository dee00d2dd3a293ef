//! Where each chunk of a [`Merge`] begins and ends in each run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bytemuck::cast_slice_mut;

use super::merge::Merge;
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::types::{Region, Result};

/// Last keys of one run that are fetched together.
const WINDOW_KEYS: usize = 32;

/// Turns the segments' last keys `(.., runs, segments)` into `(.., groups, chunks, 2, group)`: how
/// many of each run's segments come before each mark. Both are `i64`.
pub(crate) struct Cuts(pub(crate) Merge);

impl Cuts {
    /// What it allocates for each run of a group.
    pub(crate) const RUN_BYTES: usize = size_of::<Run>() + 4 * size_of::<i64>();
}

struct Run {
    number: usize,
    taken: usize,
    /// Which window of its last keys is in `keys`.
    window: Option<usize>,
    keys: [i64; WINDOW_KEYS],
}

/// Takes the segments of a group in order.
struct Walk<'a> {
    inputs: &'a mut dyn Fetch,
    /// The box of the last fetch.
    region: Region,
    segments: usize,
    runs: Vec<Run>,
    taken: usize,
    stride: usize,
    /// For each run that has `stride` more segments, the last key of those.
    next: BinaryHeap<Reverse<(i64, usize)>>,
}

impl Walk<'_> {
    fn offer(&mut self, at: usize) -> Result<()> {
        let (run, rank) = (&mut self.runs[at], self.region.rank());
        let segment = run.taken + self.stride - 1;
        if segment >= self.segments {
            return Ok(());
        }
        let start = segment / WINDOW_KEYS * WINDOW_KEYS;
        if run.window.replace(start) != Some(start) {
            self.region.set_range(rank - 2, run.number..run.number + 1);
            self.region.set_range(rank - 1, start..self.segments.min(start + WINDOW_KEYS));
            self.inputs.read(0, &self.region, cast_slice_mut(&mut run.keys))?;
        }
        self.next.push(Reverse((run.keys[segment - start], at)));
        Ok(())
    }

    /// Goes on towards the first `mark` segments, and reaches them if the stride is 1.
    fn advance(&mut self, mark: usize) -> Result<()> {
        // Each other run may have all but one segment of a stride before the one that is taken.
        while self.taken + self.runs.len() * (self.stride - 1) < mark
            && let Some(Reverse((_, at))) = self.next.pop()
        {
            self.runs[at].taken += self.stride;
            self.taken += self.stride;
            self.offer(at)?;
        }
        Ok(())
    }
}

impl GatherKernel for Cuts {
    fn run(&self, inputs: &mut dyn Fetch, mut output: BlockMut, _: &mut [u8]) -> Result<()> {
        let (merge, axis) = (self.0, output.region.rank() - 4);
        let run = |number| Run { number, taken: 0, window: None, keys: [0; WINDOW_KEYS] };
        let mut walk = Walk {
            inputs,
            region: (0..axis + 2).map(|axis| output.region.range(axis)).collect(),
            segments: merge.run / merge.segment,
            runs: merge.runs_of(output.region.start[axis]).map(run).collect(),
            taken: 0,
            stride: 1,
            next: BinaryHeap::new(),
        };
        let marks = output.region.range(axis + 1).flat_map(|chunk| merge.marks(chunk));
        let mut rows = Vec::from_iter(marks.zip(output.elements::<i64>().chunks_mut(merge.group)));
        rows.sort_by_key(|row| row.0);
        for power in (0..=(rows[0].0 / merge.group).max(1).ilog2()).rev() {
            walk.stride = 1 << power;
            walk.next.clear();
            (0..walk.runs.len()).try_for_each(|at| walk.offer(at))?;
            walk.advance(rows[0].0)?;
        }
        for (mark, row) in rows {
            walk.advance(mark)?;
            row.fill(0);
            row.iter_mut().zip(&walk.runs).for_each(|(cut, run)| *cut = run.taken as i64);
        }
        Ok(())
    }
}
