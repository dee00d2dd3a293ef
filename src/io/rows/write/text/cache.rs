//! The text of dictionary values, spelt once for all tasks.
//!
//! A join gives the columns of one side as dictionaries with the same keys, so one entry holds the
//! cells of all of them. What is cached depends on timing, but the text never does.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use arrow_array::{Array, ArrayRef};

use crate::types::lock;

/// The most dictionaries that are remembered, which bounds the search for one.
const MAX_ENTRIES: usize = 256;
/// What the allocator adds to a run.
const RUN_OVERHEAD_BYTES: usize = 16;

type Slot = OnceLock<Box<[u8]>>;

pub(super) struct Cache {
    entries: Mutex<Vec<Entry>>,
    limit_bytes: usize,
    free_bytes: Arc<AtomicUsize>,
}

struct Entry {
    first_column: usize,
    /// Weak, so that an address is not reused and yet no values are kept alive.
    dictionaries: Vec<Weak<dyn Array>>,
    rows_seen: usize,
    spellings: Option<Arc<Spellings>>,
}

/// The text for each key of some adjacent columns, filled as the keys are met.
pub(super) struct Spellings {
    slots: Box<[Slot]>,
    taken_bytes: AtomicUsize,
    free_bytes: Arc<AtomicUsize>,
}

impl Cache {
    pub(super) fn new(limit_bytes: usize) -> Self {
        Self { entries: Mutex::default(), limit_bytes, free_bytes: Arc::new(limit_bytes.into()) }
    }

    pub(super) fn limit_bytes(&self) -> usize {
        self.limit_bytes
    }

    pub(super) fn clear(&self) {
        lock(&self.entries).clear();
    }

    /// The spellings for `rows` more rows of these dictionaries, once they are likely to pay: when keys
    /// must be repeating, or sooner the more columns a spelling saves.
    pub(super) fn find(
        &self,
        first_column: usize,
        dictionaries: &[&ArrayRef],
        rows: usize,
    ) -> Option<Arc<Spellings>> {
        let entries = &mut *lock(&self.entries);
        entries.retain(|entry| entry.dictionaries.iter().all(|it| it.strong_count() > 0));
        let addresses = || dictionaries.iter().map(|it| Arc::as_ptr(it).cast::<()>());
        let found = entries.iter().position(|entry| {
            entry.first_column == first_column
                && entry.dictionaries.iter().map(|it| it.as_ptr().cast()).eq(addresses())
        });
        let at = found.unwrap_or(entries.len());
        if at == entries.len() && at < MAX_ENTRIES {
            let dictionaries = dictionaries.iter().map(|it| Arc::downgrade(it)).collect();
            entries.push(Entry { first_column, dictionaries, rows_seen: 0, spellings: None });
        }
        let (entry, keys) = (entries.get_mut(at)?, dictionaries[0].len());
        entry.rows_seen += rows;
        let bytes = keys * size_of::<Slot>();
        let pays = entry.rows_seen * dictionaries.len() > keys;
        if entry.spellings.is_none() && pays && take(&self.free_bytes, bytes) {
            entry.spellings = Some(Arc::new(Spellings {
                slots: (0..keys).map(|_| Slot::new()).collect(),
                taken_bytes: bytes.into(),
                free_bytes: Arc::clone(&self.free_bytes),
            }));
        }
        entry.spellings.clone()
    }
}

impl Spellings {
    pub(super) fn get(&self, key: usize) -> Option<&[u8]> {
        self.slots[key].get().map(|run| &**run)
    }

    /// Keeps a copy of `run` if there is room.
    pub(super) fn offer(&self, key: usize, run: &[u8]) {
        let bytes = run.len() + RUN_OVERHEAD_BYTES;
        if take(&self.free_bytes, bytes) {
            let is_kept = self.slots[key].set(run.into()).is_ok();
            (if is_kept { &self.taken_bytes } else { &self.free_bytes }).fetch_add(bytes, Relaxed);
        }
    }
}

impl Drop for Spellings {
    fn drop(&mut self) {
        self.free_bytes.fetch_add(*self.taken_bytes.get_mut(), Relaxed);
    }
}

fn take(free: &AtomicUsize, bytes: usize) -> bool {
    free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).is_ok()
}
