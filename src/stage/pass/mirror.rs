//! Pairs of tiles that need the same input, such as `(i, j)` and `(j, i)` in `x + x.T`.
//!
//! The two run together, so each chunk is decoded once. Where the loads of one are the loads of the
//! other in another order, they are *twins*: a block is fetched and transposed once, and the program
//! runs on it twice.

use crate::stage::{Footprint, Reach};
use crate::types::{AxisSet, IndexMap, Region, Term};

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
                Reach { step: -reach.step, low: reach.low + far, high: reach.high + far, ..reach }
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

    /// The boxes to compute in the turn of `tile`: one with its mirror image, and one that has none.
    /// Over all tiles they cover the space once.
    pub(super) fn divide(self, tile: &Region, shape: &[usize]) -> [Option<Region>; 2] {
        match self {
            _ if self.skips(tile, shape) => [None, None],
            Self::Swap(a, b) if tile.start[a] == tile.start[b] => [None, Some(tile.clone())],
            Self::Swap(..) => [Some(tile.clone()), None],
            // The first flipped axis is halved; its middle index, if it has one, has no image.
            Self::Flip(axes) => axes.iter().next().map_or([None, None], |axis| {
                let (half, middle_end) = (shape[axis] / 2, shape[axis].div_ceil(2));
                [0..half, half..middle_end].map(|range| {
                    let mut part = Region::whole(shape);
                    part.set_range(axis, range);
                    Some(part.intersection(tile)).filter(|part| part.volume() > 0)
                })
            }),
        }
    }

    /// The mirror image of a box.
    pub(super) fn opposite(self, region: &Region, shape: &[usize]) -> Region {
        let mut image = region.clone();
        match self {
            Self::Swap(a, b) => {
                image.start.swap(a, b);
                image.len.swap(a, b);
            }
            Self::Flip(axes) => {
                axes.iter().for_each(|a| image.start[a] = shape[a] - region.range(a).end)
            }
        }
        image
    }

    /// The map from an index to its mirror image.
    pub(super) fn map(self, shape: &[usize]) -> IndexMap {
        let reaches = self.image(&Footprint::identity(shape), shape).0;
        reaches.iter().map(|reach| Term::new(reach.low as usize, reach.step, reach.axis)).collect()
    }
}
