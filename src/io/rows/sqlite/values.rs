//! The narrowest type that holds a column's values unchanged, and building a column of that type.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Float64Array, Int64Array, NullArray, StringArray};
use arrow_buffer::{Buffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::DataType;
use rusqlite::Rows;
use rusqlite::types::ValueRef;

use crate::types::Result;

const INTEGER: u8 = 1;
/// An integer beyond those that floats hold without gaps.
const LONG_INTEGER: u8 = 2;
const REAL: u8 = 4;
const TEXT: u8 = 8;
/// Text that is not UTF-8, too.
const BLOB: u8 = 16;

/// The kinds of value that a column is known to hold.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Seen(u8);

impl Seen {
    /// What a column of this type may hold, if it is one that [`Builder`] makes.
    pub(super) fn of_type(data_type: &DataType) -> Option<Self> {
        let all = [0, INTEGER, REAL, TEXT, BLOB].map(Self);
        all.into_iter().find(|seen| seen.data_type() == *data_type)
    }

    pub(super) fn of_value(value: ValueRef) -> Self {
        Self(match value {
            ValueRef::Null => 0,
            ValueRef::Integer(integer) if is_float(integer) => INTEGER,
            ValueRef::Integer(_) => LONG_INTEGER,
            ValueRef::Real(_) => REAL,
            ValueRef::Text(text) if is_utf8(text) => TEXT,
            ValueRef::Text(_) | ValueRef::Blob(_) => BLOB,
        })
    }

    pub(super) fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    /// Where no value was seen, goes by SQLite's rules for the affinity of a declared type.
    pub(super) fn or_declared(self, declared: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| declared.to_uppercase().contains(word));
        Self(match self.0 {
            0 if has(&["INT"]) => INTEGER,
            0 if has(&["CHAR", "CLOB", "TEXT"]) => TEXT,
            0 if has(&["BLOB"]) => BLOB,
            0 if has(&["REAL", "FLOA", "DOUB"]) => REAL,
            seen => seen,
        })
    }

    pub(super) fn data_type(self) -> DataType {
        let has = |kinds: u8| self.0 & kinds == kinds;
        match self.0 {
            0 => DataType::Null,
            _ if has(BLOB) => DataType::Binary,
            _ if has(TEXT) || has(REAL | LONG_INTEGER) => DataType::Utf8,
            _ if has(REAL) => DataType::Float64,
            _ => DataType::Int64,
        }
    }
}

/// Adds the values of up to `most` more rows to `seen`, which has an entry for each column.
pub(super) fn survey(rows: &mut Rows, seen: &mut [Seen], most: usize) -> rusqlite::Result<()> {
    for _ in 0..most {
        let Some(row) = rows.next()? else { break };
        for (at, seen) in seen.iter_mut().enumerate() {
            seen.add(Seen::of_value(row.get_ref(at)?));
        }
    }
    Ok(())
}

pub(super) struct Builder {
    kind: u8,
    nulls: NullBufferBuilder,
    /// The bits of integers or of floats.
    numbers: Vec<u64>,
    ends: Vec<i32>,
    bytes: Vec<u8>,
}

impl Builder {
    /// `kind` comes from [`Seen::of_type`].
    pub(super) fn new(kind: Seen) -> Self {
        let nulls = NullBufferBuilder::new(0);
        Self { kind: kind.0, nulls, numbers: Vec::new(), ends: vec![0], bytes: Vec::new() }
    }

    /// Gives the bytes that `value` takes, or `None` if it does not fit the type.
    #[inline]
    pub(super) fn push(&mut self, value: ValueRef) -> Option<usize> {
        self.nulls.append(!matches!(value, ValueRef::Null));
        let bits = match (self.kind, value) {
            (INTEGER, ValueRef::Integer(integer)) => integer as u64,
            (REAL, ValueRef::Real(real)) => real.to_bits(),
            (REAL, ValueRef::Integer(integer)) if is_float(integer) => (integer as f64).to_bits(),
            (TEXT | BLOB, _) => return self.push_text(value),
            (_, ValueRef::Null) => 0,
            _ => return None,
        };
        self.numbers.push(bits);
        Some(8)
    }

    fn push_text(&mut self, value: ValueRef) -> Option<usize> {
        let (start, takes_any) = (self.bytes.len(), self.kind == BLOB);
        match value {
            ValueRef::Null => {}
            ValueRef::Text(text) if takes_any || is_utf8(text) => self.bytes.extend(text),
            ValueRef::Blob(blob) if takes_any => self.bytes.extend(blob),
            ValueRef::Integer(it) => self.bytes.extend(itoa::Buffer::new().format(it).as_bytes()),
            ValueRef::Real(it) => self.bytes.extend(zmij::Buffer::new().format(it).as_bytes()),
            _ => return None,
        }
        // A value is under a billion bytes, and a batch ends before the next.
        self.ends.push(self.bytes.len() as i32);
        Some(self.bytes.len() - start + 4)
    }

    /// The values since the last call.
    pub(super) fn finish(&mut self) -> Result<ArrayRef> {
        let mut next = Self::new(Seen(self.kind));
        next.numbers.reserve(self.numbers.len());
        let Self { kind, mut nulls, numbers, ends, bytes } = std::mem::replace(self, next);
        let (rows, nulls, numbers) = (nulls.len(), nulls.finish(), Buffer::from_vec(numbers));
        let offsets = OffsetBuffer::new(ends.into());
        Ok(match kind {
            INTEGER => Arc::new(Int64Array::new(numbers.into(), nulls)),
            REAL => Arc::new(Float64Array::new(numbers.into(), nulls)),
            TEXT => Arc::new(StringArray::try_new(offsets, bytes.into(), nulls)?),
            BLOB => Arc::new(BinaryArray::try_new(offsets, bytes.into(), nulls)?),
            _ => Arc::new(NullArray::new(rows)),
        })
    }
}

fn is_float(integer: i64) -> bool {
    integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
}

fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok()
}
