//! Calls a function on each declared chunk, widened by an overlap.

use std::ops::Range;

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Function, Place, call, wrong_shape};
use crate::kernel::block::{Block, BlockMut, Fetch, GatherKernel};
use crate::memory::Layout;
use crate::types::{Boundary, Chunks, DType, Dims, Region, Result, Value, volume};

pub(crate) struct OnChunks {
    pub(crate) function: Arc<Function>,
    pub(crate) chunks: Chunks,
    /// The chunks of the output, which has at least the inputs' rank. Each stands for the chunk of
    /// the inputs with the same numbers.
    pub(crate) results: Chunks,
    pub(crate) overlap: Overlap,
    /// The dtype of each input, and what lies past its ends under a constant boundary.
    pub(crate) inputs: Vec<(DType, Option<Value>)>,
}

#[derive(Clone)]
pub(crate) struct Overlap {
    /// One an axis.
    pub(crate) depth: Dims,
    /// With none, a block at an end of the array has no overlap there.
    pub(crate) boundary: Option<Boundary>,
}

/// Consecutive indices of an input, and the index of the block at which they go.
type Run = (Range<usize>, usize);

impl OnChunks {
    /// The shape of the largest block.
    pub(crate) fn largest(&self) -> Dims {
        let spans = self.chunks.cuts.spans().into_iter().zip(&self.overlap.depth);
        spans.map(|(len, &depth)| len.saturating_add(depth.saturating_mul(2))).collect()
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        let each = self.inputs.iter().map(|&(dtype, _)| self.block_bytes(dtype));
        each.fold(0, usize::saturating_add)
    }

    fn block_bytes(&self, dtype: DType) -> usize {
        Layout::padded(volume(&self.largest()).saturating_mul(dtype.size()))
    }

    /// The inputs' chunks that give these chunks of the output.
    fn source(&self, output: &Region) -> Region {
        let along = |axis: usize| {
            let range = output.range(axis);
            let chunk = |index| self.chunks.interval(axis, self.results.ordinal(axis, index));
            chunk(range.start).start..chunk(range.end - 1).end
        };
        (0..self.overlap.depth.len()).map(along).collect()
    }

    /// The indices along `axis` of the block around `own`. They may lie past the ends.
    fn widened(&self, axis: usize, own: Range<usize>) -> Range<isize> {
        let (depth, len) = (self.overlap.depth[axis] as isize, self.chunks.cuts.shape[axis]);
        let (start, end) = (own.start as isize - depth, own.end as isize + depth);
        if self.overlap.boundary.is_some() {
            start..end
        } else {
            start.max(0)..end.min(len as isize)
        }
    }

    fn runs(&self, axis: usize, wanted: Range<isize>) -> Vec<Run> {
        let (len, first) = (self.chunks.cuts.shape[axis], wanted.start);
        let (mut runs, mut index) = (Vec::new(), first);
        let boundary = self.overlap.boundary.unwrap_or(Boundary::Edge);
        while index < wanted.end {
            let source = boundary.source(index, len);
            let continues = source.filter(|&at| boundary.source(index + 1, len) == Some(at + 1));
            let count = continues.map_or(1, |at| (len - at).min((wanted.end - index) as usize));
            runs.extend(source.map(|at| (at..at + count, (index - first) as usize)));
            index += count as isize;
        }
        runs
    }
}

impl GatherKernel for OnChunks {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let own = self.source(&output.region);
        let wanted = Vec::from_iter((0..own.rank()).map(|a| self.widened(a, own.range(a))));
        let shape: Dims = wanted.iter().map(ExactSizeIterator::len).collect();
        let runs = Vec::from_iter((0..own.rank()).map(|a| self.runs(a, wanted[a].clone())));
        let combinations = Region::whole(&runs.iter().map(Vec::len).collect::<Dims>());
        let mut blocks = SmallVec::<[Block; 2]>::new();
        for (input, &(dtype, constant)) in self.inputs.iter().enumerate() {
            let bytes;
            (bytes, scratch) = scratch.split_at_mut(self.block_bytes(dtype));
            let bytes = &mut bytes[..volume(&shape) * dtype.size()];
            let is_inside =
                |(runs, &len): (&Vec<Run>, &usize)| runs.len() == 1 && runs[0].0.len() == len;
            if let Some(constant) = constant.filter(|_| !runs.iter().zip(&shape).all(is_inside)) {
                let slots = bytes.chunks_exact_mut(dtype.size());
                slots.for_each(|slot| slot.copy_from_slice(constant.bytes()));
            }
            combinations.split(
                |_, index| index + 1,
                |chosen| {
                    let chosen = runs.iter().zip(&chosen.start).map(|(runs, &run)| &runs[run]);
                    let at: Dims = chosen.clone().map(|run| run.1).collect();
                    let region = chosen.map(|run| run.0.clone()).collect();
                    inputs.read_into(input, &region, bytes, &shape, &at)
                },
            )?;
            blocks.push(Block { region: Region::whole(&shape), dtype, bytes });
        }
        let place = Place { start: own.start.clone(), array_shape: self.chunks.cuts.shape.clone() };
        let (declared, size) = (&output.region.len, output.dtype.size());
        call(&*self.function, &blocks, &place, &mut |returned, bytes| {
            if *returned == declared[..] {
                output.bytes.copy_from_slice(bytes);
            } else if *returned == shape[..] && *declared == own.len {
                let start =
                    own.start.iter().zip(&wanted).map(|(&own, all)| own as isize - all.start);
                let inner =
                    Region { start: start.map(|i| i as usize).collect(), len: own.len.clone() };
                trim(bytes, &shape, &inner, size, output.bytes);
            } else {
                return Err(wrong_shape(returned, declared));
            }
            Ok(())
        })
    }

    fn hull(&self, _: usize, output: &Region) -> Option<Region> {
        let own = self.source(output);
        let along = |axis| {
            let runs = self.runs(axis, self.widened(axis, own.range(axis))).into_iter();
            runs.map(|run| run.0).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
        };
        (0..own.rank()).map(along).collect()
    }
}

/// Copies `inner` of an array of `shape`, which has at least one axis.
fn trim(from: &[u8], shape: &[usize], inner: &Region, size: usize, to: &mut [u8]) {
    let last = shape.len() - 1;
    let mut rows = to.chunks_exact_mut(inner.len[last] * size);
    let end_of = |axis, index| if axis == last { usize::MAX } else { index + 1 };
    let Ok(()) = inner.split(end_of, |row| {
        let first = row.start.iter().zip(shape).fold(0, |first, (index, len)| first * len + index);
        rows.next()
            .into_iter()
            .for_each(|to| to.copy_from_slice(&from[first * size..][..to.len()]));
        Ok::<(), std::convert::Infallible>(())
    });
}
