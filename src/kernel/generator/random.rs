//! Turns Philox blocks into samples.
//!
//! A distribution takes `K` samples from a block: the one at position `p` is sample `p % K` of
//! block `p / K`. Nothing is rejected, so no sample depends on another.

use elem_simd_math::f64x::u35;
use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::philox::{BATCH, Batch, Counters};
use crate::kernel::simd::Isa;

/// The positions `first`, `first + stride`, ... of the random sequence with this seed.
pub(super) struct Draw<'a> {
    pub(super) batch: &'a mut Batch,
    pub(super) isa: Isa,
    pub(super) seed: u64,
    pub(super) first: usize,
    pub(super) stride: isize,
}

impl Draw<'_> {
    pub(super) fn uniform_f64(self, out: &mut [f64]) {
        self.fill::<_, 2>(out, None, |front, back, index| unit(half(front, back, index)));
    }

    pub(super) fn uniform_f32(self, out: &mut [f32]) {
        self.fill::<_, 4>(out, None, |front, back, index| {
            let pair = half(front, back, index / 2);
            let word = if index % 2 == 0 { (pair >> 32) as u32 } else { pair as u32 };
            (word >> 8) as i32 as f32 * (f32::EPSILON / 2.0)
        });
    }

    pub(super) fn normal<T>(self, out: &mut [T], round: impl Fn(f64) -> T) {
        self.fill::<_, 2>(out, Some(box_muller), |front, back, index| {
            round(f64::from_bits(half(front, back, index)))
        });
    }

    /// Integers from 0 to `last`, passed through `place`. Each scales a random fraction of at least
    /// 32 bits more than the range, so its probability is off by under one part in 2^32.
    pub(super) fn integers<T>(self, last: u64, out: &mut [T], place: impl Fn(u64) -> T) {
        let scale = |fraction: u64| u128::from(fraction) * u128::from(last) + u128::from(fraction);
        if size_of::<T>() < 8 || last <= u32::MAX.into() {
            self.fill::<_, 2>(out, None, |front, back, index| {
                place((scale(half(front, back, index)) >> 64) as u64)
            });
        } else {
            self.fill::<_, 1>(out, None, |front, back, _| {
                place(((scale(front) + (scale(back) >> 64)) >> 64) as u64)
            });
        }
    }

    /// Fills `out` with `sample(front, back, index)`, after `prepare` has rewritten the blocks.
    fn fill<T, const K: usize>(
        self,
        out: &mut [T],
        prepare: Option<fn(Isa, &mut Batch, usize)>,
        sample: impl Fn(u64, u64, usize) -> T,
    ) {
        let Self { isa, seed, first, stride, .. } = self;
        let is_run = stride.unsigned_abs() == 1;
        let mut position = if stride == -1 { (first + 1).wrapping_sub(out.len()) } else { first };
        let batch = &mut *self.batch;
        let mut rest = &mut *out;
        while !rest.is_empty() {
            let (length, blocks, counters);
            if is_run {
                length = rest.len().min(BATCH * K - position % K);
                blocks = (position % K + length).div_ceil(K);
                counters = Counters { first: (position / K) as u64, step: 1, shift: 0 };
            } else {
                length = rest.len().min(BATCH);
                blocks = length;
                counters =
                    Counters { first: position as u64, step: stride as u64, shift: K.ilog2() };
            }
            batch.fill(isa, seed, counters, blocks);
            if let Some(prepare) = prepare {
                prepare(isa, batch, blocks);
            }
            let part;
            (part, rest) = rest.split_at_mut(length);
            let (batch, sample) = (&*batch, &sample);
            isa.run(
                #[inline(always)]
                move || match is_run {
                    true => take_all::<T, K>(batch, position % K, part, sample),
                    false => take_one_each::<T, K>(batch, position, stride, part, sample),
                },
            );
            let step = if is_run { 1 } else { stride as usize };
            position = position.wrapping_add(step.wrapping_mul(length));
        }
        if stride == -1 {
            isa.run(
                #[inline(always)]
                || out.reverse(),
            );
        }
    }
}

/// Takes every sample of a batch in order, but for the first `skip`.
#[inline(always)]
fn take_all<T, const K: usize>(
    batch: &Batch,
    skip: usize,
    out: &mut [T],
    sample: impl Fn(u64, u64, usize) -> T,
) {
    let (head, out) = out.split_at_mut(((K - skip) % K).min(out.len()));
    for (index, item) in head.iter_mut().enumerate() {
        *item = sample(batch.front[0], batch.back[0], skip + index);
    }
    let (fronts, backs) = (&batch.front[skip.min(1)..], &batch.back[skip.min(1)..]);
    let (groups, tail) = out.as_chunks_mut::<K>();
    for ((group, &front), &back) in groups.iter_mut().zip(fronts).zip(backs) {
        for (index, item) in group.iter_mut().enumerate() {
            *item = sample(front, back, index);
        }
    }
    for (index, item) in tail.iter_mut().enumerate() {
        *item = sample(fronts[groups.len()], backs[groups.len()], index);
    }
}

/// Takes from each block the sample at its position.
#[inline(always)]
fn take_one_each<T, const K: usize>(
    batch: &Batch,
    mut position: usize,
    stride: isize,
    out: &mut [T],
    sample: impl Fn(u64, u64, usize) -> T,
) {
    for ((item, &front), &back) in out.iter_mut().zip(&batch.front).zip(&batch.back) {
        *item = sample(front, back, position % K);
        position = position.wrapping_add_signed(stride);
    }
}

/// Half 0 or 1 of a block.
#[inline(always)]
fn half(front: u64, back: u64, index: usize) -> u64 {
    front ^ (front ^ back) & (index as u64).wrapping_neg()
}

/// The top 53 bits as a fraction, without the conversion from 64-bit integers that AVX2 lacks.
#[inline(always)]
fn unit(bits: u64) -> f64 {
    // Floats in `[0.5, 1)` are 2^-53 apart.
    let upper = f64::from_bits(0.5f64.to_bits() | bits << 1 >> 12);
    upper - if (bits as i64) < 0 { 0.0 } else { 0.5 }
}

/// Replaces at least the first `blocks` blocks by the bits of two normal `f64` each.
fn box_muller(isa: Isa, batch: &mut Batch, blocks: usize) {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(token) => box_muller_by(token, batch, blocks),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(token) => box_muller_by(token, batch, blocks),
        Isa::Baseline => {
            #[cfg(target_arch = "aarch64")]
            if let Some(token) = fearless_simd::Level::baseline().as_neon() {
                return box_muller_by(token, batch, blocks);
            }
            for (front, back) in batch.front.iter_mut().zip(&mut batch.back).take(blocks) {
                let radius = (-2.0 * (1.0 - unit(*front)).ln()).sqrt();
                let (sin, cos) = (std::f64::consts::TAU * unit(*back)).sin_cos();
                (*front, *back) = ((radius * cos).to_bits(), (radius * sin).to_bits());
            }
        }
    }
}

fn box_muller_by<S: Simd>(simd: S, batch: &mut Batch, blocks: usize) {
    simd.vectorize(
        #[inline(always)]
        || {
            let lanes = S::f64s::LEN;
            let length = blocks.next_multiple_of(lanes);
            let (fronts, backs) = (&mut batch.front[..length], &mut batch.back[..length]);
            for (front, back) in fronts.iter_mut().zip(&mut *backs) {
                // The logarithm takes `(0, 1]`, and the angle is in half turns.
                (*front, *back) = ((1.0 - unit(*front)).to_bits(), (2.0 * unit(*back)).to_bits());
            }
            let fronts = bytemuck::cast_slice_mut(fronts).chunks_exact_mut(lanes);
            let backs = bytemuck::cast_slice_mut(backs).chunks_exact_mut(lanes);
            for (front, back) in fronts.zip(backs) {
                let radius = (u35::log(simd, S::f64s::from_slice(simd, front)) * -2.0).sqrt();
                let (sin, cos) = u35::sincospi(simd, S::f64s::from_slice(simd, back));
                (radius * cos).store_slice(front);
                (radius * sin).store_slice(back);
            }
        },
    );
}
