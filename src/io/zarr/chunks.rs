//! Finds the stored bytes of a chunk: a whole key, or a range of a shard.

use std::io;

use serde_json::Value as Json;
use zarrs::array::ChunkKeyEncoding;

use super::metadata::{Metadata, SHARDING, dims, list, name_of};
use super::shard::ShardIndex;
use super::store::{Directory, Extent, Store};
use crate::io::input::invalid;
#[cfg(feature = "remote")]
use crate::io::remote::{Client, Span};
use crate::types::{Dims, Tuple, check_shape, volume};

pub(super) struct Chunks {
    pub(super) store: Store,
    /// The shape of a chunk, which is the inner one if there is an index.
    pub(super) chunk: Dims,
    /// The codecs of a chunk.
    pub(super) codecs: Vec<Json>,
    shape: Dims,
    keys: ChunkKeyEncoding,
    /// The shape of what one key holds: a shard if there is an index, and otherwise a chunk.
    key_shape: Dims,
    index: Option<ShardIndex>,
    /// Whether a chunk that was never written is an error.
    strict: bool,
}

impl Chunks {
    /// The error is a cause for a message.
    pub(super) fn new(store: Store, metadata: &Metadata, strict: bool) -> Result<Self, String> {
        let (shape, rank) = (metadata.shape.clone(), metadata.shape.len());
        let key_shape = metadata.key_shape().ok_or("only regular chunk grids are supported")?;
        check_shape(&shape).and(check_shape(&key_shape)).map_err(|error| error.to_string())?;
        let keys = metadata.validate()?.chunk_key_encoding().clone();

        let (mut codecs, mut chunk, mut index) = (metadata.codecs(), key_shape.clone(), None);
        if let [shard] = &codecs[..]
            && name_of(shard) == SHARDING
        {
            let configuration = &shard["configuration"];
            let divides = |(&outer, &inner): (&usize, &usize)| outer.is_multiple_of(inner);
            let inner = dims(&configuration["chunk_shape"])
                .filter(|inner| inner.len() == rank && key_shape.iter().zip(inner).all(divides))
                .ok_or_else(|| format!("inner chunks do not divide {}", Tuple(&key_shape)))?;
            index = ShardIndex::parse(configuration, volume(&key_shape) / volume(&inner))?;
            if index.is_some() {
                (chunk, codecs) = (inner, list(&configuration["codecs"]).to_vec());
            }
        }
        Ok(Self { store, chunk, codecs, shape, keys, key_shape, index, strict })
    }

    /// The key that holds the element at `start`.
    pub(super) fn key(&self, start: &[usize]) -> String {
        let position = start.iter().zip(&self.key_shape).map(|(at, len)| (at / len) as u64);
        self.keys.encode(&position.collect::<Vec<_>>()).as_str().into()
    }

    /// What one [`fetch`](Self::fetch) allocates.
    pub(super) fn heap_bytes(&self) -> usize {
        match self.store {
            Store::Local(_) => 0,
            #[cfg(feature = "remote")]
            Store::Remote(_) => {
                Client::REQUEST_BYTES + self.index.as_ref().map_or(0, ShardIndex::bytes)
            }
        }
    }

    /// Reads the chunk that holds the element at `start`, if it was written, into the front of
    /// `buffer`, which fits any valid encoding of it. Gives its length.
    pub(super) fn fetch(
        &self,
        key: &str,
        start: &[usize],
        buffer: &mut [u8],
    ) -> io::Result<Option<usize>> {
        match &self.store {
            Store::Local(directory) => {
                self.locate(directory, key, start)?.map(|extent| extent.read(buffer)).transpose()
            }
            #[cfg(feature = "remote")]
            Store::Remote(client) => self.require(match &self.index {
                Some(index) => index.fetch(client, key, self.place_in_shard(start), buffer)?,
                None => client.get(key, Span::Whole, buffer)?.map(|fetched| fetched.len),
            }),
        }
    }

    /// Opens the chunk that holds the element at `start`, if it was written.
    pub(super) fn locate(
        &self,
        directory: &Directory,
        key: &str,
        start: &[usize],
    ) -> io::Result<Option<Extent>> {
        self.require(match (directory.get(key)?, &self.index) {
            (Some(shard), Some(index)) => index.find(shard, self.place_in_shard(start))?,
            (found, _) => found,
        })
    }

    fn require<T>(&self, found: Option<T>) -> io::Result<Option<T>> {
        if found.is_some() || !self.strict {
            return Ok(found);
        }
        let what = if self.index.is_some() { "an inner chunk" } else { "the chunk" };
        Err(invalid(format!("{what} is absent, which strict mode does not allow")))
    }

    /// The row-major numbers of a shard in the array, and of a chunk in that shard.
    fn place_in_shard(&self, start: &[usize]) -> (usize, usize) {
        let (mut number, mut entry) = (0, 0);
        for (axis, &at) in start.iter().enumerate() {
            let (outer, inner) = (self.key_shape[axis], self.chunk[axis]);
            number = number * self.shape[axis].div_ceil(outer) + at / outer;
            entry = entry * (outer / inner) + at % outer / inner;
        }
        (number, entry)
    }
}
