//! A vectorised quicksort that leaves alone the parts in which no rank is wanted.

use std::ops::Range;

use super::keys::Key;
#[cfg(target_arch = "x86_64")]
use super::network;
use super::partition::partition;
use crate::kernel::simd::Isa;

/// Up to this many keys, comparing all pairs beats a partition or a network.
const FEW_KEYS: usize = 16;
/// From this many keys on, a pivot is worth a sample of `SAMPLE_KEYS` rather than of three.
const SAMPLED_KEYS: usize = 256;
const SAMPLE_KEYS: usize = 16;
/// Keys are counted if they have no more values than they are many, and the counts stay in L2.
const MOST_COUNTED: u64 = 1 << 15;

/// Puts the keys of the `wanted` ranks in their sorted places, with none greater before any and none
/// less after it. The starts of the ranges ascend, and so do their ends.
pub(super) fn arrange<K: Key>(keys: &mut [K], spare: &mut [K], wanted: &[Range<usize>]) {
    let depth = 2 * keys.len().max(1).ilog2() + 8;
    let (isa, ranks) = (Isa::best(), wanted.iter().map(Range::len).sum::<usize>());
    // For a few ranks, the pivots find bounds soon enough.
    let is_worth_bounds = keys.len() >= SAMPLED_KEYS && 2 * ranks >= keys.len();
    let bounds = if is_worth_bounds { bounds(isa, keys) } else { [K::MIN, K::MAX] };
    arrange_part(isa, Part::whole(keys, spare, bounds), wanted, depth);
}

pub(super) fn sort<K: Key>(keys: &mut [K], spare: &mut [K]) {
    arrange(keys, spare, std::slice::from_ref(&(0..keys.len())));
}

/// The least key and the greatest.
fn bounds<K: Key>(isa: Isa, keys: &[K]) -> [K; 2] {
    isa.run(
        #[inline(always)]
        || {
            let widen = |(min, max): (K, K), &key: &K| (min.min(key), max.max(key));
            keys.iter().fold((K::MAX, K::MIN), widen).into()
        },
    )
}

/// Sorts keys that lie from `least` on by counting them, with a count for each value.
#[inline(always)]
fn sort_by_counting<K: Key>(keys: &mut [K], least: K, counts: &mut [u32]) {
    let least: i64 = least.into();
    counts.fill(0);
    keys.iter().for_each(|&key| counts[(key.into() - least) as usize] += 1);
    // Each value is written a fixed number of times at least, and the next covers the excess.
    let mut rest = keys;
    for (offset, &count) in counts.iter().enumerate() {
        let key = K::wrapping(least + offset as i64);
        match rest.first_chunk_mut::<FEW_KEYS>() {
            Some(few) if count as usize <= FEW_KEYS => *few = [key; FEW_KEYS],
            _ => rest[..count as usize].fill(key),
        }
        rest = &mut rest[count as usize..];
    }
}

/// The keys of some neighbouring ranks. Partitions move them between two arrays, and never back.
struct Part<'a, K> {
    keys: &'a mut [K],
    /// The same places in the other array.
    spare: &'a mut [K],
    /// Whether that is the one in which they must end.
    is_away: bool,
    first_rank: usize,
    /// No key lies outside them.
    bounds: [K; 2],
}

impl<'a, K: Key> Part<'a, K> {
    fn whole(keys: &'a mut [K], spare: &'a mut [K], bounds: [K; 2]) -> Self {
        Self { spare: &mut spare[..keys.len()], keys, is_away: false, first_rank: 0, bounds }
    }

    /// The keys below `pivot`, which is above the lower bound, and the others.
    #[inline(always)]
    fn split(self, isa: Isa, pivot: K) -> (Self, Self) {
        let Self { keys, spare, is_away, first_rank, bounds } = self;
        let cut = partition(isa, keys, spare, pivot);
        let ((low, behind), (before, high)) = (keys.split_at_mut(cut), spare.split_at_mut(cut));
        let (early, late) = ([bounds[0], pivot + K::from(-1)], [pivot, bounds[1]]);
        (
            Self { keys: low, spare: before, is_away, first_rank, bounds: early },
            Self {
                keys: high,
                spare: behind,
                is_away: !is_away,
                first_rank: first_rank + cut,
                bounds: late,
            },
        )
    }

    /// The keys, in the array in which they must end, and the spare places.
    #[inline(always)]
    fn home(self) -> (&'a mut [K], &'a mut [K]) {
        if !self.is_away {
            return (self.keys, self.spare);
        }
        self.spare.copy_from_slice(self.keys);
        (self.spare, self.keys)
    }
}

/// After `depth` partitions the pivots are taken to be bad.
fn arrange_part<K: Key>(isa: Isa, mut part: Part<K>, mut wanted: &[Range<usize>], depth: u32) {
    isa.run(
        #[inline(always)]
        move || {
            for depth in (0..depth).rev() {
                let (len, first, [least, greatest]) =
                    (part.keys.len(), part.first_rank, part.bounds);
                let span = i64::abs_diff(greatest.into(), least.into());
                match len {
                    _ if wanted.is_empty() || span == 0 || len == 0 => {
                        part.home();
                        return;
                    }
                    ..=8 => return sort_within::<K, 8>(part.home().0),
                    9..=FEW_KEYS => return sort_within::<K, FEW_KEYS>(part.home().0),
                    #[cfg(target_arch = "x86_64")]
                    _ if size_of_val(part.keys) <= network::MOST_BYTES
                        && !matches!(isa, Isa::Baseline) =>
                    {
                        // SAFETY: both of the other instruction sets include AVX2.
                        return unsafe { network::sort(part.home().0) };
                    }
                    _ if span < MOST_COUNTED.min(len as u64) => {
                        let (keys, spare) = part.home();
                        let counts = &mut bytemuck::cast_slice_mut(spare)[..=span as usize];
                        return sort_by_counting(keys, least, counts);
                    }
                    _ => {}
                }
                let ranks =
                    wanted[0].start.saturating_sub(first)..wanted[wanted.len() - 1].end - first;
                // A pivot with no key below it becomes the bound, and next time its equals are cut off.
                let pivot = pivot(part.keys, ranks).max(least + K::from(1));
                let (low, high) = part.split(isa, pivot);
                let early = &wanted[..wanted.partition_point(|it| it.start < high.first_rank)];
                arrange_part(isa, low, early, depth);
                wanted = &wanted[wanted.partition_point(|it| it.end <= high.first_rank)..];
                part = high;
            }
            part.home().0.sort_unstable();
        },
    );
}

/// A key near the middle, or one that is likely to cut off more and leave `ranks` on one side.
#[inline(always)]
fn pivot<K: Key>(keys: &[K], ranks: Range<usize>) -> K {
    let len = keys.len();
    if len < SAMPLED_KEYS {
        let (a, b, c) = (keys[len / 6], keys[len / 2], keys[len - len / 6]);
        return a.min(b).max(a.max(b).min(c));
    }
    let step = len / SAMPLE_KEYS;
    let mut sample: [K; SAMPLE_KEYS] = std::array::from_fn(|at| keys[at * step + step / 2]);
    sort_within::<K, SAMPLE_KEYS>(&mut sample);
    let middle = (SAMPLE_KEYS / 2).min(ranks.end / step + 2);
    sample[middle.max((ranks.start / step).saturating_sub(3))]
}

/// Sorts at most `N` keys by counting those below each.
#[inline(always)]
fn sort_within<K: Key, const N: usize>(keys: &mut [K]) {
    let own: [K; N] = std::array::from_fn(|at| keys.get(at).copied().unwrap_or(K::MAX));
    let mut ranks = [K::from(0); N];
    for &other in &*keys {
        for at in 0..N {
            ranks[at] = ranks[at] + K::from(i32::from(other < own[at]));
        }
    }
    let mut placed = [K::MIN; N];
    for (&key, &rank) in keys.iter().zip(&ranks) {
        placed[rank.into() as usize % N] = key;
    }
    // Equal keys share a place, and leave gaps after it.
    let mut last = K::MIN;
    for (slot, &key) in keys.iter_mut().zip(&placed) {
        last = last.max(key);
        *slot = last;
    }
}

/// Fills `order` with the positions of `keys` in sorted order, the first of equal keys first.
pub(super) fn sort_positions<K: Key>(keys: &[K], order: &mut [i64], spare: &mut [i64]) {
    order.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
    sort_by_leading_bits(keys, order, spare);
}

/// Sorts words that have as much of a key as fits above its position, and then the ties in those.
fn sort_by_leading_bits<K: Key>(keys: &[K], order: &mut [i64], spare: &mut [i64]) {
    let key = |position: i64| -> i64 { keys[position as usize].into() };
    let widen = |(min, max): (i64, i64), &at: &i64| (min.min(key(at)), max.max(key(at)));
    let (min, max) = order.iter().fold((i64::MAX, i64::MIN), widen);
    if min >= max {
        return;
    }
    let shift = keys.len().ilog2() + 1;
    let dropped = (shift + 1).saturating_sub(max.abs_diff(min).leading_zeros());
    order.iter_mut().for_each(|at| *at |= (key(*at).abs_diff(min) >> dropped << shift) as i64);
    sort(order, spare);
    for tie in order.chunk_by_mut(|a, b| dropped == 0 || a >> shift == b >> shift) {
        tie.iter_mut().for_each(|word| *word &= (1 << shift) - 1);
        if dropped > 0 && tie.len() > 1 {
            sort_by_leading_bits(keys, tie, spare);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<K: Key + std::fmt::Debug>(isa: Isa, len: usize, spread: u32, depth: u32) {
        let hash = |at: i64| at.wrapping_mul(0x2545_f491_4f6c_dd1d).wrapping_pow(3) >> spread;
        let extreme = |at: i64| [K::MIN, K::MAX].get(at as usize % 11).copied();
        let keys =
            Vec::from_iter((0..len as i64).map(|at| extreme(at).unwrap_or(K::wrapping(hash(at)))));
        let (mut sorted, mut spare) = (keys.clone(), keys.clone());
        sorted.sort();
        for wanted in [0..len, 0..1, len / 2..len / 2 + 1, len * 9 / 10..len] {
            let mut own = keys.clone();
            let part = Part::whole(&mut own, &mut spare, [K::MIN, K::MAX]);
            arrange_part(isa, part, std::slice::from_ref(&wanted), depth);
            assert_eq!(own[wanted.clone()], sorted[wanted]);
            own.sort();
            assert_eq!(own, sorted);
        }
        let (mut expected, mut order) = (Vec::from_iter(0..len as i64), vec![0; len]);
        expected.sort_by_key(|&at| keys[at as usize]);
        sort_positions(&keys, &mut order, &mut vec![0; len]);
        assert_eq!(order, expected);
    }

    #[test]
    fn every_instruction_set_agrees_with_the_standard_sort() {
        for isa in Isa::available() {
            for len in (1..70).chain([100, 128, 129, 255, 256, 271, 3000]) {
                for (spread, depth) in [(0, 30), (0, 2), (1, 30), (50, 30), (56, 30), (62, 30)] {
                    check::<i32>(isa, len, spread, depth);
                    check::<i64>(isa, len, spread, depth);
                }
            }
        }
    }
}
