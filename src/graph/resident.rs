//! Arrays that are already in memory, owned by the graph or lent to it.

use std::any::Any;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use crate::types::{DType, Dims, Strides, lock};

pub(crate) struct Resident {
    /// The element at index zero.
    pub(crate) first: *const u8,
    pub(crate) dtype: DType,
    pub(crate) shape: Dims,
    pub(crate) strides: Strides,
    keeper: Arc<dyn Any + Send + Sync>,
}

// SAFETY: the elements are plain numbers that nobody changes, by the contract of `new`.
unsafe impl Send for Resident {}
// SAFETY: as above.
unsafe impl Sync for Resident {}

impl Resident {
    /// # Safety
    /// The elements that `first`, `shape` and `strides` describe must be valid and unchanged for as
    /// long as `keeper` lives or, if it is a [`Lease`], until that is revoked.
    pub(crate) unsafe fn new(
        first: *const u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        keeper: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        Self { first, dtype, shape: shape.into(), strides: strides.into(), keeper }
    }

    /// Other indices for some of the same elements, the first of them `skipped` elements on.
    ///
    /// # Safety
    /// Every index of `shape` must lead to an element of this array.
    pub(crate) unsafe fn restrided(
        &self,
        skipped: isize,
        shape: &[usize],
        strides: &[isize],
    ) -> Self {
        let first = self.first.wrapping_offset(skipped * self.dtype.size() as isize);
        // SAFETY: the same keeper keeps them.
        unsafe { Self::new(first, self.dtype, shape, strides, Arc::clone(&self.keeper)) }
    }

    /// The lease under which the elements may be read, if they are only lent.
    pub(crate) fn lease(&self) -> Option<&Lease> {
        self.keeper.downcast_ref()
    }
}

/// Permission to read borrowed memory, which the lender takes back before the borrow ends.
#[derive(Default)]
pub(crate) struct Lease {
    state: Mutex<LeaseState>,
    idle: Condvar,
}

#[derive(Default)]
struct LeaseState {
    revoked: bool,
    readers: usize,
}

/// Holds off the end of a lease.
pub(crate) struct Reader<'a>(&'a Lease);

impl Lease {
    /// `None` once revoked.
    pub(crate) fn read(&self) -> Option<Reader<'_>> {
        let mut state = self.state();
        (!state.revoked).then(|| {
            state.readers += 1;
            Reader(self)
        })
    }

    /// Refuses new readers and waits for the present ones.
    pub(crate) fn revoke(&self) {
        let mut state = self.state();
        state.revoked = true;
        drop(self.idle.wait_while(state, |state| state.readers > 0));
    }

    fn state(&self) -> MutexGuard<'_, LeaseState> {
        lock(&self.state)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.readers -= 1;
        if state.revoked {
            self.0.idle.notify_all();
        }
    }
}
