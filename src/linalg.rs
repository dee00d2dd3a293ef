//! Products, factorisations and Fourier transforms, as methods of arrays.
