//! Decodes the common compressors, from one of the caller's buffers into another.

use std::io;

use blosc_src::blosc_decompress_ctx;
use serde_json::Value as Json;

use super::metadata::name_of;
use crate::io::inflate;
use crate::io::input::invalid;

pub(super) const BLOSC_HEADER_BYTES: usize = 16;
/// The most that Blosc compresses at once, which it counts in an `i32`.
pub(super) const MAX_BLOSC_BYTES: usize = i32::MAX as usize - BLOSC_HEADER_BYTES;
/// The largest block that Blosc chooses by itself.
pub(super) const BLOSC_BLOCK_BYTES: usize = 1 << 20;
/// The state of a zstd or deflate decoder, rounded up.
const DECODER_BYTES: usize = 256 << 10;

/// A compressor that is decoded here.
#[derive(Clone, Copy)]
pub(super) enum Compressor {
    Blosc { block_bytes: usize },
    Zstd,
    Gzip,
    Zlib,
}

/// Room for any encoding of `len` bytes with its checksums. Deflate grows most: by an eighth.
pub(super) fn encoded_bound(len: usize) -> usize {
    len + len / 8 + 4096
}

impl Compressor {
    pub(super) fn parse(codec: &Json) -> Option<Self> {
        Some(match name_of(codec).trim_start_matches("numcodecs.") {
            "blosc" => {
                let asked = codec["configuration"]["blocksize"].as_u64().unwrap_or(0) as usize;
                Self::Blosc { block_bytes: asked.max(BLOSC_BLOCK_BYTES) }
            }
            "zstd" => Self::Zstd,
            "gzip" => Self::Gzip,
            "zlib" => Self::Zlib,
            _ => return None,
        })
    }

    /// What decoding a chunk of `len` bytes allocates.
    pub(super) fn heap_bytes(self, len: usize) -> usize {
        match self {
            Self::Blosc { block_bytes } => DECODER_BYTES + 2 * block_bytes.min(len),
            _ => DECODER_BYTES,
        }
    }

    /// Decodes into the front of `out`, and gives the length there.
    pub(super) fn decompress(self, encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
        let (name, decoded) = match self {
            Self::Blosc { .. } => ("blosc", blosc_decompress(encoded, out)),
            Self::Zstd => ("zstd", zstd::bulk::decompress_to_buffer(encoded, out)),
            Self::Gzip => ("gzip", inflate::gzip(encoded, out)),
            Self::Zlib => ("zlib", inflate::zlib(encoded, out)),
        };
        decoded.map_err(|error| invalid(format!("corrupt {name} data: {error}")))
    }
}

fn blosc_decompress(encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
    let header = encoded.first_chunk::<BLOSC_HEADER_BYTES>().ok_or_else(|| invalid("no header"))?;
    let field = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]) as usize;
    let (decoded_len, encoded_len) = (field(1), field(3));
    if !(BLOSC_HEADER_BYTES..=encoded.len().min(i32::MAX as usize)).contains(&encoded_len) {
        return Err(invalid(format!("its header claims {encoded_len} bytes of {}", encoded.len())));
    }
    if decoded_len > out.len().min(MAX_BLOSC_BYTES) {
        return Err(invalid(format!("it decodes to {decoded_len} bytes, not {}", out.len())));
    }
    let (from, to) = (encoded.as_ptr().cast(), out.as_mut_ptr().cast());
    // SAFETY: Blosc reads no further than the length in the header, which was checked above, and
    // writes no further than the length given. With one thread it shares no state.
    let len = unsafe { blosc_decompress_ctx(from, to, decoded_len, 1) };
    len.try_into().map_err(|_| invalid("a block does not decode"))
}
