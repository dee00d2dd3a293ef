//! Arrays as tables.

use std::sync::Arc;

use super::LazyFrame;
use super::columns::owned;
use crate::array::DynArray;
use crate::graph::NodeRef;
use crate::graph::rows::{RowOp, Rows};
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

    fn converted(arrays: Vec<(DynArray, Vec<String>)>, origin: Origin) -> Self {
        let columns = move || {
            let nodes = arrays.iter().map(|(array, names)| Ok((array.node()?, names.clone())));
            let nodes: Vec<(NodeRef, Vec<String>)> = nodes.collect::<Result<_>>()?;
            for (node, names) in &nodes {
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
