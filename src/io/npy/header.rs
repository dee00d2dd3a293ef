//! The header of a `.npy` file: a magic string, a version, a length and a Python dictionary.

use std::io::{self, Read};

use crate::io::ArrayInfo;
use crate::io::encoding::{Encoding, numpy_name};
use crate::io::input::{invalid, malformed};
use crate::io::plain::{Order, Place, PlainSource};
use crate::types::{DType, Dims, Result, Tuple, check_shape, volume};

pub(in crate::io) const MAGIC: &[u8] = b"\x93NUMPY";
/// Far above any header of a plain dtype; NumPy's own default limit is 10,000 bytes.
const MAX_HEADER_BYTES: usize = 1 << 20;
/// The data starts at a multiple of this many bytes, as the format asks.
const ALIGNMENT: usize = 64;

pub(in crate::io) struct Header {
    /// A type string such as `<f4`, or `structured`.
    pub(super) descr: String,
    pub(super) fortran_order: bool,
    pub(super) shape: Dims,
    pub(super) data_offset: u64,
}

impl Header {
    /// Reads the header. A malformed one gives `InvalidData`, and a short one `UnexpectedEof`.
    pub(in crate::io) fn read(mut file: impl Read) -> io::Result<Self> {
        let mut lead = [0; MAGIC.len() + 2];
        file.read_exact(&mut lead)?;
        let width = match lead[MAGIC.len()] {
            _ if !lead.starts_with(MAGIC) => return Err(invalid("not a .npy file")),
            1 => 2,
            2 | 3 => 4,
            version => return Err(invalid(format!(".npy version {version} is not supported"))),
        };
        let mut len = [0; 4];
        file.read_exact(&mut len[..width])?;
        let len = u32::from_le_bytes(len) as usize;
        if len > MAX_HEADER_BYTES {
            return Err(invalid(format!("the header claims {len} bytes, past the limit of 1 MiB")));
        }
        let mut text = vec![0; len];
        file.read_exact(&mut text)?;
        Self::parse(&String::from_utf8_lossy(&text), (lead.len() + width + len) as u64)
            .ok_or_else(|| invalid("the .npy header is malformed"))
    }

    pub(in crate::io) fn describe(&self, name: &str, stored_bytes: u64) -> ArrayInfo {
        ArrayInfo {
            name: name.into(),
            shape: self.shape.to_vec(),
            dtype: numpy_name(&self.descr),
            chunk: None,
            dimensions: Vec::new(),
            codecs: Vec::new(),
            stored_bytes: Some(stored_bytes),
        }
    }

    /// The array of a file of `found` bytes, whose first byte `start` finds.
    pub(in crate::io) fn source(
        &self,
        name: &str,
        found: u64,
        start: impl Fn() -> Result<Place> + Send + Sync + 'static,
    ) -> Result<PlainSource> {
        let (shape, data_offset) = (&self.shape, self.data_offset);
        check_shape(shape).map_err(|error| malformed(name, error))?;
        let encoding =
            Encoding::named(&numpy_name(&self.descr)).map_err(|cause| malformed(name, cause))?;
        let needed = data_offset + (volume(shape) * encoding.size()) as u64;
        if found < needed {
            return Err(malformed(name, format!("truncated: {found} bytes of {needed}")));
        }
        let order = if self.fortran_order { Order::ColumnMajor } else { Order::RowMajor };
        let encoding = encoding.big_endian(self.descr.starts_with('>'));
        let first = move || start().map(|(file, at)| (file, at + data_offset));
        Ok(PlainSource::new(name.into(), shape, encoding, order, first))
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
