//! The steps of a bag, each of which wraps the ones before it.

use std::sync::Arc;

use super::pass::{Part, call};
use crate::types::{CallResult, Error, Origin, Result};

/// Items that cross a virtual call at once: enough to hide its cost, and few enough for the cache.
const BATCH_ITEMS: usize = 256;

/// The fused steps of a [`Bag`](super::Bag). Write `Bag<T, impl Chain<Item = T>>` to take any bag of `T`.
pub trait Chain: Clone + Send + Sync + 'static {
    /// What the last step gives.
    type Item: 'static;

    /// Gives the items of a partition in order. An error of `emit` is passed on as it is.
    #[doc(hidden)]
    fn feed(&self, part: &Part, emit: impl FnMut(Self::Item) -> Result<()>) -> Result<()>;
}

/// Takes all the items out of a batch.
type EmitBatch<'a, T> = &'a mut dyn FnMut(&mut Vec<T>) -> Result<()>;
type Feed<T> = dyn Fn(&Part, EmitBatch<T>) -> Result<()> + Send + Sync;

/// A chain whose steps are not in its type. See [`Bag::boxed`](super::Bag::boxed).
pub struct Boxed<T>(Arc<Feed<T>>);

impl<T: 'static> Boxed<T> {
    pub(super) fn new(chain: impl Chain<Item = T>) -> Self {
        Self::of(move |part, emit| {
            let mut batch = Batcher::new(emit);
            chain.feed(part, |item| batch.push(item))?;
            batch.finish()
        })
    }

    pub(super) fn of(
        feed: impl Fn(&Part, EmitBatch<T>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(feed))
    }
}

impl<T> Clone for Boxed<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: 'static> Chain for Boxed<T> {
    type Item = T;

    fn feed(&self, part: &Part, mut emit: impl FnMut(T) -> Result<()>) -> Result<()> {
        (self.0)(part, &mut |batch| {
            part.task.control.check()?;
            batch.drain(..).try_for_each(&mut emit)
        })
    }
}

pub(super) struct Batcher<'a, T> {
    items: Vec<T>,
    emit: EmitBatch<'a, T>,
}

impl<'a, T> Batcher<'a, T> {
    pub(super) fn new(emit: EmitBatch<'a, T>) -> Self {
        Self { items: Vec::new(), emit }
    }

    #[inline]
    pub(super) fn push(&mut self, item: T) -> Result<()> {
        self.items.push(item);
        if self.items.len() < BATCH_ITEMS { Ok(()) } else { (self.emit)(&mut self.items) }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        (self.emit)(&mut self.items)
    }
}

/// A user's closure after a chain.
pub(super) struct Link<C, F> {
    pub(super) before: C,
    pub(super) closure: F,
    pub(super) origin: Origin,
}

macro_rules! steps {
    ($($name:ident)*) => {$(
        /// The chain that the method of this name gives.
        pub struct $name<C, F>(pub(super) Arc<Link<C, F>>);

        impl<C, F> Clone for $name<C, F> {
            fn clone(&self) -> Self {
                Self(Arc::clone(&self.0))
            }
        }
    )*};
}

steps!(Map TryMap Filter FlatMap MapPartitions);

impl<C: Chain, U: 'static, F> Chain for Map<C, F>
where
    F: Fn(C::Item) -> U + Send + Sync + 'static,
{
    type Item = U;

    #[inline(always)]
    fn feed(&self, part: &Part, mut emit: impl FnMut(U) -> Result<()>) -> Result<()> {
        let Link { before, closure, origin } = &*self.0;
        before.feed(part, move |item| emit(call(origin, || closure(item))))
    }
}

impl<C: Chain, U: 'static, F> Chain for TryMap<C, F>
where
    F: Fn(C::Item) -> CallResult<U> + Send + Sync + 'static,
{
    type Item = U;

    #[inline(always)]
    fn feed(&self, part: &Part, mut emit: impl FnMut(U) -> Result<()>) -> Result<()> {
        let Link { before, closure, origin } = &*self.0;
        before.feed(part, move |item| match call(origin, || closure(item)) {
            Ok(item) => emit(item),
            Err(error) => Err(failure(error, origin)),
        })
    }
}

#[cold]
fn failure(error: Box<dyn std::error::Error + Send + Sync>, origin: &Origin) -> Error {
    crate::delayed::failure(&*error).at(*origin)
}

impl<C: Chain, F> Chain for Filter<C, F>
where
    F: Fn(&C::Item) -> bool + Send + Sync + 'static,
{
    type Item = C::Item;

    #[inline(always)]
    fn feed(&self, part: &Part, mut emit: impl FnMut(C::Item) -> Result<()>) -> Result<()> {
        let Link { before, closure, origin } = &*self.0;
        before.feed(
            part,
            move |item| if call(origin, || closure(&item)) { emit(item) } else { Ok(()) },
        )
    }
}

impl<C: Chain, I: IntoIterator<Item: 'static>, F> Chain for FlatMap<C, F>
where
    F: Fn(C::Item) -> I + Send + Sync + 'static,
{
    type Item = I::Item;

    #[inline(always)]
    fn feed(&self, part: &Part, mut emit: impl FnMut(I::Item) -> Result<()>) -> Result<()> {
        let Link { before, closure, origin } = &*self.0;
        before.feed(part, move |item| spread(part, origin, || closure(item), &mut emit))
    }
}

impl<C: Chain, I: IntoIterator<Item: 'static>, F> Chain for MapPartitions<C, F>
where
    F: Fn(Vec<C::Item>) -> I + Send + Sync + 'static,
{
    type Item = I::Item;

    fn feed(&self, part: &Part, mut emit: impl FnMut(I::Item) -> Result<()>) -> Result<()> {
        let (Link { before, closure, origin }, mut items) = (&*self.0, Vec::new());
        before.feed(part, |item| {
            items.push(item);
            Ok(())
        })?;
        spread(part, origin, || closure(items), &mut emit)
    }
}

/// Gives the items of a user's iterator, which may be endless.
#[inline(always)]
fn spread<I: IntoIterator>(
    part: &Part,
    origin: &Origin,
    make: impl FnOnce() -> I,
    emit: &mut impl FnMut(I::Item) -> Result<()>,
) -> Result<()> {
    let mut items = call(origin, || make().into_iter());
    loop {
        for _ in 0..BATCH_ITEMS {
            let Some(item) = call(origin, || items.next()) else { return Ok(()) };
            emit(item)?;
        }
        part.task.control.check()?;
    }
}
