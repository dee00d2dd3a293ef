//! The singular value decomposition: of the triangle of a QR factorisation, or of a random sketch.

use ndarray::s;

use super::factoring::{Interim, adjoint, check_room, columns, in_memory, several, sides, widened};
use super::qr::{self, Tree};
use crate::array::primitive::Room;
use crate::array::{DynArray, LazyArray};
use crate::compute::{Compute, Runtime};
use crate::kernel::linalg::dense::{self, Routine};
use crate::types::{DType, Element, Origin, Result};

/// Up to this condition number U is taken as `A V / s`, in a third of the time. That leaves its
/// columns orthonormal to the condition number times the error of R, which is then about 1e-14.
const WELL_CONDITIONED: f64 = 32.0;

/// The settings of [`DynArray::svd_randomized`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct RandomizedSvd {
    rank: usize,
    oversamples: usize,
    power_iterations: usize,
    seed: u64,
}

impl RandomizedSvd {
    /// For the `rank` largest singular values, or all if there are fewer.
    pub fn new(rank: usize) -> Self {
        Self { rank, oversamples: 10, power_iterations: 2, seed: 0 }
    }

    /// The columns of the sketch beyond the rank: 10 by default.
    pub fn oversamples(self, oversamples: usize) -> Self {
        Self { oversamples, ..self }
    }

    /// Each reads the matrix twice more, and helps where singular values fall slowly: 2 by default.
    pub fn power_iterations(self, power_iterations: usize) -> Self {
        Self { power_iterations, ..self }
    }

    /// The seed of the sketch: 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl DynArray {
    /// The reduced decomposition `(u, s, vt)` of a matrix or of each in a stack, with `s` falling.
    /// The shorter side, squared, must fit in memory.
    ///
    /// The largest element of each row of `vt` is real and positive; of a single matrix that is
    /// wider than tall, that of each column of `u` is.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<f64>::random([1_000, 4], 1);
    /// let (u, s, vt) = x.svd();
    /// let error = ((&u * &s).matmul(&vt) - &x).abs().max().compute()?;
    /// assert!(error < 1e-13);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn svd(&self) -> (Self, Self, Self) {
        let at = Origin::here("svd");
        self.decomposed(move |x| match x.ndim()? > 2 {
            true => direct(x, at),
            false => factors(x, WELL_CONDITIONED, at),
        })
    }

    /// The `s` of [`svd`](Self::svd) alone, in one read.
    #[track_caller]
    pub fn singular_values(&self) -> Self {
        let at = Origin::here("singular_values");
        let [values] = several([self], move |[x]| {
            let (dtype, [mut wide]) = widened([x])?;
            if x.ndim()? <= 2
                && let (rows, width) = sides(x, at)?
                && rows != width
            {
                let tall = if rows < width { wide.t() } else { wide };
                wide = qr::triangle(&[&admitted(&tall, Routine::SingularValues, at)?], at)?;
            }
            let shape = &wide.shape()?[x.ndim()? - 2..];
            let values =
                in_memory(Routine::SingularValues, &[&wide], [shape[0].min(shape[1]), 1], at)?;
            Ok([values.remove_axis(-1).real().astype(dtype.part())])
        });
        values
    }

    /// The leading part of [`svd`](Self::svd), approximately, for a matrix that is large both ways.
    /// The sum of each row of `vt` is real and not negative.
    #[track_caller]
    pub fn svd_randomized(&self, settings: RandomizedSvd) -> (Self, Self, Self) {
        let at = Origin::here("svd_randomized");
        self.decomposed(move |x| {
            let ((rows, width), dtype) = (sides(x, at)?, x.dtype()?);
            let rank = settings.rank.min(rows).min(width);
            let sketch = Interim::new(x, at, move |x, room| sketched(x, settings, room, at));
            Ok([
                sketch.array(dtype, &[rows, rank], at, |it| Ok(it[0].clone())),
                sketch.array(DType::F64, &[rank], at, |it| Ok(it[1].clone())),
                sketch.array(dtype, &[rank, width], at, |it| Ok(it[2].clone())),
            ])
        })
    }

    fn decomposed(
        &self,
        method: impl Fn(&Self) -> Result<[Self; 3]> + Send + Sync + 'static,
    ) -> (Self, Self, Self) {
        let factors = several([self], move |[x]| {
            let (dtype, [wide]) = widened([x])?;
            let [u, s, vt] = method(&wide)?;
            Ok([
                u.astype(dtype).along_axes_of(x, 0),
                s.astype(dtype.part()),
                vt.astype(dtype).along_axes_of(x, 1),
            ])
        });
        factors.into()
    }
}

/// `(u, s, vt)` for elements that compute in `F`.
type Decomposition<F> = (LazyArray<F>, LazyArray<<F as Element>::Real>, LazyArray<F>);

impl<T: Element> LazyArray<T> {
    /// See [`DynArray::svd`].
    #[track_caller]
    pub fn svd(&self) -> Decomposition<T::Float> {
        let (u, s, vt) = DynArray::from(self).svd();
        (u.cast(), s.cast(), vt.cast())
    }

    /// See [`DynArray::singular_values`].
    #[track_caller]
    pub fn singular_values(&self) -> LazyArray<<T::Float as Element>::Real> {
        DynArray::from(self).singular_values().cast()
    }

    /// See [`DynArray::svd_randomized`].
    #[track_caller]
    pub fn svd_randomized(&self, settings: RandomizedSvd) -> Decomposition<T::Float> {
        let (u, s, vt) = DynArray::from(self).svd_randomized(settings);
        (u.cast(), s.cast(), vt.cast())
    }
}

/// The same tall matrix, refused before it is read if there is no room to decompose its triangle.
pub(super) fn admitted(x: &DynArray, routine: Routine, at: Origin) -> Result<DynArray> {
    let (shape, dtype) = ([x.shape()?[1]; 2], x.dtype()?);
    let output = [shape[0], if routine == Routine::Svd { 1 + 2 * shape[0] } else { 1 }];
    Ok(DynArray::deferred(&[x], dtype, x.shape()?, at, move |inputs, room| {
        let threads = Box::new(Runtime::current()?);
        let gather =
            dense::gather(routine, &shape, &shape, &output, dtype, room.block_bytes(), threads);
        check_room(&gather, &shape, dtype, room, at).map(|()| inputs[0].clone())
    }))
}

/// Decomposes each widened matrix of a stack in memory.
pub(super) fn direct(x: &DynArray, at: Origin) -> Result<[DynArray; 3]> {
    let shape = &x.shape()?[x.ndim()? - 2..];
    let (rows, len) = (shape[0], 1 + shape[0] + shape[1]);
    let packed = in_memory(Routine::Svd, &[x], [rows.min(shape[1]), len], at)?;
    Ok([
        columns(&packed, 1, 1 + rows).swap_axes(-1, -2),
        columns(&packed, 0, 1).remove_axis(-1).real(),
        columns(&packed, 1 + rows, len).conj(),
    ])
}

/// Decomposes a widened matrix. The long factor is a plain product up to `most_condition`.
pub(super) fn factors(x: &DynArray, most_condition: f64, at: Origin) -> Result<[DynArray; 3]> {
    let ((rows, width), dtype) = (sides(x, at)?, x.dtype()?);
    if rows < width {
        let [u, s, vt] = factors(&adjoint(x), most_condition, at)?;
        return Ok([adjoint(&vt), s, adjoint(&u)]);
    }
    let tree =
        Interim::new(&admitted(x, Routine::Svd, at)?, at, move |x, room| Tree::new(x, room, at));
    let [left, s, vt] =
        direct(&tree.array(dtype, &[width; 2], at, |tree| Ok(tree.triangle.clone())), at)?;
    let u =
        tree.array_with([&left, &s, &vt], dtype, &[rows, width], at, move |tree, [left, s, vt]| {
            if let Some(x) = tree.large_matrix() {
                let values = s.cast::<f64>().compute()?;
                let (largest, least) = (values[0], values[width - 1]);
                if least.is_normal() && largest / least <= most_condition {
                    return Ok(x.matmul((adjoint(vt) / s).kept()?));
                }
            }
            tree.times(left.clone(), at)
        });
    Ok([u, s, vt])
}

/// Halko, Martinsson and Tropp's method, with the sketch made orthonormal after every product.
fn sketched(
    x: &DynArray,
    settings: RandomizedSvd,
    room: Room,
    at: Origin,
) -> Result<[DynArray; 3]> {
    let (x, (rows, width)) = (x.rereadable(room)?, sides(x, at)?);
    let rank = settings.rank.min(rows).min(width);
    let samples = rank.saturating_add(settings.oversamples).min(rows).min(width);
    let basis = |sketch: DynArray| qr::factors(&sketch.kept()?, at)?.0.kept();
    let probes = DynArray::normal([width, samples], settings.seed, DType::F64).astype(x.dtype()?);
    let mut range = basis(x.matmul(admitted(&probes, Routine::Svd, at)?.kept()?))?;
    for _ in 0..settings.power_iterations {
        range = basis(x.matmul(basis(adjoint(&x).matmul(&range))?))?;
    }
    let [right, s, left] = factors(&adjoint(&x).matmul(&range).kept()?, WELL_CONDITIONED, at)?;
    // One array, so that the decomposition runs once.
    let parts = [s.insert_axis(0).astype(x.dtype()?), adjoint(&left), right];
    let packed = columns(&DynArray::concatenate(parts, 0), 0, rank).kept()?;
    let (left, right) = (packed.slice(s![1..1 + samples, ..]), packed.slice(s![1 + samples.., ..]));
    let sums = right.sum_axis(0);
    let turns = sums.equal(0).if_else(1, sums.conj() / sums.abs()).kept()?;
    Ok([range.matmul(left * &turns), packed.slice(s![0, ..]).real(), adjoint(&(right * &turns))])
}
