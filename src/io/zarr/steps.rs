//! Undoes a list of codecs from bytes to bytes, between the caller's buffers.
//!
//! A checksum is verified where the bytes lie. Every other step writes to the other half of the
//! scratch, except the last, which writes to the output.

use std::io::{self, Read};

use serde_json::Value as Json;

use super::checksum::{CHECKSUM_BYTES, Checksum};
use super::compressor::{Compressor, encoded_bound};
use super::filter::Filter;
use super::metadata::name_of;
use crate::io::encoding::Encoding;
use crate::io::input::invalid;

/// The state of bzip2's decoder for its largest blocks.
const BZIP2_STATE_BYTES: usize = 4 << 20;
/// Far above any real chain, and low enough that no bound on a size overflows.
const MAX_STEPS: usize = 8;

/// In order of encoding.
#[derive(Default)]
pub(super) struct Steps(Vec<Step>);

#[derive(Clone, Copy)]
enum Step {
    Verify(Checksum),
    Rewrite(Rewrite),
}

#[derive(Clone, Copy)]
enum Rewrite {
    Compressor(Compressor),
    Bzip2,
    Lz4,
    Shuffle { element_size: usize },
    Filter(Filter),
}

/// A codec's name, less the prefix that v3 gives to those of v2.
pub(super) fn short_name(codec: &Json) -> &str {
    name_of(codec).trim_start_matches("numcodecs.")
}

impl Steps {
    /// Adds codecs that work on the bytes of an array of `element`. The error is a cause.
    pub(super) fn extend(&mut self, codecs: &[Json], element: Encoding) -> Result<(), String> {
        for codec in codecs {
            let (name, configuration) = (short_name(codec), &codec["configuration"]);
            if let Some(filter) = Filter::parse(name, configuration, element) {
                self.push_filter(filter?)?;
                continue;
            }
            self.push(match (name, Compressor::parse(codec)) {
                (_, Some(compressor)) => Step::Rewrite(Rewrite::Compressor(compressor)),
                ("bz2", _) => Step::Rewrite(Rewrite::Bzip2),
                ("lz4", _) => Step::Rewrite(Rewrite::Lz4),
                ("shuffle", _) => {
                    // The default is that of numcodecs.
                    let element_size = configuration["elementsize"].as_u64().unwrap_or(4) as usize;
                    Step::Rewrite(Rewrite::Shuffle { element_size: element_size.max(1) })
                }
                _ => Step::Verify(
                    Checksum::parse(name, configuration)
                        .ok_or_else(|| format!("codec {} is not supported", name_of(codec)))?,
                ),
            })?;
        }
        Ok(())
    }

    pub(super) fn push_filter(&mut self, filter: Filter) -> Result<(), String> {
        if filter.is_identity() {
            Ok(())
        } else {
            self.push(Step::Rewrite(Rewrite::Filter(filter)))
        }
    }

    fn push(&mut self, step: Step) -> Result<(), String> {
        self.0.push(step);
        if self.0.len() <= MAX_STEPS { Ok(()) } else { Err("there are too many codecs".into()) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn rewrites(&self) -> impl Iterator<Item = Rewrite> {
        self.0.iter().filter_map(|step| match *step {
            Step::Verify(_) => None,
            Step::Rewrite(rewrite) => Some(rewrite),
        })
    }

    /// Room for `len` bytes at any stage of their encoding.
    pub(super) fn room(&self, len: usize) -> usize {
        let (mut len, mut most) = (len, encoded_bound(len));
        for step in &self.0 {
            len = match step {
                Step::Verify(_) => len + CHECKSUM_BYTES,
                Step::Rewrite(Rewrite::Shuffle { .. }) => len,
                Step::Rewrite(Rewrite::Filter(filter)) => {
                    len.div_ceil(filter.decoded.size()) * filter.stored.size()
                }
                Step::Rewrite(_) => encoded_bound(len),
            };
            most = most.max(len);
        }
        most
    }

    /// The scratch and the heap that decoding to `len` bytes needs.
    pub(super) fn memory(&self, len: usize) -> (usize, usize) {
        let room = self.room(len);
        let heaps = self.rewrites().map(|rewrite| match rewrite {
            Rewrite::Compressor(compressor) => compressor.heap_bytes(room),
            Rewrite::Bzip2 => BZIP2_STATE_BYTES,
            _ => 0,
        });
        let writes_once = self.0.iter().skip(1).all(|step| matches!(step, Step::Verify(_)));
        (if writes_once { room } else { 2 * room }, heaps.max().unwrap_or(0))
    }

    /// Decodes the first `len` bytes of `scratch` into the front of `out`, and gives the length
    /// there. `scratch` has the size that [`memory`](Self::memory) gives for all of `out`.
    pub(super) fn decode(
        &self,
        scratch: &mut [u8],
        len: usize,
        out: &mut [u8],
    ) -> io::Result<usize> {
        let (mut from, mut to) = scratch.split_at_mut(self.room(out.len()));
        let mut held = 0..len;
        for (index, step) in self.0.iter().enumerate().rev() {
            let encoded = &from[held.clone()];
            match step {
                Step::Verify(checksum) => {
                    let body = checksum.verify(encoded)?;
                    held = held.start + body.start..held.start + body.end;
                }
                Step::Rewrite(rewrite) if index == 0 => return rewrite.decode(encoded, out),
                Step::Rewrite(rewrite) => {
                    held = 0..rewrite.decode(encoded, to)?;
                    std::mem::swap(&mut from, &mut to);
                }
            }
        }
        front(out, held.len())?.copy_from_slice(&from[held.clone()]);
        Ok(held.len())
    }
}

impl Rewrite {
    fn decode(self, encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
        let corrupt = |name, error| invalid(format!("corrupt {name} data: {error}"));
        match self {
            Self::Compressor(compressor) => compressor.decompress(encoded, out),
            Self::Bzip2 => bzip2(encoded, out).map_err(|error| corrupt("bz2", error)),
            Self::Lz4 => lz4(encoded, out).map_err(|error| corrupt("lz4", error)),
            Self::Shuffle { element_size } => unshuffle(encoded, element_size, out),
            Self::Filter(filter) => filter.decode(encoded, out),
        }
    }
}

fn front(out: &mut [u8], len: usize) -> io::Result<&mut [u8]> {
    let room = out.len();
    out.get_mut(..len).ok_or_else(|| invalid(format!("too long: {len} bytes, where {room} fit")))
}

fn bzip2(encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
    let (mut decoder, mut len) = (bzip2::bufread::MultiBzDecoder::new(encoded), 0);
    while len < out.len() {
        match decoder.read(&mut out[len..])? {
            0 => return Ok(len),
            more => len += more,
        }
    }
    // Reading on to the end verifies the stream's checksum.
    if decoder.read(&mut [0])? == 0 { Ok(len) } else { Err(invalid("it is too long")) }
}

/// numcodecs puts the decoded length before one block.
fn lz4(encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
    let (len, block) = encoded.split_first_chunk().ok_or_else(|| invalid("no header"))?;
    let out = front(out, u32::from_le_bytes(*len) as usize)?;
    let len = lz4_flex::block::decompress_into(block, out).map_err(invalid)?;
    if len == out.len() { Ok(len) } else { Err(invalid("it is too short")) }
}

fn unshuffle(encoded: &[u8], element_size: usize, out: &mut [u8]) -> io::Result<usize> {
    if encoded.is_empty() || !encoded.len().is_multiple_of(element_size) {
        return Err(invalid(format!("shuffle cannot have given {} bytes", encoded.len())));
    }
    let out = front(out, encoded.len())?;
    for (byte, plane) in encoded.chunks_exact(encoded.len() / element_size).enumerate() {
        for (element, &value) in out.chunks_exact_mut(element_size).zip(plane) {
            element[byte] = value;
        }
    }
    Ok(out.len())
}
