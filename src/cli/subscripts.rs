//! Subscripts of arrays, to read and to assign to.

use super::failure::{Result, fail};
use super::operators;
use super::session::Session;
use super::value::{Array, Value};
use crate::array::{AxisId, DynArray, Index, Key};

fn key(item: &Value, session: &Session) -> Result<Key> {
    Ok(match operators::is_advanced(item)? {
        true => Key::Array(item.to_array(None)?),
        false => Key::Index(operators::index(item, session)?),
    })
}

fn keys(subscript: &Value, session: &Session) -> Result<Vec<Key>> {
    subscript.members().iter().map(|item| key(item, session)).collect()
}

/// `array[subscript]`, which shares the array's memory where NumPy's does.
pub(super) fn load(array: &Array, subscript: &Value, session: &Session) -> Result<Value> {
    let keys = keys(subscript, session)?;
    let picked = array.lazy.subscript(keys.clone());
    let has_ellipsis = keys.iter().any(|key| matches!(key, Key::Index(Index::Ellipsis)));
    let copies =
        keys.iter().any(|key| matches!(key, Key::Array(_))) || !has_ellipsis && picked.ndim()? == 0;
    Ok(if copies { picked.into() } else { Value::Array(array.view(picked)) })
}

/// `array[subscript] = value`, which changes each of `variables` that names the array.
pub(super) fn store<'a>(
    array: &Array,
    subscript: &Value,
    value: &Value,
    variables: impl Iterator<Item = &'a mut Value>,
    session: &Session,
) -> Result<()> {
    let names =
        Vec::from_iter(variables.filter(|it| matches!(it, Value::Array(it) if it.is(array))));
    if names.is_empty() {
        return fail("only a named array can be assigned to: write x[i, j] = v, not x[i][j] = v");
    }
    let value = match value {
        Value::Sequence(_) => value.to_array(Some(array.lazy.dtype()?))?,
        other => other.to_operand()?,
    };
    let changed = array.lazy.assign(keys(subscript, session)?, value);
    if !changed.is_pending() {
        changed.shape()?;
    }
    let changed = Value::Array(array.changed_to(changed));
    names.into_iter().for_each(|name| name.clone_from(&changed));
    Ok(())
}

/// `x.isel(name=item)`.
pub(super) fn isel(x: &DynArray, name: &str, item: &Value, session: &Session) -> Result<DynArray> {
    let key = key(item, session)?;
    if let Key::Array(indices) = &key
        && let Some(shared) =
            indices.dimensions().iter().find(|it| *it != name && x.dimensions().contains(it))
    {
        return fail(format_args!(
            "the indices for {name:?} lie along {shared:?}, which the array has too; \
             to pick points, write x[rows, columns]"
        ));
    }
    Ok(x.isel(AxisId::from(name), key))
}
