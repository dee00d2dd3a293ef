//! Arrays as tables, and tables as arrays.

use std::sync::Arc;

use super::columns::owned;
use super::{IntoExpr, LazyFrame, col};
use crate::array::DynArray;
use crate::compute::{Compute, Runtime};
use crate::graph::rows::{RowOp, Rows};
use crate::graph::{Node, NodeRef};
use crate::io::rows::arrays::ArrayTarget;
use crate::types::{ErrorKind, Origin, Result, Tuple};

impl LazyFrame {
    /// A table whose columns are arrays of one axis and one length.
    #[track_caller]
    pub fn from_arrays(
        columns: impl IntoIterator<Item = (impl AsRef<str>, impl Into<DynArray>)>,
    ) -> Self {
        let columns = columns.into_iter().map(|(name, array)| (array.into(), owned([name])));
        Self::converted(columns.collect(), Origin::here("from_arrays"))
    }

    /// A table with a row for each row of an array of two axes, and a name for each of its columns.
    #[track_caller]
    pub fn from_matrix(
        array: impl Into<DynArray>,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        Self::converted(vec![(array.into(), owned(names))], Origin::here("from_matrix"))
    }

    /// One column of numbers or booleans as an array. Nulls become NaN, so integers that have some become `float64`.
    ///
    /// Its length is unknown until the table is read. Arithmetic, views, reductions and `save` stay
    /// lazy; whatever needs the shape reads the table at once. It is read only once.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let table = LazyFrame::from_arrays([("n", DynArray::arange(0, 9, 1, DType::I64))]);
    /// let odd = table.filter((col("n") % 2).eq(1));
    /// let (squares, rows) = (odd.to_array("n").cast::<i64>().pow2().sum(), &odd).compute()?;
    /// assert_eq!((squares, rows.height()), (1 + 9 + 25 + 49, 4));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn to_array(&self, column: impl IntoExpr) -> DynArray {
        self.select([column]).into_array(1, Origin::here("to_array"))
    }

    /// Columns side by side, in their common dtype: an array of two axes. See [`to_array`](Self::to_array).
    #[track_caller]
    pub fn to_matrix(&self, columns: impl IntoIterator<Item = impl IntoExpr>) -> DynArray {
        self.select(columns).into_array(2, Origin::here("to_matrix"))
    }

    fn into_array(self, rank: usize, origin: Origin) -> DynArray {
        DynArray::pending(Vec::new(), move |_| {
            DynArray::of_node(self.store(rank, origin).map_err(|error| error.at(origin)))
        })
    }

    fn store(&self, rank: usize, origin: Origin) -> Result<NodeRef> {
        let runtime = Runtime::current()?;
        let target = Arc::new(ArrayTarget::new(runtime.spill_dir()));
        let known = target.clone();
        let numbers = self.with_schema(origin, move |frame, schema| {
            let dtype = known.dtype_for(schema)?;
            let number = |name: &String| col(name).cast(dtype);
            let columns = schema.fields().iter().map(|it| number(it.name()));
            Ok(frame.select(
                columns.map(|it| if dtype.is_float() { it.fill_null(f64::NAN) } else { it }),
            ))
        });
        numbers.written(Ok(target.clone()), origin).compute_on(&runtime)?;
        Node::source(Arc::new(target.array(rank)?), origin)
    }

    fn converted(arrays: Vec<(DynArray, Vec<String>)>, origin: Origin) -> Self {
        let columns = move || {
            let nodes = arrays.iter().map(|(array, names)| Ok((array.node()?, names.clone())));
            let nodes: Vec<(NodeRef, Vec<String>)> = nodes.collect::<Result<_>>()?;
            for (node, names) in &nodes {
                node.dtype.real_only(origin)?;
                let (rows, shape) =
                    (nodes[0].0.shape.first().copied().unwrap_or(0), Tuple(&node.shape));
                if node.shape[..] != [rows, names.len()]
                    && (node.shape[..] != [rows] || names.len() != 1)
                {
                    let cause = format!(
                        "an array of shape {shape} is not {rows} rows of the columns {}",
                        Tuple(names)
                    );
                    return Err(origin.error(ErrorKind::Shape, cause));
                }
            }
            Ok(nodes)
        };
        Self(Ok(Rows::new(RowOp::Convert(Arc::new(columns)), Vec::new(), origin)))
    }
}
