//! Norms of vectors and matrices. They are reductions of elementwise work, and so take one pass.

use crate::array::table::methods;
use crate::array::{DynArray, ReduceAxes, keepdims};
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::types::{DType, Dims, Element, ErrorKind, Origin, Result, Tuple};

/// A norm of a matrix, with NumPy's `ord` for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixNorm {
    /// `'fro'`: the square root of the sum of the squared magnitudes.
    Frobenius,
    /// `1`: the greatest sum of the magnitudes in a column.
    MaxColumnSum,
    /// `-1`: the least such sum.
    MinColumnSum,
    /// `inf`: the greatest sum of the magnitudes in a row.
    MaxRowSum,
    /// `-inf`: the least such sum.
    MinRowSum,
    /// `2`: the greatest singular value.
    Spectral,
    /// `-2`: the least singular value.
    MinSingularValue,
    /// `'nuc'`: the sum of the singular values.
    Nuclear,
}

methods! { |x, at| for LazyArray -> Scalar: {
    /// The square root of the sum of the squared magnitudes of all elements. The squares are
    /// scaled, so that they neither overflow nor vanish.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::full([4], 1e200);
    /// assert_eq!(x.norm().compute()?, 2e200);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn norm<Element>() -> <T::Float as Element>::Real {
        in_f64(x, at, move |x, is_narrow| Ok(euclidean(x, is_narrow, &(..).into(), at)))
    }
}}

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The `p`-norm of the vectors along `axes`: the `p`th root of the sum of the `p`th powers of
    /// the magnitudes. For 0 it is how many are not zero, for infinity the greatest, and for minus
    /// infinity the least.
    fn vector_norm<Element>(p: f64, axes: impl Into<ReduceAxes>) -> <T::Float as Element>::Real {
        let axes: ReduceAxes = axes.into();
        in_f64(x, at, move |x, is_narrow| Ok(match p {
            2.0 => euclidean(x, is_narrow, &axes, at),
            0.0 => x.count_nonzero_axis(axes.clone()),
            1.0 => x.abs().sum_axis(axes.clone()),
            f64::INFINITY => greatest(&x.abs(), axes.clone(), at)?,
            f64::NEG_INFINITY => x.abs().min_axis(axes.clone()),
            _ => x.abs().pow(p).sum_axis(axes.clone()).pow(p.recip()),
        }))
    }
    /// A norm of the matrices whose rows and columns are the two `axes`.
    fn matrix_norm<Element>(norm: MatrixNorm, axes: impl Into<ReduceAxes>) -> <T::Float as Element>::Real {
        let axes: ReduceAxes = axes.into();
        in_f64(x, at, move |x, is_narrow| {
            let [rows, columns] = axes.axes.list(x.ndim()?, x.dimensions(), at)?[..] else {
                let cause = format!("a matrix norm takes two axes of shape {}", Tuple(x.shape()?));
                return Err(at.error(ErrorKind::Shape, cause));
            };
            let both = || ReduceAxes { axes: [rows, columns].into(), keep: axes.keep };
            let sums = |axis: usize| x.abs().sum_axis(keepdims(axis));
            let singular_values = || singular_values(x, rows, columns);
            Ok(match norm {
                MatrixNorm::Frobenius => euclidean(x, is_narrow, &axes, at),
                MatrixNorm::MaxColumnSum => greatest(&sums(rows), both(), at)?,
                MatrixNorm::MinColumnSum => sums(rows).min_axis(both()),
                MatrixNorm::MaxRowSum => greatest(&sums(columns), both(), at)?,
                MatrixNorm::MinRowSum => sums(columns).min_axis(both()),
                MatrixNorm::Spectral => greatest(&singular_values()?, both(), at)?,
                MatrixNorm::MinSingularValue => singular_values()?.min_axis(both()),
                MatrixNorm::Nuclear => singular_values()?.sum_axis(both()),
            })
        })
    }
}}

/// `norm` of `x` in double precision, which it is told is wider than `x`. The result has the
/// precision of `x`.
fn in_f64(
    x: &DynArray,
    at: Origin,
    norm: impl Fn(&DynArray, bool) -> Result<DynArray> + Send + Sync + 'static,
) -> DynArray {
    x.later(move |x| {
        let (dtype, x) = (x.node.dtype, DynArray::new(Ok(x.clone())));
        let wide = x.converted(dtype.promote(DType::F64), at);
        let result = if dtype.part() == DType::F32 { DType::F32 } else { DType::F64 };
        let norm = norm(&wide, dtype.part() != DType::F64)?.converted(result, at);
        norm.into_built().map_err(|error| error.at(at))
    })
}

/// The squares of what `is_narrow` are all within the range of an `f64`.
fn euclidean(x: &DynArray, is_narrow: bool, axes: &ReduceAxes, at: Origin) -> DynArray {
    let norm = |x: &DynArray| match is_narrow {
        true => (x * x).sum_axis(axes.clone()).sqrt(),
        false => x.reduce(Reduction { kind: ReduceKind::Norm, skip_nan: false }, axes.clone(), at),
    };
    if !x.dtype().is_ok_and(DType::is_complex) {
        return norm(x);
    }
    let (re, im) = (norm(&x.real()), norm(&x.imag()));
    // `hypot` alone would let an infinity hide a NaN.
    let sum = &re + &im;
    sum.is_nan().if_else(&sum, re.hypot(&im))
}

/// The greatest of `magnitudes`, or zero if there are none.
fn greatest(magnitudes: &DynArray, axes: ReduceAxes, at: Origin) -> Result<DynArray> {
    let shape = magnitudes.shape()?;
    let list = axes.axes.list(shape.len(), magnitudes.dimensions(), at)?;
    let is_empty = list.iter().any(|&axis| shape[axis] == 0);
    Ok(if is_empty { magnitudes.sum_axis(axes) } else { magnitudes.max_axis(axes) })
}

/// They lie along `columns`, and `rows` has length 1.
fn singular_values(x: &DynArray, rows: usize, columns: usize) -> Result<DynArray> {
    let others = (0..x.ndim()?).filter(|&axis| axis != rows && axis != columns);
    let order: Dims = others.chain([rows, columns]).collect();
    let mut back = order.clone();
    order.iter().enumerate().for_each(|(place, &axis)| back[axis] = place);
    let values = x.permuted_axes(&order[..]).singular_values();
    Ok(values.insert_axis(-2).permuted_axes(&back[..]))
}
