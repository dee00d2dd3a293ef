//! A partitioned join whose result is sorted back into the order of its probe side.

use std::sync::Arc;

use super::{BUILD, PROBE, Plan};
use crate::io::rows::{Consumer, Drain, Spread, Task};
use crate::stage::rows::numbers::Numbers;
use crate::stage::rows::{Gather, Gathered, Rounds};
use crate::types::{Batch, Result};

pub(super) struct Ordered {
    /// Its probe side has a further column of [`Numbers`], which is the last of its outputs.
    pub(super) plan: Arc<Plan>,
    pub(super) probe: Arc<dyn Gather>,
}

impl Drain for Ordered {
    fn heap_bytes(&self) -> usize {
        self.probe.heap_bytes() + self.plan.room.sizes.batch_bytes
    }

    fn spread(&self) -> Spread {
        self.probe.spread()
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new(Numbering(Numbers::of(task), self.probe.open(task)?)))
    }
}

impl Gather for Ordered {
    fn finish(&self, rounds: &dyn Rounds) -> Result<Gathered> {
        let [probed, built] = [PROBE, BUILD].map(|side| self.plan.sides[side].outputs.len());
        let sort = Numbers::sort(probed - 1, probed + built, &self.plan.room)?;
        rounds.run(self.probe.finish(rounds)?.into_rows(), sort.clone())?;
        sort.finish(rounds)
    }
}

struct Numbering<'a>(Numbers, Box<dyn Consumer + 'a>);

impl Consumer for Numbering<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.1.push(self.0.append(batch))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.1.finish()
    }
}
