//! Reading forward through a file in few calls.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::InputFile;
use crate::io::input::malformed;
use crate::io::rows::Control;
use crate::types::Result;

/// A remote store sends about this much in the time that a request takes to begin.
pub(crate) const REQUEST_WORTH_BYTES: usize = 1 << 20;

/// The reads of one task.
pub(crate) struct Reads {
    pub(crate) file: InputFile,
    /// Bytes by their offset, in order.
    fetched: Vec<(u64, Vec<u8>)>,
    unreported: AtomicUsize,
}

impl Reads {
    pub(crate) fn new(file: &InputFile) -> Arc<Self> {
        Arc::new(Self { file: file.clone(), fetched: Vec::new(), unreported: 0.into() })
    }

    /// Reads `ranges` at once. They must be in order, and are best [`joined`] first.
    pub(crate) fn fetching(file: &InputFile, ranges: &[Range<u64>]) -> Result<Arc<Self>> {
        let fetch = |range: &Range<u64>| Ok((range.start, file.read_range(range.clone())?));
        let fetched = ranges.iter().map(fetch).collect::<Result<Vec<_>>>()?;
        let unreported = fetched.iter().map(|it| it.1.len()).sum::<usize>().into();
        Ok(Arc::new(Self { file: file.clone(), fetched, unreported }))
    }

    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        if let Some(bytes) = self.held(offset, buffer.len()) {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        self.unreported.fetch_add(buffer.len(), Relaxed);
        self.file.read_at(offset, buffer)
    }

    /// Counts the bytes read since the last call.
    pub(crate) fn report(&self, control: &dyn Control) {
        control.count_read(self.unreported.swap(0, Relaxed));
    }

    fn held(&self, offset: u64, len: usize) -> Option<&[u8]> {
        let after = self.fetched.partition_point(|it| it.0 <= offset);
        let (start, bytes) = self.fetched[..after].last()?;
        bytes.get((offset - start) as usize..)?.get(..len)
    }
}

/// `ranges` in order, with those made one that lie within `gap` bytes of each other.
pub(crate) fn joined(mut ranges: Vec<Range<u64>>, gap: usize) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end.saturating_add(gap as u64);
        if is_near {
            last.end = last.end.max(next.end);
        }
        is_near
    });
    ranges
}

/// Gives any bytes of a file, and keeps those that follow them.
pub(crate) struct Window {
    pub(crate) reads: Arc<Reads>,
    /// Nothing past this offset is read until it is asked for.
    pub(crate) end: u64,
    least_bytes: usize,
    start: u64,
    buffer: Vec<u8>,
}

impl Window {
    /// Each read takes at least `least_bytes`.
    pub(crate) fn new(reads: &Arc<Reads>, end: u64, least_bytes: usize) -> Self {
        let end = end.min(reads.file.len());
        Self { reads: reads.clone(), end, least_bytes, start: 0, buffer: Vec::new() }
    }

    pub(crate) fn get(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        if offset.saturating_add(len as u64) > self.reads.file.len() {
            return Err(malformed(self.reads.file.name(), "truncated"));
        }
        if let Some(bytes) = self.reads.held(offset, len) {
            return Ok(bytes);
        }
        let held = self.buffer.len();
        let passed = offset.checked_sub(self.start).map_or(held, |it| held.min(it as usize));
        if passed + len <= held {
            return Ok(&self.buffer[passed..passed + len]);
        }
        let wanted = len.max(self.least_bytes.min(self.end.saturating_sub(offset) as usize));
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.copy_within(passed.., 0);
        resize(&mut buffer, wanted);
        self.reads.read_at(offset + (held - passed) as u64, &mut buffer[held - passed..])?;
        (self.start, self.buffer) = (offset, buffer);
        Ok(&self.buffer[..len])
    }
}

/// Sets the length, with no spare capacity if it grows.
fn resize(buffer: &mut Vec<u8>, len: usize) {
    buffer.reserve_exact(len.saturating_sub(buffer.len()));
    buffer.resize(len, 0);
}
