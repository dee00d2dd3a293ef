//! The slab of a pass, and the buffers that its local arrays take turns in.

use super::draft::PassDraft;
use super::wishes::Wishes;
use crate::memory::{Layout, Span};
use crate::types::Dims;

/// Bytes of one local array that stay in L2 until the sweeps that load it.
const CACHED_BYTES: usize = 256 << 10;
/// A slab is not made thinner than this along the contiguous axis just to stay in cache.
const SHORTEST_ROW: usize = 256;

pub(super) struct Locals<'a> {
    pass: &'a PassDraft,
    /// The buffer of each sweep. One is reused once its last reader has run.
    buffers: Vec<usize>,
    count: usize,
}

impl<'a> Locals<'a> {
    pub(super) fn new(pass: &'a PassDraft) -> Self {
        let mut locals = Self { pass, buffers: Vec::new(), count: 0 };
        if pass.sweeps.len() == 1 {
            return locals;
        }
        // Going from the last sweep to run, a buffer is taken at its last read and freed at its write.
        let (mut buffers, mut free) = (vec![None; pass.sweeps.len()], Vec::new());
        for (number, sweep) in pass.sweeps.iter().enumerate() {
            for local in sweep.locals() {
                if buffers[local].is_none() {
                    locals.count += usize::from(free.is_empty());
                    buffers[local] = free.pop().or(Some(locals.count - 1));
                }
            }
            free.extend(buffers[number]);
        }
        Self { buffers: buffers.into_iter().map(Option::unwrap_or_default).collect(), ..locals }
    }

    /// Halves `tile` until a local array stays in cache, and further if all of them exceed `limit`.
    pub(super) fn slab(&self, mut slab: Dims, wishes: &Wishes, limit: usize) -> Dims {
        for (rank, &axis) in wishes.finest_first.iter().enumerate().rev() {
            let run = if rank == 0 { SHORTEST_ROW } else { wishes.lines[axis] };
            let least = wishes.reuse[axis].max(run);
            while self.largest(&slab).0 > CACHED_BYTES && slab[axis] / 2 >= least {
                slab[axis] = slab[axis].div_ceil(2);
            }
        }
        let bytes = |slab: &[usize]| {
            let (array, states) = self.largest(slab);
            array.saturating_mul(self.count).saturating_add(states)
        };
        while bytes(&slab) > limit {
            let halved = |axis: usize| {
                (0..slab.len())
                    .map(|a| if a == axis { slab[a].div_ceil(2) } else { slab[a] })
                    .collect::<Dims>()
            };
            match (0..slab.len()).map(halved).min_by_key(|halved| bytes(halved)) {
                Some(halved) if bytes(&halved) < bytes(&slab) / 4 * 3 => slab = halved,
                _ => break,
            }
        }
        slab
    }

    /// Lays out the buffers. Gives the one of each sweep, and the scratch that folds and kernels share.
    pub(super) fn lay_out(&self, slab: &[usize], layout: &mut Layout) -> (Vec<Span>, Span) {
        let (array, states) = self.largest(slab);
        let spans: Vec<Span> = (0..self.count).map(|_| layout.push(array)).collect();
        (self.buffers.iter().map(|&buffer| spans[buffer]).collect(), layout.push(states))
    }

    /// The bytes of the largest local array, and of the largest scratch of a fold or a kernel.
    fn largest(&self, slab: &[usize]) -> (usize, usize) {
        self.pass.sweeps[1..].iter().fold((0, 0), |(array, states), sweep| {
            let (drain, swept) = (&sweep.drains[0], sweep.footprint.extents(slab));
            let scratch = match &sweep.kernel {
                Some((_, apply, inputs)) => {
                    let extents = |&input: &usize| self.pass.sweeps[input].footprint.extents(slab);
                    apply.kernel.scratch_bytes(&Vec::from_iter(inputs.iter().map(extents)), &swept)
                }
                None => drain.state_bytes(&swept),
            };
            (array.max(drain.result_bytes(&swept)), states.max(scratch))
        })
    }
}
