//! Users' values as postcard bytes, for the store and for other processes.

use std::fmt::{self, Debug, Display, Write};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, ErrorKind, Result};

/// What can go through the store, or to another process: `Serialize + DeserializeOwned + PartialEq + Debug`.
/// A value that is not read back equal, as when serde skips a field, fails the computation.
/// One that holds a NaN equals nothing, so it must print the same instead.
pub trait Stored: Serialize + DeserializeOwned + PartialEq + Debug + 'static {}

impl<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static> Stored for T {}

/// That a `T` is [`Stored`], for code that has no such bound.
pub(crate) struct Coding<T> {
    pub(crate) pack: fn(&T, &mut Vec<u8>) -> Result<()>,
    pub(crate) unpack: fn(&[u8]) -> Result<T>,
}

#[cfg(any(feature = "bags", feature = "cluster"))]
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
    let copy = unpack::<T>(&bytes[start..])?;
    // One that holds a NaN equals nothing.
    match copy == *value || !T::eq(value, value) && imprint(&copy) == imprint(value) {
        true => Ok(()),
        false => Err(changed(std::any::type_name::<T>())),
    }
}

/// A hash of the words that `value` prints, in any order, since a copy of a hash map has another.
fn imprint(value: &dyn Debug) -> Option<u64> {
    #[derive(Default)]
    struct Words {
        ended: u64,
        latest: u64,
    }
    impl Write for Words {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for byte in text.bytes() {
                if !b" ,:()[]{}".contains(&byte) {
                    self.latest = FixedState::default().hash_one((self.latest, byte));
                } else {
                    self.ended = self.ended.wrapping_add(std::mem::take(&mut self.latest));
                }
            }
            Ok(())
        }
    }
    let mut words = Words::default();
    write!(words, "{value:?} ").ok().map(|()| words.ended)
}

#[cfg(feature = "cluster")]
pub(crate) fn packed(value: &impl Stored) -> Result<Vec<u8>> {
    Coding::STORED.packed(value)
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
         or it holds a NaN and its copy prints otherwise, map it to a tuple or a vector first"
    );
    Error::new(ErrorKind::Value, cause)
}
