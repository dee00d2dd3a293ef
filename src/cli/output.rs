//! Pending writes of arrays and tables, in the format that each path's extension names.

use std::path::Path;

use clap::ArgMatches;

use super::failure::{Failure, Result};
use super::names::groups::column_name;
use super::options;
use super::table::Frame;
use crate::array::{DynArray, Plot, Save};
use crate::frame::SaveFrame;
use crate::io::Codec;
use crate::io::rows::write::{Compression, TableFormat};

const FOR_ARRAYS: [&str; 6] = ["zarr-format", "shards", "pack", "append", "region", "chunks"];

/// The options of the command line that say how to write.
#[derive(Default)]
pub(super) struct Writing(pub(super) ArgMatches);

pub(super) fn is_for_table(path: &Path) -> bool {
    TableFormat::of_path(path).is_some()
}

pub(super) fn is_for_picture(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("png"))
}

/// The writes of one command.
pub(super) type Outputs = (Vec<Save>, Vec<SaveFrame>, Vec<Plot>);

impl Writing {
    pub(super) fn configure_array(&self, save: Save) -> Result<Save> {
        if options::is_given(&self.0, "partition-by") {
            return Err(Failure::Usage("--partition-by is for a table, not an array".into()));
        }
        Ok(options::configure(save, &self.0))
    }

    pub(super) fn configure_table(&self, save: SaveFrame) -> Result<SaveFrame> {
        if let Some(name) = FOR_ARRAYS.iter().find(|name| options::is_given(&self.0, name)) {
            return Err(Failure::Usage(format!("--{name} is for an array, not a table")));
        }
        let mut save = save.overwrite(self.0.get_flag("overwrite"));
        if let Some(codec) = self.0.get_one("codec") {
            save = save.compression(match codec {
                Codec::None => Compression::None,
                Codec::Zstd => Compression::Zstd,
                Codec::Gzip => Compression::Gzip,
                _ => return Err(Failure::Usage("a table's --codec is none, zstd or gzip".into())),
            });
        }
        Ok(self
            .0
            .get_many::<String>("partition-by")
            .into_iter()
            .fold(save, SaveFrame::partition_by))
    }

    pub(super) fn picture(&self, array: &DynArray, path: &Path) -> Result<Plot> {
        let mut others = FOR_ARRAYS.iter().chain(&["codec", "partition-by"]);
        match others.find(|name| options::is_given(&self.0, name)) {
            Some(name) => Err(Failure::Usage(format!("--{name} is not for a picture"))),
            None => Ok(array.plot(path).overwrite(self.0.get_flag("overwrite"))),
        }
    }

    pub(super) fn table(&self, frame: &Frame, path: &Path) -> Result<SaveFrame> {
        self.configure_table(frame.delivered()?.save(path))
    }

    pub(super) fn array_as_table(&self, array: &DynArray, path: &Path) -> Result<SaveFrame> {
        match array.dimensions() {
            [] => self.table(&Frame::of_array(array)?, path),
            _ => self.table(&array.to_frame(column_name(array)).into(), path),
        }
    }
}
