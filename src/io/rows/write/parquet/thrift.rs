//! Writes Thrift's compact protocol, in which Parquet keeps its page headers and its footer.

/// The type codes of fields and of the items of lists.
pub(super) const I32: u8 = 5;
const I64: u8 = 6;
pub(super) const BINARY: u8 = 8;
const LIST: u8 = 9;
pub(super) const STRUCT: u8 = 12;

/// The fields of one struct, which must come in order and at most 15 numbers apart.
pub(super) struct Fields<'a> {
    out: &'a mut Vec<u8>,
    last: u8,
}

pub(super) fn write_struct(out: &mut Vec<u8>, fill: impl FnOnce(&mut Fields)) {
    fill(&mut Fields::after(0, out));
    out.push(0);
}

pub(super) fn write_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Integers are zigzag coded, and none here is negative.
pub(super) fn write_integer(out: &mut Vec<u8>, value: u64) {
    write_varint(out, value << 1);
}

pub(super) fn write_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    write_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

impl<'a> Fields<'a> {
    /// Goes on with a struct whose field `last` is written.
    pub(super) fn after(last: u8, out: &'a mut Vec<u8>) -> Self {
        Self { out, last }
    }

    fn field(&mut self, number: u8, kind: u8) -> &mut Vec<u8> {
        self.out.push((number - std::mem::replace(&mut self.last, number)) << 4 | kind);
        self.out
    }

    pub(super) fn bool(&mut self, number: u8, value: bool) {
        self.field(number, if value { 1 } else { 2 });
    }

    pub(super) fn i32(&mut self, number: u8, value: usize) {
        write_integer(self.field(number, I32), value as u64);
    }

    pub(super) fn i64(&mut self, number: u8, value: u64) {
        write_integer(self.field(number, I64), value);
    }

    pub(super) fn binary(&mut self, number: u8, bytes: &[u8]) {
        write_binary(self.field(number, BINARY), bytes);
    }

    pub(super) fn nested(&mut self, number: u8, fill: impl FnOnce(&mut Fields)) {
        write_struct(self.field(number, STRUCT), fill);
    }

    /// Gives where to write its `len` items.
    pub(super) fn list(&mut self, number: u8, kind: u8, len: usize) -> &mut Vec<u8> {
        let out = self.field(number, LIST);
        out.push((len.min(15) as u8) << 4 | kind);
        if len >= 15 {
            write_varint(out, len as u64);
        }
        out
    }
}
