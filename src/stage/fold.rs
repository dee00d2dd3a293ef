//! A reduction in progress: where its states lie, and how they become elements.

use std::sync::Arc;

use super::workspace::Workspace;
use crate::kernel::reducer::{Reducer, States};
use crate::memory::Span;
use crate::store::{Intermediate, Shelf};
use crate::types::{AxisSet, Origin, Region, Result, Strides};

#[derive(Clone)]
pub(crate) struct Fold {
    pub(crate) reducer: Reducer,
    /// The reduced axes of the sweep that feeds it.
    pub(crate) axes: AxisSet,
    /// How many elements make one result.
    pub(crate) count: usize,
    /// Whether the result depends on where an element lies, as that of `argmin` does.
    pub(crate) needs_positions: bool,
    pub(crate) output_size: usize,
    pub(crate) origin: Origin,
    pub(crate) states: Span,
    pub(crate) to: FoldTo,
}

#[derive(Clone)]
pub(crate) enum FoldTo {
    /// A buffer that later sweeps of the same slab load.
    Local(Span),
    /// The task sees all of the reduced axes, and finishes by way of `staging`.
    Array { array: Intermediate, staging: Span },
    /// The task shelves its states under its number, for a [`Merge`](super::Merge).
    Partials(Arc<Shelf>),
}

impl Fold {
    /// Bytes in the states of `n` results.
    pub(crate) fn state_bytes(reducer: Reducer, n: usize) -> usize {
        n.saturating_mul(reducer.planes() * size_of::<u64>())
    }

    /// The results that `region` of the input adds to.
    pub(super) fn kept(&self, region: &Region) -> Region {
        let axes = (0..region.rank()).filter(|&axis| !self.axes.contains(axis));
        axes.map(|axis| region.range(axis)).collect()
    }

    /// Row-major strides over the reduced or over the kept axes of `region`, and 0 along the others.
    pub(super) fn strides(&self, len: &[usize], reduced: bool) -> Strides {
        let mut strides = Strides::from_elem(0, len.len());
        let mut stride = 1;
        for axis in (0..len.len()).rev().filter(|&axis| self.axes.contains(axis) == reduced) {
            strides[axis] = stride;
            stride *= len[axis] as isize;
        }
        strides
    }

    pub(super) fn states(&self, workspace: Workspace, n: usize) -> States {
        States { ptr: workspace.ptr(self.states).cast(), plane_stride: n }
    }

    /// # Safety
    /// The fold's states must have room for `n` results.
    pub(super) unsafe fn begin(&self, workspace: Workspace, n: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.reducer.init(self.states(workspace, n), n) }
    }

    /// # Safety
    /// The fold must have begun with `n`, and `out` must be unused and have room for `n` elements.
    pub(super) unsafe fn finish<'a>(
        &self,
        workspace: Workspace,
        n: usize,
        out: Span,
    ) -> Result<&'a mut [u8]> {
        // SAFETY: the caller's promise.
        unsafe {
            (self.reducer.finish(self.states(workspace, n), n, self.count, workspace.ptr(out)))
                .map_err(|error| error.at(self.origin))?;
            Ok(&mut workspace.bytes(out)[..n * self.output_size])
        }
    }
}
