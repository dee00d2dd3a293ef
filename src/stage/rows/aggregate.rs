//! Group-by.
//!
//! Aggregates that have a state of their own go through one [`Grouper`]. Distinct values and quantiles
//! are gathered beside it, and their results fed to it in later rounds, as one more kind of row.

mod grouper;
mod intake;
mod quantiles;
mod results;

use std::sync::Arc;

use arrow_schema::Schema;

use self::grouper::Grouper;
use self::intake::Round;
use self::quantiles::Ranker;
use super::{Gather, Gathered, Room, Rounds};
use crate::io::rows::{Consumer, Drain, Sizes, Task};
use crate::kernel::rows::aggregate::{Aggregate, Recipe};
use crate::kernel::rows::keys::hash_rows;
use crate::types::{Batch, Result};

/// Groups by the columns at `keys`, and gives those followed by `outputs`. With no key there is one row.
pub(crate) fn gather(
    input: &Schema,
    keys: &[usize],
    outputs: &[(Aggregate, Option<usize>)],
    room: &Room,
) -> Result<Arc<dyn Gather>> {
    let recipe = Recipe::new(input, keys, outputs)?;
    // While the input comes, the main table has half of a task's memory and the sides share the rest.
    let share = |parts: usize| Sizes { task_bytes: room.sizes.task_bytes / parts, ..room.sizes };
    let (main, side) = match recipe.deferred.len() {
        0 => (room.sizes, room.sizes),
        sides => (share(2), share(2 * sides)),
    };
    let mut deferred = Vec::<Side>::new();
    for apart in &recipe.deferred {
        deferred.push(if apart.quantiles.is_empty() {
            let pairs = Recipe::new(input, &[keys, &[apart.column]].concat(), &[])?;
            Side::Distinct(Round::new(&Grouper::new(pairs, room, side)?, None))
        } else {
            let sibling = deferred.iter().find_map(|side| match side {
                Side::Ranked(ranker) => Some(&**ranker),
                Side::Distinct(_) => None,
            });
            Side::Ranked(Arc::new(Ranker::new(input, keys, apart, room, side, sibling)?))
        });
    }
    Ok(Arc::new(Aggregation {
        main: Round::new(&Grouper::new(recipe, room, main)?, None),
        deferred,
    }))
}

struct Aggregation {
    main: Round,
    /// One for each that the recipe defers.
    deferred: Vec<Side>,
}

enum Side {
    /// Groups by the keys and the column together.
    Distinct(Round),
    Ranked(Arc<Ranker>),
}

impl Aggregation {
    fn drains(&self) -> impl Iterator<Item = &dyn Drain> {
        let sides = self.deferred.iter().map(|side| match side {
            Side::Distinct(round) => round as &dyn Drain,
            Side::Ranked(ranker) => &**ranker,
        });
        sides.chain([&self.main as &dyn Drain])
    }
}

impl Drain for Aggregation {
    fn heap_bytes(&self) -> usize {
        self.drains().map(Drain::heap_bytes).sum()
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(self.drains().map(|drain| drain.open(task)).collect::<Result<Vec<_>>>()?))
    }
}

impl Gather for Aggregation {
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered> {
        let grouper = self.main.grouper();
        for (side, deferred) in self.deferred.iter().zip(&grouper.recipe.deferred) {
            let parts = match side {
                Side::Distinct(round) => round.grouper().finish(rounds)?,
                Side::Ranked(ranker) => ranker.finish(rounds)?,
            };
            rounds.run(parts, Arc::new(Round::new(grouper, Some(deferred.states.clone()))))?;
        }
        Ok(Gathered::Rows(grouper.finish(rounds)?))
    }
}

/// For rounds whose parts do their work as they are read, and give no rows.
struct Nowhere;

impl Drain for Nowhere {
    fn heap_bytes(&self) -> usize {
        0
    }

    fn open<'a>(&'a self, _: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Vec::<Box<dyn Consumer>>::new()))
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
fn partitions(batch: &Batch, keys: usize, depth: u64, count: usize) -> Result<Vec<u32>> {
    let hashes = hash_rows(&batch.columns[..keys], batch.rows, depth)?;
    Ok(hashes.iter().map(|hash| (((hash >> 32) * count as u64) >> 32) as u32).collect())
}
