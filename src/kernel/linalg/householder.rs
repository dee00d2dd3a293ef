//! Householder QR of a run of rows, a block at a time.
//!
//! The first block is factored as it is, and each later one under the triangle so far. (To start
//! from a triangle of zeros would be Gram-Schmidt, whose Q is not orthonormal.) A block is taken in
//! strips of eight columns. A strip stays in L1 while all earlier reflectors pass it, four at a time.
//!
//! The order of the arithmetic depends on the shapes alone, so a second run repeats the first.

mod panel;

use std::ops::Range;

use super::field::Field;
use super::quad::{Quad, SIDE};
use crate::types::simd::Isa;

/// The quads in a row of a strip. Four reflectors then have eight registers of sums; twelve spill in AVX2.
const STRIP_QUADS: usize = 2;
/// A strip of this many rows and a panel of reflectors fill two thirds of a 32 KiB cache.
const BLOCK_ROWS: usize = 224;

/// The sizes in a factorisation of `columns` columns.
#[derive(Clone, Copy)]
pub(super) struct Blocking {
    pub(super) columns: usize,
}

impl Blocking {
    /// The rows of the first block: a multiple of those of the others, and no fewer than the columns.
    pub(super) fn first_rows(self) -> usize {
        self.columns.next_multiple_of(BLOCK_ROWS)
    }

    fn panels(self) -> usize {
        self.columns.div_ceil(SIDE)
    }

    fn block(self, index: usize, rows: usize) -> Block {
        let end = self.first_rows() + index * BLOCK_ROWS;
        let start = if index == 0 { 0 } else { end - BLOCK_ROWS };
        let rows = start..end.min(rows);
        let height = match index {
            0 => rows.len().max(self.columns).next_multiple_of(SIDE),
            _ => SIDE + rows.len().next_multiple_of(SIDE),
        };
        Block { rows, height }
    }

    /// The blocks that begin in the first `rows` rows.
    fn count(self, rows: usize) -> usize {
        rows.min(1) + rows.saturating_sub(self.first_rows()).div_ceil(BLOCK_ROWS)
    }

    /// The elements that the reflectors of the first `blocks` blocks take.
    fn reflectors_len(self, blocks: usize) -> usize {
        let later = blocks.saturating_sub(1) * (BLOCK_ROWS + 2 * SIDE);
        let rows = blocks.min(1) * (self.first_rows() + 2 * SIDE) + later;
        rows.saturating_mul(self.panels() * SIDE)
    }

    fn triangle_len(self) -> usize {
        (self.panels() * SIDE).saturating_pow(2)
    }

    fn strip_len(self) -> usize {
        (self.first_rows() + SIDE) * STRIP_QUADS * SIDE
    }

    /// The elements of scratch for a [`Factoring`] that keeps the reflectors of `kept_rows` rows.
    pub(super) fn scratch_len(self, kept_rows: usize) -> usize {
        let reflectors = self.reflectors_len(self.count(kept_rows).max(1));
        reflectors.saturating_add(self.triangle_len()).saturating_add(self.strip_len())
    }
}

struct Block {
    rows: Range<usize>,
    /// The rows of its strips: any that are lent by the triangle, its own, then zeros.
    height: usize,
}

impl Block {
    /// The rows at the top of a strip that hold, in turn, the triangle's rows for each panel.
    fn lent(&self) -> usize {
        if self.rows.start == 0 { 0 } else { SIDE }
    }

    /// The first row of a strip that the reflectors of `panel` touch.
    fn top(&self, panel: usize) -> usize {
        if self.rows.start == 0 { panel * SIDE } else { 0 }
    }

    /// Where the coupling of `panel` lies among the block's reflectors, with its vectors after it.
    fn place(&self, panel: usize) -> Range<usize> {
        let start = panel * (SIDE + self.height);
        start..start + SIDE + self.height - self.top(panel)
    }
}

/// A factorisation under way.
pub(super) struct Factoring<'a, T> {
    blocking: Blocking,
    keeps_reflectors: bool,
    rows: usize,
    /// A square in strips, each in row-major order.
    triangle: &'a mut [T],
    strip: &'a mut [T],
    reflectors: &'a mut [T],
}

/// Calls a method for each strip, with its width in quads as a constant and its first quad.
macro_rules! each_strip {
    ($this:ident.$method:ident($($argument:expr),*)) => {
        for first in (0..$this.blocking.panels()).step_by(STRIP_QUADS) {
            match $this.blocking.panels() - first {
                1 => $this.$method::<1>(first, $($argument),*),
                _ => $this.$method::<STRIP_QUADS>(first, $($argument),*),
            }
        }
    };
}

impl<'a, T: Field> Factoring<'a, T> {
    /// `scratch` has [`Blocking::scratch_len`] elements. Q can be formed only if rows are kept.
    pub(super) fn new(blocking: Blocking, kept_rows: usize, scratch: &'a mut [T]) -> Self {
        let (triangle, rest) = scratch.split_at_mut(blocking.triangle_len());
        let (strip, reflectors) = rest.split_at_mut(blocking.strip_len());
        Self { blocking, keeps_reflectors: kept_rows > 0, rows: 0, triangle, strip, reflectors }
    }

    /// Takes in more rows. Each call but the last must bring a multiple of the first block's.
    pub(super) fn absorb(&mut self, tile: &[T]) {
        let (columns, start) = (self.blocking.columns, self.rows);
        self.rows += tile.len() / columns;
        for index in self.blocking.count(start)..self.blocking.count(self.rows) {
            let block = self.blocking.block(index, self.rows);
            let rows = &tile[(block.rows.start - start) * columns..][..block.rows.len() * columns];
            let offset = self.blocking.reflectors_len(index * usize::from(self.keeps_reflectors));
            each_strip!(self.factor_strip(&block, offset, rows));
        }
    }

    /// Writes the first rows of R.
    pub(super) fn write_triangle(&mut self, rows: &mut [T]) {
        each_strip!(self.write_strip(rows));
    }

    /// Writes `Q * factor` to `product`. `factor` has as many rows and columns as R, and takes its place.
    pub(super) fn multiply(mut self, factor: &[T], product: &mut [T]) {
        each_strip!(self.read_strip(factor));
        let columns = self.blocking.columns;
        for index in (0..self.blocking.count(self.rows)).rev() {
            let block = self.blocking.block(index, self.rows);
            let rows = &mut product[block.rows.start * columns..block.rows.end * columns];
            let offset = self.blocking.reflectors_len(index);
            each_strip!(self.multiply_strip(&block, offset, rows));
        }
    }

    /// The strip of the triangle from quad `first` on, the working strip, and the reflectors from `offset` on.
    #[allow(clippy::type_complexity, reason = "three slices")]
    fn parts<const W: usize>(
        &mut self,
        first: usize,
        offset: usize,
    ) -> (&mut [[Quad<T>; W]], &mut [[Quad<T>; W]], &mut [Quad<T>]) {
        fn rows<T, const W: usize>(elements: &mut [T]) -> &mut [[Quad<T>; W]] {
            elements.as_chunks_mut().0.as_chunks_mut().0
        }
        let side = self.blocking.panels() * SIDE;
        let triangle = &mut self.triangle[first * SIDE * side..][..W * SIDE * side];
        (rows(triangle), rows(self.strip), self.reflectors[offset..].as_chunks_mut().0)
    }

    fn write_strip<const W: usize>(&mut self, first: usize, rows: &mut [T]) {
        let columns = self.blocking.columns;
        unpack(self.parts::<W>(first, 0).0, first, rows, columns);
    }

    fn read_strip<const W: usize>(&mut self, first: usize, rows: &[T]) {
        let columns = self.blocking.columns;
        pack(rows, columns, first, self.parts::<W>(first, 0).0);
    }

    fn factor_strip<const W: usize>(
        &mut self,
        first: usize,
        block: &Block,
        offset: usize,
        rows: &[T],
    ) {
        let (columns, lent, isa) = (self.blocking.columns, block.lent(), Isa::best());
        let (triangle, strip, reflectors) = self.parts::<W>(first, offset);
        let strip = &mut strip[..block.height];
        pack(rows, columns, first, &mut strip[lent..]);
        for index in 0..first + W {
            let (own, reflectors) =
                (&mut triangle[index * SIDE..], &mut reflectors[block.place(index)]);
            strip[..lent].copy_from_slice(&own[..lent]);
            let touched = &mut strip[block.top(index)..];
            match index.checked_sub(first) {
                None => panel::reflect(isa, reflectors, touched, true),
                Some(quad) => {
                    panel::eliminate(isa, reflectors, touched, quad, columns - index * SIDE)
                }
            }
            own[..SIDE].copy_from_slice(&touched[..SIDE]);
        }
        if lent == 0 {
            triangle[(first + W) * SIDE..].fill(bytemuck::Zeroable::zeroed());
        }
    }

    fn multiply_strip<const W: usize>(
        &mut self,
        first: usize,
        block: &Block,
        offset: usize,
        rows: &mut [T],
    ) {
        let (columns, lent, isa) = (self.blocking.columns, block.lent(), Isa::best());
        let (factor, strip, reflectors) = self.parts::<W>(first, offset);
        let strip = &mut strip[..block.height];
        strip.fill(bytemuck::Zeroable::zeroed());
        if lent == 0 {
            strip[..factor.len()].copy_from_slice(factor);
        }
        // Reflectors that would meet only zeros are left out, which halves the work on a triangle.
        let last = factor.iter().rposition(|row| *row != [[T::default(); SIDE]; W]);
        for index in (0..last.map_or(0, |last| last / SIDE + 1)).rev() {
            let own = &mut factor[index * SIDE..][..lent];
            strip[..lent].copy_from_slice(own);
            panel::reflect(
                isa,
                &reflectors[block.place(index)],
                &mut strip[block.top(index)..],
                false,
            );
            own.copy_from_slice(&strip[..lent]);
        }
        unpack(&strip[lent..], first, rows, columns);
    }
}

/// Copies the columns of `rows` from quad `first` on, and fills the rest of the strip with zeros.
fn pack<T: Field, const W: usize>(
    rows: &[T],
    columns: usize,
    first: usize,
    strip: &mut [[Quad<T>; W]],
) {
    let (own, padding) = strip.split_at_mut(rows.len() / columns);
    padding.fill(bytemuck::Zeroable::zeroed());
    let pairs = own.iter_mut().zip(rows.chunks_exact(columns));
    let pairs = pairs.map(|(to, from)| (to.as_flattened_mut(), &from[first * SIDE..]));
    if (first + W) * SIDE <= columns {
        return pairs.for_each(|(to, from)| to.copy_from_slice(&from[..W * SIDE]));
    }
    // A loop of fixed length, since a call to copy a few elements costs more than they do.
    for (to, from) in pairs {
        (0..W * SIDE).for_each(|at| to[at] = from.get(at).copied().unwrap_or_default());
    }
}

fn unpack<T: Field, const W: usize>(
    strip: &[[Quad<T>; W]],
    first: usize,
    rows: &mut [T],
    columns: usize,
) {
    let pairs = rows.chunks_exact_mut(columns).zip(strip);
    let pairs = pairs.map(|(to, from)| (&mut to[first * SIDE..], from.as_flattened()));
    if (first + W) * SIDE <= columns {
        return pairs.for_each(|(to, from)| to[..W * SIDE].copy_from_slice(from));
    }
    pairs.for_each(|(to, from)| to.iter_mut().zip(from).for_each(|(to, from)| *to = *from));
}
