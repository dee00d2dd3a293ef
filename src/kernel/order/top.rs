//! The few least keys of each lane, in one pass. An entry is a key and then its position.

use bytemuck::cast_slice_mut;

use super::runs::Outcome;
use super::stream::Stream;
use crate::kernel::block::{ApplyKernel, Block, BlockMut, Fetch, GatherKernel};
use crate::kernel::simd::Isa;
use crate::types::{Dims, Region, Result};

pub(crate) type Entry = [i64; 2];

/// Keys that are tested together for whether any enters the heap.
const STRIP_KEYS: usize = 16;
/// It comes after every real entry.
const VACANT: Entry = [i64::MAX; 2];

/// Turns `(.., lane)` into `(.., parts, k, 2)`: the least entries of each part, as a heap.
pub(crate) struct Candidates {
    pub(crate) stream: Stream,
    pub(crate) k: usize,
}

fn is_before(a: Entry, b: Entry) -> bool {
    (a[0], a[1]) < (b[0], b[1])
}

/// Puts `entry` in the place of the greatest, which is first.
fn replace_greatest(heap: &mut [Entry], entry: Entry) {
    let mut hole = 0;
    while 2 * hole + 1 < heap.len() {
        let (left, right) = (2 * hole + 1, (2 * hole + 2).min(heap.len() - 1));
        let child = if is_before(heap[left], heap[right]) { right } else { left };
        if !is_before(entry, heap[child]) {
            break;
        }
        (heap[hole], hole) = (heap[child], child);
    }
    heap[hole] = entry;
}

/// `keys` begins at the position `first`, which is past all those in `heap`.
#[inline(always)]
fn offer(heap: &mut [Entry], keys: &[i64], first: usize) {
    for (number, strip) in keys.chunks(STRIP_KEYS).enumerate() {
        let bound = heap[0][0];
        if strip.iter().fold(heap[0] == VACANT, |any, &key| any | (key < bound)) {
            for (&key, position) in strip.iter().zip((first + number * STRIP_KEYS) as i64..) {
                if is_before([key, position], heap[0]) {
                    replace_greatest(heap, [key, position]);
                }
            }
        }
    }
}

impl GatherKernel for Candidates {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let heaps = cast_slice_mut::<u8, Entry>(output.bytes);
        heaps.fill(VACANT);
        self.stream.visit(inputs, &output.region, scratch, &mut |lanes, first, keys| {
            let heaps = heaps[lanes.start * self.k..].chunks_mut(self.k);
            Isa::best().run(
                #[inline(always)]
                || {
                    for (heap, keys) in heaps.zip(keys.chunks(keys.len() / lanes.len())) {
                        offer(heap, keys, first);
                    }
                },
            );
            Ok(())
        })
    }

    fn hull(&self, _: usize, output: &Region) -> Option<Region> {
        Some(self.stream.lanes(output))
    }
}

/// Turns `(.., parts, k, 2)` into `(.., k)`, in order.
pub(crate) struct Winners {
    pub(crate) outcome: Outcome,
    pub(crate) parts: usize,
    pub(crate) k: usize,
}

impl ApplyKernel for Winners {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        self.parts * self.k * size_of::<Entry>()
    }

    fn run(&self, inputs: &[Block], mut output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let entries = cast_slice_mut::<u8, Entry>(&mut scratch[..self.scratch_bytes(&[], &[])]);
        let lanes = inputs[0].elements::<Entry>().chunks(entries.len());
        for (lane, out) in lanes.zip(output.elements::<i64>().chunks_mut(self.k)) {
            entries.copy_from_slice(lane);
            entries.sort_unstable();
            let field = usize::from(self.outcome == Outcome::Positions);
            out.iter_mut().zip(&*entries).for_each(|(slot, entry)| *slot = entry[field]);
        }
        Ok(())
    }
}
