//! The functions of one row.

use std::sync::Arc;

use arrow_schema::DataType;

use crate::kernel::map_op::{Binary, Compare, Unary};
use crate::types::Number;

/// A constant. It is weak: it takes the type of the column beside it.
#[derive(Clone, Debug)]
pub(crate) enum Literal {
    Null,
    Number(Number),
    Text(Arc<str>),
}

#[derive(Clone)]
pub(crate) enum Function {
    /// `Not` of booleans is logical.
    Unary(Unary),
    /// `And` and `Or` of booleans are three-valued.
    Binary(Binary),
    Compare(Compare),
    IsNull,
    /// The first argument that is not null.
    Coalesce,
    /// Never gives null.
    IsIn(Arc<[Literal]>),
    Cast(DataType),
}

impl Function {
    /// Whether it runs a user's code, which must not see rows that a later round takes back.
    pub(crate) fn is_closure(&self) -> bool {
        false
    }
}
