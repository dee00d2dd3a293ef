//! The filters, the morphology and the labelling of `scipy.ndimage`, for arrays of any rank.

mod filter;
mod label;
mod morphology;
mod objects;
mod parameters;

pub use parameters::{FilterElement, Gaussian, PerAxis};
