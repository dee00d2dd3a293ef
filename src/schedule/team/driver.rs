//! The process that cuts each step into batches, has them run, and publishes the outcome.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::batch::{Batch, Receipt};
use super::{Member, Outcome, Spread, Step, take_part};
use crate::io::Traffic;
use crate::io::remote::shown;
use crate::journal::{Depot, Role, Session, encode};
use crate::schedule::{Context, Outline};
use crate::types::Result;

/// Batches for each thread of the cluster, so that the last ones end close together.
const BATCHES_A_THREAD: usize = 16;
/// Enough for workers that are still on their way.
const LEAST_BATCHES: usize = 64;
/// A long step gets more batches, of this many tasks, so that a lost one costs little...
const SHORT_BATCH_TASKS: usize = 8;
/// ...up to as many as an outside scheduler takes in a second or so.
const MANY_BATCHES: usize = 4096;

/// A step, as an outside scheduler sees it.
pub(crate) struct Work<'a> {
    pub(crate) step: u64,
    pub(crate) outline: &'a Outline,
    pub(crate) batches: usize,
    /// To be checked while waiting.
    pub(crate) context: &'a Context,
}

/// Carries [orders](super::Order) to the workers.
pub(crate) trait Dispatcher {
    /// How many batches can run at once just now.
    fn threads(&self) -> Result<usize>;

    /// Tells the user of something that is no error.
    fn notify(&self, _text: &str) {}

    /// Has the batches run, the earliest first, and calls `done` once with the number of each that
    /// a worker has answered for. That gives how many batches, from the first, are still wanted.
    /// It returns when all of those are done, and drops the rest.
    fn run(&self, work: &Work, done: &mut dyn FnMut(usize) -> Result<usize>) -> Result<()>;
}

/// Runs `program` as the driver of a job whose depot is empty.
pub(crate) fn lead<R>(
    depot: Arc<dyn Depot>,
    dispatcher: Rc<dyn Dispatcher>,
    program: impl FnOnce() -> R,
) -> R {
    let driver = Driver { dispatcher, has_notified: false.into() };
    take_part(&Session::new(Role::Driver, depot), Rc::new(driver), program)
}

struct Driver {
    dispatcher: Rc<dyn Dispatcher>,
    has_notified: Cell<bool>,
}

impl Member for Driver {
    fn attend(&self, step: &Step) -> Result<Outcome> {
        let is_shared = step.workers.is_some() && step.stage.tasks() > 1;
        let receipts = match step.stage.spread() {
            Spread::Everywhere => return Ok(Outcome::default()),
            Spread::Anywhere if is_shared && self.is_followed(step) => self.dispatch(step)?,
            _ => {
                let (batch, context) =
                    (Batch { step: step.number(), number: 0, count: 1 }, step.context.of_batch());
                let receipt =
                    batch.run(&step.stage, &step.session.depot, &context, step.workers.cloned())?;
                report(step, batch, &receipt);
                vec![receipt]
            }
        };
        let halt = receipts.iter().filter_map(|it| it.halt.clone()).min_by_key(|(task, _)| *task);
        let outcome =
            Outcome { receipts: receipts.into_iter().map(|it| it.entries).collect(), halt };
        step.session.depot.put(&step.outcome_name(), &encode(&outcome)?)?;
        Ok(outcome)
    }
}

impl Driver {
    /// Whether a worker could still come to this step.
    fn is_followed(&self, step: &Step) -> bool {
        let Some(path) = step.session.changed_input() else { return true };
        if !self.has_notified.replace(true) {
            self.dispatcher.notify(&format!(
                "the job has read and then changed {}, so the driver runs the rest alone; \
                 start another job after that save",
                shown(&path)
            ));
        }
        false
    }

    fn dispatch(&self, step: &Step) -> Result<Vec<Receipt>> {
        let tasks = step.stage.tasks();
        let even = match self.dispatcher.threads()? {
            // Any number may yet come.
            0 => MANY_BATCHES,
            threads => threads.saturating_mul(BATCHES_A_THREAD),
        };
        let count =
            even.max((tasks / SHORT_BATCH_TASKS).clamp(LEAST_BATCHES, MANY_BATCHES)).min(tasks);
        let (mut receipts, mut wanted) = (BTreeMap::new(), count);
        let work = Work {
            step: step.number(),
            outline: step.outline,
            batches: count,
            context: step.context,
        };
        self.dispatcher.run(&work, &mut |number| {
            let batch = Batch { step: step.number(), number, count };
            let receipt: Receipt = step.load(&batch.receipt_name())?;
            report(step, batch, &receipt);
            if receipt.halt.is_some() {
                wanted = wanted.min(number + 1);
            }
            receipts.insert(number, receipt);
            Ok(wanted)
        })?;
        receipts.split_off(&wanted);
        assert_eq!(receipts.len(), wanted, "a dispatcher returns when the wanted batches are done");
        Ok(receipts.into_values().collect())
    }
}

/// Counts a batch as if its tasks had just run here.
fn report(step: &Step, batch: Batch, receipt: &Receipt) {
    step.watch.tasks(step.position, batch.tasks(&*step.stage).len(), || {
        step.context.count_read(receipt.chunks_read as usize, receipt.traffic.read as usize);
        step.context.count_spill(receipt.traffic.spilled as usize);
        Traffic::count_written(receipt.traffic.written as usize);
    });
}
