//! The first row of each group, or columns from its earlier rows. Rows keep their order.
//!
//! A task buffers its part, and takes its turn at one table of groups. Once that is full, the rows of
//! further groups are strays: they go to an exchange, whose partitions are swept in the same way
//! afterwards. From the first stray on, results are numbered, and sorted back into their order.

use std::sync::{Arc, Mutex};

use arrow_schema::{DataType, Schema};

use super::aggregate::partitions;
use super::numbers::Numbers;
use super::partition::Partition;
use super::pipe::{Chain, Pipe};
use super::room::Kept;
use super::sequence::Sequence;
use super::{Gather, Gathered, Room, Rounds};
use crate::io::rows::{Consumer, Drain, Parts, Spread, Task, Turns};
use crate::kernel::rows::keys::Memo;
use crate::kernel::rows::pack::take;
use crate::kernel::rows::sweep::{Lag, Sweep, Swept};
use crate::store::{Exchange, Scatterer};
use crate::types::pile::{Pile, Share};
use crate::types::{Batch, ByteSize, Error, ErrorKind, Result, lock};

/// The most that a row adds to a table of keys for each key column, without its text.
const KEY_BYTES: usize = 128;
/// A table that doubles is there three times while it does.
const GROWTH: usize = 3;
/// Keeps the ids of groups within 31 bits.
const MOST_TABLE_BYTES: usize = u32::MAX as usize;
/// Each is swept in a round of its own.
const MOST_PARTITIONS: usize = 64;

/// With no `lags` it keeps the first rows. `outputs` are among the input's columns followed by the lags.
pub(crate) fn gather(
    input: &Schema,
    keys: Vec<usize>,
    lags: Option<Vec<Lag>>,
    outputs: Vec<usize>,
    room: &Room,
) -> Result<Arc<dyn Gather>> {
    let group_bytes = Sweep::group_bytes(lags.as_deref().unwrap_or_default());
    let most = room.sizes.task_bytes / GROWTH;
    if group_bytes > most {
        let (needed, most) = (ByteSize(group_bytes), ByteSize(most));
        let cause = format!(
            "the rows of a shift need {needed} a group, and the memory limit leaves them {most}; \
             shorten the shift or raise the limit"
        );
        return Err(Error::new(ErrorKind::Memory, cause));
    }
    let plan = Arc::new(Plan {
        types: keys.iter().map(|&key| input.field(key).data_type().clone()).collect(),
        width: input.fields().len(),
        early: Sequence::new(None, usize::MAX, &room.spill, room.sizes),
        late: Numbers::sort(outputs.len(), outputs.len() + 1, room)?,
        room: room.clone(),
        keys,
        lags,
        outputs,
        group_bytes,
    });
    Ok(Arc::new(Sweeper::new(&plan, &Exchange::new(&room.spill, 1), 0)?))
}

struct Plan {
    keys: Vec<usize>,
    types: Vec<DataType>,
    lags: Option<Vec<Lag>>,
    outputs: Vec<usize>,
    /// How many columns the input has.
    width: usize,
    group_bytes: usize,
    /// The results before the first stray, and those from there on.
    early: Sequence,
    late: Arc<dyn Gather>,
    room: Room,
}

impl Plan {
    /// The rows that go into a table before it is measured again.
    fn step(&self) -> Share {
        let row_bytes = KEY_BYTES * self.keys.len() + self.group_bytes;
        Share { bytes: self.room.sizes.part_bytes / 2, row_bytes }
    }

    /// What a task buffers, results included.
    fn buffer(&self) -> Share {
        let row_bytes = size_of::<u64>() * (1 + self.lags.as_ref().map_or(0, Vec::len));
        Share { bytes: 3 * self.room.sizes.part_bytes / 2, row_bytes }
    }

    fn run_bytes(&self) -> usize {
        self.room.sizes.part_bytes / 2
    }
}

/// One round. Below the first depth, its rows come with their numbers.
struct Sweeper {
    plan: Arc<Plan>,
    depth: u64,
    table: Turns<Option<Table>>,
    allowance: usize,
    kept: Mutex<Option<Kept>>,
    strays: Arc<Exchange>,
}

struct Table {
    sweep: Sweep,
    is_full: bool,
    is_late: bool,
}

impl Sweeper {
    /// It spills to the file of `sibling`.
    fn new(plan: &Arc<Plan>, sibling: &Exchange, depth: u64) -> Result<Self> {
        let kept = plan.room.keep_up_to(plan.room.sizes.task_bytes.min(MOST_TABLE_BYTES))?;
        let sweep = Sweep::new(&plan.keys, &plan.types, plan.lags.as_deref())?;
        let count = Exchange::most_partitions(plan.run_bytes(), plan.width).min(MOST_PARTITIONS);
        Ok(Self {
            plan: Arc::clone(plan),
            depth,
            table: Turns::new(Some(Table { sweep, is_full: false, is_late: depth > 0 })),
            allowance: kept.bytes(),
            kept: Some(kept).into(),
            strays: sibling.sibling(count),
        })
    }

    /// Frees the table and sweeps the strays, once no task runs. Tells whether there were any.
    fn sweep_strays(&self, rounds: &dyn Rounds) -> Result<bool> {
        (*self.table.after(), *lock(&self.kept)) = (None, None);
        let (plan, strays) = (&self.plan, &self.strays);
        let filled =
            Vec::from_iter((0..strays.partitions()).filter(|&at| strays.extent(at).rows > 0));
        for &at in &filled {
            let rows = Partition::new(strays, at, plan.buffer(), plan.room.sizes)?;
            let deeper = Arc::new(Self::new(plan, strays, self.depth + 1)?);
            rounds.run(Arc::new(rows), deeper.clone())?;
            deeper.sweep_strays(rounds)?;
        }
        Ok(!filled.is_empty())
    }
}

impl Drain for Sweeper {
    fn heap_bytes(&self) -> usize {
        let plan = &self.plan;
        let own = 2 * plan.buffer().bytes + GROWTH * plan.step().bytes.max(plan.group_bytes);
        let results = plan.early.heap_bytes().max(plan.late.heap_bytes());
        own + results + Scatterer::heap_bytes(plan.run_bytes())
    }

    fn spread(&self) -> Spread {
        Spread::Driver
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let outlets = Outlets {
            sweeper: self,
            task,
            memo: Memo::default(),
            numbers: Numbers::of(task),
            results: self.plan.early.open(task)?,
            is_late: false,
            strays: Scatterer::new(&self.strays, task, self.plan.run_bytes()),
        };
        Ok(Box::new(Part { outlets, pile: Pile::new(self.plan.buffer()) }))
    }
}

impl Gather for Sweeper {
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered> {
        let early: Arc<dyn Parts> = Arc::new(self.plan.early.stored());
        if !self.sweep_strays(rounds)? {
            return Ok(Gathered::Rows(early));
        }
        let both = [early, self.plan.late.finish(rounds)?.into_rows()];
        Ok(Gathered::Rows(Arc::new(Chain::new(both.map(|it| (it, Pipe::default())).into()))))
    }
}

struct Part<'a> {
    outlets: Outlets<'a>,
    pile: Pile,
}

struct Outlets<'a> {
    sweeper: &'a Sweeper,
    task: Task<'a>,
    memo: Memo,
    numbers: Numbers,
    /// The early results, until it has a late one.
    results: Box<dyn Consumer + 'a>,
    is_late: bool,
    strays: Scatterer<'a>,
}

/// What a turn leaves to do.
enum Outcome {
    Results { rows: Batch, swept: Swept, is_late: bool },
    Strays(Batch),
}

impl Consumer for Part<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.pile.push(batch, &mut |batches| self.outlets.release(batches, false))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.outlets.release(self.pile.take(), true)?;
        self.outlets.strays.finish()?;
        self.outlets.results.finish()
    }
}

impl Outlets<'_> {
    /// The turn is kept unless this `is_last`.
    fn release(&mut self, batches: Vec<Batch>, is_last: bool) -> Result<()> {
        let (sweeper, mut outcomes) = (self.sweeper, Vec::new());
        if !batches.is_empty()
            && let Some(table) = &mut *sweeper.table.wait(self.task)?
        {
            for batch in batches {
                self.task.control.check()?;
                let mut visit = |rows, _| self.visit(table, rows, &mut outcomes);
                sweeper.plan.step().cut(batch, &mut visit)?;
            }
        }
        if is_last {
            sweeper.table.pass(self.task);
        }
        outcomes.into_iter().try_for_each(|outcome| self.store(outcome))
    }

    fn visit(&mut self, table: &mut Table, mut rows: Batch, out: &mut Vec<Outcome>) -> Result<()> {
        let Sweeper { plan, depth, allowance, .. } = self.sweeper;
        let (known, strays) =
            if table.is_full { table.sweep.part(&rows)? } else { (vec![], vec![]) };
        table.is_late |= !strays.is_empty();
        if table.is_late && *depth == 0 {
            rows = self.numbers.append(rows);
        }
        if !strays.is_empty() {
            out.push(Outcome::Strays(take(&rows, strays)?));
            if plan.lags.is_none() || known.is_empty() {
                return Ok(());
            }
            rows = take(&rows, known)?;
        }
        let swept = table.sweep.advance(&rows, &mut self.memo)?;
        let bytes = table.sweep.key_bytes() + table.sweep.groups() * plan.group_bytes;
        table.is_full = GROWTH * bytes > *allowance;
        out.push(Outcome::Results { rows, swept, is_late: table.is_late });
        Ok(())
    }

    fn store(&mut self, outcome: Outcome) -> Result<()> {
        let Sweeper { plan, depth, strays, .. } = self.sweeper;
        let (mut rows, swept, is_late) = match outcome {
            Outcome::Results { rows, swept, is_late } => (rows, swept, is_late),
            Outcome::Strays(rows) => {
                let keys = rows.project(&plan.keys);
                let partitions = partitions(&keys, plan.keys.len(), *depth, strays.partitions())?;
                return self.strays.push(rows, &partitions);
            }
        };
        if is_late && !std::mem::replace(&mut self.is_late, true) {
            std::mem::replace(&mut self.results, plan.late.open(self.task)?).finish()?;
        }
        let numbers = rows.columns.split_off(plan.width);
        if let Swept::Added(added) = &swept {
            rows.columns.extend_from_slice(added);
        }
        let mut rows = rows.project(&plan.outputs);
        rows.columns.extend(numbers);
        match swept {
            Swept::Firsts(firsts) if firsts.is_empty() => Ok(()),
            Swept::Firsts(firsts) if firsts.len() < rows.rows => {
                self.results.push(take(&rows, firsts)?)
            }
            _ => self.results.push(rows),
        }
    }
}
