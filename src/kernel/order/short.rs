//! Sorts many short lanes at once, by a network in which each wire carries a key of each.

use super::keys::Key;
use crate::kernel::simd::Isa;

/// A longer lane fills vectors by itself.
pub(super) const MOST_KEYS: usize = 32;
/// The lanes that go through the network together.
const LANES: usize = 32;

/// Batcher's odd-even merge sort. Each comparator puts the lesser key on its first wire, which has
/// the lower number.
pub(crate) fn comparators(wires: usize) -> Vec<(u16, u16)> {
    let mut comparators = Vec::new();
    for merged in (0..wires.next_power_of_two().ilog2()).map(|level| 1 << level) {
        for gap in (0..=usize::ilog2(merged)).rev().map(|level| 1 << level) {
            for start in (gap % merged..wires - gap).step_by(2 * gap) {
                let lows = start..(start + gap).min(wires - gap);
                let within = lows.filter(|low| low / (2 * merged) == (low + gap) / (2 * merged));
                comparators.extend(within.map(|low| (low as u16, (low + gap) as u16)));
            }
        }
    }
    comparators
}

/// Puts each lane of `len` keys into `sorted`, in order.
pub(super) fn sort_lanes<K: Key>(keys: &[K], sorted: &mut [K], len: usize) {
    let (comparators, mut wires) = (comparators(len), [[K::MAX; LANES]; MOST_KEYS]);
    Isa::best().run(
        #[inline(always)]
        || {
            for (keys, sorted) in keys.chunks(LANES * len).zip(sorted.chunks_mut(LANES * len)) {
                let lanes = keys.len() / len;
                for (at, wire) in wires[..len].iter_mut().enumerate() {
                    (0..lanes.min(LANES)).for_each(|lane| wire[lane] = keys[lane * len + at]);
                }
                for &(low, high) in &comparators {
                    let (early, late) = wires.split_at_mut(high.into());
                    for (low, high) in early[usize::from(low)].iter_mut().zip(&mut late[0]) {
                        (*low, *high) = (K::min(*low, *high), K::max(*low, *high));
                    }
                }
                for (at, wire) in wires[..len].iter().enumerate() {
                    (0..lanes.min(LANES)).for_each(|lane| sorted[lane * len + at] = wire[lane]);
                }
            }
        },
    );
}
