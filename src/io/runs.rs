//! A box of an uncompressed array, as the fewest contiguous runs of a file.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::encoding::Encoding;
use super::{Loaded, os};
use crate::types::{Dims, Region, Strides, row_major_strides, volume};

/// Reading a row of up to this many bytes whole costs less than a system call for a part of it.
const SHORT_ROW_BYTES: usize = 2 << 10;
/// The short rows that are read at once, and are still in L1 when their parts are copied out.
const BATCH_BYTES: usize = 32 << 10;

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
        let bytes_read = self.read_bytes(file, region, encoding.size(), out)?;
        encoding.decode(out, region.volume());
        let mut strides: Strides = row_major_strides(&self.slowest_first(&region.len));
        if self.column_major {
            strides.reverse();
        }
        Ok(Loaded { strides, bytes_read })
    }

    /// [`read`](Self::read) with no decoding. Gives the bytes that it took from the file.
    pub(super) fn read_bytes(
        &self,
        file: &File,
        region: &Region,
        element_size: usize,
        out: &mut [u8],
    ) -> io::Result<usize> {
        self.read_with(|out, at| os::read_at(file, out, at), region, element_size, out)
    }

    /// The same from whatever `read_at` reads.
    pub(super) fn read_with<E>(
        &self,
        read_at: impl Fn(&mut [u8], u64) -> Result<(), E>,
        region: &Region,
        element_size: usize,
        out: &mut [u8],
    ) -> Result<usize, E> {
        let shape = self.slowest_first(self.shape);
        let (start, len) = (self.slowest_first(&region.start), self.slowest_first(&region.len));
        let bytes_from = |axis: usize| volume(&shape[axis..]).saturating_mul(element_size);
        let last_cut = (0..shape.len()).rfind(|&axis| len[axis] != shape[axis]).unwrap_or(0);
        let short = (1..=last_cut).find(|&axis| bytes_from(axis) <= SHORT_ROW_BYTES);
        let Some(inner) = short.filter(|_| volume(&len[..last_cut]) > 1 && region.volume() > 0)
        else {
            self.for_each_run(region, element_size, |at, run| read_at(&mut out[run], at))?;
            return Ok(region.volume() * element_size);
        };

        // The axes from `inner` on are one row, of which every row gives the same runs.
        let (row_bytes, mut runs) = (bytes_from(inner), Vec::new());
        let wanted = Region { start: start[inner..].into(), len: len[inner..].into() };
        let row = Dense { offset: 0, shape: &shape[inner..], column_major: false };
        row.for_each_run(&wanted, element_size, |at, run| {
            runs.push((at as usize, run));
            Ok::<(), E>(())
        })?;
        let wanted_bytes = wanted.volume() * element_size;
        let rows = Region { start: start[..inner].into(), len: len[..inner].into() };
        let (mut buffer, batch_bytes) = ([0; BATCH_BYTES], BATCH_BYTES / row_bytes * row_bytes);
        let all = Dense { offset: self.offset, shape: &shape[..inner], column_major: false };
        all.for_each_run(&rows, row_bytes, |at, span| {
            for first in span.clone().step_by(batch_bytes) {
                let batch = &mut buffer[..batch_bytes.min(span.end - first)];
                read_at(batch, at + (first - span.start) as u64)?;
                let out = &mut out[first / row_bytes * wanted_bytes..];
                for (from, to) in &runs {
                    let targets = out[to.start..].chunks_mut(wanted_bytes);
                    copy_fronts(batch[*from..].chunks(row_bytes).zip(targets), to.len());
                }
            }
            Ok::<(), E>(())
        })?;
        Ok(rows.volume() * row_bytes)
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

/// Copies the first `len` bytes of each pair. One element takes a move rather than a call.
fn copy_fronts<'a>(pairs: impl Iterator<Item = (&'a [u8], &'a mut [u8])>, len: usize) {
    match len {
        1 => pairs.for_each(|(from, to)| to[0] = from[0]),
        2 => pairs.for_each(|(from, to)| to[..2].copy_from_slice(&from[..2])),
        4 => pairs.for_each(|(from, to)| to[..4].copy_from_slice(&from[..4])),
        8 => pairs.for_each(|(from, to)| to[..8].copy_from_slice(&from[..8])),
        _ => pairs.for_each(|(from, to)| to[..len].copy_from_slice(&from[..len])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes that a read of a box takes, once it is checked against a loop over its elements.
    fn checked(shape: [usize; 3], ranges: [Range<usize>; 3], size: usize) -> usize {
        let bytes = Vec::from_iter((0..5 + volume(&shape) * size).map(|at| (at % 251) as u8));
        let file = tempfile::tempfile().unwrap();
        os::write_at(&file, &bytes, 0).unwrap();
        let mut expected = Vec::<u8>::new();
        for i in ranges[0].clone() {
            for j in ranges[1].clone() {
                for k in ranges[2].clone() {
                    expected
                        .extend(&bytes[5 + ((i * shape[1] + j) * shape[2] + k) * size..][..size]);
                }
            }
        }
        let [by_rows, by_columns] = [false, true].map(|column_major| {
            let (mut shape, mut ranges) = (shape, ranges.clone());
            if column_major {
                shape.reverse();
                ranges.reverse();
            }
            let array = Dense { offset: 5, shape: &shape, column_major };
            let mut found = vec![0; expected.len()];
            let taken = array.read_bytes(&file, &Region::from_iter(ranges), size, &mut found);
            assert!(found == expected, "{shape:?} of {size} bytes");
            taken.unwrap()
        });
        assert_eq!(by_rows, by_columns);
        by_rows
    }

    #[test]
    fn parts_of_short_rows_are_read_with_their_gaps() {
        for size in [1, 2, 4, 8, 16] {
            assert_eq!(checked([1, 12_000, 3], [0..1, 7..12_000, 2..3], size), 11_993 * 3 * size);
            assert_eq!(checked([900, 5, 4], [3..900, 1..4, 1..3], size), 897 * 20 * size);
            assert_eq!(checked([4, 800, 3], [1..4, 9..709, 0..2], size), 3 * 700 * 3 * size);
        }
    }

    #[test]
    fn long_rows_and_single_runs_are_read_exactly() {
        assert_eq!(checked([2, 9, 600], [0..2, 2..5, 7..9], 4), 12 * 4);
        assert_eq!(checked([9, 5, 4], [3..4, 2..3, 1..3], 8), 2 * 8);
    }
}
