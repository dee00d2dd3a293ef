//! Joins tiles into tasks: enough tasks for any machine, but few enough that what each hands over
//! is small beside its work.

use super::tiling::{LITTLE_WASTE, Tiler, Tiling};
use crate::schedule::WAITING_LANES;
use crate::stage::Mirror;
use crate::types::{AxisSet, Cuts, Dims, Ruler, volume};

/// Several tasks a thread on the largest machines.
const MANY_TASKS: usize = 512;
/// A pass so large that its tasks would have more elements than this gets more, for a cluster to share...
const LONG_TASK_ELEMENTS: usize = 1 << 28;
/// ...up to this many, and one for so many bytes of the limit, which keeps their index small beside it.
const MOST_TASKS: usize = 1 << 15;
const ROOM_A_TASK: usize = 16 << 10;
/// Tasks are not joined below this number merely to save work.
const FEW_TASKS: usize = 8;
/// Bytes of input that a task should take for each byte of states that it hands over.
const WORK_TO_STATES: usize = 64;

struct Patch<'a> {
    tiler: &'a Tiler<'a>,
    tiling: &'a Tiling,
    tasks: Cuts,
    /// How many tiles a task joins along each axis.
    joined: Dims,
}

/// The tasks, and how many tiles each runs along the run axis.
pub(super) fn tasks(tiler: &Tiler, tiling: &Tiling, finest_first: &[usize]) -> (Cuts, usize) {
    let joined = Dims::from_elem(1, tiling.tiles.shape.len());
    let mut patch = Patch { tiler, tiling, tasks: tiling.tiles.clone(), joined };
    let at_once = tiler.means.room / tiler.bytes(&tiling.tiles).max(1);
    let enough = if tiler.io_needs().waits { WAITING_LANES } else { FEW_TASKS };
    let few = if at_once > 1 { enough.min(at_once.saturating_mul(2)) } else { 1 };
    let many = (volume(&tiling.tiles.shape) / LONG_TASK_ELEMENTS)
        .min(tiler.means.room / ROOM_A_TASK)
        .clamp(MANY_TASKS, MOST_TASKS);
    if let Some(axis) = tiling.run_axis {
        let waste = |patch: &Patch| {
            let each = tiler
                .windows
                .iter()
                // A longer run does not make short reads of ranges any longer.
                .filter(|it| it.whole_chunks().is_some() || it.footprint().follower(axis).is_none())
                .map(|window| window.waste_along(axis, &tiling.tiles, patch.joined[axis]));
            each.fold(1.0, f64::max)
        };
        patch.join_while(&[axis], |patch| {
            waste(patch) > if patch.tasks.count() >= 2 * few { LITTLE_WASTE / 1.1 } else { 1.6 }
        });
    }
    for drain in tiler.pass.drains().iter().filter(|drain| drain.reduce.is_some()) {
        let reduced: Dims =
            finest_first.iter().copied().filter(|&axis| drain.axes().contains(axis)).collect();
        let moved = finest_first.iter().copied().filter(|&axis| moved(tiling).contains(axis));
        patch.join_while(&reduced.into_iter().chain(moved).collect::<Dims>(), |patch| {
            let (count, states) =
                (patch.tasks.count(), drain.state_bytes(&covered(&patch.tasks, tiling)));
            let work = volume(&patch.tasks.spans()).saturating_mul(drain.dtype.size());
            let is_heavy = states.saturating_mul(WORK_TO_STATES) > work
                || states.saturating_mul(count) > tiler.means.room / 8;
            count > many / 4 && states > 64 || count >= 2 * few && is_heavy || states > work
        });
    }
    patch.join_while(finest_first, |patch| patch.tasks.count() > many);
    let run = tiling.run_axis.map_or(1, |axis| patch.joined[axis]);
    (patch.tasks, run)
}

impl Patch<'_> {
    /// Doubles tasks along each of `axes` in turn, for as long as that is `wanted` and fits.
    fn join_while(&mut self, axes: &[usize], wanted: impl Fn(&Self) -> bool) {
        let tiles = &self.tiling.tiles;
        for &axis in axes {
            while self.tasks.count_along(axis) > 1 && wanted(self) {
                let (mut grown, joined) = (self.tasks.clone(), 2 * self.joined[axis]);
                grown.rulers[axis] = match joined >= tiles.count_along(axis) {
                    true => Ruler::uncut(),
                    false => tiles.rulers[axis].coarsened(joined),
                };
                if self.state_bytes(&grown)
                    > self.state_bytes(&self.tasks).max(self.tiler.means.task_bytes() / 4)
                {
                    break;
                }
                (self.tasks, self.joined[axis]) = (grown, joined);
            }
        }
    }

    fn state_bytes(&self, tasks: &Cuts) -> usize {
        let covered = covered(tasks, self.tiling);
        self.tiler
            .pass
            .drains()
            .iter()
            .map(|drain| drain.state_bytes(&covered))
            .fold(0, usize::saturating_add)
    }
}

pub(super) fn moved(tiling: &Tiling) -> AxisSet {
    tiling.mirror.map_or(AxisSet::default(), Mirror::moved)
}

/// The shape of the largest box for which a task holds states.
pub(super) fn covered(tasks: &Cuts, tiling: &Tiling) -> Dims {
    let mut covered = tasks.spans();
    moved(tiling).iter().for_each(|axis| covered[axis] = tasks.shape[axis]);
    covered
}
