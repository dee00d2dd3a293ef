//! A matrix on a slice, and the sum of its products with another.
//!
//! Small shapes have loops of their own. The rest goes, a panel at a time, to the element's
//! [`Multiply`], so what that packs is bounded by [`PACKING_BYTES`] at any size.

use std::ops::{Add, Mul, Range};

use bytemuck::Pod;

/// The rows of a panel of the right operand, and the bytes in each: it then stays near L2.
const PANEL_DEPTH: usize = 512;
const PANEL_ROW_BYTES: usize = 1536;
/// The most that a product allocates by itself: a panel, and some rows of the left operand.
pub(crate) const PACKING_BYTES: usize = PANEL_DEPTH * PANEL_ROW_BYTES / 3 * 4;
/// A triangle is multiplied in about this many strips, which leave out most of its other half.
const STRIPS: usize = 8;
/// A multiple of the columns that a product takes at once.
const STRIP_UNIT: usize = 24;
/// A plain loop is faster for sides up to this, and with half as many columns for any number of rows.
const SMALL_SIDE: usize = 8;
/// The elements of a vector that are summed apart, and the terms of each: more if they lie together,
/// since SIMD lanes then share them.
const PARTIAL_LEN: usize = 512;
const PARTIAL_TERMS: usize = 256;
const CONTIGUOUS_TERMS: usize = 4096;

/// An element whose matrices can be multiplied.
pub(crate) trait Multiply: Pod + Add<Output = Self> + Mul<Output = Self> {
    fn conjugate(self) -> Self {
        self
    }

    /// Without its imaginary part.
    fn real(self) -> Self {
        self
    }

    /// Adds `left @ right` to `out`, whose rows start `stride` apart. No side is empty.
    fn add_panel(out: &mut [Self], stride: usize, left: Matrix<Self>, right: Matrix<Self>);
}

/// A box of a row-major matrix, perhaps transposed or conjugated.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T> {
    /// From its first element on.
    pub(crate) elements: &'a [T],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// Between the rows of what is stored, which are its columns if it is transposed.
    pub(crate) stride: usize,
    pub(crate) is_transposed: bool,
    pub(crate) is_conjugate: bool,
}

impl<'a, T: Multiply> Matrix<'a, T> {
    /// The row-major matrix at the start of `elements`.
    pub(crate) fn new(elements: &'a [T], rows: usize, columns: usize) -> Self {
        // A single column is a contiguous line, like a row.
        let is_transposed = columns == 1 && rows > 1;
        let (elements, stride) =
            (&elements[..rows * columns], if is_transposed { rows } else { columns });
        Self { elements, rows, columns, stride, is_transposed, is_conjugate: false }
    }

    pub(crate) fn t(self) -> Self {
        Self { rows: self.columns, columns: self.rows, is_transposed: !self.is_transposed, ..self }
    }

    pub(crate) fn conj(self) -> Self {
        Self { is_conjugate: !self.is_conjugate, ..self }
    }

    /// Between rows, and between columns.
    #[inline(always)]
    pub(crate) fn strides(&self) -> (usize, usize) {
        if self.is_transposed { (1, self.stride) } else { (self.stride, 1) }
    }

    #[inline(always)]
    pub(crate) fn at(&self, row: usize, column: usize) -> T {
        let (down, across) = self.strides();
        let element = self.elements[row * down + column * across];
        if self.is_conjugate { element.conjugate() } else { element }
    }

    fn part(self, rows: &Range<usize>, columns: &Range<usize>) -> Self {
        let (down, across) = self.strides();
        let elements = &self.elements[rows.start * down + columns.start * across..];
        Self { elements, rows: rows.len(), columns: columns.len(), ..self }
    }
}

fn pieces(len: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(piece).map(move |start| start..len.min(start + piece))
}

/// Adds `left @ right` to the row-major matrix at the start of `out`.
///
/// A transposed `left` whose stride is a power of two takes up to 1.6 times as long.
pub(crate) fn add_product<T: Multiply>(out: &mut [T], left: Matrix<T>, right: Matrix<T>) {
    let (rows, columns, depth) = (left.rows, right.columns, left.columns);
    let out = &mut out[..rows * columns];
    match (rows, columns) {
        _ if out.is_empty() || depth == 0 => {}
        (_, ..=SMALL_SIDE) if depth <= SMALL_SIDE && rows.min(2 * columns) <= SMALL_SIDE => {
            let by_columns: [_; SMALL_SIDE] = [
                add_small::<T, 1>,
                add_small::<T, 2>,
                add_small::<T, 3>,
                add_small::<T, 4>,
                add_small::<T, 5>,
                add_small::<T, 6>,
                add_small::<T, 7>,
                add_small::<T, 8>,
            ];
            by_columns[columns - 1](out, left, right);
        }
        (1, _) => add_vector(out, left, right),
        (_, 1) => add_vector(out, right.t(), left.t()),
        _ => add_panels(out, left, right, usize::MAX, |_| rows),
    }
}

/// The same for a square product, of which only the upper triangle comes out right.
pub(crate) fn add_upper<T: Multiply>(out: &mut [T], left: Matrix<T>, right: Matrix<T>) {
    match (left.rows / STRIPS / STRIP_UNIT).max(1) * STRIP_UNIT {
        width if width >= left.rows => add_product(out, left, right),
        width => add_panels(out, left, right, width, |columns| columns.end),
    }
}

/// Makes a square matrix Hermitian from its upper triangle.
pub(super) fn mirror<T: Multiply>(matrix: &mut [T], side: usize, is_conjugate: bool) {
    for row in 0..side {
        let (above, own) = matrix.split_at_mut(row * side);
        for (slot, &image) in own.iter_mut().zip(above.iter().skip(row).step_by(side)) {
            *slot = if is_conjugate { image.conjugate() } else { image };
        }
        if is_conjugate {
            own[row] = own[row].real();
        }
    }
}

/// `height` gives how many rows are wanted of some columns, which are at most `width`.
fn add_panels<T: Multiply>(
    out: &mut [T],
    left: Matrix<T>,
    right: Matrix<T>,
    width: usize,
    height: impl Fn(&Range<usize>) -> usize,
) {
    for inner in pieces(left.columns, PANEL_DEPTH) {
        for columns in pieces(right.columns, width.min(PANEL_ROW_BYTES / size_of::<T>())) {
            let (a, b) = (left.part(&(0..height(&columns)), &inner), right.part(&inner, &columns));
            T::add_panel(&mut out[columns.start..], right.columns, a, b);
        }
    }
}

fn add_small<T: Multiply, const COLUMNS: usize>(out: &mut [T], left: Matrix<T>, right: Matrix<T>) {
    let mut lines = [[T::zeroed(); COLUMNS]; SMALL_SIDE];
    let lines = &mut lines[..right.rows];
    for (inner, line) in lines.iter_mut().enumerate() {
        *line = std::array::from_fn(|column| right.at(inner, column));
    }
    for (row, out) in out.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
        *out = lines.iter().enumerate().fold(*out, |sums, (inner, line)| {
            let factor = left.at(row, inner);
            std::array::from_fn(|column| sums[column] + factor * line[column])
        });
    }
}

/// A product with a vector adds its terms one after another, so they are summed in two levels.
fn add_vector<T: Multiply>(out: &mut [T], vector: Matrix<T>, matrix: Matrix<T>) {
    let terms = if matrix.is_transposed { CONTIGUOUS_TERMS } else { PARTIAL_TERMS };
    if vector.columns <= terms {
        return T::add_panel(out, out.len(), vector, matrix);
    }
    let mut partial = [T::zeroed(); PARTIAL_LEN];
    for columns in pieces(out.len(), PARTIAL_LEN) {
        for inner in pieces(vector.columns, terms) {
            let partial = &mut partial[..columns.len()];
            let (a, b) = (vector.part(&(0..1), &inner), matrix.part(&inner, &columns));
            T::add_panel(partial, columns.len(), a, b);
            for (sum, term) in out[columns.clone()].iter_mut().zip(partial) {
                *sum = *sum + std::mem::replace(term, T::zeroed());
            }
        }
    }
}

/// Without faer, only covariance multiplies matrices.
#[cfg(not(feature = "linalg"))]
impl Multiply for f64 {
    fn add_panel(out: &mut [f64], stride: usize, left: Matrix<f64>, right: Matrix<f64>) {
        use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};
        fn view(it: Matrix<'_, f64>) -> ArrayView2<'_, f64> {
            let shape = (it.rows, it.columns).strides(it.strides());
            ArrayView2::from_shape(shape, it.elements).expect("a matrix lies in its slice")
        }
        let out = ArrayViewMut2::from_shape((left.rows, right.columns).strides((stride, 1)), out);
        let mut out = out.expect("the product lies in its slice");
        ndarray::linalg::general_mat_mul(1.0, &view(left), &view(right), 1.0, &mut out);
    }
}
