//! Encodes one chunk: into the caller's buffer if its codecs are the common ones, and otherwise
//! through zarrs.

use std::borrow::Cow;
use std::ffi::CStr;
use std::io::{self, Write};

use blosc_src::{BLOSC_BITSHUFFLE, BLOSC_NOSHUFFLE, BLOSC_SHUFFLE, blosc_compress_ctx};
use flate2::write::GzEncoder;
use serde_json::Value as Json;
use zarrs::array::{Array, ArrayBytes, ArrayToBytesCodecTraits};

use crate::io::zarr::chain::{GENERAL_COPIES, non_zero, serial_options};
use crate::io::zarr::compressor::{BLOSC_BLOCK_BYTES, BLOSC_HEADER_BYTES};
use crate::io::zarr::metadata::name_of;

/// Above the state of deflate, or of zstd at a low level.
const STATE_BYTES: usize = 3 << 19;
/// The highest level of zstd whose state is within [`STATE_BYTES`].
const MAX_SMALL_ZSTD_LEVEL: i32 = 3;
/// The state of bzip2's encoder, the largest of those that zarrs runs.
const GENERAL_STATE_BYTES: usize = 8 << 20;

/// A chain of the form `bytes [compressor] [crc32c]`, in native byte order.
pub(super) struct Direct {
    compressor: Option<Compressor>,
    checksum: bool,
}

#[derive(Clone, Copy)]
enum Compressor {
    Blosc { name: &'static CStr, level: i32, shuffle: u32, element_size: usize },
    Zstd { level: i32 },
    Gzip { level: u32 },
}

impl Direct {
    pub(super) fn parse(codecs: &[Json], element_size: usize) -> Option<Self> {
        let (bytes, rest) = codecs.split_first().filter(|(it, _)| name_of(it) == "bytes")?;
        let is_native = (bytes["configuration"]["endian"] == "big") == cfg!(target_endian = "big");
        let checksum = rest.last().is_some_and(|codec| name_of(codec) == "crc32c");
        let compressor = match &rest[..rest.len() - usize::from(checksum)] {
            [] => None,
            [codec] => Some(Compressor::parse(codec, element_size)?),
            _ => return None,
        };
        (is_native || element_size == 1).then_some(Self { compressor, checksum })
    }

    /// Whether a chunk is stored as it is.
    pub(super) fn is_plain(&self) -> bool {
        self.compressor.is_none() && !self.checksum
    }

    /// What encoding a chunk of `len` bytes allocates.
    pub(super) fn heap_bytes(&self, len: usize) -> usize {
        match self.compressor {
            None => 0,
            Some(Compressor::Zstd { level }) if level > MAX_SMALL_ZSTD_LEVEL => {
                // Its tables take up to 16 bytes for each of the window's, and 1 GiB at most.
                STATE_BYTES + (16 * len).min(1 << 30)
            }
            // Two blocks, and a little for the compressor.
            Some(Compressor::Blosc { .. }) => {
                2 * len.min(BLOSC_BLOCK_BYTES) + BLOSC_BLOCK_BYTES / 4
            }
            Some(_) => STATE_BYTES,
        }
    }

    /// Encodes into the front of `room`, which has the chunk's encoded bound, and gives the length.
    pub(super) fn encode(&self, chunk: &[u8], room: &mut [u8]) -> io::Result<usize> {
        let len = match self.compressor {
            Some(compressor) => compressor.compress(chunk, room)?,
            None => (&mut *room).write(chunk)?,
        };
        if !self.checksum {
            return Ok(len);
        }
        let checksum = crc32c::crc32c(&room[..len]).to_le_bytes();
        (&mut room[len..]).write_all(&checksum).map(|()| len + checksum.len())
    }
}

impl Compressor {
    fn parse(codec: &Json, element_size: usize) -> Option<Self> {
        let configuration = &codec["configuration"];
        let level = |name: &str| i32::try_from(configuration[name].as_i64()?).ok();
        match name_of(codec) {
            "blosc" => {
                let mut names = [c"lz4", c"blosclz"].into_iter();
                let name = names.find(|it| it.to_str().ok() == configuration["cname"].as_str())?;
                let asked = &configuration["shuffle"];
                let modes = [("noshuffle", BLOSC_NOSHUFFLE), ("bitshuffle", BLOSC_BITSHUFFLE)];
                let mode = modes.into_iter().find(|&(word, code)| *asked == word || *asked == code);
                let shuffle = mode.map_or(BLOSC_SHUFFLE, |(_, code)| code);
                let level = level("clevel").filter(|level| (0..=9).contains(level))?;
                Some(Self::Blosc { name, level, shuffle, element_size })
            }
            "zstd" if configuration["checksum"] != true => {
                Some(Self::Zstd { level: level("level")? })
            }
            "gzip" => Some(Self::Gzip { level: level("level")?.clamp(0, 9) as u32 }),
            _ => None,
        }
    }

    fn compress(self, chunk: &[u8], room: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Blosc { name, level, shuffle, element_size: size } => {
                let (len, space) = (chunk.len(), room.len().min(chunk.len() + BLOSC_HEADER_BYTES));
                let (from, to) = (chunk.as_ptr().cast(), room.as_mut_ptr().cast());
                let (shuffle, name) = (shuffle as i32, name.as_ptr());
                // SAFETY: each pointer comes with a length within its slice, and the name ends in
                // NUL. With one thread Blosc shares no state.
                let len = unsafe {
                    blosc_compress_ctx(level, shuffle, size, len, from, to, space, name, 0, 1)
                };
                if len > 0 { Ok(len as usize) } else { Err(io::Error::other("blosc failed")) }
            }
            Self::Zstd { level } => zstd::bulk::compress_to_buffer(chunk, room, level),
            Self::Gzip { level } => {
                let mut encoder = GzEncoder::new(&mut *room, flate2::Compression::new(level));
                encoder.write_all(chunk)?;
                let unused = encoder.finish()?.len();
                Ok(room.len() - unused)
            }
        }
    }
}

/// What [`encode_general`] allocates for a chunk of `len` bytes.
pub(super) fn general_heap_bytes(len: usize) -> usize {
    GENERAL_COPIES * len + GENERAL_STATE_BYTES
}

/// Encodes all that one key of `array` holds.
pub(super) fn encode_general<'a>(
    array: &Array<()>,
    shape: &[usize],
    chunk: &'a [u8],
) -> io::Result<Cow<'a, [u8]>> {
    let (shape, options) = (non_zero(shape), serial_options());
    (array.codecs())
        .encode(
            ArrayBytes::new_flen(chunk),
            &shape,
            array.data_type(),
            array.fill_value(),
            &options,
        )
        .map_err(io::Error::other)
}
