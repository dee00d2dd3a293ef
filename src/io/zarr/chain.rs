//! Decodes one chunk: directly if its codecs are the common ones, and otherwise through zarrs.

use std::io;
use std::num::NonZeroU64;
use std::sync::Arc;

use serde_json::Value as Json;
use zarrs::array::{ArrayToBytesCodecTraits, CodecChain, CodecOptions, DataType, FillValue};

use super::compressor::{Compressor, encoded_bound};
use super::metadata::{dims, name_of};
use crate::io::encoding::Encoding;
use crate::io::input::invalid;
use crate::types::{Dims, Strides, row_major_strides, volume};

/// The state of bzip2's decoder, the largest of those that zarrs runs.
const GENERAL_STATE_BYTES: usize = 4 << 20;
/// zarrs allocates at every codec. A codec's input and output live at once, an output that grows
/// by doubling may take twice its size, and a shard is assembled in one more copy.
const GENERAL_COPIES: usize = 4;

/// A chain of the form `[transpose] bytes [compressor] [crc32c]`.
pub(super) struct Direct {
    /// The axes, from the slowest in storage to the fastest.
    order: Dims,
    pub(super) big_endian: bool,
    compressor: Option<Compressor>,
    pub(super) checksum: bool,
}

/// Any chain that zarrs knows.
pub(super) struct General {
    pub(super) codecs: Arc<CodecChain>,
    pub(super) data_type: DataType,
    pub(super) fill: FillValue,
}

pub(super) enum Chain {
    Direct(Direct),
    General(General),
}

impl Direct {
    pub(super) fn parse(codecs: &[Json], rank: usize) -> Option<Self> {
        let mut codecs = codecs.iter().peekable();
        let order = match codecs.next_if(|codec| name_of(codec) == "transpose") {
            Some(transpose) => dims(&transpose["configuration"]["order"])?,
            None => (0..rank).collect(),
        };
        let bytes = codecs.next_if(|codec| name_of(codec) == "bytes")?;
        let big_endian = bytes["configuration"]["endian"] == "big";
        let compressor = codecs.peek().and_then(|codec| Compressor::parse(codec));
        codecs.next_if(|_| compressor.is_some());
        let checksum = codecs.next_if(|codec| name_of(codec) == "crc32c").is_some();
        let permutes = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
        (permutes && codecs.next().is_none()).then_some(Self {
            order,
            big_endian,
            compressor,
            checksum,
        })
    }

    /// Whether the stored bytes start with the elements in row-major order.
    pub(super) fn is_row_major_array(&self) -> bool {
        self.compressor.is_none() && self.order.is_sorted()
    }

    fn strides(&self, chunk: &[usize]) -> Strides {
        let stored: Dims = self.order.iter().map(|&axis| chunk[axis]).collect();
        let mut strides = Strides::from_elem(0, chunk.len());
        for (&axis, stride) in self.order.iter().zip(row_major_strides(&stored)) {
            strides[axis] = stride;
        }
        strides
    }

    fn decode(&self, mut encoded: &[u8], out: &mut [u8]) -> io::Result<()> {
        if self.checksum {
            let (body, stored) = encoded.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
            if crc32c::crc32c(body) != u32::from_le_bytes(*stored) {
                return Err(invalid("checksum mismatch"));
            }
            encoded = body;
        }
        match self.compressor {
            Some(compressor) => compressor.decompress(encoded, out),
            None => copy_exactly(encoded, out),
        }
    }
}

impl General {
    fn decode(&self, encoded: &[u8], chunk: &[usize], out: &mut [u8]) -> io::Result<()> {
        let options =
            CodecOptions::default().with_concurrent_target(1).with_chunk_concurrent_minimum(1);
        let decoded = (self.codecs)
            .decode(encoded.into(), &non_zero(chunk), &self.data_type, &self.fill, &options)
            .map_err(invalid)?;
        copy_exactly(&decoded.into_fixed().map_err(invalid)?, out)
    }
}

impl Chain {
    /// If any box of a chunk can be read alone, whether the chunk is in column-major order.
    pub(super) fn ranges(&self) -> Option<bool> {
        let Self::Direct(Direct { order, compressor: None, checksum: false, .. }) = self else {
            return None;
        };
        if order.is_sorted() { Some(false) } else { order.iter().rev().is_sorted().then_some(true) }
    }

    /// `element` in the byte order that this chain leaves it in.
    pub(super) fn encoding(&self, element: Encoding) -> Encoding {
        match self {
            Self::Direct(direct) => element.big_endian(direct.big_endian),
            Self::General(_) => element,
        }
    }

    /// The scratch and the heap that decoding a chunk of `len` bytes needs.
    pub(super) fn memory(&self, chunk: &[usize], len: usize) -> (usize, usize) {
        match self {
            Self::Direct(direct) => {
                (encoded_bound(len), direct.compressor.map_or(0, |codec| codec.heap_bytes(len)))
            }
            Self::General(General { codecs, data_type, fill }) => {
                let encoded = codecs.encoded_representation(&non_zero(chunk), data_type, fill);
                let declared = encoded.ok().and_then(|bytes| bytes.size()).unwrap_or(0);
                let scratch = encoded_bound(len).max(declared.min(1 << 40) as usize);
                (scratch, GENERAL_COPIES * len + GENERAL_STATE_BYTES)
            }
        }
    }

    /// Decodes a whole chunk into `out`, and gives how it lies there.
    pub(super) fn decode(
        &self,
        encoded: &[u8],
        chunk: &[usize],
        encoding: Encoding,
        out: &mut [u8],
    ) -> io::Result<Strides> {
        let stored = &mut out[..volume(chunk) * encoding.size()];
        let strides = match self {
            Self::Direct(direct) => direct.decode(encoded, stored).map(|()| direct.strides(chunk)),
            Self::General(general) => {
                general.decode(encoded, chunk, stored).map(|()| row_major_strides(chunk))
            }
        }?;
        encoding.decode(out, volume(chunk));
        Ok(strides)
    }
}

/// Fails unless an uncompressed chunk has the length that its shape asks for.
pub(super) fn check_length(found: u64, needed: usize) -> io::Result<()> {
    let fault = if found < needed as u64 { "truncated" } else { "too long" };
    if found == needed as u64 {
        return Ok(());
    }
    Err(invalid(format!("{fault}: {found} bytes, where a chunk has {needed}")))
}

fn copy_exactly(from: &[u8], to: &mut [u8]) -> io::Result<()> {
    check_length(from.len() as u64, to.len()).map(|()| to.copy_from_slice(from))
}

fn non_zero(chunk: &[usize]) -> Vec<NonZeroU64> {
    chunk.iter().filter_map(|&len| NonZeroU64::new(len as u64)).collect()
}
