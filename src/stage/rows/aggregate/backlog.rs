//! In a job, tasks store what they would add to the shards, and one further stage adds it all.
//!
//! A shard then gets the same pieces in the same order as it would by turns, and so has the same bits.

use std::ops::Range;
use std::sync::Arc;

use super::grouper::{Content, Grouper, Shard};
use super::results::Resident;
use crate::io::rows::{Spread, Task};
use crate::journal::{Replicated, State};
use crate::kernel::rows::pack::Block;
use crate::stage::rows::Rounds;
use crate::stage::rows::partition::for_each;
use crate::store::Exchange;
use crate::types::Result;

/// A task merges so many shards that its share of a run is a batch divided by this, or more.
const SHARES_A_BATCH: usize = 32;

/// What the tasks of one round have stored, with a partition a shard.
pub(super) struct Backlog {
    content: Content,
    /// A task gives all its states before its first row.
    states: Arc<Exchange>,
    rows: Arc<Exchange>,
}

impl Backlog {
    pub(super) fn new(content: Content, sibling: &Exchange, shards: usize) -> Self {
        Self { content, states: sibling.sibling(shards), rows: sibling.sibling(shards) }
    }

    pub(super) fn store(
        &self,
        task: Task,
        has_states: bool,
        block: Block,
        starts: &[usize],
    ) -> Result<()> {
        let exchange = if has_states { &self.states } else { &self.rows };
        exchange.put(task, block, starts).map(drop)
    }

    /// Its runs, in the order in which they were made.
    fn runs(&self) -> Vec<(&Exchange, usize, &Content)> {
        let both = [(&*self.states, &Content::States), (&*self.rows, &self.content)];
        let mut runs = Vec::from_iter(both.into_iter().flat_map(|(exchange, content)| {
            (0..exchange.runs()).map(move |run| (exchange, run, content))
        }));
        runs.sort_by_key(|&(exchange, run, _)| exchange.run_task(run));
        runs
    }
}

/// The bytes and the groups of each shard that did not overflow.
struct Tables(Vec<(usize, usize)>);

impl State for Tables {
    type Change = (usize, (usize, usize));

    fn apply(&mut self, (shard, size): Self::Change) -> Result<()> {
        self.0[shard] = size;
        Ok(())
    }
}

/// Fills the shards, and stores the results of those that do not overflow.
pub(super) fn merge(
    grouper: &Arc<Grouper>,
    backlogs: Vec<Arc<Backlog>>,
    rounds: &dyn Rounds,
) -> Result<Resident> {
    let (shards, batch_bytes) = (grouper.shards.len(), grouper.sizes.batch_bytes);
    let runs = backlogs.iter().flat_map(|it| it.runs());
    let sizes = Vec::from_iter(runs.map(|(exchange, run, _)| exchange.run_extent(run).bytes));
    let mean = sizes.iter().sum::<usize>() / sizes.len().max(1);
    let tasks = 1 << (mean * SHARES_A_BATCH / batch_bytes).clamp(1, shards).ilog2();
    let heap_bytes = grouper.overflow_bytes() + sizes.iter().max().unwrap_or(&0) + 4 * batch_bytes;

    let (results, tables) = (grouper.sibling(1), Replicated::new(Tables(vec![(0, 0); shards])));
    let (grouper, out, sizes) = (Arc::clone(grouper), Arc::clone(&results), Arc::clone(&tables));
    for_each(rounds, Spread::Anywhere, tasks, heap_bytes, move |task| {
        let own = task.number * shards / tasks..(task.number + 1) * shards / tasks;
        for (at, mut shard) in own.clone().zip(fill(&grouper, &backlogs, own, task)?) {
            grouper.send_leftovers(at, &mut shard, task)?;
            sizes.change((at, (shard.groups.bytes(), shard.groups.len())))?;
            for range in Resident::ranges(&shard.groups, grouper.sizes) {
                let (starts, batch) = ([0, range.len()], shard.groups.results(range)?);
                out.put(Task { number: at, ..task }, Block::new(vec![batch], None, 1)?, &starts)?;
            }
        }
        Ok(())
    })?;
    let tables = std::mem::take(&mut tables.lock().0);
    Ok(Resident::Stored { results, tables })
}

/// New shards with all that was stored for those numbered `own`.
fn fill(
    grouper: &Grouper,
    backlogs: &[Arc<Backlog>],
    own: Range<usize>,
    task: Task,
) -> Result<Vec<Shard>> {
    let empty = |_| Shard::new(&grouper.recipe, grouper.shards.len());
    let mut shards = own.clone().map(empty).collect::<Result<Vec<_>>>()?;
    for (exchange, run, content) in backlogs.iter().flat_map(|it| it.runs()) {
        task.control.check()?;
        let shares = own.clone().map(|at| exchange.rows_of(run, at)).collect::<Result<Vec<_>>>()?;
        let all = shares[0].start..shares[shares.len() - 1].end;
        if all.is_empty() {
            continue;
        }
        let batch = exchange.read_rows(run, all.clone(), None)?;
        for ((at, shard), share) in own.clone().zip(&mut shards).zip(shares) {
            grouper.add(
                at,
                shard,
                (content, &batch.slice(share.start - all.start, share.len())),
                task,
            )?;
        }
    }
    Ok(shards)
}
