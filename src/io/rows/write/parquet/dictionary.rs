//! Numbers the distinct values of a column chunk in the order in which they appear.

use xxhash_rust::xxh3::xxh3_64;

/// The table has at least this many slots a value, so that most lookups take one probe.
const SPARSITY: usize = 8;
const MIN_SLOTS: usize = 16;
const EMPTY: u16 = u16::MAX;

/// Its user keeps it well below 65,535 values.
#[derive(Default)]
pub(super) struct Dictionary {
    /// The values in the plain encoding.
    pub(super) plain: Vec<u8>,
    /// Each value's hash, and its end in `plain`.
    entries: Vec<(u64, usize)>,
    slots: Vec<u16>,
}

impl Dictionary {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.plain.len() + size_of_val(&*self.entries) + size_of_val(&*self.slots)
    }

    pub(super) fn capacity_bytes(&self) -> usize {
        let entries = self.entries.capacity() * size_of::<(u64, usize)>();
        self.plain.capacity() + entries + self.slots.capacity() * size_of::<u16>()
    }

    pub(super) fn clear(&mut self) {
        self.plain.clear();
        self.entries.clear();
        self.slots.clear();
    }

    /// A value in the plain encoding.
    pub(super) fn get(&self, code: u16) -> &[u8] {
        let start = code.checked_sub(1).map_or(0, |before| self.entries[usize::from(before)].1);
        &self.plain[start..self.entries[usize::from(code)].1]
    }

    #[inline]
    pub(super) fn code_of_number<const WIDTH: usize>(&mut self, value: &[u8; WIDTH]) -> u16 {
        let mut bytes = [0; 8];
        bytes[..WIDTH].copy_from_slice(value);
        let bits = u64::from_le_bytes(bytes);
        // Both steps can be undone, so equal hashes mean equal values.
        let hash = (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.find(hash, |_| true).unwrap_or_else(|| self.insert(hash, &[], value))
    }

    #[inline]
    pub(super) fn code_of_string(&mut self, value: &[u8]) -> u16 {
        let hash = xxh3_64(value);
        self.find(hash, |code| self.get(code)[4..] == *value)
            .unwrap_or_else(|| self.insert(hash, &(value.len() as u32).to_le_bytes(), value))
    }

    /// The first slot for `hash` is in its top bits, which a multiplication mixes best.
    #[inline]
    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn find(&self, hash: u64, is_equal: impl Fn(u16) -> bool) -> Option<u16> {
        let mut slot = self.home(hash);
        loop {
            let code = *self.slots.get(slot)?;
            if self.entries.get(usize::from(code))?.0 == hash && is_equal(code) {
                return Some(code);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    #[cold]
    fn insert(&mut self, hash: u64, prefix: &[u8], value: &[u8]) -> u16 {
        self.plain.extend_from_slice(prefix);
        self.plain.extend_from_slice(value);
        self.entries.push((hash, self.plain.len()));
        let mut unplaced = self.len() - 1;
        if self.len() * SPARSITY > self.slots.len() {
            let slots = (2 * self.slots.len()).max(MIN_SLOTS);
            self.slots.clear();
            self.slots.resize(slots, EMPTY);
            unplaced = 0;
        }
        for code in unplaced..self.len() {
            let mut slot = self.home(self.entries[code].0);
            while self.slots[slot] != EMPTY {
                slot = (slot + 1) & (self.slots.len() - 1);
            }
            self.slots[slot] = code as u16;
        }
        (self.len() - 1) as u16
    }
}
