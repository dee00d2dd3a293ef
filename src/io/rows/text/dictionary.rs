//! Codes for the values of a text column, while they are short and few.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, StringArray};

use super::Cell;

/// A value and its length fit in one 128-bit key.
const LONGEST_BYTES: usize = 15;
const MOST_VALUES: usize = 1 << 10;
/// So sparse that a search nearly always ends at its first slot.
const SLOTS: usize = 1 << 13;
/// The key of null, which no value has.
const NULL: u128 = u128::MAX;
/// For each length, the bits of a key that hold the value.
const MASKS: [u128; LONGEST_BYTES + 1] = {
    let (mut masks, mut len) = ([0; LONGEST_BYTES + 1], 0);
    while len <= LONGEST_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

pub(super) struct Dictionary {
    /// Codes, or a larger number where there is none.
    slots: Box<[u16; SLOTS]>,
    keys: Vec<u128>,
    /// Shared by the batches, until one brings a new value.
    values: ArrayRef,
}

impl Dictionary {
    pub(super) const HEAP_BYTES: usize = 2 * SLOTS + MOST_VALUES * (16 + 2 * (LONGEST_BYTES + 4));

    pub(super) fn new() -> Self {
        let values = Arc::new(StringArray::new_null(0));
        Self { slots: Box::new([u16::MAX; SLOTS]), keys: Vec::new(), values }
    }

    /// `None` if the values are too long or too many.
    pub(super) fn encode(
        &mut self,
        text: &[u8],
        cells: &[Cell],
        quote: Option<u8>,
    ) -> Option<ArrayRef> {
        let mut codes = vec![0; cells.len()];
        for (code, &cell) in codes.iter_mut().zip(cells) {
            let mask = MASKS.get(cell.len as usize)?;
            let bytes = text[cell.start as usize..].first_chunk().copied().unwrap_or_else(|| {
                std::array::from_fn(|at| cell.of(text).get(at).copied().unwrap_or(0))
            });
            let key = u128::from_le_bytes(bytes) & mask | u128::from(cell.len) << 120;
            *code = self.code(if cell.is_null(text, quote) { NULL } else { key })?.into();
        }
        if self.values.len() < self.keys.len() {
            let keys = Vec::from_iter(self.keys.iter().map(|key| key.to_le_bytes()));
            let values = keys.iter().map(|key| str::from_utf8(key.get(..key[15].into())?).ok());
            self.values = Arc::new(StringArray::from_iter(values));
        }
        let codes = Int32Array::from(codes);
        // SAFETY: each code is the position of a key, and there is a value for each key.
        Some(Arc::new(unsafe { DictionaryArray::new_unchecked(codes, self.values.clone()) }))
    }

    #[inline(always)]
    fn code(&mut self, key: u128) -> Option<u16> {
        let folded = key as u64 ^ ((key >> 64) as u64).rotate_left(29);
        let mut slot =
            (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOTS.ilog2())) as usize;
        loop {
            let code = self.slots[slot];
            match self.keys.get(usize::from(code)) {
                Some(&known) if known == key => return Some(code),
                Some(_) => slot = (slot + 1) % SLOTS,
                None if self.keys.len() == MOST_VALUES => return None,
                None => {
                    self.slots[slot] = self.keys.len() as u16;
                    self.keys.push(key);
                    return Some(self.slots[slot]);
                }
            }
        }
    }
}
