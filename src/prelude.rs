//! What most programs need: `use ndtile::prelude::*;`.

#[doc(no_inline)]
pub use ndarray::{Axis, NewAxis, s};

#[doc(no_inline)]
pub use crate::array::{Dataset, DynArray, DynData, Index, LazyArray, Scalar, Select, keepdims};
#[doc(no_inline)]
#[cfg(feature = "bags")]
pub use crate::bag::Bag;
#[doc(no_inline)]
pub use crate::compute::{Compute, Runtime};
#[doc(no_inline)]
pub use crate::delayed::{Delayed, Eventual};
#[doc(no_inline)]
#[cfg(feature = "tables")]
pub use crate::frame::{
    Expr, Join, LazyFrame, SortBy, Table, coalesce, col, duration, len, lit, null, row_index, when,
};
#[doc(no_inline)]
pub use crate::io::Codec;
#[doc(no_inline)]
#[cfg(feature = "tables")]
pub use crate::io::rows::csv::CsvOptions;
#[doc(no_inline)]
pub use crate::types::{Complex, DType};
#[doc(no_inline)]
pub use crate::{Blocks, Boundary, Key, Side};
