//! The immutable, type-erased graph that lazy values point into.
//!
//! Constructors check their operands, so every node in a graph is valid. Promotion and broadcasting
//! happen above this layer.

mod block;
mod broadcast;
mod complex;
mod concat;
mod defer;
pub(crate) mod drawing;
mod map;
mod node;
mod reduce;
mod resident;
#[cfg(feature = "tables")]
pub(crate) mod rows;
mod view;
mod witness;

pub(crate) use defer::Expansion;
pub(crate) use node::{Node, NodeRef, Op, Shared};
pub(crate) use resident::{Lease, Reader, Resident};
