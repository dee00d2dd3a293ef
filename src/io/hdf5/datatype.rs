//! HDF5's datatypes as h5py sees them.

use rust_hdf5::{ByteOrder, DatatypeMessage as Datatype};

use crate::io::encoding::Encoding;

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
        Datatype::Compound { .. } => "structured".into(),
        other => other.to_string(),
    }
}

/// How to decode the stored bytes of a number, unless it has padding bits.
pub(super) fn stored_encoding(datatype: &Datatype) -> Option<Encoding> {
    let encoding = Encoding::named(&name(datatype)).ok()?;
    let number = if let Datatype::Enum { base, .. } = datatype { base } else { datatype };
    match *number {
        Datatype::FixedPoint { byte_order, bit_precision, .. }
        | Datatype::BitField { byte_order, bit_precision, .. }
        | Datatype::FloatingPoint { byte_order, bit_precision, .. }
            if usize::from(bit_precision) == encoding.size() * 8 =>
        {
            Some(encoding.big_endian(byte_order == ByteOrder::BigEndian))
        }
        _ => None,
    }
}
