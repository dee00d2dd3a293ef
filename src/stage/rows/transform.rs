//! A run of projections and filters, applied to one cache-sized batch at a time.

use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Schema};
use arrow_select::filter::FilterBuilder;

use super::Operator;
use crate::io::rows::{Consumer, Sizes, Task};
use crate::kernel::rows::evaluator::Evaluator;
use crate::kernel::rows::term::TermRef;
use crate::types::{Batch, Result, conform, plain};

/// A guess at the bytes of a value that has no fixed width.
const VARIABLE_BYTES: usize = 32;

/// Fewer rows would cost more in calls than they save in memory.
const LEAST_ROWS: usize = 64;

pub(crate) enum Change {
    Project(Vec<usize>),
    /// Takes the columns of a stacked table, each in a wider type or else as nulls.
    Widen(Vec<(Option<usize>, DataType)>),
    /// The second is the bytes that it makes for each row.
    Evaluate(Evaluator, usize),
    /// Keeps these columns of the rows that pass.
    Filter(Evaluator, Vec<usize>),
}

impl Change {
    pub(crate) fn evaluate(terms: &[TermRef], input: &Schema) -> Result<Self> {
        let evaluator = Evaluator::new(terms, input)?;
        let made =
            terms.iter().zip(evaluator.types()).filter(|(term, _)| term.as_column().is_none());
        let width = |data_type: &DataType| data_type.primitive_width().unwrap_or(VARIABLE_BYTES);
        let row_bytes = made.map(|(_, data_type)| width(data_type)).sum();
        Ok(Self::Evaluate(evaluator, row_bytes))
    }

    fn row_bytes(&self) -> usize {
        match self {
            Self::Project(_) => 0,
            Self::Widen(columns) => columns.len() * size_of::<u64>(),
            Self::Evaluate(_, bytes) => *bytes,
            Self::Filter(..) => size_of::<u64>(),
        }
    }

    fn apply(&self, batch: Batch) -> Result<Batch> {
        match self {
            Self::Project(positions) => Ok(batch.project(positions)),
            Self::Widen(columns) => {
                let columns = columns.iter().map(|(at, data_type)| match at {
                    Some(at) => conform(&batch.columns[*at], data_type),
                    None => Ok(arrow_array::new_null_array(data_type, batch.rows)),
                });
                Ok(Batch::new(columns.collect::<Result<_>>()?, batch.rows))
            }
            Self::Evaluate(evaluator, _) => Ok(Batch::new(evaluator.evaluate(&batch)?, batch.rows)),
            Self::Filter(evaluator, positions) => {
                let truths = plain(&evaluator.evaluate(&batch)?[0])?;
                let Some(truths) = truths.as_boolean_opt() else { return Ok(Batch::default()) };
                let filter = FilterBuilder::new(truths);
                let filter = if positions.len() > 1 { filter.optimize() } else { filter }.build();
                let columns = positions.iter().map(|&at| filter.filter(&batch.columns[at]));
                Ok(Batch::new(columns.collect::<Result<_, _>>()?, filter.count()))
            }
        }
    }
}

pub(crate) struct Transform {
    changes: Vec<Change>,
    /// Longer batches are cut, so that new columns cannot outgrow the task.
    most_rows: usize,
    heap_bytes: usize,
}

impl Transform {
    pub(crate) fn new(changes: Vec<Change>, sizes: Sizes) -> Self {
        let row_bytes: usize = changes.iter().map(Change::row_bytes).sum();
        let most_rows = (2 * sizes.batch_bytes)
            .checked_div(row_bytes)
            .map_or(usize::MAX, |it| it.max(LEAST_ROWS));
        // The results, as much again for what leads to them, and a filter's copy.
        let heap_bytes =
            if row_bytes == 0 { 0 } else { 2 * most_rows * row_bytes + sizes.batch_bytes };
        Self { changes, most_rows, heap_bytes }
    }
}

impl Operator for Transform {
    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn open<'a>(
        &'a self,
        task: Task<'a>,
        next: Box<dyn Consumer + 'a>,
    ) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Transforming { transform: self, task, next }))
    }
}

struct Transforming<'a> {
    transform: &'a Transform,
    task: Task<'a>,
    next: Box<dyn Consumer + 'a>,
}

impl Transforming<'_> {
    fn pass_on(&mut self, mut batch: Batch) -> Result<()> {
        for change in &self.transform.changes {
            batch = change.apply(batch)?;
            if batch.rows == 0 {
                return Ok(());
            }
        }
        self.next.push(batch)
    }
}

impl Consumer for Transforming<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let most_rows = self.transform.most_rows;
        if batch.rows <= most_rows {
            return self.pass_on(batch);
        }
        (0..batch.rows).step_by(most_rows).try_for_each(|start| {
            self.task.control.check()?;
            self.pass_on(batch.slice(start, most_rows.min(batch.rows - start)))
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.next.finish()
    }
}
