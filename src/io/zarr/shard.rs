//! Finds an inner chunk in a shard.
//!
//! For a local shard no index is held in memory: a read takes its one entry from the file. The
//! checksum of an index is verified by the first read of its shard, so that reading a whole shard
//! costs time linear in its chunks.

#[cfg(feature = "remote")]
mod remote;

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value as Json;

use super::checksum::CHECKSUM_BYTES;
use super::metadata::{list, name_of};
use super::store::Extent;
use crate::io::input::invalid;
use crate::io::os;

/// An offset and a length, 64 bits each.
const ENTRY_BYTES: usize = 16;
/// The most chunks in a shard, whose index then has 256 MiB.
const MAX_ENTRIES: usize = 1 << 24;
/// How many shards are remembered as verified. A prime, so that strided walks use every slot.
const VERIFIED_SLOTS: usize = 251;
/// Bytes of an index that are checksummed at a time, on the stack.
const VERIFY_BYTES: usize = 16 << 10;

pub(super) struct ShardIndex {
    entries: usize,
    at_start: bool,
    big_endian: bool,
    checksum: bool,
    /// The numbers of verified shards, each in the slot of its remainder.
    verified: Vec<AtomicUsize>,
    #[cfg(feature = "remote")]
    fetched: remote::Cache,
}

impl ShardIndex {
    /// The index of shards with `entries` chunks, unless its entries cannot be read one by one.
    /// The error is a cause for a message.
    pub(super) fn parse(configuration: &Json, entries: usize) -> Result<Option<Self>, String> {
        if entries > MAX_ENTRIES {
            return Err(format!("shards of {entries} chunks are past the limit of 2^24"));
        }
        let codecs = list(&configuration["index_codecs"]);
        let checksum = match codecs.iter().map(name_of).collect::<Vec<_>>()[..] {
            ["bytes"] => false,
            ["bytes", "crc32c"] => true,
            _ => return Ok(None),
        };
        let at_start = match &configuration["index_location"] {
            location if location == "start" => true,
            location if location == "end" || location.is_null() => false,
            location => return Err(format!("the index location {location} is unknown")),
        };
        Ok(Some(Self {
            entries,
            at_start,
            big_endian: codecs[0]["configuration"]["endian"] == "big",
            checksum,
            verified: (0..VERIFIED_SLOTS).map(|_| AtomicUsize::new(usize::MAX)).collect(),
            #[cfg(feature = "remote")]
            fetched: remote::Cache::default(),
        }))
    }

    /// The stored size of one index.
    pub(super) fn bytes(&self) -> usize {
        self.entries * ENTRY_BYTES + usize::from(self.checksum) * CHECKSUM_BYTES
    }

    /// Narrows `shard`, whose row-major number is `number`, to a chunk, if that was written.
    pub(super) fn find(
        &self,
        shard: Extent,
        (number, entry): (usize, usize),
    ) -> io::Result<Option<Extent>> {
        let (index, data) = self.parts(shard.len)?;
        let slot = &self.verified[number % VERIFIED_SLOTS];
        if self.checksum && slot.load(Ordering::Relaxed) != number {
            self.verify(|part, at| os::read_at(&shard.file, part, index + at as u64))?;
            slot.store(number, Ordering::Relaxed);
        }
        let mut fields = [0; ENTRY_BYTES];
        os::read_at(&shard.file, &mut fields, index + (entry * ENTRY_BYTES) as u64)?;
        let Some(Range { start, end }) = self.range(&fields, data)? else { return Ok(None) };
        Ok(Some(Extent { file: shard.file, offset: start, len: end - start }))
    }

    /// Where the index starts in a shard of `len` bytes, and where the chunks lie.
    fn parts(&self, len: u64) -> io::Result<(u64, Range<u64>)> {
        let data_bytes =
            len.checked_sub(self.bytes() as u64).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(if self.at_start { (0, len - data_bytes..len) } else { (data_bytes, 0..data_bytes) })
    }

    /// What the entry at the front of `fields` points to.
    fn range(&self, fields: &[u8], data: Range<u64>) -> io::Result<Option<Range<u64>>> {
        let number = if self.big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        match [0, 1].map(|field| number(fields.as_chunks().0[field])) {
            [u64::MAX, u64::MAX] => Ok(None),
            [offset, len] if offset >= data.start && offset.saturating_add(len) <= data.end => {
                Ok(Some(offset..offset + len))
            }
            _ => Err(invalid("the shard's index points outside its data")),
        }
    }

    /// `read` fills a buffer from an offset in the index.
    fn verify(&self, read: impl Fn(&mut [u8], usize) -> io::Result<()>) -> io::Result<()> {
        let end = self.entries * ENTRY_BYTES;
        let (mut buffer, mut checksum) = ([0; VERIFY_BYTES], 0);
        for at in (0..end).step_by(VERIFY_BYTES) {
            let part = &mut buffer[..(end - at).min(VERIFY_BYTES)];
            read(part, at)?;
            checksum = crc32c::crc32c_append(checksum, part);
        }
        let mut stored = [0; CHECKSUM_BYTES];
        read(&mut stored, end)?;
        match checksum == u32::from_le_bytes(stored) {
            true => Ok(()),
            false => Err(invalid("checksum mismatch in the shard's index")),
        }
    }
}
