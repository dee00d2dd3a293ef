//! Writes a row-major `.npy` file, in boxes and from many threads.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::header;
use crate::io::runs::Dense;
use crate::io::staging::{Destination, Stage};
use crate::io::{Sink, Target, TargetInfo, WriteOptions, os};
use crate::types::{DType, Dims, Region, Result};

pub(in crate::io) struct NpyTarget {
    info: TargetInfo,
    destination: Destination,
    shape: Dims,
    dtype: DType,
}

struct NpySink {
    // Declared before the stage, so that it is closed before the stage is removed.
    file: File,
    stage: Stage,
    data_offset: u64,
    shape: Dims,
    element_size: usize,
}

impl NpyTarget {
    pub(in crate::io) fn new(
        path: &Path,
        shape: &[usize],
        dtype: DType,
        options: &WriteOptions,
    ) -> Self {
        let name = path.display().to_string();
        let destination = Destination {
            path: path.into(),
            overwrite: options.overwrite,
            check_directory: |_| {
                Err(io::Error::other("refusing to replace a directory with a file"))
            },
        };
        let info = TargetInfo {
            offset: Default::default(),
            is_remote: false,
            name,
            chunk: None,
            scratch_bytes: 0,
            heap_bytes: 0,
        };
        Self { info, destination, shape: shape.into(), dtype }
    }
}

impl Target for NpyTarget {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        let stage = self.destination.stage()?;
        let header = header::encode(&self.shape, self.dtype);
        let file = File::create_new(stage.path()).map_err(|error| stage.error(error))?;
        os::write_at(&file, &header, 0).map_err(|error| stage.error(error))?;
        let (shape, element_size) = (self.shape.clone(), self.dtype.size());
        Ok(Box::new(NpySink { file, stage, data_offset: header.len() as u64, shape, element_size }))
    }
}

impl Sink for NpySink {
    fn write(&self, region: &Region, data: &[u8], _: &mut [u8]) -> Result<()> {
        let write = |at, run| os::write_through(&self.file, &data[run], at);
        Dense { offset: self.data_offset, shape: &self.shape, column_major: false }
            .for_each_run(region, self.element_size, write)
            .map_err(|error| self.stage.error(error))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        os::close(self.file).map_err(|error| self.stage.error(error))?;
        self.stage.publish()
    }
}

pub(in crate::io) fn targets(
    path: &Path,
    contents: &crate::io::Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    contents
        .arrays
        .iter()
        .map(|a| Ok(Arc::new(NpyTarget::new(path, &a.shape, a.dtype, options)) as Arc<dyn Target>))
        .collect()
}
