//! A copy that fails on NaN and infinities, for the inputs that no factorisation sees.

use super::field::{is_finite, not_finite};
use crate::kernel::block::{Apply, ApplyKernel, Block, BlockMut, Need};
use crate::types::{AxisSet, Dims, Result};

struct Finite;

/// For a matrix of `f64` or its complex numbers.
pub(crate) fn apply() -> Apply {
    let inputs = vec![vec![Need::same(0), Need::same(1)]];
    Apply { kernel: Box::new(Finite), inputs, whole: AxisSet::default() }
}

impl ApplyKernel for Finite {
    fn scratch_bytes(&self, _: &[Dims], _: &[usize]) -> usize {
        0
    }

    fn run(&self, inputs: &[Block], output: BlockMut, _: &mut [u8]) -> Result<()> {
        output.bytes.copy_from_slice(inputs[0].bytes);
        if is_finite(inputs[0].elements::<f64>()) { Ok(()) } else { Err(not_finite()) }
    }
}
