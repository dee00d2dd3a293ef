//! Further rounds over what an exchange holds.

use std::ops::Range;
use std::sync::Arc;

use super::Rounds;
use crate::io::rows::{Consumer, Drain, Emit, Parts, Sizes, Spread, Task};
use crate::store::Exchange;
use crate::types::pile::Share;
use crate::types::{Batch, Result};

/// Where `column` is among those that an exchange stores. It is added if it is new.
pub(super) fn place(stored: &mut Vec<usize>, column: usize) -> usize {
    stored.iter().position(|&it| it == column).unwrap_or_else(|| {
        stored.push(column);
        stored.len() - 1
    })
}

/// One partition of an exchange, as the input of a stage.
pub(super) struct Partition {
    exchange: Arc<Exchange>,
    partition: usize,
    /// The runs of each part.
    spans: Vec<Range<usize>>,
    sizes: Sizes,
}

impl Partition {
    /// No run is larger than `share`, which is also what a part aims at.
    pub(super) fn new(
        exchange: &Arc<Exchange>,
        partition: usize,
        share: Share,
        sizes: Sizes,
    ) -> Result<Self> {
        let spans = exchange.spans(partition, share)?;
        Ok(Self { exchange: Arc::clone(exchange), partition, spans, sizes })
    }
}

impl Parts for Partition {
    fn count(&self) -> usize {
        self.spans.len()
    }

    fn heap_bytes(&self) -> usize {
        self.sizes.part_bytes + 3 * self.sizes.batch_bytes
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let runs = self.spans[task.number].clone();
        self.exchange.read_batches(runs, self.partition, self.sizes.batch_bytes, emit)
    }
}

/// Runs `count` tasks that give no rows, each of which holds up to `heap_bytes`.
pub(super) fn for_each(
    rounds: &dyn Rounds,
    spread: Spread,
    count: usize,
    heap_bytes: usize,
    work: impl Fn(Task) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    rounds.run(Arc::new(Jobs { spread, count, heap_bytes, work: Box::new(work) }), Arc::new(NoRows))
}

type Work = dyn Fn(Task) -> Result<()> + Send + Sync;

struct Jobs {
    spread: Spread,
    count: usize,
    heap_bytes: usize,
    work: Box<Work>,
}

impl Parts for Jobs {
    fn count(&self) -> usize {
        self.count
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn spread(&self) -> Spread {
        self.spread
    }

    fn read(&self, task: Task, _: Emit) -> Result<()> {
        (self.work)(task)
    }
}

struct NoRows;

impl Drain for NoRows {
    fn heap_bytes(&self) -> usize {
        0
    }

    fn spread(&self) -> Spread {
        Spread::Anywhere
    }

    fn open<'a>(&'a self, _: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Self))
    }
}

impl Consumer for NoRows {
    fn push(&mut self, _: Batch) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
