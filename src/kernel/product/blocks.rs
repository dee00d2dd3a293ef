//! Chooses the boxes in which a product is computed.
//!
//! A box starts as one grain of the operands, and grows first to be multiplied at full speed and
//! then to be read in long runs. It depends on the memory limit, and never on the thread count.

use std::ops::Range;

use super::{Group, Groups, Operand};
use crate::types::{Dims, MAX_ELEMENTS, volume};

/// The side of a block at which copying its operands costs a few percent of multiplying them.
const SIDE: usize = 1024;
/// The same where reading an operand again may mean decoding it again.
const STREAMED_SIDE: usize = 4096;
/// A block this many times as long as the result is wide reads little of the narrow operand.
const ASPECT: usize = 32;
/// The depth of a tile that repays the reading and writing of a block of sums.
const DEPTH: usize = 512;
/// Boxes of this size are multiplied while they are still in cache.
const CACHED_BYTES: usize = 512 << 10;
/// Where there are fewer chunks than the first number, sides of at least twice the second are halved.
const SPLITS: [(usize, usize); 2] = [(16, 512), (4, 128)];
/// Chunks that keep every thread busy.
const ENOUGH_CHUNKS: usize = 64;
/// The terms in a part: enough to repay adding it to the others, and few enough to bound rounding.
const LEAST_TERMS: usize = 1 << 12;
const MOST_TERMS: usize = 1 << 16;
/// What the sum of the parts holds for each element of a block.
const SUM_BYTES: usize = 16;
/// An operand this many times as large as the other has the boxes follow its grain alone.
const DOMINANCE: usize = 8;

/// The lengths of a box along every axis, and how many inner tiles a part has.
pub(super) struct Blocks {
    pub(super) lens: Dims,
    pub(super) part_tiles: usize,
}

struct Planner<'a> {
    groups: &'a Groups,
    operands: &'a [Operand],
    lens: Dims,
    /// What each length is a multiple of, unless it is the whole axis.
    units: Dims,
    /// The bytes for an element of a tile, and of a block.
    size: usize,
    block_size: usize,
    bytes: usize,
}

impl Blocks {
    /// Boxes whose block and tiles take at most `bytes`, with elements of `size`.
    pub(super) fn new(groups: &Groups, operands: &[Operand], size: usize, bytes: usize) -> Self {
        let plan = |block_size| {
            let (lens, units) = (Dims::new(), Dims::new());
            Planner { groups, operands, lens, units, size, block_size, bytes }.plan()
        };
        let blocks = plan(size);
        if blocks.parts(groups) == 1 { blocks } else { plan(size + SUM_BYTES) }
    }

    pub(super) fn parts(&self, groups: &Groups) -> usize {
        groups.count(groups.axes(Group::Inner), &self.lens).div_ceil(self.part_tiles)
    }
}

impl Planner<'_> {
    fn plan(mut self) -> Blocks {
        self.start();
        self.shrink();
        self.grow_to_multiply();
        self.grow_to_stream();
        self.split();
        for (axis, &whole) in self.groups.shape.iter().enumerate() {
            let even = whole.div_ceil(whole.div_ceil(self.lens[axis]));
            self.lens[axis] = even.next_multiple_of(self.units[axis]).min(self.lens[axis]);
        }
        self.pair_up();
        Blocks { part_tiles: self.part_tiles(), lens: self.lens }
    }

    /// The last of a few large blocks that are odd in number would run alone, so it cuts the rows again.
    fn pair_up(&mut self) {
        let (enough, least) = SPLITS[0];
        let blocks = self.groups.count(0..self.groups.axes(Group::Inner).start, &self.lens);
        if (3..enough).contains(&blocks)
            && blocks % 2 == 1
            && self.operands.len() == 2
            && let Some(axis) = self.longest(self.groups.axes(Group::Rows))
            && self.units[axis] == 1
            && self.lens[axis] >= least / 2
        {
            let whole = self.groups.shape[axis];
            self.lens[axis] = whole.div_ceil(whole.div_ceil(self.lens[axis]) + 1);
        }
    }

    fn volume(&self, group: Group) -> usize {
        volume(&self.lens[self.groups.axes(group)])
    }

    fn used_bytes(&self) -> usize {
        let [batch, rows, columns, depth] = Group::ALL.map(|group| self.volume(group));
        let is_one_tile = self.operands.len() == 1 && rows == self.groups.volume(Group::Rows);
        let lines = if is_one_tile { rows } else { rows + columns };
        let tiles = volume(&[batch, lines, depth, self.size]);
        tiles.saturating_add(volume(&[batch, rows, columns, self.block_size]))
    }

    fn elements(&self, operand: &Operand) -> usize {
        operand.axes.iter().map(|&axis| self.groups.shape[axis]).product()
    }

    fn largest(&self) -> &Operand {
        let [first, last] = [0, self.operands.len() - 1].map(|at| &self.operands[at]);
        if self.elements(last) > self.elements(first) { last } else { first }
    }

    fn start(&mut self) {
        let (shape, largest) = (&self.groups.shape, self.largest());
        let (mut lens, mut units) =
            (Dims::from_elem(1, shape.len()), Dims::from_elem(1, shape.len()));
        let others = self.operands.iter().filter(|&it| !std::ptr::eq(it, largest));
        for operand in std::iter::once(largest).chain(others) {
            let is_minor = self.elements(operand) <= self.elements(largest) / DOMINANCE;
            for (&axis, &grain) in operand.axes.iter().zip(&operand.grain) {
                if is_minor && largest.axes.contains(&axis) {
                    continue;
                }
                lens[axis] = grain.max(lens[axis]).next_multiple_of(units[axis]).min(shape[axis]);
                if operand.has_chunks && units[axis] == 1 {
                    lens[axis] = lens[axis].next_multiple_of(grain).min(shape[axis]);
                    units[axis] = grain;
                }
            }
        }
        (self.lens, self.units) = (lens, units);
        self.keep_square(self.groups.axes(Group::Columns).start);
    }

    /// The rows of a symmetric product are cut as its columns are.
    fn keep_square(&mut self, changed: usize) {
        let sides = self.groups.axes(Group::Rows).start..self.groups.axes(Group::Columns).end;
        if self.operands.len() == 1 && sides.contains(&changed) {
            for axis in sides {
                (self.lens[axis], self.units[axis]) = (self.lens[changed], self.units[changed]);
            }
        }
    }

    fn set(&mut self, axis: usize, len: usize) {
        let unit = self.units[axis].min(len);
        (self.lens[axis], self.units[axis]) = (len, unit);
        self.keep_square(axis);
    }

    fn halve(&mut self, axis: usize) {
        let (half, unit) = (self.lens[axis].div_ceil(2), self.units[axis]);
        self.set(axis, if self.lens[axis] > unit { (half / unit).max(1) * unit } else { half });
    }

    fn longest(&self, axes: Range<usize>) -> Option<usize> {
        axes.filter(|&axis| self.lens[axis] > 1).max_by_key(|&axis| self.lens[axis])
    }

    fn shrink(&mut self) {
        let (batch, all) = (self.groups.axes(Group::Batch), 0..self.lens.len());
        while self.used_bytes() > self.bytes
            && let Some(axis) = self.longest(batch.clone()).or(self.longest(all.clone()))
        {
            self.halve(axis);
        }
    }

    /// Lengthens the last of `axes` that is not whole, by as much again or else by a quarter, if the
    /// box then takes at most `bytes`.
    fn grow(&mut self, axes: impl DoubleEndedIterator<Item = usize>, bytes: usize) -> bool {
        let whole = &self.groups.shape;
        let Some(axis) = axes.rev().find(|&axis| self.lens[axis] < whole[axis]) else {
            return false;
        };
        let (len, unit) = (self.lens[axis], self.units[axis]);
        for more in [len, len.div_ceil(4)] {
            self.set(axis, (len + more).next_multiple_of(unit).min(whole[axis]));
            if self.used_bytes() <= bytes {
                return true;
            }
        }
        self.set(axis, len);
        false
    }

    fn grow_to_multiply(&mut self) {
        let is_streamed = self.operands.iter().any(|it| !it.can_be_kept);
        let side = if is_streamed { STREAMED_SIDE } else { SIDE };
        let across = |other| self.groups.volume(other).saturating_mul(ASPECT).min(side);
        let mut open = vec![
            (Group::Inner, DEPTH),
            (Group::Columns, across(Group::Rows)),
            (Group::Rows, across(Group::Columns)),
        ];
        loop {
            open.retain(|&(group, wish)| self.volume(group) * 3 / 2 <= wish);
            // Sides save reads, so they are kept at twice the depth.
            let reach = |&at: &usize| match open[at].0 {
                Group::Inner => self.volume(Group::Inner).saturating_mul(2),
                side => self.volume(side),
            };
            let Some(next) = (0..open.len()).min_by_key(reach) else { return };
            if !self.grow(self.groups.axes(open[next].0), self.bytes) {
                open.remove(next);
            }
        }
    }

    fn grow_to_stream(&mut self) {
        let axes = self.largest().axes.clone();
        while self.grow(axes.iter().copied(), self.bytes.min(CACHED_BYTES)) {}
    }

    fn part_tiles(&self) -> usize {
        let (inner, depth) = (self.groups.axes(Group::Inner), self.volume(Group::Inner));
        let outer = inner.start;
        let blocks = self.groups.count(0..outer, &self.lens);
        let tiles = self.groups.count(inner, &self.lens);
        let parts = ENOUGH_CHUNKS.div_ceil(blocks).min(tiles / LEAST_TERMS.div_ceil(depth));
        let parts = parts.max(tiles.div_ceil((MOST_TERMS / depth).max(1)));
        tiles.div_ceil(parts.min(MAX_ELEMENTS / volume(&self.groups.shape[..outer])).max(1))
    }

    /// Cuts a large product into enough chunks, even if they then share grains.
    fn split(&mut self) {
        let (rows, inner) = (self.groups.axes(Group::Rows), self.groups.axes(Group::Inner));
        for (enough, least) in SPLITS {
            loop {
                let parts =
                    self.groups.count(inner.clone(), &self.lens).div_ceil(self.part_tiles());
                let chunks = self.groups.count(0..inner.start, &self.lens).saturating_mul(parts);
                let is_heavy = self.volume(Group::Rows).min(self.volume(Group::Columns)) >= least;
                match self.longest(rows.start..inner.start) {
                    Some(axis) if is_heavy && chunks < enough && self.lens[axis] >= 2 * least => {
                        self.halve(axis);
                    }
                    _ => break,
                }
            }
        }
    }
}
