//! The arrays that users hold. Their methods only build nodes.
//!
//! [`DynArray`] has the logic. [`LazyArray`] and [`Scalar`] are typed faces on it, generated with it
//! from the tables in these files. Building never fails: an error takes the place of the array,
//! passes through every later operation, and surfaces when the array is inspected or computed.

mod axes;
mod closure;
mod create;
mod data;
mod dynamic;
mod elementwise;
mod index;
mod math;
mod open;
mod operators;
mod promote;
mod reduce;
mod resident;
mod save;
mod table;
mod typed;
mod view;

pub use axes::{Axes, AxisId, ReduceAxes, keepdims};
pub use data::DynData;
pub use dynamic::DynArray;
pub use index::Index;
pub use open::OpenOptions;
pub use resident::{Scope, scope};
pub use save::Save;
pub use typed::{
    BitElement, FloatElement, IntegerElement, LazyArray, NumericElement, Operand, Scalar,
};
