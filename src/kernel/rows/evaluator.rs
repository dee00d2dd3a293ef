//! Terms bound to a schema, and their evaluation on batches.
//!
//! Binding turns terms into typed nodes, and ordering turns those into steps. A value that has no
//! result, as in a failed cast, becomes null and is noted as a fault of its row. A fault is an error
//! only if it reaches an output, which one in a branch that is not taken never does.

mod arithmetic;
mod bind;
mod calendar;
mod cast;
mod choice;
mod compare;
mod fuse;
mod number;
mod order;
mod step;
mod text;
mod time;

use arrow_array::{ArrayRef, Int32Array};
use arrow_schema::{DataType, Schema};

use self::bind::{Binder, Id};
use self::order::{Schedule, Start};
use self::step::Slot;
use super::layout::look_up;
use super::term::TermRef;
use crate::types::{Batch, Result};

pub(crate) struct Evaluator {
    schedule: Schedule,
    outputs: Vec<Id>,
    types: Vec<DataType>,
}

impl Evaluator {
    /// Checks names and types. An error blames the origin of the subterm at fault.
    pub(crate) fn new(terms: &[TermRef], schema: &Schema) -> Result<Self> {
        let (nodes, outputs) = Binder::bind(terms, schema)?;
        let types = outputs.iter().map(|&id| nodes[id].data_type.clone()).collect();
        Ok(Self { schedule: Schedule::new(nodes, &outputs), outputs, types })
    }

    pub(crate) fn types(&self) -> &[DataType] {
        &self.types
    }

    /// One column a term. A term that is just a column is passed on as it is.
    pub(crate) fn evaluate(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let mut slots = vec![None; self.schedule.slots];
        for (id, start) in &self.schedule.starts {
            let column = match start {
                Start::Input(position) => &batch.columns[*position],
                Start::Constant(constant) => constant,
            };
            slots[*id] = Some(Slot::new(column.clone()));
        }
        for step in &self.schedule.steps {
            step.run(&mut slots, batch.rows)?;
        }
        let output = |&id: &Id| match Slot::at(&slots, id).checked()? {
            column if column.len() == batch.rows => Ok(column.clone()),
            constant => look_up(constant, &Int32Array::from_value(0, batch.rows)),
        };
        self.outputs.iter().map(output).collect()
    }
}
