//! Sorts along an axis, and their first few elements.

use ndarray::{Slice, SliceInfoElem};

use super::{ascending, lane_bytes};
use crate::array::dynamic::Built;
use crate::array::primitive::Room;
use crate::array::table::methods;
use crate::array::{AxisId, DynArray};
use crate::kernel::block::{Apply, Gather, Need, Reading};
use crate::kernel::order::cuts::Cuts;
use crate::kernel::order::keys::Coding;
use crate::kernel::order::merge::Merge;
use crate::kernel::order::runs::{Outcome, SortLanes, SortRuns};
use crate::kernel::order::top::{Candidates, Entry, Winners};
use crate::types::{AxisSet, Chunks, DType, Dims, Element, IndexMap, Origin, Result, volume};

/// Fewer lanes than this leave threads idle, so long ones are cut into about this many runs.
const ENOUGH_RUNS: usize = 16;
/// A run of this many keys repays its merging.
const LEAST_RUN_KEYS: usize = 1 << 16;
/// The chunks of a merge whose cuts are found by one task.
const CUT_CHUNKS: usize = 32;
/// A heap beats a sort if it keeps at most one key in this many, or at most this many.
const HEAP_SHARE: usize = 16;
/// Lanes are cut into parts only while each keeps at most one key in this many.
const PART_SHARE: usize = 64;

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Sorts along `axis`, with NaN last. A lane may be larger than memory.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::from_ndarray(ndarray::array![3, 1, 2, 1]);
    /// assert_eq!(x.sort(0).compute()?.as_slice(), Some(&[1, 1, 2, 3][..]));
    /// assert_eq!(x.argsort(0).compute()?.as_slice(), Some(&[1, 3, 2, 0][..]));
    /// assert_eq!(x.topk(2, 0).compute()?.as_slice(), Some(&[3, 2][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn sort<Element>(axis: impl Into<AxisId>) -> T { x.ordered(Outcome::Keys, None, axis.into(), at) }
    /// The positions along `axis` that would [`sort`](Self::sort) it. Equal elements keep their order.
    fn argsort<Element>(axis: impl Into<AxisId>) -> i64 {
        x.ordered(Outcome::Positions, None, axis.into(), at)
    }
    /// The `k` greatest elements along `axis`, greatest first, or if `k` is negative the `-k` least,
    /// least first. NaN is the greatest. A shorter axis gives all that it has.
    fn topk<Element>(k: isize, axis: impl Into<AxisId>) -> T {
        x.ordered(Outcome::Keys, Some(k), axis.into(), at)
    }
    /// The positions of [`topk`](Self::topk). The first of equal elements comes first.
    fn argtopk<Element>(k: isize, axis: impl Into<AxisId>) -> i64 {
        x.ordered(Outcome::Positions, Some(k), axis.into(), at)
    }
}}

impl DynArray {
    fn ordered(&self, outcome: Outcome, top: Option<isize>, axis: AxisId, at: Origin) -> Self {
        self.later(move |x| {
            let (axis, dtype) = (x.axis(&axis, at)?, x.node.dtype);
            let (is_descending, joins_zeros) = (top > Some(0), outcome == Outcome::Positions);
            let coding = Coding { is_descending, joins_zeros, ..ascending(dtype, at)? };
            let mut shape = x.node.shape.clone();
            shape[axis] = top.map_or(usize::MAX, isize::unsigned_abs).min(shape[axis]);
            let first = x.keys(coding, &[axis], at).first_sorted(outcome, shape[axis], at)?;

            let labels =
                x.own_labels().map(|it| it.without_coordinates([axis].into_iter().collect()));
            let (values, labels) = match outcome {
                Outcome::Keys => (first.decoded(coding, dtype, at), labels),
                Outcome::Positions => (first, labels.map(|it| it.after_arithmetic())),
            };
            let grid = x.grid.view(&IndexMap::identity(&shape), &shape);
            Ok(Built::new(values.with_last_at(axis)?.node()?, grid).labelled(labels))
        })
    }

    /// The `k` least keys along the last axis, or their positions.
    pub(super) fn first_sorted(&self, outcome: Outcome, k: usize, at: Origin) -> Result<Self> {
        let (mut shape, key) = (Dims::from_slice(self.shape()?), self.dtype()?);
        let dtype = if outcome == Outcome::Keys { key } else { DType::I64 };
        let outer = shape.len() - 1;
        let len = std::mem::replace(&mut shape[outer], k);
        Ok(Self::deferred(&[self], dtype, &shape, at, move |inputs, room| {
            let (keys, bytes) = (&inputs[0], lane_bytes(room));
            let is_few = k < len && k <= HEAP_SHARE.max(len / HEAP_SHARE);
            let is_shared =
                volume(&keys.shape()?[..outer]) < ENOUGH_RUNS / 4 && len > 4 * LEAST_RUN_KEYS;
            let first = if is_few && k <= bytes / 2 / size_of::<Entry>() {
                keys.by_heaps(outcome, k, room, at)?
            } else if !is_shared && len <= bytes / (key.size() + dtype.size() + size_of::<i64>()) {
                keys.over_lanes(SortLanes(outcome), outer, dtype, &[len], at)?
            } else {
                keys.by_merging(outcome, bytes, at)?
            };
            Ok(first.ending_with(&[(..k).into()])?.converted(dtype, at))
        }))
    }

    /// Slices the last axes.
    pub(crate) fn ending_with(&self, items: &[SliceInfoElem]) -> Result<Self> {
        let whole = std::iter::repeat_n((..).into(), self.ndim()? - items.len());
        Ok(self.slice(Vec::from_iter(whole.chain(items.iter().copied()))))
    }

    fn by_heaps(&self, outcome: Outcome, k: usize, room: Room, at: Origin) -> Result<Self> {
        let (outer, heap) = (self.ndim()? - 1, k * size_of::<Entry>());
        let mut stream = self.stream(outer, room.table_bytes() / heap, room)?;
        // The heaps of all parts are stored, and then those of a lane are held together.
        let worth = stream.shape[outer] / k / PART_SHARE;
        stream.parts = stream.parts.min(lane_bytes(room) / 2 / heap).min(worth).max(1);
        let heaps =
            self.streamed(&stream, Candidates { stream: stream.clone(), k }, &[k, 2], 0, at);
        heaps.over_lanes(Winners { outcome, parts: stream.parts, k }, outer, DType::I64, &[k], at)
    }

    /// Keeps sorted runs, and merges them level by level. The lanes come out longer than they were.
    fn by_merging(&self, outcome: Outcome, bytes: usize, at: Origin) -> Result<Self> {
        let (outer, planes) = (self.ndim()? - 1, outcome.planes());
        let (lanes, len) = (&self.shape()?[..outer], self.shape()?[outer]);
        // Positions are kept beside the keys, in the same dtype.
        let is_far = outcome == Outcome::Positions && i32::try_from(len).is_err();
        let dtype = if is_far { DType::I64 } else { self.dtype()? };
        let size = planes * dtype.size();
        // A merge holds its chunk, and sorts up to half as much again.
        let most = bytes / (size + (size + outcome.scratch_bytes(dtype.size())) * 3 / 2);
        let most = most.min(LEAST_RUN_KEYS.max(len / ENOUGH_RUNS));
        let unit = 1 << (most.ilog2() - 2);
        let chunk = most / unit * unit;
        let shaped = |last: &[usize]| -> Dims { [lanes, last].concat().into() };
        let one = |last: &[usize]| -> Dims { [&vec![1; outer], last].concat().into() };

        let (mut runs, mut run) = (len.div_ceil(chunk), chunk);
        let along = Need::Near { axis: outer, step: run, before: 0, after: run - 1 };
        let apply = Apply {
            kernel: Box::new(SortRuns::new(
                outcome,
                run,
                Merge::new(outcome, runs, run, chunk).segment,
            )),
            inputs: vec![(0..outer).map(Need::same).chain([along]).collect()],
            whole: (outer + 1..outer + 3).collect(),
        };
        let shape = shaped(&[runs, planes, run]);
        let mut sorted = Self::from_apply(apply, &[&self.converted(dtype, at)], dtype, &shape, at);
        while runs > 1 {
            let merge @ Merge { group, segment, .. } = Merge::new(outcome, runs, run, chunk);
            let groups = runs.div_ceil(group);
            let gather = |kernel, chunks, tiles: &[Dims]| Gather {
                kernel,
                chunks,
                overlapping: AxisSet::default(),
                inputs: tiles
                    .iter()
                    .map(|it| Reading { tile: it.clone(), is_scattered: true })
                    .collect(),
                scratch_bytes: 0,
                heap_bytes: 0,
            };
            let kept = sorted.kept()?;
            let ends = Slice::new(segment as isize - 1, None, segment as isize);
            let ends = kept.ending_with(&[0.into(), ends.into()])?.converted(DType::I64, at);
            // In a file they would be a read each, many times over.
            let ends = ends.kept()?;
            let shape = shaped(&[groups, merge.chunks(), 2, group]);
            let chunks =
                Chunks::regular(&shape, &one(&[1, CUT_CHUNKS.min(merge.chunks()), 2, group]));
            let cuts = gather(Box::new(Cuts(merge)), chunks, &[one(&[1, 1])]);
            let cuts = Gather { heap_bytes: group * Cuts::RUN_BYTES, ..cuts };
            let cuts = Self::from_gather(cuts, &[&ends], DType::I64, at);

            (runs, run) = (groups, group * run);
            let chunks = Chunks::regular(&shaped(&[runs, planes, run]), &one(&[1, planes, chunk]));
            let tiles = [one(&[1, planes, chunk / group]), one(&[1, 1, 2, group])];
            let scratch_bytes = merge.scratch_bytes(dtype.size());
            let merged = Gather { scratch_bytes, ..gather(Box::new(merge), chunks, &tiles) };
            sorted = Self::from_gather(merged, &[&kept, &cuts], dtype, at);
        }
        sorted.ending_with(&[0.into(), (planes - 1).into(), (..).into()])
    }
}
