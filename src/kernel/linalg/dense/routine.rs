//! faer's factorisations of one row-major matrix, with their inputs and results checked.

use std::mem::MaybeUninit;

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::lu::partial_pivoting as lu;
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::ComplexField;
use faer::{Auto, Conj, MatMut, MatRef, Par, Spec};

use crate::kernel::linalg::field::{Field, is_finite, not_finite};
use crate::types::{Error, ErrorKind, Result};

/// Elements within this ratio of the largest tie with it, so that rounding does not decide a sign.
const TIE: f64 = 1.0 - 1e-8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Routine {
    /// A row for each singular value, from the largest: the value, then its left and right vectors.
    Svd,
    SingularValues,
    /// Of the lower triangle, a row for each eigenvalue, from the least: the value, then its vector.
    Eigh,
    Eigvalsh,
    /// The lower factor, from the lower triangle.
    Cholesky,
    /// The result holds the right-hand sides at first.
    Solve,
}

impl Routine {
    pub(super) fn scratch_bytes<T: Field + ComplexField>(
        self,
        rows: usize,
        columns: usize,
        sides: usize,
    ) -> usize {
        let svd = |vectors| {
            svd::svd_scratch::<T>(rows, columns, vectors, vectors, Par::Seq, svd_params())
        };
        let eigh =
            |vectors| evd::self_adjoint_evd_scratch::<T>(rows, vectors, Par::Seq, Spec::default());
        let request = match self {
            Self::Svd => svd(ComputeSvdVectors::Thin),
            Self::SingularValues => svd(ComputeSvdVectors::No),
            Self::Eigh => eigh(ComputeEigenvectors::Yes),
            Self::Eigvalsh => eigh(ComputeEigenvectors::No),
            Self::Cholesky => llt::cholesky_in_place_scratch::<T>(rows, Par::Seq, Spec::default()),
            Self::Solve => {
                lu::factor::lu_in_place_scratch::<usize, T>(rows, rows, Par::Seq, Spec::default())
                    .or(lu::solve::solve_transpose_in_place_scratch::<usize, T>(
                        rows,
                        sides,
                        Par::Seq,
                    ))
                    .and(StackReq::new::<usize>(2 * rows))
            }
        };
        let values = StackReq::new::<T>(rows.min(columns));
        request.and(values).layout().map_or(usize::MAX, |it| it.size() + it.align())
    }

    /// Overwrites `matrix`.
    pub(super) fn run<T: Field + ComplexField>(
        self,
        matrix: &mut [T],
        rows: usize,
        result: &mut [T],
        scratch: &mut [u8],
    ) -> Result<()> {
        // SAFETY: the layout is the same, and scratch holds leftovers that nothing reads before writing.
        let stack =
            MemStack::new(unsafe { &mut *(std::ptr::from_mut(scratch) as *mut [MaybeUninit<u8>]) });
        if matches!(self, Self::Eigh | Self::Eigvalsh | Self::Cholesky) {
            keep_lower_triangle(matrix, rows);
        }
        if !is_finite(matrix) || self == Self::Solve && !is_finite(result) {
            return Err(not_finite());
        }
        match self {
            Self::Cholesky => cholesky(matrix, rows, result, stack)?,
            Self::Solve => solve(matrix, rows, result, stack)?,
            _ => self.spectrum(matrix, rows, result, stack)?,
        }
        if is_finite(result) {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Value, "the result overflows"))
        }
    }

    fn spectrum<T: Field + ComplexField>(
        self,
        matrix: &mut [T],
        rows: usize,
        result: &mut [T],
        stack: &mut MemStack,
    ) -> Result<()> {
        let (columns, unit) = (matrix.len() / rows, normalise(matrix));
        let (count, matrix) =
            (rows.min(columns), MatRef::from_row_major_slice(matrix, rows, columns));
        let len = result.len() / count;
        let (mut values, stack) = stack.make_with(count, |_| T::default());
        let diagonal = faer::ColMut::from_slice_mut(&mut values).as_diagonal_mut();
        let vectors = (len > 1).then(|| {
            MatMut::from_column_major_slice_mut(&mut *result, len, count).subrows_mut(1, len - 1)
        });
        let has_converged = if matches!(self, Self::Svd | Self::SingularValues) {
            let (left, right) = vectors.map(|it| it.split_at_row_mut(rows)).unzip();
            svd::svd(matrix, diagonal, left, right, Par::Seq, stack, svd_params()).is_ok()
        } else {
            evd::self_adjoint_evd(matrix, diagonal, vectors, Par::Seq, stack, Spec::default())
                .is_ok()
        };
        if !has_converged {
            return Err(Error::new(ErrorKind::Value, "the iteration did not converge"));
        }
        for (row, value) in result.chunks_exact_mut(len).zip(&*values) {
            row[0] = T::real_number(value.real_part() * unit);
            if len > 1 {
                orient(&mut row[1..], columns);
            }
        }
        Ok(())
    }
}

/// Straight to a bidiagonal: a tall matrix has had its QR factorisation already, or is small.
fn svd_params<T: ComplexField>() -> Spec<SvdParams, T> {
    SvdParams { qr_ratio_threshold: f64::INFINITY, ..<SvdParams as Auto<T>>::auto() }.into()
}

fn keep_lower_triangle<T: Field>(matrix: &mut [T], side: usize) {
    for (at, row) in matrix.chunks_exact_mut(side).enumerate() {
        row[at] = T::real_number(row[at].real_part());
        row[at + 1..].fill(T::default());
    }
}

/// Divides by the power of two that brings the largest part near 1, and gives that.
fn normalise<T: Field>(matrix: &mut [T]) -> f64 {
    let parts: &mut [f64] = bytemuck::cast_slice_mut(matrix);
    let largest = parts.iter().fold(f64::MIN_POSITIVE, |most, part| most.max(part.abs()));
    let unit = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
    parts.iter_mut().for_each(|part| *part /= unit);
    unit
}

/// Turns `vectors` so that the largest of their last `deciding` elements is real and positive.
fn orient<T: Field>(vectors: &mut [T], deciding: usize) {
    let last = &vectors[vectors.len() - deciding..];
    let square = |element: T| (element * element.conjugate()).real_part();
    let largest = last.iter().map(|&element| square(element)).fold(0.0, f64::max);
    if let Some(first) = last.iter().find(|&&element| square(element) >= TIE * largest) {
        let turn = first.phase().conjugate();
        vectors.iter_mut().for_each(|element| *element = *element * turn);
    }
}

fn cholesky<T: Field + ComplexField>(
    matrix: &[T],
    side: usize,
    result: &mut [T],
    stack: &mut MemStack,
) -> Result<()> {
    result.copy_from_slice(matrix);
    let factor = MatMut::from_row_major_slice_mut(&mut *result, side, side);
    llt::cholesky_in_place(
        factor,
        llt::LltRegularization::default(),
        Par::Seq,
        stack,
        Spec::default(),
    )
    .map_err(|_| Error::new(ErrorKind::Value, "the matrix is not positive definite"))?;
    keep_lower_triangle(result, side);
    Ok(())
}

fn solve<T: Field + ComplexField>(
    matrix: &mut [T],
    side: usize,
    result: &mut [T],
    stack: &mut MemStack,
) -> Result<()> {
    // faer is faster on columns, so it factors the transpose.
    let mut factors = MatMut::from_column_major_slice_mut(matrix, side, side);
    let (mut orders, stack) = stack.make_with(2 * side, |_| 0usize);
    let (forward, backward) = orders.split_at_mut(side);
    let (_, order) = lu::factor::lu_in_place(
        factors.rb_mut(),
        forward,
        backward,
        Par::Seq,
        stack,
        Spec::default(),
    );
    let factors = factors.rb();
    // A pivot within the rounding error of the sum that gave it is zero, however the matrix is scaled.
    let is_sound = |at: usize| {
        let terms =
            (0..at).map(|k| (factors[(at, k)] * factors[(k, at)]).magnitude() * f64::EPSILON);
        factors[(at, at)].magnitude() > terms.sum::<f64>() * side as f64
    };
    if !(0..side).all(is_sound) {
        let cause =
            "the matrix is singular to working precision; lstsq gives a least-squares solution";
        return Err(Error::new(ErrorKind::Value, cause));
    }
    let width = result.len() / side;
    let sides = MatMut::from_row_major_slice_mut(result, side, width);
    lu::solve::solve_transpose_in_place_with_conj(
        factors,
        factors,
        order,
        Conj::No,
        sides,
        Par::Seq,
        stack,
    );
    Ok(())
}
