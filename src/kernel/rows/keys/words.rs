//! Ids for keys of one word: indexed directly while their range is dense, and hashed otherwise.

use arrow_buffer::NullBuffer;

use super::hash::{SALTS, fold};
use super::{ABSENT, STRIP_ROWS, has_room, slots_for};
use crate::kernel::simd::{LOOKAHEAD, is_distant, prefetch};
use crate::memory::table_of;

/// A range this many times the number of keys takes no more memory indexed than hashed.
const DENSE_SPREAD: usize = 4;
/// A range that is indexed however few keys it has: 2 KiB with its margins.
const SMALL_RANGE: usize = 256;

pub(super) struct Words {
    /// By id.
    keys: Vec<u64>,
    null: u32,
    /// How many low bits can be dropped with no two keys becoming equal.
    spare_bits: u32,
    /// How many keys its index is made for, even while it has fewer.
    expected: usize,
    index: Index,
}

enum Index {
    Direct {
        first: i64,
        ids: Vec<u32>,
    },
    /// Probed linearly. An empty slot's id is [`ABSENT`].
    Hashed(Vec<(u64, u32)>),
}

impl Words {
    pub(super) fn new(spare_bits: u32) -> Self {
        let index = Index::Direct { first: 0, ids: Vec::new() };
        Self { keys: Vec::new(), null: ABSENT, spare_bits, expected: 0, index }
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn bytes(&self) -> usize {
        8 * self.keys.capacity()
            + match &self.index {
                Index::Direct { ids, .. } => size_of_val(&ids[..]),
                Index::Hashed(slots) => size_of_val(&slots[..]),
            }
    }

    /// It has a key that is not null.
    pub(super) fn reserve(&mut self, keys: usize) {
        self.keys.reserve_exact(keys.saturating_sub(self.len()));
        self.expected = keys;
        self.reindex();
    }

    pub(super) fn null(&self) -> u32 {
        self.null
    }

    pub(super) fn key(&self, id: u32) -> u64 {
        self.keys[id as usize]
    }

    #[inline(always)]
    pub(super) fn find(&self, keys: &[u64], ids: &mut [u32]) {
        match &self.index {
            Index::Direct { first, ids: known } => {
                if is_distant(known) {
                    let at =
                        |&key| known.as_ptr().wrapping_add(offset(key, self.spare_bits, *first));
                    keys[..ids.len().min(STRIP_ROWS)].iter().for_each(|key| prefetch(at(key)));
                }
                for (id, &key) in ids.iter_mut().zip(keys) {
                    *id = *known.get(offset(key, self.spare_bits, *first)).unwrap_or(&ABSENT);
                }
            }
            Index::Hashed(slots) => {
                for (ids, keys) in ids.chunks_mut(STRIP_ROWS).zip(keys.chunks(STRIP_ROWS)) {
                    if is_distant(slots) {
                        keys.iter().for_each(|&key| prefetch(&slots[home(key, slots.len())]));
                    }
                    for (id, &key) in ids.iter_mut().zip(keys) {
                        *id = slots[probe(slots, key)].1;
                    }
                }
            }
        }
    }

    pub(super) fn insert(&mut self, keys: &[u64], nulls: Option<&NullBuffer>, ids: &mut [u32]) {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        for (start, ids) in (0..).step_by(STRIP_ROWS).zip(ids.chunks_mut(STRIP_ROWS)) {
            self.find(&keys[start..], ids);
            if nulls.is_none() && !ids.contains(&ABSENT) {
                continue;
            }
            for (row, id) in (start..).zip(ids) {
                if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    if self.null == ABSENT {
                        self.null = self.keys.len() as u32;
                        self.keys.push(0);
                    }
                    *id = self.null;
                } else if *id == ABSENT {
                    *id = self.insert_one(keys[row]);
                }
            }
        }
    }

    fn insert_one(&mut self, key: u64) -> u32 {
        let next = self.keys.len();
        let (entry, has_room) = match &mut self.index {
            Index::Direct { first, ids } => {
                (ids.get_mut(offset(key, self.spare_bits, *first)), true)
            }
            Index::Hashed(slots) => {
                let (at, has_room) = (probe(slots, key), has_room(next + 1, slots.len()));
                slots[at].0 = key;
                (Some(&mut slots[at].1), has_room)
            }
        };
        match entry {
            Some(&mut id) if id != ABSENT => return id,
            Some(id) if has_room => {
                *id = next as u32;
                self.keys.push(key);
            }
            _ => {
                self.keys.push(key);
                self.reindex();
            }
        }
        next as u32
    }

    #[cold]
    fn reindex(&mut self) {
        // Freed first, so that the two never count together.
        self.index = Index::Hashed(Vec::new());
        let entries = || (0..).zip(&self.keys).filter(|&(id, _)| id != self.null);
        let places = entries().map(|(_, &key)| key as i64 >> self.spare_bits);
        let (low, high) = places.fold((i64::MAX, i64::MIN), |(l, h), at| (l.min(at), h.max(at)));
        let (range, count) = (high.abs_diff(low), self.keys.len().max(self.expected));
        self.index = if range < (DENSE_SPREAD * count + SMALL_RANGE) as u64 {
            // The margins make a growing range reindex only as often as it grows by half.
            let margin = range as usize / 2 + 8;
            let first = low.wrapping_sub(margin as i64);
            let mut ids = table_of(ABSENT, range as usize + 2 * margin);
            entries().for_each(|(id, &key)| ids[offset(key, self.spare_bits, first)] = id);
            Index::Direct { first, ids }
        } else {
            let mut slots = table_of((0, ABSENT), slots_for(count));
            for (id, &key) in entries() {
                if let Some(&later) = self.keys.get(id as usize + LOOKAHEAD) {
                    prefetch(&slots[home(later, slots.len())]);
                }
                let at = probe(&slots, key);
                slots[at] = (key, id);
            }
            Index::Hashed(slots)
        };
    }
}

#[inline(always)]
fn offset(key: u64, spare_bits: u32, first: i64) -> usize {
    usize::try_from((key as i64 >> spare_bits).wrapping_sub(first) as u64).unwrap_or(usize::MAX)
}

#[inline(always)]
fn home(key: u64, slots: usize) -> usize {
    (fold(key ^ SALTS[1], SALTS[0]).wrapping_mul(SALTS[2]) >> 32) as usize & (slots - 1)
}

/// The slot that has `key`, or the empty one where it belongs.
#[inline(always)]
fn probe(slots: &[(u64, u32)], key: u64) -> usize {
    let mut at = home(key, slots.len());
    while slots[at].0 != key && slots[at].1 != ABSENT {
        at = (at + 1) & (slots.len() - 1);
    }
    at
}
