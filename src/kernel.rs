//! Loops over slices, each built for several instruction sets and chosen at run time.

pub(crate) mod block;
mod elementwise;
pub(crate) mod filter;
pub(crate) mod generator;
pub(crate) mod gradient;
pub(crate) mod groups;
pub(crate) mod indexing;
pub(crate) mod label;
#[cfg(feature = "linalg")]
pub(crate) mod linalg;
pub(crate) mod map_op;
pub(crate) mod order;
pub(crate) mod panel;
pub(crate) mod product;
pub(crate) mod program;
pub(crate) mod promotion;
pub(crate) mod reducer;
pub(crate) mod reduction;
pub(crate) mod rolling;
#[cfg(feature = "tables")]
pub(crate) mod rows;
pub(crate) mod scan;
pub(crate) mod shape;
pub(crate) mod strided;
pub(crate) mod user;

pub(crate) use crate::types::simd;
