//! Opens the one array of a `.npy` file.

use std::path::Path;
use std::sync::Arc;

use super::header::Header;
use crate::io::handles::{Handle, Version};
use crate::io::input::{Format, malformed, read_error};
use crate::io::{ArrayInfo, Attributes, Variable};
use crate::types::Result;

pub(in crate::io) struct NpyFile {
    file: Arc<Handle>,
    header: Header,
}

impl NpyFile {
    pub(in crate::io) fn new(path: &Path) -> Result<Self> {
        let file = Handle::new(path, Version::open)?;
        let header = Header::read(&*file.get()?);
        Ok(Self { header: header.map_err(|error| read_error(&file.version.name, error))?, file })
    }
}

impl Format for NpyFile {
    fn open(&self, name: &str) -> Result<Variable> {
        let (version, file) = (&self.file.version, self.file.clone());
        if !name.is_empty() {
            let cause = format!("no array is named {name:?}; a .npy file has one, with no name");
            return Err(malformed(&version.name, cause));
        }
        let start = move || Ok((file.get()? as _, 0));
        let source = self.header.source(&version.name, version.bytes(), start)?;
        Ok(Variable {
            source: Arc::new(source),
            attributes: Attributes::default(),
            dimensions: Vec::new(),
        })
    }

    fn list(&self) -> Result<Vec<ArrayInfo>> {
        Ok(vec![self.header.describe("", self.file.version.bytes())])
    }
}
