//! What a pass needs of an input that is read in parts, and what a given tiling makes that cost.

use super::demand::Hull;
use super::draft::Input;
use super::lattice::Lattice;
use super::survey::{first_run, layout};
use crate::io::Access;
use crate::stage::{Feed, Footprint, Reach, Supply};
use crate::types::{Cuts, DType, Dims, Ruler, volume};

/// A read of fewer bytes spends more time in the system call than in copying.
pub(super) const SHORTEST_READ: usize = 2 << 10;
/// Bytes that are worth a system call of their own, to read or to skip.
pub(super) const GOOD_READ: usize = 8 << 10;

pub(super) struct Window {
    pub(super) input: Input,
    pub(super) dtype: DType,
    pub(super) hull: Hull,
    /// All that the pass takes through it.
    pub(super) lattice: Lattice,
    /// How many loads go through it.
    pub(super) loads: usize,
    pub(super) route: Via,
}

pub(super) enum Via {
    Direct(Supply),
    /// An earlier pass copies the lattice to the store, laid out to suit this one.
    Exchange {
        whole: bool,
    },
}

impl Window {
    pub(super) fn footprint(&self) -> &Footprint {
        &self.hull.footprint
    }

    pub(super) fn supply(&self) -> Option<&Supply> {
        match &self.route {
            Via::Direct(supply) => Some(supply),
            Via::Exchange { .. } => None,
        }
    }

    /// Its chunks, if it must decode them whole.
    pub(super) fn whole_chunks(&self) -> Option<&Cuts> {
        self.supply().filter(|supply| supply.access() == Access::Chunks).map(Supply::chunks)
    }

    pub(super) fn bytes(&self) -> usize {
        self.lattice.volume() * self.dtype.size()
    }

    pub(super) fn exchange(&mut self, whole: bool) {
        self.hull.footprint = self.lattice.gather_footprint(self.footprint());
        self.route = Via::Exchange { whole };
    }

    /// Where its chunks end along the pass's `axis`, if there are several. A halo then reaches
    /// into the neighbour on one side only.
    pub(super) fn ruler(&self, axis: usize) -> Option<Ruler> {
        let ((under, reach), chunks) = (self.footprint().follower(axis)?, self.supply()?.chunks());
        let leading = if reach.step > 0 { reach.high } else { reach.low };
        (chunks.count_along(under) > 1)
            .then(|| chunks.rulers[under].through(leading as usize, reach.step))
    }

    /// The number of cache slots that one tile needs, and the bytes of each.
    pub(super) fn slots(&self, tiles: &Cuts) -> (usize, usize) {
        let size = self.dtype.size();
        match (&self.route, self.whole_chunks()) {
            (Via::Exchange { whole: true }, _) => (0, 0),
            (Via::Direct(supply), Some(chunks)) => {
                let reaches = self.footprint().0.iter().enumerate();
                let touched: Dims = reaches
                    .map(|(under, &reach)| self.touched(chunks, under, reach, tiles))
                    .collect();
                let slots = match supply {
                    // Each load of a cell may be in another of the irregular chunks.
                    Supply::Computed(computed) if !computed.chunks.is_regular() => {
                        volume(&touched).max(self.loads).max(2)
                    }
                    _ => volume(&touched),
                };
                (slots, supply.chunk_volume().saturating_mul(size))
            }
            _ => (1, self.footprint().volume(&tiles.spans()).saturating_mul(size)),
        }
    }

    pub(super) fn cache_bytes(&self, tiles: &Cuts) -> usize {
        let (slots, bytes) = self.slots(tiles);
        slots.saturating_mul(Feed::slot_cost(bytes))
    }

    /// The most chunks that a tile touches along one axis of the input.
    fn touched(&self, chunks: &Cuts, under: usize, reach: Reach, tiles: &Cuts) -> usize {
        let (ruler, chunk) = (chunks.rulers[under], chunks.span(under));
        let all = reach.range(&crate::types::Region::whole(&tiles.shape));
        let total = ruler.ordinal(all.end - 1) - ruler.ordinal(all.start) + 1;
        let Some(axis) = reach.follows() else { return total };
        let (len, halo) = (tiles.span(axis), reach.halo().div_ceil(chunk));
        let own = (len - 1) * reach.step.unsigned_abs() + 1;
        let spanned =
            match self.is_aligned(axis, tiles) && reach.step.unsigned_abs() < chunk && len > 1 {
                true => own.div_ceil(chunk) + halo,
                false => (own + reach.halo() - 1).div_ceil(chunk) + 1,
            };
        spanned.min(len.saturating_mul(halo + 1)).min(total)
    }

    fn is_aligned(&self, axis: usize, tiles: &Cuts) -> bool {
        if let (Some(Supply::Computed(computed)), Some((under, _))) =
            (self.supply(), self.footprint().follower(axis))
            && !computed.parts_cleanly(under)
        {
            return false;
        }
        self.ruler(axis).is_none_or(|own| tiles.rulers[axis].keeps_step_with(own))
    }

    /// How many times over it is read because tiles end along `axis`, if what was read stays cached
    /// for `run` tiles.
    pub(super) fn waste_along(&self, axis: usize, tiles: &Cuts, run: usize) -> f64 {
        let Some(supply) = self.supply() else { return 1.0 };
        let (whole, len) = (tiles.shape[axis] as f64, tiles.span(axis).saturating_mul(run) as f64);
        let Some((under, reach)) = self.footprint().follower(axis).filter(|_| len < whole) else {
            return (whole / len).max(1.0);
        };
        let (step, halo) = (reach.step.unsigned_abs() as f64, reach.halo() as f64);
        let chunk = supply.chunks().span(under) as f64;
        if supply.access() != Access::Chunks {
            let len = tiles.span(axis) as f64;
            return (1.0 + halo / (len * step)) / (1.0 + halo / (whole * step))
                * self.short_reads(axis, tiles);
        }
        let each = match self.is_aligned(axis, tiles) {
            _ if step >= chunk + halo => return 1.0,
            true => (len * step / chunk).max(1.0) + (halo / chunk).ceil(),
            false => 1.0 + ((len - 1.0) * step + halo) / chunk,
        };
        let total = ((whole * step + halo) / chunk).max(1.0);
        (whole / len * each.min(total) / total).max(1.0)
    }

    /// The cost of reads that the tile cuts short along `axis`, as a multiple of their bytes.
    fn short_reads(&self, axis: usize, tiles: &Cuts) -> f64 {
        let wanted = self.contiguous(&tiles.shape, SHORTEST_READ)[axis];
        (wanted as f64 / tiles.span(axis) as f64).max(1.0)
    }

    /// The smallest tile whose reads are `bytes` long, where the input allows that.
    pub(super) fn contiguous(&self, shape: &[usize], bytes: usize) -> Dims {
        let mut tile = Dims::from_elem(1, shape.len());
        if let Some((extents, strides)) = self.ranges(shape) {
            let run = first_run(&extents, &strides, bytes / self.dtype.size());
            for (reach, len) in self.footprint().0.iter().zip(run) {
                if let Some(axis) = reach.follows() {
                    tile[axis] = len.div_ceil(reach.step.unsigned_abs()).min(shape[axis]);
                }
            }
        }
        tile
    }

    /// Whether a stride along `axis` skips so much that each index is better read by itself.
    pub(super) fn is_sparse(&self, axis: usize, shape: &[usize]) -> bool {
        let strided = self
            .footprint()
            .follower(axis)
            .filter(|(_, reach)| reach.step.unsigned_abs() > reach.halo() + 1);
        strided.zip(self.ranges(shape)).is_some_and(|((under, reach), (extents, strides))| {
            let inner: Dims = (0..extents.len())
                .filter(|&a| strides[a] < strides[under])
                .map(|a| extents[a])
                .collect();
            let skipped = reach.step.unsigned_abs() - reach.halo() - 1;
            skipped.saturating_mul(volume(&inner) * self.dtype.size()) >= GOOD_READ
        })
    }

    /// If it reads ranges: the most that it takes of one chunk, and the order of its axes.
    fn ranges(&self, shape: &[usize]) -> Option<(Dims, crate::types::Strides)> {
        let supply = self.supply()?;
        let Access::Ranges { column_major } = supply.access() else { return None };
        let reaches = self.footprint().0.iter().enumerate();
        let extents: Dims = reaches
            .map(|(under, reach)| reach.extent(shape).min(supply.chunks().span(under)))
            .collect();
        let strides = layout(&extents, column_major);
        Some((extents, strides))
    }

    /// Decoded bytes that one reading takes from a stored input.
    pub(super) fn stored_bytes(&self, shape: &[usize]) -> usize {
        let mut sources = Vec::new();
        self.supply().into_iter().for_each(|supply| supply.sources(&mut sources, 1));
        let Some(chunks) = self.supply().filter(|_| !sources.is_empty()).map(Supply::chunks) else {
            return 0;
        };
        let along = |(under, &reach): (usize, &Reach)| match reach.follows() {
            _ if self.whole_chunks().is_some() => {
                (self.touched(chunks, under, reach, &Cuts::uncut(shape)) * chunks.span(under))
                    .min(chunks.shape[under])
            }
            Some(axis) if self.is_sparse(axis, shape) => shape[axis] * (reach.halo() + 1),
            _ => reach.extent(shape),
        };
        volume(&self.footprint().0.iter().enumerate().map(along).collect::<Dims>())
            * self.dtype.size()
    }
}
