//! Kernels that call a user's function: on each chunk with its overlap, or on each lane.

mod chunks;
mod lanes;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use chunks::{OnChunks, Overlap};
pub(crate) use lanes::OnLanes;

use super::block::Block;
use crate::types::{Dims, Error, ErrorKind, Result, Tuple};

/// Where the views that a function is given lie in their array.
#[derive(Clone, Debug)]
pub struct Place {
    start: Dims,
    array_shape: Dims,
}

impl Place {
    /// The index of the first element, not counting any overlap.
    pub fn start(&self) -> &[usize] {
        &self.start
    }

    /// The shape of the whole array.
    pub fn array_shape(&self) -> &[usize] {
        &self.array_shape
    }
}

/// Takes the shape and the row-major elements of what a function returned.
pub(crate) type Receiver<'a> = dyn FnMut(&[usize], &[u8]) -> Result<()> + 'a;

pub(crate) type Function = dyn Fn(&[Block], &Place, &mut Receiver) -> Result<()> + Send + Sync;

fn call(function: &Function, blocks: &[Block], place: &Place, to: &mut Receiver) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| function(blocks, place, to)))
        .unwrap_or_else(|payload| Err(Error::panicked("the function", &*payload)))
        .map_err(|error| error.noting(format_args!("at index {}", Tuple(&place.start))))
}

fn wrong_shape(returned: &[usize], declared: &[usize]) -> Error {
    let (returned, declared) = (Tuple(returned), Tuple(declared));
    Error::new(ErrorKind::Shape, format!("the function returned shape {returned}, not {declared}"))
}
