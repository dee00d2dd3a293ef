//! Starts futures, and waits for them.

use std::sync::Arc;

use super::Work;
use crate::compute::{Compute, Requests, Results, Runtime};
use crate::io::wait::waiting;
use crate::schedule::Outline;
use crate::schedule::calls::{Group, Label, Ready, Seat, Task, TaskRef, Urge, Value, once};
use crate::types::Result;

/// Futures that start when this is dropped.
pub(crate) struct Submission<'a> {
    runtime: &'a Runtime,
    group: Arc<Group>,
    label: Label,
    seat: Seat,
    ready: Ready,
    requests: Requests,
}

impl<'a> Submission<'a> {
    pub(crate) fn new(runtime: &'a Runtime, label: Label, tasks: usize) -> Self {
        let watch = runtime
            .new_context()
            .watch(|| vec![Outline { tasks, ..Outline::new(label.origin, "") }]);
        let seat = Seat { watch: watch.is_on().then(|| Arc::new(watch)), ..Seat::default() };
        let (ready, requests) = Default::default();
        Self { runtime, group: runtime.futures(), label, seat, ready, requests }
    }

    /// Runs `function` once the futures among `arguments` have ended. Its task computes the others.
    pub(crate) fn push<A: Compute + Send + 'static>(
        &mut self,
        arguments: A,
        function: impl FnOnce(A::Output) -> Result<Value> + Send + 'static,
    ) -> TaskRef {
        let requested = self.runtime.as_current(|| arguments.request(&mut self.requests));
        let (mut inputs, mut are_all_futures) = (Vec::new(), true);
        self.requests.drain_backwards(|work| match work {
            Work::Future(task) => inputs.push(task),
            _ => are_all_futures = false,
        });
        let job = once(self.label, move |values| {
            requested?;
            let given = match are_all_futures {
                true => arguments.take_output(&mut Results::of(values)?),
                false => arguments.compute(),
            };
            drop(arguments);
            function(given?)
        });
        Task::new(&self.group, job, self.seat.clone(), inputs.iter().rev(), &mut self.ready)
    }
}

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        self.group.submit(std::mem::take(&mut self.ready));
    }
}

/// Makes up for this thread, if it runs a task, while it waits for `futures`.
pub(super) fn urge<'a>(futures: impl IntoIterator<Item = &'a Task>) -> Vec<Urge> {
    match Runtime::is_in_task() || Group::is_in_call() {
        true => Urge::all(futures, Runtime::is_nested()),
        false => Vec::new(),
    }
}

/// Runs `wait`, which blocks until some of `futures` end.
pub(crate) fn blocking_on<'a, R>(
    futures: impl IntoIterator<Item = &'a Task>,
    wait: impl FnOnce() -> R,
) -> R {
    let _urges = urge(futures);
    waiting(|_| wait())
}
