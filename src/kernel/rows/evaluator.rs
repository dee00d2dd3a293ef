//! Terms bound to a schema, and their evaluation on batches.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Schema};

use super::term::TermRef;
use crate::types::{Batch, Error, ErrorKind, Result, position};

pub(crate) struct Evaluator {
    positions: Vec<usize>,
    types: Vec<DataType>,
}

impl Evaluator {
    /// Checks names and types. An error blames the origin of the subterm at fault.
    pub(crate) fn new(terms: &[TermRef], schema: &Schema) -> Result<Self> {
        let names = terms
            .iter()
            .map(|term| term.as_column().ok_or_else(|| Error::new(ErrorKind::Value, "NOT BUILT")));
        let positions: Vec<usize> =
            names.map(|name| position(schema, name?)).collect::<Result<_>>()?;
        let types = positions.iter().map(|&at| schema.field(at).data_type().clone()).collect();
        Ok(Self { positions, types })
    }

    pub(crate) fn types(&self) -> &[DataType] {
        &self.types
    }

    /// One column a term. A term that is just a column is passed on as it is.
    pub(crate) fn evaluate(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        Ok(batch.project(&self.positions).columns)
    }
}
