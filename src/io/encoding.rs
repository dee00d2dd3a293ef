//! How one element is stored, and the conversion to what a [`Source`](super::Source) gives.

use bytemuck::Pod;
use half::{bf16, f16};

use crate::types::DType;

/// A stored element type that ndtile can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Encoding {
    /// The dtype after decoding.
    pub(super) dtype: DType,
    half: Option<Half>,
    swapped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Half {
    Ieee,
    Brain,
}

impl Encoding {
    /// The type with this NumPy name, in native byte order. The error is a cause for a message.
    pub(super) fn named(name: &str) -> Result<Self, String> {
        let half = match name {
            "float16" => Some(Half::Ieee),
            "bfloat16" => Some(Half::Brain),
            _ => None,
        };
        let dtype = half.map_or(DType::from_name(name), |_| Some(DType::F32));
        let dtype = dtype.ok_or_else(|| format!("dtype {name} is not supported"))?;
        Ok(Self { dtype, half, swapped: false })
    }

    /// The same type, stored with its most significant byte first or last.
    pub(super) fn big_endian(self, big: bool) -> Self {
        Self { swapped: big != cfg!(target_endian = "big"), ..self }
    }

    /// Bytes in one stored element.
    pub(super) fn size(self) -> usize {
        self.half.map_or(self.dtype.size(), |_| 2)
    }

    /// Bytes in what has a byte order: an element, or half of a complex one.
    pub(super) fn part_size(self) -> usize {
        self.size().min(self.dtype.part().size())
    }

    /// Decodes one stored element, such as a fill value or an attribute.
    pub(super) fn value(self, stored: &[u8]) -> crate::types::Value {
        let mut aligned = [0u64; 2];
        let bytes = bytemuck::bytes_of_mut(&mut aligned);
        bytes[..stored.len()].copy_from_slice(stored);
        self.decode(bytes, 1);
        crate::types::Value::from_bytes(self.dtype, bytes)
    }

    /// Converts in place the `count` stored elements at the front of `buffer`, which is aligned
    /// for the dtype and has room for the result.
    pub(super) fn decode(self, buffer: &mut [u8], count: usize) {
        let stored = &mut buffer[..count * self.size()];
        match self.part_size() {
            1 if self.dtype == DType::Bool => update(stored, |byte: u8| byte.min(1)),
            2 if self.swapped => update(stored, u16::swap_bytes),
            4 if self.swapped => update(stored, u32::swap_bytes),
            8 if self.swapped => update(stored, u64::swap_bytes),
            _ => {}
        }
        match self.half {
            Some(Half::Ieee) => widen(buffer, count, |bits| f16::from_bits(bits).to_f32()),
            Some(Half::Brain) => widen(buffer, count, |bits| bf16::from_bits(bits).to_f32()),
            None => {}
        }
    }
}

/// NumPy's name for a type string such as `<f4`, or the string itself if it is no plain number.
pub(super) fn numpy_name(typestr: &str) -> String {
    let code = typestr.trim_start_matches(['<', '>', '|', '=']);
    let parsed =
        code.split_at_checked(1).and_then(|(kind, size)| Some((kind, size.parse::<u8>().ok()?)));
    let (family, size) = match parsed {
        Some(("b", 1)) => return "bool".into(),
        Some(("i", size)) => ("int", size),
        Some(("u", size)) => ("uint", size),
        Some(("f", size)) => ("float", size),
        Some(("c", size)) => ("complex", size),
        _ => return typestr.into(),
    };
    format!("{family}{}", usize::from(size) * 8)
}

fn update<T: Pod>(bytes: &mut [u8], change: impl Fn(T) -> T) {
    for element in bytemuck::cast_slice_mut(bytes) {
        *element = change(*element);
    }
}

/// Works from the back, so that no element is overwritten before it is read.
fn widen(buffer: &mut [u8], count: usize, convert: impl Fn(u16) -> f32) {
    const BLOCK: usize = 512;
    let mut narrow = [0u16; BLOCK];
    for start in (0..count).step_by(BLOCK).rev() {
        let end = count.min(start + BLOCK);
        let narrow = &mut narrow[..end - start];
        narrow.copy_from_slice(bytemuck::cast_slice(&buffer[2 * start..2 * end]));
        let wide: &mut [f32] = bytemuck::cast_slice_mut(&mut buffer[4 * start..4 * end]);
        wide.iter_mut().zip(narrow).for_each(|(wide, bits)| *wide = convert(*bits));
    }
}
