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

/// Puts the keys of the `wanted` ranks in their sorted places, with none greater before any and none
/// less after it. The starts of the ranges ascend, and so do their ends.
pub(super) fn arrange<K: Key>(keys: &mut [K], spare: &mut [K], wanted: &[Range<usize>]) {
    let depth = 2 * keys.len().max(1).ilog2() + 8;
    arrange_part(Isa::best(), keys, spare, 0, wanted, depth);
}

pub(super) fn sort<K: Key>(keys: &mut [K], spare: &mut [K]) {
    arrange(keys, spare, std::slice::from_ref(&(0..keys.len())));
}

/// `keys` begins at rank `first`. After `depth` partitions the pivots are taken to be bad.
fn arrange_part<K: Key>(
    isa: Isa,
    mut keys: &mut [K],
    spare: &mut [K],
    mut first: usize,
    mut wanted: &[Range<usize>],
    depth: u32,
) {
    isa.run(
        #[inline(always)]
        || {
            for depth in (0..depth).rev() {
                if wanted.is_empty() {
                    return;
                }
                match keys.len() {
                    ..=8 => return sort_within::<K, 8>(keys),
                    9..=FEW_KEYS => return sort_within::<K, FEW_KEYS>(keys),
                    #[cfg(target_arch = "x86_64")]
                    _ if size_of_val(keys) <= network::MOST_BYTES
                        && !matches!(isa, Isa::Baseline) =>
                    {
                        // SAFETY: both of the other instruction sets include AVX2.
                        return unsafe { network::sort(keys) };
                    }
                    _ => {}
                }
                let ranks =
                    wanted[0].start.saturating_sub(first)..wanted[wanted.len() - 1].end - first;
                let pivot = pivot(keys, ranks);
                let mut cut = partition(isa, keys, spare, pivot);
                let is_least = cut == 0;
                if is_least && pivot == K::MAX {
                    return;
                } else if is_least {
                    cut = partition(isa, keys, spare, pivot + K::from(1));
                }
                let (low, high) = std::mem::take(&mut keys).split_at_mut(cut);
                let early = &wanted[..wanted.partition_point(|it| it.start < first + cut)];
                if !is_least && !early.is_empty() {
                    arrange_part(isa, low, spare, first, early, depth);
                }
                (keys, first) = (high, first + cut);
                wanted = &wanted[wanted.partition_point(|it| it.end <= first)..];
            }
            keys.sort_unstable();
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
            arrange_part(isa, &mut own, &mut spare, 0, std::slice::from_ref(&wanted), depth);
            assert_eq!(own[wanted.clone()], sorted[wanted]);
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
                for (spread, depth) in [(0, 30), (0, 2), (50, 30), (62, 30)] {
                    check::<i32>(isa, len, spread, depth);
                    check::<i64>(isa, len, spread, depth);
                }
            }
        }
    }
}
