//! NetCDF classic (CDF-1, CDF-2 and CDF-5): a header, then big-endian arrays.
//!
//! Variables along the unlimited dimension are interleaved, one record of each in turn.

mod header;

use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use super::container::{Container, MAX_TEXT_BYTES, Member, full_name};
use super::encoding::Encoding;
use super::handles::{Handle, Version};
use super::input::{malformed, read_error};
use super::plain::{Order, PlainSource};
use super::{ArrayInfo, Attributes, Source};
use crate::types::{Region, Result, volume};
use header::{Header, TEXT, Variable, text};

/// The first bytes of each version.
pub(super) const MAGICS: [&[u8]; 3] = [b"CDF\x01", b"CDF\x02", b"CDF\x05"];

pub(super) struct ClassicFile {
    file: Arc<Handle>,
    header: Header,
}

impl ClassicFile {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let file = Handle::new(path, Version::open)?;
        let header = Header::read(BufReader::new(&*file.get()?), file.version.bytes());
        Ok(Self { header: header.map_err(|error| read_error(&file.version.name, error))?, file })
    }

    fn variable(&self, name: &str) -> Option<&Variable> {
        self.header.variables.iter().find(|variable| variable.name == name)
    }

    fn source(&self, variable: &Variable, dtype: &str) -> Result<PlainSource> {
        let name = full_name(self.name(), &variable.name);
        let encoding = Encoding::named(dtype).map_err(|cause| malformed(&name, cause))?;
        let order = match self.header.record_bytes {
            step if variable.has_records && step > variable.bytes() => Order::Records(step),
            _ => Order::RowMajor,
        };
        let (file, start) = (self.file.clone(), variable.start);
        let first = move || Ok((file.get()? as _, start));
        Ok(PlainSource::new(name, &variable.shape, encoding.big_endian(true), order, first))
    }
}

/// The last axis of a character array runs along each text, and is not shown.
fn describe(variable: &Variable) -> Member {
    let rank = variable.shape.len().saturating_sub(usize::from(variable.dtype == TEXT));
    let records = if variable.has_records { variable.shape[0] as u64 } else { 1 };
    let entry = ArrayInfo {
        name: variable.name.clone(),
        shape: variable.shape[..rank].to_vec(),
        dtype: variable.dtype.into(),
        chunk: None,
        dimensions: variable.dimensions[..rank].to_vec(),
        codecs: Vec::new(),
        stored_bytes: Some(variable.bytes().saturating_mul(records)),
    };
    Member { entry, attributes: variable.attributes.clone() }
}

impl Container for ClassicFile {
    fn name(&self) -> &str {
        &self.file.version.name
    }

    fn members(&self) -> Result<Vec<Member>> {
        Ok(self.header.variables.iter().map(describe).collect())
    }

    fn array(&self, name: &str) -> Result<Option<(Arc<dyn Source>, Attributes)>> {
        let Some(variable) = self.variable(name) else { return Ok(None) };
        Ok(Some((Arc::new(self.source(variable, variable.dtype)?), variable.attributes.clone())))
    }

    fn dimensions(&self, name: &str) -> Result<Vec<String>> {
        Ok(self.variable(name).map(|found| describe(found).entry.dimensions).unwrap_or_default())
    }

    fn group_attributes(&self, group: &str) -> Result<Attributes> {
        Ok(if group.is_empty() { self.header.attributes.clone() } else { Attributes::default() })
    }

    fn strings(&self, name: &str) -> Result<Option<Vec<String>>> {
        let Some(variable) = self.variable(name).filter(|found| found.dtype == TEXT) else {
            return Ok(None);
        };
        // Only the first axis can be empty.
        let [count, width] = variable.shape[..] else { return Ok(None) };
        if count.saturating_mul(width.max(size_of::<String>())) > MAX_TEXT_BYTES {
            return Err(malformed(full_name(self.name(), name), "text past the limit of 64 MiB"));
        }
        let mut bytes = vec![0; volume(&variable.shape)];
        self.source(variable, "uint8")?.read(
            &Region::whole(&variable.shape),
            &mut bytes,
            &mut [],
        )?;
        Ok(Some(bytes.chunks(width).map(text).collect()))
    }
}
