//! Columns that rows take from the earlier rows of their groups.

use super::{Expr, LazyFrame};
use crate::graph::rows::{Derived, RowOp};
use crate::kernel::rows::sweep::Carry;
use crate::types::Origin;

impl LazyFrame {
    pub(super) fn with_named(&self, columns: &[Expr], names: &[String]) -> Self {
        self.with_columns(columns.iter().zip(names).map(|(column, name)| column.alias(name)))
    }

    pub(super) fn swept(&self, keys: &[String], lags: Vec<Derived<Carry>>) -> Self {
        let (sweep, origin) =
            (RowOp::Sweep { keys: keys.to_vec(), lags: Some(lags) }, Origin::here("groupby"));
        self.then(origin, |rows| Ok(rows.then(sweep, origin)))
    }

    /// These rows, with the number of earlier ones in their groups as the column `name`.
    pub(crate) fn counted_within(&self, by: &[Expr], name: &str) -> Self {
        let keys = hidden("by", by);
        let count = Derived { name: name.into(), function: Carry::Count, inputs: Vec::new() };
        self.with_named(by, &keys).swept(&keys, vec![count]).drop(&keys)
    }
}

/// A name for each of `columns` that no other column has.
pub(super) fn hidden(stem: &str, columns: &[Expr]) -> Vec<String> {
    (0..columns.len()).map(|at| format!("\0{stem}{at}")).collect()
}
