//! Reads and writes a dataset that the caller has open in the HDF Group's library.
//!
//! Every call takes that library's one lock, so only the computing runs in parallel.

use std::sync::Arc;

use hdf5::types::{FloatSize, TypeDescriptor};
use hdf5::{Dataset, Hyperslab, Selection, SliceOrIndex};
use ndarray::{ArrayViewD, IxDyn};

use super::container::{chunk_bytes, full_name};
use super::input::malformed;
use super::{Access, Loaded, Sink, Source, SourceInfo, Target, TargetInfo, TemporaryArray};
use crate::types::{
    DType, Error, ErrorKind, Grid, Region, Result, Tuple, check_shape, row_major_strides, volume,
    with_element,
};

/// The library's chunk cache and its buffer for conversions.
const LIBRARY_BYTES: usize = 9 << 20;

/// A dataset of the caller's, as a source.
#[derive(Clone)]
pub(crate) struct HeldDataset {
    dataset: Dataset,
    info: SourceInfo,
}

impl HeldDataset {
    pub(crate) fn new(dataset: &Dataset) -> Result<Self> {
        let name = full_name(&dataset.filename(), dataset.name().trim_start_matches('/'));
        let failed = |error| failure(&name, error);
        let stored = dataset.dtype().and_then(|it| it.to_descriptor()).map_err(failed)?;
        let unsupported = || malformed(&name, format!("dtype {stored} is not supported"));
        let dtype = dtype(&stored).ok_or_else(unsupported)?;
        let space = dataset.space().map_err(failed)?;
        if space.is_null() {
            return Err(malformed(name, "the dataset has no shape and no values"));
        }
        let shape = space.shape();
        check_shape(&shape).map_err(|error| malformed(&name, error))?;
        let (chunk, access) = match dataset.chunk() {
            Some(chunk) => (chunk.into(), Access::Chunks),
            // Each read allocates its result, so even these need a bound.
            None => (
                Grid::open(shape.len()).chunk_shape(&shape, dtype.size()),
                Access::Ranges { column_major: false },
            ),
        };
        let bytes = chunk_bytes(&chunk, dtype.size()).map_err(|cause| malformed(&name, cause))?;
        // The result, and the input and the output of a filter.
        let (shape, heap_bytes) = (shape.into(), 3 * bytes + LIBRARY_BYTES);
        let info = SourceInfo {
            name,
            dtype,
            shape,
            chunk,
            access,
            is_remote: false,
            scratch_bytes: 0,
            heap_bytes,
        };
        Ok(Self { dataset: dataset.clone(), info })
    }

    /// A target for an array of the same shape and dtype.
    pub(crate) fn target(self, shape: &[usize], dtype: DType) -> Result<Arc<dyn Target>> {
        let SourceInfo { name, shape: room, dtype: stored, .. } = &self.info;
        if shape != &room[..] {
            let cause = format!("{name}: shape {} does not fit {}", Tuple(shape), Tuple(room));
            return Err(Error::new(ErrorKind::Shape, cause));
        }
        if dtype != *stored {
            let cause = format!("{name}: cannot write {dtype} into an array of {stored}; cast it");
            return Err(Error::new(ErrorKind::DType, cause));
        }
        let info = TargetInfo {
            name: name.clone(),
            chunk: None,
            offset: Default::default(),
            is_remote: false,
            scratch_bytes: 0,
            heap_bytes: 0,
        };
        Ok(Arc::new(HeldTarget { held: self, info }))
    }

    fn write(&self, region: &Region, data: &[u8]) -> hdf5::Result<()> {
        with_element!(self.info.dtype, T => {
            let values: &[T] = bytemuck::checked::cast_slice(data);
            self.dataset.write_slice(ArrayViewD::from_shape(&region.len[..], values)?, selection(region))
        })
    }
}

impl Source for HeldDataset {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn read(&self, region: &Region, out: &mut [u8], _: &mut [u8]) -> Result<Loaded> {
        let failed = |error| failure(&self.info.name, error);
        let bytes_read = region.volume() * self.info.dtype.size();
        with_element!(self.info.dtype, T => {
            let values = self.dataset.read_slice::<T, _, IxDyn>(selection(region)).map_err(failed)?;
            let bytes: &[u8] = bytemuck::cast_slice(values.as_slice().unwrap_or_default());
            if bytes.len() != bytes_read {
                return Err(malformed(&self.info.name, "its shape has changed; open it again"));
            }
            out[..bytes_read].copy_from_slice(bytes);
        });
        Ok(Loaded { strides: row_major_strides(&region.len), bytes_read })
    }
}

struct HeldTarget {
    held: HeldDataset,
    info: TargetInfo,
}

/// The values wait in a temporary file until all are computed, since the dataset may be an input.
struct HeldSink {
    held: HeldDataset,
    staged: TemporaryArray,
}

impl Target for HeldTarget {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        let staged = TemporaryArray::create(None, self.held.info.dtype, &self.held.info.shape)?;
        Ok(Box::new(HeldSink { held: self.held.clone(), staged }))
    }
}

impl Sink for HeldSink {
    fn write(&self, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        self.staged.write(region, data, scratch)
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let SourceInfo { name, dtype, shape, chunk, .. } = &self.held.info;
        let mut words = vec![0u64; (volume(chunk) * dtype.size()).div_ceil(size_of::<u64>())];
        let end_of = |axis: usize, at: usize| at + chunk[axis];
        Region::whole(shape).split(end_of, |part| {
            let data = &mut bytemuck::cast_slice_mut(&mut words)[..part.volume() * dtype.size()];
            self.staged.read(part, data, &mut [])?;
            self.held.write(part, data).map_err(|error| failure(name, error))
        })?;
        self.held.dataset.flush().map_err(|error| failure(name, error))
    }
}

fn dtype(stored: &TypeDescriptor) -> Option<DType> {
    let bits = 8 * stored.size();
    match stored {
        TypeDescriptor::Boolean => Some(DType::Bool),
        TypeDescriptor::Integer(_) => DType::from_name(&format!("int{bits}")),
        TypeDescriptor::Unsigned(_) => DType::from_name(&format!("uint{bits}")),
        TypeDescriptor::Float(FloatSize::U8) => Some(DType::F64),
        TypeDescriptor::Float(_) => Some(DType::F32),
        _ => None,
    }
}

fn selection(region: &Region) -> Selection {
    let slices: Vec<SliceOrIndex> =
        (0..region.rank()).map(|axis| region.range(axis).into()).collect();
    if slices.is_empty() { Selection::All } else { Hyperslab::from(slices).into() }
}

fn failure(name: &str, error: hdf5::Error) -> Error {
    Error::new(ErrorKind::Io, format_args!("{name}: {error}"))
}
