//! Sorts and the operations that select by order.
//!
//! Elements become keys by a fused map, and a view puts the axes of a lane last, so the kernels know
//! only `i32` and `i64` and contiguous lanes.

mod grouped;
mod moving;
mod quantile;
mod ranks;
mod sort;
mod survey;
mod unique;

use std::sync::Arc;

pub use quantile::Quantiles;

use super::DynArray;
use super::closure::map_closure;
use super::dynamic::Built;
use super::primitive::Room;
use crate::kernel::block::{Apply, ApplyKernel, Need};
use crate::kernel::map_op::Closure;
use crate::kernel::order::keys::Coding;
use crate::types::{DType, Dims, Origin, Result};

/// Past this many bytes of work, a lane is shared among threads although it would fit.
const MOST_LANE_BYTES: usize = 64 << 20;
/// Under a limit that leaves less, the planner decides whether the work fits.
const LEAST_LANE_BYTES: usize = 64 << 10;

/// The most that a lane which is held whole may take, with its scratch and result.
fn lane_bytes(room: Room) -> usize {
    room.block_bytes().clamp(LEAST_LANE_BYTES, MOST_LANE_BYTES)
}

fn ascending(dtype: DType, at: Origin) -> Result<Coding> {
    dtype.real_only(at)?;
    let dtype = if dtype.size() < 4 { DType::I32 } else { dtype };
    Ok(Coding { dtype, is_descending: false, joins_zeros: false })
}

impl DynArray {
    fn recoded(
        &self,
        output: DType,
        at: Origin,
        change: impl Fn(&[u8], &mut [u8]) + Send + Sync + 'static,
    ) -> Self {
        let function = Arc::new(move |inputs: &[&[u8]], out: &mut [u8]| {
            change(inputs[0], out);
            Ok(())
        });
        map_closure(Closure { output, function }, &[self], at)
    }

    /// The elements of `dtype` that have these keys.
    fn decoded(&self, coding: Coding, dtype: DType, at: Origin) -> Self {
        let keys = self.converted(coding.key_dtype(), at);
        keys.recoded(coding.dtype, at, move |keys, out| coding.decode(keys, out))
            .converted(dtype, at)
    }

    /// Runs `kernel` on lanes, which follow the first `outer` axes, to give each the shape `lane`.
    fn over_lanes(
        &self,
        kernel: impl ApplyKernel + 'static,
        outer: usize,
        dtype: DType,
        lane: &[usize],
        at: Origin,
    ) -> Result<Self> {
        let own = self.shape()?;
        let shape: Dims = own[..outer].iter().chain(lane).copied().collect();
        let need = |axis| if axis < outer { Need::same(axis) } else { Need::Whole };
        let inputs = vec![(0..own.len()).map(need).collect()];
        let apply =
            Apply { kernel: Box::new(kernel), inputs, whole: (outer..shape.len()).collect() };
        Ok(Self::from_apply(apply, &[self], dtype, &shape, at))
    }

    /// Moves the last axis to `axis`.
    fn with_last_at(&self, axis: usize) -> Result<Self> {
        let last = self.ndim()? - 1;
        Ok(self.permuted_axes(Vec::from_iter((0..axis).chain([last]).chain(axis..last))))
    }
}

impl Built {
    /// The keys, with `axes` last.
    fn keys(&self, coding: Coding, axes: &[usize], at: Origin) -> DynArray {
        let others = (0..self.rank()).filter(|axis| !axes.contains(axis));
        let order = Vec::from_iter(others.chain(axes.iter().copied()));
        let x = DynArray::of_node(Ok(self.node.clone()))
            .permuted_axes(order)
            .converted(coding.dtype, at);
        x.recoded(coding.key_dtype(), at, move |elements, out| coding.encode(elements, out))
    }
}
