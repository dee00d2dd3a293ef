//! Text and bytes in Arrow's view layout, as Polars writes them.
//!
//! A view has a length, and then either the value or a prefix, a buffer's number and an offset.

use std::hint::select_unpredictable;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::index::malformed_message;
use crate::io::rows::texts::Texts;
use crate::types::Result;

pub(super) const VIEW_BYTES: usize = 16;
const INLINE_BYTES: u32 = 12;

/// The values of `views` as a column of `data_type`, unless they are several and exceed `most_bytes`.
pub(super) fn gather(
    views: &[u8],
    buffers: &[Vec<u8>],
    nulls: Option<NullBuffer>,
    most_bytes: usize,
    data_type: &DataType,
) -> Result<Option<ArrayRef>> {
    let is_valid = |row: usize| nulls.as_ref().is_none_or(|it| it.is_valid(row));
    let words = views.as_chunks::<VIEW_BYTES>().0.iter().enumerate().map(|(row, view)| {
        let words = bytemuck::pod_read_unaligned::<[u32; 4]>(view).map(u32::from_le);
        (row, select_unpredictable(is_valid(row), words[0], 0), words[2], words[3])
    });
    let (rows, bytes) = (words.len(), words.clone().map(|it| it.1 as usize).sum::<usize>());
    if bytes > most_bytes && rows > 1 {
        return Ok(None);
    }
    let sources = Vec::from_iter([views].into_iter().chain(buffers.iter().map(Vec::as_slice)));
    let mut texts = Texts::with_capacity(rows, bytes.min(most_bytes));
    for (row, len, buffer, offset) in words {
        let is_inline = len <= INLINE_BYTES;
        let source = select_unpredictable(is_inline, 0, buffer as usize + 1);
        let start = select_unpredictable(is_inline, row * VIEW_BYTES + 4, offset as usize);
        let rest = sources.get(source).and_then(|it| it.get(start..));
        texts.push(
            rest.filter(|it| it.len() >= len as usize).ok_or_else(malformed_message)?,
            len as usize,
        );
    }
    texts.finish(nulls, data_type).map(Some)
}
