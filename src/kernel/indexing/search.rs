//! Searches among sorted keys: `u64`s that are in the order of the numbers they stand for.

use super::{carve, carved_bytes, stretch};
use crate::kernel::block::{BlockMut, Fetch, GatherKernel};
use crate::kernel::simd::Isa;
use crate::memory::Held;
use crate::types::Result;

/// Up to this many keys, comparing vectors with each beats halving.
pub(crate) const FEW_KEYS: usize = 16;
/// How many searches take each step together, so that their loads overlap.
const BATCH: usize = 256;
/// The most flags of a set. The memory limit does not count them.
const MOST_FLAGS: usize = 4 << 20;

/// Both zeros get one key, and every NaN the greatest.
pub(crate) fn float_keys(numbers: &[f64], keys: &mut [u64]) {
    Isa::best().run(
        #[inline(always)]
        || {
            for (key, &number) in keys.iter_mut().zip(numbers) {
                let bits = (number + 0.0).to_bits();
                let ordered = bits ^ ((bits as i64 >> 63) as u64 | 1 << 63);
                *key = if number.is_nan() { u64::MAX } else { ordered };
            }
        },
    );
}

/// How many of `sorted` are less than each of `needles`, or equal to it too if `with_equal`.
pub(crate) fn count_before(sorted: &[u64], needles: &[u64], with_equal: bool, counts: &mut [u64]) {
    let is_before = |key: u64, needle: u64| (key < needle) | (with_equal & (key == needle));
    counts.fill(0);
    if sorted.len() <= FEW_KEYS {
        return Isa::best().run(
            #[inline(always)]
            || {
                for &key in sorted {
                    for (count, &needle) in counts.iter_mut().zip(needles) {
                        *count += u64::from(is_before(key, needle));
                    }
                }
            },
        );
    }
    for (counts, needles) in counts.chunks_mut(BATCH).zip(needles.chunks(BATCH)) {
        // Each answer lies in `count..=count + left`.
        let mut left = sorted.len();
        while left > 0 {
            let half = left.div_ceil(2);
            for (count, &needle) in counts.iter_mut().zip(needles) {
                let is_past = is_before(sorted[*count as usize + half - 1], needle);
                *count += std::hint::select_unpredictable(is_past, half as u64, 0);
            }
            left -= half;
        }
    }
}

/// Keys to look for.
pub(crate) enum KeySet {
    /// A flag for each key from `least` on, and then one that is not set.
    Flags {
        least: u64,
        flags: Vec<u8>,
    },
    Sorted(Held),
}

impl KeySet {
    /// `sorted` is not empty. Flags take its place if they fit in `bytes`.
    pub(crate) fn new(sorted: Held, bytes: usize) -> Self {
        let keys = sorted.elements::<u64>();
        let (least, span) = (keys[0], keys[keys.len() - 1] - keys[0]);
        if span >= bytes.min(MOST_FLAGS) as u64 {
            return Self::Sorted(sorted);
        }
        let mut flags = vec![0; span as usize + 2];
        keys.iter().for_each(|key| flags[(key - least) as usize] = 1);
        Self::Flags { least, flags }
    }

    /// Whether each of `needles` is among them.
    pub(crate) fn contains(&self, needles: &[u64], found: &mut [u8]) {
        let (least, flags) = match self {
            Self::Flags { least, flags } => (*least, &flags[..]),
            Self::Sorted(sorted) => return are_among(sorted.elements(), needles, found),
        };
        for (found, needle) in found.iter_mut().zip(needles) {
            *found = flags[needle.wrapping_sub(least).min(flags.len() as u64 - 1) as usize];
        }
    }
}

fn are_among(sorted: &[u64], needles: &[u64], found: &mut [u8]) {
    for (found, needles) in found.chunks_mut(BATCH).zip(needles.chunks(BATCH)) {
        let counts = &mut [0; BATCH][..needles.len()];
        count_before(sorted, needles, false, counts);
        for ((found, &count), needle) in found.iter_mut().zip(&*counts).zip(needles) {
            *found = u8::from(sorted.get(count as usize) == Some(needle));
        }
    }
}

/// [`count_before`] among keys that are read a slab at a time. Its inputs are those, the needles,
/// and the number of the slab that each needle falls in, which rises.
pub(crate) struct SlabSearch {
    pub(crate) len: usize,
    pub(crate) slab: usize,
    pub(crate) with_equal: bool,
}

impl SlabSearch {
    pub(crate) fn scratch_bytes(&self, chunk: usize) -> usize {
        carved_bytes(&[self.slab * 8, chunk * 8, chunk * 8])
    }
}

impl GatherKernel for SlabSearch {
    fn run(&self, inputs: &mut dyn Fetch, mut out: BlockMut, mut scratch: &mut [u8]) -> Result<()> {
        let [sorted, needles, slabs] = [self.slab, out.region.len[0], out.region.len[0]]
            .map(|len| carve::<u64>(&mut scratch, len));
        inputs.read(1, &out.region, bytemuck::cast_slice_mut(needles))?;
        inputs.read(2, &out.region, bytemuck::cast_slice_mut(slabs))?;
        let mut done = 0;
        for run in slabs.chunk_by(u64::eq) {
            let first = run[0] as usize * self.slab;
            let sorted = &mut sorted[..self.slab.min(self.len - first)];
            inputs.read(
                0,
                &stretch(first..first + sorted.len()),
                bytemuck::cast_slice_mut(sorted),
            )?;
            let counts = &mut out.elements::<u64>()[done..][..run.len()];
            count_before(sorted, &needles[done..][..run.len()], self.with_equal, counts);
            counts.iter_mut().for_each(|count| *count += first as u64);
            done += run.len();
        }
        Ok(())
    }
}
