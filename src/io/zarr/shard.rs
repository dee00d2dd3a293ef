//! Finds an inner chunk in a shard, with no index held in memory.
//!
//! A read takes its one entry from the file. The checksum of an index is verified by the first
//! read of its shard, so that reading a whole shard costs time linear in its chunks.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value as Json;

use super::chain::Direct;
use super::metadata::list;
use super::store::Extent;
use crate::io::input::invalid;
use crate::io::os;

/// An offset and a length, 64 bits each.
const ENTRY_BYTES: u64 = 16;
const CHECKSUM_BYTES: u64 = 4;
/// How many shards are remembered as verified. A prime, so that strided walks use every slot.
const VERIFIED_SLOTS: usize = 251;
/// Bytes of an index that are checksummed at a time, on the stack.
const VERIFY_BYTES: usize = 16 << 10;

pub(super) struct ShardIndex {
    entries: u64,
    at_start: bool,
    big_endian: bool,
    checksum: bool,
    /// The numbers of verified shards, each in the slot of its remainder.
    verified: Vec<AtomicUsize>,
}

impl ShardIndex {
    /// The index of shards with `entries` chunks, unless its entries cannot be read one by one.
    pub(super) fn parse(configuration: &Json, rank: usize, entries: usize) -> Option<Self> {
        let codecs = Direct::parse(list(&configuration["index_codecs"]), rank + 1)?;
        codecs.is_row_major_array().then(|| Self {
            entries: entries as u64,
            at_start: configuration["index_location"] == "start",
            big_endian: codecs.big_endian,
            checksum: codecs.checksum,
            verified: (0..VERIFIED_SLOTS).map(|_| AtomicUsize::new(usize::MAX)).collect(),
        })
    }

    /// Narrows `shard`, whose row-major number is `number`, to a chunk, if that was written.
    pub(super) fn find(
        &self,
        shard: Extent,
        number: usize,
        entry: usize,
    ) -> io::Result<Option<Extent>> {
        let index_bytes = self.entries * ENTRY_BYTES + u64::from(self.checksum) * CHECKSUM_BYTES;
        let data_bytes = shard.len.checked_sub(index_bytes).ok_or(io::ErrorKind::UnexpectedEof)?;
        let (index, data) = match self.at_start {
            true => (0, index_bytes..shard.len),
            false => (data_bytes, 0..data_bytes),
        };
        let slot = &self.verified[number % VERIFIED_SLOTS];
        if self.checksum && slot.load(Ordering::Relaxed) != number {
            self.verify(&shard, index)?;
            slot.store(number, Ordering::Relaxed);
        }
        let mut fields = [[0; 8]; 2];
        os::read_at(&shard.file, fields.as_flattened_mut(), index + entry as u64 * ENTRY_BYTES)?;
        match fields.map(if self.big_endian { u64::from_be_bytes } else { u64::from_le_bytes }) {
            [u64::MAX, u64::MAX] => Ok(None),
            [offset, len] if offset >= data.start && offset.saturating_add(len) <= data.end => {
                Ok(Some(Extent { file: shard.file, offset, len }))
            }
            _ => Err(invalid("the shard's index points outside its data")),
        }
    }

    fn verify(&self, shard: &Extent, start: u64) -> io::Result<()> {
        let end = start + self.entries * ENTRY_BYTES;
        let (mut buffer, mut checksum) = ([0; VERIFY_BYTES], 0);
        for at in (start..end).step_by(VERIFY_BYTES) {
            let part = &mut buffer[..(end - at).min(VERIFY_BYTES as u64) as usize];
            os::read_at(&shard.file, part, at)?;
            checksum = crc32c::crc32c_append(checksum, part);
        }
        let mut stored = [0; CHECKSUM_BYTES as usize];
        os::read_at(&shard.file, &mut stored, end)?;
        match checksum == u32::from_le_bytes(stored) {
            true => Ok(()),
            false => Err(invalid("checksum mismatch in the shard's index")),
        }
    }
}
