//! The step of quicksort, with no branch on the keys.

use super::keys::Key;
use crate::kernel::simd::Isa;

/// Moves the keys below `pivot` to the front, and counts them. The others go to the rest of the
/// same places in `spare`, which is as long.
#[inline(always)]
pub(super) fn partition<K: Key>(isa: Isa, keys: &mut [K], spare: &mut [K], pivot: K) -> usize {
    let len = keys.len();
    let spare = &mut spare[..len];
    // The keys below go to `keys[..low]`, and the others to `spare[high..]`.
    let (mut low, mut high) = match isa {
        Isa::Baseline => (0, len),
        // SAFETY: both of the other instruction sets include AVX2 and POPCNT.
        #[cfg(target_arch = "x86_64")]
        _ => unsafe { avx2::partition(keys, spare, pivot) },
    };
    for next in low + len - high..len {
        let key = keys[next];
        (keys[low], spare[high - 1]) = (key, key);
        low += usize::from(key < pivot);
        high -= usize::from(key >= pivot);
    }
    low
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::Key;

    /// For each set of a vector's eight words, an order that has those first.
    static ORDERS: [[u8; 8]; 256] = {
        let (mut orders, mut set) = ([[0; 8]; 256], 0usize);
        while set < 256 {
            let (mut next, mut word) = ([set.count_ones() as usize, 0], 0);
            while word < 8 {
                orders[set][next[set >> word & 1]] = word as u8;
                next[set >> word & 1] += 1;
                word += 1;
            }
            set += 1;
        }
        orders
    };

    /// Deals out the whole vectors of `keys`, and gives the ends that it reached.
    #[target_feature(enable = "avx2,popcnt")]
    #[inline]
    pub(super) fn partition<K: Key>(keys: &mut [K], spare: &mut [K], pivot: K) -> (usize, usize) {
        let (width, is_wide) = (32 / size_of::<K>(), size_of::<K>() == 8);
        let pivot: i64 = pivot.into();
        let pivots =
            if is_wide { _mm256_set1_epi64x(pivot) } else { _mm256_set1_epi32(pivot as _) };
        let (len, mut low, mut high) = (keys.len(), 0, keys.len());
        let (keys, spare) = (keys.as_mut_ptr(), spare[..len].as_mut_ptr());
        for next in (0..len / width).map(|vector| vector * width) {
            // SAFETY: `low <= next`, `next + width <= len`, and `len - next <= high <= len`. So every
            // vector lies in its slice, and none covers a key that is yet to be read.
            unsafe {
                let vector = _mm256_loadu_si256(keys.add(next).cast());
                let below = match is_wide {
                    true => _mm256_cmpgt_epi64(pivots, vector),
                    false => _mm256_cmpgt_epi32(pivots, vector),
                };
                let set = _mm256_movemask_ps(_mm256_castsi256_ps(below)) as u8;
                let order = _mm_cvtsi64_si128(i64::from_le_bytes(ORDERS[usize::from(set)]));
                let dealt = _mm256_permutevar8x32_epi32(vector, _mm256_cvtepu8_epi32(order));
                _mm256_storeu_si256(keys.add(low).cast(), dealt);
                _mm256_storeu_si256(spare.add(high - width).cast(), dealt);
                let count = set.count_ones() as usize >> usize::from(is_wide);
                (low, high) = (low + count, high + count - width);
            }
        }
        (low, high)
    }
}
