//! The keys of a window, in two heaps whose tops meet at a rank.
//!
//! No key of the lower heap is greater than one of the upper. The lower holds its keys inverted, so
//! both have their least entry on top.

const LOWER: usize = 0;
const UPPER: usize = 1;
const NOWHERE: usize = usize::MAX;

/// A key, and the slot of the window that holds it.
type Entry = (i64, usize);

pub(super) struct Halves {
    heaps: [Vec<Entry>; 2],
    /// For each slot, twice its index in a heap, plus the number of that heap.
    places: Vec<usize>,
}

impl Halves {
    pub(super) fn new(slots: usize) -> Self {
        Self { heaps: Default::default(), places: vec![NOWHERE; slots] }
    }

    pub(super) fn len(&self) -> usize {
        self.heaps[LOWER].len() + self.heaps[UPPER].len()
    }

    /// Replaces what a slot holds.
    pub(super) fn set(&mut self, slot: usize, key: Option<i64>) {
        let place = std::mem::replace(&mut self.places[slot], NOWHERE);
        let (side, at) = (place & 1, place >> 1);
        match (place, key) {
            (NOWHERE, None) => {}
            (NOWHERE, Some(key)) => self.push(LOWER, (!key, slot)),
            (_, None) => self.remove(side, at),
            (_, Some(key)) => self.settle(side, at, (if side == LOWER { !key } else { key }, slot)),
        }
        // Only the new key can be in the wrong heap, and then it is on top.
        if let [Some(&low), Some(&high)] = self.heaps.each_ref().map(|heap| heap.first())
            && !low.0 > high.0
        {
            self.settle(LOWER, 0, (!high.0, high.1));
            self.settle(UPPER, 0, (!low.0, low.1));
        }
    }

    /// The slots of the key of `rank`, which exists, and of the next one if there is one.
    pub(super) fn slots_from(&mut self, rank: usize) -> [usize; 2] {
        while self.heaps[LOWER].len() != rank + 1 {
            let from = usize::from(self.heaps[LOWER].len() <= rank);
            let (key, slot) = self.heaps[from][0];
            self.remove(from, 0);
            self.push(1 - from, (!key, slot));
        }
        let low = self.heaps[LOWER][0];
        [low.1, self.heaps[UPPER].first().unwrap_or(&low).1]
    }

    fn push(&mut self, side: usize, entry: Entry) {
        self.heaps[side].push(entry);
        self.settle(side, self.heaps[side].len() - 1, entry);
    }

    fn remove(&mut self, side: usize, at: usize) {
        self.heaps[side].swap_remove(at);
        if let Some(&moved) = self.heaps[side].get(at) {
            self.settle(side, at, moved);
        }
    }

    /// Puts `entry` in place of the one at `at`, and moves it up or down to where it belongs.
    #[inline]
    fn settle(&mut self, side: usize, mut at: usize, entry: Entry) {
        let heap = &mut self.heaps[side][..];
        let mut put = |heap: &mut [Entry], at: usize, entry: Entry| {
            (heap[at], self.places[entry.1]) = (entry, 2 * at + side);
        };
        while at > 0 && entry.0 < heap[(at - 1) / 2].0 {
            put(heap, at, heap[(at - 1) / 2]);
            at = (at - 1) / 2;
        }
        while let left = 2 * at + 1
            && left < heap.len()
        {
            let right = (left + 1).min(heap.len() - 1);
            let child = left + usize::from(heap[right].0 < heap[left].0);
            if entry.0 <= heap[child].0 {
                break;
            }
            put(heap, at, heap[child]);
            at = child;
        }
        put(heap, at, entry);
    }
}
