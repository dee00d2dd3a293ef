//! The handle on a bag, and its steps.

use std::fmt;
use std::sync::Arc;

use super::chain::{Boxed, Chain, Filter, FlatMap, Link, Map, MapPartitions, TryMap};
use crate::compute::{BagNode, BagOp, BagRef};
use crate::types::{CallResult, Coding, Origin, Result, Stored};

/// A lazy sequence of values in partitions, which computes to a `Vec<T>`.
///
/// `C` stands for the steps so far, which run as one loop. [`boxed`](Self::boxed) gives a plain `Bag<T>`.
///
/// ```
/// use ndtile::prelude::*;
///
/// let words = Bag::from_sequence(["to be", "or not", "to be"], 2)
///     .flat_map(|line| line.split(' ').map(String::from));
/// let commonest = words.frequencies().map(|(word, count)| (count, word)).top_k(1);
/// assert_eq!((words.count(), commonest).compute()?, (6, vec![(2, "to".to_owned())]));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[must_use = "bags are lazy and do nothing until computed"]
pub struct Bag<T, C = Boxed<T>> {
    built: Result<(BagRef, C)>,
    /// Present if the items are known to serialise.
    pub(super) coding: Option<Coding<Vec<T>>>,
    /// What an item holds besides itself, unless a closure made it.
    pub(super) owned_bytes: fn(&T) -> usize,
}

impl<T: 'static, C: Chain<Item = T>> Bag<T, C> {
    pub(super) fn new(node: Result<BagRef>, chain: C) -> Self {
        Self { built: node.map(|node| (node, chain)), coding: None, owned_bytes: |_| 0 }
    }

    /// Lets the results that are made of its items travel in a job.
    pub(super) fn stored(self) -> Self
    where
        T: Stored,
    {
        let owned_bytes = |item: &T| postcard::experimental::serialized_size(item).unwrap_or(0);
        Self { coding: Some(Coding::STORED), owned_bytes, ..self }
    }

    /// The node that follows this bag's, whose operation `make` builds from the chain.
    pub(super) fn then(&self, origin: Origin, make: impl FnOnce(C) -> BagOp) -> Result<BagRef> {
        let (node, chain) = self.parts()?;
        BagNode::new(origin, make(chain), Some(&node))
    }

    pub(super) fn parts(&self) -> Result<(BagRef, C)> {
        self.built.clone()
    }

    fn step<F, D: Chain>(
        &self,
        (origin, op): (Origin, BagOp),
        closure: F,
        wrap: fn(Arc<Link<C, F>>) -> D,
    ) -> Bag<D::Item, D> {
        let built = self.parts().and_then(|(node, before)| {
            let node = BagNode::new(origin, op, Some(&node))?;
            Ok((node, wrap(Arc::new(Link { before, closure, origin }))))
        });
        Bag { built, coding: None, owned_bytes: |_| 0 }
    }

    /// What `function` makes of each item.
    #[track_caller]
    pub fn map<U: 'static, F>(&self, function: F) -> Bag<U, Map<C, F>>
    where
        F: Fn(T) -> U + Send + Sync + 'static,
    {
        self.step((Origin::here("map"), BagOp::Step), function, Map)
    }

    /// A [`map`](Self::map) that may fail the computation. `?` converts any error.
    #[track_caller]
    pub fn try_map<U: 'static, F>(&self, function: F) -> Bag<U, TryMap<C, F>>
    where
        F: Fn(T) -> CallResult<U> + Send + Sync + 'static,
    {
        self.step((Origin::here("try_map"), BagOp::Step), function, TryMap)
    }

    /// The items that pass `test`.
    #[track_caller]
    pub fn filter<F>(&self, test: F) -> Bag<T, Filter<C, F>>
    where
        F: Fn(&T) -> bool + Send + Sync + 'static,
    {
        Bag {
            coding: self.coding,
            owned_bytes: self.owned_bytes,
            ..self.step((Origin::here("filter"), BagOp::Step), test, Filter)
        }
    }

    /// All that `function` makes of each item. An `Option` keeps or drops it.
    #[track_caller]
    pub fn flat_map<I: IntoIterator<Item: 'static>, F>(
        &self,
        function: F,
    ) -> Bag<I::Item, FlatMap<C, F>>
    where
        F: Fn(T) -> I + Send + Sync + 'static,
    {
        self.step((Origin::here("flat_map"), BagOp::Step), function, FlatMap)
    }

    /// All that `function` makes of each partition, which is held in memory and may be empty.
    #[track_caller]
    pub fn map_partitions<I: IntoIterator<Item: 'static>, F>(
        &self,
        function: F,
    ) -> Bag<I::Item, MapPartitions<C, F>>
    where
        F: Fn(Vec<T>) -> I + Send + Sync + 'static,
    {
        self.step((Origin::here("map_partitions"), BagOp::Hold), function, MapPartitions)
    }

    /// The same bag under a type that can be named: for a field, a loop or the arms of an `if`. Items
    /// cross to the next step in batches.
    #[track_caller]
    pub fn boxed(&self) -> Bag<T> {
        // A node of its own, so that boxes too count toward the limit on depth.
        let origin = Origin::here("boxed");
        let built = self.parts().and_then(|(node, chain)| {
            Ok((BagNode::new(origin, BagOp::Step, Some(&node))?, Boxed::new(chain)))
        });
        Bag { built, coding: self.coding, owned_bytes: self.owned_bytes }
    }
}

impl<T, C: Clone> Clone for Bag<T, C> {
    fn clone(&self) -> Self {
        Self { built: self.built.clone(), ..*self }
    }
}

impl<T, C> fmt::Debug for Bag<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.built {
            Ok(_) => write!(f, "Bag<{}>", std::any::type_name::<T>()),
            Err(error) => write!(f, "Bag(error: {error})"),
        }
    }
}
