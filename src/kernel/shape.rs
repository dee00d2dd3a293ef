//! Kernels that put elements in other places. They move bytes, and so serve every dtype.

pub(crate) mod continuation;
pub(crate) mod diagonal;
mod placement;
pub(crate) mod reshape;
