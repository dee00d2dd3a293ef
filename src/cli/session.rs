//! The one place where a program computes before its last expression is delivered.

use std::cell::Cell;
use std::path::PathBuf;

use super::failure::{Failure, Result, fail};
use super::output::Writing;
use super::table::{Kind, cells};
use super::value::Value;
use super::{interrupt, number, write_stdout};
use crate::array::DynArray;
use crate::compute::{Compute, Runtime};
use crate::frame::{LazyFrame, Table};
use crate::types::Number;

pub(super) struct Session {
    pub(super) runtime: Runtime,
    /// Whether this is `--explain` or `--visualize`, under which nothing runs.
    pub(super) explains: bool,
    prints_plans: bool,
    picture: Option<PathBuf>,
    /// Whether this is `--strict`, the default of `open`.
    pub(super) is_strict: bool,
    pub(super) writing: Writing,
    computed: Cell<bool>,
    has_written: Cell<bool>,
}

impl Session {
    pub(super) fn new(runtime: Runtime, explains: bool) -> Self {
        let (computed, has_written) = Default::default();
        Self {
            runtime,
            explains,
            prints_plans: explains,
            picture: None,
            is_strict: false,
            writing: Writing::default(),
            computed,
            has_written,
        }
    }

    /// Draws plans to `path` instead of running them.
    pub(super) fn visualize_to(&mut self, path: PathBuf) {
        (self.explains, self.picture) = (true, Some(path));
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

    pub(super) fn persist_table(&self, table: LazyFrame) -> Result<LazyFrame> {
        if self.explains {
            return Ok(table);
        }
        self.computed.set(true);
        Ok(table.persist_on(&self.runtime)?)
    }

    /// Runs a write that the program asks for, and gives Python's `None`.
    pub(super) fn write(&self, save: impl Compute<Output = ()>) -> Result<Value> {
        self.has_written.set(true);
        match self.explains {
            true => write_stdout(&self.describe(&save)?)?,
            false => interrupt::while_writing(|| self.compute(&save))?,
        }
        Ok(Value::None)
    }

    /// Draws the plan if that is asked for, and gives what to print of it.
    pub(super) fn describe(&self, lazy: &impl Compute) -> Result<String> {
        if let Some(path) = &self.picture {
            let graphs = lazy.visualize_on(&self.runtime)?;
            interrupt::while_writing(|| Ok(graphs.save(path)?))?;
        }
        Ok(match self.prints_plans {
            true => lazy.explain_on(&self.runtime)?.trim_end().to_owned() + "\n",
            false => String::new(),
        })
    }

    pub(super) fn has_written(&self) -> bool {
        self.has_written.get()
    }

    pub(super) fn compute<C: Compute>(&self, lazy: &C) -> Result<C::Output> {
        if self.explains {
            return fail("the plan depends on this value, and --explain computes nothing");
        }
        self.computed.set(true);
        Ok(lazy.compute_on(&self.runtime)?)
    }

    pub(super) fn table(&self, table: &LazyFrame) -> Result<Table> {
        self.compute(table)
    }

    pub(super) fn count(&self, table: &LazyFrame) -> Result<usize> {
        self.compute(&table.count())
    }

    /// The names of the columns, for which a source that shows some late must be scanned.
    pub(super) fn names(&self, table: &LazyFrame) -> Result<Vec<String>> {
        match self.explains {
            true => Ok(table.schema()?.fields().iter().map(|it| it.name().clone()).collect()),
            false => Ok(table.settled_names()?),
        }
    }

    /// A plain real number.
    pub(super) fn number(&self, value: &Value) -> Result<Number> {
        number::real(self.any_number(value)?)
    }

    /// A plain number. An array of no axes, such as `x.argmax()`, is computed to give one.
    pub(super) fn any_number(&self, value: &Value) -> Result<Number> {
        match value {
            Value::Number(number) => Ok(*number),
            Value::Array(array) if array.lazy.ndim()? == 0 => {
                let data = self.compute(&array.lazy)?;
                data.get(&[]).ok_or_else(|| Failure::new("the result is not a scalar"))
            }
            Value::Frame(frame) if frame.borrow().kind == Kind::Scalar => {
                self.number(&cells::values(&frame.borrow(), self)?.pop().unwrap_or(Value::None))
            }
            other => other.mismatch("a number"),
        }
    }

    pub(super) fn integer<T: TryFrom<i128>>(&self, value: &Value) -> Result<T> {
        match value {
            Value::Number(_) | Value::Array(_) | Value::Frame(_) => match self.number(value)? {
                Number::Float(_) => fail("expected an integer, found a float"),
                whole => (whole.to_i128().try_into())
                    .or_else(|_| fail(format_args!("{whole} is out of range"))),
            },
            other => other.mismatch("an integer"),
        }
    }
}
