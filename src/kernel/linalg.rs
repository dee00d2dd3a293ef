//! Block kernels on faer and rustfft. Each runs on one thread, and states its scratch.

pub(crate) mod fourier;
mod product;

pub(crate) mod dense;
mod field;
pub(crate) mod finite;
mod householder;
mod quad;
pub(crate) mod tsqr;
