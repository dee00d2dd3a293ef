//! Locks that outlive a panic. A task's panic becomes its computation's error, and no code here
//! leaves a guarded value half changed, so poisoning would only repeat that error as more panics.

use std::sync::{LockResult, Mutex, MutexGuard, PoisonError};

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    unpoisoned(mutex.lock())
}

/// What a wait on a `Condvar`, or `Mutex::into_inner`, gives.
pub(crate) fn unpoisoned<T>(result: LockResult<T>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}
