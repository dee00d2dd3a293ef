//! The storage that all processes of a job can reach.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::types::{Error, ErrorKind, Result};

/// Small documents and large files, by plain names.
pub(crate) trait Depot: Send + Sync {
    /// Puts a document in place in one step, over any earlier one.
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()>;

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>>;

    /// Starts a file whose name begins with `prefix` and is no other's, in any process.
    fn create(&self, prefix: &str) -> Result<Box<dyn Draft>>;

    /// Fills `out` from a file that was kept.
    fn read(&self, name: &str, offset: usize, out: &mut [u8]) -> Result<()>;
}

#[cfg(feature = "cluster")]
impl dyn Depot {
    /// A document that another process has put in place. `place` names this depot in an error.
    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str, place: &str) -> Result<T> {
        let cause = format_args!(
            "{name} is missing from {place}, which the driver and every worker must share"
        );
        decode(&self.get(name)?.ok_or_else(|| Error::new(ErrorKind::Cluster, cause))?)
    }
}

/// A file that many threads write at once.
pub(crate) trait Draft: Send + Sync {
    fn write(&self, offset: usize, data: &[u8]) -> Result<()>;

    /// Gives its name, once other processes can read it and it would outlive this one.
    #[cfg(feature = "cluster")]
    fn keep(self: Box<Self>) -> Result<String>;
}

/// The bytes are for the same binary only.
pub(crate) fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| {
        Error::new(
            ErrorKind::Value,
            format_args!("cannot serialise a value for the cluster: {error}"),
        )
    })
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| {
        Error::new(ErrorKind::Format, format_args!("cannot read a value from the cluster: {error}"))
    })
}
