//! NumPy's spellings of dtypes, as on 64-bit Linux.

use crate::cli::failure::{Failure, Result, suggestion};
use crate::types::DType::{self, Bool, C64, C128, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

/// Each dtype's other names under `np.`, and the codes that only a string can give.
const SPELLINGS: [(DType, &str, &str); 13] = [
    (Bool, "bool_", "? b1"),
    (I8, "byte", "b i1"),
    (I16, "short", "h i2"),
    (I32, "intc", "i i4"),
    (I64, "int_ intp long longlong", "l q i8 int"),
    (U8, "ubyte", "B u1"),
    (U16, "ushort", "H u2"),
    (U32, "uintc", "I u4"),
    (U64, "uint uintp ulong ulonglong", "L Q u8"),
    (F32, "single", "f f4"),
    (F64, "double", "d f8 float"),
    (C64, "csingle", "F c8"),
    (C128, "cdouble", "D c16 complex"),
];

/// The marks of this machine's byte order.
const NATIVE: [char; 3] = ['=', '|', if cfg!(target_endian = "little") { '<' } else { '>' }];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    DType::ALL.map(DType::name).into_iter()
}

pub(super) fn named(name: &str) -> Option<DType> {
    let row = SPELLINGS.iter().find(|row| row.1.split(' ').any(|alias| alias == name));
    DType::from_name(name).or(row.map(|row| row.0))
}

pub(in crate::cli) fn dtype_spelled(text: &str) -> Result<DType> {
    let code = text.strip_prefix(NATIVE).unwrap_or(text);
    let row = SPELLINGS.iter().find(|row| row.2.split(' ').any(|known| known == code));
    named(text).or(row.map(|row| row.0)).ok_or_else(|| {
        Failure::new(format_args!("`{text}` is not a supported dtype{}", suggestion(text, names())))
    })
}
