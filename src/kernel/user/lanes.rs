//! Calls a function on each lane: the last axes of the inputs, whole, at one index of the others.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Function, Place, call, wrong_shape};
use crate::kernel::block::{ApplyKernel, Block, BlockMut};
use crate::types::{Dims, Region, Result, volume};

pub(crate) struct OnLanes {
    pub(crate) function: Arc<Function>,
    /// The shape of the inputs as the user has them.
    pub(crate) array_shape: Dims,
    /// The user's axis for each of those that are not in a lane.
    pub(crate) outer: Dims,
    /// What one call allocates, its result included.
    pub(crate) heap_bytes: usize,
}

impl ApplyKernel for OnLanes {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        self.heap_bytes
    }

    fn run(&self, inputs: &[Block], output: BlockMut, _: &mut [u8]) -> Result<()> {
        let rank = self.outer.len();
        let (lane, declared) = (&inputs[0].region.len[rank..], &output.region.len[rank..]);
        let mut results = output.bytes.chunks_exact_mut(volume(declared) * output.dtype.size());
        let start = Dims::from_elem(0, self.array_shape.len());
        let mut place = Place { start, array_shape: self.array_shape.clone() };
        let mut lanes: SmallVec<[Block; 2]> =
            inputs.iter().map(|it| Block { region: Region::whole(lane), ..*it }).collect();
        let (outer, mut number) = (Region::from_iter((0..rank).map(|a| output.region.range(a))), 0);
        outer.split(
            |_, index| index + 1,
            |at| {
                for (own, input) in lanes.iter_mut().zip(inputs) {
                    let bytes = volume(lane) * input.dtype.size();
                    own.bytes = &input.bytes[number * bytes..][..bytes];
                }
                number += 1;
                self.outer.iter().zip(&at.start).for_each(|(&axis, &i)| place.start[axis] = i);
                call(&*self.function, &lanes, &place, &mut |shape, bytes| match results.next() {
                    Some(result) if shape == declared => {
                        result.copy_from_slice(bytes);
                        Ok(())
                    }
                    _ => Err(wrong_shape(shape, declared)),
                })
            },
        )
    }
}
