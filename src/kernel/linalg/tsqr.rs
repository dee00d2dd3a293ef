//! One level of a tall-skinny QR: the rows of a matrix in leaves, each factored by itself.
//!
//! [`Leaves::triangles`] stacks their R factors. [`Leaves::products`] factors each leaf again, to the
//! same bits, and multiplies its Q by its own rows of an array shaped like that stack.

use std::ops::Range;

use super::field::{Field, is_finite, not_finite, with_field};
use super::householder::{Blocking, Factoring};
use crate::kernel::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::types::{AxisSet, Chunks, DType, Dims, Region, Result};

/// A tile of this size repays a fetch, and stays in L2.
const TILE_BYTES: usize = 128 << 10;
/// A leaf of this size repays a task.
const LEAF_BYTES: usize = 1 << 20;
/// With leaves this many times as tall as wide, the next level adds 2% to the work.
const GOOD_ASPECT: usize = 50;
/// Leaves that keep every thread busy.
const ENOUGH_LEAVES: usize = 64;
/// The most rows that are folded into one triangle, which bounds the rounding error.
const MOST_ROWS: usize = 1 << 17;

#[derive(Clone)]
pub(crate) struct Leaves {
    rows: usize,
    /// The columns of each input. The inputs lie side by side.
    widths: Dims,
    dtype: DType,
    leaf_rows: usize,
    tile_rows: usize,
    /// The chunks of each input.
    grains: Vec<Dims>,
    /// Whether a chunk of the widest input may lie in two leaves.
    splits_chunks: bool,
}

impl Leaves {
    /// Long leaves, for R alone.
    pub(crate) fn long(rows: usize, widths: &[usize], dtype: DType, grains: Vec<Dims>) -> Self {
        let good = good_rows(widths.iter().sum(), dtype);
        let most = MOST_ROWS.max(good);
        Self::new(rows, widths, dtype, grains, rows.div_ceil(ENOUGH_LEAVES).clamp(good, most), most)
    }

    /// Leaves whose Q and reflectors fit in `bytes`, unless they would be less than twice as tall as wide.
    pub(crate) fn short(shape: &[usize], dtype: DType, grain: Dims, bytes: usize) -> Self {
        let (rows, columns) = (shape[0], shape[1]);
        let good = good_rows(columns, dtype);
        let most = (bytes / 2 / dtype.size() / columns).clamp(2 * columns, 2 * good);
        Self::new(rows, &[columns], dtype, vec![grain], good.min(most), most)
    }

    fn new(
        rows: usize,
        widths: &[usize],
        dtype: DType,
        grains: Vec<Dims>,
        wanted: usize,
        most: usize,
    ) -> Self {
        // Leaves follow the chunks of the widest input, which cost the most to read twice.
        let widest = widths.iter().zip(&grains).map(|(&width, grain)| (width, grain[0])).max();
        let (columns, grain): (usize, _) = (widths.iter().sum(), widest.map_or(1, |it| it.1));
        let aligned = match grain <= most {
            true => wanted.next_multiple_of(grain).min(most / grain * grain),
            false => grain.div_ceil(grain.div_ceil(most)),
        };
        let leaf_rows = if aligned < 2 * columns { wanted } else { aligned };
        let first = Blocking { columns }.first_rows();
        let tile_rows = first
            * (TILE_BYTES.min(most.saturating_mul(columns)) / dtype.size() / columns / first)
                .max(1);
        Self {
            rows,
            widths: widths.into(),
            dtype,
            leaf_rows: leaf_rows.min(rows),
            tile_rows: tile_rows.min(leaf_rows).min(rows),
            grains,
            splits_chunks: leaf_rows < rows && !leaf_rows.is_multiple_of(grain),
        }
    }

    /// Whether the stack of triangles is the R of the whole matrix.
    pub(crate) fn is_single(&self) -> bool {
        self.leaf_rows == self.rows
    }

    fn columns(&self) -> usize {
        self.widths.iter().sum()
    }

    fn blocking(&self) -> Blocking {
        Blocking { columns: self.columns() }
    }

    fn leaf(&self, index: usize) -> Range<usize> {
        index * self.leaf_rows..self.rows.min((index + 1) * self.leaf_rows)
    }

    /// The rows of the stack that belong to a leaf.
    fn triangle(&self, index: usize) -> Range<usize> {
        let start = index * self.columns();
        start..start + self.leaf(index).len().min(self.columns())
    }

    /// The stack of the R factors, each with a real diagonal that is not negative.
    pub(crate) fn triangles(&self) -> Gather {
        let (columns, last) = (self.columns(), (self.rows - 1) / self.leaf_rows);
        let chunks = Chunks::regular(
            &[self.triangle(last).end, columns],
            &[self.triangle(0).len(), columns],
        );
        let scratch =
            self.blocking().scratch_len(0).saturating_add(self.tile_rows.saturating_mul(columns));
        self.gather(Box::new(Triangles(self.clone())), chunks, scratch)
    }

    /// The inputs are the matrix and the stack of factors.
    pub(crate) fn products(&self) -> Gather {
        let columns = self.columns();
        let chunks = Chunks::regular(&[self.rows, columns], &[self.leaf_rows, columns]);
        let scratch = self
            .blocking()
            .scratch_len(self.leaf_rows)
            .saturating_add(self.tile_rows.saturating_mul(columns));
        let mut gather = self.gather(Box::new(Products(self.clone())), chunks, scratch);
        gather.inputs.push(Reading { tile: Dims::from_elem(columns, 2), is_scattered: false });
        gather
    }

    fn gather(&self, kernel: Box<dyn GatherKernel>, chunks: Chunks, scratch_len: usize) -> Gather {
        // Whole chunks, or the input may be exchanged. Only tall ones that split the columns should be.
        let reading = |(&width, grain): (&usize, &Dims)| {
            let rows = match grain[1] >= width || grain[0] <= self.tile_rows {
                true => self.tile_rows.next_multiple_of(grain[0]).min(self.rows),
                false => self.tile_rows,
            };
            Reading { tile: Dims::from_slice(&[rows, width]), is_scattered: false }
        };
        Gather {
            kernel,
            chunks,
            overlapping: AxisSet::from_iter(self.splits_chunks.then_some(0)),
            inputs: self.widths.iter().zip(&self.grains).map(reading).collect(),
            scratch_bytes: scratch_len.saturating_mul(self.dtype.size()),
            heap_bytes: 0,
        }
    }

    /// Factors a leaf, and writes its R with whatever diagonal comes. Gives back the room of a tile too.
    fn factor<'a, T: Field>(
        &self,
        inputs: &mut dyn Fetch,
        index: usize,
        kept_rows: usize,
        triangle: &mut [T],
        scratch: &'a mut [u8],
    ) -> Result<(Factoring<'a, T>, &'a mut [T])> {
        let (leaf, columns) = (self.leaf(index), self.columns());
        let (own, tile) =
            bytemuck::cast_slice_mut(scratch).split_at_mut(self.blocking().scratch_len(kept_rows));
        let mut factoring = Factoring::new(self.blocking(), kept_rows, own);
        for start in leaf.clone().step_by(self.tile_rows) {
            let (rows, mut left) = (start..leaf.end.min(start + self.tile_rows), 0);
            let tile = &mut tile[..rows.len() * columns];
            for (input, &width) in self.widths.iter().enumerate() {
                let region = Region::from_iter([rows.clone(), 0..width]);
                inputs.read_into(
                    input,
                    &region,
                    bytemuck::cast_slice_mut(tile),
                    &[rows.len(), columns],
                    &[0, left],
                )?;
                left += width;
            }
            factoring.absorb(tile);
        }
        factoring.write_triangle(triangle);
        if is_finite(triangle) {
            Ok((factoring, tile))
        } else {
            Err(not_finite().noting("or the norm of a column overflows"))
        }
    }

    fn write_triangle<T: Field>(
        &self,
        inputs: &mut dyn Fetch,
        mut output: BlockMut,
        scratch: &mut [u8],
    ) -> Result<()> {
        let index = output.region.start[0] / self.columns();
        let triangle = output.elements::<T>();
        self.factor(inputs, index, 0, triangle, scratch)?;
        for (at, row) in triangle.chunks_exact_mut(self.columns()).enumerate() {
            let turn = row[at].phase().conjugate();
            row[at] = T::real_number(row[at].magnitude());
            row[at + 1..].iter_mut().for_each(|element| *element = *element * turn);
        }
        Ok(())
    }

    fn write_product<T: Field>(
        &self,
        inputs: &mut dyn Fetch,
        mut output: BlockMut,
        scratch: &mut [u8],
    ) -> Result<()> {
        let (index, columns) = (output.region.start[0] / self.leaf_rows, self.columns());
        let (product, region) =
            (output.elements::<T>(), Region::from_iter([self.triangle(index), 0..columns]));
        let (factoring, tile) =
            self.factor(inputs, index, self.leaf_rows, &mut product[..region.volume()], scratch)?;
        let factor = &mut tile[..region.volume()];
        inputs.read(1, &region, bytemuck::cast_slice_mut(factor))?;
        for (at, row) in factor.chunks_exact_mut(columns).enumerate() {
            let turn = product[at * columns + at].phase();
            row.iter_mut().for_each(|element| *element = *element * turn);
        }
        factoring.multiply(factor, product);
        Ok(())
    }
}

fn good_rows(columns: usize, dtype: DType) -> usize {
    columns.saturating_mul(GOOD_ASPECT).max(LEAF_BYTES / dtype.size() / columns)
}

struct Triangles(Leaves);

impl GatherKernel for Triangles {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        with_field!(output.dtype, T => self.0.write_triangle::<T>(inputs, output, scratch))
    }

    fn is_slow(&self) -> bool {
        true
    }
}

struct Products(Leaves);

impl GatherKernel for Products {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        with_field!(output.dtype, T => self.0.write_product::<T>(inputs, output, scratch))
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        (input == 0).then(|| output.clone())
    }
}
