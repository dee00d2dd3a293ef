//! Writes a row-major `.npy` file, in boxes and from many threads.
//!
//! What goes into an existing file is staged as a file of its own, and joins it when published.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{header, update};
use crate::io::output::refusal;
use crate::io::runs::Dense;
use crate::io::staging::{Destination, Stage};
use crate::io::{ArraySpec, Contents, Form, Placement, Sink, Target, TargetInfo, WriteOptions, os};
use crate::types::{ErrorKind, Region, Result};

#[derive(Clone)]
struct NpyTarget {
    info: TargetInfo,
    destination: Destination,
    array: ArraySpec,
}

struct NpySink {
    // Declared before the stage, so that it is closed before the stage is removed.
    file: File,
    stage: Stage,
    data_offset: u64,
    target: NpyTarget,
}

pub(in crate::io) fn targets(
    path: &Path,
    contents: &Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    let name = path.display().to_string();
    let ([array], Form::Bare | Form::Group) = (&contents.arrays[..], contents.form) else {
        return Err(refusal(ErrorKind::Value, name, "a .npy file holds one array, with no name"));
    };
    let joins = array.placement != Placement::New;
    if joins {
        update::check(path, array)?;
    }
    let destination = Destination {
        path: path.into(),
        overwrite: options.overwrite || joins,
        check_directory: |_| Err(io::Error::other("refusing to replace a directory with a file")),
    };
    let info = TargetInfo {
        offset: Default::default(),
        is_remote: false,
        name,
        chunk: None,
        scratch_bytes: 0,
        heap_bytes: 0,
    };
    Ok(vec![Arc::new(NpyTarget { info, destination, array: array.clone() })])
}

impl Target for NpyTarget {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        let stage = self.destination.stage()?;
        let header = match self.array.placement {
            Placement::New => header::encode(&self.array.shape, self.array.dtype),
            _ => Vec::new(),
        };
        let file = File::create_new(stage.path()).map_err(|error| stage.error(error))?;
        os::write_at(&file, &header, 0).map_err(|error| stage.error(error))?;
        let data_offset = header.len() as u64;
        Ok(Box::new(NpySink { file, stage, data_offset, target: self.clone() }))
    }
}

impl Sink for NpySink {
    fn write(&self, region: &Region, data: &[u8], _: &mut [u8]) -> Result<()> {
        let ArraySpec { shape, dtype, placement, .. } = &self.target.array;
        let put = if *placement == Placement::New { os::write_through } else { os::write_at };
        Dense { offset: self.data_offset, shape, column_major: false }
            .for_each_run(region, dtype.size(), |at, run| put(&self.file, &data[run], at))
            .map_err(|error| self.stage.error(error))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let NpyTarget { destination, array, .. } = &self.target;
        if array.placement != Placement::New {
            return update::publish(&destination.path, array, &self.file, &self.stage);
        }
        os::close(self.file).map_err(|error| self.stage.error(error))?;
        self.stage.publish()
    }
}
