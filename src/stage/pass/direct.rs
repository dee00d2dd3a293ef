//! Lets a kernel or a concatenation write where a sweep would only copy its result.

use super::feed::Supply;
use super::sweep::{DrainTo, Load, LoadFrom, Sweep};
use super::{KernelSweep, Task};
use crate::kernel::strided::Strided;
use crate::types::{Region, Result};

impl Task<'_> {
    /// The load of a sweep that only copies it, with its axes as they are, and where `cell` goes.
    fn plain_copy<'s>(
        &self,
        sweep: &'s Sweep,
        [region, cell]: [&Region; 2],
    ) -> Result<Option<(&'s Load, Strided)>> {
        let (None, [load], [drain]) = (&sweep.program, &sweep.loads[..], &sweep.drains[..]) else {
            return Ok(None);
        };
        let is_straight = |axis: usize| {
            let term = &load.map.0[axis];
            sweep.shape[axis] == 1 || term.follows() == Some(axis) && term.step == 1
        };
        if load.map.0.len() != cell.rank() || !(0..cell.rank()).all(is_straight) {
            return Ok(None);
        }
        Ok(self.target(drain, load.size, [region, cell])?.map(|target| (load, target)))
    }

    /// Computes the chunk that `cell` is, if nothing else wants it. Gives whether it did.
    pub(super) fn compute_cell_in_place(
        &mut self,
        sweep: &Sweep,
        [region, cell]: [&Region; 2],
    ) -> Result<bool> {
        let pass = self.pass;
        let [Load { from: LoadFrom::Window(window), .. }] = sweep.loads[..] else {
            return Ok(false);
        };
        let number = pass.windows[window].0;
        let supply @ Supply::Computed(computed) = &pass.feeds[number].supply else {
            return Ok(false);
        };
        if self.is_revisited || pass.windows.len() > 1 || pass.sweeps.len() > 1 {
            return Ok(false);
        }
        let Some((load, target)) = self.plain_copy(sweep, [region, cell])? else {
            return Ok(false);
        };
        let starts = load.map.0.iter().map(|term| term.apply(&cell.start));
        let chunk: Region = starts.enumerate().map(|(axis, at)| supply.part(axis, at)).collect();
        let is_whole = |axis: usize| load.map.0[axis].apply(&cell.start) == chunk.start[axis];
        if chunk.len != cell.len || !(0..cell.rank()).all(is_whole) {
            return Ok(false);
        }
        let out = Strided::new(target.at(&cell.start), &chunk, target.strides, target.size);
        if !computed.can_fill(&chunk, &out) {
            return Ok(false);
        }
        // SAFETY: the drain holds the cell, and only this task writes it.
        unsafe { self.compute_chunk(number, computed, &chunk, out) }.map(|()| true)
    }

    /// Where `kernel` can put its result for `slab`, so that the last sweep has nothing to do.
    pub(super) fn kernel_target(
        &self,
        kernel: &KernelSweep,
        last: &Sweep,
        slab: &Region,
    ) -> Result<Option<*mut u8>> {
        let region = last.footprint.region(slab);
        // The parts of a staged output may cut the slab.
        if last.drains.iter().any(|drain| matches!(drain.to, DrainTo::Staged(_))) {
            return Ok(None);
        }
        let Some((load, target)) = self.plain_copy(last, [&region, &region])? else {
            return Ok(None);
        };
        let is_result = matches!(load.from, LoadFrom::Local(span, _) if span.offset == kernel.output.buffer.offset);
        let is_whole = kernel.output.footprint.region(slab).len == region.len;
        Ok((is_result && is_whole && target.is_dense(&region)).then(|| target.at(&region.start)))
    }
}
