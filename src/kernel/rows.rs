//! Loops over Arrow columns.

pub(crate) mod aggregate;
pub(crate) mod evaluator;
pub(crate) mod function;
pub(crate) mod interval;
pub(crate) mod keys;
pub(crate) mod layout;
pub(crate) mod order;
pub(crate) mod pack;
pub(crate) mod scatter;
pub(crate) mod sweep;
pub(crate) mod term;
pub(crate) mod window;
