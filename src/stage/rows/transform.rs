//! A run of projections and filters, applied to one cache-sized batch at a time.
//!
//! What expressions make is measured. Where text grows or intermediates are many, it takes fewer rows
//! at once.

use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Schema};
use arrow_select::filter::FilterBuilder;

use super::Operator;
use crate::io::rows::{Consumer, Sizes, Spread, Task};
use crate::kernel::rows::evaluator::{Evaluator, Meter};
use crate::kernel::rows::term::TermRef;
use crate::types::pile::batch_bytes;
use crate::types::{Batch, Result, converted, plain};

/// A guess at the bytes of a value that has no fixed width.
const VARIABLE_BYTES: usize = 32;

/// Fewer rows would cost more in calls than they save in memory.
const LEAST_ROWS: usize = 64;

/// A task that makes text starts with this many rows, since one step may lengthen them a lot.
const TRIAL_ROWS: usize = 16;
const MOST_GROWTH: usize = 32;

/// One row may always take this many bytes, and some copies of itself.
const LEAST_ROW_ALLOWANCE: usize = 4 << 20;
const ROW_COPIES: usize = 4;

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

    fn makes_text(&self) -> bool {
        matches!(self, Self::Evaluate(it, _) | Self::Filter(it, _) if it.makes_text())
    }

    fn apply(&self, batch: Batch, meter: &mut Meter) -> Result<Batch> {
        match self {
            Self::Project(positions) => Ok(batch.project(positions)),
            Self::Widen(columns) => {
                let columns = columns.iter().map(|(at, data_type)| match at {
                    Some(at) => converted(&batch.columns[*at], data_type),
                    None => Ok(arrow_array::new_null_array(data_type, batch.rows)),
                });
                Ok(Batch::new(columns.collect::<Result<_>>()?, batch.rows))
            }
            Self::Evaluate(evaluator, _) => {
                Ok(Batch::new(evaluator.evaluate(&batch, meter)?, batch.rows))
            }
            Self::Filter(evaluator, positions) => {
                let truths = plain(&evaluator.evaluate(&batch, meter)?[0])?;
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
    /// The most that expressions may make of several rows, and of one.
    allowance: usize,
    row_allowance: usize,
    heap_bytes: usize,
}

impl Transform {
    pub(crate) fn new(changes: Vec<Change>, sizes: Sizes) -> Self {
        let row_bytes: usize = changes.iter().map(Change::row_bytes).sum();
        let most_rows = (2 * sizes.batch_bytes)
            .checked_div(row_bytes)
            .map_or(usize::MAX, |it| it.max(LEAST_ROWS));
        // The results, and as much again for what leads to them.
        let allowance = 2 * (most_rows * row_bytes);
        // A filter makes a copy.
        let heap_bytes = if row_bytes == 0 { 0 } else { allowance + sizes.batch_bytes };
        let row_allowance = sizes.task_bytes.max(LEAST_ROW_ALLOWANCE);
        Self { changes, most_rows, allowance, row_allowance, heap_bytes }
    }
}

impl Operator for Transform {
    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(
        &'a self,
        task: Task<'a>,
        next: Box<dyn Consumer + 'a>,
    ) -> Result<Box<dyn Consumer + 'a>> {
        let rows =
            if self.changes.iter().any(Change::makes_text) { TRIAL_ROWS } else { self.most_rows };
        Ok(Box::new(Transforming { transform: self, task, next, rows }))
    }
}

struct Transforming<'a> {
    transform: &'a Transform,
    task: Task<'a>,
    next: Box<dyn Consumer + 'a>,
    /// How many rows to take at once, by what earlier ones of this task have needed.
    rows: usize,
}

impl Transforming<'_> {
    /// Gives `None` if the rows are too many to change at once.
    fn change(&mut self, mut batch: Batch) -> Result<Option<Batch>> {
        let (&Transform { most_rows, allowance, row_allowance, .. }, rows) =
            (self.transform, batch.rows);
        let most =
            if rows > 1 { allowance } else { row_allowance + ROW_COPIES * batch_bytes(&batch) };
        let mut meter = Meter::new(most);
        for change in &self.transform.changes {
            batch = match change.apply(batch, &mut meter) {
                Err(_) if meter.is_over() && rows > 1 => {
                    self.rows = (rows / meter.peak.div_ceil(allowance.max(1))).max(1);
                    return Ok(None);
                }
                changed => changed?,
            };
            if batch.rows == 0 {
                break;
            }
        }
        let growth = (allowance / 2 / meter.peak.max(1)).min(MOST_GROWTH);
        self.rows = self.rows.max(rows.saturating_mul(growth)).min(most_rows);
        Ok(Some(batch))
    }
}

impl Consumer for Transforming<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let mut start = 0;
        while start < batch.rows {
            self.task.control.check()?;
            let rows = self.rows.min(batch.rows - start);
            let slice = if rows == batch.rows { batch.clone() } else { batch.slice(start, rows) };
            let Some(changed) = self.change(slice)? else { continue };
            start += rows;
            if changed.rows > 0 {
                self.next.push(changed)?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.next.finish()
    }
}
