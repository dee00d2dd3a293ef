//! An array too large to keep whole: one blob for each tile of its writer.
//!
//! A blob holds its tile cut again along the reader's tiles, one row-major piece after another. A
//! reader therefore gets each piece with one read, which makes this the exchange between two grids.
//! Offsets follow from the cuts, so no index of pieces exists.

use std::sync::Arc;

use super::{Shelf, Spill};
use crate::types::{Cuts, Region, Result, volume};

pub(crate) struct Pieces {
    pub(crate) tiles: Cuts,
    pub(crate) readers: Cuts,
    element_size: usize,
    pub(crate) shelf: Arc<Shelf>,
}

impl Pieces {
    pub(crate) fn new(spill: &Arc<Spill>, tiles: Cuts, readers: Cuts, element_size: usize) -> Self {
        Self { shelf: Shelf::new(spill, tiles.count()), tiles, readers, element_size }
    }

    pub(crate) fn bytes(&self) -> usize {
        volume(&self.tiles.shape) * self.element_size
    }

    /// Gives the number of bytes that went to disk. It may overwrite `data`.
    pub(crate) fn put(&self, tile: &Region, data: &mut [u8]) -> Result<usize> {
        self.shelf.put_elements(self.tiles.number(&tile.start), data, self.element_size)
    }

    /// The piece that holds `index`.
    pub(crate) fn around(&self, index: &[usize]) -> Region {
        self.tiles.around(index).intersection(&self.readers.around(index))
    }

    /// The first element of `piece`, unless it was spilled.
    pub(crate) fn resident(&self, piece: &Region) -> Option<*mut u8> {
        let blob = self.shelf.resident(self.tiles.number(&piece.start))?;
        Some(blob.wrapping_add(self.skip(piece)))
    }

    /// Reads `part`, which lies in one piece, unless that is resident.
    pub(crate) fn read_if_spilled(&self, part: &Region, out: &mut [u8]) -> Result<()> {
        let (number, piece) = (self.tiles.number(&part.start), self.around(&part.start));
        self.shelf.read_if_spilled(
            number,
            self.skip(&piece),
            &piece.len,
            &part.within(&piece.start),
            out,
        )
    }

    fn skip(&self, piece: &Region) -> usize {
        self.tiles.around(&piece.start).offset_of(piece) * self.element_size
    }
}
