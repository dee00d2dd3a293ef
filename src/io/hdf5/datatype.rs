//! HDF5's datatypes as h5py sees them.

use bytemuck::{Pod, Zeroable};
use rust_hdf5::{ByteOrder, Complex32, Complex64, DatatypeMessage as Datatype, H5Type};

use crate::io::encoding::Encoding;

/// A complex number of two `T`. Unlike rust-hdf5's own, it can be cast from bytes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Compound<T>([T; 2]);

// SAFETY: it is an array of `T`.
unsafe impl<T: Pod> Zeroable for Compound<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Compound<T> {}

macro_rules! compounds {
    ($($part:ty: $twin:ty),*) => {$(
        // SAFETY: it has the layout of its twin, and any bits are a value.
        unsafe impl H5Type for Compound<$part> {
            fn hdf5_type() -> Datatype {
                <$twin>::hdf5_type()
            }

            fn element_size() -> usize {
                size_of::<Self>()
            }
        }
    )*};
}

compounds!(f32: Complex32, f64: Complex64);

/// NumPy's name for a number, and a word for anything else.
pub(super) fn name(datatype: &Datatype) -> String {
    let bits = u64::from(datatype.element_size()) * 8;
    match datatype {
        Datatype::FixedPoint { signed: true, .. } => format!("int{bits}"),
        Datatype::FixedPoint { .. } | Datatype::BitField { .. } => format!("uint{bits}"),
        Datatype::FloatingPoint { .. } if datatype.ieee_format().is_some() => {
            format!("float{bits}")
        }
        Datatype::FloatingPoint { .. } => format!("non-IEEE float{bits}"),
        Datatype::Enum { base, members } => {
            let has = |name, value| members.iter().any(|m| m.name == name && m.value == [value]);
            let is_bool = members.len() == 2 && has("FALSE", 0) && has("TRUE", 1);
            if is_bool { "bool".into() } else { name(base) }
        }
        Datatype::FixedString { .. } | Datatype::VarLenString { .. } => "string".into(),
        _ if complex_part(datatype).is_some() => format!("complex{bits}"),
        Datatype::Compound { .. } => "structured".into(),
        other => other.to_string(),
    }
}

/// The type of both members of a compound that h5py takes as complex: two floats, `r` then `i`.
fn complex_part(datatype: &Datatype) -> Option<&Datatype> {
    let Datatype::Compound { size, members } = datatype else { return None };
    let [re, im] = &members[..] else { return None };
    let (part, width) = (&re.datatype, re.datatype.element_size());
    let is_packed = re.offset == 0 && im.offset == width && *size / 2 == width && size % 2 == 0;
    let is_float = part.ieee_format().is_some() && *part == im.datatype;
    (re.name == "r" && im.name == "i" && is_packed && is_float).then_some(part)
}

/// How to decode the stored bytes of a number, unless it has padding bits.
pub(super) fn stored_encoding(datatype: &Datatype) -> Option<Encoding> {
    let encoding = Encoding::named(&name(datatype)).ok()?;
    let datatype = complex_part(datatype).unwrap_or(datatype);
    let number = if let Datatype::Enum { base, .. } = datatype { base } else { datatype };
    match *number {
        Datatype::FixedPoint { byte_order, bit_precision, .. }
        | Datatype::BitField { byte_order, bit_precision, .. }
        | Datatype::FloatingPoint { byte_order, bit_precision, .. }
            if usize::from(bit_precision) == encoding.part_size() * 8 =>
        {
            Some(encoding.big_endian(byte_order == ByteOrder::BigEndian))
        }
        _ => None,
    }
}
