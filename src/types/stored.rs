//! Users' values as postcard bytes, for the store and for other processes.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, ErrorKind, Result};

/// What can go through the store, or to another process: `Serialize + DeserializeOwned + PartialEq`.
/// A value that is not read back equal, as when serde skips a field, fails the computation.
pub trait Stored: Serialize + DeserializeOwned + PartialEq + 'static {}

impl<T: Serialize + DeserializeOwned + PartialEq + 'static> Stored for T {}

/// That a `T` is [`Stored`], for code that has no such bound.
pub(crate) struct Coding<T> {
    pub(crate) pack: fn(&T, &mut Vec<u8>) -> Result<()>,
    pub(crate) unpack: fn(&[u8]) -> Result<T>,
}

#[cfg(feature = "bags")]
impl<T: Stored> Coding<T> {
    pub(crate) const STORED: Self = Self { pack, unpack };
}

impl<T> Coding<T> {
    pub(crate) fn packed(self, value: &T) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (self.pack)(value, &mut bytes).map(|()| bytes)
    }
}

impl<T> Clone for Coding<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Coding<T> {}

/// Appends `value`. Serde does not tell what it leaves out, so only reading it back shows a loss.
#[inline]
pub(crate) fn pack<T: Stored>(value: &T, bytes: &mut Vec<u8>) -> Result<()> {
    let start = bytes.len();
    postcard::to_io(value, &mut *bytes).map_err(unfit)?;
    // One that holds a NaN equals nothing.
    match unpack::<T>(&bytes[start..])? != *value && T::eq(value, value) {
        true => Err(changed(std::any::type_name::<T>())),
        false => Ok(()),
    }
}

pub(crate) fn unpack<R: DeserializeOwned>(bytes: &[u8]) -> Result<R> {
    match postcard::take_from_bytes(bytes).map_err(unfit)? {
        (item, []) => Ok(item),
        _ => Err(unfit("it reads less than it wrote")),
    }
}

#[cold]
pub(crate) fn unfit(cause: impl Display) -> Error {
    let cause = format!(
        "a key or value does not pass through postcard ({cause}); it cannot have a serde_json::Value, \
         or use serde's flatten, tag, untagged or skip_serializing_if"
    );
    Error::new(ErrorKind::Value, cause)
}

#[cold]
fn changed(name: &str) -> Error {
    let cause = format!(
        "a {name} is not the same once it is serialised and read back; if serde skips a field of it, \
         map it to a tuple first"
    );
    Error::new(ErrorKind::Value, cause)
}
