//! Reads a one-dimensional array of text whole, as for a coordinate.

use std::io;

use base64::Engine;
use serde_json::Value as Json;

use super::chain::check_length;
use super::chunks::Chunks;
use super::metadata::{Metadata, name_of};
use super::steps::Steps;
use super::store::Store;
use crate::io::encoding::Encoding;
use crate::io::input::{invalid, malformed, read_error};
use crate::types::Result;

/// The most memory that one chunk may take, and that the whole list may.
const MAX_TEXT_BYTES: usize = 64 << 20;

/// How the strings lie in a decoded chunk.
#[derive(Clone, Copy)]
enum Form {
    /// UTF-32, padded with zeros to so many bytes.
    Wide { size: usize, big_endian: bool },
    /// UTF-8, padded likewise.
    Narrow { size: usize },
    /// A count, and then each string after its length.
    Prefixed,
}

/// `None` if the array is not a list of text.
pub(super) fn read(
    name: &str,
    store: Store,
    metadata: &Metadata,
    strict: bool,
) -> Result<Option<Vec<String>>> {
    let (Some(form), &[len]) = (Form::of(metadata), &metadata.shape[..]) else { return Ok(None) };
    let refuse = |cause: String| malformed(name, cause);
    let too_large = || refuse("the text is past the limit of 64 MiB".into());
    let chunks = Chunks::new(store, metadata, strict).map_err(refuse)?;
    let (form, steps) = form.with_codecs(&chunks.codecs).map_err(refuse)?;
    let count = chunks.chunk[0];
    let chunk_bytes = form.size().map_or(MAX_TEXT_BYTES, |size| size.saturating_mul(count));
    let mut held = len.saturating_mul(size_of::<String>());
    if held.max(chunk_bytes) > MAX_TEXT_BYTES {
        return Err(too_large());
    }
    // Zeroed pages cost nothing until they are written.
    let (mut scratch, mut out) = (vec![0; steps.memory(chunk_bytes).0], vec![0; chunk_bytes]);
    let (fill, mut strings) = (form.fill(metadata.fill_value()), Vec::with_capacity(len));
    for start in (0..len).step_by(count) {
        let (key, wanted) = (chunks.key(&[start]), count.min(len - start));
        let mut load = || {
            let room = &mut scratch[..steps.room(chunk_bytes)];
            let Some(stored) = chunks.fetch(&key, &[start], room)? else { return Ok(None) };
            let decoded = steps.decode(&mut scratch, stored, &mut out)?;
            form.split(&out[..decoded], count, wanted).map(Some)
        };
        let loaded = load().map_err(|error| read_error(format!("{name}, chunk {key}"), error))?;
        held += loaded.as_ref().map_or(wanted * fill.len(), |s| s.iter().map(String::len).sum());
        if held > MAX_TEXT_BYTES {
            return Err(too_large());
        }
        strings.extend(loaded.unwrap_or_else(|| vec![fill.clone(); wanted]));
    }
    Ok(Some(strings))
}

impl Form {
    fn of(metadata: &Metadata) -> Option<Self> {
        let dtype = metadata.declared_dtype();
        let declared = || usize::try_from(dtype["configuration"]["length_bytes"].as_u64()?).ok();
        let wide = |size| Self::Wide { size, big_endian: false };
        let form = match name_of(dtype) {
            "string" => Self::Prefixed,
            "fixed_length_utf32" => wide(declared()?),
            "null_terminated_bytes" => Self::Narrow { size: declared()? },
            "|O" if metadata.codecs().iter().any(is_prefixed) => Self::Prefixed,
            typestr => match typestr.get(1..)?.split_at_checked(1)? {
                ("U", len) => wide(len.parse::<usize>().ok()?.saturating_mul(4)),
                ("S", len) => Self::Narrow { size: len.parse().ok()? },
                _ => return None,
            },
        };
        (form.size() != Some(0)).then_some(form)
    }

    fn size(self) -> Option<usize> {
        match self {
            Self::Wide { size, .. } | Self::Narrow { size } => Some(size),
            Self::Prefixed => None,
        }
    }

    /// Takes the byte order from `codecs`, and gives the steps that follow. The error is a cause.
    fn with_codecs(mut self, codecs: &[Json]) -> Result<(Self, Steps), String> {
        let mut rest = codecs;
        // One axis has only one order.
        while let [codec, after @ ..] = rest
            && (["transpose", "bytes"].contains(&name_of(codec))
                || self.size().is_none() && is_prefixed(codec))
        {
            if let Self::Wide { big_endian, .. } = &mut self {
                *big_endian |= codec["configuration"]["endian"] == "big";
            }
            rest = after;
        }
        let mut steps = Steps::default();
        steps.extend(rest, Encoding::named("uint8")?)?;
        Ok((self, steps))
    }

    fn fill(self, value: &Json) -> String {
        let text = value.as_str().unwrap_or("");
        match self {
            Self::Narrow { .. } => {
                narrow(&base64::prelude::BASE64_STANDARD.decode(text).unwrap_or_default())
            }
            _ => text.into(),
        }
    }

    /// The first `wanted` strings of a chunk of `count`.
    fn split(self, mut bytes: &[u8], count: usize, wanted: usize) -> io::Result<Vec<String>> {
        let Some(size) = self.size() else {
            if take_length(&mut bytes)? != count {
                return Err(invalid(format!("it does not hold {count} strings")));
            }
            let next = |_| {
                let len = take_length(&mut bytes)?;
                let text = bytes.split_off(..len).ok_or(io::ErrorKind::UnexpectedEof)?;
                Ok(str::from_utf8(text).map_err(invalid)?.into())
            };
            return (0..wanted).map(next).collect();
        };
        check_length(bytes.len() as u64, count * size)?;
        let decode = |element| match self {
            Self::Wide { big_endian, .. } => wide(element, big_endian),
            _ => Ok(narrow(element)),
        };
        bytes.chunks(size).take(wanted).map(decode).collect()
    }
}

fn is_prefixed(codec: &Json) -> bool {
    name_of(codec) == "vlen-utf8"
}

fn take_length(bytes: &mut &[u8]) -> io::Result<usize> {
    let (len, rest) = bytes.split_first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    *bytes = rest;
    Ok(u32::from_le_bytes(*len) as usize)
}

fn wide(element: &[u8], big_endian: bool) -> io::Result<String> {
    let code = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let text: Option<String> =
        element.as_chunks().0.iter().map(|&bytes| char::from_u32(code(bytes))).collect();
    Ok(text.ok_or_else(|| invalid("the text is not UTF-32"))?.trim_end_matches('\0').into())
}

/// NumPy's bytes have no encoding. What is not UTF-8 is read as Latin-1, which loses nothing.
fn narrow(element: &[u8]) -> String {
    let bytes = &element[..element.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    str::from_utf8(bytes)
        .map_or_else(|_| bytes.iter().map(|&b| char::from(b)).collect(), Into::into)
}
