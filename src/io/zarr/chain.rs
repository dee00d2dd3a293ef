//! Decodes one chunk: directly if its codecs are known here, and otherwise through zarrs.

use std::io;
use std::num::NonZeroU64;

use serde_json::Value as Json;
use zarrs::array::{ArrayToBytesCodecTraits, CodecChain, CodecOptions, DataType, FillValue};

use super::compressor::encoded_bound;
use super::filter::Filter;
use super::metadata::{dims, name_of};
use super::steps::{Steps, short_name};
use crate::io::encoding::Encoding;
use crate::io::input::invalid;
use crate::types::{Dims, Strides, row_major_strides, volume};

/// The state of bzip2's decoder, the largest of those that zarrs runs.
const GENERAL_STATE_BYTES: usize = 4 << 20;
/// zarrs allocates at every codec. A codec's input and output live at once, an output that grows
/// by doubling may take twice its size, and a shard is assembled in one more copy.
pub(super) const GENERAL_COPIES: usize = 4;

/// A chain of the form `transpose* filter* bytes step*`.
pub(super) struct Direct {
    /// The axes, from the slowest in storage to the fastest.
    order: Dims,
    /// The elements as the steps leave them.
    encoding: Encoding,
    steps: Steps,
}

/// Any chain that zarrs knows, such as shards inside shards.
pub(super) struct General {
    codecs: CodecChain,
    data_type: DataType,
    fill: FillValue,
    encoding: Encoding,
}

pub(super) enum Chain {
    Direct(Direct),
    General(General),
}

impl Direct {
    fn parse(mut codecs: &[Json], rank: usize, element: Encoding) -> Result<Self, String> {
        let mut order: Dims = (0..rank).collect();
        while let [transpose, rest @ ..] = codecs
            && name_of(transpose) == "transpose"
        {
            let axes = dims(&transpose["configuration"]["order"])
                .filter(|axes| axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)))
                .ok_or("the order of a transpose is malformed")?;
            (order, codecs) = (axes.iter().map(|&axis| order[axis]).collect(), rest);
        }
        let filters = codecs.iter().take_while(|codec| name_of(codec) != "bytes").count();
        let (filters, codecs) = codecs.split_at(filters);
        let big = match codecs.first().map(|bytes| &bytes["configuration"]["endian"]) {
            Some(endian) if endian == "big" => true,
            Some(endian) if !endian.is_null() && endian != "little" => {
                return Err(format!("the byte order {endian} is unknown"));
            }
            _ => false,
        };
        // Filters before `bytes` see numbers, so the byte order that it names holds for all.
        let (encoding, mut steps) = (element.big_endian(big), Steps::default());
        let mut stored = encoding;
        for codec in filters {
            let unsupported = || format!("codec {} is not supported here", name_of(codec));
            let mut filter = Filter::parse(short_name(codec), &codec["configuration"], stored)
                .ok_or_else(unsupported)??;
            filter.decoded = filter.decoded.big_endian(big);
            filter.stored = filter.stored.big_endian(big);
            if filter.decoded != stored {
                return Err(format!("codec {} is for another dtype", name_of(codec)));
            }
            stored = filter.stored;
            steps.push_filter(filter)?;
        }
        steps.extend(codecs.get(1..).ok_or("no codec turns the array into bytes")?, stored)?;
        Ok(Self { order, encoding, steps })
    }

    fn strides(&self, chunk: &[usize]) -> Strides {
        let stored: Dims = self.order.iter().map(|&axis| chunk[axis]).collect();
        let mut strides = Strides::from_elem(0, chunk.len());
        for (&axis, stride) in self.order.iter().zip(row_major_strides(&stored)) {
            strides[axis] = stride;
        }
        strides
    }
}

impl General {
    fn decode(&self, encoded: &[u8], chunk: &[usize], out: &mut [u8]) -> io::Result<()> {
        let options = serial_options();
        let decoded = (self.codecs)
            .decode(encoded.into(), &non_zero(chunk), &self.data_type, &self.fill, &options)
            .and_then(|decoded| Ok(decoded.into_fixed()?))
            .map_err(invalid)?;
        check_length(decoded.len() as u64, out.len()).map(|()| out.copy_from_slice(&decoded))
    }
}

impl Chain {
    /// `element` and `data_type` are the same type. The error is a cause for a message.
    pub(super) fn new(
        codecs: &[Json],
        rank: usize,
        element: Encoding,
        (data_type, fill): (&DataType, &FillValue),
    ) -> Result<Self, String> {
        Direct::parse(codecs, rank, element).map(Self::Direct).or_else(|cause| {
            let parsed: Vec<_> =
                serde_json::from_str(&Json::from(codecs).to_string()).map_err(|_| &cause)?;
            let codecs = CodecChain::from_metadata(&parsed).map_err(|_| &cause)?;
            let (data_type, fill) = (data_type.clone(), fill.clone());
            Ok(Self::General(General { codecs, data_type, fill, encoding: element }))
        })
    }

    /// If any box of a chunk can be read alone, whether the chunk is in column-major order.
    pub(super) fn ranges(&self) -> Option<bool> {
        match self {
            Self::Direct(Direct { order, steps, .. }) if steps.is_empty() => {
                match order.is_sorted() {
                    true => Some(false),
                    false => order.iter().rev().is_sorted().then_some(true),
                }
            }
            _ => None,
        }
    }

    /// The elements, in the byte order that the codecs leave them in.
    pub(super) fn encoding(&self) -> Encoding {
        match self {
            Self::Direct(Direct { encoding, .. }) | Self::General(General { encoding, .. }) => {
                *encoding
            }
        }
    }

    /// Room for any encoding of a chunk of `len` bytes.
    pub(super) fn room(&self, chunk: &[usize], len: usize) -> usize {
        match self {
            Self::Direct(direct) => direct.steps.room(len),
            Self::General(General { codecs, data_type, fill, .. }) => {
                let encoded = codecs.encoded_representation(&non_zero(chunk), data_type, fill);
                let declared = encoded.ok().and_then(|bytes| bytes.size()).unwrap_or(0);
                encoded_bound(len).max(declared.min(1 << 40) as usize)
            }
        }
    }

    /// The scratch and the heap that decoding a chunk of `len` bytes needs.
    pub(super) fn memory(&self, chunk: &[usize], len: usize) -> (usize, usize) {
        match self {
            Self::Direct(direct) => direct.steps.memory(len),
            Self::General(_) => (self.room(chunk, len), GENERAL_COPIES * len + GENERAL_STATE_BYTES),
        }
    }

    /// Decodes the chunk in the first `len` bytes of `scratch`, and gives how it lies in `out`.
    pub(super) fn decode(
        &self,
        scratch: &mut [u8],
        len: usize,
        chunk: &[usize],
        out: &mut [u8],
    ) -> io::Result<Strides> {
        let stored = &mut out[..volume(chunk) * self.encoding().size()];
        let strides = match self {
            Self::Direct(direct) => {
                check_length(direct.steps.decode(scratch, len, stored)? as u64, stored.len())?;
                direct.strides(chunk)
            }
            Self::General(general) => {
                general.decode(&scratch[..len], chunk, stored)?;
                row_major_strides(chunk)
            }
        };
        self.encoding().decode(out, volume(chunk));
        Ok(strides)
    }
}

/// Fails unless a decoded chunk has the length that its shape asks for.
pub(super) fn check_length(found: u64, needed: usize) -> io::Result<()> {
    let fault = if found < needed as u64 { "truncated" } else { "too long" };
    if found == needed as u64 {
        return Ok(());
    }
    Err(invalid(format!("{fault}: {found} bytes, where a chunk has {needed}")))
}

/// Keeps zarrs on the calling thread.
pub(super) fn serial_options() -> CodecOptions {
    CodecOptions::default().with_concurrent_target(1).with_chunk_concurrent_minimum(1)
}

/// A chunk's shape as zarrs takes it.
pub(super) fn non_zero(chunk: &[usize]) -> Vec<NonZeroU64> {
    chunk.iter().filter_map(|&len| NonZeroU64::new(len as u64)).collect()
}
