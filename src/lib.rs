//! Fused, parallel computation on arrays and tables larger than memory.
//!
//! Operations on a [`LazyArray`] build a graph and touch no data. [`Compute::compute`] runs the
//! graph in tiles, on every core and within a memory limit, with NumPy's values and dtypes.
//!
//! ```
//! use ndtile::prelude::*;
//!
//! let x = LazyArray::<f64>::random([1_000, 1_000], 42).rechunk([100, 100]);
//! let y = &x + x.t();
//! let mean: f64 = y.mean().compute()?;
//! let rows: ndarray::ArrayD<f64> = y.slice(s![..;2, 500..]).mean_axis(1).compute()?;
//! assert!((mean - 1.0).abs() < 0.01);
//! assert_eq!(rows.shape(), [500]);
//!
//! // Results that are computed together share one pass over their inputs.
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("anomaly.npy");
//! let runtime = Runtime::builder().threads(2).memory("64MiB").build()?;
//! let anomaly = &x - x.mean_axis(0);
//! let (_, spread) = (anomaly.save(&path), anomaly.std_axis(0, 0.0)).compute_on(&runtime)?;
//! assert_eq!(spread.shape(), [1_000]);
//! assert_eq!(DynArray::open(&path)?.dtype()?, DType::F64);
//! # Ok::<(), ndtile::Error>(())
//! ```
//!
//! | type | what it is | computes to |
//! |---|---|---|
//! | [`LazyArray<T>`] | an array of a known element type | [`ndarray::ArrayD<T>`] |
//! | [`Scalar<T>`] | one element, such as a mean | `T` |
//! | [`DynArray`] | an array whose dtype is known at run time | [`DynData`] |
//! | [`Dataset`] | the named arrays of one group | nothing: it is saved, or gives its arrays |
//! | `LazyFrame` | a table, with the feature `tables` | a `Table` of Arrow batches |
//! | `Bag<T>` | a sequence of any values, with the feature `bags` | `Vec<T>` |
//! | [`Delayed<T>`] | a call of a closure on other lazy values | `T` |
//! | [`Save`] | a pending write | `()` |
//!
//! Building never fails and never panics. A bad shape, axis or dtype becomes an [`Error`] that
//! names the call at fault and surfaces at `compute` or `shape`.

#![warn(missing_docs)]

mod array;
#[cfg(feature = "bags")]
mod bag;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cluster")]
pub mod cluster;
mod compute;
mod delayed;
mod diagnostics;
#[cfg(feature = "tables")]
mod frame;
mod graph;
mod io;
mod journal;
mod kernel;
#[cfg(feature = "linalg")]
mod linalg;
mod memory;
#[cfg(feature = "linalg")]
pub mod ml;
mod optimize;
mod picture;
mod plan;
pub mod prelude;
mod schedule;
mod stage;
mod store;
mod types;

#[cfg(feature = "libhdf5")]
pub use hdf5;
pub use ndarray;
#[cfg(feature = "tables")]
pub use {arrow_array, arrow_schema};

#[cfg(feature = "pictures")]
pub use array::Plot;
pub use array::Quantiles;
#[cfg(feature = "libhdf5")]
pub use array::SaveHdf5;
pub use array::{
    Attribute, Axes, AxisId, BitElement, Dataset, DynArray, DynData, FloatElement, Index,
    IntegerElement, Label, LazyArray, NumericElement, OpenOptions, Operand, ReduceAxes, Save,
    Scalar, Scope, Select, keepdims, scope,
};
pub use array::{
    Bins, By, CoarsenedArray, GroupedArray, Histogram, Remainder, RollingArray, TimeField,
};
pub use array::{BlockInputs, Blocks};
pub use array::{FilterElement, Gaussian, PerAxis};
pub use array::{Key, Side};
#[cfg(feature = "bags")]
pub use bag::{Bag, BagResult, Boxed, Chain, Row, SaveBag, Summand};
pub use compute::{Compute, Runtime, RuntimeBuilder};
pub use delayed::{AsCompleted, Call, Delayed, Eventual, as_completed, gather, waiting};
#[cfg(feature = "dashboard")]
pub use diagnostics::Dashboard;
#[cfg(feature = "pictures")]
pub use diagnostics::Recorder;
#[cfg(feature = "tables")]
pub use frame::*;
#[cfg(feature = "tables")]
pub use io::rows::csv::CsvOptions;
#[cfg(feature = "tables")]
pub use io::rows::write::{Compression, TableFormat};
#[cfg(feature = "tables")]
pub use io::rows::{TableInfo, list_tables};
pub use io::{ArrayInfo, Codec, list_arrays};
pub use kernel::order::quantile::Interpolation;
pub use kernel::user::Place;
#[cfg(feature = "linalg")]
pub use linalg::{Fft, FftNorm, LeastSquares, MatrixNorm, RandomizedSvd};
pub use picture::Visualization;
pub use schedule::Stats;
pub use types::{
    Boundary, CallResult, Complex, DType, Element, Error, ErrorKind, Number, Result, Stored,
};
