//! What the engine needs in order to read a stored array.

use std::sync::Arc;

use crate::types::{DType, Dims, Region, Result, Strides};

/// A stored array. Many threads read one at once.
pub(crate) trait Source: Send + Sync {
    fn info(&self) -> &SourceInfo;

    /// The part that is stored, if the format extends that with fill.
    fn unpadded(&self) -> Option<Arc<dyn Source>> {
        None
    }

    /// Reads `region` into `out` in native byte order, with every `bool` 0 or 1.
    ///
    /// For [`Access::Chunks`], `region` is one chunk cut off at the array's edge, and `out` has
    /// room for a whole chunk. For [`Access::Ranges`], `region` is any box inside one chunk, and
    /// `out` has room for that box. `scratch` has [`SourceInfo::scratch_bytes`]. Both are aligned
    /// to the element and hold leftovers of earlier reads.
    fn read(&self, region: &Region, out: &mut [u8], scratch: &mut [u8]) -> Result<Loaded>;
}

#[derive(Clone, Debug)]
pub(crate) struct SourceInfo {
    /// The path, and the array's name in it, as messages show them.
    pub(crate) name: String,
    /// The dtype that `read` gives.
    pub(crate) dtype: DType,
    pub(crate) shape: Dims,
    /// The shape of the regular chunks, with no zero. A contiguous array is one chunk.
    pub(crate) chunk: Dims,
    pub(crate) access: Access,
    /// Whether a read mostly [waits](super::wait), so that many should be under way at once.
    pub(crate) is_remote: bool,
    /// Pooled memory that one `read` is lent.
    pub(crate) scratch_bytes: usize,
    /// The most that one `read` allocates by itself, inside a codec or a library.
    pub(crate) heap_bytes: usize,
}

impl SourceInfo {
    /// Of a local array in one piece, whose reads need no memory of their own.
    pub(super) fn contiguous(
        name: String,
        dtype: DType,
        shape: &[usize],
        column_major: bool,
    ) -> Self {
        Self {
            name,
            dtype,
            shape: shape.into(),
            chunk: shape.iter().map(|&len| len.max(1)).collect(),
            access: Access::Ranges { column_major },
            is_remote: false,
            scratch_bytes: 0,
            heap_bytes: 0,
        }
    }
}

/// The least that a source can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Whole chunks, as when they are compressed or carry a checksum.
    Chunks,
    /// Any box, at the price of a system call for each contiguous run.
    Ranges { column_major: bool },
}

/// What one read gave.
#[derive(Debug)]
pub(crate) struct Loaded {
    /// How the region lies in `out`, from its first byte.
    pub(crate) strides: Strides,
    /// Bytes taken from storage.
    pub(crate) bytes_read: usize,
}
