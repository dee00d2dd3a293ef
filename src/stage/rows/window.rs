//! Columns that depend on other rows.
//!
//! A task buffers its part, and takes its turn only to learn where the part lies, to advance running
//! values, and to leave its last rows for the next task. It computes the rest after it has passed. A
//! part too large to buffer keeps the turn and streams. Rows that need later ones are held back for
//! the next task, and the last task gives them all.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array};
use arrow_schema::Schema;

use super::{Operator, Room};
use crate::io::rows::{Consumer, Spread, Task, Turns};
use crate::kernel::generator::Generator;
use crate::kernel::reducer::Steps;
use crate::kernel::rows::window::Window;
use crate::kernel::rows::window::rolling::{ROLLER_ROW_BYTES, Roller};
use crate::kernel::rows::window::running::Running;
use crate::kernel::rows::window::tape::{Tape, slice_bytes};
use crate::kernel::simd::Isa;
use crate::types::{Batch, ByteSize, DType, Error, ErrorKind, Origin, Result};

/// What a buffered column takes beside its values, in bytes, and so what keeps tiny batches in bounds.
const COLUMN_OVERHEAD_BYTES: usize = 256;
/// How many earlier rows a roller takes in at a time, so that their copies stay small.
const WARM_UP_ROWS: usize = 1024;

/// Adds one column a window, after those of `input`.
pub(crate) fn operator(
    input: &Schema,
    windows: &[(Window, Option<usize>)],
    room: &Room,
    origin: Origin,
) -> Result<Box<dyn Operator>> {
    let types = Vec::from_iter(input.fields().iter().map(|field| field.data_type()));
    let (mut history, mut lead, mut running) = (vec![0; types.len()], 0, Vec::new());
    let mut roller_bytes = 0usize;
    for &(window, column) in windows {
        running.push(Running::new(window, &window.output(column.map(|at| types[at]))?));
        let (before, after) = window.reach();
        lead = after.max(lead);
        if let Some(at) = column {
            history[at] = before.max(history[at]);
        }
        if let Window::Rolling { rows, .. } = window {
            roller_bytes = roller_bytes.saturating_add(rows.saturating_mul(ROLLER_ROW_BYTES));
        }
    }
    let (mut needed, mut is_exact) = (roller_bytes, true);
    for (data_type, before) in types.iter().zip(&history) {
        let (rows, width) = (before.saturating_add(lead), data_type.primitive_width());
        // One byte more covers the validity, and is the least that any other value takes.
        needed = needed.saturating_add(rows.saturating_mul(width.unwrap_or(0) + 1));
        is_exact &= rows == 0 || width.is_some();
    }
    let allowance = room.sizes.task_bytes;
    if needed > allowance {
        return Err(too_long(needed, allowance));
    }
    let tapes = types.iter().map(|&data_type| Tape::new(data_type.clone())).collect();
    let share = 2 * room.sizes.part_bytes;
    let scratch = (windows.len() + 2) * room.sizes.batch_bytes;
    Ok(Box::new(Windows {
        windows: windows.to_vec(),
        history,
        lead,
        share,
        roller_bytes,
        allowance,
        origin,
        heap_bytes: share + scratch + if is_exact { needed } else { allowance },
        carry: Turns::new(Carry { tapes, running, taken: 0, given: 0, longest_batch: 1 }),
    }))
}

fn too_long(needed: usize, allowance: usize) -> Error {
    let (needed, allowance) = (ByteSize(needed), ByteSize(allowance));
    let cause = format!(
        "the rows of a shift or a rolling window need {needed}, and the memory limit leaves them \
         {allowance}; shorten the window or raise the limit"
    );
    Error::new(ErrorKind::Memory, cause)
}

struct Windows {
    windows: Vec<(Window, Option<usize>)>,
    /// How many earlier rows of each column are needed.
    history: Vec<usize>,
    /// How many later rows are needed.
    lead: usize,
    /// The bytes that a task buffers.
    share: usize,
    roller_bytes: usize,
    /// The most for rollers and carried rows together.
    allowance: usize,
    origin: Origin,
    heap_bytes: usize,
    carry: Turns<Carry>,
}

struct Carry {
    /// One an input column.
    tapes: Vec<Tape>,
    /// One a window.
    running: Vec<Option<Running>>,
    /// How many rows have come in, and how many have gone out.
    taken: usize,
    given: usize,
    longest_batch: usize,
}

/// The rows of a batch to give, and the values of the running windows there.
type Span = (Range<usize>, Vec<Option<ArrayRef>>);

impl Operator for Windows {
    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Driver
    }

    fn open<'a>(
        &'a self,
        task: Task<'a>,
        next: Box<dyn Consumer + 'a>,
    ) -> Result<Box<dyn Consumer + 'a>> {
        let rollers = self.windows.iter().map(|_| None).collect();
        Ok(Box::new(Part { shared: self, task, next, buffer: Vec::new(), bytes: 0, rollers }))
    }
}

impl Windows {
    /// Takes `batches` into the carry. Gives the spans that are ready, and tapes that cover them.
    fn exchange(
        &self,
        carry: &mut Carry,
        batches: Vec<Batch>,
        is_end: bool,
    ) -> Result<(Vec<Span>, Vec<Tape>)> {
        let mut ends = Vec::new();
        for batch in batches {
            carry.taken += batch.rows;
            carry.longest_batch = carry.longest_batch.max(batch.rows);
            ends.push(carry.taken.saturating_sub(self.lead));
            carry.tapes.iter_mut().zip(batch.columns).for_each(|(tape, column)| tape.push(column));
        }
        if is_end {
            let held = carry.taken.saturating_sub(self.lead)..carry.taken;
            ends.extend(held.step_by(carry.longest_batch).chain([carry.taken]));
        }
        let (tapes, mut spans) = (carry.tapes.clone(), Vec::new());
        for end in ends {
            let rows = std::mem::replace(&mut carry.given, end)..end;
            if rows.is_empty() {
                continue;
            }
            let values =
                carry.running.iter_mut().zip(&self.windows).map(|(running, (_, column))| {
                    let both = running.as_mut().zip(*column);
                    both.map(|(running, at)| running.advance(&tapes[at].read(&rows, 0)?))
                        .transpose()
                });
            let values = values.collect::<Result<_>>()?;
            spans.push((rows, values));
        }
        for (tape, &before) in carry.tapes.iter_mut().zip(&self.history) {
            tape.keep_from(carry.given.saturating_sub(before))?;
        }
        let needed = self.roller_bytes + carry.tapes.iter().map(Tape::bytes).sum::<usize>();
        if needed > self.allowance {
            return Err(too_long(needed, self.allowance));
        }
        Ok((spans, tapes))
    }
}

struct Part<'a> {
    shared: &'a Windows,
    task: Task<'a>,
    next: Box<dyn Consumer + 'a>,
    buffer: Vec<Batch>,
    bytes: usize,
    /// One a window, from its first use.
    rollers: Vec<Option<Roller>>,
}

impl Consumer for Part<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.bytes += self.added_bytes(&batch);
        self.buffer.push(batch);
        if self.bytes > self.shared.share { self.release(false) } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.release(true)?;
        self.next.finish()
    }
}

impl Part<'_> {
    /// What buffering `batch` costs, results included. A dictionary that goes on counts once.
    fn added_bytes(&self, batch: &Batch) -> usize {
        let column_bytes = |(at, column): (usize, &ArrayRef)| {
            let previous =
                self.buffer.last().and_then(|it| it.columns[at].as_dictionary_opt::<Int32Type>());
            match column.as_dictionary_opt::<Int32Type>().zip(previous) {
                Some((codes, previous)) if Arc::ptr_eq(codes.values(), previous.values()) => {
                    slice_bytes(codes.keys())
                }
                _ => slice_bytes(column),
            }
        };
        let windows = self.shared.windows.len();
        batch.columns.iter().enumerate().map(column_bytes).sum::<usize>()
            + (batch.columns.len() + windows) * COLUMN_OVERHEAD_BYTES
            + windows * batch.rows * size_of::<u64>()
    }

    /// Gives the buffered rows that are ready. The turn ends with the part.
    fn release(&mut self, is_part_over: bool) -> Result<()> {
        let (shared, task) = (self.shared, self.task);
        let is_end = is_part_over && task.number + 1 == task.count;
        let blame = |error: Error| error.at(shared.origin);
        let batches = std::mem::take(&mut self.buffer);
        self.bytes = 0;
        let (spans, tapes) = if batches.is_empty() && !is_end {
            Default::default()
        } else {
            shared.exchange(&mut *shared.carry.wait(task)?, batches, is_end).map_err(blame)?
        };
        if is_part_over {
            shared.carry.pass(task);
        }
        for (rows, running) in spans {
            task.control.check()?;
            let mut columns: Vec<_> =
                tapes.iter().map(|it| it.read(&rows, 0)).collect::<Result<_>>()?;
            for (index, values) in running.into_iter().enumerate() {
                columns.push(
                    values.map_or_else(|| self.column(index, &tapes, &rows), Ok).map_err(blame)?,
                );
            }
            self.next.push(Batch::new(columns, rows.len()))?;
        }
        Ok(())
    }

    /// The values of a window that carries no running value.
    fn column(&mut self, index: usize, tapes: &[Tape], rows: &Range<usize>) -> Result<ArrayRef> {
        match self.shared.windows[index] {
            (Window::Shift(shift), Some(at)) => tapes[at].read(rows, shift),
            (Window::Rolling { aggregate, rows: length, min_periods }, Some(at)) => {
                let roller = match &mut self.rollers[index] {
                    Some(roller) => roller,
                    unused => {
                        let first = rows.start.saturating_sub(length - 1);
                        let mut roller = Roller::new(aggregate, length, min_periods, first);
                        for start in (first..rows.start).step_by(WARM_UP_ROWS) {
                            roller.advance(
                                &tapes[at]
                                    .read(&(start..rows.start.min(start + WARM_UP_ROWS)), 0)?,
                            )?;
                        }
                        unused.insert(roller)
                    }
                };
                roller.advance(&tapes[at].read(rows, 0)?)
            }
            (Window::Random { seed }, _) => {
                let mut values = vec![0.0; rows.len()];
                let positions = Steps { first: rows.start as isize, row: 0, col: 1 };
                let out = bytemuck::cast_slice_mut::<f64, u8>(&mut values);
                Generator::Uniform { seed, dtype: DType::F64 }.fill(
                    Isa::best(),
                    positions,
                    rows.len(),
                    out,
                );
                Ok(Arc::new(Float64Array::from(values)))
            }
            _ => Ok(Arc::new(Int64Array::from_iter_values(rows.start as i64..rows.end as i64))),
        }
    }
}
