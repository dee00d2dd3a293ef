//! Block kernels on faer and rustfft. Each runs on one thread, and states its scratch.

mod product;
