//! Products, factorisations and Fourier transforms, as methods of arrays.

mod fourier;
mod norm;
mod product;

pub use fourier::{Fft, FftNorm};
pub use norm::MatrixNorm;

mod factoring;
mod lstsq;
mod qr;
mod solve;
mod svd;

pub use lstsq::LeastSquares;
pub(crate) use qr::triangle;
pub use svd::RandomizedSvd;
