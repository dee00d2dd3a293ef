//! A sweep that is one call of a block kernel, from local arrays to another.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Task;
use crate::kernel::block::{Apply, Block, BlockMut};
use crate::memory::Span;
use crate::stage::Footprint;
use crate::types::{DType, Origin, Region, Result};

pub(crate) struct KernelSweep {
    pub(crate) apply: Arc<Apply>,
    pub(crate) inputs: Vec<LocalArray>,
    pub(crate) output: LocalArray,
    pub(crate) scratch: Span,
    pub(crate) origin: Origin,
}

pub(crate) struct LocalArray {
    pub(crate) buffer: Span,
    pub(crate) footprint: Footprint,
    pub(crate) dtype: DType,
}

impl Task<'_> {
    /// # Safety
    /// `out` must have room for the result, apart from the kernel's inputs and scratch.
    pub(super) unsafe fn run_kernel(
        &self,
        sweep: &KernelSweep,
        slab: &Region,
        out: *mut u8,
    ) -> Result<()> {
        self.context.check()?;
        let inputs = sweep.inputs.iter().map(|input| {
            let (region, dtype) = (input.footprint.region(slab), input.dtype);
            let (first, len) = (self.workspace.ptr(input.buffer), region.volume() * dtype.size());
            // SAFETY: an earlier sweep filled that much of the buffer, and none runs now.
            Block { bytes: unsafe { std::slice::from_raw_parts(first, len) }, region, dtype }
        });
        let inputs: SmallVec<[Block; 2]> = inputs.collect();
        let (region, dtype) = (sweep.output.footprint.region(slab), sweep.output.dtype);
        // SAFETY: the caller's promise, and the plan keeps the scratch apart from the inputs.
        let (bytes, scratch) = unsafe {
            let bytes = std::slice::from_raw_parts_mut(out, region.volume() * dtype.size());
            (bytes, self.workspace.bytes(sweep.scratch))
        };
        let output = BlockMut { bytes, region, dtype };
        sweep.apply.kernel.run(&inputs, output, scratch).map_err(|error| error.at(sweep.origin))
    }
}
