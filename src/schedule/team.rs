//! Runs the stages of a [job](crate::journal) in many processes, one step after another.
//!
//! A step's tasks are cut into **batches**. Whoever runs one commits its receipt, and the driver
//! joins the receipts into the step's outcome, which is all that the others read.

mod batch;
mod driver;
mod worker;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use driver::{Dispatcher, Work, lead};
pub(crate) use worker::{Order, follow};

use super::{Context, Outline, Scheduled, Spread, Stage, Watch, Workers, lanes};
use crate::journal::{Session, apart, decode};
use crate::types::{Error, ErrorKind, Result};
use batch::Outcome;

/// What this process does at a step.
trait Member {
    /// Sees to it that the tasks have run, and gives what they did.
    fn attend(&self, step: &Step) -> Result<Outcome>;
}

struct Step<'a> {
    number: u64,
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

fn take_part<R>(session: &Rc<Session>, member: Rc<dyn Member>, program: impl FnOnce() -> R) -> R {
    struct Restore(Option<Rc<dyn Member>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            drop(MEMBER.replace(self.0.take()));
        }
    }
    let _outer = Restore(MEMBER.replace(Some(member)));
    session.as_current(program)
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
        let (needs, place) = (stage.needs(), outline.origin.place);
        let description = (place, stage.tasks(), needs.workspace, needs.heap, stage.spread());
        let number = session.begin_step(&format!("{outline} at {place}"), description)?;
        let (stage, workers) = (stage.into(), workers.as_ref());
        let step =
            Step { number, stage, outline, session, context, workers, watch: &watch, position };
        apart(|| step.run(&*member))?;
    }
    Ok(())
}

impl Step<'_> {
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

    fn outcome_name(&self) -> String {
        format!("{}.outcome", self.number)
    }

    /// Reads a document that another process has put in place.
    fn load<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        let cause = format_args!(
            "{name} is missing from the spill folder, which the driver and every worker must share"
        );
        decode(&self.session.depot.get(name)?.ok_or_else(|| Error::new(ErrorKind::Cluster, cause))?)
    }
}
