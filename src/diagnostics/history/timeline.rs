//! Memory and traffic over time, in equal slots that double in length as they run out.

use std::ops::Range;

use crate::io::Traffic;

const MOST_SLOTS: usize = 256;
/// In nanoseconds.
const FIRST_SLOT: u64 = 1 << 14;

#[derive(Clone, Default)]
pub(crate) struct Timeline {
    pub(crate) slots: Vec<Slot>,
    /// The bytes that were reserved at the last sample.
    pub(crate) reserved: usize,
    doublings: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Slot {
    pub(crate) most_reserved: usize,
    /// Bytes read, written and spilled.
    pub(crate) moved: [f64; 3],
}

impl Timeline {
    pub(crate) fn slot_length(&self) -> u64 {
        FIRST_SLOT << self.doublings
    }

    pub(super) fn sample(&mut self, now: u64, reserved: usize) {
        while now / self.slot_length() >= MOST_SLOTS as u64 {
            self.doublings += 1;
            let joined = self.slots.chunks(2).map(|pair| Slot {
                most_reserved: pair.iter().map(|it| it.most_reserved).max().unwrap_or(0),
                moved: [0, 1, 2].map(|kind| pair.iter().map(|it| it.moved[kind]).sum()),
            });
            self.slots = joined.collect();
        }
        let last = (now / self.slot_length()) as usize;
        self.slots.resize(last + 1, Slot { most_reserved: self.reserved, ..Slot::default() });
        self.slots[last].most_reserved = self.slots[last].most_reserved.max(reserved);
        self.reserved = reserved;
    }

    /// Spreads a task's traffic evenly over its time, whose end has been sampled.
    pub(super) fn spread(&mut self, time: Range<u64>, traffic: Traffic) {
        if traffic == Traffic::default() {
            return;
        }
        let (length, end) = (self.slot_length(), time.end + 1);
        for slot in time.start / length..end.div_ceil(length) {
            let inside = end.min((slot + 1) * length) - time.start.max(slot * length);
            let share = inside as f64 / (end - time.start) as f64;
            let moved = self.slots[slot as usize].moved.iter_mut();
            for (sum, bytes) in moved.zip([traffic.read, traffic.written, traffic.spilled]) {
                *sum += share * bytes as f64;
            }
        }
    }
}
