//! Reads boxes of a `.npy` file straight into the caller's buffer.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::header::Header;
use crate::io::encoding::{Encoding, numpy_name};
use crate::io::input::{Format, malformed, read_error};
use crate::io::runs::Dense;
use crate::io::{Access, ArrayInfo, Loaded, Packing, Source, SourceInfo, Stored};
use crate::types::{Error, Region, Result, check_shape, volume};

pub(in crate::io) struct NpyFile {
    name: String,
    file: Arc<File>,
    header: Header,
}

struct NpySource {
    info: SourceInfo,
    file: Arc<File>,
    encoding: Encoding,
    data_offset: u64,
}

impl NpyFile {
    pub(in crate::io) fn new(path: &Path, file: File) -> Result<Self> {
        let name = path.display().to_string();
        let header = Header::read(&file).map_err(|error| read_error(&name, error))?;
        Ok(Self { name, file: Arc::new(file), header })
    }
}

impl Format for NpyFile {
    fn open(&self, dataset: Option<&str>) -> Result<Stored> {
        let (name, Header { descr, shape, .. }) = (&self.name, &self.header);
        if let Some(dataset) = dataset {
            let cause = format!("no array is named {dataset:?}; a .npy file has one, with no name");
            return Err(malformed(name, cause));
        }
        check_shape(shape).map_err(|error| malformed(name, error))?;
        let encoding =
            Encoding::named(&numpy_name(descr)).map_err(|cause| malformed(name, cause))?;
        let needed = self.header.data_offset + (volume(shape) * encoding.size()) as u64;
        let found = self.file.metadata().map_err(|error| Error::io(name, error))?.len();
        if found < needed {
            return Err(malformed(name, format!("truncated: {found} bytes of {needed}")));
        }
        let source = NpySource {
            info: SourceInfo {
                is_remote: false,
                name: name.clone(),
                dtype: encoding.dtype,
                shape: shape.clone(),
                chunk: shape.iter().map(|&len| len.max(1)).collect(),
                access: Access::Ranges { column_major: self.header.fortran_order },
                scratch_bytes: 0,
                heap_bytes: 0,
            },
            file: self.file.clone(),
            encoding: encoding.big_endian(descr.starts_with('>')),
            data_offset: self.header.data_offset,
        };
        Ok(Stored { source: Arc::new(source), packing: Packing::none(encoding.dtype) })
    }

    fn list(&self) -> Result<Vec<ArrayInfo>> {
        Ok(vec![ArrayInfo {
            name: String::new(),
            shape: self.header.shape.to_vec(),
            dtype: numpy_name(&self.header.descr),
            chunk: None,
            dimensions: Vec::new(),
            codecs: Vec::new(),
        }])
    }
}

impl Source for NpySource {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn read(&self, region: &Region, out: &mut [u8], _: &mut [u8]) -> Result<Loaded> {
        let column_major = self.info.access == Access::Ranges { column_major: true };
        Dense { offset: self.data_offset, shape: &self.info.shape, column_major }
            .read(&self.file, self.encoding, region, out)
            .map_err(|error| read_error(&self.info.name, error))
    }
}
