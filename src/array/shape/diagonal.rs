//! Diagonals and triangles of matrices.

use crate::array::dynamic::Built;
use crate::array::table::methods;
use crate::array::{Axes, AxisId, DynArray};
use crate::kernel::shape::diagonal::gather;
use crate::types::{AxisSet, Boundary, DType, Dims, Element, ErrorKind, Origin, Result};

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The elements whose index along `columns` is that along `rows` plus `offset`. Both axes go
    /// away, and the diagonal is the last. Only the chunks that it crosses are read.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let matrix = LazyArray::<i32>::arange(0, 9, 1).reshape([3, 3]);
    /// assert_eq!(matrix.diagonal(1, 0, 1).compute()?.as_slice(), Some(&[1, 5][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    fn diagonal<Element>(offset: isize, rows: impl Into<AxisId>, columns: impl Into<AxisId>) -> T {
        let axes = Axes::from([rows.into(), columns.into()]);
        x.later(move |x| x.diagonal(offset, &axes.list(x.rank(), x.dimensions(), at)?, at))
    }
    /// The sum of a [`diagonal`](Self::diagonal).
    fn trace<Element>(offset: isize, rows: impl Into<AxisId>, columns: impl Into<AxisId>) -> T::Sum {
        x.diagonal(offset, rows, columns).sum_axis(-1)
    }
    /// The square matrix that has a vector on the diagonal at `offset`, or that diagonal of a matrix.
    fn diag<Element>(offset: isize) -> T {
        x.later(move |x| match x.rank() {
            1 => x.on_diagonal(offset, at),
            2 => x.diagonal(offset, &[0, 1], at),
            rank => Err(at.error(ErrorKind::Shape, format!("it takes 1 or 2 axes, not {rank}"))),
        })
    }
    /// Zeroes what lies above the diagonal at `offset` of the last two axes.
    fn tril<Element>(offset: isize) -> T {
        x.later(move |x| x.where_offset(|it| it.less_equal(offset), at))
    }
    /// Zeroes what lies below the diagonal at `offset` of the last two axes.
    fn triu<Element>(offset: isize) -> T {
        x.later(move |x| x.where_offset(|it| it.greater_equal(offset), at))
    }
}}

/// The column less the row, for each element of a matrix.
pub(in crate::array) fn offsets(rows: usize, columns: usize) -> DynArray {
    let [row, column] = [rows, columns].map(|len| DynArray::arange(0, len, 1, DType::I64));
    column - row.insert_axis(1)
}

impl Built {
    fn diagonal(&self, offset: isize, pair: &[usize], at: Origin) -> Result<Self> {
        let (from, dtype) = (&self.node.shape, self.node.dtype);
        let corner = [offset.min(0).unsigned_abs(), offset.max(0).unsigned_abs()];
        let len =
            from[pair[0]].saturating_sub(corner[0]).min(from[pair[1]].saturating_sub(corner[1]));
        let gone: AxisSet = pair.iter().copied().collect();
        let (map, mut shape) = self.dropping(gone);
        shape.push(len);
        let others = (0..self.rank()).filter(|&axis| !gone.contains(axis));
        let order: Dims = others.chain(pair.iter().copied()).collect();
        let (input, wanted) = (self.bare().permuted_axes(&order[..]), shape.clone());
        let values = DynArray::deferred(&[&input], dtype, &shape, at, move |inputs, room| {
            let most = room.block_bytes() / dtype.size();
            let gather = gather(corner, &wanted, &inputs[0].grain(room)?, most);
            Ok(DynArray::from_gather(gather, &[&inputs[0]], dtype, at))
        });
        let labels =
            self.own_labels().map(|it| it.without_coordinates(gone).view(&map, &shape, at));
        Ok(Self::new(values.node()?, self.grid.view(&map, &shape)).labelled(labels))
    }

    fn on_diagonal(&self, offset: isize, at: Origin) -> Result<Self> {
        // The element of each column, for a diagonal that misses some.
        let widths = [(offset.max(0).unsigned_abs(), offset.min(0).unsigned_abs())];
        let columns = self.bare().pad(widths, Boundary::constant(0));
        columns.built()?.where_offset(|it| it.equal(offset), at)
    }

    /// Zeroes the elements whose column less their row fails `test`. A vector is the rows of a square.
    fn where_offset(&self, test: impl Fn(DynArray) -> DynArray, at: Origin) -> Result<Self> {
        let x = match self.node.shape[..] {
            [] => return Err(at.error(ErrorKind::Shape, "a scalar has no diagonal")),
            [len] => self.broadcast(&[len, len], at)?,
            _ => self.clone(),
        };
        let (sides, zero) = (&x.node.shape[x.rank() - 2..], DynArray::zeros((), x.node.dtype));
        x.around(&test(offsets(sides[0], sides[1])).if_else(x.bare(), zero), AxisSet::default())
    }
}
