//! What the engine needs in order to read a stored table.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use arrow_schema::{FieldRef, SchemaRef};

use super::{Parts, Sizes};
use crate::types::Result;

/// A stored table.
///
/// One whose types come from a sample is provisional. When a scan meets a value that does not fit, or
/// finds that it guessed a boundary wrong, the source records what it learnt and gives
/// [`Error::replan`](crate::Error). The computation then starts again from the new schema.
pub(crate) trait RowSource: Send + Sync {
    /// The path, as messages show it.
    fn name(&self) -> String;

    /// The names never change once it is settled, and the types only widen.
    fn schema(&self) -> SchemaRef;

    /// Whether settling could find more columns.
    fn may_gain_columns(&self) -> bool {
        false
    }

    /// Whether a second scan would run users' calls again, which may be slow or give other rows.
    fn runs_calls(&self) -> bool {
        false
    }

    /// A guess at the size of all its columns in memory, by which a join picks the side to keep.
    fn size_hint(&self) -> usize;

    /// The parts are read once.
    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>>;

    /// The next scan to run, for what it records and not for rows, until there is none. After that no
    /// scan asks for a replan.
    fn settling(&self, _sizes: Sizes) -> Result<Option<Arc<dyn Parts>>> {
        Ok(None)
    }

    /// For a few columns that are text but begin otherwise, a scan each that fails where it changes.
    fn objections(&self, _sizes: Sizes) -> Vec<Arc<dyn Parts>> {
        Vec::new()
    }
}

#[derive(Clone)]
pub(crate) struct ScanRequest {
    /// What the batches hold, in this order. There may be none. A type may be wider than the source's
    /// own, when it is one of several files: text is then parsed as that type, not cast to it.
    pub(crate) columns: Vec<FieldRef>,
    /// Rows that fail one of these are not wanted. They may still be given.
    pub(crate) conditions: Vec<Condition>,
    /// Only this many of the first rows are wanted. More may be given.
    pub(crate) rows: Option<usize>,
    pub(crate) sizes: Sizes,
}

#[derive(Clone)]
pub(crate) struct Condition {
    pub(crate) column: String,
    /// False only if no row within these bounds can pass.
    pub(crate) may_hold: Arc<dyn Fn(&Bounds) -> bool + Send + Sync>,
    pub(crate) test: Test,
}

/// Which rows of a column pass, if that can be told. The column has the type of the request.
pub(crate) type Test = Arc<dyn Fn(&ArrayRef) -> Option<BooleanBuffer> + Send + Sync>;

/// What is known of one column in some rows.
pub(crate) struct Bounds {
    /// Two values of the source's type for the column, between which lie all but nulls and NaN.
    pub(crate) range: Option<ArrayRef>,
    pub(crate) may_have_nulls: bool,
    pub(crate) may_have_values: bool,
}
