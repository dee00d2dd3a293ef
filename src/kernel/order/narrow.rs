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
    /// Counts of the words by what is left after `shift`, modulo their number, a power of two.
    buckets: Vec<usize>,
    /// The least at which the words so far, from `least` to `greatest`, do not wrap onto each other.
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
                window.add(&[word], 0);
            }
        }
    }

    /// Adds what a copy of the empty tally has learnt.
    pub(crate) fn merge(&mut self, other: Self) {
        for (window, mut other) in self.0.iter_mut().zip(other.0) {
            window.words.append(&mut other.words);
            if other.least <= other.greatest {
                window.widen(other.least, other.greatest);
                other.widen(window.least, window.greatest);
                window.buckets.iter_mut().zip(other.buckets).for_each(|(sum, count)| *sum += count);
            }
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
        let buckets = vec![0; if count > room.min(MOST_COLLECTED) { 1 << bits } else { 0 }];
        let (ranks, words) = (Vec::new(), Vec::new());
        Self { low, high, ranks, words, buckets, shift: 0, least: u64::MAX, greatest: 0 }
    }

    /// Makes the buckets reach from `least` to `greatest` too.
    #[cold]
    fn widen(&mut self, least: u64, greatest: u64) {
        let (met, before, mask) = (self.met(), self.shift, self.buckets.len() - 1);
        (self.least, self.greatest) = (self.least.min(least), self.greatest.max(greatest));
        while (self.greatest >> self.shift) - (self.least >> self.shift) > mask as u64 {
            self.shift += 1;
        }
        if self.shift > before {
            let finer = std::mem::replace(&mut self.buckets, vec![0; mask + 1]);
            for bucket in met {
                let coarser = bucket >> (self.shift - before);
                self.buckets[coarser as usize & mask] += finer[bucket as usize & mask];
            }
        }
    }

    /// What is left after `shift` of the words so far.
    fn met(&self) -> RangeInclusive<u64> {
        self.least >> self.shift..=self.greatest >> self.shift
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
                    match strip.iter().map(|&bits| usize::from(holds(bits))).sum() {
                        0 => {}
                        STRIP_WORDS => self.add(strip, flip),
                        _ => {
                            let mut count = 0;
                            for &bits in strip {
                                inside[count % STRIP_WORDS] = bits;
                                count += usize::from(holds(bits));
                            }
                            self.add(&inside[..count], flip);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn add(&mut self, bits: &[u64], flip: u64) {
        let words = bits.iter().map(|bits| bits ^ flip);
        if self.buckets.is_empty() {
            return self.words.extend(words);
        }
        let is_new = |word| (word < self.least) | (word > self.greatest);
        if words.clone().fold(false, |any, word| any | is_new(word)) {
            let (least, greatest) = (words.clone().min(), words.clone().max());
            self.widen(least.unwrap_or(self.least), greatest.unwrap_or(self.greatest));
        }
        let (shift, mask, buckets) = (self.shift, self.buckets.len() - 1, &mut self.buckets[..]);
        words.for_each(|word| buckets[(word >> shift) as usize & mask] += 1);
    }

    /// Settles each of its ranks in `found`, or puts it in a narrower window among `next`.
    fn narrow(mut self, room: usize, found: &mut [u64], next: &mut Vec<Self>) {
        if self.buckets.is_empty() {
            return select(&mut self.words, 0, &self.ranks, found);
        }
        let (mut bucket, mut before) = (*self.met().start(), 0);
        let count = |bucket: u64| self.buckets[bucket as usize % self.buckets.len()];
        for &(number, rank) in &self.ranks {
            while rank >= before + count(bucket) {
                before += count(bucket);
                bucket += 1;
            }
            let start = bucket << self.shift;
            let end = start.saturating_add((1 << self.shift) - 1);
            let (low, high) = (start.max(self.least), end.min(self.greatest));
            if low == high {
                found[number] = low;
                continue;
            }
            let mut window = (next.pop_if(|window| window.low == low))
                .unwrap_or_else(|| Self::new(low, high, count(bucket), room));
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
