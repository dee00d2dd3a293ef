//! Runs the stages of a [job](crate::journal) in many processes, one step after another.
//!
//! A step's tasks are cut into **batches**. Whoever runs one commits its receipt, and the driver
//! joins the receipts into the step's outcome, which is all that the others read.

#[cfg(feature = "cluster")]
mod batch;
#[cfg(feature = "cluster")]
mod driver;
#[cfg(feature = "cluster")]
mod worker;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[cfg(feature = "cluster")]
pub(crate) use driver::{Dispatcher, Work, lead};
#[cfg(feature = "cluster")]
pub(crate) use worker::{Order, follow};

use super::{Context, Outline, Scheduled, Spread, Stage, Watch, Workers, lanes};
use crate::journal::{Entries, Session, apart};
use crate::types::{Error, Result};

/// What this process does at a step.
trait Member {
    /// Sees to it that the tasks have run, and gives what they did.
    fn attend(&self, step: &Step) -> Result<Outcome>;
}

/// What a step did.
#[derive(Default, Serialize, Deserialize)]
struct Outcome {
    /// In order, up to the batch that halted.
    receipts: Vec<Entries>,
    halt: Option<(usize, Error)>,
}

struct Step<'a> {
    stage: Arc<dyn Stage>,
    outline: &'a Outline,
    session: &'a Session,
    context: &'a Arc<Context>,
    /// Absent if the work is too little to share.
    workers: Option<&'a Arc<dyn Workers>>,
    watch: &'a Watch,
    /// Among the stages that `watch` knows.
    position: usize,
}

thread_local! {
    static MEMBER: RefCell<Option<Rc<dyn Member>>> = const { RefCell::new(None) };
}

#[cfg(feature = "cluster")]
fn take_part<R>(session: &Rc<Session>, member: Rc<dyn Member>, program: impl FnOnce() -> R) -> R {
    crate::types::with_local(&MEMBER, Some(member), || session.as_current(program))
}

pub(super) fn run(
    session: &Session,
    stages: Vec<Scheduled>,
    outlines: Vec<Outline>,
    context: &Arc<Context>,
    workers: Option<Arc<dyn Workers>>,
) -> Result<()> {
    let member = MEMBER.with_borrow(Clone::clone).expect("a session has a member");
    let watch = context.watch(|| outlines.clone());
    for (position, (Scheduled { stage, .. }, outline)) in
        stages.into_iter().zip(&outlines).enumerate()
    {
        let (stage, workers) = (stage.into(), workers.as_ref());
        let step = Step { stage, outline, session, context, workers, watch: &watch, position };
        step.begin()?;
        apart(|| step.run(&*member))?;
    }
    Ok(())
}

impl Step<'_> {
    fn begin(&self) -> Result<()> {
        let Self { stage, outline, session, .. } = self;
        let (needs, place) = (stage.needs(), outline.origin.place);
        let description = (place, stage.tasks(), needs.workspace, needs.heap, stage.spread());
        session.begin_step(&format!("{outline} at {place}"), description)
    }

    fn run(&self, member: &dyn Member) -> Result<()> {
        let Outcome { receipts, halt } =
            member.attend(self).map_err(|error| self.session.lose(error))?;
        if self.stage.spread() == Spread::Everywhere {
            let stage = Scheduled { stage: Box::new(Arc::clone(&self.stage)), after: Vec::new() };
            let outcome = lanes::run(vec![stage], self.context, self.workers.cloned(), Watch::OFF);
            self.watch.tasks(self.position, self.stage.tasks(), || ());
            return outcome;
        }
        let last = halt.as_ref().map_or(usize::MAX, |(task, _)| *task);
        match (self.stage.halt(), halt) {
            (Some(kept), halt) => kept.replace(halt),
            (None, Some((_, error))) => return Err(error),
            (None, None) => {}
        }
        receipts.into_iter().try_for_each(|entries| {
            self.context.check()?;
            self.session.absorb(entries, last)
        })
    }
}

#[cfg(feature = "cluster")]
impl Step<'_> {
    fn number(&self) -> u64 {
        self.session.step()
    }

    fn outcome_name(&self) -> String {
        format!("{}.outcome", self.number())
    }

    fn load<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.session.depot.load(name, "the spill folder")
    }
}
