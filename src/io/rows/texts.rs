//! Gathers values that lie here and there in a stored page or buffer into a column of text or bytes.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::conform::corrupt;
use crate::types::Result;

/// Values up to this long are copied as one block of this size, without a call.
const SHORT_BYTES: usize = 32;

pub(super) struct Texts {
    offsets: Vec<i32>,
    data: Vec<u8>,
}

impl Texts {
    pub(super) fn with_capacity(rows: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { offsets, data: Vec::with_capacity(bytes + SHORT_BYTES) }
    }

    pub(super) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn bytes(&self) -> usize {
        self.data.len()
    }

    /// Adds the first `len` bytes of `source`, which is best as long as it can be.
    #[inline(always)]
    pub(super) fn push(&mut self, source: &[u8], len: usize) {
        let end = self.data.len() + len;
        match source.first_chunk::<SHORT_BYTES>() {
            Some(block) if len <= SHORT_BYTES => self.data.extend_from_slice(block),
            _ => self.data.extend_from_slice(&source[..len]),
        }
        self.data.truncate(end);
        self.offsets.push(end as i32);
    }

    /// `data_type` is `Utf8` or `Binary`.
    pub(super) fn finish(
        self,
        nulls: Option<NullBuffer>,
        data_type: &DataType,
    ) -> Result<ArrayRef> {
        let nulls = nulls.map(|it| it.slice(0, self.rows())).filter(|it| it.null_count() > 0);
        let Self { offsets, mut data } = self;
        if data.len() > i32::MAX as usize {
            return Err(corrupt("a value is longer than 2 GiB"));
        }
        if data.capacity() / 3 > data.len() / 2 + SHORT_BYTES {
            data.shrink_to_fit();
        }
        // SAFETY: the offsets start at 0, and are lengths that `data` had as it grew.
        let offsets = unsafe { OffsetBuffer::new_unchecked(offsets.into()) };
        Ok(match data_type {
            // SAFETY: ASCII is text wherever it is cut, and the last offset is its length.
            DataType::Utf8 if data.is_ascii() => unsafe {
                Arc::new(StringArray::new_unchecked(offsets, data.into(), nulls))
            },
            DataType::Utf8 => Arc::new(StringArray::try_new(offsets, data.into(), nulls)?),
            _ => Arc::new(BinaryArray::try_new(offsets, data.into(), nulls)?),
        })
    }
}
