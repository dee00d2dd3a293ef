//! The header of a NetCDF classic file. Every length is checked against the file before it is used.

use std::io::{self, Read};

use crate::io::encoding::Encoding;
use crate::io::input::invalid;
use crate::io::{Attribute, Attributes};
use crate::types::{MAX_RANK, Value, check_shape, volume};

/// The dtype of characters.
pub(super) const TEXT: &str = "string";
/// Dtypes by their code, which counts from 1.
const DTYPES: [&str; 11] = [
    "int8", TEXT, "int16", "int32", "float32", "float64", "uint8", "uint16", "uint32", "int64",
    "uint64",
];
const DIMENSIONS_TAG: u64 = 10;
const VARIABLES_TAG: u64 = 11;
const ATTRIBUTES_TAG: u64 = 12;
/// Far above any real header, and small enough to hold when parsed.
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// Names, values and records are padded to a multiple of this many bytes.
const ALIGNMENT: u64 = 4;

pub(super) struct Header {
    pub(super) attributes: Attributes,
    pub(super) variables: Vec<Variable>,
    /// From one record of a variable to its next.
    pub(super) record_bytes: u64,
}

pub(super) struct Variable {
    pub(super) name: String,
    pub(super) dimensions: Vec<String>,
    pub(super) shape: Vec<usize>,
    pub(super) attributes: Attributes,
    pub(super) dtype: &'static str,
    /// Whether its first axis is the unlimited one.
    pub(super) has_records: bool,
    pub(super) start: u64,
}

impl Variable {
    /// The size of one record, or of all of a variable that has none.
    pub(super) fn bytes(&self) -> u64 {
        volume(&self.shape[usize::from(self.has_records)..]) as u64 * element_bytes(self.dtype)
    }
}

impl Header {
    /// Reads the header of a file of `file_bytes`, and checks that the data is all there.
    pub(super) fn read(reader: impl Read, file_bytes: u64) -> io::Result<Self> {
        let mut parser = Parser { reader, left: MAX_HEADER_BYTES, count_bytes: 4 };
        let magic = parser.bytes(4)?;
        if !super::MAGICS.contains(&&magic[..]) {
            return Err(invalid("not a NetCDF classic file"));
        }
        let version = magic[3];
        parser.count_bytes = if version == 5 { 8 } else { 4 };
        let records = parser.count()?;
        let is_streamed = records == u64::MAX >> (64 - 8 * parser.count_bytes);
        let dimensions = parser.list(DIMENSIONS_TAG, |it| Ok((it.name()?, it.count()?)))?;
        let attributes = parser.attributes()?;
        let offset_bytes = if version == 1 { 4 } else { 8 };
        let mut variables =
            parser.list(VARIABLES_TAG, |it| it.variable(&dimensions, offset_bytes))?;

        let interleaved: Vec<_> = variables.iter().filter(|it| it.has_records).collect();
        // The records of a lone variable are not padded.
        let alignment = if interleaved.len() == 1 { 1 } else { ALIGNMENT };
        let sizes = interleaved.iter().map(|it| it.bytes().next_multiple_of(alignment));
        let record_bytes = sizes.fold(0, u64::saturating_add);
        let records = match interleaved.iter().map(|it| it.start).min() {
            Some(start) if is_streamed => file_bytes.saturating_sub(start) / record_bytes.max(1),
            _ => records,
        };
        for variable in &mut variables {
            let count = if variable.has_records { records } else { 1 };
            if variable.has_records {
                variable.shape[0] = records.try_into().unwrap_or(usize::MAX);
                check_shape(&variable.shape).map_err(invalid)?;
            }
            let last = count.saturating_sub(1).saturating_mul(record_bytes);
            let needed = variable.start.saturating_add(last).saturating_add(variable.bytes());
            if count > 0 && file_bytes < needed {
                let name = &variable.name;
                return Err(invalid(format!(
                    "truncated: {file_bytes} bytes, and {name} needs {needed}"
                )));
            }
        }
        Ok(Self { attributes, variables, record_bytes })
    }
}

/// Characters up to the NULs that pad them.
pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}

fn element_bytes(dtype: &str) -> u64 {
    Encoding::named(dtype).map_or(1, |encoding| encoding.size() as u64)
}

struct Parser<R> {
    reader: R,
    /// How many more bytes the header may have.
    left: u64,
    count_bytes: u64,
}

impl<R: Read> Parser<R> {
    fn spend(&mut self, bytes: u64) -> io::Result<()> {
        let left = self.left.checked_sub(bytes);
        self.left = left.ok_or_else(|| invalid("the header is past the limit of 16 MiB"))?;
        Ok(())
    }

    /// Takes `len` bytes, and skips their padding.
    fn bytes(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let padded = len.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
        self.spend(padded)?;
        let mut bytes = vec![0; padded as usize];
        self.reader.read_exact(&mut bytes)?;
        bytes.truncate(len as usize);
        Ok(bytes)
    }

    fn number(&mut self, len: u64) -> io::Result<u64> {
        Ok(self.bytes(len)?.iter().fold(0, |high, &byte| high << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> io::Result<u64> {
        self.number(self.count_bytes)
    }

    fn name(&mut self) -> io::Result<String> {
        let len = self.count()?;
        Ok(text(&self.bytes(len)?))
    }

    fn dtype(&mut self) -> io::Result<&'static str> {
        let code = self.number(4)?;
        let dtype = DTYPES.get((code as usize).wrapping_sub(1)).copied();
        dtype.ok_or_else(|| invalid(format!("the header has an unknown type, {code}")))
    }

    fn list<T>(
        &mut self,
        tag: u64,
        item: impl Fn(&mut Self) -> io::Result<T>,
    ) -> io::Result<Vec<T>> {
        match (self.number(4)?, self.count()?) {
            (0, 0) => Ok(Vec::new()),
            (found, count) if found == tag => (0..count).map(|_| item(self)).collect(),
            _ => Err(invalid("the NetCDF header is malformed")),
        }
    }

    fn attributes(&mut self) -> io::Result<Attributes> {
        let attributes = self.list(ATTRIBUTES_TAG, |parser| {
            let (name, dtype, count) = (parser.name()?, parser.dtype()?, parser.count()?);
            let bytes = parser.bytes(count.saturating_mul(element_bytes(dtype)))?;
            let Ok(encoding) = Encoding::named(dtype) else {
                return Ok((name, Attribute::Text(text(&bytes))));
            };
            // A number takes more room once it is read.
            parser.spend(count * (size_of::<Value>() - encoding.size()) as u64)?;
            let value = |stored| encoding.big_endian(true).value(stored);
            Ok((name, Attribute::Numbers(bytes.chunks(encoding.size()).map(value).collect())))
        })?;
        Ok(Attributes(attributes.into_iter().collect()))
    }

    /// The unlimited dimension is the one of length 0, which the shape keeps for now.
    fn variable(&mut self, known: &[(String, u64)], offset_bytes: u64) -> io::Result<Variable> {
        let (name, rank) = (self.name()?, self.count()?);
        let bad_axes = || invalid(format!("the dimensions of {name} are malformed"));
        let (mut dimensions, mut shape) = (Vec::new(), Vec::new());
        for axis in 0..rank {
            let dimension = usize::try_from(self.count()?).ok().and_then(|id| known.get(id));
            let fits =
                |(_, len): &&(String, u64)| axis < MAX_RANK as u64 && (*len > 0 || axis == 0);
            let (dimension, len) = dimension.filter(fits).ok_or_else(bad_axes)?;
            // Each variable has a copy of the name.
            self.spend(dimension.len() as u64)?;
            dimensions.push(dimension.clone());
            shape.push((*len).try_into().unwrap_or(usize::MAX));
        }
        check_shape(&shape).map_err(invalid)?;
        let (attributes, dtype) = (self.attributes()?, self.dtype()?);
        // The stated size is redundant, and wrong past 4 GiB.
        self.count()?;
        let (start, has_records) = (self.number(offset_bytes)?, shape.first() == Some(&0));
        Ok(Variable { name, dimensions, shape, attributes, dtype, has_records, start })
    }
}
