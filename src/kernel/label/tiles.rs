//! How a mask is cut into tiles, and the pieces of one tile.
//!
//! A *segment* is a part of a tile that is contiguous in the whole array's row-major order. Objects
//! are counted by the segment in which they begin, which is what numbers them in that order.

use std::sync::Mutex;

use super::runs::{Runs, advance};
use super::{Structure, WORD};
use crate::kernel::block::Fetch;
use crate::types::{Dims, Region, Result, lock, volume};

/// Segments are at least this long where tiles allow, so that a count for each takes little.
const SEGMENT_ELEMENTS: usize = 1 << 13;
/// A larger tile would save few faces, and its runs would fall out of cache.
const MOST_ELEMENTS: usize = 1 << 21;
/// The least room that a tile is given.
const LEAST_ELEMENTS: usize = 1 << 9;
/// The most heap for a run, for the piece that it may be, and for its copy on a face.
const RUN_BYTES: usize = 32;

pub(crate) struct Tiles {
    pub(super) shape: Dims,
    /// Whole words along the last axis, unless it is the whole of that.
    pub(super) tile: Dims,
    pub(super) structure: Structure,
    /// The last axis that is cut, or else the first.
    cut: usize,
    /// The pieces of each tile, from its survey until it is painted, if there is room for them all.
    kept: Vec<Mutex<Option<Pieces>>>,
}

/// The components of a tile and the layers beyond it.
pub(super) struct Pieces {
    pub(super) runs: Runs,
    /// The piece of each run.
    pub(super) of_run: Vec<u32>,
    /// For each piece, whether it lies on a face that another tile shares.
    pub(super) is_shared: Vec<bool>,
}

/// A row of a tile.
pub(super) struct Row {
    /// Its number among the rows of the [`Runs`].
    pub(super) number: usize,
    /// The row-major position of its first element in the whole array.
    pub(super) position: usize,
}

impl Tiles {
    /// Tiles as near to cubes as segments allow. `shape` has an axis, and is not empty.
    pub(crate) fn new(shape: &[usize], structure: Structure, bytes: usize) -> Self {
        let (last, most) =
            (shape.len() - 1, (2 * bytes / RUN_BYTES).clamp(LEAST_ELEMENTS, MOST_ELEMENTS));
        let (mut tile, mut cut) = (Dims::from_slice(shape), 0);
        while volume(&tile) > most {
            let keeps_segments = |&axis: &usize| {
                axis < cut || volume(&tile[axis..]) / 2 >= SEGMENT_ELEMENTS.min(most / 8)
            };
            let long = (0..=last).rev().filter(|&axis| tile[axis] > 1);
            let Some(axis) = long.filter(keeps_segments).max_by_key(|&axis| tile[axis]) else {
                break;
            };
            tile[axis] =
                tile[axis].div_ceil(2).next_multiple_of(if axis == last { WORD } else { 1 });
            cut = cut.max(axis);
        }
        Self { shape: shape.into(), tile, structure, cut, kept: Vec::new() }
    }

    /// Has the pieces of all tiles kept if `most_bytes` is enough for that, and gives what it takes.
    pub(crate) fn keep_within(&mut self, most_bytes: usize) -> usize {
        let bytes = self.count().saturating_mul(self.heap_bytes());
        if bytes > most_bytes {
            return 0;
        }
        self.kept.resize_with(self.count(), Mutex::default);
        bytes
    }

    /// Swaps `pieces` for those that are kept of `tile`, if any may be.
    pub(super) fn swap_kept(&self, tile: &Region, pieces: Option<Pieces>) -> Option<Pieces> {
        let mut slot = lock(self.kept.get(self.number(tile))?);
        std::mem::replace(&mut slot, pieces)
    }

    fn along(&self, axis: usize) -> usize {
        self.shape[axis].div_ceil(self.tile[axis])
    }

    pub(super) fn count(&self) -> usize {
        self.stride(0) * self.along(0)
    }

    /// How far apart the numbers of neighbours along `axis` are.
    pub(super) fn stride(&self, axis: usize) -> usize {
        (axis + 1..self.shape.len()).map(|axis| self.along(axis)).product()
    }

    pub(super) fn number(&self, tile: &Region) -> usize {
        (0..tile.rank()).map(|axis| tile.start[axis] / self.tile[axis] * self.stride(axis)).sum()
    }

    pub(super) fn segments(&self) -> usize {
        volume(&self.shape[..self.cut]) * self.along(self.cut)
    }

    /// The segment that holds the element at a row-major position.
    pub(super) fn segment(&self, position: usize) -> usize {
        let (index, len) = (position / volume(&self.shape[self.cut + 1..]), self.shape[self.cut]);
        index / len * self.along(self.cut) + index % len / self.tile[self.cut]
    }

    /// The most heap that the pieces of one tile take.
    pub(super) fn heap_bytes(&self) -> usize {
        let shape = self.extended(&Region::whole(&self.tile)).len;
        let (len, rows) = (shape[shape.len() - 1], volume(&shape[..shape.len() - 1]));
        let runs = if self.structure.joins_rows { len.div_ceil(2) } else { len };
        rows.saturating_mul(runs * RUN_BYTES + size_of::<u64>())
    }

    /// A tile with the layers beyond it.
    pub(super) fn extended(&self, tile: &Region) -> Region {
        (0..tile.rank())
            .map(|axis| tile.start[axis]..self.shape[axis].min(tile.range(axis).end + 1))
            .collect()
    }

    /// The faces that a tile shares, each as an axis and whether it is the far one.
    pub(super) fn faces(&self, tile: &Region) -> impl Iterator<Item = (usize, bool)> {
        let sides = (0..tile.rank()).flat_map(|axis| [(axis, false), (axis, true)]);
        sides.filter(|&(axis, is_far)| match is_far {
            true => tile.range(axis).end < self.shape[axis],
            false => tile.start[axis] > 0,
        })
    }

    pub(super) fn pieces(
        &self,
        tile: &Region,
        bits: &mut dyn Fetch,
        scratch: &mut [u8],
    ) -> Result<Pieces> {
        if let Some(pieces) = self.swap_kept(tile, None) {
            return Ok(pieces);
        }
        let extended = self.extended(tile);
        let words = packed(&extended);
        bits.read(0, &words, scratch)?;
        let words = &bytemuck::cast_slice(scratch)[..words.volume()];
        let runs = Runs::of_bits(words, &extended.len, &self.structure);
        let (of_run, count) = runs.components(&self.structure);
        let mut is_shared = vec![false; count];
        for (axis, is_far) in self.faces(tile) {
            runs.each_on_face(axis, is_far, |runs| {
                runs.for_each(|run| is_shared[of_run[run] as usize] = true)
            });
        }
        Ok(Pieces { runs, of_run, is_shared })
    }

    /// The rows of a tile in order, without those of the layers beyond it.
    pub(super) fn rows<'a>(
        &'a self,
        tile: &'a Region,
        runs: &'a Runs,
    ) -> impl Iterator<Item = Row> {
        let last = tile.rank() - 1;
        let mut index = Dims::from_elem(0, last);
        (0..volume(&tile.len[..last])).map(move |_| {
            let number = (0..last).fold(0, |flat, axis| flat * runs.outer()[axis] + index[axis]);
            let row = (0..last)
                .fold(0, |flat, axis| flat * self.shape[axis] + tile.start[axis] + index[axis]);
            advance(&mut index, &tile.len[..last]);
            Row { number, position: row * self.shape[last] + tile.start[last] }
        })
    }
}

/// The words of the packed mask that hold `region`.
pub(super) fn packed(region: &Region) -> Region {
    let (mut words, last) = (region.clone(), region.rank() - 1);
    words.set_range(last, region.start[last] / WORD..region.range(last).end.div_ceil(WORD));
    words
}
