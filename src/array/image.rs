//! The filters and the labelling of `scipy.ndimage`, for arrays of any rank.

mod filter;
mod label;
mod parameters;

pub use parameters::{FilterElement, Gaussian, PerAxis};
