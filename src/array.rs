//! The arrays that users hold. Their methods only build nodes.
//!
//! [`DynArray`] has the logic. [`LazyArray`] and [`Scalar`] are typed faces on it, generated with it
//! from the tables in these files. Building never fails: an error takes the place of the array,
//! passes through every later operation, and surfaces when the array is inspected or computed.

mod align;
mod ancillary;
mod assign;
mod axes;
mod blocks;
mod calendar;
mod closure;
mod coarsen;
mod complex;
mod concat;
mod coordinate;
mod create;
mod data;
mod dataset;
pub(crate) mod dynamic;
mod elementwise;
#[cfg(feature = "linalg")]
mod factor;
mod fields;
mod files;
mod group;
mod histogram;
mod html;
mod image;
mod index;
pub(crate) mod labels;
#[cfg(feature = "libhdf5")]
mod libhdf5;
mod line;
#[cfg(feature = "tables")]
mod long;
mod lookup;
mod mask;
mod math;
mod metadata;
mod missing;
mod open;
mod operators;
mod order;
mod packing;
mod pending;
#[cfg(feature = "pictures")]
mod plot;
pub(crate) mod primitive;
pub(crate) mod product;
mod promote;
mod reader;
mod reduce;
mod resident;
mod rolling;
#[cfg(feature = "linalg")]
mod samples;
mod save;
mod scan;
mod select;
mod shape;
mod statistic;
mod statistics;
mod subscript;
pub(crate) mod table;
mod take;
mod time;
pub(crate) mod typed;
mod view;

pub use axes::{Axes, AxisId, ReduceAxes, keepdims};
pub use blocks::{BlockInputs, Blocks};
pub use coarsen::{CoarsenedArray, Remainder};
pub use data::DynData;
pub use dataset::Dataset;
pub use dynamic::DynArray;
pub use fields::TimeField;
pub use group::{By, GroupedArray};
pub use histogram::{Bins, Histogram};
pub use image::{FilterElement, Gaussian, PerAxis};
pub use index::Index;
#[cfg(feature = "cli")]
pub(crate) use index::python_bounds;
#[cfg(feature = "libhdf5")]
pub use libhdf5::SaveHdf5;
pub use lookup::Side;
pub use metadata::Attribute;
pub use open::OpenOptions;
pub use order::Quantiles;
#[cfg(feature = "pictures")]
pub use plot::Plot;
pub use resident::{Scope, scope};
pub use rolling::RollingArray;
pub use save::Save;
pub use select::{Label, Select};
pub(crate) use statistic::Statistic;
pub use subscript::Key;
pub use typed::{
    BitElement, FloatElement, IntegerElement, LazyArray, NumericElement, Operand, Scalar,
};
