//! Puts values into a dataset.
//!
//! A whole chunk is encoded by the calling thread, and only storing it takes rust-hdf5's lock.
//! Anything else is left to rust-hdf5, which reads, patches and encodes under that lock.

use std::convert::Infallible;

use libdeflater::{CompressionLvl, Compressor};
use rust_hdf5::format::messages::filter::{FILTER_DEFLATE, FILTER_SHUFFLE, apply_filters_masked};
use rust_hdf5::{
    BloscCompressor, BloscShuffle, ChunkIndex, FillValue, Filter, FilterPipeline, H5Dataset,
    H5Type, HBool, Hdf5Error, Result,
};

use super::plan::{Action, Slot};
use super::with_number;
use crate::io::Codec;
use crate::io::encoding::Encoding;
use crate::io::hdf5::datatype;
use crate::io::hdf5::read::{read_stored, wide};
use crate::io::runs::Dense;
use crate::types::{Region, Value, volume};

pub(super) const OTHER_COORDINATE: &str =
    "the file has a coordinate of that name with other values";
/// The state of an encoder, of which zstd's and bzip2's are the largest.
const ENCODER_BYTES: usize = 8 << 20;
/// The state of libdeflate at any level that HDF5 allows.
const DEFLATER_BYTES: usize = 1 << 20;

/// The filters of a new dataset. The default is the fastest that needs no plugin.
pub(super) fn pipeline(codec: Option<Codec>) -> FilterPipeline {
    match codec {
        None => FilterPipeline::shuffle_deflate(1),
        Some(Codec::None) => FilterPipeline::none(),
        Some(Codec::Gzip) => FilterPipeline::shuffle_deflate(5),
        Some(Codec::Zstd) => FilterPipeline::zstd(3),
        Some(Codec::BloscLz4) => FilterPipeline::blosc(BloscCompressor::Lz4, 5, BloscShuffle::Byte)
            .unwrap_or_else(FilterPipeline::none),
    }
}

/// The scratch and the heap that writing a chunk of `bytes` takes.
pub(super) fn memory(bytes: usize, filters: &[Filter], may_patch: bool) -> (usize, usize) {
    // The input and the output of a filter, and the chunk that is patched or cached.
    let copies = 3 * bytes + ENCODER_BYTES;
    match deflation(filters) {
        Some(_) => (bytes + bound(bytes), if may_patch { copies } else { DEFLATER_BYTES }),
        None => (bytes, if filters.is_empty() && !may_patch { bytes } else { copies }),
    }
}

/// Room for any zlib stream of `bytes`: libdeflate adds 5 bytes in 5,000, and a frame.
fn bound(bytes: usize) -> usize {
    bytes + bytes / 512 + 64
}

/// Whether to shuffle, and the level, if the filters are no more than that.
fn deflation(filters: &[Filter]) -> Option<(bool, CompressionLvl)> {
    let (last, before) = filters.split_last().filter(|(last, _)| last.id == FILTER_DEFLATE)?;
    let level = CompressionLvl::new((*last.cd_values.first()?).min(9) as i32).ok()?;
    match before {
        [] => Some((false, level)),
        [only] => (only.id == FILTER_SHUFFLE).then_some((true, level)),
        _ => None,
    }
}

pub(super) struct Chunks {
    dataset: H5Dataset,
    pipeline: FilterPipeline,
    /// What each axis adds to the number of a chunk, unless chunks cannot be stored by number.
    steps: Option<Vec<u64>>,
    /// Later indexes allow a dataset to keep its edge chunks unfiltered, which cannot be asked.
    filters_edges: bool,
    /// One element, for the part of a chunk that lies past the edge.
    fill: Vec<u8>,
    is_enum: bool,
}

impl Chunks {
    pub(super) fn new(dataset: H5Dataset, slot: &Slot) -> Result<Self> {
        let stored = dataset.datatype()?;
        let is_native = datatype::stored_encoding(&stored).is_some_and(|encoding| {
            encoding.size() == 1 || Encoding::named(slot.dtype.name()) == Ok(encoding)
        });
        let limits = dataset.max_shape()?;
        let chunk = slot.info.chunk.as_deref().filter(|_| is_native);
        Ok(Self {
            pipeline: FilterPipeline { filters: dataset.filters()? },
            steps: chunk.and_then(|chunk| steps(&limits, &wide(chunk))),
            filters_edges: dataset.chunk_index()? == Some(ChunkIndex::BtreeV1),
            fill: match dataset.fill_value()? {
                FillValue::UserDefined(bytes) if bytes.len() == slot.dtype.size() => bytes,
                _ => vec![0; slot.dtype.size()],
            },
            is_enum: datatype::name(&stored) == "bool",
            dataset,
        })
    }

    /// Writes `region`, which counts from the first element of the dataset.
    pub(super) fn write(
        &self,
        slot: &Slot,
        region: &Region,
        data: &[u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        if slot.action == Action::Compare {
            return self.compare(slot, region, data);
        }
        if let Some((chunk, steps)) = slot.info.chunk.as_ref().zip(self.steps.as_ref()) {
            let covers = |axis: usize| {
                let range = region.range(axis);
                let is_edge = self.filters_edges && range.end == slot.shape[axis];
                range.start.is_multiple_of(chunk[axis]) && (range.len() == chunk[axis] || is_edge)
            };
            let mut terms = (0..chunk.len())
                .map(|axis| ((region.start[axis] / chunk[axis]) as u64).checked_mul(steps[axis]));
            let number = terms.try_fold(0u64, |sum, term| sum.checked_add(term?));
            if let Some(number) = number.filter(|_| (0..chunk.len()).all(covers)) {
                return self.write_chunk(number, chunk, &region.len, data, scratch);
            }
        }
        if self.is_enum {
            let truths: Vec<HBool> = data.iter().map(|&byte| (byte != 0).into()).collect();
            return self.write_box(region, &truths);
        }
        with_number!(slot.dtype, T => self.write_box::<T>(region, bytemuck::cast_slice(data)))
    }

    fn write_box<T: H5Type>(&self, region: &Region, values: &[T]) -> Result<()> {
        match region.rank() {
            0 => self.dataset.write_raw(values),
            _ => self.dataset.write_slice(&wide(&region.start), &wide(&region.len), values),
        }
    }

    /// Stores a chunk of which `data` is the corner of shape `len`.
    fn write_chunk(
        &self,
        number: u64,
        chunk: &[usize],
        len: &[usize],
        data: &[u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let size = self.fill.len();
        let bytes = volume(chunk) * size;
        let (plain, encoded) = scratch.split_at_mut(bytes);
        let deflation = deflation(&self.pipeline.filters);
        let image = match deflation {
            Some((true, _)) if size > 1 => {
                shuffle(self.padded(chunk, len, data, &mut encoded[..bytes]), size, plain);
                &*plain
            }
            _ => self.padded(chunk, len, data, plain),
        };
        if let Some((_, level)) = deflation {
            let len = Compressor::new(level).zlib_compress(image, encoded);
            let len = len.map_err(|error| Hdf5Error::InvalidState(error.to_string()))?;
            self.dataset.write_chunk_raw(number, &encoded[..len], 0)
        } else if self.pipeline.filters.is_empty() {
            self.dataset.write_chunk(number, image)
        } else {
            let (encoded, skipped) = apply_filters_masked(&self.pipeline, image)?;
            self.dataset.write_chunk_raw(number, &encoded, skipped)
        }
    }

    fn padded<'a>(
        &self,
        chunk: &[usize],
        len: &[usize],
        data: &'a [u8],
        room: &'a mut [u8],
    ) -> &'a [u8] {
        if len == chunk {
            return data;
        }
        match self.fill.iter().all(|&byte| byte == 0) {
            true => room.fill(0),
            false => {
                room.chunks_exact_mut(self.fill.len()).for_each(|it| it.copy_from_slice(&self.fill))
            }
        }
        let whole = Dense { offset: 0, shape: chunk, column_major: false };
        let Ok(()) = whole.for_each_run(&Region::whole(len), self.fill.len(), |at, run| {
            room[at as usize..][..run.len()].copy_from_slice(&data[run]);
            Ok::<_, Infallible>(())
        });
        room
    }

    fn compare(&self, slot: &Slot, region: &Region, data: &[u8]) -> Result<()> {
        let stored = self.dataset.datatype()?;
        let encoding =
            Encoding::named(&datatype::name(&stored)).map_err(Hdf5Error::InvalidState)?;
        let mut words = vec![0u64; (region.volume() * encoding.size()).div_ceil(size_of::<u64>())];
        let old = &mut bytemuck::cast_slice_mut(&mut words)[..region.volume() * encoding.size()];
        read_stored(&self.dataset, region, encoding.size(), old)?;
        let is_same = |(old, new): (&[u8], &[u8])| {
            let (old, new) =
                (encoding.value(old).number(), Value::from_bytes(slot.dtype, new).number());
            let (a, b) = (old.to_complex(), new.to_complex());
            a == b && old.to_i128() == new.to_i128() || a.is_nan() && b.is_nan()
        };
        match old.chunks(encoding.size()).zip(data.chunks(slot.dtype.size())).all(is_same) {
            true => Ok(()),
            false => Err(Hdf5Error::InvalidState(OTHER_COORDINATE.into())),
        }
    }
}

/// Chunks are numbered in row-major order over the largest shape, with an unlimited axis slowest.
pub(super) fn steps(limits: &[Option<u64>], chunk: &[u64]) -> Option<Vec<u64>> {
    let slowest = limits.iter().position(Option::is_none).unwrap_or(0);
    let (mut steps, mut step) = (vec![0; chunk.len()], 1u64);
    for axis in (0..chunk.len()).rev().filter(|&axis| axis != slowest) {
        steps[axis] = step;
        step = step.checked_mul(limits.get(axis).copied()??.div_ceil(chunk[axis]))?;
    }
    *steps.get_mut(slowest)? = step;
    Some(steps)
}

/// Gathers the first byte of every element, then the second, and so on.
fn shuffle(data: &[u8], size: usize, out: &mut [u8]) {
    fn by<const N: usize>(data: &[u8], out: &mut [u8], pick: impl Fn([u8; N], usize) -> u8) {
        let elements = data.as_chunks::<N>().0;
        for (index, plane) in out.chunks_exact_mut(elements.len()).enumerate() {
            plane
                .iter_mut()
                .zip(elements)
                .for_each(|(byte, element)| *byte = pick(*element, 8 * index));
        }
    }
    // Shifts are vectorised, where picking a byte by its index is not.
    match size {
        2 => by(data, out, |it, bits| (u16::from_le_bytes(it) >> bits) as u8),
        4 => by(data, out, |it, bits| (u32::from_le_bytes(it) >> bits) as u8),
        8 => by(data, out, |it, bits| (u64::from_le_bytes(it) >> bits) as u8),
        _ => by(data, out, |it: [u8; 16], bits| it[bits / 8]),
    }
}
