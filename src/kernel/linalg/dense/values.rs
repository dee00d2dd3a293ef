//! The eigenvalues or singular values of a large real matrix, without their vectors.
//!
//! Reflections leave a tridiagonal matrix, whose eigenvalues are found by bisection. Each step makes
//! one pass over the rows, which applies the last reflection and gathers what the next one needs.
//! A [`Crew`] shares the rows. The matrix is row-major, and its largest element is near 1.

use super::crew::Crew;
use crate::kernel::simd::Isa;

/// Elements below this count as zero, since their products could underflow.
const NEGLIGIBLE: f64 = 1e-140;
/// The elements of a pass that repay sharing it, and those that repay a further piece.
const SHARED_ELEMENTS: usize = 1 << 14;
const PIECE_ELEMENTS: usize = 1 << 16;
const MOST_PIECES: usize = 32;
/// Sums or bisections that go side by side, to hide the latency of each.
const SUMS: usize = 16;
const BISECTIONS: usize = 32;

/// Those of the lower triangle, from the least.
pub(super) fn eigenvalues(crew: &Crew, matrix: &mut [f64], side: usize, values: &mut [f64]) {
    let (diagonal, beside) = tridiagonal(crew, matrix, side);
    bisect(crew, &diagonal, &beside, values);
}

/// From the largest.
pub(super) fn singular_values(crew: &Crew, matrix: &mut [f64], rows: usize, values: &mut [f64]) {
    // Beside a diagonal of zeros, the elements of a bidiagonal give its values and their negatives.
    let beside = bidiagonal(crew, matrix, rows);
    bisect(crew, &vec![0.0; beside.len()], &beside, values);
    values.reverse();
    values.iter_mut().filter(|value| value.is_sign_negative()).for_each(|value| *value = 0.0);
}

fn pieces(elements: usize) -> usize {
    let worth = (elements / PIECE_ELEMENTS).clamp(2, MOST_PIECES);
    if elements < SHARED_ELEMENTS { 1 } else { 1 << worth.ilog2() }
}

/// Makes `vector` that of the reflection `1 - scale * vector * vectorᵀ` which leaves it only the
/// element `at`. Gives that element and the scale.
fn reflection(vector: &mut [f64], at: usize) -> (f64, f64) {
    let kept = std::mem::take(&mut vector[at]);
    let others = dot(vector, vector).sqrt();
    if others < NEGLIGIBLE {
        return (kept, 0.0);
    }
    let image = -others.hypot(kept).copysign(kept);
    vector.iter_mut().for_each(|element| *element /= kept - image);
    vector[at] = 1.0;
    (image, (image - kept) / image)
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<SUMS>(), b[..a.len()].as_chunks::<SUMS>());
    let mut sums = [0.0; SUMS];
    for (a, b) in a.iter().zip(b) {
        (0..SUMS).for_each(|at| sums[at] += a[at] * b[at]);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>();
    sums.iter().sum::<f64>() + rest
}

/// Adds the first `pieces` lines of `partials`, which have `len` elements, into the first.
fn total(partials: &mut [f64], len: usize, pieces: usize) -> &[f64] {
    let (sums, others) = partials[..pieces * len].split_at_mut(len);
    for other in others.chunks_exact(len) {
        sums.iter_mut().zip(other).for_each(|(sum, term)| *sum += term);
    }
    sums
}

/// Gives the diagonal, and what lies before each element of it. It goes from the last row up.
fn tridiagonal(crew: &Crew, matrix: &mut [f64], side: usize) -> (Vec<f64>, Vec<f64>) {
    // `v wᵀ + w vᵀ` is yet to be subtracted, and `u` is the vector of the next reflection.
    let [mut diagonal, mut beside, mut u, mut v, mut w] = [(); 5].map(|()| vec![0.0; side]);
    let mut partials = vec![0.0; MOST_PIECES * side];
    for len in (0..side).rev() {
        let (mut rows, last) = matrix.split_at_mut(len * side);
        (0..=len).for_each(|at| u[at] = last[at] - (v[len] * w[at] + w[len] * v[at]));
        diagonal[len] = u[len];
        if len == 0 {
            break;
        }
        let scale;
        (beside[len], scale) = reflection(&mut u[..len], len - 1);
        let count = pieces(len * len / 2);
        let bound = |piece: usize| (len * len * piece / count).isqrt();
        let each = partials.chunks_exact_mut(len).take(count).enumerate().map(|(piece, sums)| {
            let own;
            (own, rows) =
                std::mem::take(&mut rows).split_at_mut((bound(piece + 1) - bound(piece)) * side);
            (bound(piece), own, sums)
        });
        crew.for_each(each, |(first, rows, sums)| {
            Isa::best().run(
                #[inline(always)]
                || symmetric_pass(rows, first, [&u, &v, &w], sums),
            );
        });
        let product = total(&mut partials, len, count);
        let along = scale / 2.0 * dot(product, &u);
        (0..len).for_each(|at| w[at] = scale * (product[at] - along * u[at]));
        std::mem::swap(&mut u, &mut v);
    }
    (diagonal, beside)
}

/// Updates some rows of a lower triangle, from `first` on, and gives their share of its product with `u`.
#[inline(always)]
fn symmetric_pass(rows: &mut [f64], first: usize, [u, v, w]: [&[f64]; 3], sums: &mut [f64]) {
    sums.fill(0.0);
    for (at, row) in (first..).zip(rows.chunks_exact_mut(u.len())) {
        let (own_u, own_v, own_w) = (u[at], v[at], w[at]);
        for (((element, sum), v), w) in row[..at].iter_mut().zip(&mut *sums).zip(v).zip(w) {
            *element -= own_v * w + own_w * v;
            *sum += *element * own_u;
        }
        row[at] -= 2.0 * own_v * own_w;
        sums[at] += dot(&row[..=at], u);
    }
}

/// Gives a zero, and then the elements of a lower bidiagonal row by row.
fn bidiagonal(crew: &Crew, matrix: &mut [f64], rows: usize) -> Vec<f64> {
    let width = matrix.len() / rows;
    // `u yᵀ` is yet to be subtracted, and `v` is the vector of the next reflection from the right.
    let [mut u, mut y, mut v] = [rows, width, width].map(|len| vec![0.0; len]);
    let (mut elements, mut partials) = (vec![0.0], vec![0.0; MOST_PIECES * width]);
    for step in 0..rows.min(width) {
        let (top, below) = matrix[step * width..].split_at_mut(width);
        (step..width).for_each(|at| v[at] = top[at] - u[step] * y[at]);
        let (v, y, u) = (&mut v[step..], &mut y[step..], &mut u[step + 1..]);
        let (element, scale) = reflection(v, 0);
        elements.push(element);
        if u.is_empty() {
            break;
        }
        let height = u.len().div_ceil(pieces(u.len() * v.len()));
        let count = u.len().div_ceil(height);
        let each = below.chunks_mut(height * width).zip(u.chunks_mut(height));
        crew.for_each(each.zip(partials.chunks_exact_mut(v.len())), |((rows, u), sums)| {
            Isa::best().run(
                #[inline(always)]
                || general_pass(rows, u, [y, v], scale, sums),
            );
        });
        let product = total(&mut partials, v.len(), count);
        let (element, scale) = reflection(u, 0);
        elements.push(element);
        for ((y, first), product) in y.iter_mut().zip(&below[step..]).zip(product) {
            *y = if scale == 0.0 { 0.0 } else { first - product / element };
        }
    }
    elements
}

/// Updates and reflects the ends of some rows. Their first column then replaces `u`, and `sums` gets
/// its product with them.
#[inline(always)]
fn general_pass(
    rows: &mut [f64],
    u: &mut [f64],
    [y, v]: [&[f64]; 2],
    scale: f64,
    sums: &mut [f64],
) {
    let width = rows.len() / u.len();
    sums.fill(0.0);
    // What the update takes from each row's product with `v`, for each unit of `u`.
    let overlap = dot(y, v);
    for (row, u) in rows.chunks_exact_mut(width).zip(u) {
        let (row, own) = (&mut row[width - v.len()..], *u);
        let along = scale * (dot(row, v) - own * overlap);
        let first = row[0] - (own * y[0] + along * v[0]);
        for (((element, sum), y), v) in row.iter_mut().zip(&mut *sums).zip(y).zip(v) {
            *element -= own * y + along * v;
            *sum += first * *element;
        }
        *u = first;
    }
}

/// Fills `values` with the greatest eigenvalues of a tridiagonal matrix, in rising order.
fn bisect(crew: &Crew, diagonal: &[f64], beside: &[f64], values: &mut [f64]) {
    let largest = |line: &[f64]| line.iter().fold(0.0, |most, it| it.abs().max(most));
    let bound = 2.0 * largest(diagonal) + 3.0 * largest(beside) + 1.0;
    // Halving the range of the bits, not of the numbers, ends on the nearest float of any size.
    let number = |key: i64| f64::from_bits((key ^ (key >> 63 & i64::MAX)) as u64);
    let ranks = (diagonal.len() - values.len()..).step_by(BISECTIONS);
    crew.for_each(values.chunks_mut(BISECTIONS).zip(ranks), |(values, first)| {
        let mut ends = [[!bound.to_bits() as i64, bound.to_bits() as i64]; BISECTIONS];
        for _ in 0..u64::BITS {
            let middles =
                ends.map(|[low, high]| ((i128::from(low) + i128::from(high)) >> 1) as i64);
            let limits = middles.map(number);
            let counts = Isa::best().run(
                #[inline(always)]
                || count_below(diagonal, beside, limits),
            );
            for at in 0..BISECTIONS {
                ends[at][usize::from(counts[at] > (first + at) as u64)] = middles[at];
            }
        }
        values.iter_mut().zip(ends).for_each(|(value, [low, _])| *value = number(low));
    });
}

/// How many eigenvalues lie below each of `limits`: the negative pivots once it is subtracted. A pivot
/// of zero gives an infinite one, and the next is right again.
#[inline(always)]
fn count_below(diagonal: &[f64], beside: &[f64], limits: [f64; BISECTIONS]) -> [u64; BISECTIONS] {
    let (mut pivots, mut counts) = ([1.0f64; BISECTIONS], [0; BISECTIONS]);
    for (&own, &beside) in diagonal.iter().zip(beside) {
        let mut square = beside * beside;
        if beside.abs() < NEGLIGIBLE {
            (square, pivots) = (0.0, [1.0; BISECTIONS]);
        }
        for at in 0..BISECTIONS {
            pivots[at] = own - limits[at] - square / pivots[at];
            counts[at] += pivots[at].to_bits() >> 63;
        }
    }
    counts
}
