//! Runs some tasks of a step in this process, and records what they change.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::io::Traffic;
use crate::journal::{Depot, Entries, Recording};
use crate::schedule::{Context, Needs, Scheduled, Stage, Watch, Workers, lanes};
use crate::types::{Error, Result, lock};

/// What one batch did.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) entries: Entries,
    /// The task at which the stage ends, and why.
    pub(super) halt: Option<(usize, Error)>,
    pub(super) chunks_read: u64,
    pub(super) traffic: Traffic,
}

#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub(super) step: u64,
    pub(super) number: usize,
    /// How many the step has.
    pub(super) count: usize,
}

impl Batch {
    pub(super) fn tasks(self, stage: &dyn Stage) -> Range<usize> {
        let first =
            |number: usize| (number as u128 * stage.tasks() as u128 / self.count as u128) as usize;
        first(self.number)..first(self.number + 1)
    }

    /// The receipt is the commit marker: a batch that has one is not run again.
    pub(super) fn receipt_name(self) -> String {
        format!("{}.{}.receipt", self.step, self.number)
    }

    /// An error of a task is part of the receipt. `context` must be the batch's own.
    pub(super) fn run(
        self,
        stage: &Arc<dyn Stage>,
        depot: &Arc<dyn Depot>,
        context: &Arc<Context>,
        workers: Option<Arc<dyn Workers>>,
    ) -> Result<Receipt> {
        let recording = Recording::new(depot, format!("{}.{}.", self.step, self.number));
        let (tasks, traffic) = (self.tasks(&**stage), Arc::<Mutex<Traffic>>::default());
        let recorded = Recorded {
            stage: Arc::clone(stage),
            tasks: tasks.clone(),
            recording: Arc::clone(&recording),
            traffic: Arc::clone(&traffic),
        };
        let stages = vec![Scheduled { stage: Box::new(recorded), after: Vec::new() }];
        let failure = lanes::run(stages, context, workers, Watch::OFF).err();
        context.check_cancellation()?;
        let halt = match (failure, stage.halt()) {
            (Some(error), _) => Some((tasks.start, error)),
            (None, halt) => halt.and_then(|it| it.get()).filter(|(task, _)| *task < tasks.end),
        };
        let traffic = *lock(&traffic);
        Ok(Receipt {
            entries: recording.finish()?,
            halt,
            chunks_read: context.chunks_read(),
            traffic,
        })
    }
}

struct Recorded {
    stage: Arc<dyn Stage>,
    tasks: Range<usize>,
    recording: Arc<Recording>,
    traffic: Arc<Mutex<Traffic>>,
}

impl Stage for Recorded {
    fn tasks(&self) -> usize {
        self.tasks.len()
    }

    fn needs(&self) -> Needs {
        self.stage.needs()
    }

    fn run(&self, task: usize, workspace: &mut [u8], context: &Context) -> Result<()> {
        let task = self.tasks.start + task;
        let (outcome, traffic) = Traffic::of(|| {
            self.recording.of_task(task, || self.stage.run(task, workspace, context))
        });
        *lock(&self.traffic) += traffic;
        outcome
    }
}
