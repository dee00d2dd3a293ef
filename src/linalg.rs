//! Products, factorisations and Fourier transforms, as methods of arrays.

mod norm;
mod product;

pub use norm::MatrixNorm;

mod factoring;
mod lstsq;
mod qr;
mod solve;
mod svd;

pub use lstsq::LeastSquares;
pub use svd::RandomizedSvd;
