//! Ids for keys of any number of bytes. One of up to 16 lies in its slot, and compares as two words.

use arrow_array::{Array, BinaryArray};
use xxhash_rust::xxh3::xxh3_64;

use super::hash::{SALTS, fold};
use super::{ABSENT, STRIP_ROWS, has_room, slots_for};
use crate::kernel::simd::{is_distant, prefetch};
use crate::memory::table_of;

const INLINE_BYTES: usize = 16;

/// For each length, the bits of that many bytes.
const MASKS: [u128; INLINE_BYTES + 1] = {
    let mut masks = [u128::MAX; INLINE_BYTES + 1];
    let mut len = 0;
    while len < INLINE_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// Rows of bytes that lie in one buffer.
pub(super) trait Spans {
    /// The buffer from the start of a row on, and the length of the row.
    fn span(&self, row: usize) -> (&[u8], usize);
    fn has_nulls(&self) -> bool {
        false
    }
    fn is_null(&self, _row: usize) -> bool {
        false
    }
}

impl Spans for BinaryArray {
    #[inline(always)]
    fn span(&self, row: usize) -> (&[u8], usize) {
        let (start, end) = (self.value_offsets()[row], self.value_offsets()[row + 1]);
        (&self.value_data()[start as usize..], (end - start) as usize)
    }

    fn has_nulls(&self) -> bool {
        self.null_count() > 0
    }

    fn is_null(&self, row: usize) -> bool {
        Array::is_null(self, row)
    }
}

#[derive(Clone, Copy)]
struct Slot {
    /// A short key padded with zeros, or the hash of a long one.
    head: [u64; 2],
    len: u32,
    id: u32,
}

impl Slot {
    const EMPTY: Self = Self { head: [0; 2], len: 0, id: ABSENT };

    #[inline(always)]
    fn of((bytes, len): (&[u8], usize)) -> Self {
        let head = match (MASKS.get(len), bytes.first_chunk()) {
            (Some(mask), Some(&chunk)) => u128::from_le_bytes(chunk) & mask,
            (Some(_), None) => bytes[..len].iter().rfold(0, |head, &byte| head << 8 | byte as u128),
            (None, _) => xxh3_64(&bytes[..len]).into(),
        };
        Self { head: [head as u64, (head >> 64) as u64], len: len as u32, id: ABSENT }
    }

    #[inline(always)]
    fn home(&self, slots: usize) -> usize {
        let hash = fold(self.head[0] ^ SALTS[1], self.head[1] ^ SALTS[0]) ^ u64::from(self.len);
        (hash.wrapping_mul(SALTS[2]) >> 32) as usize & (slots - 1)
    }
}

pub(super) struct Strings {
    /// The keys by id, end to end.
    bytes: Vec<u8>,
    offsets: Vec<usize>,
    null: u32,
    /// Probed linearly.
    slots: Vec<Slot>,
}

impl Default for Strings {
    fn default() -> Self {
        let slots = vec![Slot::EMPTY; slots_for(0)];
        Self { bytes: Vec::new(), offsets: vec![0], null: ABSENT, slots }
    }
}

impl Strings {
    pub(super) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.capacity() + 8 * self.offsets.capacity() + size_of_val(&self.slots[..])
    }

    pub(super) fn reserve(&mut self, keys: usize) {
        self.offsets.reserve_exact(keys.saturating_sub(self.len()));
        self.grow(keys.max(self.len()));
    }

    pub(super) fn null(&self) -> u32 {
        self.null
    }

    pub(super) fn key(&self, id: u32) -> &[u8] {
        &self.bytes[self.offsets[id as usize]..self.offsets[id as usize + 1]]
    }

    /// Looks up the rows from `start` on, whether or not they are null.
    pub(super) fn find(&self, keys: &impl Spans, start: usize, ids: &mut [u32]) {
        if !is_distant(&self.slots) {
            for (row, id) in (start..).zip(ids) {
                let span = keys.span(row);
                *id = self.slots[self.probe(Slot::of(span), span.0)].id;
            }
            return;
        }
        let mut sought = [Slot::EMPTY; STRIP_ROWS];
        for (start, ids) in (start..).step_by(STRIP_ROWS).zip(ids.chunks_mut(STRIP_ROWS)) {
            for (row, slot) in (start..).zip(&mut sought[..ids.len()]) {
                *slot = Slot::of(keys.span(row));
                prefetch(&self.slots[slot.home(self.slots.len())]);
            }
            for ((row, id), &slot) in (start..).zip(ids).zip(&sought) {
                *id = self.slots[self.probe(slot, keys.span(row).0)].id;
            }
        }
    }

    pub(super) fn insert(&mut self, keys: &impl Spans, ids: &mut [u32]) {
        for (start, ids) in (0..).step_by(STRIP_ROWS).zip(ids.chunks_mut(STRIP_ROWS)) {
            self.find(keys, start, ids);
            if !keys.has_nulls() && !ids.contains(&ABSENT) {
                continue;
            }
            for (row, id) in (start..).zip(ids) {
                if keys.is_null(row) {
                    if self.null == ABSENT {
                        self.null = self.push(&[]);
                    }
                    *id = self.null;
                } else if *id == ABSENT {
                    *id = self.insert_one(keys.span(row));
                }
            }
        }
    }

    fn push(&mut self, key: &[u8]) -> u32 {
        self.bytes.extend_from_slice(key);
        self.offsets.push(self.bytes.len());
        self.len() as u32 - 1
    }

    fn insert_one(&mut self, (bytes, len): (&[u8], usize)) -> u32 {
        let sought = Slot::of((bytes, len));
        let at = self.probe(sought, bytes);
        if self.slots[at].id == ABSENT {
            self.slots[at] = Slot { id: self.push(&bytes[..len]), ..sought };
        }
        let id = self.slots[at].id;
        if !has_room(self.len(), self.slots.len()) {
            self.grow(self.len());
        }
        id
    }

    #[cold]
    fn grow(&mut self, keys: usize) {
        let mut slots = table_of(Slot::EMPTY, slots_for(keys));
        for slot in self.slots.iter().filter(|slot| slot.id != ABSENT) {
            let mut at = slot.home(slots.len());
            while slots[at].id != ABSENT {
                at = (at + 1) & (slots.len() - 1);
            }
            slots[at] = *slot;
        }
        self.slots = slots;
    }

    /// The slot that has the key with which `bytes` start, or the empty one where it belongs.
    #[inline(always)]
    fn probe(&self, sought: Slot, bytes: &[u8]) -> usize {
        let (slots, len) = (&self.slots[..], sought.len as usize);
        let mut at = sought.home(slots.len());
        loop {
            let slot = &slots[at];
            let differs = (slot.head[0] ^ sought.head[0])
                | (slot.head[1] ^ sought.head[1])
                | u64::from(slot.len ^ sought.len);
            if differs == 0 && (len <= INLINE_BYTES || self.key(slot.id) == &bytes[..len])
                || slot.id == ABSENT
            {
                return at;
            }
            at = (at + 1) & (slots.len() - 1);
        }
    }
}
