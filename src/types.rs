//! The vocabulary of every layer: dtypes, boxes of indices, grids and errors.

#[cfg(feature = "tables")]
mod batch;
mod boundary;
mod chunks;
#[cfg(feature = "tables")]
mod column;
mod cuts;
mod dtype;
mod element;
mod error;
mod grid;
mod index_map;
mod links;
mod locks;
#[cfg(feature = "tables")]
pub(crate) mod pile;
mod region;
mod ruler;
mod scoped;
mod shape;
mod shortcuts;
pub(crate) mod simd;
mod size;
pub(crate) mod stored;
mod value;

pub use boundary::Boundary;
pub use dtype::DType;
pub use element::Element;
pub use error::{CallResult, Error, ErrorKind, Result};
pub use num_complex::Complex;
pub use stored::Stored;
pub use value::Number;

#[cfg(feature = "tables")]
pub(crate) use batch::{Batch, converted, plain};
pub(crate) use chunks::Chunks;
#[cfg(feature = "tables")]
pub(crate) use column::{
    TypeName, canonical, canonical_schema, check_distinct, common_type, field, position, positions,
};
pub(crate) use cuts::Cuts;
pub(crate) use element::with_element;
pub(crate) use error::Origin;
pub(crate) use grid::Grid;
pub(crate) use index_map::{IndexMap, Term};
pub(crate) use links::drop_links;
pub(crate) use locks::{lock, unpoisoned};
pub(crate) use region::Region;
pub(crate) use ruler::Ruler;
pub(crate) use scoped::with_local;
pub(crate) use shape::{
    AxisSet, Dims, MAX_ELEMENTS, MAX_RANK, Strides, Tuple, check_rank, check_shape,
    greatest_common_divisor, halve_longest, row_major_strides, volume,
};
pub(crate) use shortcuts::Shortcuts;
pub(crate) use size::{ByteSize, parse_size};
pub(crate) use stored::Coding;
pub(crate) use value::Value;
