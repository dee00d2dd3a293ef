//! The stage that reads parts into a drain.
//!
//! Its outcome is that of running the tasks one by one: a task that fails or has enough ends the later
//! ones, and lets the earlier ones finish.

use std::ops::Range;
use std::sync::Arc;

use crate::io::rows::{Control, Drain, Parts, Task, Turns};
use crate::journal;
use crate::schedule::{Context, Halt, Needs, Spread, Stage};
use crate::types::{Error, Result};

pub(crate) struct Flow {
    parts: Arc<dyn Parts>,
    drain: Arc<dyn Drain>,
    needs: Needs,
    spread: Spread,
    /// The tasks that do anything. The others belong to another step.
    own: Range<usize>,
    halt: Halt,
    /// Holds the others back while the first part may prove to be enough.
    first: Option<Turns<()>>,
}

struct Running<'a> {
    flow: &'a Flow,
    number: usize,
    context: &'a Context,
}

impl Flow {
    pub(crate) fn new(parts: Arc<dyn Parts>, drain: Arc<dyn Drain>) -> Arc<Self> {
        let heap = parts.heap_bytes().saturating_add(drain.heap_bytes());
        let needs = Needs { workspace: 0, heap, waits: parts.is_remote() };
        let (spread, count) = (parts.spread().max(drain.spread()), parts.count());
        let is_shared = spread < Spread::Driver && journal::role().is_some();
        let first = (drain.may_stop() && !is_shared).then(Turns::default);
        let (spread, own) = match spread {
            Spread::AllButLast if is_shared => (Spread::Anywhere, 0..(count - 1).max(1)),
            spread => (spread, 0..count),
        };
        Arc::new(Self { parts, drain, needs, spread, own, halt: Halt::default(), first })
    }

    /// The step that runs the tasks which this one has left, if they are still wanted.
    pub(crate) fn sequel(&self) -> Option<Arc<Self>> {
        let own = self.own.end..self.parts.count();
        (!own.is_empty() && self.halt.get().is_none()).then(|| {
            let (parts, drain, halt) = (self.parts.clone(), self.drain.clone(), Halt::default());
            let (needs, spread) = (self.needs, Spread::Driver);
            Arc::new(Self { parts, drain, needs, spread, own, halt, first: None })
        })
    }

    /// Once no task runs, and there is no sequel.
    pub(crate) fn outcome(&self) -> Result<()> {
        if let Some(last) = self.drain.enough_at().filter(|&last| last < self.halt.last()) {
            return self.parts.verify(last);
        }
        self.parts.verify(self.halt.last().min(self.parts.count() - 1))?;
        match self.halt.get() {
            Some((_, error)) if !error.is_enough() => Err(error),
            _ => Ok(()),
        }
    }

    fn read(&self, task: Task) -> Result<()> {
        if let Some(first) = self.first.as_ref().filter(|_| task.number > 0) {
            drop(first.wait(Task { number: 1, ..task })?);
        }
        task.control.check()?;
        let mut consumer = self.drain.open(task)?;
        self.parts.read(task, &mut |batch| {
            task.control.check()?;
            if batch.rows == 0 { Ok(()) } else { consumer.push(batch) }
        })?;
        consumer.finish()
    }
}

impl Stage for Flow {
    fn tasks(&self) -> usize {
        self.parts.count()
    }

    fn needs(&self) -> Needs {
        self.needs
    }

    fn run(&self, number: usize, _: &mut [u8], context: &Context) -> Result<()> {
        if !self.own.contains(&number) {
            return Ok(());
        }
        let control = Running { flow: self, number, context };
        let task = Task { number, count: self.parts.count(), control: &control };
        if let Err(error) = self.read(task) {
            self.halt.at(number, error);
        }
        if let Some(first) = self.first.as_ref().filter(|_| number == 0) {
            first.pass(task);
        }
        context.check()
    }

    fn spread(&self) -> Spread {
        self.spread
    }

    fn halt(&self) -> Option<&Halt> {
        Some(&self.halt)
    }
}

impl Control for Running<'_> {
    fn check(&self) -> Result<()> {
        self.context.check()?;
        if self.number > self.flow.halt.last() { Err(Error::enough()) } else { Ok(()) }
    }

    fn count_read(&self, bytes: usize) {
        self.context.count_read(0, bytes);
    }

    fn count_spill(&self, bytes: usize) {
        self.context.count_spill(bytes);
    }
}
