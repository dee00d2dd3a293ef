//! Tables, through the public API.

mod conversions;
mod expressions;
mod groups;
mod joins;
#[cfg(feature = "cluster")]
mod rehearsed;
#[cfg(feature = "cluster")]
mod rehearsed_files;
mod saving;
mod sorts;
mod stored;
mod verbs;
mod windows;

use std::sync::Arc;

use ndtile::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use ndtile::prelude::*;

use crate::fixtures::runtime;

fn integers<T: Into<Option<i64>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values.into_iter().map(Into::into)))
}

fn floats<T: Into<Option<f64>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(Float64Array::from_iter(values.into_iter().map(Into::into)))
}

fn texts<'a, T: Into<Option<&'a str>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values.into_iter().map(Into::into)))
}

fn frame<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> LazyFrame {
    LazyFrame::from_batches([RecordBatch::try_from_iter(columns).unwrap()])
}

/// Each row as its values with commas between them, and nothing for a null.
fn lines(table: &Table) -> Vec<String> {
    let columns =
        Vec::from_iter(table.schema().fields().iter().map(|it| table.texts(it.name()).unwrap()));
    let line = |row: usize| {
        Vec::from_iter(columns.iter().map(|it| it[row].as_deref().unwrap_or(""))).join(",")
    };
    (0..table.height()).map(line).collect()
}
