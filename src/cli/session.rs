//! The one place where a program computes before its last expression is delivered.

use std::cell::Cell;

use super::failure::{Failure, Result, fail};
use super::value::Value;
use crate::array::DynArray;
use crate::compute::{Compute, Runtime};
use crate::types::Number;

pub(super) struct Session {
    pub(super) runtime: Runtime,
    /// Whether this is `--explain`, under which nothing runs.
    pub(super) explains: bool,
    /// Whether this is `--strict`, the default of `open`.
    pub(super) is_strict: bool,
    computed: Cell<bool>,
}

impl Session {
    pub(super) fn new(runtime: Runtime, explains: bool) -> Self {
        Self { runtime, explains, is_strict: false, computed: Cell::new(false) }
    }

    /// Whether anything was computed since this was last asked.
    pub(super) fn take_computed(&self) -> bool {
        self.computed.take()
    }

    pub(super) fn persist(&self, array: DynArray) -> Result<DynArray> {
        if self.explains {
            return Ok(array);
        }
        self.computed.set(true);
        Ok(array.persist_on(&self.runtime)?)
    }

    /// A plain number. An array of no axes, such as `x.argmax()`, is computed to give one.
    pub(super) fn number(&self, value: &Value) -> Result<Number> {
        match value {
            Value::Number(number) => Ok(*number),
            Value::Array(array) if array.lazy.ndim()? == 0 => {
                if self.explains {
                    return fail("the plan depends on this value, and --explain computes nothing");
                }
                self.computed.set(true);
                let data = array.lazy.compute_on(&self.runtime)?;
                data.get(&[]).ok_or_else(|| Failure::new("the result is not a scalar"))
            }
            other => other.mismatch("a number"),
        }
    }

    pub(super) fn integer<T: TryFrom<i128>>(&self, value: &Value) -> Result<T> {
        match value {
            Value::Number(_) | Value::Array(_) => match self.number(value)? {
                Number::Float(_) => fail("expected an integer, found a float"),
                whole => (whole.to_i128().try_into())
                    .or_else(|_| fail(format_args!("{whole} is out of range"))),
            },
            other => other.mismatch("an integer"),
        }
    }
}
