//! The handle on a delayed call.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::call::{Call, erased};
use super::closure::Closure;
use crate::compute::{Compute, Function, Reach, Requests, Results, Work, unshared};
use crate::schedule::calls::{Label, Value};
use crate::types::stored::{pack, unpack};
use crate::types::{CallResult, Coding, Result, Stored};

/// A lazy call of a closure on other lazy values, which computes to a `T`.
///
/// In one computation it runs once, however many use it, and its value is freed after its last use.
/// The last user gets the value itself and the others a clone, so put a large value that many use in
/// an [`Arc`].
///
/// ```
/// use ndtile::prelude::*;
///
/// let limit = Delayed::call("parse", (), |()| Ok("7".parse::<i64>()?));
/// let total = LazyArray::<i64>::arange(0, 5, 1).sum();
/// let excess = Delayed::call("excess", (total, limit.clone()), |(total, limit)| Ok(total - limit));
/// assert_eq!((excess, limit).compute()?, (3, 7));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[must_use = "calls are lazy and do nothing until computed"]
pub struct Delayed<T>(Arc<dyn Function>, PhantomData<fn() -> T>);

impl<T: Clone + Send + Sync + 'static> Delayed<T> {
    /// Calls `function` on what `arguments` compute to: `()`, any lazy value, or tuples and vectors
    /// of them. Its error or panic fails the computation, with the name and line of this call.
    #[track_caller]
    pub fn call<A: Compute + Send + Sync + 'static>(
        name: impl Into<Call>,
        arguments: A,
        function: impl Fn(A::Output) -> CallResult<T> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name.into().label(), arguments, move |given| erased(function(given)))
    }

    /// A value that is known already.
    #[track_caller]
    pub fn value(value: T) -> Self {
        let value: Value = Arc::new(value);
        Self::new(Call::from("value").label(), (), move |()| Ok(Arc::clone(&value)))
            .reaching(Reach::Everywhere)
    }

    /// A [`call`](Self::call) with this as its only argument.
    #[track_caller]
    pub fn then<U: Clone + Send + Sync + 'static>(
        &self,
        name: impl Into<Call>,
        function: impl Fn(T) -> CallResult<U> + Send + Sync + 'static,
    ) -> Delayed<U> {
        Delayed::call(name, self.clone(), function)
    }

    /// A call without arguments that the library makes for the user's line `origin`.
    #[cfg(feature = "linalg")]
    pub(crate) fn blaming(
        origin: crate::types::Origin,
        effort: crate::schedule::calls::Effort,
        function: impl Fn() -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Label { origin, effort }, (), move |()| Ok(Arc::new(function()?)))
    }

    /// Lets the value travel between the processes of a cluster, so that a worker can run this call,
    /// with the unmarked ones that only it uses. It marks the handle's clones too, and changes
    /// nothing on one machine.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let square = |n: u64| Delayed::call("square", (), move |()| Ok(n * n)).portable();
    /// assert_eq!(Vec::from_iter((1..4).map(square)).compute()?, [1, 4, 9]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    pub fn portable(self) -> Self
    where
        T: Stored,
    {
        self.reaching(Reach::Portable(&Coding {
            pack: |value: &Value, bytes| {
                pack::<T>(value.downcast_ref().expect("a call gives its own type"), bytes)
            },
            unpack: |bytes| Ok(Arc::new(unpack::<T>(bytes)?)),
        }))
    }

    /// The first mark stands.
    pub(super) fn reaching(self, reach: Reach) -> Self {
        self.0.reach().get_or_init(|| reach);
        self
    }

    /// `function` must give a `T`.
    pub(super) fn new<A: Compute + Send + Sync + 'static>(
        label: Label,
        arguments: A,
        function: impl Fn(A::Output) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Closure::new(label, arguments, function)), PhantomData)
    }

    pub(super) fn into_work(self) -> Work {
        Work::Call(self.0)
    }
}

impl<T: Clone + Send + Sync + 'static> Compute for Delayed<T> {
    type Output = T;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        requests.push_work(self.clone().into_work());
        Ok(())
    }

    fn take_output(&self, results: &mut Results) -> Result<T> {
        unshared(results.take_value()?)
    }
}

impl<T> Clone for Delayed<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), PhantomData)
    }
}

impl<T> fmt::Debug for Delayed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.0.label().origin;
        write!(
            f,
            "Delayed({} at {}:{})",
            origin.operation,
            origin.place.file(),
            origin.place.line()
        )
    }
}
