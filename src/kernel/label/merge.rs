//! Joins the pieces that lie on shared faces, and numbers the objects.

use super::runs::Runs;
use super::tiles::Pieces;
use super::{Tiles, number_sets, unite};
use crate::types::Region;

/// Runs are sifted this many at a time, with no branch on each.
const BATCH_RUNS: usize = 256;

/// Where a piece begins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
struct Beginning {
    /// Of its first element within the tile proper, in the whole array's row-major order.
    position: usize,
    /// How many whole objects begin before it in that segment.
    wholes_before: u32,
}

/// Of a piece that lies only in the layers beyond its tile.
const NOWHERE: Beginning = Beginning { position: usize::MAX, wholes_before: 0 };

/// What is kept of one tile.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Summary {
    /// One for each shared piece.
    beginnings: Vec<Beginning>,
    /// For each axis, near and far: the shared piece of each component of that face.
    faces: Vec<[Vec<u32>; 2]>,
    /// The segments in which whole objects begin, and how many do.
    wholes: Vec<(usize, u32)>,
}

/// Visits each piece that has elements in the tile proper, in order, with the position of the
/// first and its segment.
fn each_beginning(
    tiles: &Tiles,
    tile: &Region,
    pieces: &Pieces,
    mut visit: impl FnMut(usize, usize, usize),
) {
    let (runs, len): (&Runs, _) = (&pieces.runs, tile.len[tile.rank() - 1]);
    let (mut is_seen, mut firsts) = (vec![false; pieces.is_shared.len()], [0; BATCH_RUNS]);
    for row in tiles.rows(tile, runs) {
        let (own, segment) = (runs.in_row(row.number), tiles.segment(row.position));
        for batch in own.clone().step_by(BATCH_RUNS) {
            let mut count = 0;
            for run in batch..own.end.min(batch + BATCH_RUNS) {
                let is_seen = &mut is_seen[pieces.of_run[run] as usize];
                let is_first = !*is_seen & ((runs.runs[run][0] as usize) < len);
                (firsts[count], *is_seen) = (run, *is_seen | is_first);
                count += usize::from(is_first);
            }
            for &run in &firsts[..count] {
                visit(
                    pieces.of_run[run] as usize,
                    row.position + runs.runs[run][0] as usize,
                    segment,
                );
            }
        }
    }
}

/// For each piece, how many shared ones come before it; and their count.
fn shared_numbers(pieces: &Pieces) -> (Vec<u32>, usize) {
    let mut count = 0;
    let numbers = Vec::from_iter(pieces.is_shared.iter().map(|&is_shared| {
        count += u32::from(is_shared);
        count - u32::from(is_shared)
    }));
    (numbers, count as usize)
}

impl Summary {
    pub(super) fn new(tiles: &Tiles, tile: &Region, pieces: &Pieces) -> Self {
        let (numbers, shared) = shared_numbers(pieces);
        let (mut beginnings, mut wholes) = (vec![NOWHERE; shared], Vec::<(usize, u32)>::new());
        each_beginning(tiles, tile, pieces, |piece, position, segment| {
            match (pieces.is_shared[piece], wholes.last_mut().filter(|last| last.0 == segment)) {
                (true, last) => {
                    let wholes_before = last.map_or(0, |last| last.1);
                    beginnings[numbers[piece] as usize] = Beginning { position, wholes_before };
                }
                (false, Some(last)) => last.1 += 1,
                (false, None) => wholes.push((segment, 1)),
            }
        });
        wholes.shrink_to_fit();
        let mut faces = vec![[Vec::new(), Vec::new()]; tile.rank()];
        for (axis, is_far) in tiles.faces(tile) {
            let mut face = pieces.runs.face(axis, is_far, &tiles.structure);
            face.iter_mut().for_each(|run| *run = numbers[pieces.of_run[*run as usize] as usize]);
            faces[axis][usize::from(is_far)] = face;
        }
        Self { beginnings, faces, wholes }
    }

    /// Its memory, with what a [`Numbering`] adds for it at most.
    pub(super) fn bytes(&self) -> usize {
        let faces: usize =
            self.faces.iter().flatten().map(|it| size_of_val(it) + size_of_val(&it[..])).sum();
        let piece = size_of::<Beginning>() * 2 + size_of::<u32>();
        self.beginnings.len() * piece + faces + size_of_val(&self.wholes[..])
    }
}

/// What gives each piece its label.
pub(crate) struct Numbering {
    /// For each tile, the number of its first shared piece among all.
    first_piece: Vec<usize>,
    /// For each shared piece, its object.
    objects: Vec<u32>,
    /// For each such object.
    beginnings: Vec<Beginning>,
    /// The positions of those, sorted.
    positions: Vec<usize>,
    /// For each segment, and then for the end: how many whole objects begin before it.
    wholes_before: Vec<usize>,
}

impl Numbering {
    /// `summaries` are those of all the tiles, and have fewer than 2^32 shared pieces.
    pub(super) fn new(tiles: &Tiles, summaries: Vec<Summary>) -> Self {
        let mut first_piece = vec![0];
        summaries.iter().for_each(|it| {
            first_piece.push(first_piece[first_piece.len() - 1] + it.beginnings.len())
        });
        let mut objects = Vec::from_iter(0..first_piece[summaries.len()] as u32);
        let mut wholes_before = vec![0; tiles.segments() + 1];
        for (tile, summary) in summaries.iter().enumerate() {
            summary
                .wholes
                .iter()
                .for_each(|&(segment, count)| wholes_before[segment + 1] = count as usize);
            for (axis, [_, far]) in
                summary.faces.iter().enumerate().filter(|it| !it.1[1].is_empty())
            {
                let next = tile + tiles.stride(axis);
                for (&ours, &theirs) in far.iter().zip(&summaries[next].faces[axis][0]) {
                    unite(
                        &mut objects,
                        first_piece[tile] as u32 + ours,
                        first_piece[next] as u32 + theirs,
                    );
                }
            }
        }
        (1..wholes_before.len())
            .for_each(|segment| wholes_before[segment] += wholes_before[segment - 1]);
        let mut beginnings = vec![NOWHERE; number_sets(&mut objects)];
        for (&object, beginning) in
            objects.iter().zip(summaries.into_iter().flat_map(|it| it.beginnings))
        {
            beginnings[object as usize] = beginning.min(beginnings[object as usize]);
        }
        let mut positions = Vec::from_iter(beginnings.iter().map(|it| it.position));
        positions.sort_unstable();
        Self { first_piece, objects, beginnings, positions, wholes_before }
    }

    /// The number of objects.
    pub(crate) fn count(&self) -> usize {
        self.positions.len() + self.wholes_before[self.wholes_before.len() - 1]
    }

    pub(crate) fn bytes(&self) -> usize {
        let words = self.first_piece.len() + self.positions.len() + self.wholes_before.len();
        words * size_of::<usize>()
            + size_of_val(&self.objects[..])
            + size_of_val(&self.beginnings[..])
    }

    /// The label of each piece that has elements in the tile proper.
    pub(super) fn labels(&self, tiles: &Tiles, tile: &Region, pieces: &Pieces) -> Vec<usize> {
        let (numbers, first) = (shared_numbers(pieces).0, self.first_piece[tiles.number(tile)]);
        let (mut labels, mut segment, mut wholes) = (vec![0; numbers.len()], 0, 0);
        let joined_before = |position| self.positions.partition_point(|&other| other < position);
        let mut joined = 0;
        each_beginning(tiles, tile, pieces, |piece, position, own| {
            if pieces.is_shared[piece] {
                let Beginning { position, wholes_before } =
                    self.beginnings[self.objects[first + numbers[piece] as usize] as usize];
                let wholes = self.wholes_before[tiles.segment(position)] + wholes_before as usize;
                labels[piece] = 1 + joined_before(position) + wholes;
                return;
            }
            if self.positions.get(joined).is_some_and(|&next| next < position) {
                joined = joined_before(position);
            }
            (segment, wholes) = (own, if own == segment { wholes + 1 } else { 1 });
            labels[piece] = joined + self.wholes_before[segment] + wholes;
        });
        labels
    }
}
