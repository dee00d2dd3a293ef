//! Uniting what several uses demand of one node.

use smallvec::{SmallVec, smallvec};

use super::lattice::Lattice;
use crate::stage::{Footprint, Reach};
use crate::types::{Dims, IndexMap, Region};

/// How many of the latest candidates a demand is tried against, which keeps planning linear.
pub(super) const LOOKBACK: usize = 16;
/// A tile is made this many times as long as its halo, so that little is computed twice.
pub(super) const TILE_TO_HALO: usize = 8;
/// The most elements in the smallest such tile and its halo: a few times the size of L2.
const LARGEST_HALOED_TILE: usize = 1 << 17;

/// Shifts that are this far apart share a halo whatever the chunks. Further ones, as in a yearly
/// difference, would hold all that lies between them.
const NEAR: usize = 4;

/// A sweep's need for a node, as its `value`, at the indices that `map` gives.
#[derive(Clone)]
pub(super) struct Use {
    pub(super) pass: usize,
    pub(super) sweep: usize,
    pub(super) value: usize,
    pub(super) map: IndexMap,
}

pub(super) type Uses = SmallVec<[Use; 1]>;

/// Uses that want much the same elements.
pub(super) struct Cluster {
    pub(super) hull: Lattice,
    /// The elements wanted, counted once a use.
    wanted: usize,
    pub(super) uses: Uses,
}

/// Keeps distant demands apart, so that two small crops never compute all that lies between them.
pub(super) fn cluster(demands: impl Iterator<Item = (Use, Lattice)>) -> SmallVec<[Cluster; 1]> {
    let mut clusters: SmallVec<[Cluster; 1]> = SmallVec::new();
    for (demand, lattice) in demands {
        let wanted = lattice.volume();
        let near = clusters.iter_mut().rev().take(LOOKBACK).find_map(|cluster| {
            let hull = cluster.hull.hull(&lattice);
            (hull.volume() / 2 <= cluster.wanted.saturating_add(wanted)).then_some((cluster, hull))
        });
        match near {
            Some((cluster, hull)) => {
                cluster.wanted = cluster.wanted.saturating_add(wanted).min(hull.volume());
                cluster.hull = hull;
                cluster.uses.push(demand);
            }
            None => clusters.push(Cluster { hull: lattice, wanted, uses: smallvec![demand] }),
        }
    }
    clusters
}

/// A footprint that serves several demands of one pass.
#[derive(Clone)]
pub(super) struct Hull {
    pub(super) footprint: Footprint,
    /// What serving them apart would cost over the whole pass, in elements.
    pub(super) apart: usize,
}

impl Hull {
    /// Takes in `other` if one buffer a tile can serve both at little extra cost. The array
    /// comes cheaply in boxes of `grain`, so a gap within one is free.
    pub(super) fn absorb(&mut self, other: &Hull, shape: &[usize], grain: &[usize]) -> bool {
        let whole = Region::whole(shape);
        let reaches = self.footprint.0.iter().zip(&other.footprint.0).zip(grain);
        let Some(united) = reaches
            .map(|((&a, &b), &grain)| unite(a, b, &whole, grain))
            .collect::<Option<_>>()
            .map(Footprint)
        else {
            return false;
        };
        let (together, apart) = (united.volume(shape), self.apart.saturating_add(other.apart));
        let is_new = united != self.footprint && united != other.footprint;
        if together > apart.saturating_add(apart / 2)
            || is_new && united.volume(&haloed_tile(&united, shape)) > LARGEST_HALOED_TILE
        {
            return false;
        }
        *self = Hull { footprint: united, apart: apart.min(together) };
        true
    }
}

/// The smallest tile that is long beside the halos of `footprint`.
pub(super) fn haloed_tile(footprint: &Footprint, shape: &[usize]) -> Dims {
    let len = |axis: usize| {
        let halo = footprint
            .follower(axis)
            .map_or(0, |(_, reach)| reach.halo().div_ceil(reach.step.unsigned_abs()));
        halo.saturating_mul(TILE_TO_HALO).clamp(1, shape[axis])
    };
    (0..shape.len()).map(len).collect()
}

fn unite(a: Reach, b: Reach, whole: &Region, grain: usize) -> Option<Reach> {
    if (a.axis, a.step) == (b.axis, b.step) {
        let distance = a.low.max(b.low) - a.high.min(b.high);
        let is_near = distance <= grain.max(NEAR) as isize;
        let (low, high) = (a.low.min(b.low), a.high.max(b.high));
        let (first, last) = (a.first.min(b.first), a.last.max(b.last));
        return is_near.then_some(Reach { low, high, first, last, ..a });
    }
    // A whole lane, as a local reduction takes, serves whatever else is wanted from it.
    let covers = |lane: Reach, other: Reach| {
        let (lane_range, range) = (lane.range(whole), other.range(whole));
        (lane.step == 0 && lane_range.start <= range.start && range.end <= lane_range.end)
            .then_some(lane)
    };
    covers(a, b).or(covers(b, a))
}
