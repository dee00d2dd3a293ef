//! Users' closures, on single values and on Arrow columns.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::{Expr, TextExpr};
use crate::kernel::rows::function::{ColumnClosure, ColumnFn, Function};
use crate::kernel::rows::layout::{self, TextBuilder};
use crate::types::{Element, Error, ErrorKind, Origin, Result, canonical};

/// What a closure on single values can return: an [`Element`], a `String`, or an `Option` of one.
pub trait Cell: sealed::Collect {}

impl<T: sealed::Collect> Cell for T {}

mod sealed {
    use super::*;

    pub trait Collect: Sized {
        fn data_type() -> DataType;
        fn collect(cells: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef>;
    }

    impl<T: Element> Collect for T {
        fn data_type() -> DataType {
            T::DTYPE.into()
        }

        fn collect(cells: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
            let (mut values, mut valid) = (Vec::new(), Vec::new());
            for cell in cells {
                let cell = cell?;
                values.push(cell.unwrap_or_default());
                valid.push(cell.is_some());
            }
            layout::from_bytes(T::DTYPE, bytemuck::cast_slice(&values), valid.into())
        }
    }

    impl Collect for String {
        fn data_type() -> DataType {
            DataType::Utf8
        }

        fn collect(cells: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
            let mut texts = TextBuilder::new(cells.size_hint().0, 0);
            for cell in cells {
                let cell = cell?;
                texts.row(|out| cell.map(|text| out.push_str(&text)))?;
            }
            Ok(texts.finish())
        }
    }

    impl<T: Collect> Collect for Option<T> {
        fn data_type() -> DataType {
            T::data_type()
        }

        fn collect(cells: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
            T::collect(cells.map(|cell| cell.map(Option::flatten)))
        }
    }
}

/// Calls `function` on some rows of `columns` at a time, for a column of `output` as long as they.
#[track_caller]
pub fn map_columns<E: Display>(
    columns: impl IntoIterator<Item = Expr>,
    output: impl Into<DataType>,
    function: impl Fn(&[ArrayRef]) -> Result<ArrayRef, E> + Send + Sync + 'static,
) -> Expr {
    let columns = Vec::from_iter(columns);
    let function = Arc::new(move |columns: &[ArrayRef]| function(columns).map_err(failed));
    let closure = ColumnClosure { input: None, output: canonical(&output.into()), function };
    Expr::call(Function::Closure(closure), &Vec::from_iter(&columns), Origin::here("map_columns"))
}

impl Expr {
    /// Calls `function` on each value that is not null. The column's type must promote to `T`.
    ///
    /// Closures may run more than once a row, in any order. A panic in one becomes an error.
    #[doc(alias = "map_elements", alias = "apply")]
    #[track_caller]
    pub fn map<T: Element, U: Cell>(
        &self,
        function: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Self {
        self.try_map(move |value| Ok::<_, Infallible>(function(value)))
    }

    /// Like [`map`](Self::map), but the first error ends the computation.
    #[track_caller]
    pub fn try_map<T: Element, U: Cell, E: Display>(
        &self,
        function: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Self {
        self.map_cells::<U>(
            T::DTYPE.into(),
            Arc::new(move |columns| {
                let (bytes, nulls) = (layout::element_bytes(&columns[0]), columns[0].nulls());
                let values = bytemuck::checked::cast_slice::<u8, T>(&bytes).iter().enumerate();
                U::collect(values.map(|(row, &value)| {
                    let is_valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
                    is_valid.then(|| function(value).map_err(failed)).transpose()
                }))
            }),
        )
    }

    /// [`map_columns`] of this column alone.
    #[track_caller]
    pub fn map_batches<E: Display>(
        &self,
        output: impl Into<DataType>,
        function: impl Fn(&ArrayRef) -> Result<ArrayRef, E> + Send + Sync + 'static,
    ) -> Self {
        map_columns([self.clone()], output, move |columns| function(&columns[0]))
    }

    #[track_caller]
    fn map_cells<U: Cell>(&self, input: DataType, function: Arc<ColumnFn>) -> Self {
        let closure = ColumnClosure { input: Some(input), output: U::data_type(), function };
        Self::call(Function::Closure(closure), &[self], Origin::here("map"))
    }
}

impl TextExpr {
    /// Calls `function` on each text that is not null, as [`Expr::map`] does on numbers.
    #[track_caller]
    pub fn map<U: Cell>(&self, function: impl Fn(&str) -> U + Send + Sync + 'static) -> Expr {
        self.try_map(move |text| Ok::<_, Infallible>(function(text)))
    }

    /// Like [`map`](Self::map), but the first error ends the computation.
    #[track_caller]
    pub fn try_map<U: Cell, E: Display>(
        &self,
        function: impl Fn(&str) -> Result<U, E> + Send + Sync + 'static,
    ) -> Expr {
        self.0.map_cells::<U>(
            DataType::Utf8,
            Arc::new(move |columns| {
                let texts = columns[0].as_string::<i32>().iter();
                U::collect(texts.map(|text| text.map(&function).transpose().map_err(failed)))
            }),
        )
    }
}

fn failed(error: impl Display) -> Error {
    Error::new(ErrorKind::Value, error)
}
