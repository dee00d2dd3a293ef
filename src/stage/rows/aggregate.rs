//! Group-by.
//!
//! Aggregates that have a state of their own go through one [`Grouper`]. Distinct values and quantiles
//! are gathered beside it, and their results fed to it in later rounds, as one more kind of row.

mod backlog;
mod grouper;
mod intake;
mod quantiles;
mod results;
mod sides;

use std::sync::Arc;

use arrow_schema::Schema;

use self::grouper::{Content, Grouper};
use self::intake::Round;
use self::sides::Sides;
use super::{Gather, Gathered, Room, Rounds};
use crate::io::rows::{Consumer, Drain, Sizes, Spread, Task};
use crate::kernel::rows::aggregate::{Aggregate, Recipe};
use crate::kernel::rows::keys::hash_rows;
use crate::types::{Batch, Result};

/// What a row needs on its way into a table, for its id and its converted values.
const SCRATCH_BYTES: usize = 16;

/// Groups by the columns at `keys`, and gives those followed by `outputs`. With no key there is one row.
pub(crate) fn gather(
    input: &Schema,
    keys: &[usize],
    outputs: &[(Aggregate, Vec<usize>)],
    room: &Room,
) -> Result<Arc<dyn Gather>> {
    let recipe = Recipe::new(input, keys, outputs)?;
    // While the input comes, the main table has half of a task's memory and the sides share the rest.
    let parts = if recipe.deferred.is_empty() { 1 } else { 2 };
    let half = Sizes { task_bytes: room.sizes.task_bytes / parts, ..room.sizes };
    let main = Round::new(&Grouper::new(recipe, room, half)?, Content::Input);
    let sides = Sides::new(input, keys, &main.grouper().recipe.deferred, room, half)?;
    Ok(Arc::new(Aggregation { main, sides }))
}

struct Aggregation {
    main: Round,
    sides: Sides,
}

impl Drain for Aggregation {
    fn heap_bytes(&self) -> usize {
        self.main.heap_bytes() + self.sides.heap_bytes()
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(vec![self.sides.open(task)?, self.main.open(task)?]))
    }
}

impl Gather for Aggregation {
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered> {
        self.sides.feed(self.main.grouper(), rounds)?;
        Ok(Gathered::Rows(self.main.grouper().finish(rounds)?))
    }
}

/// The size of the runs that go to an exchange. Four are held at once, and larger ones gain nothing.
fn run_bytes(sizes: Sizes) -> usize {
    (sizes.task_bytes / 12).clamp(1 << 10, 8 << 20)
}

/// The size of a slice of rows, with all that it may add to a table.
fn slice_bytes(sizes: Sizes) -> usize {
    (sizes.task_bytes / 32).min(4 << 20)
}

/// `batch` in slices of about `bytes`, at `row_bytes` a row.
fn slices(batch: &Batch, bytes: usize, row_bytes: usize) -> impl Iterator<Item = Batch> {
    /// Fewer rows cost more in calls than they save in memory.
    const LEAST_ROWS: usize = 64;
    let count = batch.rows.div_ceil((bytes / row_bytes).max(LEAST_ROWS));
    let step = batch.rows.div_ceil(count.max(1)).max(1);
    (0..batch.rows).step_by(step).map(move |start| batch.slice(start, step.min(batch.rows - start)))
}

/// Which of `count` partitions each row goes to, by its first `keys` columns. Each `depth` of
/// partitioning cuts differently.
pub(super) fn partitions(batch: &Batch, keys: usize, depth: u64, count: usize) -> Result<Vec<u32>> {
    let hashes = hash_rows(&batch.columns[..keys], batch.rows, depth)?;
    Ok(hashes.iter().map(|hash| (((hash >> 32) * count as u64) >> 32) as u32).collect())
}
