//! Square matrices that fit in memory, singly or in stacks: systems, inverses, Cholesky factors and
//! Hermitian eigenproblems.

use std::borrow::Borrow;

use super::factoring::{columns, in_memory, several, widened};
use crate::array::{DynArray, LazyArray};
use crate::kernel::linalg::dense::Routine;
use crate::types::{Dims, Element, ErrorKind, Origin, Result, Tuple};

impl DynArray {
    /// The `x` with `self x = b`. `b` is one vector, or matrices with any number of columns whose
    /// stack broadcasts against this one. A singular matrix is an error.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let a = LazyArray::from_ndarray(ndarray::array![[0.0, 2.0], [4.0, 0.0]]);
    /// let x = a.solve(LazyArray::ones([2])).compute()?;
    /// assert_eq!(x.as_slice(), Some(&[0.25, 0.5][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn solve(&self, b: impl Into<Self>) -> Self {
        let at = Origin::here("solve");
        let [x] = several([self, &b.into()], move |[a, b]| Ok([solved(a, b, at)?]));
        x
    }

    /// The inverse of each matrix. A singular one is an error.
    #[track_caller]
    pub fn inv(&self) -> Self {
        let at = Origin::here("inv");
        let [x] =
            several([self], move |[a]| Ok([solved(a, &Self::eye(side(a, at)?, a.dtype()?), at)?]));
        x
    }

    /// The lower triangular `l` with `l lᴴ = self`, from the lower triangle of each matrix. One that
    /// is not positive definite is an error.
    #[track_caller]
    pub fn cholesky(&self) -> Self {
        let at = Origin::here("cholesky");
        let [factor] = several([self], move |[x]| {
            let (side, (dtype, [wide])) = (side(x, at)?, widened([x])?);
            Ok([in_memory(Routine::Cholesky, &[&wide], [side; 2], at)?
                .astype(dtype)
                .along_axes_of(x, 0)])
        });
        factor
    }

    /// The rising eigenvalues and the eigenvectors, as columns, of each Hermitian matrix, from its
    /// lower triangle. The largest element of each vector is real and positive.
    #[track_caller]
    pub fn eigh(&self) -> (Self, Self) {
        let at = Origin::here("eigh");
        let pair = several([self], move |[x]| {
            let (side, (dtype, [wide])) = (side(x, at)?, widened([x])?);
            let packed = in_memory(Routine::Eigh, &[&wide], [side, 1 + side], at)?.astype(dtype);
            let vectors = columns(&packed, 1, 1 + side).swap_axes(-1, -2);
            Ok([columns(&packed, 0, 1).remove_axis(-1).real(), vectors.along_axes_of(x, 0)])
        });
        pair.into()
    }

    /// The eigenvalues of [`eigh`](Self::eigh) alone.
    #[track_caller]
    pub fn eigvalsh(&self) -> Self {
        let at = Origin::here("eigvalsh");
        let [values] = several([self], move |[x]| {
            let (side, (dtype, [wide])) = (side(x, at)?, widened([x])?);
            let values = in_memory(Routine::Eigvalsh, &[&wide], [side, 1], at)?;
            Ok([values.remove_axis(-1).real().astype(dtype.part())])
        });
        values
    }
}

impl<T: Element> LazyArray<T> {
    /// See [`DynArray::solve`].
    #[track_caller]
    pub fn solve(&self, b: impl Borrow<Self>) -> LazyArray<T::Float> {
        DynArray::from(self).solve(b.borrow()).cast()
    }

    /// See [`DynArray::inv`].
    #[track_caller]
    pub fn inv(&self) -> LazyArray<T::Float> {
        DynArray::from(self).inv().cast()
    }

    /// See [`DynArray::cholesky`].
    #[track_caller]
    pub fn cholesky(&self) -> LazyArray<T::Float> {
        DynArray::from(self).cholesky().cast()
    }

    /// See [`DynArray::eigh`].
    #[track_caller]
    pub fn eigh(&self) -> (LazyArray<<T::Float as Element>::Real>, LazyArray<T::Float>) {
        let (values, vectors) = DynArray::from(self).eigh();
        (values.cast(), vectors.cast())
    }

    /// See [`DynArray::eigvalsh`].
    #[track_caller]
    pub fn eigvalsh(&self) -> LazyArray<<T::Float as Element>::Real> {
        DynArray::from(self).eigvalsh().cast()
    }
}

fn side(x: &DynArray, at: Origin) -> Result<usize> {
    match x.shape()? {
        &[.., rows, columns] if rows == columns => Ok(rows),
        shape => {
            let cause = format!("shape {} is no square matrix or stack of them", Tuple(shape));
            Err(at.error(ErrorKind::Shape, cause))
        }
    }
}

fn solved(a: &DynArray, b: &DynArray, at: Origin) -> Result<DynArray> {
    let (side, is_vector, (dtype, [matrices, sides])) =
        (side(a, at)?, b.ndim()? == 1, widened([a, b])?);
    let sides = if is_vector { sides.insert_axis(1) } else { sides };
    let cause = format!(
        "matrices of shape {} do not go with right-hand sides of shape {}",
        Tuple(a.shape()?),
        Tuple(b.shape()?)
    );
    let mismatch = || at.error(ErrorKind::Shape, &cause);
    let (other, width) = match sides.shape()? {
        [stack @ .., rows, width] if *rows == side => (stack, *width),
        _ => return Err(mismatch()),
    };
    let own = DynArray::zeros(&a.shape()?[..a.ndim()? - 2], dtype);
    let stack = own + DynArray::zeros(other, dtype);
    let stack = stack.shape().map_err(|_| mismatch())?;
    let spread = |x: &DynArray, width| {
        x.broadcast(&Dims::from_iter(stack.iter().copied().chain([side, width]))[..])
    };
    let inputs = [&spread(&matrices, side), &spread(&sides, width)];
    let x = in_memory(Routine::Solve, &inputs, [side, width], at)?.astype(dtype);
    let x = x.along_axes_of(&a.swap_axes(-1, -2), 0);
    Ok(if is_vector { x.remove_axis(-1) } else { x })
}
