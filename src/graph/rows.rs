//! The nodes whose values are tables.
//!
//! They name their columns and carry no schema: a source's types may widen while it is read, so
//! schemas are inferred afresh for each round of a computation.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::NodeRef;
use crate::io::rows::{RowSource, RowTarget};
use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::sweep::Carry;
use crate::kernel::rows::term::TermRef;
use crate::kernel::rows::window::Window;
use crate::types::{Origin, Result, drop_links};

pub(crate) type RowsRef = Arc<Rows>;

pub(crate) struct Rows {
    pub(crate) op: RowOp,
    pub(crate) inputs: Vec<RowsRef>,
    pub(crate) origin: Origin,
}

/// Builds the nodes that an operation stands for, from its inputs and their schemas.
pub(crate) type Expansion = dyn Fn(&[RowsRef], &[SchemaRef]) -> Result<RowsRef> + Send + Sync;

/// Gives arrays of one or two axes and equal lengths, each with the names of its columns.
pub(crate) type Columns = dyn Fn() -> Result<Vec<(NodeRef, Vec<String>)>> + Send + Sync;

pub(crate) type PartitionFn = dyn Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync;

#[derive(Clone)]
pub(crate) enum RowOp {
    Read(Arc<dyn RowSource>),
    /// Becomes a `Read` once the arrays are computed.
    Convert(Arc<Columns>),
    /// Gone once schemas are known.
    Expand(Arc<Expansion>),
    Select(Vec<(String, TermRef)>),
    Filter(TermRef),
    /// Adds columns.
    Window(Vec<Derived<Window>>),
    Apply(Arc<PartitionFn>, SchemaRef),
    /// Stacks its inputs, matching columns by name.
    Concat,
    Cut(Cut),
    Aggregate {
        keys: Vec<String>,
        outputs: Vec<Derived<Aggregate>>,
    },
    /// Keeps the first row of each group or, with `lags`, adds columns from its earlier rows.
    Sweep {
        keys: Vec<String>,
        lags: Option<Vec<Derived<Carry>>>,
    },
    Sort {
        keys: Vec<OrderBy>,
        limit: Option<usize>,
    },
    /// Its two inputs share no name.
    Join {
        kind: JoinKind,
        keys: [Vec<String>; 2],
    },
    /// Only ever a root.
    Write(Arc<dyn RowTarget>),
}

/// A column made from at most two others.
#[derive(Clone)]
pub(crate) struct Derived<F> {
    pub(crate) name: String,
    pub(crate) function: F,
    pub(crate) inputs: Vec<String>,
}

/// Which rows are kept, and in what partitions.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cut {
    Head(usize),
    Tail(usize),
    Partitions(usize),
}

#[derive(Clone)]
pub(crate) struct OrderBy {
    pub(crate) column: String,
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    /// A left join that keeps the order of the left rows, and in which null matches null.
    Lookup,
}

impl JoinKind {
    /// Whether the unmatched rows of each input are kept, beside nulls.
    pub(crate) fn keeps_unmatched(self) -> [bool; 2] {
        [
            matches!(self, Self::Left | Self::Full | Self::Lookup),
            matches!(self, Self::Right | Self::Full),
        ]
    }

    /// Whether it only picks rows of the left input.
    pub(crate) fn is_filter(self) -> bool {
        matches!(self, Self::Semi | Self::Anti)
    }
}

impl Rows {
    pub(crate) fn new(op: RowOp, inputs: Vec<RowsRef>, origin: Origin) -> RowsRef {
        Arc::new(Self { op, inputs, origin })
    }

    pub(crate) fn then(self: &RowsRef, op: RowOp, origin: Origin) -> RowsRef {
        Self::new(op, vec![self.clone()], origin)
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        drop_links(self, |rows| std::mem::take(&mut rows.inputs));
    }
}
