//! The integration tests, in one binary because each binary costs a link.

#[cfg(feature = "bags")]
mod bags;
mod blocks;
#[cfg(feature = "cli")]
mod cli;
mod complex;
mod delayed;
mod elementwise;
mod errors;
#[cfg(all(feature = "linalg", feature = "zarr"))]
mod factorisations;
mod faults;
mod fixtures;
#[cfg(feature = "linalg")]
mod fourier;
#[cfg(all(feature = "default", target_os = "linux"))]
mod fuzz;
mod groups;
mod images;
#[cfg(feature = "zarr")]
mod indexing;
mod labelled_files;
mod labels;
mod layers;
#[cfg(all(feature = "linalg", feature = "zarr"))]
mod ml;
mod numpy;
mod oracle;
mod order;
#[cfg(feature = "pictures")]
mod pictures;
mod plans;
#[cfg(all(feature = "linalg", feature = "zarr"))]
mod products;
mod ranges;
#[cfg(feature = "zarr")]
mod reads;
mod reductions;
#[cfg(all(feature = "cluster", feature = "zarr"))]
mod rehearsals;
#[cfg(all(feature = "cluster", feature = "bags"))]
mod rehearsed_calls;
mod runtime;
//TMP
mod s3;
#[cfg(feature = "zarr")]
mod shapes;
mod sources;
#[cfg(feature = "tables")]
mod tables;
#[cfg(feature = "tiff")]
mod tiffs;
mod typed;
mod views;
