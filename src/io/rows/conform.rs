//! Brings stored columns into the names and types that the engine works with, and changes no value.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, new_null_array};
use arrow_schema::{DataType, Fields, Schema, SchemaRef};

use super::file::InputFile;
use crate::io::container::contain_panic;
use crate::types::{Error, ErrorKind, Result, TypeName, canonical, converted, field, lock, plain};

/// The columns of a file that states their types.
pub(super) struct Columns {
    pub(super) stored: Fields,
    /// The same, with distinct names and canonical types.
    pub(super) schema: SchemaRef,
}

impl Columns {
    /// Files that are opened one after another share one copy if they agree.
    pub(super) fn new(stored: Fields) -> Arc<Self> {
        static LAST: Mutex<Option<Arc<Columns>>> = Mutex::new(None);
        let mut last = lock(&LAST);
        if let Some(same) = last.as_ref().filter(|last| last.stored == stored) {
            return same.clone();
        }
        let names = distinct(stored.iter().map(|it| it.name().clone()).collect());
        let fields =
            names.into_iter().zip(&stored).map(|(name, it)| field(name, canonical(it.data_type())));
        let schema = Arc::new(Schema::new(Fields::from_iter(fields)));
        last.insert(Arc::new(Self { stored, schema })).clone()
    }
}

/// Renames a second `a` to `a.1`, and so on, as pandas does.
pub(super) fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut repeats = HashMap::new();
    for name in &mut names {
        let count = repeats.entry(name.clone()).or_insert(0);
        while *count > 0 && !taken.insert(format!("{name}.{count}")) {
            *count += 1;
        }
        if *count > 0 {
            *name = format!("{name}.{count}");
        }
        *count += 1;
    }
    names
}

/// `column` as a batch may hold it for a field of type `to`. Unlike [`converted`], it keeps any
/// dictionary one, and refuses to round an integer.
pub(super) fn conform(column: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    match column.data_type() {
        from if from == to => Ok(column),
        Null => Ok(new_null_array(to, column.len())),
        Dictionary(keys, values) if **keys != Int32 || **values != *to => {
            let coded = column.as_any_dictionary();
            let keys = converted(&coded.keys().slice(0, coded.len()), &Int32)?
                .as_primitive::<Int32Type>()
                .clone();
            let values = plain(&conform(coded.values().clone(), to)?)?;
            Ok(Arc::new(DictionaryArray::try_new(keys, values)?))
        }
        from @ (Int64 | UInt64) if to.is_floating() => {
            let floats = converted(&column, to)?;
            if *arrow_cast::cast(&floats, from)? == *column {
                return Ok(floats);
            }
            let cause = format_args!(
                "an integer is too large for {}, which another file makes the column's type",
                TypeName(to)
            );
            Err(Error::new(ErrorKind::Value, cause))
        }
        _ => converted(&column, to),
    }
}

/// Runs `work` on what `file` holds, so that any failure, even a panic, is an error that names it.
pub(super) fn guarded<T>(
    file: &InputFile,
    column: Option<&str>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    contain_panic(file, work).map_err(|error| blame(&file.name(), column, error))
}

/// Makes an error from reading `file` name it, and `column` if there is one.
pub(super) fn blame(file: &str, column: Option<&str>, error: Error) -> Error {
    let kind = match error.kind() {
        ErrorKind::Cancelled | ErrorKind::Io => return error,
        _ if error.cause().starts_with(&format!("{file}: ")) => return error,
        _ if error.cause().starts_with(&format!("{file}, ")) => return error,
        ErrorKind::Value => ErrorKind::Format,
        kind => kind,
    };
    match column {
        Some(column) => Error::new(kind, format_args!("{file}, column {column:?}: {error}")),
        None => Error::new(kind, format_args!("{file}: {error}")),
    }
}

/// Bad content, for a caller to pass to [`blame`].
pub(super) fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Format, cause)
}
