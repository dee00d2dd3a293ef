//! A sweep: one fused program, with the loads that feed it and the drains that take its results.

use std::sync::Arc;

use super::cell::Cell;
use super::{Task, Twin};
use crate::graph::Resident;
use crate::kernel::generator::Generator;
use crate::kernel::program::Program;
use crate::kernel::reducer::Arithmetic;
use crate::kernel::strided::Strided;
use crate::memory::Span;
use crate::stage::{Fold, FoldTo, Footprint};
use crate::store::Whole;
use crate::types::{Dims, IndexMap, Region, Result, Strides};

pub(crate) struct Sweep {
    /// The box that it covers for a slab.
    pub(crate) footprint: Footprint,
    /// The whole of its index space, from which a fold counts positions.
    pub(crate) shape: Dims,
    pub(crate) loads: Vec<Load>,
    /// Absent when every drain takes a load as it is.
    pub(crate) program: Option<Program>,
    /// The element size of each output of the program.
    pub(crate) outputs: Dims,
    pub(crate) drains: Vec<Drain>,
    /// The most elements in a block.
    pub(crate) block: usize,
}

pub(crate) struct Load {
    pub(crate) from: LoadFrom,
    /// From the sweep's indices to those of `from`.
    pub(crate) map: IndexMap,
    pub(crate) size: usize,
}

pub(crate) enum LoadFrom {
    Resident(Arc<Resident>),
    Whole(Arc<Whole>),
    /// An earlier sweep's result over its footprint.
    Local(Span, Footprint),
    Window(usize),
    /// With the row-major strides of the generated array.
    Generated(Generator, Strides),
}

pub(crate) struct Drain {
    /// A load or, counting on from the last of them, an output of the program.
    pub(crate) value: usize,
    /// The operation on two loads that gives the value, if the drain is a fold that can do it itself.
    pub(crate) pair: Option<(Arithmetic, [usize; 2])>,
    pub(crate) to: DrainTo,
}

pub(crate) enum DrainTo {
    Whole(Arc<Whole>),
    Local(Span),
    Staged(usize),
    /// The box that a pass which is not scheduled was asked for.
    Part,
    Fold(Fold),
}

impl Sweep {
    /// The most elements in a block: with a few operands staged, about half of L2.
    pub(crate) const LARGEST_BLOCK: usize = 1 << 14;

    pub(crate) fn scratch_bytes(&self) -> usize {
        super::cell::scratch_bytes(self)
    }

    /// The element size of each load, then of each output.
    pub(super) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.loads.iter().map(|load| load.size).chain(self.outputs.iter().copied())
    }

    /// Shares a box of what it has put in whole arrays.
    pub(super) fn share(&self, region: &Region) -> Result<()> {
        self.drains.iter().try_for_each(|drain| match (&drain.to, self.sizes().nth(drain.value)) {
            (DrainTo::Whole(array), Some(size)) => array.share(region, size),
            _ => Ok(()),
        })
    }

    pub(super) fn folds(&self) -> impl Iterator<Item = &Fold> + Clone {
        self.drains.iter().filter_map(|drain| match &drain.to {
            DrainTo::Fold(fold) => Some(fold),
            _ => None,
        })
    }
}

impl Task<'_> {
    pub(super) fn run_sweep(
        &mut self,
        sweep: &Sweep,
        slab: &Region,
        twin: Option<&Twin>,
    ) -> Result<()> {
        let (pass, workspace) = (self.pass, self.workspace);
        let region = sweep.footprint.region(slab);
        let local_folds = sweep.folds().filter_map(|fold| match fold.to {
            FoldTo::Local(out) => Some((fold, fold.kept(&region).volume(), out)),
            _ => None,
        });
        // SAFETY: the plan sized the states for the largest slab.
        local_folds.clone().for_each(|(fold, n, _)| unsafe { fold.begin(workspace, n) });
        let end_of = |axis: usize, index: usize| {
            let loads = sweep.loads.iter().filter_map(|load| {
                let LoadFrom::Window(window) = load.from else { return None };
                let (under, term) = load.map.follower(axis)?;
                let at = term.at(index);
                let part = pass.feeds[pass.windows[window].0].supply.part(under, at);
                let left = if term.step > 0 { part.end - at } else { at + 1 - part.start };
                Some(index + left.div_ceil(term.step.unsigned_abs()))
            });
            let drains = sweep.drains.iter().filter_map(|drain| match drain.to {
                DrainTo::Staged(staged) => Some(pass.staged[staged].parts.end(axis, index)),
                _ => None,
            });
            loads.chain(drains).min().unwrap_or(usize::MAX)
        };
        region.split(end_of, |cell| self.run_cell(sweep, [slab, &region, cell], twin))?;
        // SAFETY: each began with `n` above, and has a local array of its own.
        local_folds
            .into_iter()
            .try_for_each(|(fold, n, out)| unsafe { fold.finish(workspace, n, out).map(drop) })
    }

    /// Finds every operand's memory for `cell`, which is part of the sweep's `region` for `slab`.
    fn run_cell(
        &mut self,
        sweep: &Sweep,
        [slab, region, cell]: [&Region; 3],
        twin: Option<&Twin>,
    ) -> Result<()> {
        if self.compute_cell_in_place(sweep, [region, cell])? {
            return Ok(());
        }
        self.walker.clear(&cell.len);
        for load in &sweep.loads {
            let array = match &load.from {
                LoadFrom::Resident(array) => {
                    Strided::whole(array.first.cast_mut(), &array.strides, load.size)
                }
                LoadFrom::Whole(array) => array.view(load.size)?,
                LoadFrom::Local(span, footprint) => Strided::row_major(
                    self.workspace.ptr(*span),
                    &footprint.region(slab),
                    load.size,
                ),
                LoadFrom::Window(window) => {
                    let index: Dims =
                        load.map.0.iter().map(|term| term.apply(&cell.start)).collect();
                    self.locate(*window, &index)?
                }
                LoadFrom::Generated(_, strides) => Strided::counter(strides),
            };
            self.walker.push(&array.through(&load.map, cell.rank()), &cell.start);
        }
        for map in std::iter::once(None).chain(twin.map(|twin| Some(&twin.map))) {
            for drain in &sweep.drains {
                self.push_drain(sweep, drain, [region, cell], map)?;
            }
        }
        // SAFETY: one sweep runs at a time.
        let scratch = unsafe { self.workspace.bytes(self.pass.sweep_scratch) };
        // SAFETY: each operand was just found to hold the cell, and only this task writes its drains
        // there or in the twin.
        unsafe {
            Cell::new(sweep, &self.walker, scratch)
                .run(twin.map(|twin| twin.partners), self.context)
        }
    }

    /// Adds where `drain` puts the cell or, given the map to it, the cell's mirror image.
    fn push_drain(
        &mut self,
        sweep: &Sweep,
        drain: &Drain,
        [region, cell]: [&Region; 2],
        map: Option<&IndexMap>,
    ) -> Result<()> {
        let size = sweep.sizes().nth(drain.value).unwrap_or(0);
        let seen = |array: Strided| map.map(|map| array.through(map, cell.rank())).unwrap_or(array);
        if let Some(array) = self.target(drain, size, [region, cell])? {
            self.walker.push(&seen(array), &cell.start);
        } else if let DrainTo::Fold(fold) = &drain.to {
            let covered = if matches!(fold.to, FoldTo::Local(_)) { region } else { &self.covered };
            let slots =
                Strided::new(std::ptr::null_mut(), covered, fold.strides(&covered.len, false), 1);
            let mut positions = fold.strides(&sweep.shape, true);
            if !fold.needs_positions {
                positions.fill(0);
            }
            let states = fold.states(self.workspace, fold.kept(covered).volume());
            self.walker.push_fold(
                states,
                [seen(slots), seen(Strided::counter(&positions))],
                &cell.start,
            );
        }
        Ok(())
    }

    /// The memory in which `drain` puts `cell`, unless it folds.
    pub(super) fn target(
        &self,
        drain: &Drain,
        size: usize,
        [region, cell]: [&Region; 2],
    ) -> Result<Option<Strided>> {
        Ok(Some(match &drain.to {
            DrainTo::Whole(array) => array.view(size)?,
            DrainTo::Local(span) => Strided::row_major(self.workspace.ptr(*span), region, size),
            DrainTo::Part => self.out.clone(),
            DrainTo::Staged(staged) => {
                let staged = &self.pass.staged[*staged];
                let part = staged.parts.around(&cell.start).intersection(&self.tile);
                let first = self
                    .workspace
                    .ptr(staged.buffer)
                    .wrapping_add(self.tile.offset_of(&part) * size);
                Strided::row_major(first, &part, size)
            }
            DrainTo::Fold(_) => return Ok(None),
        }))
    }
}
