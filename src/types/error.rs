//! One small, cloneable error that names the operation, the place and the cause.

mod wire;

use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A result whose error is ndtile's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a closure that may fail gives. `?` converts any error.
pub type CallResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A shape, axis or index does not fit the array.
    Shape,
    /// The operation is not defined for the dtype.
    DType,
    /// An argument or an element has no valid result, as when a sum overflows.
    Value,
    /// The operating system refused a read or a write.
    Io,
    /// A file is corrupt, or uses something that ndtile cannot read.
    Format,
    /// The work does not fit in the memory limit.
    Memory,
    /// The computation was cancelled.
    Cancelled,
    /// A closure panicked.
    Panic,
    /// A cluster could not be reached, or its workers could not follow the job.
    Cluster,
}

/// Why an array or a table could not be built or computed.
///
/// ```
/// use ndtile::prelude::*;
///
/// let sum = LazyArray::<f64>::ones([3, 4]) + LazyArray::<f64>::ones([5]);
/// let error = sum.compute().unwrap_err();
/// assert_eq!((error.kind(), error.operation()), (ndtile::ErrorKind::Shape, Some("add")));
/// assert_eq!(error.cause(), "shapes (3, 4) and (5,) do not broadcast");
/// # Ok::<(), ndtile::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    cause: String,
    blame: Option<Blame>,
    signal: Option<Signal>,
}

#[derive(Clone)]
enum Blame {
    Own(Origin),
    /// By another process.
    Told {
        operation: String,
        place: String,
    },
}

impl Blame {
    fn operation(&self) -> &str {
        match self {
            Self::Own(origin) => origin.operation,
            Self::Told { operation, .. } => operation,
        }
    }

    fn place(&self) -> String {
        match self {
            Self::Own(Origin { place, .. }) => format!("{}:{}", place.file(), place.line()),
            Self::Told { place, .. } => place.clone(),
        }
    }
}

/// What an error means that the engine acts on, and users never see.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Signal {
    Enough,
    Replan,
}

/// The call in the user's program that built an operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub(crate) operation: &'static str,
    pub(crate) place: &'static Location<'static>,
}

impl Origin {
    #[track_caller]
    pub(crate) fn here(operation: &'static str) -> Self {
        let place = Location::caller();
        Self { operation, place }
    }

    pub(crate) fn error(self, kind: ErrorKind, cause: impl fmt::Display) -> Error {
        Error::new(kind, cause).at(self)
    }
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Arc::new(Details { kind, cause: cause.to_string(), blame: None, signal: None }))
    }

    /// A failed system call on `subject`, usually a path.
    pub(crate) fn io(subject: impl fmt::Display, error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, format_args!("{subject}: {error}"))
    }

    /// A panic caught in `subject`.
    pub(crate) fn panicked(subject: impl fmt::Display, payload: &(dyn Any + Send)) -> Self {
        let message = (payload.downcast_ref::<&str>().copied())
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("no message");
        Self::new(ErrorKind::Panic, format!("{subject} panicked: {message}"))
    }

    /// Blames `origin`, unless an inner operation is blamed already.
    pub(crate) fn at(mut self, origin: Origin) -> Self {
        Arc::make_mut(&mut self.0).blame.get_or_insert(Blame::Own(origin));
        self
    }

    /// Adds to the message.
    pub(crate) fn noting(mut self, note: impl fmt::Display) -> Self {
        Arc::make_mut(&mut self.0).cause += &format!("; {note}");
        self
    }

    /// What a user's function failed with. One of our own errors passes through.
    pub(crate) fn of_user(error: Box<dyn std::error::Error + Send + Sync>) -> Self {
        error.downcast().map_or_else(|other| Self::new(ErrorKind::Value, other), |own| *own)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message, without the operation and the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// The name of the operation at fault, if one is.
    pub fn operation(&self) -> Option<&str> {
        self.0.blame.as_ref().map(Blame::operation)
    }

    /// Where the program called the operation at fault. An error from a cluster has that in its message only.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        if let Some(Blame::Own(origin)) = self.0.blame { Some(origin.place) } else { None }
    }
}

#[cfg(feature = "tables")]
impl Error {
    /// No more rows are wanted.
    pub(crate) fn enough() -> Self {
        Self::new(ErrorKind::Cancelled, "no more rows are wanted").signalling(Signal::Enough)
    }

    /// `subject` has learnt something that the plan did not know, so the computation starts again.
    pub(crate) fn replan(subject: impl fmt::Display) -> Self {
        let cause = format_args!("{subject}: its types or rows keep changing as it is read");
        Self::new(ErrorKind::Format, cause).signalling(Signal::Replan)
    }

    pub(crate) fn is_enough(&self) -> bool {
        self.0.signal == Some(Signal::Enough)
    }

    pub(crate) fn is_replan(&self) -> bool {
        self.0.signal == Some(Signal::Replan)
    }

    fn signalling(mut self, signal: Signal) -> Self {
        Arc::make_mut(&mut self.0).signal = Some(signal);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(blame) = &self.0.blame {
            write!(f, "{} at {}: ", blame.operation(), blame.place())?;
        }
        f.write_str(&self.0.cause)
    }
}

// `main` and `unwrap` print errors with `Debug`, so it too is for people.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
