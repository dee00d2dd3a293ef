//! A concatenation, which a pass reads as if it were a file: a chunk at a time, through its cache.
//!
//! Each input is a pass of its own that is never scheduled, but run for one chunk when that is
//! wanted. Chunks begin anew at each input, so none straddles two.

use std::ops::Range;

use super::Pass;
use crate::schedule::{Context, Needs};
use crate::types::{Cuts, Dims, Region, Result};

pub(crate) struct Joined {
    axis: usize,
    /// Exact along the other axes. Along `axis` they are what tiles aim for.
    pub(crate) chunks: Cuts,
    /// Where each input begins, then where the last ends.
    starts: Vec<usize>,
    /// Absent for an input of which nothing is wanted.
    parts: Vec<Option<Part>>,
    /// Of the costliest input.
    pub(crate) needs: Needs,
    pub(crate) is_regular: bool,
}

/// Computes the wanted chunks of one input.
pub(crate) struct Part {
    pub(crate) pass: Pass,
    /// The index of the concatenation at which the pass begins.
    pub(crate) start: Dims,
}

impl Joined {
    pub(crate) fn new(
        axis: usize,
        chunks: Cuts,
        starts: Vec<usize>,
        parts: Vec<Option<Part>>,
    ) -> Self {
        let needs =
            parts.iter().flatten().fold(Needs::default(), |most, part| most.or(part.pass.needs));
        let is_regular = starts.iter().rev().skip(1).all(|start| start % chunks.span(axis) == 0);
        Self { axis, chunks, starts, parts, needs, is_regular }
    }

    pub(crate) fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.parts.iter().flatten().map(|part| &part.pass)
    }

    /// Whether its chunks along `axis` are those of [`chunks`](Self::chunks).
    pub(crate) fn is_regular_along(&self, axis: usize) -> bool {
        self.is_regular || axis != self.axis
    }

    /// The indices along `axis` of the chunk that holds `index`.
    pub(super) fn chunk(&self, axis: usize, index: usize) -> Range<usize> {
        let (start, end) = match self.input_at(index).filter(|_| axis == self.axis) {
            Some(input) => (self.starts[input], self.starts[input + 1]),
            None => (0, self.chunks.shape[axis]),
        };
        let within = self.chunks.rulers[axis].around(index - start, end - start);
        start + within.start..start + within.end
    }

    /// Computes a chunk into `out`, in row-major order.
    pub(super) fn read(
        &self,
        chunk: &Region,
        out: &mut [u8],
        scratch: &mut [u8],
        context: &Context,
    ) -> Result<()> {
        let part =
            self.input_at(chunk.start[self.axis]).and_then(|input| self.parts[input].as_ref());
        let is_planned = |part: &&Part| {
            let planned = Region { start: part.start.clone(), len: part.pass.tiles.shape.clone() };
            planned.intersection(chunk) == *chunk
        };
        // An exchange copies the gaps between nearby loads too, but nothing ever uses them.
        let Some(Part { pass, start }) = part.filter(is_planned) else { return Ok(()) };
        pass.fill(&chunk.within(start), out, scratch, context)
    }

    fn input_at(&self, index: usize) -> Option<usize> {
        self.starts
            .partition_point(|&start| start <= index)
            .checked_sub(1)
            .filter(|&input| input < self.parts.len())
    }
}
