//! Partial results, each of which is merged as soon as the earlier ones are. No task waits.
//!
//! In a job they are recorded, and every process merges them. Those that cannot travel are made by
//! the driver alone.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::pass::{Part, Pass, caught};
use crate::compute::{BagJob, Partitions};
use crate::journal::{Record, Replica, replicated};
use crate::schedule::Spread;
use crate::types::{ByteSize, Coding, Error, ErrorKind, Origin, Result, lock};

/// The pass that makes a result out of partial ones of type `A`.
pub(super) struct Ending<'a, A> {
    pub(super) job: &'a BagJob<'a>,
    pub(super) partitions: Partitions,
    pub(super) origin: Origin,
    pub(super) coding: Option<Coding<A>>,
}

type Merge<A> = Box<dyn Fn(&mut A, A) + Send + Sync>;

struct InOrder<A> {
    queue: Mutex<Queue<A>>,
    merge: Merge<A>,
    coding: Option<Coding<A>>,
    allowance: Allowance,
    /// What making a partial result has spent of an allowance.
    weigh: Box<dyn Fn(&A) -> usize + Send + Sync>,
}

struct Queue<A> {
    merged: Option<A>,
    next: usize,
    early: BTreeMap<usize, A>,
}

impl<'a, A: Send + 'static> Ending<'a, A> {
    pub(super) fn with<B>(self, coding: Option<Coding<B>>) -> Ending<'a, B> {
        Ending { job: self.job, partitions: self.partitions, origin: self.origin, coding }
    }

    /// Gives nothing in a worker, unless there is a coding.
    pub(super) fn run(
        self,
        partial: impl Fn(&Part, &Allowance) -> Result<A> + Send + Sync + 'static,
        weigh: impl Fn(&A) -> usize + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> Result<Option<A>> {
        let Self { job, partitions, origin, coding } = self;
        let (queue, mut sent) = (Queue { merged: None, next: 0, early: BTreeMap::new() }, None);
        let state = replicated(|channel| {
            sent = coding.filter(|_| channel.is_open()).map(|coding| (channel, coding));
            let (merge, allowance) = (Box::new(merge), Allowance::of(job));
            InOrder { queue: queue.into(), merge, coding, allowance, weigh: Box::new(weigh) }
        });
        let shared = Arc::clone(&state);
        let work = move |part: &Part| match sent {
            // A task may run twice, so it counts toward the total only once it is absorbed.
            Some((channel, coding)) => {
                channel.record(&(), &coding.packed(&partial(part, &shared.allowance.renewed())?)?)
            }
            None => partial(part, &shared.allowance).map(|it| shared.add(part.task.number, it)),
        };
        let spread = if coding.is_some() { Spread::Anywhere } else { Spread::Driver };
        Pass { spread, ..Pass::new(origin, partitions, Box::new(work)) }.run(job)?;
        Ok(lock(&state.queue).merged.take())
    }
}

impl<A> InOrder<A> {
    fn add(&self, task: usize, partial: A) {
        let Queue { merged, next, early } = &mut *lock(&self.queue);
        early.insert(task, partial);
        while let Some(partial) = early.remove(next) {
            match merged {
                Some(merged) => (self.merge)(merged, partial),
                None => *merged = Some(partial),
            }
            *next += 1;
        }
    }
}

impl<A: Send> Replica for InOrder<A> {
    fn absorb(&self, record: Record) -> Result<()> {
        let coding = self.coding.expect("only what has a coding is recorded");
        caught(&mut || {
            let partial = (coding.unpack)(&record.body.to_vec()?)?;
            self.allowance.spend((self.weigh)(&partial)).map(|()| self.add(record.task, partial))
        })
    }
}

/// The memory that the items of one result may take.
pub(super) struct Allowance {
    most_bytes: usize,
    used: AtomicUsize,
}

impl Allowance {
    /// The rest is for the copy that joins them.
    pub(super) fn of(job: &BagJob) -> Self {
        Self { most_bytes: job.bytes / 2, used: 0.into() }
    }

    fn renewed(&self) -> Self {
        Self { most_bytes: self.most_bytes, used: 0.into() }
    }

    /// An empty vector that is counted, with what `owned_bytes` says of each item.
    pub(super) fn list<T>(&self, owned_bytes: fn(&T) -> usize) -> List<'_, T> {
        List { allowance: self, owned_bytes, items: Vec::new(), unspent: 0 }
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        if self.used.fetch_add(bytes, Relaxed) + bytes <= self.most_bytes {
            return Ok(());
        }
        let cause = format!(
            "the items need more than {}, half of the memory limit; save them to a file, or raise the limit",
            ByteSize(self.most_bytes)
        );
        Err(Error::new(ErrorKind::Memory, cause))
    }
}

pub(super) struct List<'a, T> {
    allowance: &'a Allowance,
    owned_bytes: fn(&T) -> usize,
    pub(super) items: Vec<T>,
    unspent: usize,
}

impl<T> List<'_, T> {
    #[inline]
    pub(super) fn push(&mut self, item: T) -> Result<()> {
        /// Enough that threads seldom meet at the counter.
        const RUN_BYTES: usize = 16 << 10;
        self.unspent += weight(&item, self.owned_bytes);
        self.items.push(item);
        match self.unspent < RUN_BYTES {
            true => Ok(()),
            false => self.allowance.spend(std::mem::take(&mut self.unspent)),
        }
    }

    pub(super) fn finish(self) -> Result<Vec<T>> {
        self.allowance.spend(self.unspent).map(|()| self.items)
    }
}

#[inline]
pub(super) fn weight<T>(item: &T, owned_bytes: fn(&T) -> usize) -> usize {
    size_of::<T>() + if std::mem::needs_drop::<T>() { owned_bytes(item) } else { 0 }
}
