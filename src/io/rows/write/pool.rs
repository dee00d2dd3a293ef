//! Buffers that pass from task to task, since fresh pages cost more than filling them does.

use std::sync::Mutex;

use crate::types::lock;

/// It never has more items than tasks have run at once.
pub(super) struct Pool<T>(Mutex<Vec<T>>);

impl<T> Pool<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn take(&self) -> Option<T> {
        lock(&self.0).pop()
    }

    pub(super) fn give(&self, item: T) {
        lock(&self.0).push(item);
    }

    pub(super) fn clear(&self) {
        lock(&self.0).clear();
    }
}
