//! The 32-bit checksums that a codec puts before or after a chunk.

use std::io;
use std::ops::Range;

use serde_json::Value as Json;

use crate::io::input::invalid;

pub(super) const CHECKSUM_BYTES: usize = 4;
/// Bytes that Fletcher's sums take in before they could overflow 64 bits, rounded far down.
const FLETCHER_BLOCK_BYTES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Checksum {
    of: fn(&[u8]) -> u32,
    at_start: bool,
}

impl Checksum {
    pub(super) fn parse(name: &str, configuration: &Json) -> Option<Self> {
        let (of, usual): (fn(&[u8]) -> u32, _) = match name {
            "crc32c" => (crc32c::crc32c, "end"),
            "crc32" => (libdeflater::crc32, "start"),
            "adler32" => (libdeflater::adler32, "start"),
            "fletcher32" => (fletcher32, "end"),
            _ => return None,
        };
        Some(Self { of, at_start: configuration["location"].as_str().unwrap_or(usual) == "start" })
    }

    /// Gives where in `encoded` the checked bytes are.
    pub(super) fn verify(self, encoded: &[u8]) -> io::Result<Range<usize>> {
        let len = encoded.len().checked_sub(CHECKSUM_BYTES).ok_or(io::ErrorKind::UnexpectedEof)?;
        let (stored, body) = match self.at_start {
            true => (&encoded[..CHECKSUM_BYTES], CHECKSUM_BYTES..encoded.len()),
            false => (&encoded[len..], 0..len),
        };
        match (self.of)(&encoded[body.clone()]).to_le_bytes() == stored {
            true => Ok(body),
            false => Err(invalid("checksum mismatch")),
        }
    }
}

/// HDF5's variant: big-endian words, in ones' complement.
fn fletcher32(bytes: &[u8]) -> u32 {
    let fold = |sum: u64| sum.checked_sub(1).map_or(0, |less| less % 0xffff + 1);
    let (mut low, mut high) = (0, 0);
    for block in bytes.chunks(FLETCHER_BLOCK_BYTES) {
        let (words, odd) = block.as_chunks();
        for word in words.iter().copied().chain(odd.first().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        (low, high) = (fold(low), fold(high));
    }
    (high << 16 | low) as u32
}
