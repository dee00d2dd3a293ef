//! Medians by a selection network, in which each wire carries a strip of neighbouring windows.

use bytemuck::{Pod, cast_slice_mut};

use crate::kernel::order::short::comparators;
use crate::kernel::simd::Isa;

/// Two of the widest registers, which keeps a window of 5 x 5 x 5 within L1.
const WIRE_BYTES: usize = 128;

pub(super) struct Network {
    wires: usize,
    /// Each puts the lesser key on its first wire, which has the lower number.
    comparators: Vec<(u16, u16)>,
}

impl Network {
    /// Batcher's odd-even merge sort, less the comparators that do not lead to the middle wire.
    pub(super) fn new(wires: usize) -> Self {
        let mut comparators = comparators(wires);
        let mut matters = Vec::from_iter((0..wires).map(|wire| wire == wires / 2));
        comparators.reverse();
        comparators.retain(|&(low, high)| {
            let either = matters[usize::from(low)] || matters[usize::from(high)];
            (matters[usize::from(low)], matters[usize::from(high)]) = (either, either);
            either
        });
        comparators.reverse();
        Self { wires, comparators }
    }

    pub(super) fn comparators(&self) -> usize {
        self.comparators.len()
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        self.wires * WIRE_BYTES
    }

    pub(super) fn run<K: Pod + Ord>(
        &self,
        keys: &[K],
        places: &[usize],
        out: &mut [K],
        scratch: &mut [u8],
    ) {
        let wires: &mut [K] = cast_slice_mut(&mut scratch[..self.scratch_bytes()]);
        Isa::best().run(
            #[inline(always)]
            || {
                let strip = WIRE_BYTES / size_of::<K>();
                for (number, out) in out.chunks_mut(strip).enumerate() {
                    for (wire, place) in wires.chunks_exact_mut(strip).zip(places) {
                        let keys = &keys[number * strip + place..];
                        match keys.get(..strip) {
                            Some(keys) => wire.copy_from_slice(keys),
                            None => wire[..keys.len()].copy_from_slice(keys),
                        }
                    }
                    for &(low, high) in &self.comparators {
                        let (lows, highs) = wires.split_at_mut(usize::from(high) * strip);
                        exchange(
                            &mut lows[usize::from(low) * strip..][..strip],
                            &mut highs[..strip],
                        );
                    }
                    out.copy_from_slice(&wires[self.wires / 2 * strip..][..out.len()]);
                }
            },
        )
    }
}

#[inline(always)]
fn exchange<K: Copy + Ord>(lows: &mut [K], highs: &mut [K]) {
    for (low, high) in lows.iter_mut().zip(highs) {
        (*low, *high) = ((*low).min(*high), (*low).max(*high));
    }
}
