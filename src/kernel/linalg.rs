//! Block kernels on faer and rustfft. Each states its scratch, and only [`dense`] uses more than one thread.

pub(crate) mod clusters;
pub(crate) mod dense;
pub(crate) mod draw;
mod field;
pub(crate) mod finite;
pub(crate) mod fourier;
mod householder;
pub(crate) mod logistic;
pub(crate) mod nearest;
mod product;
mod quad;
pub(crate) mod samples;
pub(crate) mod seeding;
pub(crate) mod tsqr;
