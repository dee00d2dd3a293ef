//! A bitonic sorting network in AVX2 registers.
//!
//! Among `V` vectors, the key of rank `i` ends in vector `i % V`, at place `i / V`. So most steps
//! compare whole vectors, and few have to shuffle.

use std::arch::x86_64::*;

use super::keys::Key;

/// As many as there are registers.
pub(super) const MOST_BYTES: usize = 16 * size_of::<__m256i>();

/// Sorts at most `MOST_BYTES` of keys.
#[target_feature(enable = "avx2")]
pub(super) fn sort<K: Key>(keys: &mut [K]) {
    match size_of_val(keys).div_ceil(size_of::<__m256i>()) {
        ..=4 => sort_in::<K, 4>(keys),
        5..=8 => sort_in::<K, 8>(keys),
        _ => sort_in::<K, 16>(keys),
    }
}

#[target_feature(enable = "avx2")]
fn sort_in<K: Key, const V: usize>(keys: &mut [K]) {
    let mut room = [[0u64; 4]; V];
    let own = bytemuck::cast_slice_mut::<_, K>(&mut room);
    own.fill(K::MAX);
    own[..keys.len()].copy_from_slice(keys);
    let mut vectors: [__m256i; V] = room.map(bytemuck::cast);

    macro_rules! across {
        ($($partner:literal)*) => {$(across::<K, V, $partner>(&mut vectors);)*};
    }
    across!(1 3 1);
    if V >= 8 {
        across!(7 2 1);
    }
    if V >= 16 {
        across!(15 4 2 1);
    }
    // Each round doubles the sorted groups of 32-bit words in a vector.
    for half in [1, 2, 4].into_iter().skip(size_of::<K>() / 8) {
        let unit = size_of::<K>() as i32 / 4;
        for first in 0..V / 2 {
            let (mirror, is_late) = (shuffle(2 * half - unit), has_bit(half));
            let other = _mm256_permutevar8x32_epi32(vectors[V - 1 - first], mirror);
            let (own, other) = exchanged::<K>(vectors[first], other, is_late);
            (vectors[first], vectors[V - 1 - first]) =
                (own, _mm256_permutevar8x32_epi32(other, mirror));
        }
        for distance in [2, 1].into_iter().filter(|it| (unit..half).contains(it)) {
            for vector in &mut vectors {
                let other = _mm256_permutevar8x32_epi32(*vector, shuffle(distance));
                *vector = exchanged::<K>(*vector, other, has_bit(distance)).0;
            }
        }
        across!(8 4 2 1);
    }
    let sorted = bytemuck::cast_slice::<_, K>(&vectors);
    let width = sorted.len() / V;
    for (rank, key) in keys.iter_mut().enumerate() {
        *key = sorted[rank % V * width + rank / V % width];
    }
}

/// Orders each vector and the one whose number differs in the bits of `PARTNER`.
#[target_feature(enable = "avx2")]
#[inline]
fn across<K: Key, const V: usize, const PARTNER: usize>(vectors: &mut [__m256i; V]) {
    for own in 0..V {
        let other = own ^ PARTNER;
        if own < other && other < V {
            let (a, b) = (vectors[own], vectors[other]);
            (vectors[own], vectors[other]) = match size_of::<K>() {
                4 => (_mm256_min_epi32(a, b), _mm256_max_epi32(a, b)),
                _ => exchanged::<K>(a, b, _mm256_setzero_si256()),
            };
        }
    }
}

/// The lesser keys and the greater, but the other way round where `is_late` is set.
#[target_feature(enable = "avx2")]
#[inline]
fn exchanged<K: Key>(a: __m256i, b: __m256i, is_late: __m256i) -> (__m256i, __m256i) {
    let is_greater =
        if size_of::<K>() == 4 { _mm256_cmpgt_epi32(a, b) } else { _mm256_cmpgt_epi64(a, b) };
    let change = _mm256_and_si256(_mm256_xor_si256(a, b), _mm256_xor_si256(is_greater, is_late));
    (_mm256_xor_si256(a, change), _mm256_xor_si256(b, change))
}

/// The order that swaps the words whose places differ in `bits`.
#[target_feature(enable = "avx2")]
#[inline]
fn shuffle(bits: i32) -> __m256i {
    _mm256_xor_si256(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(bits))
}

/// Set in the words whose places have `bit`.
#[target_feature(enable = "avx2")]
#[inline]
fn has_bit(bit: i32) -> __m256i {
    _mm256_cmpgt_epi32(shuffle(0), shuffle(bit))
}
