//! Least squares, by the singular value decomposition.
//!
//! The triangle of `[A b]` poses the same problem as the whole of it, so a tall system is read once.

use ndarray::s;

use super::factoring::{adjoint, columns, finite, several, sides, widened};
use super::{qr, svd};
use crate::array::{DynArray, LazyArray};
use crate::kernel::linalg::dense::Routine;
use crate::types::{DType, Element, ErrorKind, Origin, Result, Tuple};

/// This many right-hand sides go into the triangle, or as many as the matrix has columns. Its cost
/// grows with their square.
const MOST_SIDES: usize = 64;

/// What [`DynArray::lstsq`] gives. Parts that are computed together share the work.
#[derive(Clone, Debug)]
#[must_use = "arrays are lazy and do nothing until computed"]
pub struct LeastSquares<Solution = DynArray, Real = DynArray, Count = DynArray> {
    /// Of the `x` that minimise `|b - a x|`, the shortest.
    pub solution: Solution,
    /// The squared norm of `b - a x` for each column of `b`, whatever the rank.
    pub residuals: Real,
    /// How many singular values count.
    pub rank: Count,
    /// Those of `a`, falling.
    pub singular_values: Real,
}

impl DynArray {
    /// Solves `self x = b` by least squares, for a vector or each column of a matrix. Singular values
    /// up to the longer side times `f64::EPSILON` times the largest count as zero, as in NumPy.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let a = LazyArray::<f64>::random([1_000, 2], 1);
    /// let fit = a.lstsq(a.slice(s![.., 1]) * 3.0);
    /// let (x, rank) = (fit.solution, fit.rank).compute()?;
    /// assert!(x[0].abs() < 1e-13 && (x[1] - 3.0).abs() < 1e-13 && rank == 2);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn lstsq(&self, b: impl Into<Self>) -> LeastSquares {
        self.least_squares(&b.into(), None, Origin::here("lstsq"))
    }

    /// [`lstsq`](Self::lstsq) where singular values up to `rcond` times the largest count as zero.
    /// One that is not between 0 and 1 stands for the rounding error of `f64`, as in NumPy.
    #[track_caller]
    pub fn lstsq_rcond(&self, b: impl Into<Self>, rcond: f64) -> LeastSquares {
        let rcond = if rcond > 0.0 && rcond < 1.0 { rcond } else { f64::EPSILON / 2.0 };
        self.least_squares(&b.into(), Some(rcond), Origin::here("lstsq"))
    }

    fn least_squares(&self, b: &Self, rcond: Option<f64>, at: Origin) -> LeastSquares {
        let [solution, residuals, rank, singular_values] = several([self, b], move |[a, b]| {
            let ((rows, width), shape) = (sides(a, at)?, b.shape()?);
            if !matches!(*shape, [len] | [len, _] if len == rows) {
                let (a, b) = (Tuple(a.shape()?), Tuple(shape));
                let cause = format!(
                    "a matrix of shape {a} needs a vector or matrix of {rows} rows, not shape {b}"
                );
                return Err(at.error(ErrorKind::Shape, cause));
            }
            let (dtype, [matrix, sides]) = widened([a, b])?;
            let sides = if shape.len() == 1 { sides.insert_axis(1) } else { sides };
            let rcond = rcond.unwrap_or(f64::EPSILON * rows.max(width) as f64);
            let [x, residuals, rank, values] = solved(&matrix, &sides, rcond, at)?;
            let x = x.astype(dtype).along_axes_of(&a.t(), 0);
            let x = if shape.len() == 1 { x.remove_axis(1) } else { x };
            Ok([x, residuals.astype(dtype.part()), rank, values.astype(dtype.part())])
        });
        LeastSquares { solution, residuals, rank, singular_values }
    }
}

/// The parts for elements that compute in `F`.
type Typed<F> =
    LeastSquares<LazyArray<F>, LazyArray<<F as Element>::Real>, crate::array::Scalar<i32>>;

impl<T: Element> LazyArray<T> {
    /// See [`DynArray::lstsq`].
    #[track_caller]
    pub fn lstsq(&self, b: impl std::borrow::Borrow<Self>) -> Typed<T::Float> {
        DynArray::from(self).lstsq(b.borrow()).typed()
    }

    /// See [`DynArray::lstsq_rcond`].
    #[track_caller]
    pub fn lstsq_rcond(&self, b: impl std::borrow::Borrow<Self>, rcond: f64) -> Typed<T::Float> {
        DynArray::from(self).lstsq_rcond(b.borrow(), rcond).typed()
    }
}

impl LeastSquares {
    fn typed<F: Element>(self) -> Typed<F> {
        LeastSquares {
            solution: self.solution.cast(),
            residuals: self.residuals.cast(),
            rank: self.rank.cast::<i32>().max(),
            singular_values: self.singular_values.cast(),
        }
    }
}

/// The parts of [`LeastSquares`], for widened matrices.
fn solved(a: &DynArray, b: &DynArray, rcond: f64, at: Origin) -> Result<[DynArray; 4]> {
    let ((rows, width), count) = (sides(a, at)?, b.shape()?[1]);
    let is_joined = (1..=rows).contains(&width) && (1..=width.max(MOST_SIDES)).contains(&count);
    let ([u, values, vt], b) = if is_joined {
        let triangle = qr::triangle(&[&svd::admitted(a, Routine::Svd, at)?, b], at)?;
        (svd::direct(&columns(&triangle, 0, width), at)?, columns(&triangle, width, width + count))
    } else {
        // An error in U would be multiplied by the condition number, so U is never a plain product.
        (svd::factors(a, 0.0, at)?, finite(b, at)?)
    };
    let counts = values.greater(values.slice(s![..rows.min(width).min(1)]) * rcond).insert_axis(1);
    let weights = counts.if_else(adjoint(&u).matmul(&b), 0);
    let x = adjoint(&vt).matmul(&weights / counts.if_else(values.insert_axis(1), 1));
    let distances = (b - u.matmul(&weights)).abs();
    Ok([x, (&distances * &distances).sum_axis(0), counts.sum().astype(DType::I32), values])
}
