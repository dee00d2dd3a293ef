//! Thread-local values that hold for the length of one call.

use std::cell::RefCell;
use std::thread::LocalKey;

/// Runs `body` with `value` in `key`, and puts the earlier value back even if it panics.
pub(crate) fn with_local<T, R>(
    key: &'static LocalKey<RefCell<T>>,
    value: T,
    body: impl FnOnce() -> R,
) -> R {
    let _outer = Outer { key, value: key.replace(value) };
    body()
}

struct Outer<T: 'static> {
    key: &'static LocalKey<RefCell<T>>,
    value: T,
}

impl<T> Drop for Outer<T> {
    fn drop(&mut self) {
        // The inner value is dropped after the borrow has ended, since its drop may use the key.
        self.key.with_borrow_mut(|inner| std::mem::swap(inner, &mut self.value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    thread_local! {
        static LEVEL: RefCell<u8> = const { RefCell::new(0) };
    }

    #[test]
    fn a_panic_leaves_the_outer_value() {
        let level = || LEVEL.with_borrow(|level| *level);
        with_local(&LEVEL, 1, || {
            assert_eq!(with_local(&LEVEL, 2, level), 2);
            assert!(std::panic::catch_unwind(|| with_local(&LEVEL, 3, || panic!())).is_err());
            assert_eq!(level(), 1);
        });
        assert_eq!(level(), 0);
    }
}
