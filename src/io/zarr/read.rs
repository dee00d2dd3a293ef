//! Reads a Zarr array by chunk, by inner chunk if it is sharded, or by box if it is uncompressed
//! and local.

use std::io;

use super::chain::{Chain, check_length};
use super::chunks::Chunks;
use super::metadata::Metadata;
use super::store::Store;
use crate::io::container::{chunk_bytes, contain_panic};
use crate::io::input::read_error;
use crate::io::runs::Dense;
use crate::io::{Access, Loaded, Source, SourceInfo};
use crate::types::{Region, Result, Value, row_major_strides, volume};

pub(super) struct ZarrSource {
    info: SourceInfo,
    chunks: Chunks,
    chain: Chain,
    /// The most bytes that a stored chunk can have.
    room: usize,
    fill: Value,
}

impl ZarrSource {
    /// With `strict`, a chunk that was never written is an error. The error is a cause.
    pub(super) fn new(
        name: &str,
        store: Store,
        metadata: &Metadata,
        strict: bool,
    ) -> Result<Self, String> {
        let (shape, element) = (metadata.shape.clone(), metadata.element()?);
        let is_remote = store.directory().is_none();
        let chunks = Chunks::new(store, metadata, strict)?;
        let array = metadata.validate()?;
        let fill = array.fill_value();
        let chain = Chain::new(&chunks.codecs, shape.len(), element, (array.data_type(), fill))?;

        let chunk = chunks.chunk.clone();
        let (access, room, (scratch_bytes, heap_bytes)) = match chain.ranges() {
            Some(column_major) if !is_remote => (Access::Ranges { column_major }, 0, (0, 0)),
            _ => {
                let len = chunk_bytes(&chunk, element.size())?;
                (Access::Chunks, chain.room(&chunk, len), chain.memory(&chunk, len))
            }
        };
        let info = SourceInfo {
            name: name.into(),
            dtype: element.dtype,
            shape,
            chunk,
            access,
            is_remote,
            scratch_bytes,
            heap_bytes: heap_bytes + chunks.heap_bytes(),
        };
        Ok(Self { info, chunks, chain, room, fill: element.value(fill.as_ne_bytes()) })
    }

    /// `None` if the chunk was never written.
    fn load(
        &self,
        key: &str,
        region: &Region,
        out: &mut [u8],
        scratch: &mut [u8],
    ) -> io::Result<Option<Loaded>> {
        let Self { chunks, chain, info: SourceInfo { chunk, access, .. }, .. } = self;
        if let (&Access::Ranges { column_major }, Some(directory)) =
            (access, chunks.store.directory())
        {
            let Some(extent) = chunks.locate(directory, key, &region.start)? else {
                return Ok(None);
            };
            check_length(extent.len, volume(chunk) * chain.encoding().size())?;
            let start = region.start.iter().zip(chunk).map(|(at, len)| at % len).collect();
            let within = Region { start, len: region.len.clone() };
            let dense = Dense { offset: extent.offset, shape: chunk, column_major };
            return dense.read(&extent.file, chain.encoding(), &within, out).map(Some);
        }
        let Some(len) = chunks.fetch(key, &region.start, &mut scratch[..self.room])? else {
            return Ok(None);
        };
        Ok(Some(Loaded { strides: chain.decode(scratch, len, chunk, out)?, bytes_read: len }))
    }
}

impl Source for ZarrSource {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn read(&self, region: &Region, out: &mut [u8], scratch: &mut [u8]) -> Result<Loaded> {
        let key = self.chunks.key(&region.start);
        let place = format_args!("{}, chunk {key}", self.info.name);
        let loaded = contain_panic(place, || {
            self.load(&key, region, out, scratch).map_err(|error| read_error(place, error))
        })?;
        Ok(loaded.unwrap_or_else(|| {
            repeat(self.fill.bytes(), &mut out[..region.volume() * self.info.dtype.size()]);
            Loaded { strides: row_major_strides(&region.len), bytes_read: 0 }
        }))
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
