//! A concatenation or a gather, which a pass reads as if it were a file: a chunk at a time, through
//! its cache.
//!
//! Each input is a pass of its own that is never scheduled, but run for a box when that is wanted.
//! The inputs of a concatenation take turns in one scratch. Those of a gather keep their caches for
//! as long as the task that reads it.

use std::sync::Arc;

use super::{Pass, Task};
use crate::kernel::block::{BlockMut, Fetch, Gather};
use crate::kernel::strided::Strided;
use crate::memory::{Layout, Span};
use crate::schedule::{Context, Needs};
use crate::stage::workspace::Workspace;
use crate::types::{Chunks, DType, Dims, Origin, Region, Result, volume};

pub(crate) struct Computed {
    pub(crate) chunks: Chunks,
    method: Method,
    /// Absent for an input of which nothing is wanted.
    parts: Vec<Option<Part>>,
    /// What computing one chunk needs, apart from `state_bytes`.
    pub(crate) needs: Needs,
    /// The workspace that it keeps from chunk to chunk.
    pub(crate) state_bytes: usize,
}

pub(crate) enum Method {
    /// Where each input begins along `axis`, then where the last ends. No chunk straddles two.
    Concat {
        axis: usize,
        starts: Vec<usize>,
    },
    Gather {
        gather: Arc<Gather>,
        dtype: DType,
        origin: Origin,
    },
}

/// Computes the wanted boxes of one input.
pub(crate) struct Part {
    pub(crate) pass: Pass,
    /// The index, of a concatenation or of a gather's input, at which the pass begins.
    pub(crate) start: Dims,
    pub(crate) size: usize,
}

impl Computed {
    pub(crate) fn new(chunks: Chunks, method: Method, parts: Vec<Option<Part>>) -> Self {
        let each = || parts.iter().flatten().map(|part| part.pass.needs);
        let most = each().fold(Needs::default(), Needs::or);
        let (needs, state_bytes) = match &method {
            Method::Concat { .. } => (most, 0),
            Method::Gather { gather, .. } => {
                let heap = each().fold(gather.heap_bytes, |sum, it| sum.saturating_add(it.heap));
                let kept = each().map(|needs| Layout::padded(needs.workspace));
                let waits = most.waits || gather.kernel.waits();
                let needs = Needs { workspace: gather.scratch_bytes, heap, waits };
                (needs, kept.fold(0, usize::saturating_add))
            }
        };
        Self { chunks, method, parts, needs, state_bytes }
    }

    pub(crate) fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.parts.iter().flatten().map(|part| &part.pass)
    }

    pub(crate) fn is_slow(&self) -> bool {
        matches!(&self.method, Method::Gather { gather, .. } if gather.kernel.is_slow())
            || self.passes().flat_map(|pass| &pass.feeds).any(|feed| feed.supply.is_slow())
    }

    /// Whether a tile that keeps to the cuts along `axis` repeats none of its neighbours' work.
    pub(crate) fn parts_cleanly(&self, axis: usize) -> bool {
        self.chunks.is_regular_along(axis)
            && !matches!(&self.method, Method::Gather { gather, .. } if gather.overlapping.contains(axis))
    }

    /// The tasks that compute a gather's inputs, in `state`.
    fn begin<'a>(&'a self, workspace: Workspace, state: Span, context: &'a Context) -> Inputs<'a> {
        let parts = self.parts.iter().flatten();
        let mut offset = state.offset;
        let tasks = parts.filter(|_| matches!(self.method, Method::Gather { .. })).map(|part| {
            let own = Span { offset, len: part.pass.needs.workspace };
            offset += Layout::padded(own.len);
            (
                part,
                Task {
                    is_revisited: true,
                    ..Task::inner(&part.pass, workspace.within(own), context)
                },
            )
        });
        Inputs(tasks.collect())
    }

    pub(super) fn can_fill(&self, chunk: &Region, out: &Strided) -> bool {
        matches!(self.method, Method::Concat { .. }) || out.is_dense(chunk)
    }

    /// # Safety
    /// `out` must hold `chunk`, in a way that it [can fill](Self::can_fill), for this task alone.
    unsafe fn read(
        &self,
        chunk: &Region,
        out: Strided,
        scratch: &mut [u8],
        inputs: &mut Inputs,
        context: &Context,
    ) -> Result<()> {
        match &self.method {
            Method::Concat { axis, starts } => {
                let input = starts.partition_point(|&start| start <= chunk.start[*axis]) - 1;
                // An exchange copies the gaps between nearby loads too, but nothing ever uses them.
                let Some(part) = self.parts[input].as_ref().filter(|it| it.holds(chunk)) else {
                    return Ok(());
                };
                let region = chunk.within(&part.start);
                let out = Strided::new(out.at(&chunk.start), &region, out.strides, part.size);
                Task::inner(&part.pass, Workspace::new(scratch), context).fill(&region, out)
            }
            Method::Gather { gather, dtype, origin } => {
                context.check()?;
                let len = chunk.volume() * dtype.size();
                // SAFETY: the caller's promise.
                let bytes = unsafe { std::slice::from_raw_parts_mut(out.at(&chunk.start), len) };
                let output = BlockMut { region: chunk.clone(), dtype: *dtype, bytes };
                let scratch = &mut scratch[..gather.scratch_bytes];
                gather.kernel.run(inputs, output, scratch).map_err(|error| error.at(*origin))
            }
        }
    }
}

impl<'a> Task<'a> {
    /// Computes a chunk of the feed `number`, which `computed` supplies.
    ///
    /// # Safety
    /// That of [`Computed::read`].
    pub(super) unsafe fn compute_chunk(
        &mut self,
        number: usize,
        computed: &'a Computed,
        chunk: &Region,
        out: Strided,
    ) -> Result<()> {
        let Self { pass, workspace, context, .. } = *self;
        let inputs = self.inner[number]
            .get_or_insert_with(|| computed.begin(workspace, pass.feeds[number].state, context));
        // SAFETY: the caller's promise, and one read or write runs at a time.
        unsafe { computed.read(chunk, out, workspace.bytes(pass.io_scratch), inputs, context) }
    }
}

impl Part {
    fn holds(&self, region: &Region) -> bool {
        let planned = Region { start: self.start.clone(), len: self.pass.tiles.shape.clone() };
        planned.intersection(region) == *region
    }
}

/// The inputs of a gather within one task.
pub(super) struct Inputs<'a>(Vec<(&'a Part, Task<'a>)>);

impl Fetch for Inputs<'_> {
    fn read_into(
        &mut self,
        input: usize,
        region: &Region,
        out: &mut [u8],
        shape: &[usize],
        at: &[usize],
    ) -> Result<()> {
        if region.volume() == 0 {
            return Ok(());
        }
        let (part, task) = &mut self.0[input];
        let target = Region { start: at.into(), len: region.len.clone() };
        assert!(part.holds(region) && Region::whole(shape).intersection(&target) == target);
        assert!(volume(shape) * part.size <= out.len());
        assert!(out.as_ptr().addr().is_multiple_of(part.size.min(align_of::<u64>())));
        let array = Strided::row_major(out.as_mut_ptr(), &Region::whole(shape), part.size);
        let region = region.within(&part.start);
        task.fill(&region, Strided::new(array.at(at), &region, array.strides, part.size))
    }
}
