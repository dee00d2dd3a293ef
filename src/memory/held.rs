//! Computed elements that a kernel keeps beside it, such as a table to look values up in.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

/// Bytes that do not change, aligned for their elements. Clones share them.
#[derive(Clone)]
pub(crate) struct Held {
    bytes: *const [u8],
    _keeper: Arc<dyn Any + Send + Sync>,
}

// SAFETY: nobody changes the bytes, by the contract of `new`.
unsafe impl Send for Held {}
// SAFETY: as above.
unsafe impl Sync for Held {}

impl Held {
    /// # Safety
    /// `bytes` must be valid and unchanged for as long as `keeper` lives.
    pub(crate) unsafe fn new(bytes: *const [u8], keeper: Arc<dyn Any + Send + Sync>) -> Self {
        Self { bytes, _keeper: keeper }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the keeper lives.
        unsafe { &*self.bytes }
    }

    pub(crate) fn elements<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }
}
