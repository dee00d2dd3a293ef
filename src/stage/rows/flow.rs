//! The stage that reads parts into a drain.
//!
//! Its outcome is that of running the tasks one by one: a task that fails or has enough ends the later
//! ones, and lets the earlier ones finish.

use std::sync::Arc;

use crate::io::rows::{Control, Drain, Parts, Task, Turns};
use crate::schedule::{Context, Halt, Needs, Spread, Stage};
use crate::types::{Error, Result};

pub(crate) struct Flow {
    parts: Arc<dyn Parts>,
    drain: Arc<dyn Drain>,
    needs: Needs,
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
        let first = drain.may_stop().then(Turns::default);
        Arc::new(Self { parts, drain, needs, halt: Halt::default(), first })
    }

    /// Once no task runs.
    pub(crate) fn outcome(&self) -> Result<()> {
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
        let least = if self.first.is_some() { Spread::Driver } else { Spread::Anywhere };
        self.parts.spread().max(self.drain.spread()).max(least)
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
