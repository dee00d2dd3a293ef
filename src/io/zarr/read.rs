//! Reads a Zarr array by chunk, by inner chunk if it is sharded, or by box if it is uncompressed.

use std::io;
use std::sync::Arc;

use zarrs::array::{ChunkKeyEncoding, CodecChain};

use super::chain::{Chain, Direct, General, check_length};
use super::metadata::{Metadata, SHARDING, dims, list, name_of};
use super::shard::ShardIndex;
use super::store::{Extent, Store};
use crate::io::container::{chunk_bytes, contain_panic};
use crate::io::encoding::Encoding;
use crate::io::input::read_error;
use crate::io::runs::Dense;
use crate::io::{Access, Loaded, Source, SourceInfo};
use crate::types::{Dims, Region, Result, Tuple, Value, check_shape, row_major_strides, volume};

pub(super) struct ZarrSource {
    info: SourceInfo,
    store: Store,
    keys: ChunkKeyEncoding,
    /// The shape of what one key holds: a shard if there is an index, and otherwise a chunk.
    key_shape: Dims,
    index: Option<ShardIndex>,
    chain: Chain,
    encoding: Encoding,
    fill: Value,
}

impl ZarrSource {
    /// The error is a cause for a message.
    pub(super) fn new(name: &str, store: Store, metadata: &Metadata) -> Result<Self, String> {
        let (shape, rank) = (metadata.shape.clone(), metadata.shape.len());
        let element = Encoding::named(&metadata.dtype())?;
        let key_shape = metadata.key_shape().ok_or("only regular chunk grids are supported")?;
        check_shape(&shape).and(check_shape(&key_shape)).map_err(|error| error.to_string())?;
        let array = metadata.validate()?;

        let (mut codecs, mut general) = (metadata.codecs(), array.codecs());
        let (mut chunk, mut index) = (key_shape.clone(), None);
        if let [shard] = &codecs[..]
            && name_of(shard) == SHARDING
        {
            let configuration = &shard["configuration"];
            let divides = |(&outer, &inner): (&usize, &usize)| outer.is_multiple_of(inner);
            let inner = dims(&configuration["chunk_shape"])
                .filter(|inner| inner.len() == rank && key_shape.iter().zip(inner).all(divides))
                .ok_or_else(|| format!("inner chunks do not divide {}", Tuple(&key_shape)))?;
            index = ShardIndex::parse(configuration, rank, volume(&key_shape) / volume(&inner));
            if index.is_some() {
                let parsed: Vec<_> = serde_json::from_str(&configuration["codecs"].to_string())
                    .map_err(|error| error.to_string())?;
                general = Arc::new(CodecChain::from_metadata(&parsed).map_err(|e| e.to_string())?);
                (chunk, codecs) = (inner, list(&configuration["codecs"]).to_vec());
            }
        }
        let (data_type, fill) = (array.data_type().clone(), array.fill_value().clone());
        let fill_value = element.value(fill.as_ne_bytes());
        let general = Chain::General(General { codecs: general, data_type, fill });
        let chain = Direct::parse(&codecs, rank).map_or(general, Chain::Direct);

        let (access, (scratch_bytes, heap_bytes)) = match chain.ranges() {
            Some(column_major) => (Access::Ranges { column_major }, (0, 0)),
            None => (Access::Chunks, chain.memory(&chunk, chunk_bytes(&chunk, element.size())?)),
        };
        let (name, dtype) = (name.into(), element.dtype);
        Ok(Self {
            info: SourceInfo {
                is_remote: false,
                name,
                dtype,
                shape,
                chunk,
                access,
                scratch_bytes,
                heap_bytes,
            },
            store,
            keys: array.chunk_key_encoding().clone(),
            key_shape,
            index,
            encoding: chain.encoding(element),
            chain,
            fill: fill_value,
        })
    }

    /// The stored bytes of the chunk that holds the element at `start`, if it was written.
    fn locate(&self, key: &str, start: &[usize]) -> io::Result<Option<Extent>> {
        let found = self.store.get(key)?;
        let Some(index) = &self.index else { return Ok(found) };
        let Some(shard) = found else { return Ok(None) };
        let (mut number, mut entry) = (0, 0);
        for (axis, &at) in start.iter().enumerate() {
            let (outer, inner) = (self.key_shape[axis], self.info.chunk[axis]);
            number = number * self.info.shape[axis].div_ceil(outer) + at / outer;
            entry = entry * (outer / inner) + at % outer / inner;
        }
        index.find(shard, number, entry)
    }

    fn load(
        &self,
        key: &str,
        region: &Region,
        out: &mut [u8],
        scratch: &mut [u8],
    ) -> io::Result<Loaded> {
        let Some(extent) = self.locate(key, &region.start)? else {
            repeat(self.fill.bytes(), &mut out[..region.volume() * self.info.dtype.size()]);
            return Ok(Loaded { strides: row_major_strides(&region.len), bytes_read: 0 });
        };
        let chunk = &self.info.chunk;
        if let Access::Ranges { column_major } = self.info.access {
            check_length(extent.len, volume(chunk) * self.encoding.size())?;
            let start = region.start.iter().zip(chunk).map(|(at, len)| at % len).collect();
            let within = Region { start, len: region.len.clone() };
            let dense = Dense { offset: extent.offset, shape: chunk, column_major };
            return dense.read(&extent.file, self.encoding, &within, out);
        }
        let encoded = extent.read(&mut scratch[..self.info.scratch_bytes])?;
        let strides = self.chain.decode(encoded, chunk, self.encoding, out)?;
        Ok(Loaded { strides, bytes_read: encoded.len() })
    }
}

impl Source for ZarrSource {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn read(&self, region: &Region, out: &mut [u8], scratch: &mut [u8]) -> Result<Loaded> {
        let position = region.start.iter().zip(&self.key_shape).map(|(at, len)| (at / len) as u64);
        let key = self.keys.encode(&position.collect::<Vec<_>>());
        let place = format_args!("{}, chunk {}", self.info.name, key.as_str());
        contain_panic(place, || {
            self.load(key.as_str(), region, out, scratch).map_err(|error| read_error(place, error))
        })
    }
}

/// Fills `out` with copies of `element`, doubling what is there at each step.
fn repeat(element: &[u8], out: &mut [u8]) {
    let mut done = element.len().min(out.len());
    out[..done].copy_from_slice(&element[..done]);
    while done < out.len() {
        let len = done.min(out.len() - done);
        out.copy_within(..len, done);
        done += len;
    }
}
