//! Passes over keys that follow their stored chunks, whatever the lanes.

use std::sync::Arc;

use crate::array::DynArray;
use crate::array::primitive::Room;
use crate::compute::Compute;
use crate::journal::Replicated;
use crate::kernel::block::{Gather, GatherKernel, Reading};
use crate::kernel::order::stream::{Stream, Summary, Survey, Total, grown, shrunk};
use crate::types::{AxisSet, Chunks, DType, Dims, Origin, Result, volume};

/// A tile of this many keys repays a fetch, and a part the merging of what it learns.
const TILE_KEYS: usize = 1 << 15;
const PART_KEYS: usize = 1 << 18;
/// Enough to keep many threads evenly busy.
const MOST_PARTS: usize = 128;

impl DynArray {
    /// How to go through the lanes after the first `outer` axes, at most `lanes` of them at a time.
    pub(super) fn stream(&self, outer: usize, lanes: usize, room: Room) -> Result<Stream> {
        let (shape, grain) = (self.shape()?, self.grain(room)?);
        let grain = grain.iter().zip(shape).map(|(&grain, &len)| grain.clamp(1, len)).collect();
        let mut tile = grown(grain, shape, (0..shape.len()).rev(), TILE_KEYS);
        let few = shrunk(&tile[..outer], lanes);
        tile[..outer].copy_from_slice(&few);
        let mut stream = Stream { shape: shape.into(), tile, outer, parts: 1 };
        let worth = volume(&few) * volume(&shape[outer..]) / PART_KEYS;
        stream.parts = stream.tiles_along_lane().min(worth).clamp(1, MOST_PARTS);
        Ok(stream)
    }

    /// Runs `kernel` on `stream`, to give `(.., parts, each..)`.
    pub(super) fn streamed(
        &self,
        stream: &Stream,
        kernel: impl GatherKernel + 'static,
        each: &[usize],
        heap_bytes: usize,
        at: Origin,
    ) -> Self {
        let around = |outer: &[usize], parts| -> Dims {
            [&outer[..stream.outer], &[parts], each].concat().into()
        };
        let gather = Gather {
            kernel: Box::new(kernel),
            chunks: Chunks::regular(&around(&stream.shape, stream.parts), &around(&stream.tile, 1)),
            overlapping: AxisSet::default(),
            inputs: vec![Reading { tile: stream.tile.clone(), is_scattered: false }],
            scratch_bytes: Stream::SCRATCH_BYTES,
            heap_bytes,
        };
        Self::from_gather(gather, &[&self.converted(DType::I64, at)], DType::I64, at)
    }

    /// Reads the keys now, and adds each lane to its summary. The lanes lie in one tile of `stream`,
    /// and the summaries take at most `bytes`.
    pub(super) fn survey<S: Summary>(
        &self,
        stream: &Stream,
        blank: Vec<S>,
        bytes: usize,
        at: Origin,
    ) -> Result<Vec<S>> {
        let mut stream = Stream { shape: self.shape()?.into(), ..stream.clone() };
        stream.tile[..stream.outer].copy_from_slice(&stream.shape[..stream.outer]);
        let total = Replicated::new(Total(blank.clone(), Default::default()));
        let survey = Survey { stream: stream.clone(), blank, total: Arc::clone(&total) };
        self.streamed(&stream, survey, &[], bytes, at).compute()?;
        Ok(std::mem::take(&mut total.lock().0))
    }
}
