//! The header of a `.npy` file: a magic string, a version, a length and a Python dictionary.

use std::fs::File;
use std::io;

use crate::io::input::invalid;
use crate::io::os;
use crate::types::{DType, Dims, Tuple};

pub(in crate::io) const MAGIC: &[u8] = b"\x93NUMPY";
/// Far above any header of a plain dtype; NumPy's own default limit is 10,000 bytes.
const MAX_HEADER_BYTES: usize = 1 << 20;
/// The data starts at a multiple of this many bytes, as the format asks.
const ALIGNMENT: usize = 64;

pub(super) struct Header {
    /// A type string such as `<f4`, or `structured`.
    pub(super) descr: String,
    pub(super) fortran_order: bool,
    pub(super) shape: Dims,
    pub(super) data_offset: u64,
}

impl Header {
    /// Reads the header. A malformed one gives `InvalidData`, and a short one `UnexpectedEof`.
    pub(super) fn read(file: &File) -> io::Result<Self> {
        let mut lead = [0; 12];
        os::read_at(file, &mut lead, 0)?;
        let (start, len) = match lead[MAGIC.len()..] {
            [1, _, a, b, _, _] => (10, usize::from(u16::from_le_bytes([a, b]))),
            [2 | 3, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            _ => return Err(invalid(format!(".npy version {} is not supported", lead[6]))),
        };
        if len > MAX_HEADER_BYTES {
            return Err(invalid(format!("the header claims {len} bytes, past the limit of 1 MiB")));
        }
        let mut text = vec![0; len];
        os::read_at(file, &mut text, start)?;
        Self::parse(&String::from_utf8_lossy(&text), start + len as u64)
            .ok_or_else(|| invalid("the .npy header is malformed"))
    }

    fn parse(text: &str, data_offset: u64) -> Option<Self> {
        let (mut descr, mut fortran_order, mut shape) = (None, None, None);
        for item in items(text.trim().strip_prefix('{')?.strip_suffix('}')?) {
            let (key, value) = item.split_once(':')?;
            let value = value.trim();
            match unquote(key.trim())? {
                "descr" if value.starts_with('[') => descr = Some("structured"),
                "descr" => descr = unquote(value),
                "fortran_order" => {
                    fortran_order = ["False", "True"].iter().position(|&v| v == value)
                }
                "shape" => {
                    let lengths = items(value.strip_prefix('(')?.strip_suffix(')')?);
                    // Python 2 wrote long integers as `3L`.
                    shape = lengths.map(|len| len.trim_end_matches('L').parse().ok()).collect();
                }
                _ => {}
            }
        }
        let (descr, fortran_order) = (descr?.into(), fortran_order? == 1);
        Some(Self { descr, fortran_order, shape: shape?, data_offset })
    }
}

/// The version 1 header of a row-major array in native byte order.
pub(super) fn encode(shape: &[usize], dtype: DType) -> Vec<u8> {
    let order = match dtype.size() {
        1 => '|',
        _ if cfg!(target_endian = "big") => '>',
        _ => '<',
    };
    let (kind, size, shape) = (&dtype.name()[..1], dtype.size(), Tuple(shape));
    let text =
        format!("{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': {shape}, }}");
    let lead = MAGIC.len() + 4;
    let len = (lead + text.len() + 1).next_multiple_of(ALIGNMENT) - lead;
    let text = format!("{text:width$}\n", width = len - 1);
    [MAGIC, &[1, 0], &(len as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// Splits at the commas that are outside all brackets and quotes.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0i32, None);
    let separates = move |c: char| {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    };
    text.split(separates).map(str::trim).filter(|item| !item.is_empty())
}

fn unquote(text: &str) -> Option<&str> {
    text.strip_prefix(['\'', '"'])?.strip_suffix(['\'', '"'])
}
