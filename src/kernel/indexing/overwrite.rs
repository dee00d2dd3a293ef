//! Kernels that copy their first input and write other values over parts of it.

use super::{Rows, carve, carved_bytes, stretch, with_range};
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::kernel::panel::{self, Panel};
use crate::kernel::simd::Isa;
use crate::memory::Held;
use crate::types::{Dims, Region, Result, Strides, Value, row_major_strides};

/// The indices `start + step * i`, for each `i` in `len`, and what goes there.
#[derive(Clone)]
pub(crate) struct Patch {
    pub(crate) start: Dims,
    pub(crate) step: Dims,
    pub(crate) len: Dims,
    pub(crate) filling: Filling,
}

#[derive(Clone, Copy)]
pub(crate) enum Filling {
    Constant(Value),
    /// The input of this number, which has the shape `len`.
    Input(usize),
}

impl Patch {
    /// The part of `len` that falls in `region`.
    pub(crate) fn within(&self, region: &Region) -> Region {
        let along = |axis: usize| {
            let steps = |index: usize| {
                index.saturating_sub(self.start[axis]).div_ceil(self.step[axis]).min(self.len[axis])
            };
            steps(region.start[axis])..steps(region.range(axis).end)
        };
        (0..region.rank()).map(along).collect()
    }

    fn write(&self, inputs: &mut dyn Fetch, out: &mut BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (part, size, rank) = (self.within(&out.region), out.dtype.size(), self.len.len());
        if part.volume() == 0 {
            return Ok(());
        }
        let first = |a: usize| self.start[a] + part.start[a] * self.step[a] - out.region.start[a];
        let at: Dims = (0..rank).map(first).collect();
        let from = match self.filling {
            Filling::Input(input) if self.step.iter().all(|&step| step == 1) => {
                return inputs.read_into(input, &part, out.bytes, &out.region.len, &at);
            }
            Filling::Input(input) => {
                inputs.read(input, &part, scratch)?;
                row_major_strides(&part.len)
            }
            Filling::Constant(value) => {
                scratch[..size].copy_from_slice(value.bytes());
                Strides::from_elem(0, rank)
            }
        };
        let dense = row_major_strides(&out.region.len);
        let to = Strides::from_iter((0..rank).map(|a| dense[a] * self.step[a] as isize));
        let offset = |index: &[usize], strides: &[isize]| -> usize {
            index.iter().zip(strides).map(|(&i, &stride)| i * stride as usize * size).sum()
        };
        let (target, outer) = (&mut out.bytes[offset(&at, &dense)..], rank.saturating_sub(2));
        let rows = if rank > 1 { part.len[outer] } else { 1 };
        let end_of = |axis, index| if axis < outer { index + 1 } else { usize::MAX };
        Region::whole(&part.len).split(end_of, |plane| {
            let panel = |bytes: &mut [u8], strides: &[isize]| Panel {
                ptr: bytes[offset(&plane.start, strides)..].as_mut_ptr(),
                row_stride: strides[outer],
                col_stride: strides[rank - 1],
            };
            let (from, to) = (panel(scratch, &from), panel(target, &to));
            // SAFETY: `scratch` holds `part`, all of which lies in the output by `within`.
            unsafe { panel::copy(Isa::best(), size, from, to, rows, part.len[rank - 1]) };
            Ok(())
        })
    }
}

/// Writes patches in order. Its scratch is a chunk, and its arrays have at least one axis.
pub(crate) struct Patches {
    pub(crate) patches: Vec<Patch>,
    /// What a task holds to read the patches' inputs.
    pub(crate) reading_bytes: usize,
}

impl GatherKernel for Patches {
    fn run(&self, inputs: &mut dyn Fetch, mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let covers = |patch: &Patch| patch.within(&output.region).len == output.region.len;
        let last_cover = self.patches.iter().rposition(covers);
        if last_cover.is_none() {
            inputs.read(0, &output.region, output.bytes)?;
        }
        let visible = &self.patches[last_cover.unwrap_or(0)..];
        visible.iter().try_for_each(|patch| patch.write(inputs, &mut output, scratch))
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        let reads = |patch: &&Patch| matches!(patch.filling, Filling::Input(own) if own == input);
        let part = self.patches.iter().find(reads).map_or(output.clone(), |it| it.within(output));
        Some(if part.volume() > 0 { part } else { part.len.iter().map(|_| 0..1).collect() })
    }
}

/// Writes rows at positions, of which the later wins. Its inputs are the array, the positions and
/// the rows; the last two are in the order of the chunks that they fall in.
pub(crate) struct Put {
    pub(crate) axis: usize,
    pub(crate) count: usize,
    /// The positions, if they are in memory.
    pub(crate) known: Option<Held>,
}

impl Put {
    pub(crate) fn scratch_bytes(&self, chunk: &[usize], element_size: usize) -> usize {
        let rows = Rows::of(chunk, self.axis, element_size);
        carved_bytes(&[chunk[self.axis] * 8, rows.bytes(chunk[self.axis])])
    }

    /// How many positions fall before `edge`, at which a chunk starts or ends.
    fn before(&self, inputs: &mut dyn Fetch, edge: usize) -> Result<usize> {
        if let Some(known) = &self.known {
            return Ok(known.elements::<u64>().partition_point(|&position| position < edge as u64));
        }
        let (mut low, mut high, mut position) = (0, self.count, [0u64]);
        while low < high {
            let middle = low.midpoint(high);
            inputs.read(
                1,
                &stretch(middle..middle + 1),
                bytemuck::cast_slice_mut(&mut position),
            )?;
            (low, high) =
                if position[0] < edge as u64 { (middle + 1, high) } else { (low, middle) };
        }
        Ok(low)
    }
}

impl GatherKernel for Put {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let (region, own) = (&output.region, output.region.range(self.axis));
        inputs.read(0, region, output.bytes)?;
        let (first, end) = (self.before(inputs, own.start)?, self.before(inputs, own.end)?);
        let rows = Rows::of(&region.len, self.axis, output.dtype.size());
        let positions = carve::<u64>(&mut scratch, own.len());
        for start in (first..end).step_by(own.len()) {
            let piece = start..end.min(start + own.len());
            let positions = &mut positions[..piece.len()];
            inputs.read(1, &stretch(piece.clone()), bytemuck::cast_slice_mut(positions))?;
            inputs.read(2, &with_range(region, self.axis, piece), scratch)?;
            let pairs = positions.iter().map(|&position| position as usize - own.start).enumerate();
            rows.copy(&scratch[..rows.bytes(positions.len())], output.bytes, pairs);
        }
        Ok(())
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        match input {
            0 => Some(output.clone()),
            1 => None,
            _ => Some(with_range(output, self.axis, 0..self.count)),
        }
    }
}
