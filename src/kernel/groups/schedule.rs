//! Which tiles are folded together, so that each is read once and its states fit a task.
//!
//! Where the tiles divide cleanly among ranges of groups, each range is finished at once. Otherwise
//! tiles with like groups form *cohorts*, whose partial states are merged. If those would outweigh
//! the values, tiles are narrowed until every group fits, and the planner exchanges the input.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayD, ArrayViewMutD, Slice};

use super::{Folding, NO_GROUP, spliced};
use crate::types::{Cuts, Dims, volume};

/// Elements in a tile or a part, at the least: enough to amortise setting one up.
const LEAST_ELEMENTS: usize = 1 << 16;
/// How many chunks to aim for, from a tight limit to an ample one. Threads must not decide it.
const CHUNKS: Range<usize> = 8..64;
/// A cohort is cut for the sake of parallelism only if its values are this many times its states.
const VALUES_TO_STATES: usize = 4;
/// The same, once there are the fewest [`CHUNKS`].
const AMPLE_VALUES_TO_STATES: usize = 32;

pub(crate) struct Problem {
    /// That of the values, which are not empty.
    pub(crate) shape: Dims,
    /// The grouped axes.
    pub(crate) axes: Range<usize>,
    pub(crate) groups: usize,
    pub(crate) folding: Folding,
    /// Bytes in one value.
    pub(crate) size: usize,
    /// What the states of one chunk should fit in.
    pub(crate) block_bytes: usize,
}

pub(crate) struct Schedule {
    /// The shape in which the values are read.
    pub(super) tile: Dims,
    /// Slots for each part.
    pub(super) width: usize,
    pub(super) parts: Vec<Part>,
    /// The number of the tile, along the grouped axes, for each turn. `None` is the turn itself.
    pub(super) order: Option<Vec<usize>>,
    /// For each part the group in each slot, ascending. `None` if parts are ranges of groups.
    pub(super) cohorts: Option<Vec<Arc<[u32]>>>,
}

pub(super) struct Part {
    pub(super) turns: Range<usize>,
    /// The id of its first slot.
    pub(super) first: u32,
}

impl Problem {
    fn state_bytes(&self) -> usize {
        8 * self.folding.planes()
    }

    /// The volume of `shape` along the axes that are kept.
    pub(crate) fn kept(&self, shape: &[usize]) -> usize {
        volume(&spliced(shape, &self.axes, &[]))
    }

    /// Whether knowing the ids beforehand could give a better schedule.
    pub(crate) fn gains_from_ids(&self) -> bool {
        self.kept(&self.shape) > 1 || self.groups > self.block_bytes / self.state_bytes()
    }

    /// `ids` are all of them, if they are in memory. Those of a cohort are replaced by their slots.
    pub(crate) fn schedule(&self, grain: &[usize], mut ids: Option<&mut ArrayD<u32>>) -> Schedule {
        let least = LEAST_ELEMENTS.min(self.block_bytes / 32);
        let tile = self.grown(grain.into(), 0..grain.len(), least);
        if let Some(schedule) = Tiles::new(self, &tile).schedule(ids.as_deref_mut(), true) {
            return schedule;
        }
        let tile = self.narrowed(tile, grain);
        // An exchange is read back in long tiles.
        let is_exchanged = self.kept(&tile) < self.kept(grain);
        let elements = if is_exchanged { self.block_bytes / 2 / self.size.max(4) } else { least };
        let tile = self.grown(tile, self.axes.clone(), elements);
        let tiles = Tiles::new(self, &tile);
        tiles.schedule(ids, false).unwrap_or_else(|| tiles.in_windows(tiles.capacity.max(1)))
    }

    /// Whole multiples of `tile` along `axes`, the last first, of up to `elements`.
    fn grown(&self, mut tile: Dims, axes: Range<usize>, elements: usize) -> Dims {
        for axis in axes.rev() {
            tile[axis] = (tile[axis] * (elements / volume(&tile)).max(1)).min(self.shape[axis]);
        }
        tile
    }

    /// Halves the kept axes until all groups fit, by whole grains while it can.
    fn narrowed(&self, mut tile: Dims, grain: &[usize]) -> Dims {
        let kept_axes = || (0..grain.len()).filter(|axis| !self.axes.contains(axis));
        let most = self.block_bytes / self.state_bytes() / self.groups;
        // The planner would rather decode a chunk twice than exchange it, but not three times.
        let is_read_twice = |kept: usize| (kept + 1..3 * kept).contains(&self.kept(grain));
        while self.kept(&tile) > most || is_read_twice(self.kept(&tile)) {
            if let Some(axis) = kept_axes().find(|&axis| tile[axis] > grain[axis]) {
                tile[axis] = tile[axis].div_ceil(grain[axis]) / 2 * grain[axis];
            } else if let Some(axis) = kept_axes().find(|&axis| tile[axis] > 1) {
                tile[axis] = tile[axis].div_ceil(2);
            } else {
                break;
            }
        }
        tile
    }
}

/// A problem in tiles of one shape.
struct Tiles<'a> {
    problem: &'a Problem,
    tile: &'a Dims,
    /// Along the grouped axes.
    cuts: Cuts,
    /// How many there are across the kept axes.
    across: usize,
    /// The most slots that a part should have.
    capacity: usize,
}

/// The number of a tile, and the groups in it in ascending order. There is at least one.
type Surveyed = (usize, Vec<u32>);

impl<'a> Tiles<'a> {
    fn new(problem: &'a Problem, tile: &'a Dims) -> Self {
        let cuts = Cuts::regular(&problem.shape[problem.axes.clone()], &tile[problem.axes.clone()]);
        let across = Cuts::regular(&problem.shape, tile).count() / cuts.count();
        let capacity = problem.block_bytes / problem.state_bytes() / problem.kept(tile);
        Self { problem, tile, cuts, across, capacity }
    }

    /// `None` if the states do not fit or, with `is_thrifty`, would outweigh the values.
    fn schedule(&self, ids: Option<&mut ArrayD<u32>>, is_thrifty: bool) -> Option<Schedule> {
        let Problem { groups, size, block_bytes, .. } = *self.problem;
        let Some(ids) = ids else { return (groups <= self.capacity).then(|| self.blindly()) };
        let tiles = self.survey(ids);
        // One tile may overdraw, since the alternative is an exchange.
        let widest = tiles.iter().map(|(_, groups)| groups.len()).max().unwrap_or(1);
        if widest > 2 * block_bytes / self.problem.state_bytes() / self.problem.kept(self.tile) {
            return None;
        }
        let capacity = self.capacity.max(widest);
        let clean = self.in_clean_ranges(&tiles, capacity);
        let is_spread = |clean: &Schedule| {
            let longest = clean.parts.iter().map(|part| part.turns.len()).max().unwrap_or(0);
            longest * CHUNKS.start / 2 <= tiles.len().saturating_mul(self.across)
        };
        if clean.as_ref().is_some_and(is_spread) {
            return clean;
        }
        let cohorts = self.in_cohorts(&tiles, capacity);
        let states = cohorts.parts.len() * cohorts.width * self.problem.state_bytes();
        let is_heavy = states > ids.len() * size.max(4);
        match clean {
            Some(clean) if is_heavy || cohorts.parts.len() <= clean.parts.len() => Some(clean),
            _ if is_heavy && is_thrifty => None,
            _ => {
                self.renumber(ids, &cohorts);
                Some(cohorts)
            }
        }
    }

    fn ids_of<'i>(&self, ids: &'i mut ArrayD<u32>, tile: usize) -> ArrayViewMutD<'i, u32> {
        let region = self.cuts.region(tile);
        ids.slice_each_axis_mut(|it| Slice::from(region.range(it.axis.index())))
    }

    /// The tiles that have a group, ordered by their least and greatest.
    fn survey(&self, ids: &mut ArrayD<u32>) -> Vec<Surveyed> {
        let (mut last_seen, mut tiles) = (vec![usize::MAX; self.problem.groups], Vec::new());
        for tile in 0..self.cuts.count() {
            let mut groups = Vec::new();
            self.ids_of(ids, tile).for_each(|&id| {
                if id != NO_GROUP && std::mem::replace(&mut last_seen[id as usize], tile) != tile {
                    groups.push(id);
                }
            });
            groups.sort_unstable();
            tiles.extend((!groups.is_empty()).then_some((tile, groups)));
        }
        tiles.sort_by_key(|(_, groups)| (groups[0], groups[groups.len() - 1]));
        tiles
    }

    /// The fewest tiles that are worth a cohort of `slots`, of `tiles` in all.
    fn least_turns(&self, tiles: usize, slots: usize) -> usize {
        let problem = self.problem;
        let all_states = problem.kept(&problem.shape).saturating_mul(problem.groups);
        let copies = 2 * problem.block_bytes / problem.state_bytes() / all_states;
        let parts = copies.clamp(CHUNKS.start, CHUNKS.end).div_ceil(self.across);
        let tile_bytes = volume(&self.cuts.spans()).saturating_mul(problem.size.max(4));
        let outweighing =
            |times: usize| (slots * problem.state_bytes() * times).div_ceil(tile_bytes);
        let of_fewest = tiles.div_ceil(CHUNKS.start.div_ceil(self.across));
        (tiles.div_ceil(parts))
            .max(outweighing(VALUES_TO_STATES))
            .max(outweighing(AMPLE_VALUES_TO_STATES).min(of_fewest))
            .max(LEAST_ELEMENTS / volume(self.tile))
    }

    fn finished(&self, width: usize, parts: Vec<Part>, order: Option<Vec<usize>>) -> Schedule {
        Schedule { tile: self.tile.clone(), width, parts, order, cohorts: None }
    }

    /// Each range of `width` groups goes through every tile.
    fn in_windows(&self, width: usize) -> Schedule {
        let part = |first| Part { turns: 0..self.cuts.count(), first: first as u32 };
        self.finished(width, (0..self.problem.groups).step_by(width).map(part).collect(), None)
    }

    /// Runs of tiles, each with a slot for every group.
    fn blindly(&self) -> Schedule {
        let (tiles, groups) = (self.cuts.count(), self.problem.groups);
        let turns = self.least_turns(tiles, groups);
        if turns >= tiles {
            return self.in_windows(groups);
        }
        let part = |start| Part { turns: start..tiles.min(start + turns), first: 0 };
        let parts = Vec::from_iter((0..tiles).step_by(turns).map(part));
        let cohorts = Some(vec![Arc::from_iter(0..groups as u32); parts.len()]);
        Schedule { cohorts, ..self.finished(groups, parts, None) }
    }

    /// The narrowest equal ranges of groups that no tile straddles.
    fn in_clean_ranges(&self, tiles: &[Surveyed], capacity: usize) -> Option<Schedule> {
        let groups = self.problem.groups;
        let (mut is_straddled, mut reached) = (vec![false; groups], 0);
        for (_, own) in tiles {
            let (least, end) = (own[0] as usize, own[own.len() - 1] as usize + 1);
            is_straddled[reached.max(least + 1).min(end)..end].fill(true);
            reached = reached.max(end);
        }
        let elements = tiles.len().saturating_mul(volume(self.tile)).max(1);
        let least = (LEAST_ELEMENTS * groups / elements).min(capacity / 2).clamp(1, groups);
        let is_clean = |&width: &usize| is_straddled.iter().step_by(width).all(|&it| !it);
        let width = (least..=capacity.min(groups)).find(is_clean)?;
        let turn = |group: usize| tiles.partition_point(|(_, own)| (own[0] as usize) < group);
        let part = |first| Part { turns: turn(first)..turn(first + width), first: first as u32 };
        let order = tiles.iter().map(|&(tile, _)| tile).collect();
        Some(self.finished(width, (0..groups).step_by(width).map(part).collect(), Some(order)))
    }

    fn in_cohorts(&self, tiles: &[Surveyed], capacity: usize) -> Schedule {
        let (mut parts, mut cohorts) = (Vec::<Part>::new(), Vec::<Arc<[u32]>>::new());
        let (mut members, mut start) = (BTreeSet::new(), 0);
        for (turn, (_, own)) in tiles.iter().enumerate() {
            members.extend(own);
            let is_full = tiles.get(turn + 1).is_none_or(|(_, next)| {
                members.len() + next.iter().filter(|&it| !members.contains(it)).count() > capacity
            });
            if is_full || turn + 1 - start >= self.least_turns(tiles.len(), members.len()) {
                parts.push(Part { turns: start..turn + 1, first: 0 });
                cohorts.push(std::mem::take(&mut members).into_iter().collect());
                start = turn + 1;
            }
        }
        let width = cohorts.iter().map(|members| members.len()).max().unwrap_or(1);
        let order = tiles.iter().map(|&(tile, _)| tile).collect();
        Schedule { cohorts: Some(cohorts), ..self.finished(width, parts, Some(order)) }
    }

    fn renumber(&self, ids: &mut ArrayD<u32>, schedule: &Schedule) {
        let (Some(order), Some(cohorts)) = (&schedule.order, &schedule.cohorts) else { return };
        let mut slot_of = vec![0; self.problem.groups];
        for (part, members) in schedule.parts.iter().zip(cohorts) {
            members.iter().zip(0..).for_each(|(&group, slot)| slot_of[group as usize] = slot);
            for &tile in &order[part.turns.clone()] {
                let slot = |id: u32| slot_of.get(id as usize).copied().unwrap_or(NO_GROUP);
                self.ids_of(ids, tile).mapv_inplace(slot);
            }
        }
    }
}
