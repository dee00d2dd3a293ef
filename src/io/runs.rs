//! A box of an uncompressed array, as the fewest contiguous runs of a file.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::encoding::Encoding;
use super::{Loaded, os};
use crate::types::{Dims, Region, Strides, row_major_strides, volume};

/// An array laid out densely in a file.
pub(super) struct Dense<'a> {
    /// Where its first element is, in bytes.
    pub(super) offset: u64,
    pub(super) shape: &'a [usize],
    pub(super) column_major: bool,
}

impl Dense<'_> {
    /// Reads `region` densely into `out`, keeping the order of the file.
    pub(super) fn read(
        &self,
        file: &File,
        encoding: Encoding,
        region: &Region,
        out: &mut [u8],
    ) -> io::Result<Loaded> {
        self.for_each_run(region, encoding.size(), |at, run| os::read_at(file, &mut out[run], at))?;
        encoding.decode(out, region.volume());
        let mut strides: Strides = row_major_strides(&self.slowest_first(&region.len));
        if self.column_major {
            strides.reverse();
        }
        Ok(Loaded { strides, bytes_read: region.volume() * encoding.size() })
    }

    /// Visits each run's position in the file and its bytes in a dense copy of `region`.
    pub(super) fn for_each_run<E>(
        &self,
        region: &Region,
        element_size: usize,
        mut visit: impl FnMut(u64, Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let shape = self.slowest_first(self.shape);
        let (start, len) = (self.slowest_first(&region.start), self.slowest_first(&region.len));
        // A run spans the last axis that the box does not cover, and all axes after it.
        let outer = (0..shape.len()).rfind(|&axis| len[axis] != shape[axis]).unwrap_or(0);
        let run_bytes = volume(&len[outer..]) * element_size;
        let end_of = |axis: usize, index: usize| if axis < outer { index + 1 } else { usize::MAX };
        let mut done = 0;
        Region { start, len }.split(end_of, |run| {
            let first = run.start.iter().zip(&shape).fold(0, |flat, (at, len)| flat * len + at);
            done += run_bytes;
            visit(self.offset + (first * element_size) as u64, done - run_bytes..done)
        })
    }

    fn slowest_first(&self, dims: &[usize]) -> Dims {
        let mut dims = Dims::from_slice(dims);
        if self.column_major {
            dims.reverse();
        }
        dims
    }
}
