//! Compresses pages and puts their headers before them.

use std::io::{self, Write};

use super::thrift::{write_struct, write_varint};
use crate::io::rows::write::{Compression, GZIP_LEVEL, ZSTD_LEVEL};
use crate::types::{Error, ErrorKind, Result};

/// Parquet's numbers for encodings.
pub(super) const PLAIN: usize = 0;
pub(super) const RLE: usize = 3;
pub(super) const RLE_DICTIONARY: usize = 8;

/// The largest page: its sizes are signed 32-bit numbers, and compression may add a sixth.
const MAX_PAGE_BYTES: usize = 1536 << 20;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plain,
    Coded,
    Dictionary,
}

impl Kind {
    pub(super) const ALL: [Self; 3] = [Self::Plain, Self::Coded, Self::Dictionary];

    /// Parquet's numbers for the type of the page and for its encoding.
    pub(super) fn numbers(self) -> (usize, usize) {
        match self {
            Self::Plain => (0, PLAIN),
            Self::Coded => (0, RLE_DICTIONARY),
            Self::Dictionary => (2, PLAIN),
        }
    }
}

/// Serves all the columns of an encoder.
pub(super) struct Compressor {
    compression: Compression,
    snappy: snap::raw::Encoder,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    /// Where a page is put together.
    pub(super) body: Vec<u8>,
    /// It keeps its length, so that it is zeroed only once.
    compressed: Vec<u8>,
}

impl Compressor {
    pub(super) fn new(compression: Compression) -> Self {
        let snappy = snap::raw::Encoder::new();
        Self { compression, snappy, zstd: None, body: Vec::new(), compressed: Vec::new() }
    }

    pub(super) fn capacity_bytes(&self) -> usize {
        self.body.capacity() + self.compressed.capacity()
    }

    /// Appends the body as a page of `values` values, and gives what that would take uncompressed.
    pub(super) fn write_page(
        &mut self,
        kind: Kind,
        values: usize,
        out: &mut Vec<u8>,
    ) -> Result<usize> {
        let (len, start) = (self.body.len(), out.len());
        if len > MAX_PAGE_BYTES {
            return Err(Error::new(ErrorKind::Value, "a value is too long for a Parquet page"));
        }
        let stored = self.compress().map_err(|error| Error::io("compressing a page", error))?;
        let (page_type, encoding) = kind.numbers();
        write_struct(out, |header| {
            header.i32(1, page_type);
            header.i32(2, len);
            header.i32(3, stored.len());
            let is_dictionary = matches!(kind, Kind::Dictionary);
            header.nested(if is_dictionary { 7 } else { 5 }, |details| {
                details.i32(1, values);
                details.i32(2, encoding);
                if !is_dictionary {
                    details.i32(3, RLE);
                    details.i32(4, RLE);
                }
            });
        });
        let header_len = out.len() - start;
        out.extend_from_slice(stored);
        self.body.clear();
        Ok(header_len + len)
    }

    fn compress(&mut self) -> io::Result<&[u8]> {
        let Self { body, compressed, .. } = self;
        // Snappy's bound is the largest of the four, but for the frames of the others.
        let bound = snap::raw::max_compress_len(body.len()) + 128;
        if compressed.len() < bound && self.compression != Compression::None {
            compressed.resize(bound, 0);
        }
        let len = match self.compression {
            Compression::None => return Ok(body),
            Compression::Snappy => self.snappy.compress(body, compressed)?,
            Compression::Lz4 => {
                lz4_flex::block::compress_into(body, compressed).map_err(io::Error::other)?
            }
            Compression::Zstd => match &mut self.zstd {
                Some(zstd) => zstd,
                none => none.insert(zstd::bulk::Compressor::new(ZSTD_LEVEL)?),
            }
            .compress_to_buffer(body, &mut compressed[..])?,
            Compression::Gzip => {
                let (out, level) = (&mut compressed[..], flate2::Compression::new(GZIP_LEVEL));
                let mut encoder = flate2::write::GzEncoder::new(io::Cursor::new(out), level);
                encoder.write_all(body)?;
                encoder.finish()?.position() as usize
            }
        };
        Ok(&compressed[..len])
    }
}

/// The definition levels of `rows` rows, after their length: `validity`, or without it all ones.
pub(super) fn write_levels(validity: Option<&[u8]>, rows: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; 4]);
    match validity {
        Some(bits) => {
            write_varint(out, (bits.len() as u64) << 1 | 1);
            out.extend_from_slice(bits);
        }
        None => {
            write_varint(out, (rows as u64) << 1);
            out.push(1);
        }
    }
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
}

/// Codes below `count` after their width, as one repeated value or else packed in groups of eight.
pub(super) fn write_codes(codes: &[u16], count: usize, out: &mut Vec<u8>) {
    let width = (count.max(2) - 1).ilog2() as usize + 1;
    out.push(width as u8);
    let Some(first) = codes.first() else { return };
    if codes.iter().all(|code| code == first) {
        write_varint(out, (codes.len() as u64) << 1);
        return out.extend(&first.to_le_bytes()[..width.div_ceil(8)]);
    }
    write_varint(out, (codes.len().div_ceil(8) as u64) << 1 | 1);
    let (groups, rest) = codes.as_chunks::<8>();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    for group in groups.iter().chain((!rest.is_empty()).then_some(&last)) {
        let pack =
            |four: &[u16]| four.iter().rfold(0, |bits, &code| bits << width | u64::from(code));
        let bits = u128::from(pack(&group[..4])) | u128::from(pack(&group[4..])) << (4 * width);
        out.extend_from_slice(&bits.to_le_bytes());
        out.truncate(out.len() - 16 + width);
    }
}
