//! What delayed calls and futures have in common: a name, a source line, and how a closure fails.

use std::sync::Arc;

use crate::schedule::calls::{Effort, Label, Value};
use crate::types::{CallResult, Error, ErrorKind, Origin, Result};

/// The name of a call, for errors and pictures, and how it is run. A plain `"name"` converts to one
/// that computes, and [`waiting`] makes the other kind.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub(super) name: &'static str,
    pub(super) effort: Effort,
}

/// Names a call that mostly sleeps or waits for I/O. It holds none of the runtime's threads, and up
/// to 64 such calls run at once.
pub fn waiting(name: &'static str) -> Call {
    Call { name, effort: Effort::Waits }
}

impl From<&'static str> for Call {
    fn from(name: &'static str) -> Self {
        Self { name, effort: Effort::Computes }
    }
}

impl Call {
    #[track_caller]
    pub(super) fn label(self) -> Label {
        Label { origin: Origin::here(self.name), effort: self.effort }
    }
}

pub(super) fn erased<T: Send + Sync + 'static>(outcome: CallResult<T>) -> Result<Value> {
    match outcome {
        Ok(value) => Ok(Arc::new(value)),
        Err(error) => Err(failure(&*error)),
    }
}

/// An error that blames no operation yet, with the messages of all its sources.
pub(crate) fn failure(error: &(dyn std::error::Error + 'static)) -> Error {
    let kind = match error.downcast_ref::<Error>() {
        Some(own) => own.kind(),
        None if error.is::<std::io::Error>() => ErrorKind::Io,
        None => ErrorKind::Value,
    };
    let chain = std::iter::successors(Some(error), |error| error.source());
    Error::new(kind, Vec::from_iter(chain.map(ToString::to_string)).join(": "))
}
