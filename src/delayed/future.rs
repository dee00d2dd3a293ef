//! Calls that start at once, and the handles on their results.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Poll, Wake, Waker};

use super::call::{Call, erased};
use crate::compute::{
    Compute, Requests, Results, Runtime, Submission, Work, blocking_on, unshared,
};
use crate::schedule::calls::TaskRef;
use crate::types::{CallResult, ErrorKind, Origin, Result};

/// The result of a call that was [submitted](Runtime::submit): a future.
///
/// It can be waited for, awaited under any executor, or passed to other calls. The value is kept
/// while a handle is, and each user gets a clone. Dropping the handles does not cancel the call.
///
/// ```
/// use ndtile::prelude::*;
///
/// let runtime = Runtime::current()?;
/// let squares = runtime.map("square", 1..=3, |n: u64| Ok(n * n));
/// let total = runtime.submit("total", squares, |squares| Ok(squares.iter().sum::<u64>()));
/// assert_eq!(total.wait()?, 14);
/// # Ok::<(), ndtile::Error>(())
/// ```
pub struct Eventual<T> {
    task: TaskRef,
    origin: Origin,
    value: PhantomData<fn() -> T>,
}

impl Runtime {
    /// Starts `function` on what `arguments` compute to: `()`, futures, any lazy value, or tuples and
    /// vectors of them. If one of them fails, so does this, with the same error.
    #[track_caller]
    pub fn submit<A: Compute + Send + 'static, T: Clone + Send + Sync + 'static>(
        &self,
        name: impl Into<Call>,
        arguments: A,
        function: impl FnOnce(A::Output) -> CallResult<T> + Send + 'static,
    ) -> Eventual<T> {
        let label = name.into().label();
        let task = Submission::new(self, label, 1).push(arguments, |given| erased(function(given)));
        Eventual { task, origin: label.origin, value: PhantomData }
    }

    /// Starts `function` on each of `values`.
    #[track_caller]
    pub fn map<V: Send + 'static, T: Clone + Send + Sync + 'static>(
        &self,
        name: impl Into<Call>,
        values: impl IntoIterator<Item = V>,
        function: impl Fn(V) -> CallResult<T> + Send + Sync + 'static,
    ) -> Vec<Eventual<T>> {
        let calls = values.into_iter().map(|value| ((), value));
        self.submit_each(name.into(), calls, move |(), value| function(value))
    }

    /// [`submit`](Self::submit) for each of `arguments`, such as the futures of an earlier `map`.
    #[track_caller]
    pub fn map_futures<A: Compute + Send + 'static, T: Clone + Send + Sync + 'static>(
        &self,
        name: impl Into<Call>,
        arguments: impl IntoIterator<Item = A>,
        function: impl Fn(A::Output) -> CallResult<T> + Send + Sync + 'static,
    ) -> Vec<Eventual<T>> {
        let calls = arguments.into_iter().map(|arguments| (arguments, ()));
        self.submit_each(name.into(), calls, move |given, ()| function(given))
    }

    #[track_caller]
    fn submit_each<A: Compute + Send + 'static, V: Send + 'static, T: Send + Sync + 'static>(
        &self,
        name: Call,
        calls: impl Iterator<Item = (A, V)>,
        function: impl Fn(A::Output, V) -> CallResult<T> + Send + Sync + 'static,
    ) -> Vec<Eventual<T>> {
        let (label, function) = (name.label(), Arc::new(function));
        let calls = Vec::from_iter(calls);
        let mut submission = Submission::new(self, label, calls.len());
        let futures = calls.into_iter().map(|(arguments, value)| {
            let function = Arc::clone(&function);
            let task = submission.push(arguments, move |it| erased(function(it, value)));
            Eventual { task, origin: label.origin, value: PhantomData }
        });
        futures.collect()
    }
}

impl<T: Clone + Send + Sync + 'static> Eventual<T> {
    /// Blocks until the call has ended. A closure may do so too: another thread takes its place.
    pub fn wait(&self) -> Result<T> {
        loop {
            if let Some(outcome) = self.task.outcome() {
                return unshared(outcome?);
            }
            as_completed([self]).next_position();
        }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.task.outcome().is_some()
    }

    /// Ends the call, and all that depend on it, with [`ErrorKind::Cancelled`], unless it has ended.
    /// A closure that is running is not interrupted, but its value is dropped.
    pub fn cancel(&self) {
        self.task.fail(&self.origin.error(ErrorKind::Cancelled, "the call was cancelled"));
    }
}

/// Waits for the values of `futures`, in order, or for the error of the first in that order to fail.
pub fn gather<'a, T: Clone + Send + Sync + 'static>(
    futures: impl IntoIterator<Item = &'a Eventual<T>>,
) -> Result<Vec<T>> {
    futures.into_iter().map(Eventual::wait).collect()
}

/// Gives the position and the outcome of each of `futures` as it ends.
pub fn as_completed<T>(futures: impl IntoIterator<Item: Into<Eventual<T>>>) -> AsCompleted<T> {
    let (sender, ended) = channel();
    let mut completed = AsCompleted { futures: Vec::new(), left: 0, first: 0, sender, ended };
    futures.into_iter().for_each(|future| completed.push(future.into()));
    completed
}

/// The iterator of [`as_completed`]. It lets go of each future as it gives its outcome.
pub struct AsCompleted<T> {
    futures: Vec<Option<Eventual<T>>>,
    left: usize,
    /// All before this position have been given.
    first: usize,
    sender: Sender<usize>,
    ended: Receiver<usize>,
}

struct Notice(Sender<usize>, usize);

impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        // Nobody listens once the iterator is dropped.
        _ = self.0.send(self.1);
    }
}

impl<T> AsCompleted<T> {
    /// Adds a future, whose position follows those of the others.
    pub fn push(&mut self, future: Eventual<T>) {
        let waker = Waker::from(Arc::new(Notice(self.sender.clone(), self.futures.len())));
        if future.task.poll(&waker).is_some() {
            waker.wake();
        }
        self.futures.push(Some(future));
        self.left += 1;
    }

    fn next_position(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        self.first += self.futures[self.first..].iter().take_while(|it| it.is_none()).count();
        // Any one that ends will do, so it is enough that the first makes progress.
        let first = self.futures[self.first].iter().map(|future| &*future.task);
        self.ended.try_recv().or_else(|_| blocking_on(first, || self.ended.recv())).ok()
    }
}

impl<T: Clone + Send + Sync + 'static> Iterator for AsCompleted<T> {
    type Item = (usize, Result<T>);

    fn next(&mut self) -> Option<Self::Item> {
        let position = self.next_position()?;
        let outcome = self.futures[position].take()?.task.outcome()?;
        Some((position, outcome.and_then(unshared)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T: Clone + Send + Sync + 'static> Future for Eventual<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let outcome = self.task.poll(context.waker());
        outcome.map_or(Poll::Pending, |outcome| Poll::Ready(outcome.and_then(unshared)))
    }
}

impl<T: Clone + Send + Sync + 'static> Compute for Eventual<T> {
    type Output = T;

    fn request(&self, requests: &mut Requests) -> Result<()> {
        requests.push_work(Work::Future(Arc::clone(&self.task)));
        Ok(())
    }

    fn take_output(&self, results: &mut Results) -> Result<T> {
        unshared(results.take_value()?)
    }
}

impl<T> Clone for Eventual<T> {
    fn clone(&self) -> Self {
        Self { task: Arc::clone(&self.task), ..*self }
    }
}

impl<T> From<&Eventual<T>> for Eventual<T> {
    fn from(future: &Self) -> Self {
        future.clone()
    }
}

impl<T> fmt::Debug for Eventual<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Origin { operation, place } = self.origin;
        let state = match self.task.outcome() {
            None => "pending",
            Some(Ok(_)) => "done",
            Some(Err(_)) => "failed",
        };
        write!(f, "Eventual({operation} at {}:{}, {state})", place.file(), place.line())
    }
}
