//! Arrays in files: what the engine asks of a format, and one folder a format.

mod sink;
mod source;

pub(crate) use sink::{Sink, Target, TargetInfo};
pub(crate) use source::{Access, Loaded, Source, SourceInfo};
