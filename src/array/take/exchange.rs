//! Puts rows in the order of the slab that their key falls in, and back, in bounded memory.
//!
//! It is a radix sort from the least digit, so equal slabs keep their order. One digit is enough
//! until the table of segments would outgrow memory; each further one costs another round.

use std::sync::Arc;

use crate::array::DynArray;
use crate::array::primitive::Room;
use crate::kernel::block::{Gather, GatherKernel, Reading};
use crate::kernel::indexing::exchange::{
    Arrange, Collect, Count, Digit, MOST_DIGITS, Restore, Segments,
};
use crate::types::{AxisSet, Chunks, DType, Dims, ErrorKind, Origin, Result, volume};

/// A longer row repays a read of its own from a file.
const SHORT_ROW_BYTES: usize = 2 << 10;
/// What is kept for a segment: its start in its block and in the whole.
const SEGMENT_BYTES: usize = 12;
/// Shorter segments cost more in reads than another round would.
const LEAST_SEGMENT_BYTES: usize = 1 << 10;

/// The longest row that an exchange should carry.
pub(in crate::array) fn short_row_bytes(room: Room) -> usize {
    SHORT_ROW_BYTES.min(room.block_bytes() / 64).max(16)
}

pub(in crate::array) struct Exchange {
    /// The keys as each round finds them, and its segments.
    rounds: Vec<(DynArray, Arc<Segments>)>,
    /// The rows in a chunk of what it gives.
    pub(in crate::array) block: usize,
    at: Origin,
}

impl Exchange {
    /// Orders by `key / slab`, for `int64` keys in `0..end` that are cheap to read, and gives the keys
    /// in that order too. It reads them now. Rows may have up to `row_bytes`.
    pub(in crate::array) fn new(
        keys: &DynArray,
        slab: usize,
        end: usize,
        row_bytes: usize,
        room: Room,
        at: Origin,
    ) -> Result<(Self, DynArray)> {
        let (len, row_bytes) = (keys.shape()?[0], row_bytes.max(8));
        // Only a file needs the long segments of large blocks, which would leave threads idle.
        let most = match len.saturating_mul(row_bytes) <= room.table_bytes() {
            true => MOST_DIGITS * LEAST_SEGMENT_BYTES / row_bytes,
            false => 1 << 30,
        };
        let block = 1 << (room.block_bytes() / (8 + 2 * row_bytes)).min(most).max(2).ilog2();
        let (block, bits) = (len.min(block), end.div_ceil(slab).next_power_of_two().ilog2());
        let segments = room.table_bytes() / 2 / SEGMENT_BYTES / len.div_ceil(block);
        if segments < 2 {
            let cause = format!("{len} indices are too many to reorder; raise the memory limit");
            return Err(at.error(ErrorKind::Memory, cause));
        }
        let most = (block * row_bytes / LEAST_SEGMENT_BYTES).clamp(16, MOST_DIGITS).min(segments);
        let rounds = bits.div_ceil(most.ilog2());
        let radix = 1 << bits.div_ceil(rounds.max(1));

        let (mut exchange, mut keys) = (Self { rounds: Vec::new(), block, at }, keys.clone());
        for round in 0..rounds {
            keys = if round == 0 { keys } else { keys.kept()? };
            let digit = Digit { divisor: slab * usize::pow(radix, round), radix, len, block };
            let count = Gather {
                kernel: Box::new(Count(digit)),
                chunks: Chunks::regular(&[digit.blocks(), radix + 1], &[1, radix + 1]),
                overlapping: AxisSet::default(),
                inputs: vec![Reading { tile: Dims::from_elem(block, 1), is_scattered: false }],
                scratch_bytes: digit.scratch_bytes(0),
                heap_bytes: 0,
            };
            let below = DynArray::from_gather(count, &[&keys], DType::U32, at).held()?.1;
            let round = (keys.clone(), Arc::new(Segments::new(digit, below)));
            keys = exchange.partitioned(&round, &keys)?;
            exchange.rounds.push(round);
        }
        Ok((exchange, keys))
    }

    /// Puts rows that are in the order of the keys in the order of the slabs.
    pub(in crate::array) fn forward(&self, rows: &DynArray) -> Result<DynArray> {
        self.rounds.iter().try_fold(rows.clone(), |rows, round| self.partitioned(round, &rows))
    }

    /// The inverse of [`forward`](Self::forward).
    pub(in crate::array) fn backward(&self, rows: &DynArray) -> Result<DynArray> {
        self.rounds.iter().rev().try_fold(rows.clone(), |rows, (keys, segments)| {
            self.moved(Restore(segments.clone()), segments.digit, Some(keys), &rows.kept()?, true)
        })
    }

    fn partitioned(&self, round: &(DynArray, Arc<Segments>), rows: &DynArray) -> Result<DynArray> {
        let (keys, segments) = round;
        let arranged =
            self.moved(Arrange(segments.clone()), segments.digit, Some(keys), rows, false);
        self.moved(Collect(segments.clone()), segments.digit, None, &arranged?.kept()?, true)
    }

    /// A gather in blocks that has the shape and dtype of `rows`.
    fn moved(
        &self,
        kernel: impl GatherKernel + 'static,
        digit: Digit,
        keys: Option<&DynArray>,
        rows: &DynArray,
        is_scattered: bool,
    ) -> Result<DynArray> {
        let (shape, dtype) = (rows.shape()?, rows.dtype()?);
        let mut tile = Dims::from_slice(shape);
        tile[0] = self.block;
        let of_keys = keys.map(|_| Reading { tile: tile[..1].into(), is_scattered: false });
        let scratch_bytes = digit.scratch_bytes(volume(&shape[1..]) * dtype.size());
        let gather = Gather {
            kernel: Box::new(kernel),
            chunks: Chunks::regular(shape, &tile),
            overlapping: AxisSet::default(),
            scratch_bytes: if keys.is_some() { scratch_bytes } else { 0 },
            inputs: of_keys.into_iter().chain([Reading { tile, is_scattered }]).collect(),
            heap_bytes: 0,
        };
        let inputs = Vec::from_iter(keys.into_iter().chain([rows]));
        Ok(DynArray::from_gather(gather, &inputs, dtype, self.at))
    }
}
