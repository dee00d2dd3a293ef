//! Medians of large windows.
//!
//! The keys under a stretch of windows are sorted once. A window is then a set of ranks, kept as
//! bits: a step changes one face of it, and the middle bit moves little.

use bytemuck::cast_slice_mut;
use num_traits::AsPrimitive;

/// A stretch has this many times as many windows as one is long, so a key is sorted 1.5 times.
const STRETCH: usize = 2;

pub(super) struct Ranking {
    /// The places in a window.
    pub(super) count: usize,
    /// Its length along the axis on which it slides.
    pub(super) len: usize,
}

impl Ranking {
    fn most_keys(&self) -> usize {
        ((STRETCH + 1) * self.count).next_multiple_of(64)
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        self.most_keys() * (size_of::<[u64; 2]>() + size_of::<u32>()) + self.most_keys() / 8
    }

    /// As [`Median::run`](super::Median::run).
    pub(super) fn run<K: AsPrimitive<u64>>(
        &self,
        keys: &[K],
        places: &[usize],
        step: usize,
        out: &mut [K],
        scratch: &mut [u8],
    ) where
        u64: AsPrimitive<K>,
    {
        let (sorted, rest) = scratch.split_at_mut(self.most_keys() * size_of::<[u64; 2]>());
        let (ranks, rest) = rest.split_at_mut(self.most_keys() * size_of::<u32>());
        let (sorted, ranks): (&mut [[u64; 2]], _) = (cast_slice_mut(sorted), cast_slice_mut(ranks));
        let bits = cast_slice_mut(&mut rest[..self.most_keys() / 8]);
        let (face, windows) = (self.count / self.len, out.len() / step);
        for lane in 0..step {
            for start in (0..windows).step_by(STRETCH * self.len) {
                let (first, stretch) =
                    (lane + start * step, (STRETCH * self.len).min(windows - start));
                let sorted = &mut sorted[..(stretch + self.len - 1) * face];
                for (along, entries) in sorted.chunks_exact_mut(face).enumerate() {
                    for (across, entry) in entries.iter_mut().enumerate() {
                        let key = keys[first + along * step + places[across * self.len]];
                        *entry = [key.as_(), (along * face + across) as u64];
                    }
                }
                self.slide(sorted, ranks, bits, &mut |window, key| {
                    out[first + window * step] = key.as_()
                });
            }
        }
    }

    /// `entries` are keys with their numbers, face after face.
    fn slide(
        &self,
        entries: &mut [[u64; 2]],
        ranks: &mut [u32],
        bits: &mut [u64],
        give: &mut dyn FnMut(usize, u64),
    ) {
        entries.sort_unstable_by_key(|entry| entry[0]);
        entries.iter().zip(0..).for_each(|(entry, rank)| ranks[entry[1] as usize] = rank);
        bits.fill(0);
        let (face, middle) = (self.count / self.len, self.count / 2);
        // `below` counts the bits that are set before the word `word`.
        let (mut word, mut below) = (0, 0);
        for (along, entering) in ranks[..entries.len()].chunks_exact(face).enumerate() {
            for &rank in entering {
                bits[rank as usize / 64] |= 1 << (rank % 64);
                below += usize::from(rank as usize / 64 < word);
            }
            let Some(window) = (along + 1).checked_sub(self.len) else { continue };
            while below > middle {
                word -= 1;
                below -= bits[word].count_ones() as usize;
            }
            while below + bits[word].count_ones() as usize <= middle {
                below += bits[word].count_ones() as usize;
                word += 1;
            }
            let rest = (below..middle).fold(bits[word], |rest, _| rest & (rest - 1));
            give(window, entries[word * 64 + rest.trailing_zeros() as usize][0]);
            for &rank in &ranks[window * face..][..face] {
                bits[rank as usize / 64] ^= 1 << (rank % 64);
                below -= usize::from((rank as usize / 64) < word);
            }
        }
    }
}
