//! The columns that directories named `column=value` stand for.
//!
//! A column is typed only if writing each value in that type gives back its text, so `01` stays text.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Fields};
use chrono::NaiveDate;

use crate::io::rows::conform::conform;
use crate::types::{Result, field};

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The columns and values of one file, from the outermost directory in.
pub(in crate::io::rows) struct Partition(Vec<(String, Option<String>)>);

impl Partition {
    pub(in crate::io::rows) fn new<'a>(directories: impl Iterator<Item = &'a str>) -> Self {
        let pairs =
            directories.filter_map(|name| name.split_once('=')).filter(|it| !it.0.is_empty());
        let pair =
            |(column, value)| (unescaped(column), (value != NULL_VALUE).then(|| unescaped(value)));
        Self(pairs.map(pair).collect())
    }

    pub(in crate::io::rows) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, column: &str) -> bool {
        self.0.iter().any(|pair| pair.0 == column)
    }

    /// The one value of `column` in this file, which may be null.
    pub(super) fn value(&self, column: &str, data_type: &DataType) -> Result<ArrayRef> {
        let text = self.0.iter().rfind(|pair| pair.0 == column).and_then(|pair| pair.1.as_deref());
        match text {
            Some(text) => conform(Arc::new(StringArray::from(vec![text])), data_type),
            None => Ok(arrow_array::new_null_array(data_type, 1)),
        }
    }
}

pub(super) fn fields<'a>(partitions: impl Iterator<Item = &'a Partition>) -> Fields {
    let mut columns = Vec::<(&str, Option<DataType>)>::new();
    for (name, value) in partitions.flat_map(|partition| &partition.0) {
        let at = columns.iter().position(|column| column.0 == name).unwrap_or_else(|| {
            columns.push((name, None));
            columns.len() - 1
        });
        if let Some(own) = value.as_deref().map(type_of) {
            let agrees = columns[at].1.as_ref().is_none_or(|so_far| *so_far == own);
            columns[at].1 = Some(if agrees { own } else { DataType::Utf8 });
        }
    }
    columns.into_iter().map(|(name, found)| field(name, found.unwrap_or(DataType::Utf8))).collect()
}

fn type_of(text: &str) -> DataType {
    if text.parse::<i64>().is_ok_and(|it| it.to_string() == text) {
        DataType::Int64
    } else if text.parse::<f64>().is_ok_and(|it| it.is_finite() && format!("{it:?}") == text) {
        DataType::Float64
    } else if text.len() == 10 && text.parse::<NaiveDate>().is_ok_and(|it| it.to_string() == text) {
        DataType::Date32
    } else if text.parse::<bool>().is_ok() {
        DataType::Boolean
    } else {
        DataType::Utf8
    }
}

/// Undoes `%2F` and its kin. Text that would not be UTF-8 was not escaped, and is left alone.
fn unescaped(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    while let Some(&first) = rest.split_off_first() {
        match (first, rest.first().and_then(digit), rest.get(1).and_then(digit)) {
            (b'%', Some(high), Some(low)) => {
                bytes.push((high << 4 | low) as u8);
                rest = &rest[2..];
            }
            _ => bytes.push(first),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}
