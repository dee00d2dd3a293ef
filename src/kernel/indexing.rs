//! Kernels that move rows by their positions along an axis.
//!
//! A row is all of a box that has one index along the axis. Positions are `int64` and in range.

pub(crate) mod exchange;
pub(crate) mod nonzero;
pub(crate) mod overwrite;
pub(crate) mod pick;
pub(crate) mod search;
pub(crate) mod table;

use bytemuck::Pod;

use crate::types::{Region, volume};

/// How the rows of a box lie in memory: each is `outer` runs of `run_bytes`.
#[derive(Clone, Copy)]
struct Rows {
    outer: usize,
    run_bytes: usize,
}

impl Rows {
    fn of(shape: &[usize], axis: usize, element_size: usize) -> Self {
        Self { outer: volume(&shape[..axis]), run_bytes: volume(&shape[axis + 1..]) * element_size }
    }

    fn bytes(self, count: usize) -> usize {
        self.outer * self.run_bytes * count
    }

    /// Copies row `a` of `from` to row `b` of `to` for each `(a, b)`, in order. Both are whole boxes.
    #[inline(always)]
    fn copy(self, from: &[u8], to: &mut [u8], pairs: impl Iterator<Item = (usize, usize)> + Clone) {
        #[inline(always)]
        fn short<const N: usize>(
            from: &[u8],
            to: &mut [u8],
            pairs: impl Iterator<Item = (usize, usize)>,
        ) {
            let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
            pairs.for_each(|(a, b)| to[b] = from[a]);
        }
        let (from_bytes, to_bytes) = (from.len() / self.outer, to.len() / self.outer);
        for (from, to) in from.chunks_exact(from_bytes).zip(to.chunks_exact_mut(to_bytes)) {
            let pairs = pairs.clone();
            match self.run_bytes {
                1 => short::<1>(from, to, pairs),
                2 => short::<2>(from, to, pairs),
                4 => short::<4>(from, to, pairs),
                8 => short::<8>(from, to, pairs),
                16 => short::<16>(from, to, pairs),
                n => pairs.for_each(|(a, b)| to[b * n..][..n].copy_from_slice(&from[a * n..][..n])),
            }
        }
    }
}

/// Cuts `count` elements off the front of aligned scratch. The rest stays aligned.
fn carve<'a, T: Pod>(scratch: &mut &'a mut [u8], count: usize) -> &'a mut [T] {
    let bytes = count * size_of::<T>();
    let (front, rest) = std::mem::take(scratch).split_at_mut(carved_bytes(&[bytes]));
    *scratch = rest;
    bytemuck::cast_slice_mut(&mut front[..bytes])
}

/// The scratch from which pieces of these sizes can be carved.
fn carved_bytes(pieces: &[usize]) -> usize {
    pieces.iter().map(|bytes| bytes.next_multiple_of(64)).sum()
}

/// A box of a one-dimensional array.
fn stretch(range: std::ops::Range<usize>) -> Region {
    std::iter::once(range).collect()
}

/// `region`, but with `range` along `axis`.
fn with_range(region: &Region, axis: usize, range: std::ops::Range<usize>) -> Region {
    let mut region = region.clone();
    region.set_range(axis, range);
    region
}
