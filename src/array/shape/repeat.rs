//! Repeating each element, and spreading vectors over a grid.

use std::borrow::Borrow;

use crate::array::dynamic::Built;
use crate::array::table::methods;
use crate::array::typed::sealed::Face;
use crate::array::{AxisId, DynArray, LazyArray, Side};
use crate::compute::Compute;
use crate::types::{
    DType, Dims, Element, ErrorKind, MAX_RANK, Origin, Result, Term, Tuple, check_shape, volume,
};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// Repeats each element `count` times along `axis`, and its coordinates with it.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let doubled = LazyArray::<i32>::arange(0, 2, 1).repeat(2, 0);
    /// assert_eq!(doubled.compute()?.as_slice(), Some(&[0, 0, 1, 1][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn repeat<Element>(count: usize, axis: impl Into<AxisId>) -> T {
        let axis = axis.into();
        x.later(move |x| {
            let axis = x.axis(&axis, at)?;
            x.with_coordinates_along(axis, |it, axis| it.repeated(count, axis, at))
        })
    }
    /// Repeats index `i` of `axis` as often as `counts[i]` says. The result's shape is unknown until
    /// the counts are read.
    fn repeat_each<Element>(counts: impl Into<DynArray>, axis: impl Into<AxisId>) -> T {
        let axis = axis.into();
        DynArray::pending(vec![x.clone(), counts.into()], move |inputs| {
            inputs[0].then(|x| x.repeated_by(&inputs[1], x.axis(&axis, at)?, at))
        })
    }
}}

impl Built {
    fn repeated_by(&self, counts: &DynArray, axis: usize, at: Origin) -> Result<Self> {
        let (x, len, dtype) =
            (DynArray::new(Ok(self.clone())), self.node.shape[axis], counts.dtype()?);
        if !matches!(counts.shape()?, [] | [1]) && counts.shape()? != [len] {
            let cause =
                format!("counts of shape {} do not suit an axis of {len}", Tuple(counts.shape()?));
            return Err(at.error(ErrorKind::Shape, cause));
        }
        if dtype.part().is_float() && len > 0 {
            return Err(at.error(ErrorKind::DType, format!("counts are integers, not {dtype}")));
        }
        let counts = counts.built()?.bare().converted(DType::I64, at).broadcast([len]).kept()?;
        let (is_negative, total) =
            (counts.less(0).cast::<bool>().any(), counts.cast::<i64>().sum()).compute()?;
        if is_negative {
            return Err(at.error(ErrorKind::Value, "a count is negative"));
        }
        let indices = DynArray::arange(0, total, 1, DType::I64);
        x.take(counts.cumsum(0).searchsorted(indices, Side::Right), axis).into_built()
    }

    fn repeated(&self, count: usize, axis: usize, at: Origin) -> Result<Self> {
        let mut shape = self.node.shape.clone();
        shape[axis] = shape[axis].saturating_mul(count);
        check_shape(&shape).map_err(|error| error.at(at))?;
        let mut wide = self.node.shape.clone();
        wide.insert(axis + 1, count);
        let map = (0..self.rank()).map(|own| Term::new(0, 1, own + usize::from(own > axis)));
        let values = self.bare().then(|x| x.view(map.collect(), &wide, at)?.reshaped(&shape, at));
        self.around(&values, [axis].into_iter().collect())
    }
}

/// Vector `i` along axis `i` of a grid, with length 1 along the others if it is to be sparse.
fn grids(vectors: Vec<DynArray>, is_sparse: bool, at: Origin) -> Vec<DynArray> {
    let spread = move |vectors: &[DynArray], axis: usize| {
        if vectors.len() > MAX_RANK {
            return Err(at.error(ErrorKind::Shape, format!("the limit is {MAX_RANK} vectors")));
        }
        let lens = vectors.iter().map(|vector| vector.shape().map(volume));
        let shape = lens.collect::<Result<Dims>>()?;
        let own = (0..shape.len()).map(|other| if other == axis { shape[axis] } else { 1 });
        let lying = vectors[axis].built()?.bare().built()?.reshaped(&own.collect::<Dims>(), at)?;
        if is_sparse { Ok(lying) } else { lying.broadcast(&shape, at) }
    };
    let grid =
        |axis| DynArray::lazily_all(vectors.clone(), move |it| DynArray::new(spread(it, axis)));
    (0..vectors.len()).map(grid).collect()
}

impl DynArray {
    /// One array for each of `vectors`, all with the shape of their lengths: array `i` has vector `i`
    /// along axis `i`, and repeats it along the others. This is NumPy's `indexing="ij"`. They are
    /// views, which take no memory, and have no labels.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let grids = DynArray::meshgrid([2, 3].map(|len| DynArray::arange(0, len, 1, DType::I32)));
    /// assert_eq!(grids[1].shape()?, [2, 3]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn meshgrid(vectors: impl IntoIterator<Item: Into<Self>>) -> Vec<Self> {
        grids(vectors.into_iter().map(Into::into).collect(), false, Origin::here("meshgrid"))
    }

    /// [`meshgrid`](Self::meshgrid), with length 1 along the axes that it would repeat.
    #[track_caller]
    pub fn sparse_meshgrid(vectors: impl IntoIterator<Item: Into<Self>>) -> Vec<Self> {
        grids(vectors.into_iter().map(Into::into).collect(), true, Origin::here("meshgrid"))
    }
}

impl<T: Element> LazyArray<T> {
    /// Spreads each of `vectors` over their grid. See [`DynArray::meshgrid`].
    #[track_caller]
    pub fn meshgrid(vectors: impl IntoIterator<Item: Borrow<Self>>) -> Vec<Self> {
        let grids = DynArray::meshgrid(vectors.into_iter().map(|it| it.borrow().0.clone()));
        grids.into_iter().map(Self::wrap).collect()
    }

    /// See [`DynArray::sparse_meshgrid`].
    #[track_caller]
    pub fn sparse_meshgrid(vectors: impl IntoIterator<Item: Borrow<Self>>) -> Vec<Self> {
        let grids = DynArray::sparse_meshgrid(vectors.into_iter().map(|it| it.borrow().0.clone()));
        grids.into_iter().map(Self::wrap).collect()
    }
}
