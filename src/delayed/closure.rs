//! The node of a delayed call: a closure and its arguments, in one allocation.

use std::cell::RefCell;
use std::sync::OnceLock;

use crate::compute::{Compute, Function, Reach, Requests, Results};
use crate::schedule::calls::{Job, Label, Value, Values};
use crate::types::{Result, with_local};

/// Nested drops that fit on any stack, even where each passes through an array and a table.
const DEEPEST_DROP: usize = 32;

pub(super) struct Closure<A: Send + 'static, F: Send + 'static> {
    label: Label,
    reach: OnceLock<Reach>,
    /// Absent only while it is dropped.
    held: Option<(A, F)>,
}

impl<A: Send, F: Send> Closure<A, F> {
    pub(super) fn new(label: Label, arguments: A, function: F) -> Self {
        Self { label, reach: OnceLock::new(), held: Some((arguments, function)) }
    }

    fn held(&self) -> &(A, F) {
        self.held.as_ref().expect("it is not being dropped")
    }
}

impl<A, F> Job for Closure<A, F>
where
    A: Compute + Send + Sync,
    F: Fn(A::Output) -> Result<Value> + Send + Sync,
{
    fn label(&self) -> Label {
        self.label
    }

    fn run(&self, inputs: Values) -> Result<Value> {
        let (arguments, function) = self.held();
        let given = arguments.take_output(&mut Results::of(inputs)?)?;
        function(given)
    }
}

impl<A, F> Function for Closure<A, F>
where
    A: Compute + Send + Sync,
    F: Fn(A::Output) -> Result<Value> + Send + Sync,
{
    fn request_arguments(&self, requests: &mut Requests) -> Result<()> {
        self.held().0.request(requests)
    }

    fn reach(&self) -> &OnceLock<Reach> {
        &self.reach
    }
}

thread_local! {
    static DEPTH: RefCell<usize> = const { RefCell::new(0) };
    /// What was too deep to drop, and is left to the outermost drop.
    static POSTPONED: RefCell<Vec<Box<dyn Send>>> = const { RefCell::new(Vec::new()) };
}

// The derived drop would recurse once for each link of a long chain. The links may be anywhere in
// the arguments or the closure, so they cannot be unhooked as those of other nodes are.
impl<A: Send, F: Send> Drop for Closure<A, F> {
    fn drop(&mut self) {
        let depth = DEPTH.with_borrow(|depth| *depth);
        with_local(&DEPTH, depth + 1, || {
            if depth >= DEEPEST_DROP {
                _ = POSTPONED.try_with(|list| list.borrow_mut().push(Box::new(self.held.take())));
            }
            self.held = None;
            while depth == 0
                && let Ok(Some(postponed)) = POSTPONED.try_with(|list| list.borrow_mut().pop())
            {
                drop(postponed);
            }
        });
    }
}
