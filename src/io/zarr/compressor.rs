//! The common compressors, from one of the caller's buffers into another.

use std::io::{self, Write};

use blosc_src::{blosc_compress_ctx, blosc_decompress_ctx};
use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};

use super::metadata::name_of;
use crate::io::input::invalid;
use crate::io::{Codec, inflate};

const BLOSC_HEADER_BYTES: usize = 16;
/// The most that Blosc compresses at once, which it counts in an `i32`.
pub(super) const MAX_BLOSC_BYTES: usize = i32::MAX as usize - BLOSC_HEADER_BYTES;
/// The largest block that Blosc chooses by itself.
const BLOSC_BLOCK_BYTES: usize = 1 << 20;
/// The state of a zstd or deflate decoder, rounded up.
const DECODER_BYTES: usize = 256 << 10;
/// Above the state of a deflate encoder.
const DEFLATE_ENCODER_BYTES: usize = 512 << 10;
/// Above the state of a zstd encoder at [`ZSTD_LEVEL`], which has its input in one piece.
const ZSTD_ENCODER_BYTES: usize = 3 << 19;
// The default levels of zarr-python's codecs and of zstd itself.
const BLOSC_LEVEL: i32 = 5;
const GZIP_LEVEL: u32 = 5;
const ZSTD_LEVEL: i32 = 3;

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

    /// Decodes into `out`, which the result must fill exactly.
    pub(super) fn decompress(self, encoded: &[u8], out: &mut [u8]) -> io::Result<()> {
        let (name, decoded) = match self {
            Self::Blosc { .. } => ("blosc", blosc_decompress(encoded, out)),
            Self::Zstd => ("zstd", zstd::bulk::decompress_to_buffer(encoded, out)),
            Self::Gzip => ("gzip", inflate::gzip(encoded, out)),
            Self::Zlib => ("zlib", inflate::zlib(encoded, out)),
        };
        match decoded {
            Ok(len) if len == out.len() => Ok(()),
            Ok(len) => Err(invalid(format!("{name} gives {len} bytes, not {}", out.len()))),
            Err(error) => Err(invalid(format!("corrupt {name} data: {error}"))),
        }
    }
}

/// The codecs after `bytes` in an output, as [`encode`] applies them.
pub(super) fn describe(codec: Codec, element_size: usize) -> Vec<Json> {
    let named = |name, configuration| json!({"name": name, "configuration": configuration});
    let checksum = json!({"name": "crc32c"});
    match codec {
        Codec::None => vec![],
        Codec::BloscLz4 => {
            let configuration = json!({
                "cname": "lz4", "clevel": BLOSC_LEVEL, "shuffle": "shuffle",
                "typesize": element_size, "blocksize": 0,
            });
            vec![named("blosc", configuration), checksum]
        }
        Codec::Zstd => {
            vec![named("zstd", json!({"level": ZSTD_LEVEL, "checksum": false})), checksum]
        }
        Codec::Gzip => vec![named("gzip", json!({"level": GZIP_LEVEL}))],
    }
}

/// What [`encode`] allocates for a chunk of `len` bytes.
pub(super) fn encoder_bytes(codec: Codec, len: usize) -> usize {
    match codec {
        Codec::None => 0,
        Codec::BloscLz4 => Compressor::Blosc { block_bytes: BLOSC_BLOCK_BYTES }.heap_bytes(len),
        Codec::Zstd => ZSTD_ENCODER_BYTES,
        Codec::Gzip => DEFLATE_ENCODER_BYTES,
    }
}

/// Encodes a chunk of at most [`MAX_BLOSC_BYTES`] into `room`, which has its [`encoded_bound`].
pub(super) fn encode<'a>(
    codec: Codec,
    element_size: usize,
    chunk: &'a [u8],
    room: &'a mut [u8],
) -> io::Result<&'a [u8]> {
    let len = match codec {
        Codec::None => return Ok(chunk),
        Codec::BloscLz4 => blosc_compress(chunk, element_size, room)?,
        Codec::Zstd => zstd::bulk::compress_to_buffer(chunk, room, ZSTD_LEVEL)?,
        Codec::Gzip => {
            let mut encoder = GzEncoder::new(&mut *room, flate2::Compression::new(GZIP_LEVEL));
            encoder.write_all(chunk)?;
            let unused = encoder.finish()?.len();
            return Ok(&room[..room.len() - unused]);
        }
    };
    let checksum = crc32c::crc32c(&room[..len]).to_le_bytes();
    room[len..][..checksum.len()].copy_from_slice(&checksum);
    Ok(&room[..len + checksum.len()])
}

fn blosc_decompress(encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
    let header = encoded.first_chunk::<BLOSC_HEADER_BYTES>().ok_or_else(|| invalid("no header"))?;
    let field = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]) as usize;
    let (decoded_len, encoded_len) = (field(1), field(3));
    if !(BLOSC_HEADER_BYTES..=encoded.len().min(i32::MAX as usize)).contains(&encoded_len) {
        return Err(invalid(format!("its header claims {encoded_len} bytes of {}", encoded.len())));
    }
    if decoded_len != out.len() || decoded_len > MAX_BLOSC_BYTES {
        return Err(invalid(format!("it decodes to {decoded_len} bytes, not {}", out.len())));
    }
    let (from, to) = (encoded.as_ptr().cast(), out.as_mut_ptr().cast());
    // SAFETY: Blosc reads no further than the length in the header, which was checked above, and
    // writes no further than the length given. With one thread it shares no state.
    let len = unsafe { blosc_decompress_ctx(from, to, out.len(), 1) };
    len.try_into().map_err(|_| invalid("a block does not decode"))
}

fn blosc_compress(chunk: &[u8], element_size: usize, room: &mut [u8]) -> io::Result<usize> {
    let room = &mut room[..chunk.len() + BLOSC_HEADER_BYTES];
    let (from, to) = (chunk.as_ptr().cast(), room.as_mut_ptr().cast());
    let (shuffle, name, len) = (blosc_src::BLOSC_SHUFFLE as i32, c"lz4".as_ptr(), chunk.len());
    // SAFETY: each pointer comes with the length of its slice, and the name ends in NUL.
    let len = unsafe {
        blosc_compress_ctx(
            BLOSC_LEVEL,
            shuffle,
            element_size,
            len,
            from,
            to,
            room.len(),
            name,
            0,
            1,
        )
    };
    if len > 0 { Ok(len as usize) } else { Err(io::Error::other("blosc failed to compress")) }
}
