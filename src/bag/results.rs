//! Values that are made of all the items of a bag. Partial results merge in the order of the partitions.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::pass::{Part, Pass, call, caught};
use super::{Bag, Chain};
use crate::compute::{BagJob, BagOp, BagRef, Compute, Partitions, Requests, Results, unshared};
use crate::io::lock;
use crate::io::rows::Turns;
use crate::types::{ByteSize, Error, ErrorKind, Origin, Result};

/// A lazy value that is made of a bag's items, and computes to an `R`.
#[must_use = "nothing is read until this is computed"]
pub struct BagResult<R>(Result<BagRef>, PhantomData<fn() -> R>);

/// Partial results, each of which is merged as soon as the earlier ones are. No task waits.
struct InOrder<A> {
    merged: Option<A>,
    next: usize,
    early: BTreeMap<usize, A>,
}

impl<A: Send + 'static> InOrder<A> {
    fn run(
        (job, partitions, origin): (&BagJob, Partitions, Origin),
        partial: impl Fn(&Part) -> Result<A> + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> Result<A> {
        let state = Arc::new(Mutex::new(Self { merged: None, next: 0, early: BTreeMap::new() }));
        let shared = Arc::clone(&state);
        let work = move |part: &Part| {
            let partial = partial(part)?;
            let Self { merged, next, early } = &mut *lock(&shared);
            early.insert(part.task.number, partial);
            while let Some(partial) = early.remove(next) {
                match merged {
                    Some(merged) => merge(merged, partial),
                    None => *merged = Some(partial),
                }
                *next += 1;
            }
            Ok(())
        };
        Pass::new(origin, partitions, Box::new(work)).run(job)?;
        Ok(lock(&state).merged.take().expect("there is a partition"))
    }
}

impl<T: 'static, C: Chain<Item = T>> Bag<T, C> {
    fn result<R: Send + Sync + 'static>(
        &self,
        origin: Origin,
        run: impl Fn(C, &BagJob, Partitions) -> Result<R> + Send + Sync + 'static,
    ) -> BagResult<R> {
        let node = self.then(origin, |chain| {
            BagOp::Finish(Box::new(move |job, it| Ok(Arc::new(run(chain.clone(), job, it)?))))
        });
        BagResult(node, PhantomData)
    }

    /// A fold whose total goes through `finish`.
    pub(super) fn reduce<A: Clone + Send + Sync + 'static, R: Send + Sync + 'static>(
        &self,
        (origin, start): (Origin, A),
        add: impl Fn(&mut A, T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
        finish: impl Fn(A) -> Result<R> + Send + Sync + 'static,
    ) -> BagResult<R> {
        let shared = Arc::new((start, add, merge));
        self.result(origin, move |chain, job, partitions| {
            let (adding, merging) = (Arc::clone(&shared), Arc::clone(&shared));
            let partial = move |part: &Part| {
                let (mut total, add) = (adding.0.clone(), &adding.1);
                chain.feed(part, |item| {
                    add(&mut total, item);
                    Ok(())
                })?;
                Ok(total)
            };
            let merge = move |total: &mut A, next| (merging.2)(total, next);
            finish(InOrder::run((job, partitions, origin), partial, merge)?)
        })
    }

    /// Adds the items of each partition to a clone of `start`, and merges those totals in order. So
    /// `start` should be neutral, as 0 is for a sum.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let letters = Bag::from_sequence("bags".chars(), 3);
    /// let word = letters.fold(String::new(), String::push, |word, more| word.push_str(&more));
    /// assert_eq!(word.compute()?, "bags");
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn fold<A: Clone + Send + Sync + 'static>(
        &self,
        start: A,
        add: impl Fn(&mut A, T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> BagResult<A> {
        self.reduce((Origin::here("fold"), start), add, merge, Ok)
    }

    /// The number of items.
    #[track_caller]
    pub fn count(&self) -> BagResult<usize> {
        let start = (Origin::here("count"), 0);
        self.reduce(start, |count, _| *count += 1, |count, more| *count += more, Ok)
    }
}

impl<T: Clone + Send + Sync + 'static, C: Chain<Item = T>> Bag<T, C> {
    /// All the items, in order. Computing the bag itself does the same.
    #[track_caller]
    pub fn collect(&self) -> BagResult<Vec<T>> {
        self.collected(Origin::here("collect"))
    }

    fn collected(&self, origin: Origin) -> BagResult<Vec<T>> {
        self.result(origin, move |chain, job, partitions| {
            let allowance = Allowance::of(job);
            let partial = move |part: &Part| {
                let mut items = Vec::new();
                chain.feed(part, |item| allowance.push(&mut items, item))?;
                allowance.finish(&items).map(|()| items)
            };
            InOrder::run((job, partitions, origin), partial, |all, mut more| all.append(&mut more))
        })
    }

    /// The first `count` items, or all if there are fewer. Reading stops once it has them.
    #[track_caller]
    pub fn take(&self, count: usize) -> BagResult<Vec<T>> {
        let origin = Origin::here("take");
        self.result(origin, move |chain, job, partitions| {
            let (taken, allowance) = (Arc::new(Turns::new(Vec::new())), Allowance::of(job));
            let (turns, missing) = (Arc::clone(&taken), AtomicUsize::new(count));
            let work = move |part: &Part| {
                let (wanted, mut items) = (missing.load(Relaxed), Vec::new());
                if wanted == 0 {
                    return Err(Error::enough());
                }
                // An error counts only if the items before it prove too few.
                let outcome = caught(&mut || {
                    chain.feed(part, |item| {
                        allowance.push(&mut items, item)?;
                        if items.len() < wanted { Ok(()) } else { Err(Error::enough()) }
                    })
                });
                let mut all = turns.wait(part.task)?;
                items.truncate(count - all.len());
                allowance.finish(&items)?;
                all.append(&mut items);
                if all.len() == count {
                    return Err(Error::enough());
                }
                missing.store(count - all.len(), Relaxed);
                drop(all);
                outcome.map(|()| turns.pass(part.task))
            };
            Pass { may_stop: true, ..Pass::new(origin, partitions, Box::new(work)) }.run(job)?;
            Ok(std::mem::take(&mut *taken.after()))
        })
    }

    /// The `k` greatest items, from the greatest down. Of equal ones the earlier come first.
    #[track_caller]
    pub fn top_k(&self, k: usize) -> BagResult<Vec<T>>
    where
        T: Ord,
    {
        self.greatest(Origin::here("top_k"), k, T::cmp)
    }

    /// [`top_k`](Self::top_k) in the order of `compare`.
    #[track_caller]
    pub fn top_k_by(
        &self,
        k: usize,
        compare: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static,
    ) -> BagResult<Vec<T>> {
        self.greatest(Origin::here("top_k_by"), k, compare)
    }

    fn greatest(
        &self,
        origin: Origin,
        k: usize,
        compare: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static,
    ) -> BagResult<Vec<T>> {
        let best = Arc::new(Best { k, compare });
        let [adding, merging] = [(); 2].map(|()| Arc::clone(&best));
        self.reduce(
            (origin, (Vec::new(), false)),
            move |kept, item| adding.offer(kept, item),
            move |kept, more| more.0.into_iter().for_each(|item| merging.offer(kept, item)),
            move |(mut items, _)| {
                caught(&mut || {
                    call(&origin, || best.prune(&mut items));
                    Ok(())
                })?;
                Ok(items)
            },
        )
    }
}

struct Best<F> {
    k: usize,
    compare: F,
}

impl<F> Best<F> {
    /// Once `items` has been pruned, its `k`th rejects most others by one comparison.
    #[inline]
    fn offer<T>(&self, (items, is_pruned): &mut (Vec<T>, bool), item: T)
    where
        F: Fn(&T, &T) -> Ordering,
    {
        if self.k == 0 || *is_pruned && (self.compare)(&item, &items[self.k - 1]).is_le() {
            return;
        }
        items.push(item);
        if items.len() / 2 >= self.k {
            self.prune(items);
            *is_pruned = true;
        }
    }

    fn prune<T>(&self, items: &mut Vec<T>)
    where
        F: Fn(&T, &T) -> Ordering,
    {
        items.sort_by(|a, b| (self.compare)(b, a));
        items.truncate(self.k);
    }
}

/// The memory that the vectors of one result may take.
struct Allowance {
    most_bytes: usize,
    used: AtomicUsize,
}

impl Allowance {
    /// The rest is for the copy that joins them.
    fn of(job: &BagJob) -> Self {
        Self { most_bytes: job.bytes / 2, used: 0.into() }
    }

    #[inline]
    fn push<T>(&self, items: &mut Vec<T>, item: T) -> Result<()> {
        items.push(item);
        let run = Self::run::<T>();
        if items.len().is_multiple_of(run) { self.spend(run * size_of::<T>()) } else { Ok(()) }
    }

    /// Counts the items that make no whole run.
    fn finish<T>(&self, items: &[T]) -> Result<()> {
        self.spend(items.len() % Self::run::<T>() * size_of::<T>())
    }

    /// How many items are counted at once.
    fn run<T>() -> usize {
        /// Enough that threads seldom meet at the counter.
        const RUN_BYTES: usize = 16 << 10;
        RUN_BYTES.div_ceil(size_of::<T>().max(1))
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

impl<R: Clone + Send + Sync + 'static> Compute for BagResult<R> {
    type Output = R;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.0.clone().map(|root| requests.push_bag(root))
    }

    fn take_output(&self, results: &mut Results) -> Result<R> {
        unshared(results.take_bag()?)
    }
}

impl<T: Clone + Send + Sync + 'static, C: Chain<Item = T>> Compute for Bag<T, C> {
    type Output = Vec<T>;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        let place = self.parts()?.0.origin().place;
        self.collected(Origin { operation: "collect", place }).request(requests)
    }

    fn take_output(&self, results: &mut Results) -> Result<Vec<T>> {
        unshared(results.take_bag()?)
    }
}

impl<R> Clone for BagResult<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<R> fmt::Debug for BagResult<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(root) => write!(f, "BagResult({})", root.origin().operation),
            Err(error) => write!(f, "BagResult(error: {error})"),
        }
    }
}
