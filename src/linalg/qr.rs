//! QR factorisation, by a tree of Householder factorisations of runs of rows.
//!
//! The triangles of each level are stored, and are the matrix of the next. Q is not stored: it comes
//! from the top down, in a second read that factors each run again.

use super::factoring::{Interim, adjoint, check_room, columns, finite, several, sides, widened};
use crate::array::primitive::Room;
use crate::array::{DynArray, LazyArray};
use crate::kernel::linalg::tsqr::Leaves;
use crate::types::{Element, Origin, Result};

impl DynArray {
    /// The reduced factors `(q, r)` of a matrix: `q` has orthonormal columns, and `r` is upper
    /// triangular with a real diagonal that is not negative. The shorter side, squared, must fit in memory.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let (q, r) = LazyArray::from_ndarray(ndarray::array![[3.0_f64], [-4.0]]).qr().compute()?;
    /// assert!((q[[1, 0]] + 0.8).abs() < 1e-15 && (r[[0, 0]] - 5.0).abs() < 1e-15);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn qr(&self) -> (Self, Self) {
        let at = Origin::here("qr");
        let factors = several([self], move |[x]| {
            let (dtype, [wide]) = widened([x])?;
            let (q, r) = factors(&wide, at)?;
            Ok([q.astype(dtype).along_axes_of(x, 0), r.astype(dtype).along_axes_of(x, 1)])
        });
        factors.into()
    }

    /// The `r` of [`qr`](Self::qr) alone, which stores less on the way.
    #[track_caller]
    pub fn qr_r(&self) -> Self {
        let at = Origin::here("qr_r");
        let [r] = several([self], move |[x]| {
            let ((rows, width), (dtype, [wide])) = (sides(x, at)?, widened([x])?);
            let r = if rows < width { factors(&wide, at)?.1 } else { triangle(&[&wide], at)? };
            Ok([r.astype(dtype).along_axes_of(x, 1)])
        });
        r
    }
}

impl<T: Element> LazyArray<T> {
    /// See [`DynArray::qr`].
    #[track_caller]
    pub fn qr(&self) -> (LazyArray<T::Float>, LazyArray<T::Float>) {
        let (q, r) = DynArray::from(self).qr();
        (q.cast(), r.cast())
    }

    /// See [`DynArray::qr_r`].
    #[track_caller]
    pub fn qr_r(&self) -> LazyArray<T::Float> {
        DynArray::from(self).qr_r().cast()
    }
}

/// Q and R of a widened matrix.
pub(super) fn factors(x: &DynArray, at: Origin) -> Result<(DynArray, DynArray)> {
    let ((rows, width), dtype) = (sides(x, at)?, x.dtype()?);
    if rows < width {
        let (q, r) = factors(&columns(x, 0, rows), at)?;
        let q = DynArray::deferred(&[&q], dtype, &[rows; 2], at, |inputs, _| inputs[0].kept());
        let rest = adjoint(&q).matmul(finite(&columns(x, rows, width), at)?);
        return Ok((q, DynArray::concatenate([r, rest], 1)));
    }
    let tree = Interim::new(x, at, move |x, room| Tree::new(x, room, at));
    let q = tree
        .array(dtype, &[rows, width], at, move |tree| tree.times(DynArray::eye(width, dtype), at));
    Ok((q, tree.array(dtype, &[width; 2], at, |tree| Ok(tree.triangle.clone()))))
}

/// The R of widened matrices that lie side by side, in one read.
pub(crate) fn triangle(parts: &[&DynArray], at: Origin) -> Result<DynArray> {
    let (rows, dtype) = (parts[0].shape()?[0], parts[0].dtype()?);
    let width = parts.iter().map(|part| Ok(part.shape()?[1])).sum::<Result<usize>>()?;
    Ok(DynArray::deferred(parts, dtype, &[rows.min(width), width], at, move |parts, room| {
        let mut parts = parts.to_vec();
        loop {
            let widths =
                parts.iter().map(|part| Ok(part.shape()?[1])).collect::<Result<Vec<_>>>()?;
            let grains = parts.iter().map(|part| part.grain(room)).collect::<Result<_>>()?;
            let leaves = Leaves::long(parts[0].shape()?[0], &widths, dtype, grains);
            let stack = stack(&leaves, &parts, room, at)?;
            if leaves.is_single() {
                return Ok(stack);
            }
            parts = vec![stack];
        }
    }))
}

fn stack(leaves: &Leaves, parts: &[DynArray], room: Room, at: Origin) -> Result<DynArray> {
    let (gather, dtype) = (leaves.triangles(), parts[0].dtype()?);
    check_room(&gather, &gather.chunks.cuts.spans(), dtype, room, at)?;
    DynArray::from_gather(gather, &Vec::from_iter(parts), dtype, at).kept()
}

/// A factored matrix with no fewer rows than columns.
pub(super) struct Tree {
    /// The matrix, and then each stack of triangles but the last.
    levels: Vec<(DynArray, Leaves)>,
    pub(super) triangle: DynArray,
}

impl Tree {
    pub(super) fn new(x: &DynArray, room: Room, at: Origin) -> Result<Self> {
        let (mut levels, mut matrix, dtype) = (Vec::new(), x.rereadable(room)?, x.dtype()?);
        loop {
            let shape = matrix.shape()?;
            let leaves = Leaves::short(shape, dtype, matrix.grain(room)?, room.block_bytes());
            check_room(&leaves.products(), &[shape[1]; 2], dtype, room, at)?;
            let (stack, is_last) =
                (stack(&leaves, std::slice::from_ref(&matrix), room, at)?, leaves.is_single());
            levels.push((std::mem::replace(&mut matrix, stack), leaves));
            if is_last {
                return Ok(Self { levels, triangle: matrix });
            }
        }
    }

    /// The matrix, unless it is factored in one piece.
    pub(super) fn large_matrix(&self) -> Option<&DynArray> {
        (self.levels.len() > 1).then(|| &self.levels[0].0)
    }

    /// Q times a square matrix.
    pub(super) fn times(&self, factor: DynArray, at: Origin) -> Result<DynArray> {
        self.levels.iter().rev().try_fold(factor, |factor, (matrix, leaves)| {
            Ok(DynArray::from_gather(
                leaves.products(),
                &[matrix, &factor.kept()?],
                matrix.dtype()?,
                at,
            ))
        })
    }
}
