//! The factorisations of one row-major matrix, with their inputs and results checked.

use std::mem::MaybeUninit;

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::traits::ComplexField;
use faer::{Auto, MatMut, MatRef, Par, Spec};

use super::crew::Crew;
use super::{panels, values};
use crate::kernel::linalg::field::{Field, is_finite, not_finite};
use crate::types::{Error, ErrorKind, Result};

/// Elements within this ratio of the largest tie with it, so that rounding does not decide a sign.
const TIE: f64 = 1.0 - 1e-8;
/// From this many values on, bisection finds them sooner than faer's iteration.
const MANY_VALUES: usize = 256;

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
            Self::Cholesky => panels::cholesky_scratch::<T>(rows),
            Self::Solve => panels::solve_scratch::<T>(rows),
        };
        let values = StackReq::new::<T>(rows.min(columns));
        request.and(values).layout().map_or(usize::MAX, |it| it.size() + it.align())
    }

    /// Overwrites `matrix`.
    pub(super) fn run<T: Field + ComplexField>(
        self,
        crew: &Crew,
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
            Self::Cholesky => {
                panels::cholesky(crew, matrix, rows, stack)?;
                result.copy_from_slice(matrix);
                keep_lower_triangle(result, rows);
            }
            Self::Solve => panels::solve(crew, matrix, rows, result, stack)?,
            _ => self.spectrum(crew, matrix, rows, result, stack)?,
        }
        if is_finite(result) {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Value, "the result overflows"))
        }
    }

    fn spectrum<T: Field + ComplexField>(
        self,
        crew: &Crew,
        matrix: &mut [T],
        rows: usize,
        result: &mut [T],
        stack: &mut MemStack,
    ) -> Result<()> {
        let (columns, unit) = (matrix.len() / rows, normalise(matrix));
        let without_vectors = match self {
            Self::Eigvalsh => Some(values::eigenvalues as fn(&Crew, &mut [f64], usize, &mut [f64])),
            Self::SingularValues => Some(values::singular_values as _),
            _ => None,
        };
        if let Some(find) = without_vectors
            && size_of::<T>() == size_of::<f64>()
            && result.len() >= MANY_VALUES
        {
            find(crew, bytemuck::cast_slice_mut(matrix), rows, bytemuck::cast_slice_mut(result));
            result.iter_mut().for_each(|value| *value = value.scaled(unit));
            return Ok(());
        }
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
    let exponent = |part: &f64| (part.to_bits() >> 52) as i32 & 0x7ff;
    let unit = f64::from_bits((parts.iter().map(exponent).fold(1, i32::max) as u64) << 52);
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
