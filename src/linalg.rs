//! Products, factorisations and Fourier transforms, as methods of arrays.

mod norm;
mod product;

pub use norm::MatrixNorm;
