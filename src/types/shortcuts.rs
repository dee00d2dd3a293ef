//! One thread's way past the lock of a cache that all threads share.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Weak};

/// More than one task uses in turn, and few enough to search one by one.
const MOST_ENTRIES: usize = 16;

/// The latest values that this thread took from the cache. It keeps none of them alive.
pub(crate) struct Shortcuts<K>(RefCell<Vec<(K, Weak<dyn Any + Send + Sync>)>>);

impl<K: PartialEq> Shortcuts<K> {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    pub(crate) fn get<T: Any + Send + Sync>(&self, key: &K) -> Option<Arc<T>> {
        self.0.borrow().iter().find(|(own, _)| own == key)?.1.upgrade()?.downcast().ok()
    }

    pub(crate) fn note<T: Any + Send + Sync>(&self, key: K, value: &Arc<T>) {
        let entries = &mut *self.0.borrow_mut();
        entries.truncate(MOST_ENTRIES - 1);
        entries.insert(0, (key, Arc::<T>::downgrade(value)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortcut_ends_with_its_value() {
        let (shortcuts, value) = (Shortcuts::new(), Arc::new(7));
        shortcuts.note('a', &value);
        assert_eq!(shortcuts.get::<i32>(&'a').as_deref(), Some(&7));
        assert_eq!(shortcuts.get::<i32>(&'b'), None);
        drop(value);
        assert_eq!(shortcuts.get::<i32>(&'a'), None);
    }
}
