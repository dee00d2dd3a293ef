//! Drawings of things that the layers above describe in plain terms: graphs, arrays and results.
//!
//! Every name that comes from a user or a file passes through [`text`], and so stays text.

mod diagram;
mod dot;
mod fold;
pub(crate) mod html;
#[cfg(feature = "pictures")]
pub(crate) mod plot;
#[cfg(feature = "pictures")]
mod svg;
pub(crate) mod text;
mod visualization;

pub use visualization::Visualization;

pub(crate) use diagram::{Card, Diagram, Role};
#[cfg(feature = "pictures")]
pub(crate) use svg::svg;
