//! Products, factorisations and Fourier transforms, as methods of arrays.

mod factoring;
mod fourier;
mod lstsq;
mod norm;
mod product;
mod qr;
mod solve;
mod svd;

pub use fourier::{Fft, FftNorm};
pub use lstsq::LeastSquares;
pub use norm::MatrixNorm;
pub(crate) use qr::triangle;
pub use svd::RandomizedSvd;
