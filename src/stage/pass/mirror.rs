//! Pairs of tiles that need the same input, such as `(i, j)` and `(j, i)` in `x + x.T`.
//!
//! The two run one after the other, so each chunk is decoded once and each cache line fetched once.

use smallvec::{SmallVec, smallvec};

use crate::stage::{Footprint, Reach};
use crate::types::{AxisSet, Region};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mirror {
    /// Two axes that have the same length and the same tiles trade places.
    Swap(usize, usize),
    /// These axes run backwards. A mirror image need not be a tile.
    Flip(AxisSet),
}

impl Mirror {
    /// The mirror, if any, under which one footprint of a pass of `shape` becomes the other.
    pub(crate) fn between(one: &Footprint, other: &Footprint, shape: &[usize]) -> Option<Self> {
        let pairs = || one.0.iter().zip(&other.0);
        let (first, second) = pairs().find(|(a, b)| a != b)?;
        let mirror = match (first.follows()?, second.follows()?) {
            (a, b) if a != b => (shape[a] == shape[b]).then_some(Self::Swap(a.min(b), a.max(b)))?,
            _ => Self::Flip(pairs().filter(|(a, b)| a != b).map(|(a, _)| a.axis).collect()),
        };
        (mirror.image(one, shape) == *other).then_some(mirror)
    }

    /// What a tile's mirror image needs, where the tile needs `footprint`.
    pub(crate) fn image(self, footprint: &Footprint, shape: &[usize]) -> Footprint {
        Footprint(footprint.0.iter().map(|&reach| self.reflect(reach, shape)).collect())
    }

    fn reflect(self, reach: Reach, shape: &[usize]) -> Reach {
        match (self, reach.follows()) {
            (Self::Swap(a, b), Some(axis)) if axis == a || axis == b => {
                Reach { axis: a + b - axis, ..reach }
            }
            (Self::Flip(axes), Some(axis)) if axes.contains(axis) => {
                let far = reach.step * (shape[axis] as isize - 1);
                Reach { axis, step: -reach.step, low: reach.low + far, high: reach.high + far }
            }
            _ => reach,
        }
    }

    pub(crate) fn moved(self) -> AxisSet {
        match self {
            Self::Swap(a, b) => [a, b].into_iter().collect(),
            Self::Flip(axes) => axes,
        }
    }

    /// Whether all of `region` is computed as the mirror image of other tiles.
    pub(super) fn skips(self, region: &Region, shape: &[usize]) -> bool {
        match self {
            Self::Swap(a, b) => region.start[a] >= region.range(b).end,
            Self::Flip(axes) => {
                axes.iter().take(1).any(|a| region.start[a] >= shape[a].div_ceil(2))
            }
        }
    }

    /// The boxes to compute in the turn of `tile`. Over all tiles they cover the space once.
    pub(super) fn pair(self, tile: &Region, shape: &[usize]) -> SmallVec<[Region; 2]> {
        if self.skips(tile, shape) {
            return smallvec![];
        }
        let (mut own, mut image) = (tile.clone(), tile.clone());
        match self {
            Self::Swap(a, b) if tile.start[a] == tile.start[b] => return smallvec![own],
            Self::Swap(a, b) => {
                image.start.swap(a, b);
                image.len.swap(a, b);
            }
            Self::Flip(axes) => {
                // The first flipped axis is halved; its middle index, if it has one, has no image.
                for halved in axes.iter().take(1) {
                    let (range, len) = (tile.range(halved), shape[halved]);
                    own.set_range(halved, range.start..range.end.min(len.div_ceil(2)));
                    image.set_range(halved, range.start..range.end.min(len / 2));
                }
                axes.iter()
                    .for_each(|axis| image.start[axis] = shape[axis] - image.range(axis).end);
            }
        }
        [own, image].into_iter().filter(|region| region.volume() > 0).collect()
    }
}
