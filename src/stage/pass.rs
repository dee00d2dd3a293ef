//! The stage that makes one fused pass over an index space.
//!
//! The space is cut four times. A *task* is a box of tiles and carries accumulators and decoded
//! chunks along. A *tile* is what is read and written at once. A *slab* is the part of a tile whose
//! local arrays fit in cache. A *cell* is the part of a slab in which every operand is one strided
//! array, so that no tile is ever assembled from chunks.

mod cell;
mod computed;
mod direct;
mod feed;
mod kernel;
mod mirror;
mod route;
mod sweep;

use std::sync::Arc;

pub(crate) use computed::{Computed, Method, Part};
pub(crate) use feed::{Feed, Supply};
pub(crate) use kernel::{KernelSweep, LocalArray};
pub(crate) use mirror::Mirror;
pub(crate) use sweep::{Drain, DrainTo, Load, LoadFrom, Sweep};

use super::destination::{Outlet, store};
use super::workspace::Workspace;
use super::{Fold, FoldTo, Footprint};
use crate::io::Traffic;
use crate::kernel::strided::Strided;
use crate::memory::Span;
use crate::schedule::{Context, Needs, Stage};
use crate::store::Pieces;
use crate::types::{AxisSet, Cuts, Dims, IndexMap, Region, Result};
use computed::Inputs;
use feed::Cache;
use route::Walker;

pub(crate) struct Pass {
    pub(crate) tasks: Cuts,
    pub(crate) tiles: Cuts,
    pub(crate) slab: Dims,
    /// The axis along which a task goes from tile to tile first, because neighbours share chunks.
    pub(crate) run_axis: Option<usize>,
    pub(crate) mirror: Option<Mirror>,
    /// If mirrored tiles are twins: for each load, the one that reads what its mirror image needs.
    pub(crate) twins: Option<Dims>,
    pub(crate) feeds: Vec<Feed>,
    /// The parts of feeds that a tile loads from.
    pub(crate) windows: Vec<(usize, Footprint)>,
    /// In order. All but the last fill local arrays.
    pub(crate) sweeps: Vec<AnySweep>,
    pub(crate) staged: Vec<Staged>,
    /// Lent to one read or write at a time.
    pub(crate) io_scratch: Span,
    /// Lent to one sweep at a time.
    pub(crate) sweep_scratch: Span,
    pub(crate) needs: Needs,
}

pub(crate) enum AnySweep {
    Fused(Box<Sweep>),
    Kernel(Box<KernelSweep>),
}

/// An output that is gathered a tile at a time, cut into `parts` that lie one after another.
pub(crate) struct Staged {
    pub(crate) buffer: Span,
    pub(crate) size: usize,
    pub(crate) parts: Cuts,
    pub(crate) to: StagedTo,
}

pub(crate) enum StagedTo {
    File(Arc<Outlet>),
    Pieces(Arc<Pieces>),
}

/// The mirror image that a sweep computes along with its own box.
struct Twin<'a> {
    map: IndexMap,
    partners: &'a [usize],
}

/// One task under way.
struct Task<'a> {
    pass: &'a Pass,
    context: &'a Context,
    workspace: Workspace,
    /// What the task's accumulators cover.
    covered: Region,
    tile: Region,
    /// Where the tile goes, if the pass is an input of a concatenation or a gather.
    out: Strided,
    caches: Vec<Cache>,
    /// For each feed that is computed, once it has been read.
    inner: Vec<Option<Inputs<'a>>>,
    /// For each window of a feed that reads ranges: its region for this tile, and where that lies.
    loaded: Vec<Option<(Region, *mut u8)>>,
    walker: Walker,
    /// Whether it serves a gather, which may ask for a box again.
    is_revisited: bool,
}

impl Stage for Pass {
    fn tasks(&self) -> usize {
        self.tasks.count()
    }

    fn needs(&self) -> Needs {
        self.needs
    }

    fn run(&self, number: usize, workspace: &mut [u8], context: &Context) -> Result<()> {
        let patch = self.tasks.region(number);
        if patch.volume() == 0
            || self.mirror.is_some_and(|mirror| mirror.skips(&patch, &self.tiles.shape))
        {
            return Ok(());
        }
        let mut covered = patch.clone();
        for axis in self.mirror.map_or(AxisSet::default(), Mirror::moved).iter() {
            covered.set_range(axis, 0..self.tiles.shape[axis]);
        }
        let mut task = Task::new(self, covered, Workspace::new(workspace), context);
        let folds = self.fused().next_back().into_iter().flat_map(Sweep::folds);
        for fold in folds.clone() {
            // SAFETY: the plan sized the states for the largest task.
            unsafe { fold.begin(task.workspace, fold.kept(&task.covered).volume()) };
        }
        let across = |axis, index| match self.run_axis == Some(axis) {
            true => usize::MAX,
            false => self.tiles.end(axis, index),
        };
        let along = |axis, index| self.tiles.end(axis, index);
        patch.split(across, |run| run.split(along, |tile| task.take_turn(tile)))?;
        folds.into_iter().try_for_each(|fold| task.hand_over(fold, number))
    }
}

impl Pass {
    /// The sweeps that run no kernel. The last is the main one.
    pub(crate) fn fused(&self) -> impl DoubleEndedIterator<Item = &Sweep> {
        self.sweeps.iter().filter_map(|sweep| match sweep {
            AnySweep::Fused(sweep) => Some(&**sweep),
            AnySweep::Kernel(_) => None,
        })
    }
}

impl<'a> Task<'a> {
    fn new(pass: &'a Pass, covered: Region, workspace: Workspace, context: &'a Context) -> Self {
        Self {
            pass,
            context,
            workspace,
            tile: covered.clone(),
            covered,
            out: Strided::counter(&[]),
            inner: pass.feeds.iter().map(|_| None).collect(),
            caches: pass.feeds.iter().map(|_| Cache::default()).collect(),
            loaded: vec![None; pass.windows.len()],
            walker: Walker::default(),
            is_revisited: false,
        }
    }

    /// A task of a pass that is not scheduled.
    fn inner(pass: &'a Pass, workspace: Workspace, context: &'a Context) -> Self {
        Self::new(pass, Region::whole(&[]), workspace, context)
    }

    /// Computes any `region` into `out`, which holds it.
    fn fill(&mut self, region: &Region, out: Strided) -> Result<()> {
        let tiles = &self.pass.tiles;
        self.out = out;
        region.split(|axis, index| index + tiles.span(axis), |tile| self.run_tile(tile, None))
    }

    fn take_turn(&mut self, tile: &Region) -> Result<()> {
        let (pass, shape) = (self.pass, &self.pass.tiles.shape);
        let Some(mirror) = pass.mirror else { return self.run_tile(tile, None) };
        let [paired, alone] = mirror.divide(tile, shape);
        match (paired, &pass.twins) {
            (Some(own), Some(partners)) => {
                self.run_tile(&own, Some(&Twin { map: mirror.map(shape), partners }))?
            }
            (Some(own), None) => [mirror.opposite(&own, shape), own]
                .iter()
                .try_for_each(|tile| self.run_tile(tile, None))?,
            (None, _) => {}
        }
        alone.map_or(Ok(()), |tile| self.run_tile(&tile, None))
    }

    fn run_tile(&mut self, tile: &Region, twin: Option<&Twin>) -> Result<()> {
        let pass = self.pass;
        self.tile.clone_from(tile);
        self.load_windows()?;
        tile.split(|axis, index| index + pass.slab[axis], |slab| self.run_slab(slab, twin))?;
        if let Some(main) = pass.fused().next_back() {
            main.share(tile)?;
            if let Some(mirror) = twin.and(pass.mirror) {
                main.share(&mirror.opposite(tile, &pass.tiles.shape))?;
            }
        }
        pass.staged.iter().try_for_each(|staged| self.flush(staged))
    }

    fn run_slab(&mut self, slab: &Region, twin: Option<&Twin>) -> Result<()> {
        let mut sweeps = &self.pass.sweeps[..];
        while let Some(sweep) = sweeps.split_off_first() {
            match (sweep, sweeps) {
                (AnySweep::Fused(sweep), _) => self.run_sweep(sweep, slab, twin)?,
                (AnySweep::Kernel(kernel), [AnySweep::Fused(last)])
                    if let Some(out) = self.kernel_target(kernel, last, slab)? =>
                {
                    // SAFETY: the last sweep would have put as much there.
                    return unsafe { self.run_kernel(kernel, slab, out) };
                }
                (AnySweep::Kernel(kernel), _) => {
                    // SAFETY: the plan keeps the buffer apart, and sized it for the largest slab.
                    unsafe {
                        self.run_kernel(kernel, slab, self.workspace.ptr(kernel.output.buffer))?
                    }
                }
            }
        }
        Ok(())
    }

    fn flush(&self, staged: &Staged) -> Result<()> {
        // SAFETY: the sweeps are done with both, and they are distinct spans.
        let (data, scratch) = unsafe {
            (self.workspace.bytes(staged.buffer), self.workspace.bytes(self.pass.io_scratch))
        };
        match &staged.to {
            StagedTo::Pieces(pieces) => pieces
                .put(&self.tile, &mut data[..self.tile.volume() * staged.size])
                .map(|spilled| self.context.count_spill(spilled)),
            StagedTo::File(outlet) => self.tile.split(
                |axis, index| staged.parts.end(axis, index),
                |chunk| {
                    self.context.check()?;
                    let lent = outlet.target.info().scratch_bytes;
                    let data = &data[self.tile.offset_of(chunk) * staged.size..];
                    Traffic::count_written(chunk.volume() * staged.size);
                    outlet.write(chunk, &data[..chunk.volume() * staged.size], &mut scratch[..lent])
                },
            ),
        }
    }

    fn hand_over(&self, fold: &Fold, number: usize) -> Result<()> {
        let results = fold.kept(&self.covered);
        match &fold.to {
            FoldTo::Local(_) => Ok(()),
            FoldTo::Array { array, staging } => {
                // SAFETY: the fold began with these results, and only it uses `staging`.
                let data = unsafe { fold.finish(self.workspace, results.volume(), *staging)? };
                store(array, &results, data, self.context)
            }
            FoldTo::Partials(shelf) => {
                // SAFETY: the sweeps are done with the states.
                let states = unsafe { self.workspace.bytes(fold.states) };
                let used = Fold::state_bytes(fold.reducer, results.volume());
                shelf.put(number, &states[..used]).map(|spilled| self.context.count_spill(spilled))
            }
        }
    }
}
