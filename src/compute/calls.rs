//! Computes delayed calls, and the arrays and tables that are their arguments.
//!
//! Those arguments are computed first and together with the other results, so that all share their
//! reads, as far as they are few and small. Each of the rest is computed when a call needs it.

mod blocks;
mod drawing;
mod futures;
mod ledger;
mod level;
mod session;
mod shares;
mod summary;

pub(crate) use blocks::{DelayedBlocks, prepared};
pub(crate) use futures::{Submission, blocking_on};

use std::sync::{Arc, OnceLock};

use ledger::{Id, Ledger};
use session::Session;

#[cfg(feature = "bags")]
use super::bags::BagRef;
#[cfg(feature = "tables")]
use super::rounds::Collected;
use super::{Requests, Results, Runtime, evaluate};
#[cfg(feature = "tables")]
use crate::graph::rows::{RowOp, RowsRef};
use crate::graph::{NodeRef, Op};
use crate::journal;
use crate::memory::Dense;
use crate::schedule::Workers;
use crate::schedule::calls::{Effort, Job, Label, TaskRef, Value, Values, once};
use crate::types::{Coding, Error, ErrorKind, Origin, Result};

/// More arrays than this would take longer to plan together than they could save.
const MOST_EARLY_ARRAYS: usize = 256;

/// The size of a table or of a bag's result is unknown until it is computed, so only a few are held at once.
#[cfg(feature = "tables")]
const MOST_EARLY_TABLES: usize = 8;

/// A delayed call: a closure with its arguments.
pub(crate) trait Function: Job {
    fn request_arguments(&self, requests: &mut Requests) -> Result<()>;

    /// Empty if its value stays in the process that made it.
    fn reach(&self) -> &OnceLock<Reach>;
}

/// How the value of a call comes to the other processes of a job.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    Portable(&'static Coding<Value>),
    /// Each runs it, as a part of the job's function. It has no arguments and no side effect.
    Everywhere,
}

/// What a worker has in place of a value that cannot travel.
struct LeftInDriver(Origin);

/// Where a value that a call uses comes from.
#[derive(Clone)]
pub(crate) enum Work {
    Call(Arc<dyn Function>),
    Future(TaskRef),
    Array(NodeRef),
    #[cfg(feature = "tables")]
    Table(RowsRef),
    #[cfg(feature = "bags")]
    Bag(BagRef),
}

/// The value of an array or a table. Such inputs of a call come before the others.
enum Part {
    Array(Dense),
    #[cfg(feature = "tables")]
    Table(Collected),
    #[cfg(feature = "bags")]
    Bag(Value),
    Written,
}

impl Work {
    fn is_write(&self) -> bool {
        match self {
            Self::Array(root) => matches!(root.op, Op::Write(_)),
            #[cfg(feature = "tables")]
            Self::Table(root) => matches!(root.op, RowOp::Write(_)),
            #[cfg(feature = "bags")]
            Self::Bag(root) => root.is_write(),
            Self::Call(_) | Self::Future(_) => false,
        }
    }

    fn label(&self) -> Label {
        let reading = |origin| Label { origin, effort: Effort::Reads };
        match self {
            Self::Call(call) => call.label(),
            Self::Future(_) => Label { origin: Origin::here("future"), effort: Effort::Computes },
            Self::Array(root) => reading(root.origin),
            #[cfg(feature = "tables")]
            Self::Table(root) => reading(root.origin),
            #[cfg(feature = "bags")]
            Self::Bag(root) => reading(root.origin()),
        }
    }

    fn job(&self) -> Arc<dyn Job> {
        if let Self::Call(call) = self {
            return Arc::clone(call) as Arc<dyn Job>;
        }
        let work = self.clone();
        once(self.label(), move |_| {
            let mut requests = Requests::default();
            requests.push_work(work.clone());
            work.take_part(&mut requests.run(&Runtime::current()?)?)
        })
    }

    /// Takes the result of an array or a table.
    fn take_part(&self, results: &mut Results) -> Result<Value> {
        Ok(Arc::new(match self {
            _ if self.is_write() => Part::Written,
            #[cfg(feature = "tables")]
            Self::Table(_) => Part::Table(results.take_table()?),
            #[cfg(feature = "bags")]
            Self::Bag(_) => Part::Bag(results.take_bag()?),
            _ => Part::Array(results.take()?),
        }))
    }
}

impl Requests {
    pub(crate) fn push_work(&mut self, work: Work) {
        match work {
            Work::Array(root) => self.push(root),
            #[cfg(feature = "tables")]
            Work::Table(root) => self.push_table(root),
            #[cfg(feature = "bags")]
            Work::Bag(root) => self.push_bag(root),
            Work::Call(_) | Work::Future(_) => self.calls.push(work),
        }
    }

    /// Its arrays, tables and bags.
    fn parts(&self) -> impl DoubleEndedIterator<Item = Work> {
        let parts = self.arrays.iter().cloned().map(Work::Array);
        #[cfg(feature = "tables")]
        let parts = parts.chain(self.tables.iter().cloned().map(Work::Table));
        #[cfg(feature = "bags")]
        let parts = parts.chain(self.bags.iter().cloned().map(Work::Bag));
        parts
    }

    /// Empties it, from the last input of a call to the first.
    fn drain_backwards(&mut self, mut take: impl FnMut(Work)) {
        self.calls.drain(..).rev().for_each(&mut take);
        #[cfg(feature = "bags")]
        self.bags.drain(..).rev().map(Work::Bag).for_each(&mut take);
        #[cfg(feature = "tables")]
        self.tables.drain(..).rev().map(Work::Table).for_each(&mut take);
        self.arrays.drain(..).rev().map(Work::Array).for_each(take);
    }

    pub(super) fn run(mut self, runtime: &Runtime) -> Result<Results> {
        let is_plain = |work| matches!(work, Work::Array(root) if !root.is_deferred);
        if self.calls.is_empty() && self.parts().all(is_plain) {
            return self.run_parts(runtime);
        }
        let session = Session::new(runtime);
        if self.calls.is_empty() {
            return session.as_current(|| self.run_parts(runtime));
        }
        let last = session.add_results(std::mem::take(&mut self.calls))?;
        let early = early_results(&session.ledger(), runtime);
        // An output may replace a file that a call has yet to read.
        let is_late =
            self.parts().any(|it| it.is_write()) && session.ledger().readers > early.len();
        let (mut first, late) = if is_late { (Self::default(), Some(self)) } else { (self, None) };
        let own = Vec::from_iter(first.parts());
        early.iter().for_each(|(_, work)| first.push_work(work.clone()));
        let mut results = session.as_current(|| first.run_parts(runtime))?;
        let own = own.iter().map(|work| work.take_part(&mut results).map(Some));
        let own = own.collect::<Result<Values>>()?;
        for (id, work) in early {
            session.supply(id, &work, work.take_part(&mut results)?);
        }
        let calls = session.finish(last)?.into_iter();
        let parts = match late {
            Some(late) => session.as_current(|| late.run_parts(runtime))?,
            None => Results::of(own)?,
        };
        Ok(Results { calls: Some(calls), ..parts })
    }

    pub(super) fn explain(mut self, runtime: &Runtime) -> Result<String> {
        if self.calls.is_empty() {
            return self.explain_parts(runtime);
        }
        let mut ledger = Ledger::default();
        ledger.add(std::mem::take(&mut self.calls), false)?;
        let early = early_results(&ledger, runtime);
        let calls = summary::describe(&ledger, &early);
        early.into_iter().for_each(|(_, work)| self.push_work(work));
        let has_parts = self.parts().next().is_some();
        Ok(if has_parts { self.explain_parts(runtime)? + &calls } else { calls })
    }
}

fn early_results(ledger: &Ledger, runtime: &Runtime) -> Vec<(Id, Work)> {
    early(ledger.works().take(if ledger.readers == 0 { 0 } else { usize::MAX }), runtime)
}

/// The arguments that are computed before any call runs. The arrays take a quarter of the limit at most.
fn early<'a>(works: impl Iterator<Item = (Id, &'a Work)>, runtime: &Runtime) -> Vec<(Id, Work)> {
    let (mut bytes, mut arrays) = (runtime.budget().unpinned() / 4, 0..MOST_EARLY_ARRAYS);
    #[cfg(feature = "tables")]
    let mut tables = 0..MOST_EARLY_TABLES;
    let early = works.filter(|(_, work)| match work {
        Work::Array(root) => {
            let needed = if work.is_write() { 0 } else { evaluate::bytes(root) };
            let fits = needed <= bytes && arrays.next().is_some();
            bytes -= if fits { needed } else { 0 };
            fits
        }
        #[cfg(feature = "tables")]
        Work::Table(_) => tables.next().is_some(),
        #[cfg(feature = "bags")]
        Work::Bag(_) => tables.next().is_some(),
        Work::Call(_) | Work::Future(_) => false,
    });
    early.map(|(id, work)| (id, work.clone())).collect()
}

impl Results {
    /// The arguments of a call, from the values of its inputs.
    pub(crate) fn of(mut values: Values) -> Result<Self> {
        let mut results = Self::default();
        let parts = values.iter().flatten().take_while(|value| value.is::<Part>()).count();
        if parts > 0 {
            let mut arrays = Vec::new();
            #[cfg(feature = "tables")]
            let mut tables = Vec::new();
            #[cfg(feature = "bags")]
            let mut bags = Vec::new();
            for part in values.drain(..parts).flatten().flat_map(Arc::downcast::<Part>) {
                match Arc::try_unwrap(part).or_else(|shared| shared.copy())? {
                    Part::Array(array) => arrays.push(array),
                    #[cfg(feature = "tables")]
                    Part::Table(table) => tables.push(table),
                    #[cfg(feature = "bags")]
                    Part::Bag(value) => bags.push(value),
                    Part::Written => {}
                }
            }
            results.arrays = arrays.into_iter();
            #[cfg(feature = "bags")]
            {
                results.bags = bags.into_iter();
            }
            #[cfg(feature = "tables")]
            {
                results.tables = tables.into_iter();
            }
        }
        results.calls = Some(values.into_iter());
        Ok(results)
    }

    pub(crate) fn take_value(&mut self) -> Result<Value> {
        self.calls
            .as_mut()
            .and_then(Iterator::next)
            .flatten()
            .ok_or_else(super::lazy::not_requested)
    }
}

impl Part {
    fn copy(&self) -> Result<Self> {
        Ok(match self {
            Self::Array(array) => Self::Array(array.copy()?),
            #[cfg(feature = "tables")]
            Self::Table(table) => Self::Table(table.clone()),
            #[cfg(feature = "bags")]
            Self::Bag(value) => Self::Bag(Arc::clone(value)),
            Self::Written => Self::Written,
        })
    }
}

/// What a call gave, which is copied only if another still needs it.
pub(crate) fn unshared<T: Clone + Send + Sync + 'static>(value: Value) -> Result<T> {
    value.downcast().map(Arc::unwrap_or_clone).map_err(|other| {
        other.downcast_ref().map_or_else(super::lazy::not_requested, LeftInDriver::refusal)
    })
}

/// Fails the job if it is used.
pub(crate) fn left_in_driver(origin: Origin) -> Value {
    Arc::new(LeftInDriver(origin))
}

impl LeftInDriver {
    /// The driver met no error, so a job that handles this one must not go on.
    fn refusal(&self) -> Error {
        let cause = "the workers need this value to go on with the job, and only the driver has it; \
                     mark it with .portable()";
        let error = self.0.error(ErrorKind::Cluster, cause);
        journal::Session::current().map_or(error.clone(), |session| session.lose(error))
    }
}
