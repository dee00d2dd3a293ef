//! Joins operators, drains and parts into larger ones.

use std::sync::Arc;

use super::Operator;
use crate::io::rows::{Consumer, Drain, Emit, Parts, Spread, Task};
use crate::types::{Batch, Origin, Result};

/// Operators in the order in which rows meet them.
#[derive(Default)]
pub(crate) struct Pipe(pub(crate) Vec<Box<dyn Operator>>);

impl Pipe {
    fn heap_bytes(&self) -> usize {
        self.0.iter().map(|operator| operator.heap_bytes()).fold(0, usize::saturating_add)
    }

    fn spread(&self) -> Spread {
        self.0.iter().map(|operator| operator.spread()).fold(Spread::Anywhere, Spread::max)
    }

    fn open<'a>(
        &'a self,
        task: Task<'a>,
        end: Box<dyn Consumer + 'a>,
    ) -> Result<Box<dyn Consumer + 'a>> {
        self.0.iter().rev().try_fold(end, |next, operator| operator.open(task, next))
    }
}

/// A pipe that leads to several drains, each of which gets every batch.
pub(crate) struct Fork {
    pub(crate) pipe: Pipe,
    pub(crate) drains: Vec<Arc<dyn Drain>>,
}

impl Drain for Fork {
    fn heap_bytes(&self) -> usize {
        self.drains
            .iter()
            .map(|drain| drain.heap_bytes())
            .fold(self.pipe.heap_bytes(), usize::saturating_add)
    }

    fn spread(&self) -> Spread {
        self.drains.iter().map(|drain| drain.spread()).fold(self.pipe.spread(), Spread::max)
    }

    fn may_stop(&self) -> bool {
        self.drains.iter().any(|drain| drain.may_stop())
    }

    fn enough_at(&self) -> Option<usize> {
        self.drains.iter().find_map(|drain| drain.enough_at())
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        let consumers: Vec<_> =
            self.drains.iter().map(|drain| drain.open(task)).collect::<Result<_>>()?;
        self.pipe.open(task, Box::new(consumers))
    }
}

impl Consumer for Vec<Box<dyn Consumer + '_>> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let copies = std::iter::repeat_n(batch, self.len());
        self.iter_mut().zip(copies).try_for_each(|(consumer, batch)| consumer.push(batch))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.into_iter().try_for_each(Consumer::finish)
    }
}

/// A drain whose errors name the operation that it serves.
pub(crate) struct Blamed(pub(crate) Arc<dyn Drain>, pub(crate) Origin);

impl Drain for Blamed {
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn spread(&self) -> Spread {
        self.0.spread()
    }

    fn may_stop(&self) -> bool {
        self.0.may_stop()
    }

    fn enough_at(&self) -> Option<usize> {
        self.0.enough_at()
    }

    fn open<'a>(&'a self, task: Task<'a>) -> Result<Box<dyn Consumer + 'a>> {
        Ok(Box::new((self.0.open(task).map_err(|error| error.at(self.1))?, self.1)))
    }
}

impl Consumer for (Box<dyn Consumer + '_>, Origin) {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.0.push(batch).map_err(|error| error.at(self.1))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish().map_err(|error| error.at(self.1))
    }
}

/// The parts of several tables one after another, each through a pipe of its own.
pub(crate) struct Chain {
    links: Vec<(Arc<dyn Parts>, Pipe)>,
    /// The number of each link's first part, and then the count.
    starts: Vec<usize>,
}

impl Chain {
    pub(crate) fn new(links: Vec<(Arc<dyn Parts>, Pipe)>) -> Self {
        let mut starts = vec![0];
        for (parts, _) in &links {
            starts.push(starts[starts.len() - 1] + parts.count());
        }
        Self { links, starts }
    }

    fn link_of(&self, part: usize) -> usize {
        self.starts.partition_point(|&start| start <= part) - 1
    }
}

impl Parts for Chain {
    fn count(&self) -> usize {
        self.starts[self.links.len()]
    }

    fn heap_bytes(&self) -> usize {
        let each = self
            .links
            .iter()
            .map(|(parts, pipe)| parts.heap_bytes().saturating_add(pipe.heap_bytes()));
        each.max().unwrap_or(0)
    }

    fn spread(&self) -> Spread {
        let each = self.links.iter().enumerate().map(|(at, (parts, pipe))| {
            match parts.spread().max(pipe.spread()) {
                // The last task of this link is not the last of the stage.
                Spread::AllButLast if at + 1 < self.links.len() => Spread::Driver,
                spread => spread,
            }
        });
        each.fold(Spread::Anywhere, Spread::max)
    }

    fn is_remote(&self) -> bool {
        self.links.iter().any(|(parts, _)| parts.is_remote())
    }

    fn read(&self, task: Task, emit: Emit) -> Result<()> {
        let link = self.link_of(task.number);
        let (parts, pipe) = &self.links[link];
        let task = Task { number: task.number - self.starts[link], count: parts.count(), ..task };
        let mut consumer = pipe.open(task, Box::new(Emitting(emit)))?;
        parts
            .read(task, &mut |batch| if batch.rows == 0 { Ok(()) } else { consumer.push(batch) })?;
        consumer.finish()
    }

    fn verify(&self, last: usize) -> Result<()> {
        let mut read = self.links.iter().zip(&self.starts).take(self.link_of(last) + 1);
        read.try_for_each(|((parts, _), start)| parts.verify((last - start).min(parts.count() - 1)))
    }
}

struct Emitting<'a>(Emit<'a>);

impl Consumer for Emitting<'_> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        (self.0)(batch)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
