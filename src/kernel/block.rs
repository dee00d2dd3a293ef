//! The two kinds of kernel that work on boxes of arrays rather than on strips.
//!
//! An [`Apply`] declares which indices of each input an output index needs. The planner chooses its
//! boxes, and fuses it with the operations on either side. A [`Gather`] declares its chunks and
//! fetches whatever it likes; its users read it as they do a file.
//!
//! Either may run on any thread, and more than once for a box. Buffers hold leftovers, and the
//! kernel must write every element of its output, with each `bool` 0 or 1.

use std::any::Any;

use bytemuck::Pod;

use crate::types::{AxisSet, Chunks, DType, Dims, Region, Result};

/// A box of an array, in row-major order and aligned.
pub(crate) struct Block<'a> {
    pub(crate) region: Region,
    pub(crate) dtype: DType,
    pub(crate) bytes: &'a [u8],
}

/// The same, to be filled.
pub(crate) struct BlockMut<'a> {
    pub(crate) region: Region,
    pub(crate) dtype: DType,
    pub(crate) bytes: &'a mut [u8],
}

impl<'a> Block<'a> {
    pub(crate) fn elements<T: Pod>(&self) -> &'a [T] {
        bytemuck::cast_slice(self.bytes)
    }
}

impl BlockMut<'_> {
    pub(crate) fn elements<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes)
    }
}

pub(crate) struct Apply {
    pub(crate) kernel: Box<dyn ApplyKernel>,
    /// For each input, what is needed along each of its axes.
    pub(crate) inputs: Vec<Vec<Need>>,
    /// The axes of the output that it gives only whole.
    pub(crate) whole: AxisSet,
}

/// The indices along one axis of an input that an index of the output needs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need {
    Whole,
    /// Index `i` of the output's `axis` needs `step * i - before..=step * i + after`, cut off at the
    /// input's ends. `step * i` itself must lie in the input. No two axes of one input may follow
    /// the same one.
    Near {
        axis: usize,
        step: usize,
        before: usize,
        after: usize,
    },
}

impl Need {
    /// The output's own index along `axis`.
    pub(crate) fn same(axis: usize) -> Self {
        Self::Near { axis, step: 1, before: 0, after: 0 }
    }
}

pub(crate) trait ApplyKernel: Send + Sync {
    /// The scratch for boxes of at most these shapes. It must not shrink as they grow.
    fn scratch_bytes(&self, inputs: &[Dims], output: &[usize]) -> usize;

    /// Each of `inputs` is exactly the box that `output` needs. `scratch` is aligned.
    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()>;
}

pub(crate) struct Gather {
    pub(crate) kernel: Box<dyn GatherKernel>,
    /// The boxes of the output that it is asked for, whatever its users want.
    pub(crate) chunks: Chunks,
    /// The axes along which neighbouring chunks read the same tiles, and so should share a task.
    pub(crate) overlapping: AxisSet,
    pub(crate) inputs: Vec<Reading>,
    pub(crate) scratch_bytes: usize,
    /// The most that one run allocates by itself.
    pub(crate) heap_bytes: usize,
}

/// How a [`Gather`] goes through one input. It decides speed and memory, never values.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    /// The shape of the tiles that it reads one after another. A task keeps the stored chunks under
    /// one tile decoded, and an input whose chunks clash with the tiles is exchanged first.
    pub(crate) tile: Dims,
    /// Whether it comes back to tiles, or takes little of each. An input that is costly to read
    /// that way is stored first.
    pub(crate) is_scattered: bool,
}

pub(crate) trait GatherKernel: Any + Send + Sync {
    /// `output` is one of the chunks. `scratch` is aligned.
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()>;

    /// A box of `input`, not empty, that holds all that the chunks in `output` read of it. `None`
    /// is the whole input.
    fn hull(&self, _input: usize, _output: &Region) -> Option<Region> {
        None
    }

    /// Whether a run may take long however small its chunk is, so that no tile should join chunks,
    /// and what is read twice is stored.
    fn is_slow(&self) -> bool {
        false
    }

    /// Whether a run mostly [waits](crate::io::wait), so that many should be under way at once.
    fn waits(&self) -> bool {
        false
    }
}

/// Computes boxes of the inputs of a [`Gather`]. A call costs about a microsecond besides its elements.
pub(crate) trait Fetch {
    /// Puts `region` of `input` at index `at` of `out`, an aligned row-major array of `shape`.
    fn read_into(
        &mut self,
        input: usize,
        region: &Region,
        out: &mut [u8],
        shape: &[usize],
        at: &[usize],
    ) -> Result<()>;

    /// Puts `region` of `input` at the start of `out`, in row-major order.
    fn read(&mut self, input: usize, region: &Region, out: &mut [u8]) -> Result<()> {
        self.read_into(input, region, out, &region.len, &Dims::from_elem(0, region.rank()))
    }
}
