//! Values that are made of all the items of a bag. Partial results merge in the order of the partitions.

use std::cmp::Ordering;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::merge::{Allowance, Ending, weight};
use super::pass::{Part, Pass, call, caught};
use super::{Bag, Chain};
use crate::compute::{BagOp, BagRef, Compute, Requests, Results, left_in_driver, unshared};
use crate::io::rows::Turns;
use crate::journal::{self, Role};
use crate::schedule::Spread;
use crate::types::{Coding, Error, Origin, Result, Stored};

/// A lazy value that is made of a bag's items, and computes to an `R`.
#[must_use = "nothing is read until this is computed"]
pub struct BagResult<R>(Result<BagRef>, Arc<OnceLock<Coding<R>>>);

impl<R: Stored> BagResult<R> {
    /// Lets the workers of a cluster make this result, and send their parts of it. It marks the
    /// handle's clones too, and changes nothing on one machine.
    pub fn portable(self) -> Self {
        self.1.get_or_init(|| Coding::STORED);
        self
    }
}

impl<T: 'static, C: Chain<Item = T>> Bag<T, C> {
    /// `run` gives nothing in a worker that the result cannot reach.
    fn result<R: Send + Sync + 'static>(
        &self,
        (origin, coding): (Origin, Option<Coding<R>>),
        run: impl Fn(C, Ending<R>) -> Result<Option<R>> + Send + Sync + 'static,
    ) -> BagResult<R> {
        let mark = Arc::new(coding.map_or_else(OnceLock::new, OnceLock::from));
        let shared = Arc::clone(&mark);
        let node = self.then(origin, |chain| {
            BagOp::Finish(Box::new(move |job, partitions| {
                let ending = Ending { job, partitions, origin, coding: shared.get().copied() };
                let value = run(chain.clone(), ending)?;
                Ok(value.map_or_else(|| left_in_driver(origin), |it| Arc::new(it)))
            }))
        });
        BagResult(node, mark)
    }

    /// A fold whose total goes through `finish`. `coding` gives that of a total from that of the result.
    pub(super) fn reduce<A: Clone + Send + Sync + 'static, R: Send + Sync + 'static>(
        &self,
        (origin, start): (Origin, A),
        coding: fn(Option<Coding<R>>) -> Option<Coding<A>>,
        add: impl Fn(&mut A, T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
        finish: impl Fn(A) -> Result<R> + Send + Sync + 'static,
    ) -> BagResult<R> {
        let shared = Arc::new((start, add, merge));
        self.result((origin, None), move |chain, ending| {
            let (adding, merging) = (Arc::clone(&shared), Arc::clone(&shared));
            let partial = move |part: &Part, _: &Allowance| {
                let (mut total, add) = (adding.0.clone(), &adding.1);
                chain.feed(part, |item| {
                    add(&mut total, item);
                    Ok(())
                })?;
                Ok(total)
            };
            let merge = move |total: &mut A, next| (merging.2)(total, next);
            let coding = coding(ending.coding);
            ending.with(coding).run(partial, |_| 0, merge)?.map(&finish).transpose()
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
        self.reduce((Origin::here("fold"), start), |coding| coding, add, merge, Ok)
    }

    /// The number of items.
    #[track_caller]
    pub fn count(&self) -> BagResult<usize> {
        let start = (Origin::here("count"), 0);
        self.reduce(
            start,
            |_| Some(Coding::STORED),
            |count, _| *count += 1,
            |count, more| *count += more,
            Ok,
        )
    }
}

impl<T: Clone + Send + Sync + 'static, C: Chain<Item = T>> Bag<T, C> {
    /// All the items, in order. Computing the bag itself does the same.
    #[track_caller]
    pub fn collect(&self) -> BagResult<Vec<T>> {
        self.collected(Origin::here("collect"))
    }

    fn collected(&self, origin: Origin) -> BagResult<Vec<T>> {
        let owned_bytes = self.owned_bytes;
        self.result((origin, self.coding), move |chain, ending| {
            let partial = move |part: &Part, allowance: &Allowance| {
                let mut list = allowance.list(owned_bytes);
                chain.feed(part, |item| list.push(item))?;
                list.finish()
            };
            ending.run(
                partial,
                move |items| items.iter().map(|it| weight(it, owned_bytes)).sum(),
                |all, mut more| all.append(&mut more),
            )
        })
    }

    /// The first `count` items, or all if there are fewer. Reading stops once it has them.
    #[track_caller]
    pub fn take(&self, count: usize) -> BagResult<Vec<T>> {
        let (origin, owned_bytes) = (Origin::here("take"), self.owned_bytes);
        self.result((origin, self.coding), move |chain, Ending { job, partitions, coding, .. }| {
            let (taken, allowance) = (Arc::new(Turns::new(Vec::new())), Allowance::of(job));
            let (turns, missing) = (Arc::clone(&taken), AtomicUsize::new(count));
            let work = move |part: &Part| {
                let (wanted, mut list) = (missing.load(Relaxed), allowance.list(owned_bytes));
                if wanted == 0 {
                    return Err(Error::enough());
                }
                // An error counts only if the items before it prove too few.
                let outcome = caught(&mut || {
                    chain.feed(part, |item| {
                        list.push(item)?;
                        if list.items.len() < wanted { Ok(()) } else { Err(Error::enough()) }
                    })
                });
                let mut all = turns.wait(part.task)?;
                list.items.truncate(count - all.len());
                all.append(&mut list.finish()?);
                if all.len() == count {
                    return Err(Error::enough());
                }
                missing.store(count - all.len(), Relaxed);
                drop(all);
                outcome.map(|()| turns.pass(part.task))
            };
            let pass = Pass::new(origin, partitions, Box::new(work));
            Pass { may_stop: true, spread: Spread::Driver, ..pass }.run(job)?;
            let items = std::mem::take(&mut *taken.after());
            let Some(role) = journal::role() else { return Ok(Some(items)) };
            let bytes = coding.map(|coding| journal::fact(|| coding.packed(&items))).transpose()?;
            match role {
                Role::Driver => Ok(Some(items)),
                Role::Worker => {
                    coding.zip(bytes).map(|(it, bytes)| (it.unpack)(&bytes)).transpose()
                }
            }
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
        self.result((origin, self.coding), move |chain, ending| {
            let [adding, merging] = [(); 2].map(|()| Arc::clone(&best));
            let partial = move |part: &Part, _: &Allowance| {
                let mut kept = (Vec::new(), false);
                chain.feed(part, |item| {
                    adding.offer(&mut kept, item);
                    Ok(())
                })?;
                Ok(kept.0)
            };
            let merge = move |items: &mut Vec<T>, mut more| {
                items.append(&mut more);
                merging.thin(items);
            };
            let Some(mut items) = ending.run(partial, |_| 0, merge)? else { return Ok(None) };
            caught(&mut || {
                call(&origin, || best.prune(&mut items));
                Ok(())
            })?;
            Ok(Some(items))
        })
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
        *is_pruned |= self.thin(items);
    }

    /// Prunes `items` if they are `2k` or more, and gives whether they were.
    #[inline]
    fn thin<T>(&self, items: &mut Vec<T>) -> bool
    where
        F: Fn(&T, &T) -> Ordering,
    {
        (items.len() / 2 >= self.k).then(|| self.prune(items)).is_some()
    }

    fn prune<T>(&self, items: &mut Vec<T>)
    where
        F: Fn(&T, &T) -> Ordering,
    {
        items.sort_by(|a, b| (self.compare)(b, a));
        items.truncate(self.k);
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
        Self(self.0.clone(), Arc::clone(&self.1))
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
