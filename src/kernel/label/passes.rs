//! The three passes of a labelling: pack the mask, survey its tiles, and paint the labels.

use std::sync::Arc;

use super::merge::Summary;
use super::tiles::packed;
use super::{Numbering, Tiles, WORD};
use crate::journal::{Replicated, State};
use crate::kernel::block::{
    Apply, ApplyKernel, Block, BlockMut, Fetch, Gather, GatherKernel, Need, Reading,
};
use crate::kernel::indexing::nonzero::as_bits;
use crate::memory::Reservation;
use crate::types::{AxisSet, ByteSize, Chunks, DType, Dims, Error, ErrorKind, Region, Result};

/// Packs `bool`s along the last axis into words.
pub(crate) struct Pack;

impl Pack {
    /// The operation on a mask of `shape`, and the shape of its result.
    pub(crate) fn apply(shape: &[usize]) -> (Apply, Dims) {
        let last = shape.len() - 1;
        let words = Need::Near { axis: last, step: WORD, before: 0, after: WORD - 1 };
        let inputs = vec![(0..last).map(Need::same).chain([words]).collect()];
        let apply = Apply { kernel: Box::new(Self), inputs, whole: AxisSet::default() };
        (apply, packed(&Region::whole(shape)).len)
    }
}

impl ApplyKernel for Pack {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        0
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, _: &mut [u8]) -> Result<()> {
        let len = inputs[0].region.len[output.region.rank() - 1];
        let rows = output.elements::<u64>().chunks_exact_mut(len.div_ceil(WORD));
        for (row, out) in inputs[0].bytes.chunks_exact(len).zip(rows) {
            let (words, rest) = row.as_chunks::<WORD>();
            for (out, word) in out.iter_mut().zip(words) {
                *out = word
                    .as_chunks()
                    .0
                    .iter()
                    .rfold(0, |bits, &eight| bits << 8 | u64::from(as_bits(eight)));
            }
            if let Some(out) = out.get_mut(words.len()) {
                *out = rest.iter().rfold(0, |bits, &bit| bits << 1 | u64::from(bit));
            }
        }
        Ok(())
    }
}

impl Tiles {
    fn gather(&self, kernel: Box<dyn GatherKernel>, chunks: Chunks) -> Gather {
        let words = packed(&self.extended(&Region::whole(&self.tile)));
        let (scratch_bytes, heap_bytes) = (words.volume() * size_of::<u64>(), self.heap_bytes());
        let inputs = vec![Reading { tile: words.len, is_scattered: true }];
        Gather {
            kernel,
            chunks,
            overlapping: AxisSet::default(),
            inputs,
            scratch_bytes,
            heap_bytes,
        }
    }
}

/// Summarises every tile of a packed mask. Summaries differ in size, so it keeps them itself. Its
/// result is zeros in the shape of that mask, from which the planner sees the size of the work.
#[derive(Clone)]
pub(crate) struct Survey {
    tiles: Arc<Tiles>,
    found: Arc<Replicated<Found>>,
}

struct Found {
    summaries: Vec<Option<Summary>>,
    /// What they and a [`Numbering`] of them take.
    bytes: usize,
    most_bytes: usize,
}

impl State for Found {
    type Change = (usize, Summary);

    fn apply(&mut self, (tile, summary): Self::Change) -> Result<()> {
        if let slot @ None = &mut self.summaries[tile] {
            self.bytes += slot.insert(summary).bytes();
        }
        if self.bytes > self.most_bytes { Err(too_many(self.most_bytes)) } else { Ok(()) }
    }
}

fn too_many(most_bytes: usize) -> Error {
    let room = ByteSize(most_bytes);
    let cause =
        format!("the objects on the faces of tiles need more than {room}; raise the memory limit");
    Error::new(ErrorKind::Memory, cause)
}

impl Survey {
    pub(crate) fn new(tiles: Arc<Tiles>, most_bytes: usize) -> Result<Self> {
        // This keeps the pieces fewer than 2^32.
        let most_bytes = most_bytes.min((u32::MAX as usize).saturating_mul(size_of::<u64>()));
        let bytes = (tiles.count().saturating_mul(2 * size_of::<Summary>()))
            .saturating_add(tiles.segments().saturating_mul(size_of::<usize>()));
        if bytes > most_bytes {
            return Err(too_many(most_bytes));
        }
        let found = Replicated::new(Found {
            summaries: (0..tiles.count()).map(|_| None).collect(),
            bytes,
            most_bytes,
        });
        Ok(Self { tiles, found })
    }

    pub(crate) fn gather(&self) -> Gather {
        let [shape, tile] =
            [&self.tiles.shape, &self.tiles.tile].map(|it| packed(&Region::whole(it)).len);
        self.tiles.gather(Box::new(self.clone()), Chunks::regular(&shape, &tile))
    }

    /// For after all of the gather has been computed.
    pub(crate) fn finish(self) -> Numbering {
        let found = std::mem::take(&mut self.found.lock().summaries);
        Numbering::new(&self.tiles, found.into_iter().flatten().collect())
    }
}

impl GatherKernel for Survey {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        output.bytes.fill(0);
        let (tiles, last) = (&self.tiles, output.region.rank() - 1);
        let (words, mut tile) = (output.region.range(last), output.region);
        tile.set_range(last, WORD * words.start..tiles.shape[last].min(WORD * words.end));
        let pieces = tiles.pieces(&tile, inputs, scratch)?;
        let summary = Summary::new(tiles, &tile, &pieces);
        tiles.swap_kept(&tile, Some(pieces));
        self.found.change((tiles.number(&tile), summary))
    }
}

/// Gives the labels of a packed mask, as `i32` or `i64`.
pub(crate) struct Paint {
    tiles: Arc<Tiles>,
    numbering: Numbering,
    _memory: Reservation,
}

impl Paint {
    /// `memory` stands for `numbering` and the kept pieces in the budget.
    pub(crate) fn gather(tiles: &Arc<Tiles>, numbering: Numbering, memory: Reservation) -> Gather {
        let kernel = Self { tiles: Arc::clone(tiles), numbering, _memory: memory };
        tiles.gather(Box::new(kernel), Chunks::regular(&tiles.shape, &tiles.tile))
    }
}

impl GatherKernel for Paint {
    fn run(&self, inputs: &mut dyn Fetch, mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (tiles, tile) = (&self.tiles, output.region.clone());
        let pieces = tiles.pieces(&tile, inputs, scratch)?;
        let (labels, len) =
            (self.numbering.labels(tiles, &tile, &pieces), tile.len[tile.rank() - 1]);
        output.bytes.fill(0);
        for (row, first) in tiles.rows(&tile, &pieces.runs).zip((0..).step_by(len)) {
            for run in pieces.runs.in_row(row.number) {
                let [start, end] =
                    pieces.runs.runs[run].map(|index| first + len.min(index as usize));
                let label = labels[pieces.of_run[run] as usize];
                match output.dtype {
                    DType::I32 => output.elements()[start..end].fill(label as i32),
                    _ => output.elements()[start..end].fill(label as i64),
                }
            }
        }
        Ok(())
    }

    fn hull(&self, _: usize, output: &Region) -> Option<Region> {
        Some(packed(&self.tiles.extended(output)))
    }
}
