//! An array whose boxes were recorded by the tasks of a job.

use std::collections::BTreeSet;
use std::convert::Infallible;

use foldhash::HashMap;

use super::runs::Dense;
use crate::journal::Piece;
use crate::types::{Dims, Region, Result};

pub(super) struct Mosaic {
    tiles: Vec<(Region, Piece)>,
    /// Where tiles start along each axis.
    edges: Vec<BTreeSet<usize>>,
    /// The tile of each cell that the edges make, by its first index.
    cells: HashMap<Dims, usize>,
}

impl Mosaic {
    /// `tiles` cover the array, and hold their elements in row-major order.
    pub(super) fn new(tiles: Vec<(Region, Piece)>, rank: usize) -> Self {
        let edges = (0..rank)
            .map(|axis| tiles.iter().map(|(tile, _)| tile.start[axis]).collect())
            .collect();
        let (mosaic, mut cells) =
            (Self { tiles, edges, cells: HashMap::default() }, HashMap::default());
        for (number, (tile, _)) in mosaic.tiles.iter().enumerate() {
            let Ok(()) = mosaic.split(tile, |cell| {
                cells.insert(cell.start.clone(), number);
                Ok::<(), Infallible>(())
            });
        }
        Self { cells, ..mosaic }
    }

    /// Reads `region` in row-major order.
    pub(super) fn read(&self, region: &Region, size: usize, out: &mut [u8]) -> Result<()> {
        let mut part = Vec::new();
        self.split(region, |cell| {
            let corner = (cell.start.iter().zip(&self.edges))
                .map(|(&at, edges)| edges.range(..=at).next_back().map_or(0, |&it| it));
            let (tile, elements) = &self.tiles[self.cells[&corner.collect::<Dims>()]];
            let wanted = cell.within(&tile.start);
            if cell == region {
                return read_box(elements, 0, &tile.len, &wanted, out);
            }
            part.resize(cell.volume() * size, 0);
            read_box(elements, 0, &tile.len, &wanted, &mut part)?;
            let whole = Dense { offset: 0, shape: &region.len, column_major: false };
            whole.for_each_run(&cell.within(&region.start), size, |at, run| {
                out[at as usize..][..run.len()].copy_from_slice(&part[run]);
                Ok(())
            })
        })
    }

    fn split<E>(
        &self,
        region: &Region,
        visit: impl FnMut(&Region) -> Result<(), E>,
    ) -> Result<(), E> {
        region.split(
            |axis, at| self.edges[axis].range(at + 1..).next().map_or(usize::MAX, |&it| it),
            visit,
        )
    }
}

/// Reads `region`, which is not empty, of the row-major array of `shape` that starts `offset` bytes into `piece`.
pub(crate) fn read_box(
    piece: &Piece,
    offset: usize,
    shape: &[usize],
    region: &Region,
    out: &mut [u8],
) -> Result<()> {
    let (array, size) =
        (Dense { offset: offset as u64, shape, column_major: false }, out.len() / region.volume());
    array.read_with(|out, at| piece.read(at as usize, out), region, size, out).map(drop)
}
