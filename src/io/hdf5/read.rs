//! Reads a chunked dataset by chunk, and any other by box.
//!
//! rust-hdf5 caches a decoded chunk only when a read leaves part of it unused. Reads here take all
//! of a chunk that lies inside the array, so that cache stays empty.

use std::fmt::Display;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use rust_hdf5::format::messages::filter::{
    FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SZIP, Filter, FilterPipeline,
    reverse_filters_masked_into,
};
use rust_hdf5::{H5Dataset, H5Type, Hdf5Error, StorageLayout};

use super::datatype::{self, Compound};
use super::file::{Opened, Variable};
use super::mosaic::Mosaic;
use crate::io::container::{chunk_bytes, contain_panic};
use crate::io::encoding::Encoding;
use crate::io::handles::Handle;
use crate::io::input::{malformed, read_error};
use crate::io::{Access, Loaded, Source, SourceInfo, inflate};
use crate::types::{Dims, Error, Region, Result, Tuple, check_shape, row_major_strides, volume};

/// rust-hdf5's 64 KiB buffer for short runs, and the state of an inflater.
const READER_BYTES: usize = 256 << 10;
/// The state of the other decoders, of which bzip2's is the largest.
const PLUGIN_BYTES: usize = 4 << 20;

pub(super) struct Hdf5Source {
    info: SourceInfo,
    file: Arc<Handle<Opened>>,
    path: String,
    /// Whether a chunk that was never written is an error.
    is_strict: bool,
    mosaic: Option<Mosaic>,
    /// Of what rust-hdf5 gives, which is in native byte order.
    encoding: Encoding,
    /// The filters and the stored encoding, if chunks can be decoded from their stored bytes.
    filtered: Option<(FilterPipeline, Encoding)>,
}

impl Hdf5Source {
    pub(super) fn new(name: String, variable: &Variable, depth: usize) -> Result<Self> {
        let Variable { file, path, dataset } = variable;
        let failed = |error| hdf5_error(&name, error);
        let refuse = |cause: String| malformed(&name, cause);
        let datatype = dataset.datatype().map_err(failed)?;
        let encoding = Encoding::named(&datatype::name(&datatype)).map_err(refuse)?;
        let shape = dims(&dataset.shape().map_err(failed)?);
        check_shape(&shape).map_err(|error| refuse(error.to_string()))?;
        if dataset.is_null() {
            return Err(refuse("the dataset has no shape and no values".into()));
        }
        let is_virtual = dataset.storage_layout().map_err(failed)? == StorageLayout::Virtual;
        let mappings =
            is_virtual.then(|| dataset.virtual_mappings()).transpose().map_err(failed)?;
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
        let mut info = SourceInfo {
            is_remote: false,
            name,
            dtype,
            shape,
            chunk,
            access,
            scratch_bytes,
            heap_bytes,
        };
        let is_strict = file.is_strict && access == Access::Chunks;
        Ok(Self {
            mosaic: mappings.map(|all| Mosaic::new(file, &all, &mut info, depth)).transpose()?,
            info,
            file: file.handle.clone(),
            path: path.clone(),
            is_strict,
            encoding,
            filtered: stored.map(|stored| (FilterPipeline { filters }, stored)),
        })
    }

    /// Decodes a whole filtered chunk, which spares an edge chunk a copy and tells the stored size.
    /// It leaves to [`Self::read_box`] a chunk that is corrupt or perhaps unfiltered.
    fn read_filtered(
        &self,
        (stored, skipped): (Vec<u8>, u32),
        region: &Region,
        out: &mut [u8],
        scratch: &mut [u8],
    ) -> Option<Loaded> {
        let ((pipeline, encoding), chunk) = (self.filtered.as_ref()?, &self.info.chunk);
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

    fn read_box(
        &self,
        dataset: &H5Dataset,
        region: &Region,
        out: &mut [u8],
    ) -> rust_hdf5::Result<Loaded> {
        let bytes_read = region.volume() * self.encoding.size();
        read_stored(dataset, region, self.encoding.size(), &mut out[..bytes_read])?;
        self.encoding.decode(out, region.volume());
        Ok(Loaded { strides: row_major_strides(&region.len), bytes_read })
    }
}

/// Fills `out` with a box of elements of `size` bytes, in native byte order.
pub(super) fn read_stored(
    dataset: &H5Dataset,
    region: &Region,
    size: usize,
    out: &mut [u8],
) -> rust_hdf5::Result<()> {
    match size {
        _ if out.is_empty() => Ok(()),
        1 => read_words::<u8>(dataset, region, out),
        2 => read_words::<u16>(dataset, region, cast_slice_mut(out)),
        4 => read_words::<u32>(dataset, region, cast_slice_mut(out)),
        8 => read_words::<u64>(dataset, region, cast_slice_mut(out)),
        _ => read_words::<Compound<f64>>(dataset, region, cast_slice_mut(out)),
    }
}

fn read_words<T: H5Type>(
    dataset: &H5Dataset,
    region: &Region,
    out: &mut [T],
) -> rust_hdf5::Result<()> {
    match region.rank() {
        0 => dataset.read_raw_into(out),
        _ => dataset.read_slice_into(out, &wide(&region.start), &wide(&region.len)),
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
        let (opened, failed) = (self.file.get()?, |error| hdf5_error(place, error));
        if opened.replaced.iter().any(|path| *path == self.path || self.mosaic.is_some()) {
            return Err(self.file.version.outdated());
        }
        contain_panic(place, || {
            if let Some(mosaic) = &self.mosaic {
                let _turn = mosaic.wait_for_turn();
                // Opened afresh, since it holds its sources open.
                let dataset = opened.file.dataset(&self.path).map_err(failed)?;
                let loaded = self.read_box(&dataset, region, out).map_err(failed);
                return mosaic.check(region).and(loaded);
            }
            let dataset = opened.kept(&self.path).map_err(failed)?;
            if self.filtered.is_some() || self.is_strict {
                match dataset.read_chunk_raw_at(&position) {
                    Err(error) if self.is_strict => return Err(failed(error)),
                    Err(_) => {}
                    Ok(stored) => {
                        if let Some(loaded) = self.read_filtered(stored, region, out, scratch) {
                            return Ok(loaded);
                        }
                    }
                }
            }
            self.read_box(&dataset, region, out).map_err(failed)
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

pub(super) fn wide(lengths: &[usize]) -> Vec<u64> {
    lengths.iter().map(|&len| len as u64).collect()
}

pub(super) fn hdf5_error(subject: impl Display, error: Hdf5Error) -> Error {
    match error {
        Hdf5Error::Io(error) if error.raw_os_error().is_some() => read_error(subject, error),
        Hdf5Error::Format(error) => malformed(subject, error),
        Hdf5Error::IoLayer(error) => malformed(subject, error),
        Hdf5Error::InvalidState(cause) => malformed(subject, cause),
        error => malformed(subject, error),
    }
}
