//! Reads a chunked dataset by chunk, and any other by box.
//!
//! rust-hdf5 caches a decoded chunk only when a read leaves part of it unused. Reads here take all
//! of a chunk that lies inside the array, so that cache stays empty.

use std::fmt::Display;

use bytemuck::cast_slice_mut;
use rust_hdf5::format::messages::filter::{
    FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SZIP, Filter, FilterPipeline,
    reverse_filters_masked_into,
};
use rust_hdf5::{H5Dataset, H5Type, Hdf5Error, StorageLayout};

use super::datatype;
use crate::io::container::{chunk_bytes, contain_panic};
use crate::io::encoding::Encoding;
use crate::io::input::{malformed, read_error};
use crate::io::{Access, Loaded, Source, SourceInfo, inflate};
use crate::types::{Dims, Error, Region, Result, Tuple, check_shape, row_major_strides, volume};

/// rust-hdf5's 64 KiB buffer for short runs, and the state of an inflater.
const READER_BYTES: usize = 256 << 10;
/// The state of the other decoders, of which bzip2's is the largest.
const PLUGIN_BYTES: usize = 4 << 20;

pub(super) struct Hdf5Source {
    info: SourceInfo,
    dataset: H5Dataset,
    /// Of what rust-hdf5 gives, which is in native byte order.
    encoding: Encoding,
    /// The filters and the stored encoding, if chunks can be decoded from their stored bytes.
    filtered: Option<(FilterPipeline, Encoding)>,
}

impl Hdf5Source {
    pub(super) fn new(name: String, dataset: H5Dataset) -> Result<Self> {
        let failed = |error| hdf5_error(&name, error);
        let refuse = |cause: String| malformed(&name, cause);
        let datatype = dataset.datatype().map_err(failed)?;
        let encoding = Encoding::named(&datatype::name(&datatype)).map_err(refuse)?;
        let shape = dims(&dataset.shape().map_err(failed)?);
        check_shape(&shape).map_err(|error| refuse(error.to_string()))?;
        if dataset.is_null() {
            return Err(refuse("the dataset has no shape and no values".into()));
        }
        if dataset.storage_layout().map_err(failed)? == StorageLayout::Virtual {
            // rust-hdf5, like libhdf5, would give fill values for a source that has moved.
            let mappings = dataset.virtual_mappings().map_err(failed)?;
            let source = mappings.first().map_or("", |mapping| &mapping.source_file_name);
            let cause = "virtual datasets are not supported; open the sources, such as";
            return Err(refuse(format!("{cause} {source}")));
        }
        let filters = dataset.filters().map_err(failed)?;
        let (chunk, access, heap_bytes) = match dataset.chunk_dims().as_deref().map(dims) {
            Some(chunk) if chunk.len() != shape.len() => {
                return Err(refuse(format!("chunks {} do not fit the shape", Tuple(&chunk))));
            }
            Some(chunk) => {
                let bytes = chunk_bytes(&chunk, encoding.size()).map_err(refuse)?;
                // The stored bytes, the input and output of one filter, and an edge chunk's image.
                let copies = 1 + filters.len().min(3);
                // Only deflate, shuffle and Fletcher-32 are sure to decode into the buffer given.
                let plugin = filters.iter().any(|filter| filter.id > FILTER_FLETCHER32);
                let extra = if plugin { bytes + PLUGIN_BYTES } else { 0 };
                // szip holds each byte as a 32-bit sample.
                let szip = filters.iter().any(|filter| filter.id == FILTER_SZIP);
                let extra = extra + if szip { 4 * bytes } else { 0 };
                (chunk, Access::Chunks, copies * bytes + bytes / 8 + extra + READER_BYTES)
            }
            None => {
                let whole = shape.iter().map(|&len| len.max(1)).collect();
                (whole, Access::Ranges { column_major: false }, READER_BYTES)
            }
        };
        let stored = datatype::stored_encoding(&datatype).filter(|_| !filters.is_empty());
        // Room for a checksum that was added before deflating.
        let inflated = || volume(&chunk) * encoding.size() + size_of::<u32>();
        let scratch_bytes = if deflate_position(&filters) > Some(0) { inflated() } else { 0 };
        let dtype = encoding.dtype;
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
            dataset,
            encoding,
            filtered: stored.map(|stored| (FilterPipeline { filters }, stored)),
        })
    }

    /// Decodes a whole filtered chunk, which spares an edge chunk a copy and tells the stored size.
    /// It leaves to [`Self::read_box`] a chunk that is absent, corrupt or perhaps unfiltered.
    fn read_filtered(
        &self,
        position: &[u64],
        region: &Region,
        out: &mut [u8],
        scratch: &mut [u8],
    ) -> Option<Loaded> {
        let ((pipeline, encoding), chunk) = (self.filtered.as_ref()?, &self.info.chunk);
        let (stored, skipped) = self.dataset.read_chunk_raw_at(position).ok()?;
        let image = &mut out[..volume(chunk) * encoding.size()];
        // A dataset may ask that its edge chunks skip the filters, which `skipped` need not show.
        if region.len != *chunk && stored.len() == image.len() {
            return None;
        }
        // rust-hdf5 would allocate a fresh chunk between deflate and shuffle, and inflate more slowly.
        match deflate_position(&pipeline.filters).filter(|&last| skipped >> last & 1 == 0) {
            Some(0) => (inflate::zlib(&stored, image).ok()? == image.len()).then_some(())?,
            Some(last) => {
                let len = inflate::zlib(&stored, scratch).ok()?;
                reverse_filters_masked_into(pipeline, &scratch[..len], skipped | 1 << last, image)
                    .ok()
                    .map(drop)?;
            }
            None => {
                reverse_filters_masked_into(pipeline, &stored, skipped, image).ok().map(drop)?
            }
        }
        encoding.decode(out, volume(chunk));
        Some(Loaded { strides: row_major_strides(chunk), bytes_read: stored.len() })
    }

    fn read_box(&self, region: &Region, out: &mut [u8]) -> rust_hdf5::Result<Loaded> {
        let bytes_read = region.volume() * self.encoding.size();
        let stored = &mut out[..bytes_read];
        match self.encoding.size() {
            _ if bytes_read == 0 => Ok(()),
            1 => self.read_words::<u8>(region, stored),
            2 => self.read_words::<u16>(region, cast_slice_mut(stored)),
            4 => self.read_words::<u32>(region, cast_slice_mut(stored)),
            _ => self.read_words::<u64>(region, cast_slice_mut(stored)),
        }?;
        self.encoding.decode(out, region.volume());
        Ok(Loaded { strides: row_major_strides(&region.len), bytes_read })
    }

    fn read_words<T: H5Type>(&self, region: &Region, out: &mut [T]) -> rust_hdf5::Result<()> {
        let wide = |dims: &Dims| dims.iter().map(|&n| n as u64).collect::<Vec<_>>();
        match region.rank() {
            0 => self.dataset.read_raw_into(out),
            _ => self.dataset.read_slice_into(out, &wide(&region.start), &wide(&region.len)),
        }
    }
}

impl Source for Hdf5Source {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn read(&self, region: &Region, out: &mut [u8], scratch: &mut [u8]) -> Result<Loaded> {
        let position = region.start.iter().zip(&self.info.chunk).map(|(at, len)| (at / len) as u64);
        let position: Vec<u64> = position.collect();
        let place = match self.info.access {
            Access::Chunks => &format!("{}, chunk {}", self.info.name, Tuple(&position)),
            Access::Ranges { .. } => &self.info.name,
        };
        contain_panic(place, || match self.read_filtered(&position, region, out, scratch) {
            Some(loaded) => Ok(loaded),
            None => self.read_box(region, out).map_err(|error| hdf5_error(place, error)),
        })
    }
}

/// Where deflate is, if it is the last filter. A chunk's mask has room for 32.
fn deflate_position(filters: &[Filter]) -> Option<usize> {
    (filters.last()?.id == FILTER_DEFLATE && filters.len() <= 32).then(|| filters.len() - 1)
}

/// A length that does not fit saturates, for the limits to refuse.
pub(super) fn dims(lengths: &[u64]) -> Dims {
    lengths.iter().map(|&len| len.try_into().unwrap_or(usize::MAX)).collect()
}

pub(super) fn hdf5_error(subject: impl Display, error: Hdf5Error) -> Error {
    match error {
        Hdf5Error::Io(error) if error.raw_os_error().is_some() => read_error(subject, error),
        Hdf5Error::Format(error) => malformed(subject, error),
        Hdf5Error::IoLayer(error) => malformed(subject, error),
        error => malformed(subject, error),
    }
}
