//! Takes rows straight from an array of any size. A chunk of the result visits the source once, in
//! rising order, and touches no cell from which it wants nothing.

use super::{Rows, carve, carved_bytes, stretch, with_range};
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::memory::Held;
use crate::types::{Dims, Region, Result};

/// The bytes that can be copied in the time that one fetch costs.
const FETCH_BYTES: usize = 8 << 10;

/// Its inputs are the source and the positions.
pub(crate) struct Pick {
    pub(crate) axis: usize,
    /// The source's axis is cut into cells of this many rows, which cost the same in part or whole.
    pub(crate) cell: usize,
    /// How many neighbouring cells the scratch holds.
    pub(crate) cells: usize,
    /// The positions, if they are in memory.
    pub(crate) known: Option<Held>,
    pub(crate) source_len: usize,
}

impl Pick {
    pub(crate) fn scratch_bytes(&self, chunk: &[usize], element_size: usize) -> usize {
        let (count, rows) = (chunk[self.axis], Rows::of(chunk, self.axis, element_size));
        carved_bytes(&[count * 8, count * 4, rows.bytes(self.cell * self.cells)])
    }

    /// How many of `positions`, from the first, lie in a run of neighbouring cells that fits the
    /// scratch, and the least and greatest of those.
    fn group(&self, positions: impl Iterator<Item = usize>) -> (usize, usize, usize) {
        let (mut count, mut least, mut greatest) = (0, usize::MAX, 0);
        let (mut start, mut end, mut cells) = (0, 0, 0);
        for position in positions {
            if count == 0 {
                start = position / self.cell * self.cell;
                (end, cells) = (start + self.cell, 1);
            } else if position >= end && position < end + self.cell && cells < self.cells {
                (end, cells) = (end + self.cell, cells + 1);
            } else if position >= end || position < start {
                break;
            }
            (count, least, greatest) = (count + 1, least.min(position), greatest.max(position));
        }
        (count, least, greatest)
    }

    fn rises_by_cell(&self, positions: &[i64]) -> bool {
        let (mut start, mut end) = (0, 0);
        positions.iter().all(|&position| {
            let position = position as usize;
            if position >= end {
                start = position / self.cell * self.cell;
                end = start + self.cell;
            }
            position >= start
        })
    }

    /// Copies `pairs` of a source row and an output row, which rise by cell.
    #[inline(always)]
    fn copy(
        &self,
        inputs: &mut dyn Fetch,
        output: BlockMut,
        slab: &mut [u8],
        pair: impl Fn(usize) -> (usize, usize) + Copy,
    ) -> Result<()> {
        let (axis, region) = (self.axis, &output.region);
        let rows = Rows::of(&region.len, axis, output.dtype.size());
        let (mut done, total) = (0, region.len[axis]);
        while done < total {
            let (count, least, greatest) = self.group((done..total).map(|it| pair(it).0));
            let (end, hull_bytes) = (done + count, rows.bytes(greatest + 1 - least));
            let run_from = |first: usize| {
                let (from, to) = pair(first);
                (1..end - first).take_while(|&it| pair(first + it) == (from + it, to + it)).count()
                    + 1
            };
            let runs = std::iter::successors(Some(done), |&it| {
                Some(it + run_from(it)).filter(|&next| next < end)
            });
            if runs.clone().nth(hull_bytes / FETCH_BYTES + 1).is_none() {
                for first in runs {
                    let ((from, to), mut at) = (pair(first), Dims::from_elem(0, region.rank()));
                    at[axis] = to;
                    let run = with_range(region, axis, from..from + run_from(first));
                    inputs.read_into(0, &run, output.bytes, &region.len, &at)?;
                }
            } else {
                inputs.read(0, &with_range(region, axis, least..greatest + 1), slab)?;
                let pairs = (done..end).map(pair).map(|(from, to)| (from - least, to));
                rows.copy(&slab[..hull_bytes], output.bytes, pairs);
            }
            done = end;
        }
        Ok(())
    }
}

impl GatherKernel for Pick {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let range = output.region.range(self.axis);
        let positions = carve::<i64>(&mut scratch, range.len());
        let order = carve::<u32>(&mut scratch, range.len());
        inputs.read(1, &stretch(range), bytemuck::cast_slice_mut(positions))?;
        let positions = &*positions;
        if self.rises_by_cell(positions) {
            return self.copy(inputs, output, scratch, |row| (positions[row] as usize, row));
        }
        order.iter_mut().enumerate().for_each(|(row, slot)| *slot = row as u32);
        order.sort_unstable_by_key(|&row| (positions[row as usize], row));
        let order = &*order;
        self.copy(inputs, output, scratch, |rank| {
            (positions[order[rank] as usize] as usize, order[rank] as usize)
        })
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        let range = output.range(self.axis);
        if input == 1 {
            return Some(stretch(range));
        }
        let known = self.known.as_ref().and_then(|known| {
            let positions = known.elements::<i64>()[range].iter();
            Some(*positions.clone().min()? as usize..*positions.max()? as usize + 1)
        });
        Some(with_range(output, self.axis, known.unwrap_or(0..self.source_len)))
    }
}
