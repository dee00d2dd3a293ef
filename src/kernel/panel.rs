//! Copies between two-dimensional strided layouts.
//!
//! A copy first turns both panels so that the destination runs forwards, fastest along its rows.
//! The source's strides then choose the loop. Elements need not be aligned.

#[cfg(test)]
mod tests;
mod transpose;

use std::mem::swap;

use super::simd::Isa;

/// Below this many columns, a row costs more in overhead than in elements.
const THIN_COLS: usize = 8;
/// Rows of a thin panel that are copied a column at a time, while they stay in L1.
const THIN_ROWS: usize = 256;
/// From this many bytes a row, `memcpy` repays its call.
const MEMCPY_BYTES: usize = 1024;

/// Element `(0, 0)` of a two-dimensional layout. Strides count elements, and may be 0 or negative.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Panel {
    pub(crate) ptr: *mut u8,
    pub(crate) row_stride: isize,
    pub(crate) col_stride: isize,
}

impl Panel {
    /// The same layout, from `(row, col)` on.
    #[inline(always)]
    pub(crate) fn at(self, element_size: usize, row: usize, col: usize) -> Self {
        let down = self.row_stride.wrapping_mul(row as isize);
        let offset = down.wrapping_add(self.col_stride.wrapping_mul(col as isize));
        Self { ptr: self.ptr.wrapping_offset(offset.wrapping_mul(element_size as isize)), ..self }
    }

    #[inline(always)]
    fn element<T>(self, row: usize, col: usize) -> *mut T {
        self.at(size_of::<T>(), row, col).ptr.cast()
    }
}

/// A copy of at least one element. Whoever makes one vouches for both panels, as for [`copy`].
#[derive(Clone, Copy)]
struct Transfer {
    from: Panel,
    to: Panel,
    rows: usize,
    cols: usize,
}

/// Copies `rows` by `cols` elements of 1, 2, 4, 8 or 16 bytes.
///
/// # Safety
/// The elements of `from` must be readable, and those of `to` writable and apart from them.
pub(crate) unsafe fn copy(
    isa: Isa,
    element_size: usize,
    from: Panel,
    to: Panel,
    rows: usize,
    cols: usize,
) {
    if rows == 0 || cols == 0 {
        return;
    }
    let transfer = Transfer { from, to, rows, cols }.normalised(element_size);
    if transfer.from.col_stride == 1 && transfer.to.col_stride == 1 {
        return transfer.contiguous_rows(isa, element_size);
    }
    match element_size {
        1 => transfer.strided::<u8>(isa),
        2 => transfer.strided::<u16>(isa),
        4 => transfer.strided::<u32>(isa),
        8 => transfer.strided::<u64>(isa),
        16 => transfer.strided::<[u64; 2]>(isa),
        _ => unreachable!("no dtype has {element_size} bytes"),
    }
}

impl Transfer {
    fn transposed(mut self) -> Self {
        swap(&mut self.from.row_stride, &mut self.from.col_stride);
        swap(&mut self.to.row_stride, &mut self.to.col_stride);
        swap(&mut self.rows, &mut self.cols);
        self
    }

    /// The same copy with its rows taken last to first.
    fn upside_down(self, size: usize) -> Self {
        let flip = |panel: Panel| Panel {
            row_stride: panel.row_stride.wrapping_neg(),
            ..panel.at(size, self.rows - 1, 0)
        };
        Self { from: flip(self.from), to: flip(self.to), ..self }
    }

    /// The same copy in the longest rows that run forwards through the destination.
    fn normalised(mut self, size: usize) -> Self {
        let steeper = self.to.row_stride.unsigned_abs() < self.to.col_stride.unsigned_abs();
        if self.cols == 1 || self.rows > 1 && steeper {
            self = self.transposed();
        }
        if self.to.col_stride < 0 {
            self = self.transposed().upside_down(size).transposed();
        }
        let joins =
            |panel: Panel| panel.row_stride == panel.col_stride.wrapping_mul(self.cols as _);
        if joins(self.from) && joins(self.to) {
            (self.rows, self.cols) = (1, self.rows * self.cols);
        }
        self
    }

    /// Splits the copy into runs of at most `height` rows.
    fn bands(self, size: usize, height: usize) -> impl Iterator<Item = Self> {
        (0..self.rows).step_by(height).map(move |row| Self {
            from: self.from.at(size, row, 0),
            to: self.to.at(size, row, 0),
            rows: height.min(self.rows - row),
            cols: self.cols,
        })
    }

    fn contiguous_rows(self, isa: Isa, size: usize) {
        isa.run(
            #[inline(always)]
            move || match self.cols * size {
                ..2 => self.pieces::<1>(size),
                2..4 => self.pieces::<2>(size),
                4..8 => self.pieces::<4>(size),
                8..16 => self.pieces::<8>(size),
                16..32 => self.pieces::<16>(size),
                32..64 => self.pieces::<32>(size),
                64..MEMCPY_BYTES => self.pieces::<64>(size),
                bytes => {
                    for row in 0..self.rows {
                        let (from, to) = (self.from.at(size, row, 0), self.to.at(size, row, 0));
                        // SAFETY: a whole row of each panel.
                        unsafe { to.ptr.copy_from_nonoverlapping(from.ptr, bytes) };
                    }
                }
            },
        );
    }

    /// Copies contiguous rows of at least `N` bytes in pieces of `N`; the last two may overlap.
    #[inline(always)]
    fn pieces<const N: usize>(self, size: usize) {
        let last = self.cols * size - N;
        for row in 0..self.rows {
            let (from, to) = (self.from.at(size, row, 0).ptr, self.to.at(size, row, 0).ptr);
            // SAFETY: no piece starts after `last`.
            let piece = |at| unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), N) };
            piece(0);
            // Narrower pieces serve rows of fewer than two.
            if N == 64 {
                for index in 1..last.div_ceil(N) {
                    // The `min` keeps the compiler from turning this loop into a call to `memcpy`.
                    piece((index * N).min(last));
                }
            }
            piece(last);
        }
    }

    fn strided<T: Copy>(self, isa: Isa) {
        let Self { from, to, rows, cols } = self;
        let is_packed = to.col_stride == 1 && to.row_stride == cols as isize;
        let crosses = from.row_stride.unsigned_abs() < from.col_stride.unsigned_abs();
        if is_packed && from.row_stride == 1 && (2..=4).contains(&cols) {
            isa.run(
                #[inline(always)]
                move || match cols {
                    2 => self.interleave::<T, 2>(),
                    3 => self.interleave::<T, 3>(),
                    _ => self.interleave::<T, 4>(),
                },
            );
        } else if cols < THIN_COLS && rows > cols {
            self.bands(size_of::<T>(), THIN_ROWS)
                .for_each(|band| band.transposed().lines::<T>(isa));
        } else if crosses && rows > 1 && cols >= THIN_COLS && from.col_stride.unsigned_abs() > 4 {
            transpose::copy::<T>(isa, self);
        } else {
            self.lines::<T>(isa);
        }
    }

    /// Packs `N` contiguous columns into adjacent rows of `N`.
    #[inline(always)]
    fn interleave<T: Copy, const N: usize>(self) {
        let (from, to) = (self.from.ptr.cast::<T>(), self.to.ptr.cast::<T>());
        for row in 0..self.rows {
            // SAFETY: element `(row, col)` of each panel.
            unsafe {
                let read = |col| from.offset(col as isize * self.from.col_stride).add(row);
                let items: [T; N] = std::array::from_fn(|col| read(col).read_unaligned());
                for (col, item) in items.into_iter().enumerate() {
                    to.add(row * N + col).write_unaligned(item);
                }
            }
        }
    }

    /// Copies row by row. A stride that is a constant becomes vector shuffles.
    fn lines<T: Copy>(self, isa: Isa) {
        isa.run(
            #[inline(always)]
            move || match (self.from.col_stride, self.to.col_stride) {
                (0, 1) => self.fill::<T>(),
                (-1, 1) => self.lines_by::<T>(-1, 1),
                (2, 1) => self.lines_by::<T>(2, 1),
                (3, 1) => self.lines_by::<T>(3, 1),
                (4, 1) => self.lines_by::<T>(4, 1),
                (from_step, to_step) => self.lines_by::<T>(from_step, to_step),
            },
        );
    }

    #[inline(always)]
    fn lines_by<T: Copy>(self, from_step: isize, to_step: isize) {
        for row in 0..self.rows {
            let (from, to) = (self.from.element::<T>(row, 0), self.to.element::<T>(row, 0));
            for col in 0..self.cols as isize {
                // SAFETY: element `(row, col)` of each panel.
                unsafe {
                    to.offset(col * to_step)
                        .write_unaligned(from.offset(col * from_step).read_unaligned());
                }
            }
        }
    }

    #[inline(always)]
    fn fill<T: Copy>(self) {
        for row in 0..self.rows {
            // SAFETY: the one element of a source row, and a contiguous row of the destination.
            unsafe {
                let item = self.from.element::<T>(row, 0).read_unaligned();
                let to = self.to.element::<T>(row, 0);
                (0..self.cols).for_each(|col| to.add(col).write_unaligned(item));
            }
        }
    }
}
