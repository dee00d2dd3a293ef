//! The least and greatest values of a column chunk, by which readers skip it.

use arrow_schema::DataType;

/// Longer bounds are cut short, since every reader loads them all.
const BOUND_BYTES: usize = 64;
const SIGN: u64 = 1 << 63;

/// How plain values are laid out and ordered. A number has this many bytes: 4 or 8.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Physical {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    /// Each after its length.
    Strings,
}

#[derive(Default)]
pub(super) struct Statistics {
    pub(super) nulls: Option<u64>,
    pub(super) nans: Option<u64>,
    pub(super) range: Option<[Bound; 2]>,
}

pub(super) struct Bound {
    pub(super) bytes: Vec<u8>,
    /// Whether it is one of the values.
    pub(super) is_exact: bool,
}

#[derive(Default)]
pub(super) struct Bounds {
    /// As [keys](Physical::flip).
    numbers: Option<(i64, i64)>,
    /// With at most one byte more than a bound has.
    strings: Option<(Vec<u8>, Vec<u8>)>,
}

impl Physical {
    /// `None` for the types that are left to the parquet crate.
    pub(super) fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match data_type {
            Int8 | Int16 | Int32 | Date32 => Self::Signed(4),
            Int64 | Timestamp(..) | Duration(_) => Self::Signed(8),
            UInt8 | UInt16 | UInt32 => Self::Unsigned(4),
            UInt64 => Self::Unsigned(8),
            Float32 => Self::Float(4),
            Float64 => Self::Float(8),
            Utf8 | Binary => Self::Strings,
            _ => return None,
        })
    }

    pub(super) fn width(self) -> Option<usize> {
        match self {
            Self::Signed(width) | Self::Unsigned(width) | Self::Float(width) => Some(width),
            Self::Strings => None,
        }
    }

    /// Turns a number's bits, moved to the top, into a key that orders as a signed integer, and back.
    fn flip(self, bits: u64) -> u64 {
        match self {
            Self::Unsigned(_) => bits ^ SIGN,
            Self::Float(_) => bits ^ ((bits as i64 >> 63) as u64 >> 1),
            _ => bits,
        }
    }
}

impl Bounds {
    /// Takes in values in the plain encoding.
    pub(super) fn update(&mut self, physical: Physical, plain: &[u8]) {
        match physical.width() {
            _ if plain.is_empty() => {}
            Some(4) => self.update_numbers::<4>(physical, plain),
            Some(_) => self.update_numbers::<8>(physical, plain),
            None => self.update_strings(plain),
        }
    }

    fn update_numbers<const WIDTH: usize>(&mut self, physical: Physical, plain: &[u8]) {
        let (mut least, mut most) = self.numbers.unwrap_or((i64::MAX, i64::MIN));
        // `flip` as two masks, which keeps the choice out of the loop.
        let always = physical.flip(0);
        let if_negative = physical.flip(SIGN) ^ SIGN ^ always;
        for value in plain.as_chunks::<WIDTH>().0 {
            let mut bytes = [0; 8];
            bytes[8 - WIDTH..].copy_from_slice(value);
            let bits = i64::from_le_bytes(bytes);
            let key = bits ^ always as i64 ^ (bits >> 63 & if_negative as i64);
            (least, most) = (least.min(key), most.max(key));
        }
        self.numbers = Some((least, most));
    }

    fn update_strings(&mut self, mut plain: &[u8]) {
        let known = self.strings.take();
        let mut range = known.as_ref().map(|(least, most)| (&**least, &**most));
        while let Some((len, rest)) = plain.split_first_chunk() {
            let value;
            (value, plain) = rest.split_at(u32::from_le_bytes(*len) as usize);
            let value = &value[..value.len().min(BOUND_BYTES + 1)];
            range = Some(range.map_or((value, value), |it| (it.0.min(value), it.1.max(value))));
        }
        self.strings = range.map(|(least, most)| (least.into(), most.into()));
    }

    pub(super) fn finish(self, physical: Physical, nulls: usize) -> Statistics {
        let range = match physical.width() {
            Some(width) => self.numbers.and_then(|keys| number_range(physical, width, keys)),
            None => self.strings.and_then(|(least, most)| Some([lower(least), upper(most)?])),
        };
        let nans = (matches!(physical, Physical::Float(_)) && range.is_some()).then_some(0);
        Statistics { nulls: Some(nulls as u64), nans, range }
    }
}

/// `None` if there is a NaN, which some readers would skip on the strength of the other values.
fn number_range(physical: Physical, width: usize, (least, most): (i64, i64)) -> Option<[Bound; 2]> {
    let mut range = [least, most].map(|key| physical.flip(key as u64));
    if let Physical::Float(_) = physical {
        let infinity = match width {
            4 => u64::from(f32::INFINITY.to_bits()) << 32,
            _ => f64::INFINITY.to_bits(),
        };
        for (bits, zero) in range.iter_mut().zip([SIGN, 0]) {
            match *bits & !SIGN {
                // The format asks for bounds that hold both zeros.
                0 => *bits = zero,
                size if size > infinity => return None,
                _ => {}
            }
        }
    }
    Some(range.map(|bits| Bound { bytes: bits.to_le_bytes()[8 - width..].into(), is_exact: true }))
}

fn lower(mut bytes: Vec<u8>) -> Bound {
    let is_exact = bytes.len() <= BOUND_BYTES;
    if !is_exact {
        // Text is cut between characters.
        bytes.truncate(bytes.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0));
    }
    Bound { bytes, is_exact }
}

fn upper(mut bytes: Vec<u8>) -> Option<Bound> {
    let is_exact = bytes.len() <= BOUND_BYTES;
    if !is_exact {
        // Raising an ASCII character keeps text valid.
        let last = bytes[..BOUND_BYTES].iter().rposition(|&byte| byte < 0x7f)?;
        bytes[last] += 1;
        bytes.truncate(last + 1);
    }
    Some(Bound { bytes, is_exact })
}
