//! Intermediate results. Each is written once by one stage, and freed with its last reader.

#[cfg(feature = "tables")]
mod exchange;
mod narrow;
mod pieces;
mod shelf;
mod spill;
mod whole;

use std::sync::Arc;

#[cfg(feature = "tables")]
pub(crate) use exchange::{Exchange, Extent, Scatterer};
pub(crate) use pieces::Pieces;
pub(crate) use shelf::Shelf;
#[cfg(feature = "tables")]
pub(crate) use spill::Allowed;
pub(crate) use spill::Spill;
pub(crate) use whole::Whole;

/// An array that one stage writes and later ones read.
#[derive(Clone)]
pub(crate) enum Intermediate {
    Whole(Arc<Whole>),
    Pieces(Arc<Pieces>),
}
