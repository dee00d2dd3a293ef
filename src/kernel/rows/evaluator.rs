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

use self::bind::{Binder, Id, Kind};
use self::order::{Schedule, Start};
use self::step::Slot;
use super::layout::look_up;
use super::term::TermRef;
use crate::types::pile::column_bytes;
use crate::types::{Batch, ByteSize, Error, ErrorKind, Result};

pub(crate) struct Evaluator {
    schedule: Schedule,
    outputs: Vec<Id>,
    types: Vec<DataType>,
    makes_text: bool,
}

/// Counts the bytes of the columns that evaluations make, as if none were a dictionary.
pub(crate) struct Meter {
    most: usize,
    held: usize,
    pub(crate) peak: usize,
}

impl Meter {
    pub(crate) fn new(most: usize) -> Self {
        Self { most, held: 0, peak: 0 }
    }

    /// Whether an evaluation has failed for want of memory.
    pub(crate) fn is_over(&self) -> bool {
        self.peak > self.most
    }

    fn add(&mut self, bytes: usize) -> Result<()> {
        self.held += bytes;
        self.peak = self.peak.max(self.held);
        if self.is_over() {
            let most = ByteSize(self.most);
            let cause = format!(
                "the values of a row need more than the {most} that the memory limit leaves them; \
                 raise the limit"
            );
            return Err(Error::new(ErrorKind::Memory, cause));
        }
        Ok(())
    }
}

impl Evaluator {
    /// Checks names and types. An error blames the origin of the subterm at fault.
    pub(crate) fn new(terms: &[TermRef], schema: &Schema) -> Result<Self> {
        let (nodes, outputs) = Binder::bind(terms, schema)?;
        let types = outputs.iter().map(|&id| nodes[id].data_type.clone()).collect();
        let makes_text =
            nodes.iter().any(|it| matches!(it.kind, Kind::Kernel(_)) && it.data_type.is_string());
        Ok(Self { schedule: Schedule::new(nodes, &outputs), outputs, types, makes_text })
    }

    pub(crate) fn types(&self) -> &[DataType] {
        &self.types
    }

    /// Whether the size of what it makes cannot be told from the number of rows.
    pub(crate) fn makes_text(&self) -> bool {
        self.makes_text
    }

    /// One column a term. A term that is just a column is passed on as it is. It stops after the step
    /// that overruns `meter`, where its results stay counted.
    pub(crate) fn evaluate(&self, batch: &Batch, meter: &mut Meter) -> Result<Vec<ArrayRef>> {
        let (mut slots, mut sizes) =
            (vec![None; self.schedule.slots], vec![0; self.schedule.slots]);
        for (id, start) in &self.schedule.starts {
            let column = match start {
                Start::Input(position) => &batch.columns[*position],
                Start::Constant(constant) => constant,
            };
            slots[*id] = Some(Slot::new(column.clone()));
        }
        for step in &self.schedule.steps {
            step.run(&mut slots, batch.rows)?;
            for &id in &step.results {
                sizes[id] = column_bytes(&Slot::at(&slots, id).column);
                meter.add(sizes[id]).map_err(|error| error.at(step.origin))?;
            }
            for &id in &step.frees {
                slots[id] = None;
                meter.held -= sizes[id];
            }
        }
        let output = |&id: &Id| match Slot::at(&slots, id).checked()? {
            column if column.len() == batch.rows => Ok(column.clone()),
            constant => look_up(constant, &Int32Array::from_value(0, batch.rows)),
        };
        self.outputs.iter().map(output).collect()
    }
}
