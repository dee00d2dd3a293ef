//! A step of a job whose tasks are portable calls, each with the calls that only it uses.

use std::hash::Hash;
use std::sync::Arc;

use super::ledger::Id;
use super::session::Session;
use super::shares::Known;
use crate::compute::{Results, Runtime};
use crate::journal::{self, Channel, Record, Replica, replicated};
use crate::schedule::calls::Value;
use crate::schedule::{self, Context, Needs, Outline, Scheduled, Stage};
use crate::types::{Coding, Origin, Result};

struct Level {
    session: Arc<Session>,
    calls: Vec<Id>,
    waits: bool,
    /// Whether a computation that holds memory waits for it. It holds none itself.
    is_nested: bool,
    channel: Channel,
}

/// Makes the values of `calls` known in every process.
pub(super) fn run(session: &Arc<Session>, calls: Vec<Id>, runtime: &Runtime) -> Result<()> {
    let (waits, is_nested) = (session.ledger().has_waits, Runtime::is_nested());
    let level = replicated(|channel| Level {
        session: Arc::clone(session),
        calls,
        waits,
        is_nested,
        channel,
    });
    journal::witness(|hasher| {
        (0..level.tasks()).for_each(|it| (level.calls[it], level.call(it).0.place).hash(hasher));
    });
    let outline = Outline { tasks: level.tasks(), ..Outline::new(level.call(0).0, "") };
    let stage = Scheduled { stage: Box::new(level), after: Vec::new() };
    let context = Arc::new(runtime.new_context());
    schedule::run(vec![stage], vec![outline], &context, Some(Arc::new(runtime.clone())))
}

impl Level {
    fn call(&self, task: usize) -> (Origin, &'static Coding<Value>) {
        let ledger = self.session.ledger();
        let work = ledger.work(self.calls[task]);
        (work.label().origin, work.coding().expect("a level has portable calls only"))
    }
}

impl Stage for Level {
    fn tasks(&self) -> usize {
        self.calls.len()
    }

    fn needs(&self) -> Needs {
        Needs { waits: self.waits, ..Needs::default() }
    }

    fn run(&self, task: usize, _: &mut [u8], _: &Context) -> Result<()> {
        let (origin, coding) = self.call(task);
        let run = || self.session.run_share(&self.calls[task..=task], 0);
        let value = Results::of(Runtime::nested_if(self.is_nested, run)?)?.take_value()?;
        self.channel.record(&(), &coding.packed(&value).map_err(|error| error.at(origin))?)
    }
}

impl Replica for Level {
    fn absorb(&self, record: Record) -> Result<()> {
        let (origin, coding) = self.call(record.task);
        self.session.learn(self.calls[record.task], origin, Known::Recorded(record.body, coding));
        Ok(())
    }
}
