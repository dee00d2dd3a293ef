//! Operations that bring the items of each key together, through a [shuffle](super::shuffle).
//!
//! Hashes have fixed seeds, so the order of the keys depends on the input and the memory limit alone.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::mem::needs_drop;
use std::sync::Arc;

use foldhash::fast::FixedState;
use postcard::experimental::serialized_size;
use serde::Serialize;

use super::chain::{Batcher, Boxed};
use super::pass::{Part, caught};
use super::shuffle::{Footprint, HEAP_RATIO, Packer, Shuffled};
use super::{Bag, Chain};
use crate::compute::BagOp;
use crate::io::rows::Sizes;
use crate::types::stored::{Stored, unfit, unpack};
use crate::types::{Origin, Result};

/// Unlike the seed of the tables that are merged, whose order would make long runs of collisions.
const MERGE_SEED: u64 = 1;
/// What an allocator takes for the smallest block.
const BLOCK_BYTES: usize = 32;
/// The fewest items between two measurements of totals that may grow.
const LEAST_PERIOD: usize = 256;

/// What a task's table of totals may take before it is sent on.
fn table_bytes(sizes: Sizes) -> usize {
    (sizes.task_bytes / 2).min(8 * sizes.part_bytes)
}

/// A table is half empty after it grows, and the old one is still there.
fn entry_bytes<K, A>() -> usize {
    let blocks = usize::from(needs_drop::<K>()) + usize::from(needs_drop::<A>());
    3 * (size_of::<(K, A)>() + 1) + blocks * BLOCK_BYTES
}

impl<T: 'static, C: Chain<Item = T>> Bag<T, C> {
    /// Each key with its items, which keep their order. All items go through the store, so
    /// [`fold_by`](Self::fold_by) is faster where a total will do.
    #[track_caller]
    pub fn group_by<K: Stored + Hash + Eq>(
        &self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Bag<(K, Vec<T>)>
    where
        T: Stored,
    {
        let footprint = Footprint {
            entry_bytes: entry_bytes::<K, Vec<T>>() + 2 * size_of::<T>(),
            kept: Some((size_of::<T>(), needs_drop::<T>())),
        };
        let fill = move |chain: &C, part: &Part, packer: &mut Packer| {
            chain.feed(part, |item| packer.push(&key(&item), &item))
        };
        let merge = (|item: T| vec![item], Vec::push, |key: K, items| (key, items));
        self.gather(Origin::here("group_by"), footprint, fill, merge)
    }

    /// Each key with the [`fold`](Self::fold) of its items.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let numbers = Bag::from_sequence(1..=10, 3);
    /// let sums = numbers.fold_by(|n| n % 2, 0, |sum, n| *sum += n, |sum, more| *sum += more);
    /// assert_eq!(sums.top_k(2).compute()?, [(1, 25), (0, 30)]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn fold_by<K: Stored + Hash + Eq, A: Stored + Clone + Send + Sync>(
        &self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        start: A,
        add: impl Fn(&mut A, T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> Bag<(K, A)> {
        let split = move |item| (key(&item), item);
        self.combine(Origin::here("fold_by"), split, (start, add, merge), |key, total| (key, total))
    }

    /// Each distinct item with the number of times that it occurs.
    #[track_caller]
    pub fn frequencies(&self) -> Bag<(T, usize)>
    where
        T: Stored + Hash + Eq,
    {
        let fold = (0, |n: &mut usize, ()| *n += 1, |n: &mut usize, more| *n += more);
        self.combine(Origin::here("frequencies"), |item| (item, ()), fold, |item, n| (item, n))
    }

    /// The first of each set of equal items.
    #[track_caller]
    pub fn distinct(&self) -> Bag<T>
    where
        T: Stored + Hash + Eq,
    {
        let fold = ((), |_: &mut (), ()| (), |_: &mut (), ()| ());
        self.combine(Origin::here("distinct"), |item| (item, ()), fold, |item, ()| item)
    }

    /// A task folds its own items first, and sends its totals on whenever they are too many.
    fn combine<K: Stored + Hash + Eq, V, A: Stored + Clone + Send + Sync, U: Stored>(
        &self,
        origin: Origin,
        split: impl Fn(T) -> (K, V) + Send + Sync + 'static,
        (start, add, merge): (
            A,
            impl Fn(&mut A, V) + Send + Sync + 'static,
            impl Fn(&mut A, A) + Send + Sync + 'static,
        ),
        finish: impl Fn(K, A) -> U + Send + Sync + 'static,
    ) -> Bag<U> {
        let fill = move |chain: &C, part: &Part, packer: &mut Packer| {
            let most_bytes = table_bytes(packer.sizes);
            let mut totals = Totals::<K, A>::new();
            chain.feed(part, |item| {
                let (key, value) = split(item);
                match totals.table.entry(key) {
                    Entry::Occupied(total) => add(total.into_mut(), value),
                    Entry::Vacant(place) => {
                        totals.key_bytes += entry_bytes::<K, A>() + heap_bytes(place.key())?;
                        add(place.insert(start.clone()), value);
                    }
                }
                if needs_drop::<A>() {
                    totals.remeasure()?;
                }
                let is_full = totals.key_bytes + totals.total_bytes > most_bytes;
                if is_full { totals.send(packer) } else { Ok(()) }
            })?;
            totals.send(packer)
        };
        let footprint = Footprint { entry_bytes: entry_bytes::<K, A>(), kept: None };
        self.gather(origin, footprint, fill, (|total| total, merge, finish))
    }

    /// `fill` packs keys and values. The first value of a key goes through `first`, and the others `add`.
    fn gather<K: Stored + Hash + Eq, V: Stored, A, U: Stored>(
        &self,
        origin: Origin,
        footprint: Footprint,
        fill: impl Fn(&C, &Part, &mut Packer) -> Result<()> + Send + Sync + 'static,
        (first, add, finish): (
            impl Fn(V) -> A + Send + Sync + 'static,
            impl Fn(&mut A, V) + Send + Sync + 'static,
            impl Fn(K, A) -> U + Send + Sync + 'static,
        ),
    ) -> Bag<U> {
        let node = self.then(origin, |chain| {
            let shared = Arc::new((chain, fill));
            BagOp::Gather(Box::new(move |job, input| {
                let shared = Arc::clone(&shared);
                let fill = move |part: &Part, out: &mut Packer| (shared.1)(&shared.0, part, out);
                let bytes = footprint.kept.map_or(table_bytes(job.room.sizes), |_| 0);
                Shuffled::gather((job, input, origin), footprint, (Box::new(fill), bytes))
            }))
        });
        let merged = Boxed::of(move |part, emit| {
            let mut later = Ok(());
            let outcome = part.data::<Shuffled>().read(part.task, &mut |share| {
                let mut table = HashMap::with_hasher(FixedState::with_seed(MERGE_SEED));
                caught(&mut || {
                    share(&mut |items| {
                        for bytes in items.iter().flatten() {
                            let (key, value): (K, V) = unpack(bytes)?;
                            match table.entry(key) {
                                Entry::Occupied(total) => add(total.into_mut(), value),
                                Entry::Vacant(place) => _ = place.insert(first(value)),
                            }
                        }
                        Ok(())
                    })
                })?;
                let mut batch = Batcher::new(emit);
                later = table.into_iter().try_for_each(|(key, it)| batch.push(finish(key, it)));
                later = later.clone().and_then(|()| batch.finish());
                later.clone()
            });
            // What later steps fail with is theirs to explain.
            later.and(outcome.map_err(|error| error.at(origin)))
        });
        Bag::new(node, merged).stored()
    }
}

fn heap_bytes<T: Serialize>(value: &T) -> Result<usize> {
    if needs_drop::<T>() { Ok(HEAP_RATIO * serialized_size(value).map_err(unfit)?) } else { Ok(0) }
}

/// The totals of one task, and an estimate of their memory.
struct Totals<K, A> {
    table: HashMap<K, A, FixedState>,
    key_bytes: usize,
    total_bytes: usize,
    /// Items until `total_bytes` is measured again.
    countdown: usize,
}

impl<K: Stored + Hash, A: Stored> Totals<K, A> {
    fn new() -> Self {
        Self { table: HashMap::default(), key_bytes: 0, total_bytes: 0, countdown: 1 }
    }

    /// A measurement costs as much as the totals are large, so it comes that much more seldom.
    #[inline]
    fn remeasure(&mut self) -> Result<()> {
        self.countdown -= 1;
        if self.countdown == 0 {
            self.total_bytes = self.table.values().map(heap_bytes).sum::<Result<_>>()?;
            self.countdown = LEAST_PERIOD.max(self.table.len()).max(self.total_bytes / 1024);
        }
        Ok(())
    }

    #[inline(never)]
    fn send(&mut self, packer: &mut Packer) -> Result<()> {
        (self.key_bytes, self.total_bytes, self.countdown) = (0, 0, LEAST_PERIOD);
        self.table.drain().try_for_each(|(key, total)| packer.push(&key, &total))
    }
}
