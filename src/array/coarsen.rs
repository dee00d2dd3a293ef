//! Reductions of cells that tile an array: a reshape, and a reduction along the new axes.

use std::marker::PhantomData;

use super::coordinate::Coordinate;
use super::statistic::{Statistic, statistics};
use super::time::BOUNDS_LINKS;
use super::{Axes, AxisId, DynArray, LazyArray};
use crate::kernel::reduction::ReduceKind;
use crate::types::{Dims, Element, ErrorKind, Origin, Result};

/// The most axes that may end in a short cell. Each doubles the pieces of the result.
const MOST_RAGGED_AXES: usize = 6;

/// What [`coarsen`](DynArray::coarsen) does with the end of an axis that does not fill a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remainder {
    /// It is an error. xarray's `exact`.
    Refuse,
    /// It is left out. xarray's `trim`.
    Trim,
    /// It is a short cell. xarray's `pad`.
    Keep,
}

/// An array in cells, from [`coarsen`](DynArray::coarsen). A reduction gives one element a cell,
/// and the means of the coordinates.
#[derive(Clone, Debug)]
#[must_use]
pub struct CoarsenedArray<A = DynArray> {
    x: DynArray,
    cell: Vec<(AxisId, usize)>,
    remainder: Remainder,
    face: PhantomData<A>,
}

impl DynArray {
    /// Cells with these lengths along these axes, and 1 along the others.
    ///
    /// ```
    /// use ndtile::{Remainder, prelude::*};
    ///
    /// let x = LazyArray::<i32>::arange(0, 5, 1);
    /// let pairs = x.coarsen([(0, 2)]).remainder(Remainder::Keep).sum();
    /// assert_eq!(pairs.compute()?.as_slice(), Some(&[1, 5, 4][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    pub fn coarsen(
        &self,
        cell: impl IntoIterator<Item = (impl Into<AxisId>, usize)>,
    ) -> CoarsenedArray {
        CoarsenedArray::new(self, cell)
    }
}

impl<T: Element> LazyArray<T> {
    /// Cells with these lengths along these axes. See [`DynArray::coarsen`].
    pub fn coarsen(
        &self,
        cell: impl IntoIterator<Item = (impl Into<AxisId>, usize)>,
    ) -> CoarsenedArray<Self> {
        CoarsenedArray::new(&self.0, cell)
    }
}

statistics!(CoarsenedArray: T::Sum, T, i64);
statistics!(CoarsenedArray: rest);

impl<A> CoarsenedArray<A> {
    fn new(x: &DynArray, cell: impl IntoIterator<Item = (impl Into<AxisId>, usize)>) -> Self {
        let cell = cell.into_iter().map(|(axis, len)| (axis.into(), len)).collect();
        Self { x: x.clone(), cell, remainder: Remainder::Refuse, face: PhantomData }
    }

    /// By default a remainder is refused.
    pub fn remainder(self, remainder: Remainder) -> Self {
        Self { remainder, ..self }
    }

    pub(crate) fn statistic(&self, statistic: Statistic, at: Origin) -> DynArray {
        let (axes, lens): (Vec<_>, Vec<_>) = self.cell.iter().cloned().unzip();
        let (axes, remainder) = (Axes::from(axes), self.remainder);
        self.x.later(move |x| {
            let (mut cell, mut trimmed) =
                (Dims::from_elem(1, x.rank()), DynArray::new(Ok(x.clone())));
            for (axis, &len) in axes.list(x.rank(), x.dimensions(), at)?.into_iter().zip(&lens) {
                let whole = x.node.shape[axis];
                if len == 0 || remainder == Remainder::Refuse && whole % len != 0 {
                    let cause = format!("cells of {len} do not fill axis {axis} of length {whole}");
                    return Err(at.error(ErrorKind::Shape, cause));
                }
                if remainder == Remainder::Trim {
                    trimmed = trimmed.isel(axis, ..(whole - whole % len) as isize);
                }
                cell[axis] = len.min(whole.max(1));
            }
            let x = trimmed.built()?;
            if x.node.shape.iter().zip(&cell).filter(|&(len, cell)| len % cell > 0).count()
                > MOST_RAGGED_AXES
            {
                let cause = format!("at most {MOST_RAGGED_AXES} axes may end in a short cell");
                return Err(at.error(ErrorKind::Shape, cause));
            }
            let result = in_cells(&x.bare(), &cell, statistic, at)?.into_built()?;
            Ok(result.labelled(x.own_labels().map(|labels| {
                let mut labels = statistic.relabel(labels);
                labels.coordinates =
                    labels.coordinates.iter().filter_map(|it| it.averaged(&cell, at)).collect();
                labels
            })))
        })
    }
}

impl Coordinate {
    /// `None` for text, which has no mean.
    fn averaged(&self, cell: &[usize], at: Origin) -> Option<Self> {
        let cell: Dims = self.axes.iter().map(|&axis| cell[axis]).collect();
        if cell.iter().all(|&len| len == 1) {
            return Some(self.clone());
        }
        let means = self.unpacked(at).then(|values| {
            let numbers = values.with_nan_for_missing_times().drop_labels();
            let means = in_cells(&numbers, &cell, Statistic::of(ReduceKind::Mean, true), at)?;
            let labels = values.labels_or_blank().without_packing();
            Ok(means
                .into_built()?
                .labelled(labels.without_attributes(|it| BOUNDS_LINKS.contains(&it))))
        });
        self.table.is_none().then(|| Self::of_numbers(&self.name, self.axes.clone(), &means))
    }
}

/// The last cell along an axis may be short. None is longer than an axis that has elements.
fn in_cells(x: &DynArray, cell: &[usize], statistic: Statistic, at: Origin) -> Result<DynArray> {
    let shape = x.shape()?;
    if let Some(axis) = (0..shape.len()).find(|&axis| shape[axis] % cell[axis] > 0) {
        let mut short = Dims::from_slice(cell);
        short[axis] = shape[axis] % cell[axis];
        let end = (shape[axis] - short[axis]) as isize;
        let full = in_cells(&x.isel(axis, ..end), cell, statistic, at)?;
        let last = in_cells(&x.isel(axis, end..), &short, statistic, at)?;
        return Ok(DynArray::concatenate([full, last], axis));
    }
    let (mut split, mut within) = (Vec::new(), Vec::new());
    for (&len, &cell) in shape.iter().zip(cell) {
        split.push((len / cell) as isize);
        if cell > 1 {
            within.push(split.len());
            split.push(cell as isize);
        }
    }
    let reduce = |x: &DynArray, reduction| x.reduce(reduction, within[..].into(), at);
    Ok(statistic.by(&x.reshape(split), at, reduce, |x, rank| rank.along(x, within[..].into())))
}
