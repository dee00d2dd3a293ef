//! Four Householder reflectors at a time: how they are found, and applied to a strip.
//!
//! A panel is the four rows of an upper triangle `T`, then the rows of the vectors `V`. The product
//! of its reflectors is `I - V T Vᴴ`. Strips and vectors have the same multiple of four rows.

use std::array::from_fn;
use std::ops::RangeInclusive;

use crate::kernel::linalg::field::Field;
use crate::kernel::linalg::quad::{self, Lanes, Quad, SIDE};
use crate::types::simd::Isa;

/// A sum of squares in this range has lost nothing to overflow or underflow.
const SAFE_SQUARES: RangeInclusive<f64> = 1e-280..=1e280;

/// Runs a loop for `isa`, which it takes as its first argument.
macro_rules! vectorised {
    ($isa:expr, $function:ident($($argument:expr),*)) => {
        match $isa {
            Isa::Baseline => $function(quad::Plain, $($argument),*),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(simd) => fearless_simd::Simd::vectorize(simd, #[inline(always)] || $function(quad::Wide(simd), $($argument),*)),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(simd) => fearless_simd::Simd::vectorize(simd, #[inline(always)] || $function(quad::Wide(simd), $($argument),*)),
        }
    };
}

/// Multiplies `strip` by the panel's product, or by the adjoint of that.
pub(super) fn reflect<T: Field, const W: usize>(
    isa: Isa,
    panel: &[Quad<T>],
    strip: &mut [[Quad<T>; W]],
    is_adjoint: bool,
) {
    // Each step is a function of its own, or the compiler runs out of registers.
    let (coupling, vectors) = panel.split_at(SIDE);
    let sums = vectorised!(isa, inner_products(vectors, strip));
    let mut weights = [[[T::default(); SIDE]; W]; SIDE];
    let factor =
        |i: usize, j: usize| -if is_adjoint { coupling[j][i].conjugate() } else { coupling[i][j] };
    let factors: [Quad<T>; SIDE] = from_fn(|i| from_fn(|j| factor(i, j)));
    vectorised!(isa, subtract_products(&factors, &sums, &mut weights));
    vectorised!(isa, subtract_products(vectors, &weights, strip));
}

/// Finds the panel that makes `quad` of `strip` triangular, and applies it to the first four rows of
/// that quad and to all of the later ones. Only the first `columns` of the quad may be other than zero.
pub(super) fn eliminate<T: Field, const W: usize>(
    isa: Isa,
    panel: &mut [Quad<T>],
    strip: &mut [[Quad<T>; W]],
    quad: usize,
    columns: usize,
) {
    panel[SIDE..].iter_mut().zip(&*strip).for_each(|(vector, row)| *vector = row[quad]);
    let triangle = factor(isa, panel, columns);
    if quad + 1 < W {
        reflect(isa, panel, strip, true);
    }
    for (row, own) in strip.iter_mut().zip(triangle) {
        row[..quad].fill([T::default(); SIDE]);
        row[quad] = own;
    }
}

#[inline(never)]
fn factor<T: Field>(isa: Isa, panel: &mut [Quad<T>], columns: usize) -> [Quad<T>; SIDE] {
    vectorised!(isa, factor_columns(panel, columns))
}

/// `vectorsᴴ * strip`.
#[inline(always)]
fn inner_products<T: Field, const W: usize>(
    lanes: impl Lanes,
    vectors: &[Quad<T>],
    strip: &[[Quad<T>; W]],
) -> [[Quad<T>; W]; SIDE] {
    let mut sums = [[[T::default(); SIDE]; W]; SIDE];
    for (vector, row) in vectors.iter().zip(strip) {
        for i in 0..SIDE {
            for q in 0..W {
                sums[i][q] = T::add_multiple(lanes, sums[i][q], vector[i].conjugate(), row[q]);
            }
        }
    }
    sums
}

/// `strip -= vectors * weights`.
#[inline(always)]
fn subtract_products<T: Field, const W: usize>(
    lanes: impl Lanes,
    vectors: &[Quad<T>],
    weights: &[[Quad<T>; W]; SIDE],
    strip: &mut [[Quad<T>; W]],
) {
    // Negated here, since a plain copy would be loaded again for each row.
    let mut negated = [[[T::default(); SIDE]; W]; SIDE];
    for i in 0..SIDE {
        for q in 0..W {
            let [a, b, c, d] = weights[i][q];
            negated[i][q] = [-a, -b, -c, -d];
        }
    }
    for (vector, row) in vectors.iter().zip(strip) {
        let mut own = *row;
        for i in 0..SIDE {
            for q in 0..W {
                own[q] = T::add_multiple(lanes, own[q], vector[i], negated[i][q]);
            }
        }
        *row = own;
    }
}

/// Turns the four columns under the coupling into vectors, and gives their triangle.
#[inline(always)]
fn factor_columns<T: Field>(
    lanes: impl Lanes,
    panel: &mut [Quad<T>],
    columns: usize,
) -> [Quad<T>; SIDE] {
    let (coupling, rows) = panel.split_at_mut(SIDE);
    let mut triangle = [[T::default(); SIDE]; SIDE];
    coupling.fill([T::default(); SIDE]);
    for j in 0..columns.min(SIDE) {
        // The finished rows are zero from this column on, so every sum may run over all rows.
        let mut products = column_products(lanes, rows, j, T::real_number(1.0));
        let mut unit = 1.0;
        if !SAFE_SQUARES.contains(&products[j].real_part()) {
            unit = rescale(rows, j);
            products = column_products(lanes, rows, j, T::real_number(1.0));
        }
        let (mut pivot, norm) = (std::mem::take(&mut rows[j]), products[j].real_part().sqrt());
        if norm != 0.0 {
            let (phase, size) = (pivot[j].phase(), pivot[j].magnitude());
            let (scale, tau) = (phase.conjugate().scaled(1.0 / (norm + size)), 1.0 + size / norm);
            let products = column_products(lanes, rows, j, scale);
            let mut weights = [T::default(); SIDE];
            for k in j + 1..SIDE {
                weights[k] = -(products[k] + pivot[k]).scaled(tau);
                pivot[k] = pivot[k] + weights[k];
            }
            pivot[j] = -phase.scaled(norm).scaled(unit);
            for row in &mut *rows {
                let vector = row[j] * scale;
                *row = T::add_multiple(lanes, *row, vector, weights);
                row[j] = vector;
            }
            for (i, row) in coupling[..j].iter_mut().enumerate() {
                let terms = (i..j).map(|k| row[k] * (products[k] + pivot[k]).conjugate());
                row[j] = -terms.fold(T::default(), |sum, term| sum + term).scaled(tau);
            }
            coupling[j][j] = T::real_number(tau);
        }
        for k in 0..SIDE {
            (rows[j][k], triangle[j][k]) = match k < j {
                true => (pivot[k], T::default()),
                false => (T::real_number(f64::from(k == j)), pivot[k]),
            };
        }
    }
    triangle
}

/// The inner product of `scale` times column `j` with each column.
#[inline(always)]
fn column_products<T: Field>(lanes: impl Lanes, rows: &[Quad<T>], j: usize, scale: T) -> Quad<T> {
    let mut sums = [[T::default(); SIDE]; SIDE];
    for group in rows.as_chunks::<SIDE>().0 {
        for (sum, row) in sums.iter_mut().zip(group) {
            *sum = T::add_multiple(lanes, *sum, (row[j] * scale).conjugate(), *row);
        }
    }
    let one = T::real_number(1.0);
    let halves = [
        T::add_multiple(lanes, sums[0], one, sums[1]),
        T::add_multiple(lanes, sums[2], one, sums[3]),
    ];
    T::add_multiple(lanes, halves[0], one, halves[1])
}

/// Divides column `j` by its largest element, and gives that. NaN stays, and an infinity becomes NaN.
#[cold]
fn rescale<T: Field>(rows: &mut [Quad<T>], j: usize) -> f64 {
    let largest = rows.iter().map(|row| row[j].magnitude()).fold(f64::MIN_POSITIVE, f64::max);
    rows.iter_mut().for_each(|row| row[j] = row[j].scaled(1.0 / largest));
    largest
}
