//! Goes through lanes of `i64` keys in the order in which they are stored, holding few at a time.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice;
use foldhash::HashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::narrow::Tally;
use crate::journal::{Replicated, State};
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::types::{Dims, Region, Result, volume};

/// Keys that are fetched together, and stay in L2.
const SLAB_KEYS: usize = 1 << 15;

/// `tile`, cut down to at most `elements` from its first axis on.
pub(crate) fn shrunk(tile: &[usize], elements: usize) -> Dims {
    let along = |axis: usize| (elements / volume(&tile[axis + 1..])).clamp(1, tile[axis]);
    (0..tile.len()).map(along).collect()
}

/// `tile`, multiplied along each of `axes` in turn until it has about `elements` or is all of `shape`.
pub(crate) fn grown(
    mut tile: Dims,
    shape: &[usize],
    axes: impl Iterator<Item = usize>,
    elements: usize,
) -> Dims {
    for axis in axes {
        tile[axis] = (tile[axis] * (elements / volume(&tile)).max(1)).min(shape[axis]);
    }
    tile
}

/// Gets the numbers of some lanes, their first position along the last axis, and equally many keys of
/// each.
type Visitor<'a> = dyn FnMut(Range<usize>, usize, &[i64]) -> Result<()> + 'a;

/// The tiles along the lanes are dealt out to parts, each of which is a task.
#[derive(Clone)]
pub(crate) struct Stream {
    pub(crate) shape: Dims,
    pub(crate) tile: Dims,
    /// How many axes come before those of a lane.
    pub(crate) outer: usize,
    pub(crate) parts: usize,
}

impl Stream {
    pub(crate) const SCRATCH_BYTES: usize = SLAB_KEYS * size_of::<i64>();

    pub(crate) fn tiles_along_lane(&self) -> usize {
        (self.outer..self.shape.len())
            .map(|axis| self.shape[axis].div_ceil(self.tile[axis]))
            .product()
    }

    /// The keys of the lanes of `output`, whose axes begin with the outer ones.
    pub(super) fn lanes(&self, output: &Region) -> Region {
        let mut lanes = Region::whole(&self.shape);
        (0..self.outer).for_each(|axis| lanes.set_range(axis, output.range(axis)));
        lanes
    }

    /// Visits the lanes of `output` within its part, which is its index after the outer ones.
    pub(super) fn visit(
        &self,
        inputs: &mut dyn Fetch,
        output: &Region,
        scratch: &mut [u8],
        visit: &mut Visitor,
    ) -> Result<()> {
        let (lanes, rank) = (self.lanes(output), self.shape.len());
        let share = |part: usize| self.tiles_along_lane() * part / self.parts;
        let part = output.start[self.outer];
        for mut number in share(part)..share(part + 1) {
            let mut tile = lanes.clone();
            for axis in (self.outer..rank).rev() {
                let count = self.shape[axis].div_ceil(self.tile[axis]);
                let start = number % count * self.tile[axis];
                tile.set_range(axis, start..self.shape[axis].min(start + self.tile[axis]));
                number /= count;
            }
            let slab = shrunk(&tile.len, SLAB_KEYS);
            tile.split(
                |axis, start| start + slab[axis],
                |slab| {
                    let bytes = &mut scratch[..slab.volume() * size_of::<i64>()];
                    inputs.read(0, slab, bytes)?;
                    let within =
                        |lane, axis| lane * lanes.len[axis] + slab.start[axis] - lanes.start[axis];
                    let first = (0..self.outer).fold(0, within);
                    let position = slab.start.last().copied().unwrap_or(0);
                    visit(
                        first..first + volume(&slab.len[..self.outer]),
                        position,
                        cast_slice(bytes),
                    )
                },
            )?;
        }
        Ok(())
    }
}

/// What is learnt of a lane, in any order of its keys.
pub(crate) trait Summary:
    Clone + Send + Sync + Serialize + DeserializeOwned + 'static
{
    fn add(&mut self, keys: &[i64]) -> Result<()>;
    fn merge(&mut self, other: Self) -> Result<()>;
}

/// A tally's word is a key with this bit flipped.
pub(crate) const SIGN: u64 = 1 << 63;

impl Summary for Tally {
    fn add(&mut self, keys: &[i64]) -> Result<()> {
        Tally::add(self, cast_slice(keys), SIGN);
        Ok(())
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        Tally::merge(self, other);
        Ok(())
    }
}

/// Summarises lanes that all lie in one tile. Its output, an element a part, says nothing.
pub(crate) struct Survey<S> {
    pub(crate) stream: Stream,
    pub(crate) blank: Vec<S>,
    pub(crate) total: Arc<Replicated<Total<S>>>,
}

/// The summary of each lane, and the parts that are in it, since a part may run twice.
pub(crate) struct Total<S>(pub(crate) Vec<S>, pub(crate) HashSet<usize>);

impl<S: Summary> State for Total<S> {
    type Change = (usize, Vec<S>);

    fn apply(&mut self, (part, own): Self::Change) -> Result<()> {
        let is_new = self.1.insert(part);
        self.0.iter_mut().zip(own).filter(|_| is_new).try_for_each(|(total, own)| total.merge(own))
    }
}

impl<S: Summary> GatherKernel for Survey<S> {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let mut own = self.blank.clone();
        self.stream.visit(inputs, &output.region, scratch, &mut |lanes, _, keys| {
            let keys = keys.chunks(keys.len() / lanes.len());
            own[lanes].iter_mut().zip(keys).try_for_each(|(summary, keys)| summary.add(keys))
        })?;
        output.bytes.fill(0);
        self.total.change((output.region.start[self.stream.outer], own))
    }
}
