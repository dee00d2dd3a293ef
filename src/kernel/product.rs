//! Sums of products of two arrays over the axes that they share, a block of the result at a time.
//!
//! Every axis is in one [`Group`], and a box of an operand is a stack of matrices however many axes
//! each group has, so nothing is reshaped. The output has a first axis of parts, which are still to
//! be added, and then the batch, rows and columns.
//!
//! With one operand the product is symmetric: the left is the right one transposed. It then has at
//! most one axis of rows, and the blocks below the diagonal are zero.

mod blocks;
mod matrix;

use std::marker::PhantomData;
use std::ops::Range;

use self::blocks::Blocks;
use self::matrix::mirror;
pub(crate) use self::matrix::{Matrix, Multiply, PACKING_BYTES, add_product, add_upper};
use super::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::types::{AxisSet, Chunks, Dims, Region, Result, volume};

/// An element of this many terms costs more to compute again than to store.
const SLOW_TERMS: usize = 256;
/// So does one of a product whose inner side is this many times its shortest.
const SLOW_ASPECT: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Group {
    /// In both operands and the result.
    Batch,
    /// In the left operand and the result.
    Rows,
    /// In the right operand and the result.
    Columns,
    /// In both operands, and summed.
    Inner,
}

impl Group {
    pub(crate) const ALL: [Self; 4] = [Self::Batch, Self::Rows, Self::Columns, Self::Inner];
}

/// All the axes of a product, in the order of their groups. At least one is inner, and none is empty.
#[derive(Clone)]
pub(crate) struct Groups {
    pub(crate) shape: Dims,
    /// Where each group ends.
    pub(crate) ends: [usize; 4],
}

impl Groups {
    pub(crate) fn axes(&self, group: Group) -> Range<usize> {
        (group as usize).checked_sub(1).map_or(0, |before| self.ends[before])
            ..self.ends[group as usize]
    }

    pub(crate) fn volume(&self, group: Group) -> usize {
        volume(&self.shape[self.axes(group)])
    }

    /// How many boxes of `lens` there are along `axes`.
    fn count(&self, axes: Range<usize>, lens: &[usize]) -> usize {
        axes.fold(1, |count, axis| count.saturating_mul(self.shape[axis].div_ceil(lens[axis])))
    }
}

#[derive(Clone)]
pub(crate) struct Operand {
    /// Which axis each of its own is: the batch, then its side and the inner ones in either order.
    pub(crate) axes: Dims,
    pub(crate) grain: Dims,
    /// Whether a box that cuts through grains wastes work.
    pub(crate) has_chunks: bool,
    /// Whether it is small enough to be held in memory.
    pub(crate) can_be_kept: bool,
    /// Whether it is cheaper to spill than to compute again.
    pub(crate) is_costly: bool,
}

struct Product<T> {
    groups: Groups,
    blocks: Blocks,
    /// The axes of the left and of the right operand.
    axes: [Dims; 2],
    is_symmetric: bool,
    is_conjugate: bool,
    element: PhantomData<fn(T)>,
}

/// The product of `operands`, in boxes of at most `bytes`. The left one of a symmetric product may
/// be the conjugate.
pub(crate) fn gather<T: Multiply>(
    groups: &Groups,
    operands: &[Operand],
    is_conjugate: bool,
    bytes: usize,
) -> Gather {
    let blocks = Blocks::new(groups, operands, size_of::<T>(), bytes);
    let [_, rows, columns, inner] = Group::ALL.map(|group| groups.axes(group));
    let (lens, is_symmetric) = (&blocks.lens, operands.len() == 1);
    let mut axes = [0, operands.len() - 1].map(|at| operands[at].axes.clone());
    if is_symmetric {
        axes[0].iter_mut().filter(|axis| columns.contains(axis)).for_each(|axis| *axis -= 1);
    }
    let tile = |axes: &Dims| -> Dims { axes.iter().map(|&axis| lens[axis]).collect() };
    let is_read_again = [columns, rows].map(|across| groups.count(across, lens) > 1);
    let readings = operands.iter().zip(is_read_again).map(|(operand, is_read_again)| Reading {
        tile: tile(&operand.axes),
        is_scattered: is_read_again && (operand.can_be_kept || operand.is_costly),
    });
    let tiles = axes.iter().skip(usize::from(is_symmetric && !is_read_again[0]));
    let after = |parts, lens: &[usize]| [&[parts], &lens[..inner.start]].concat();
    Gather {
        chunks: Chunks::regular(&after(blocks.parts(groups), &groups.shape), &after(1, lens)),
        overlapping: AxisSet::default(),
        inputs: readings.collect(),
        scratch_bytes: tiles.map(|axes| volume(&tile(axes)) * size_of::<T>()).sum(),
        heap_bytes: PACKING_BYTES.min(bytes),
        kernel: Box::new(Product::<T> {
            groups: groups.clone(),
            blocks,
            axes,
            is_symmetric,
            is_conjugate,
            element: PhantomData,
        }),
    }
}

impl<T: Multiply> Product<T> {
    /// The box of every axis that has this box of the output, and all the inner indices.
    fn spanned(&self, output: &Region) -> Region {
        let inner = self.groups.axes(Group::Inner).map(|axis| 0..self.groups.shape[axis]);
        (1..output.rank()).map(|axis| output.range(axis)).chain(inner).collect()
    }

    fn of_side(&self, side: usize, region: &Region) -> Region {
        self.axes[side].iter().map(|&axis| region.range(axis)).collect()
    }

    fn move_to_tile(&self, region: &mut Region, mut ordinal: usize) {
        for axis in self.groups.axes(Group::Inner).rev() {
            let (whole, len) = (self.groups.shape[axis], self.blocks.lens[axis]);
            let start = ordinal % whole.div_ceil(len) * len;
            region.set_range(axis, start..whole.min(start + len));
            ordinal /= whole.div_ceil(len);
        }
    }

    /// Reads a tile of the left or right operand, and gives it and the rest of `scratch`.
    fn read<'a>(
        &self,
        inputs: &mut dyn Fetch,
        side: usize,
        region: &Region,
        scratch: &'a mut [u8],
    ) -> Result<(&'a [T], &'a mut [u8])> {
        let region = self.of_side(side, region);
        let (tile, rest) = scratch.split_at_mut(region.volume() * size_of::<T>());
        inputs.read(if self.is_symmetric { 0 } else { side }, &region, tile)?;
        Ok((bytemuck::cast_slice(tile), rest))
    }

    /// Each matrix of a tile, with the inner indices along its rows.
    fn matrices<'a>(
        &self,
        side: usize,
        tile: &'a [T],
        [lines, depth]: [usize; 2],
    ) -> impl Iterator<Item = Matrix<'a, T>> {
        let ends_inner = self.axes[side].last() == Some(&(self.groups.shape.len() - 1));
        tile.chunks_exact(lines * depth).map(move |elements| match ends_inner {
            true => Matrix::new(elements, lines, depth),
            false => Matrix::new(elements, depth, lines).t(),
        })
    }
}

impl<T: Multiply> GatherKernel for Product<T> {
    fn run(&self, inputs: &mut dyn Fetch, mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (part, mut region) = (output.region.start[0], self.spanned(&output.region));
        let [_, rows, columns, inner] = Group::ALL.map(|group| self.groups.axes(group));
        let order = region.start[rows.clone()].cmp(&region.start[columns.clone()]);
        let [rows, columns] = [rows, columns].map(|axes| volume(&region.len[axes]));
        let sums = output.elements::<T>();
        sums.fill(T::zeroed());
        if self.is_symmetric && order.is_gt() {
            return Ok(());
        }
        let is_diagonal = self.is_symmetric && order.is_eq();
        let add = if is_diagonal { add_upper } else { add_product };
        let Blocks { lens, part_tiles } = &self.blocks;
        let end = self.groups.count(inner.clone(), lens).min((part + 1) * part_tiles);
        for tile in part * part_tiles..end {
            self.move_to_tile(&mut region, tile);
            let depth = volume(&region.len[inner.clone()]);
            let (left, rest) = self.read(inputs, 0, &region, scratch)?;
            let right = if is_diagonal { left } else { self.read(inputs, 1, &region, rest)?.0 };
            let pairs = self.matrices(0, left, [rows, depth]).zip(self.matrices(
                1,
                right,
                [columns, depth],
            ));
            for (sums, (left, right)) in sums.chunks_exact_mut(rows * columns).zip(pairs) {
                add(sums, if self.is_conjugate { left.conj() } else { left }, right.t());
            }
        }
        if is_diagonal {
            sums.chunks_exact_mut(rows * rows).for_each(|it| mirror(it, rows, self.is_conjugate));
        }
        Ok(())
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        let region = self.spanned(output);
        if !self.is_symmetric {
            return Some(self.of_side(input, &region));
        }
        let [left, right] = [0, 1].map(|side| self.of_side(side, &region));
        let both = |axis| {
            let (a, b) = (left.range(axis), right.range(axis));
            a.start.min(b.start)..a.end.max(b.end)
        };
        Some((0..left.rank()).map(both).collect())
    }

    fn is_slow(&self) -> bool {
        let [_, rows, columns, terms] = Group::ALL.map(|group| self.groups.volume(group));
        terms >= SLOW_TERMS || terms / SLOW_ASPECT >= rows.min(columns)
    }
}
