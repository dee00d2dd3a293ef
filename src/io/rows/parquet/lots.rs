//! Buffers for pages. The first ones of a thread are cut from one slab on huge pages, since faulting
//! in a small page costs about as much as decompressing into it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::memory::{Buffer, Layout};
use crate::types::Result;

/// A smaller lot is not worth clearing a huge page for.
const LEAST_CUT_BYTES: usize = 32 << 10;

/// Bytes of a buffer that no other lot covers.
#[derive(Default)]
pub(super) struct Lot {
    buffer: Option<Arc<Buffer>>,
    start: usize,
    capacity: usize,
    len: usize,
}

#[derive(Default)]
pub(super) struct Slab {
    bytes: usize,
    used: usize,
    buffer: Option<Arc<Buffer>>,
}

impl Slab {
    /// What a lot for `len` bytes takes of a slab. The next page may be a little longer.
    pub(super) fn cut_bytes(len: usize) -> usize {
        Layout::padded(len.saturating_add(len / 8))
    }

    pub(super) fn new(bytes: usize) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Makes `lot` `len` bytes long, with any contents.
    pub(super) fn fit(&mut self, lot: &mut Lot, len: usize) -> Result<()> {
        if len > lot.capacity {
            *lot = Lot::default();
            let (start, capacity) = (self.used, Self::cut_bytes(len));
            *lot = if len >= LEAST_CUT_BYTES && capacity <= self.bytes - start {
                if self.buffer.is_none() {
                    self.buffer = Some(Arc::new(Buffer::new(self.bytes)?));
                }
                self.used += capacity;
                Lot { buffer: self.buffer.clone(), start, capacity, len }
            } else {
                Lot { buffer: Some(Arc::new(Buffer::new(len)?)), start: 0, capacity: len, len }
            };
        }
        lot.len = len;
        Ok(())
    }
}

impl Deref for Lot {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let Some(buffer) = &self.buffer else { return &[] };
        // SAFETY: the bytes are initialised, within the buffer, and this lot's alone.
        unsafe { std::slice::from_raw_parts(buffer.ptr().add(self.start), self.len) }
    }
}

impl DerefMut for Lot {
    fn deref_mut(&mut self) -> &mut [u8] {
        let Some(buffer) = &self.buffer else { return &mut [] };
        // SAFETY: as above, and the lot is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(buffer.ptr().add(self.start), self.len) }
    }
}
