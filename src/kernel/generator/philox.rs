//! Philox4x32-10 (Salmon et al., 2011), on many counters at once.
//!
//! The key is the seed, low word first. The counter is a 64-bit block number, low word first, and
//! two words of zero. Each 32-bit word sits in a 64-bit lane whose upper half is ignored, so that a
//! round needs no shuffles.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use crate::kernel::simd::Isa;

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// Vectors in flight: enough to hide a multiplication, and as many as 16 registers hold.
const STREAMS: usize = 3;

/// Blocks in a batch: whole steps of every instruction set, in 3 KiB.
pub(super) const BATCH: usize = STREAMS * 64;

/// The 128 bits of each block: words 0 and 1 in `front`, 2 and 3 in `back`, the first on top.
#[repr(align(64))]
pub(super) struct Batch {
    pub(super) front: [u64; BATCH],
    pub(super) back: [u64; BATCH],
}

/// The block numbers `(first + i * step) >> shift`, in wrapping arithmetic.
#[derive(Clone, Copy)]
pub(super) struct Counters {
    pub(super) first: u64,
    pub(super) step: u64,
    pub(super) shift: u32,
}

impl Batch {
    pub(super) fn new() -> Self {
        Self { front: [0; BATCH], back: [0; BATCH] }
    }

    /// Computes at least the first `blocks` blocks.
    pub(super) fn fill(&mut self, isa: Isa, seed: u64, counters: Counters, blocks: usize) {
        match isa {
            // SAFETY: plain integers need no instruction set.
            Isa::Baseline => unsafe { self.fill_by::<u64, 1>(seed, counters, blocks) },
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(token) => fearless_simd::Simd::vectorize(
                token,
                // SAFETY: the token proves AVX2.
                #[inline(always)]
                || unsafe { self.fill_by::<__m256i, 4>(seed, counters, blocks) },
            ),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(token) => fearless_simd::Simd::vectorize(
                token,
                // SAFETY: the token proves AVX-512.
                #[inline(always)]
                || unsafe { self.fill_by::<__m512i, 8>(seed, counters, blocks) },
            ),
        }
    }

    /// # Safety
    /// The processor must have `V`.
    #[inline(always)]
    unsafe fn fill_by<V: Lanes<N>, const N: usize>(
        &mut self,
        seed: u64,
        Counters { first, step, shift }: Counters,
        blocks: usize,
    ) {
        let splat = |word: u64| V::from_array([word; N]);
        let mut keys = [[splat(0); 2]; ROUNDS];
        let mut key = [seed as u32, (seed >> 32) as u32];
        for round in &mut keys {
            *round = [splat(key[0].into()), splat(key[1].into())];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        let lanes = std::array::from_fn(|lane| first.wrapping_add(step.wrapping_mul(lane as u64)));
        let (mut next, advance) = (V::from_array(lanes), splat(step.wrapping_mul(N as u64)));

        let fronts = self.front.as_chunks_mut::<N>().0.as_chunks_mut::<STREAMS>().0;
        let backs = self.back.as_chunks_mut::<N>().0.as_chunks_mut::<STREAMS>().0;
        for (front, back) in fronts.iter_mut().zip(backs).take(blocks.div_ceil(N * STREAMS)) {
            // SAFETY: the caller's promise.
            unsafe {
                let mut streams = [[splat(0); 4]; STREAMS];
                for words in &mut streams {
                    words[0] = next.shift_right(shift);
                    words[1] = words[0].shift_right(32);
                    next = next.add(advance);
                }
                // Written out: as a loop it spills words, and multiplies the counter's zeros.
                macro_rules! rounds {
                    ($($index:literal)*) => { $(round(&mut streams, keys[$index]);)* };
                }
                rounds!(0 1 2 3 4 5 6 7 8);
                // The last round leaves each product whole, which pairs the words at no cost.
                let key = keys[ROUNDS - 1];
                for (stream, words) in streams.iter().enumerate() {
                    let [front_product, back_product] = products(*words);
                    front[stream] = front_product.xor(words[1].xor(key[0]).to_top()).to_array();
                    back[stream] = back_product.xor(words[3].xor(key[1]).to_top()).to_array();
                }
            }
        }
    }
}

/// The products whose halves become words 0 and 1, and words 2 and 3.
#[inline(always)]
unsafe fn products<V: Lanes<N>, const N: usize>(words: [V; 4]) -> [V; 2] {
    let multiplier = |index: usize| V::from_array([MULTIPLIERS[index]; N]);
    // SAFETY: the caller vouches for `V`.
    unsafe { [words[2].mul(multiplier(1)), words[0].mul(multiplier(0))] }
}

#[inline(always)]
unsafe fn round<V: Lanes<N>, const N: usize>(streams: &mut [[V; 4]; STREAMS], key: [V; 2]) {
    for words in streams {
        // SAFETY: the caller vouches for `V`.
        unsafe {
            let [front_product, back_product] = products(*words);
            let first = front_product.shift_right(32).xor(words[1].xor(key[0]));
            *words = [
                first,
                front_product,
                back_product.shift_right(32).xor(words[3].xor(key[1])),
                back_product,
            ];
        }
    }
}

/// `N` lanes of 64 bits. The unsafe methods need the instruction set of the type.
trait Lanes<const N: usize>: Copy {
    fn from_array(lanes: [u64; N]) -> Self;
    fn to_array(self) -> [u64; N];
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn xor(self, other: Self) -> Self;
    /// The whole products of the lower halves.
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn shift_right(self, bits: u32) -> Self;
    /// Moves the lower halves up.
    unsafe fn to_top(self) -> Self;
}

impl Lanes<1> for u64 {
    #[inline(always)]
    fn from_array([lane]: [u64; 1]) -> Self {
        lane
    }

    #[inline(always)]
    fn to_array(self) -> [u64; 1] {
        [self]
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    unsafe fn xor(self, other: Self) -> Self {
        self ^ other
    }

    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        u64::from(self as u32) * u64::from(other as u32)
    }

    #[inline(always)]
    unsafe fn shift_right(self, bits: u32) -> Self {
        self >> bits
    }

    #[inline(always)]
    unsafe fn to_top(self) -> Self {
        self << 32
    }
}

#[cfg(target_arch = "x86_64")]
macro_rules! x86_lanes {
    ($vector:ty, $n:literal, $add:ident, $xor:ident, $mul:ident, $right:ident, $left:ident) => {
        impl Lanes<$n> for $vector {
            #[inline(always)]
            fn from_array(lanes: [u64; $n]) -> Self {
                // SAFETY: both are plain bits.
                unsafe { std::mem::transmute(lanes) }
            }

            #[inline(always)]
            fn to_array(self) -> [u64; $n] {
                // SAFETY: both are plain bits.
                unsafe { std::mem::transmute(self) }
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $add(self, other) }
            }

            #[inline(always)]
            unsafe fn xor(self, other: Self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $xor(self, other) }
            }

            #[inline(always)]
            unsafe fn mul(self, other: Self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $mul(self, other) }
            }

            #[inline(always)]
            unsafe fn shift_right(self, bits: u32) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $right(self, _mm_cvtsi32_si128(bits as i32)) }
            }

            #[inline(always)]
            unsafe fn to_top(self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $left::<32>(self) }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
x86_lanes! {
    __m256i, 4, _mm256_add_epi64, _mm256_xor_si256, _mm256_mul_epu32, _mm256_srl_epi64, _mm256_slli_epi64
}

#[cfg(target_arch = "x86_64")]
x86_lanes! {
    __m512i, 8, _mm512_add_epi64, _mm512_xor_si512, _mm512_mul_epu32, _mm512_srl_epi64, _mm512_slli_epi64
}
