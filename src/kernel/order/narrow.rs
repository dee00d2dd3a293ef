//! Finds the words of a few ranks by passes, each of which narrows a window around each rank.

use std::ops::RangeInclusive;

use crate::kernel::simd::Isa;

/// A histogram of this many counts stays in L1.
const MOST_BUCKETS: usize = 4096;
/// Past this many values, one more parallel pass beats selecting among them on one thread.
const MOST_COLLECTED: usize = 1 << 18;
/// Past this many windows, searching for each word's beats trying each on all words.
const MOST_TRIED: usize = 32;
/// Words that are tested together for whether any lies in a window.
const STRIP_WORDS: usize = 32;

/// What one pass learns. It does not depend on the order of the words. Its windows ascend.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally(Vec<Window>);

/// The words from `low` to `high`.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Window {
    low: u64,
    high: u64,
    /// The number of each rank sought, and its rank within the window, by which they ascend.
    ranks: Vec<(usize, usize)>,
    /// The words themselves, if they are few enough that there are no buckets.
    words: Vec<u64>,
    /// Counts of the words, less `low`, by what is left after `shift`.
    buckets: Vec<usize>,
    shift: u32,
    least: u64,
    greatest: u64,
}

impl Tally {
    /// How many words or counts a window may hold, if the tally for `ranks` is to take about `bytes`.
    pub(crate) fn room(bytes: usize, ranks: usize) -> usize {
        (bytes / 16 / ranks).max(16)
    }

    /// The first pass over at most `count` words. It ignores those outside `bounds`.
    pub(crate) fn new(bounds: RangeInclusive<u64>, count: usize, room: usize) -> Self {
        Self(vec![Window::new(*bounds.start(), *bounds.end(), count, room)])
    }

    /// How many words the first pass met.
    pub(crate) fn count(&self) -> usize {
        self.0[0].words.len() + self.0[0].buckets.iter().sum::<usize>()
    }

    /// Says which ranks to find, before the first pass is [`narrowed`](Self::narrowed).
    pub(crate) fn seek(&mut self, ranks: impl Iterator<Item = usize>) {
        self.0[0].ranks = ranks.enumerate().collect();
        self.0[0].ranks.sort_by_key(|&(_, rank)| rank);
    }

    /// Adds the words that are `bits ^ flip`.
    pub(crate) fn add(&mut self, bits: &[u64], flip: u64) {
        if self.0.len() <= MOST_TRIED {
            return self.0.iter_mut().for_each(|window| window.sift(bits, flip));
        }
        for word in bits.iter().map(|bits| bits ^ flip) {
            let at = self.0.partition_point(|window| window.high < word);
            if let Some(window) = self.0.get_mut(at).filter(|window| window.low <= word) {
                window.add(&[word]);
            }
        }
    }

    /// Adds what a copy of the empty tally has learnt.
    pub(crate) fn merge(&mut self, other: Self) {
        for (window, other) in self.0.iter_mut().zip(other.0) {
            window.words.extend(other.words);
            window.buckets.iter_mut().zip(other.buckets).for_each(|(sum, count)| *sum += count);
            window.least = window.least.min(other.least);
            window.greatest = window.greatest.max(other.greatest);
        }
    }

    /// Puts the words that are now known in `found`, and gives the tally of the next pass.
    pub(crate) fn narrowed(self, room: usize, found: &mut [u64]) -> Self {
        let mut next = Vec::new();
        self.0.into_iter().for_each(|window| window.narrow(room, found, &mut next));
        Self(next)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.0.is_empty()
    }
}

impl Window {
    /// A window on `count` words, that holds `room` words or counts at most.
    fn new(low: u64, high: u64, count: usize, room: usize) -> Self {
        let bits = room.min(MOST_BUCKETS).ilog2();
        let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(bits);
        let buckets = vec![0; if count > room.min(MOST_COLLECTED) { 1 << bits } else { 0 }];
        let (ranks, words) = (Vec::new(), Vec::new());
        Self { low, high, ranks, words, buckets, shift, least: high, greatest: low }
    }

    /// Adds those of the words that lie in it.
    fn sift(&mut self, bits: &[u64], flip: u64) {
        let (low, span) = (self.low, self.high - self.low);
        let holds = |bits: u64| (bits ^ flip).wrapping_sub(low) <= span;
        let mut inside = [0; STRIP_WORDS];
        Isa::best().run(
            #[inline(always)]
            || {
                for strip in bits.chunks(STRIP_WORDS) {
                    if strip.iter().fold(false, |any, &bits| any | holds(bits)) {
                        let mut count = 0;
                        for &bits in strip {
                            inside[count % STRIP_WORDS] = bits ^ flip;
                            count += usize::from(holds(bits));
                        }
                        self.add(&inside[..count]);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn add(&mut self, words: &[u64]) {
        if self.buckets.is_empty() {
            return self.words.extend_from_slice(words);
        }
        let (low, shift, mut least, mut greatest) =
            (self.low, self.shift, self.least, self.greatest);
        for &word in words {
            self.buckets[((word - low) >> shift) as usize] += 1;
            (least, greatest) = (least.min(word), greatest.max(word));
        }
        (self.least, self.greatest) = (least, greatest);
    }

    /// Settles each of its ranks in `found`, or puts it in a narrower window among `next`.
    fn narrow(mut self, room: usize, found: &mut [u64], next: &mut Vec<Self>) {
        if self.buckets.is_empty() {
            return select(&mut self.words, 0, &self.ranks, found);
        }
        let (mut bucket, mut before) = (0, 0);
        for (number, rank) in self.ranks {
            while rank >= before + self.buckets[bucket] {
                before += self.buckets[bucket];
                bucket += 1;
            }
            let start = self.low + ((bucket as u64) << self.shift);
            let end = start.saturating_add((1 << self.shift) - 1);
            let (low, high) = (start.max(self.least), end.min(self.greatest));
            if low == high {
                found[number] = low;
                continue;
            }
            let mut window = (next.pop_if(|window| window.low == low))
                .unwrap_or_else(|| Self::new(low, high, self.buckets[bucket], room));
            window.ranks.push((number, rank - before));
            next.push(window);
        }
    }
}

/// Puts the word of each of `ranks`, which ascend, in `found`. `words` begin at rank `first`.
fn select(words: &mut [u64], first: usize, ranks: &[(usize, usize)], found: &mut [u64]) {
    let Some(&(_, middle)) = ranks.get(ranks.len() / 2) else { return };
    let (low, word, high) = words.select_nth_unstable(middle - first);
    let (early, rest) = ranks.split_at(ranks.partition_point(|it| it.1 < middle));
    let (same, late) = rest.split_at(rest.partition_point(|it| it.1 == middle));
    same.iter().for_each(|&(number, _)| found[number] = *word);
    select(low, first, early, found);
    select(high, middle + 1, late, found);
}
